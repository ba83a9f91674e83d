"""The backbone under a CA trace. A peptide is flat, so all that is unknown is its turn about its two CA atoms."""

from functools import cache

import numpy as np

from hhmodel.chemistry import CA, SLOTS, C, N, O
from hhmodel.data import TABLES
from hhmodel.geometry.angles import dihedrals

TABLE_FILE = TABLES / "peptide_turns.npy"  # radians, for each cell of SHAPE; made by training/tables.py
SHAPE = (24, 4, 4)  # the dihedral of the four CA atoms around a peptide, and their two angles
LONGEST_CA_STEP = 4.3  # Å
_ANGLE_EDGES = np.cos(np.radians([97, 110, 127]))
# C, O and the next N: the share of the way from CA to CA, and Å across it towards O
_TRANS = np.array([[0.376, 0.53], [0.429, 1.745], [0.629, -0.37]])
_CIS = np.array([[0.27, 1.3], [0.05, 2.35], [0.73, 1.25]])


def peptide_frames(ca: np.ndarray) -> tuple[np.ndarray, tuple[np.ndarray, ...], np.ndarray]:
    """The residues whose peptide has two joined CA atoms on either side; its cell; and (n, 2, 3) axes across it."""
    steps = np.diff(ca, axis=0)
    lengths = np.linalg.norm(steps, axis=1)
    joined = lengths < LONGEST_CA_STEP
    residues = 1 + np.flatnonzero(joined[:-2] & joined[1:-1] & joined[2:])
    before, along, after = (steps[residues + n] / (lengths[residues + n, None] + 1e-9) for n in (-1, 0, 1))
    twist = dihedrals(ca, residues[:, None] + np.arange(-1, 3))
    bends = (np.digitize(-(along * other).sum(1), _ANGLE_EDGES) for other in (before, after))
    normal = np.cross(before + 1e-4, along)
    normal /= np.linalg.norm(normal, axis=1, keepdims=True) + 1e-12
    cell = (np.floor(twist / (2 * np.pi) * SHAPE[0]).astype(int) % SHAPE[0], *bends)
    return residues, cell, np.stack([np.cross(normal, along), normal], 1)


@cache
def _turns() -> np.ndarray:
    return np.load(TABLE_FILE)


def with_backbone(xyz: np.ndarray) -> np.ndarray:
    """(n, 14, 3) residues with their absent N, C and O atoms built, where the CA trace around them is whole."""
    absent = np.isnan(xyz[:, : O + 1, 0]) & ~np.isnan(xyz[:, CA, :1])
    if not absent.any():
        return xyz
    ca = xyz[:, CA].astype(float)
    residues, cell, axes = peptide_frames(ca)
    turn, step = _turns()[cell][:, None], ca[residues + 1] - ca[residues]
    across = np.cos(turn) * axes[:, 0] + np.sin(turn) * axes[:, 1]
    shape = np.where(np.linalg.norm(step, axis=1)[:, None, None] < 3.2, _CIS, _TRANS)
    built = np.full((len(xyz) * SLOTS, 3), np.nan, xyz.dtype)
    built[SLOTS * residues[:, None] + [C, O, SLOTS + N]] = ca[residues, None] + shape @ np.stack([step, across], 1)
    return np.where(np.isnan(xyz), built.reshape(xyz.shape), xyz)
