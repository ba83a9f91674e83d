"""Residues of a model that need another try."""

import numpy as np

from hhmodel.backends.native.contacts import Spheres
from hhmodel.backends.native.tables import RAMA_BINS, rama_classes, tables
from hhmodel.chemistry import CA, CB, C, N, O
from hhmodel.geometry.angles import backbone_torsions
from hhmodel.geometry.topology import is_knotted
from hhmodel.records import Problem, Query

_RAMA_LEVEL = 0.004  # share of residues in rarer cells; validation's 0.0005, with a margin for the coarse grid
_LONGEST_PEPTIDE = 1.55  # Å; longer than any single bond between C and N
_NEAREST_N_O, _CA_TO_O, _CRUSHED = 2.4, 2.4, 0.18  # Å in one residue: real N and O are 2.6 apart or more, CA and O 2.4
_DEEP = 0.6  # Å of overlap that a minimiser leaves only where atoms are trapped


def torn_peptides(xyz: np.ndarray, omega: np.ndarray, longest: float, twist: float) -> np.ndarray:
    """(L,) the peptide after the residue is longer than this many Å, or twisted further from its ω."""
    stretched = np.linalg.norm(xyz[:-1, C] - xyz[1:, N], axis=1) > longest
    return np.append(stretched | (np.cos(backbone_torsions(xyz)[1:, 2] - omega[1:]) < np.cos(twist)), False)


def rama_outliers(xyz: np.ndarray, types: np.ndarray) -> np.ndarray:
    """(L,) the residues of (L, 14, 3) whose φ and ψ are hardly ever seen."""
    phi_psi = backbone_torsions(xyz)[:, :2]
    cells = ((np.nan_to_num(phi_psi) + np.pi) * RAMA_BINS / (2 * np.pi)).astype(int) % RAMA_BINS
    rare = tables().rama_levels[rama_classes(types), cells[:, 0], cells[:, 1]] < _RAMA_LEVEL
    return rare & ~np.isnan(phi_psi).any(1)


def broken_residues(xyz: np.ndarray, omega: np.ndarray, chain: np.ndarray) -> np.ndarray:
    """(L,) the residue is crushed, flat or inverted, or a peptide beside it is impossibly long or twisted."""
    torn = torn_peptides(xyz, omega, 1.42, np.radians(30)) & (np.diff(chain, append=-1) == 0)
    volume = np.linalg.det(np.nan_to_num(xyz[:, [N, C, CB]] - xyz[:, [CA]]))
    from_n, from_ca = np.linalg.norm(xyz[:, [N, CA]] - xyz[:, [O]], axis=2).T
    crushed = (from_n < _NEAREST_N_O) | (np.abs(from_ca - _CA_TO_O) > _CRUSHED)
    return torn | np.roll(torn, 1) | crushed | (volume < 1.4) & ~np.isnan(xyz[:, CB, 0])


def overlapping_residues(xyz: np.ndarray, spheres: Spheres, firmness: np.ndarray, movable: np.ndarray) -> np.ndarray:
    """(L,) the less firm of any two residues whose atoms in xyz (atoms, 3), not both fixed, lie deep in each other."""
    pairs = spheres.residue[spheres.near(xyz, movable, -_DEEP)[0]]
    firm = np.append(firmness, np.inf)[np.minimum(pairs, len(firmness))]
    return np.isin(np.arange(len(firmness)), np.where(firm[:, 0] < firm[:, 1], pairs[:, 0], pairs[:, 1]))


def has_new_knot(ca: np.ndarray, problem: Problem, loose: np.ndarray) -> bool:
    """Whether a chain of the trace (L, 3) that has `loose` residues is knotted although none of its templates is."""
    for chain in np.unique(problem.query.chain[loose]):
        own = problem.query.chain == chain
        templates = (template.chain for template in problem.templates if (template.position[own] >= 0).any())
        if is_knotted(ca[own]) and not any(is_knotted(each.xyz[:, CA].astype(float)) for each in templates):
            return True
    return False


def describe_flaws(xyz: np.ndarray, query: Query, threaded: np.ndarray, knotted: bool) -> list[str]:
    """What the builder could not mend in a finished model (L, 14, 3), for its user."""
    stretched = np.linalg.norm(xyz[:-1, C] - xyz[1:, N], axis=1) > _LONGEST_PEPTIDE
    places = {
        "the chain is broken after": np.flatnonzero(stretched & (np.diff(query.chain) == 0)),
        "a bond passes through the ring of": np.unique(threaded[:, 0]),
    }
    flaws = [
        f"{what} residue {', '.join(str(query.label(i)) for i in residues[:10])}"
        for what, residues in places.items()
        if len(residues)
    ]
    return flaws + ["the chain has a knot that its templates lack"] * knotted
