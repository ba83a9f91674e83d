"""Residues of a model that need another try."""

import numpy as np

from hhmodel.backends.native.contacts import Spheres
from hhmodel.backends.native.tables import RAMA_BINS, rama_classes, tables
from hhmodel.chemistry import CA, CB, C, N
from hhmodel.geometry.angles import backbone_torsions
from hhmodel.geometry.topology import is_knotted
from hhmodel.restraints.evidence import Evidence

_RAMA_LEVEL = 0.004
_DEEP = 0.6  # Å of overlap


def torn_peptides(xyz: np.ndarray, omega: np.ndarray, longest: float, twist: float) -> np.ndarray:
    """(L,) the peptide after the residue is longer than this many Å, or twisted further from its ω."""
    stretched = np.linalg.norm(xyz[:-1, C] - xyz[1:, N], axis=1) > longest
    return np.append(stretched | (np.cos(backbone_torsions(xyz)[1:, 2] - omega[1:]) < np.cos(twist)), False)


def rama_outliers(xyz: np.ndarray, types: np.ndarray) -> np.ndarray:
    phi_psi = backbone_torsions(xyz)[:, :2]
    cells = ((np.nan_to_num(phi_psi) + np.pi) * RAMA_BINS / (2 * np.pi)).astype(int) % RAMA_BINS
    rare = tables().rama_levels[rama_classes(types), cells[:, 0], cells[:, 1]] < _RAMA_LEVEL
    return rare & ~np.isnan(phi_psi).any(1)


def broken_residues(xyz: np.ndarray, omega: np.ndarray, chain: np.ndarray) -> np.ndarray:
    """(L,) the residue's CA is flat or inverted, or a peptide beside it is stretched or twisted beyond any real one."""
    torn = torn_peptides(xyz, omega, 1.42, np.radians(30)) & (np.diff(chain, append=-1) == 0)
    volume = np.linalg.det(np.nan_to_num(xyz[:, [N, C, CB]] - xyz[:, [CA]]))
    return torn | np.roll(torn, 1) | (volume < 1.4) & ~np.isnan(xyz[:, CB, 0])


def overlapping_residues(xyz: np.ndarray, spheres: Spheres, firmness: np.ndarray) -> np.ndarray:
    """(L,) the less firm of any two residues whose atoms in xyz (atoms, 3) lie deep in each other."""
    pairs = spheres.residue[spheres.near(xyz, np.isfinite(spheres.radius), -_DEEP)[0]]
    firm = np.append(firmness, np.inf)[np.minimum(pairs, len(firmness))]
    return np.isin(np.arange(len(firmness)), np.where(firm[:, 0] < firm[:, 1], pairs[:, 0], pairs[:, 1]))


def knotted_chains(ca: np.ndarray, evidence: Evidence) -> list[int]:
    """The chains of a trace (L, 3) that are knotted although none of their templates is."""
    found = []
    for chain in np.unique(evidence.chain).tolist():
        own = evidence.chain == chain
        if is_knotted(ca[own]):
            # Bridging a template's gaps can make a knot that it does not have, so only nearly whole ones count.
            whole = np.isnan(evidence.xyz[:, own, CA, 0]).mean(1) < 0.25
            if not any(is_knotted(trace.astype(float)) for trace in evidence.xyz[whole][:, own, CA]):
                found.append(chain)
    return found
