"""The terms that keep a model physical, whatever its restraints ask for."""

from functools import cache

import numpy as np

from hhmodel.backends.native import energy
from hhmodel.backends.native.energy import Terms
from hhmodel.backends.native.tables import BOND_STEPS, RAMA_BINS, tables
from hhmodel.chemistry import CA, CB, GLY, PRO, SG, SLOTS, C, N, O

# Stiffness in RT/Å², RT/Å⁶ and RT/rad². Angles off the main chain are held by the distance across them.
# ω and the bends are near 1/σ² of real structures (6° and 4°). Bonds are five times softer than that, which L-BFGS
# needs to converge in few steps; they still end within 0.01 Å.
BOND, ANGLE, CHIRAL, FLAT, OMEGA, BEND = 500.0, 300.0, 20.0, 40.0, 90.0, 240.0
PREDICTED_PHI_PSI = 1.7  # above 1, to stand up to the many distances that act on each residue
RAMA_WALL, RAMA_EDGE = 3.5, 0.04  # the wall's slope; it rises where fewer than 4 % of residues lie
CD = 6  # slot in proline
NEXT = SLOTS  # added to a slot: that atom of the next residue
# Across the peptide bond, in Å (Engh & Huber 1991)
_PEPTIDE = ((C, NEXT + N, 1.33, BOND), (O, NEXT + N, 2.25, ANGLE))
_BEFORE_PROLINE = 2.49  # C to CD
_DISULFIDE = (  # slots, bounds in Å, stiffness: the bond, its two angles of 104°, and χ3 near ±90°
    (SG, SG, 2.04, 2.04, 400.0),
    (CB, SG, 3.05, 3.05, 100.0),
    (SG, CB, 3.05, 3.05, 100.0),
    (CB, CB, 3.6, 4.2, 10.0),
)


@cache
def _residue_springs() -> np.ndarray:
    wanted = np.triu(BOND_STEPS <= 2, 1)
    wanted[:, N, C] = False
    return np.argwhere(wanted)


def _for_each_residue(kinds: np.ndarray, types: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Residue and row, for every row of a table sorted by residue type that applies to a residue."""
    first, counts = np.searchsorted(kinds, types), np.bincount(kinds, minlength=20)[types]
    residue = np.repeat(np.arange(len(types)), counts)
    return residue, np.arange(len(residue)) + (first - np.cumsum(counts) + counts)[residue]


def links(chain: np.ndarray) -> np.ndarray:
    """(n, 1) first atom index of each residue that is joined to the next."""
    return SLOTS * np.flatnonzero(chain[:-1] == chain[1:])[:, None]


def bonds_and_angles(types: np.ndarray, chain: np.ndarray) -> Terms:
    """Springs for every bond, and across every angle that `main_chain_angles` does not hold."""
    residue, row = _for_each_residue(_residue_springs()[:, 0], types)
    kind, a, b = _residue_springs()[row].T
    length, stiffness = tables().distances[kind, a, b], np.where(BOND_STEPS[kind, a, b] == 1, BOND, ANGLE)
    parts = [energy.springs(SLOTS * residue[:, None] + np.c_[a, b], length, length, stiffness, 0.3)]
    linked = links(chain)
    parts += [energy.springs(linked + np.array([a, b]), d, d, stiffness, 0.3) for a, b, d, stiffness in _PEPTIDE]
    before_proline = linked[types[linked[:, 0] // SLOTS + 1] == PRO] + [C, NEXT + CD]
    return energy.join([*parts, energy.springs(before_proline, _BEFORE_PROLINE, _BEFORE_PROLINE, ANGLE, 0.3)])


def main_chain_angles(types: np.ndarray, chain: np.ndarray) -> Terms:
    """The angles at CA, C and N, by Engh and Huber."""
    linked, at_ca = links(chain), np.where(types == GLY, 113.0, 111.0)
    return energy.join(
        [
            energy.angles(SLOTS * np.arange(len(types))[:, None] + [N, CA, C], np.radians(at_ca), BEND),
            energy.angles(linked + np.array([CA, C, NEXT + N]), np.radians(116.6), 1.5 * BEND),
            energy.angles(linked + np.array([C, NEXT + N, NEXT + CA]), np.radians(121.5), 1.5 * BEND),
        ]
    )


def chirality_and_planes(types: np.ndarray, chain: np.ndarray) -> Terms:
    """Volumes that keep each centre its hand, and rings, amides and peptides flat."""
    table = tables().volumes
    residue, row = _for_each_residue(table[:, 0].astype(int), types)
    atoms, volume = SLOTS * residue[:, None] + table[row, 1:5].astype(int), table[row, 5]
    linked = links(chain)
    before_proline = linked[types[linked[:, 0] // SLOTS + 1] == PRO]
    return energy.join(
        [
            energy.volumes(atoms, volume, np.where(volume == 0, FLAT, CHIRAL)),
            energy.volumes(linked + np.array([C, CA, O, NEXT + N]), 0, 2 * FLAT),
            energy.volumes(before_proline + np.array([NEXT + N, C, NEXT + CA, NEXT + CD]), 0, FLAT / 2),
        ]
    )


def peptide_torsions(omega: np.ndarray, chain: np.ndarray) -> Terms:
    """omega (L,) is the angle of the peptide before each residue."""
    linked = links(chain)
    return energy.torsions(linked + np.array([CA, C, NEXT + N, NEXT + CA]), omega[linked[:, 0] // SLOTS + 1], OMEGA)


def disulfide_springs(bridges: np.ndarray) -> Terms:
    """The springs of these (n, 2) pairs of cysteines."""
    return energy.join([energy.springs(SLOTS * bridges + [a, b], *bounds) for a, b, *bounds in _DISULFIDE])


def phi_psi_atoms(chain: np.ndarray) -> np.ndarray:
    """(n, 6) rows for `energy.add_phi_psi`, one for each residue that has both angles."""
    inner = 1 + np.flatnonzero(chain[:-2] == chain[2:])
    return np.c_[SLOTS * inner[:, None] + [CA, N, C, C - SLOTS, NEXT + N], inner].astype(np.int32)


def phi_psi_maps(classes: np.ndarray, weights: np.ndarray, centres: np.ndarray, sharpness: np.ndarray) -> np.ndarray:
    """(n, bins, bins) energy: a network's mixture over φ and ψ for each residue, walled in by its class's contours."""
    grid = ((np.arange(RAMA_BINS) + 0.5) * 2 * np.pi / RAMA_BINS - np.pi).astype(np.float32)
    exponent = sharpness[..., None] * (np.cos(grid - centres[..., None]) - 1)
    # Wide shoulders keep a slope towards the nearest basin everywhere.
    along = np.exp(np.maximum(exponent, -30)) + 0.003 / (1 - exponent) ** 2
    along /= along.sum(-1, keepdims=True)
    maps = (along[:, :, 0] * np.maximum(weights, 1e-9)[..., None]).transpose(0, 2, 1) @ along[:, :, 1]
    maps += 1e-12
    np.log(maps, out=maps)
    maps *= -PREDICTED_PHI_PSI
    maps += (RAMA_WALL * np.log1p((RAMA_EDGE / (tables().rama_levels + 1e-5)) ** 2) / 2)[classes]
    maps -= maps.min((1, 2), keepdims=True)
    return maps
