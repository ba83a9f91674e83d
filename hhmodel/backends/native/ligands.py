"""Ligands, metals and waters: rigid groups that keep the surroundings that they have in their template."""

from dataclasses import dataclass

import gemmi
import numpy as np

from hhmodel.backends.native import energy
from hhmodel.backends.native.contacts import HYDROGEN_BOND, RADII, RESIDUE_POLAR, RESIDUE_RADII
from hhmodel.backends.native.energy import Terms
from hhmodel.chemistry import CA, CB, CYS, HAS_ATOM, SG, SLOTS
from hhmodel.geometry.site import site_fit
from hhmodel.geometry.touching import moved, touching
from hhmodel.records import Problem
from hhmodel.restraints.evidence import Evidence

_BONDED, _COORDINATED, _TOUCHING, _AROUND = 2.1, 2.8, 4.2, 9.0  # Å; the last for CA atoms that fix the place
_RIGID, _FIRM, _LOOSE, _REPELLED = 400.0, 10.0, 3.0, 30.0  # RT/Å²
_THIOETHER, _LOOSE_THIOETHER = 1.82, 2.45  # Å; the bonds of c-type haems were often refined without a restraint
_METAL, _OTHER = 0.8, 1.6  # Å, radii beside those of C, N, O and S
_SQUEEZE = 0.25  # Å of overlap that a template may pass on; more is a fault of its own, or of the alignment


@dataclass(frozen=True)
class Sites:
    """The n atoms of all ligands, which follow the protein's in every flat array."""

    group: np.ndarray  # (n,) int64 index of the ligand
    radius: np.ndarray  # (n,) Å; less for an atom with a bond to the protein or to another ligand
    polar: np.ndarray  # (n,) bool
    springs: Terms
    pinned: np.ndarray  # (L,) bool residues whose side chain binds a ligand


def _sources(problem: Problem) -> np.ndarray:
    return np.array([problem.lender(ligand) for ligand in problem.ligands], np.int64)


def find_sites(problem: Problem, evidence: Evidence) -> Sites:
    """The ligands' atoms, with the springs that hold them. A symmetric copy of a ligand needs none."""
    length, first = len(evidence.types), SLOTS * len(evidence.types)
    sizes = np.array([len(ligand.xyz) for ligand in problem.ligands], np.int64)
    group = np.arange(len(sizes)).repeat(sizes)
    elements = [element for ligand in problem.ligands for element in ligand.elements]
    metal = np.r_[np.zeros(first, bool), np.array([gemmi.Element(each).is_metal for each in elements], bool)]
    polar = np.r_[RESIDUE_POLAR[evidence.types].ravel(), np.isin(elements, ["N", "O"])]
    full = np.r_[RESIDUE_RADII[evidence.types].ravel(), [RADII.get(each, _OTHER) for each in elements]]
    full[metal] = _METAL
    radius, residue = full.copy(), np.r_[np.arange(length).repeat(SLOTS), length + group]

    def contact(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.minimum(full[a] + full[b], np.where(polar[a] & polar[b], HYDROGEN_BOND, np.inf))

    parts, pinned = [energy.springs(np.zeros((0, 2)), 0, 0, 0)], np.zeros(length, bool)
    symmetry = problem.symmetry
    source = np.where(symmetry.ligand_operator if symmetry else False, -1, _sources(problem))[group]
    for k in np.unique(source[source >= 0]):
        own = np.where(source[:, None] == k, np.concatenate([ligand.xyz for ligand in problem.ligands]), np.nan)
        row = evidence.places[k][0]
        aligned = evidence.aligned[row] & (evidence.owner[row] == k)
        protein = np.where(aligned[:, None, None], evidence.xyz[row], np.nan).reshape(-1, 3)
        a, b, d = touching(np.concatenate([protein, own]), own, _AROUND)
        a, b, d = (each[a < b + first] for each in (a, b + first, d))
        inside = residue[a] == residue[b]
        # A different residue's side chain only happens to lie where the template's touched the ligand.
        kept_residue = np.append(evidence.template_types[row] == evidence.types, True)[np.minimum(residue[a], length)]
        same_atom = (kept_residue | (a % SLOTS <= CB)) & ~inside
        thioether = (a < first) & (a % SLOTS == SG) & (evidence.types.take(residue[a], mode="clip") == CYS) & ~metal[b]
        bond = same_atom & (d < np.select([metal[a] | metal[b], thioether], [_COORDINATED, _LOOSE_THIOETHER], _BONDED))
        d = np.where(bond & thioether & (full[b] == RADII["C"]), _THIOETHER, d)
        both = residue[a] * (length + len(sizes)) + residue[b]
        linked = same_atom & np.isin(both, both[bond])
        around = (a < first) & (a % SLOTS == CA)
        stiffness = np.select(
            [inside | linked & (d < _COORDINATED), same_atom & (d < _TOUCHING), around], [_RIGID, _FIRM, _LOOSE]
        )
        d = np.where(inside | linked, d, np.maximum(d, contact(a, b) - _SQUEEZE))
        parts.append(energy.springs(np.c_[a, b], d, d, stiffness)[stiffness > 0])
        tight = same_atom & (d < contact(a, b))
        np.minimum.at(radius, b[tight], np.maximum(d - full[a], 0)[tight])
        pinned[residue[a[bond & (a < first) & (a % SLOTS > CB)]]] = True

        # An atom that shrank to make a bond must still keep away the residues that it has none with.
        open_to = around & ~linked & ~metal[b] & (radius[b] < full[b] - 1.5 * _SQUEEZE)
        pair, slot = np.nonzero(HAS_ATOM[evidence.types[residue[a[open_to]]]])
        a, b = (a[open_to] - CA)[pair] + slot, b[open_to][pair]
        parts.append(energy.springs(np.c_[a, b], contact(a, b) - _SQUEEZE, np.inf, _REPELLED))
    radius = radius[first:]
    if symmetry:
        starts = np.cumsum(sizes) - sizes
        radius = radius[np.arange(len(group)) + (starts[symmetry.ligand_source] - starts)[group]]
        pinned[symmetry.source[pinned]] = True
    return Sites(group, radius, polar[first:], energy.join(parts), pinned)


def place_ligands(problem: Problem, evidence: Evidence, ca: np.ndarray) -> np.ndarray:
    """(n, 3) the ligands' atoms, each carried along with its site. The nucleic acids of one template move as one."""
    placed, ligands, sources = [np.zeros((0, 3))], problem.ligands, _sources(problem)
    in_model = evidence.aligned & ~np.isnan(ca[:, 0])
    has_frame = np.array([in_model[place].sum() >= 3 for place in evidence.places])
    in_strand = np.array([ligand.chain > problem.query.chain[-1] and ligand.polymer for ligand in ligands])
    for n, (ligand, source) in enumerate(zip(ligands, sources, strict=True)):
        # A template that only lends its ligand lies in the frame of the first one that has residues.
        k = source if has_frame[source] else has_frame.argmax()
        row = evidence.places[k][0]
        shared = in_model[row] & (evidence.owner[row] == k)
        together = np.flatnonzero(in_strand & (sources == source)) if in_strand[n] else [n]
        atoms = np.concatenate([ligands[m].xyz for m in together])
        placed.append(moved(ligand.xyz, site_fit(evidence.xyz[row, shared, CA].astype(float), ca[shared], atoms)))
    return np.concatenate(placed)
