"""One model's atoms and all the terms that act on them."""

from dataclasses import dataclass, replace

import numpy as np

from hhmodel.backends.native import energy, restraint_terms, stereochemistry
from hhmodel.backends.native.contacts import RESIDUE_POLAR, RESIDUE_RADII, Spheres
from hhmodel.backends.native.energy import Terms
from hhmodel.backends.native.ligands import Sites
from hhmodel.backends.native.minimise import Field
from hhmodel.chemistry import CA, PRO, SLOTS
from hhmodel.guide import Guide

REPULSION = 30.0  # RT/Å²: an overlap of 0.4 Å, which validation calls a clash, costs 2.4 RT


@dataclass(frozen=True)
class System:
    """Atoms are the protein's 14 slots per residue, the ligands' atoms, then one fixed peg per residue to tie CA to."""

    field: Field
    restraints: Terms  # those of field.springs that growth follows
    omega: np.ndarray  # (L,) radians, of the peptide before each residue
    pegs: np.ndarray  # (L,) atom index of each residue's peg


def _ties(pegs: np.ndarray, chosen: np.ndarray, sigma: float) -> Terms:
    """Springs from the chosen residues' CA to their pegs."""
    residues = np.flatnonzero(chosen)
    return energy.springs(np.c_[SLOTS * residues + CA, pegs[residues]], 0, 0, sigma**-2, 2 * sigma)


def make_system(guide: Guide, sites: Sites, tied: np.ndarray, tie_sigma: float) -> System:
    """With tie_sigma > 0 the tied residues follow their pegs, and the templates' curves are left out."""
    types, chain = guide.evidence.types, guide.evidence.chain
    length, others = len(types), len(sites.group) + len(types)
    pegs = SLOTS * length + len(sites.group) + np.arange(length)
    spheres = Spheres(
        radius=np.r_[RESIDUE_RADII[types].ravel(), sites.radius, np.full(length, -np.inf)],
        polar=np.r_[RESIDUE_POLAR[types].ravel(), sites.polar, np.zeros(length, bool)],
        residue=np.r_[np.arange(length).repeat(SLOTS), length + sites.group, np.full(length, length + others)],
        slot=np.r_[np.tile(np.arange(SLOTS), length), np.zeros(others, np.int64)],
        types=types,
        chain=chain,
        bridged=np.full(length, -1),
    )
    if tie_sigma:
        held, knots = _ties(pegs, tied, tie_sigma), np.zeros(1, np.float32)
    else:
        held, knots = restraint_terms.template_springs(guide)
    restraints = energy.join([held, restraint_terms.distance_springs(guide.restraints.distances), sites.springs])
    omega = np.where(guide.prediction.cis > np.where(types == PRO, 0.5, 0.7), 0, np.pi)
    torsions = [
        stereochemistry.peptide_torsions(omega, chain),
        restraint_terms.dihedral_torsions(guide.restraints.dihedrals),
    ]
    field = Field(
        springs=energy.join([stereochemistry.bonds_and_angles(types, chain), restraints]),
        angles=stereochemistry.main_chain_angles(types, chain),
        volumes=stereochemistry.chirality_and_planes(types, chain),
        torsions=energy.join(torsions),
        phi_psi=stereochemistry.phi_psi_atoms(chain),
        knots=knots,
        maps=stereochemistry.phi_psi_maps(guide.prediction, types),
        spheres=spheres,
        repulsion=REPULSION,
    )
    return System(field, restraints, omega, pegs)


def with_bridges(system: System, bridges: np.ndarray) -> System:
    """The system with these (n, 2) cysteines joined, besides those that already are."""
    field = system.field
    bridges = bridges[field.spheres.bridged[bridges[:, 0]] < 0]
    if not len(bridges):
        return system
    bridged, springs = field.spheres.bridged.copy(), stereochemistry.disulfide_springs(bridges)
    bridged[bridges] = bridges[:, ::-1]
    field = replace(
        field, springs=energy.join([field.springs, springs]), spheres=field.spheres._replace(bridged=bridged)
    )
    return replace(system, field=field, restraints=energy.join([system.restraints, springs]))


def released(system: System, residues: np.ndarray) -> System:
    """The system without the template restraints on these (L,) residues."""
    loose = np.append(residues, False)[np.minimum(system.field.spheres.residue, len(residues))]

    def without(springs: Terms) -> Terms:
        a, b, _, knots = springs.index.T
        return springs[~((loose[a] | loose[b]) & ((knots > 0) | (b >= system.pegs[0])))]

    field = replace(system.field, springs=without(system.field.springs))
    return replace(system, field=field, restraints=without(system.restraints))
