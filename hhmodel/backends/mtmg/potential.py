"""A distance-dependent potential on CA atoms, with a random-walk reference state. training/potential.py derives it."""

from functools import cache

import numpy as np

from hhmodel.data import TABLES
from hhmodel.restraints.compiled import kernel
from hhmodel.restraints.neighbours import close_pairs
from hhmodel.restraints.vectors import distance, point

TABLE_FILE = TABLES / "ca_potential.npz"
CUTOFF = 15.5  # Å
STEP = 0.25  # Å between knots
KNOTS = int(CUTOFF / STEP) + 1
CLASSES = 5  # residues 1, 2, 3 and 4 apart in the chain, and all others


@cache
def energy_table() -> np.ndarray:
    """(CLASSES, 20, 20, KNOTS) in RT, by the types of the earlier and the later residue."""
    with np.load(TABLE_FILE) as stored:
        return stored["energy"].astype(np.float32)


@kernel
def pair_energy(table: np.ndarray, types: np.ndarray, chain: np.ndarray, i: int, j: int, d: float) -> float:
    """Of residues i < j at distance d: linear between knots, and flat beyond the last."""
    kind = min(j - i, CLASSES) - 1 if chain[i] == chain[j] else CLASSES - 1
    place = min(d / STEP, KNOTS - 1.000001)
    knot = int(place)
    low = table[kind, types[i], types[j], knot]
    return low + (place - knot) * (table[kind, types[i], types[j], knot + 1] - low)


@kernel
def _total(table: np.ndarray, types: np.ndarray, chain: np.ndarray, ca: np.ndarray, pairs: np.ndarray) -> float:
    total = 0.0
    for row in range(len(pairs)):
        i, j = pairs[row, 0], pairs[row, 1]
        total += pair_energy(table, types, chain, i, j, distance(point(ca, i), point(ca, j)))
    return total


def energy(ca: np.ndarray, types: np.ndarray, chain: np.ndarray) -> float:
    """Of a trace (L, 3), in RT. NaN rows add nothing."""
    ca = np.ascontiguousarray(ca, np.float64)
    return _total(energy_table(), types, chain, ca, close_pairs(ca, CUTOFF))
