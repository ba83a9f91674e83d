"""Ligands, metals and waters: rigid groups that keep the surroundings that they have in their template."""

from dataclasses import dataclass

import numpy as np

from hhmodel.backends.native import energy
from hhmodel.backends.native.contacts import RADII, RESIDUE_RADII
from hhmodel.backends.native.energy import Terms
from hhmodel.chemistry import CA, CB, SLOTS
from hhmodel.geometry.superposition import fit
from hhmodel.records import Problem
from hhmodel.restraints.evidence import Evidence
from hhmodel.restraints.neighbours import close_pairs

_BOUND, _TOUCHING, _AROUND = 2.8, 4.2, 9.0  # Å: bonded or coordinated; in contact; CA atoms that fix the place
_RIGID, _FIRM, _LOOSE = 400.0, 10.0, 3.0  # RT/Å²


@dataclass(frozen=True)
class Sites:
    """The n atoms of all ligands, which follow the protein's in every flat array."""

    group: np.ndarray  # (n,) int64 index of the ligand
    radius: np.ndarray  # (n,) Å, never more than the template has room for
    polar: np.ndarray  # (n,) bool
    springs: Terms
    pinned: np.ndarray  # (L,) bool residues whose side chain binds a ligand


def _sources(problem: Problem) -> np.ndarray:
    return np.array([problem.lender(ligand) for ligand in problem.ligands], np.int64)


def find_sites(problem: Problem, evidence: Evidence) -> Sites:
    first = SLOTS * len(evidence.types)
    group = np.repeat(np.arange(len(problem.ligands)), [len(ligand.xyz) for ligand in problem.ligands])
    elements = [element for ligand in problem.ligands for element in ligand.elements]
    radius = np.r_[RESIDUE_RADII[evidence.types].ravel(), [RADII.get(element, 1.5) for element in elements]]
    parts, pinned = [energy.springs(np.zeros((0, 2)), 0, 0, 0)], np.zeros(len(evidence.types), bool)
    source = _sources(problem)[group]
    for k in np.unique(source):
        own = np.concatenate([ligand.xyz for ligand in problem.ligands])
        row = evidence.places[k][0]
        aligned = evidence.aligned[row] & (evidence.owner[row] == k)
        protein = np.where(aligned[:, None, None], evidence.xyz[row], np.nan).reshape(-1, 3)
        points = np.concatenate([protein, np.where(source[:, None] == k, own, np.nan)])
        pairs = close_pairs(points, _AROUND)
        a, b = pairs[pairs[:, 1] >= first].T
        d = np.linalg.norm(points[a] - points[b], axis=1)
        inside = (a >= first) & (group[np.maximum(a - first, 0)] == group[b - first])
        # A different residue's side chain only happens to lie where the template's touched the ligand.
        kept_residue = np.append(evidence.template_types[row] == evidence.types, True)[np.minimum(a, first) // SLOTS]
        same_atom = kept_residue | (a % SLOTS <= CB)
        stiffness = np.select(
            [inside | same_atom & (d < _BOUND), same_atom & (d < _TOUCHING), (a < first) & (a % SLOTS == CA)],
            [_RIGID, _FIRM, _LOOSE],
        )
        parts.append(energy.springs(np.c_[a, b], d, d, stiffness)[stiffness > 0])
        np.minimum.at(radius, b[~inside], np.maximum(d - radius[a], 0)[~inside])
        pinned[a[(a < first) & (a % SLOTS > CB) & kept_residue & (d < _BOUND)] // SLOTS] = True
    return Sites(group, radius[first:], np.isin(elements, ["N", "O"]), energy.join(parts), pinned)


def place_ligands(problem: Problem, evidence: Evidence, ca: np.ndarray) -> np.ndarray:
    """(n, 3) the ligands' atoms, each carried along with the template residues nearest to it."""
    placed = [np.zeros((0, 3))]
    in_model = evidence.aligned & ~np.isnan(ca[:, 0])
    has_frame = np.array([in_model[place].sum() >= 3 for place in evidence.places])
    for ligand, source in zip(problem.ligands, _sources(problem), strict=True):
        # A template that only lends its ligand lies in the frame of the first one that has residues.
        k = source if has_frame[source] else has_frame.argmax()
        row = evidence.places[k][0]
        shared = in_model[row] & (evidence.owner[row] == k)
        theirs = evidence.xyz[row, shared, CA].astype(float)
        nearness = (1 + np.square(theirs - ligand.xyz.mean(0)).sum(1) / 100) ** -3
        rotation, shift = fit(theirs, ca[shared], nearness)
        placed.append(ligand.xyz @ rotation.T + shift)
    return np.concatenate(placed)
