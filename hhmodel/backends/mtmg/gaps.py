"""Place the residues that no template covers, one at a time."""

import math

import numpy as np

from hhmodel.backends.mtmg.grid import BREAK, CLASH, clashes_at, lift, make_grid, move
from hhmodel.restraints.compiled import kernel
from hhmodel.restraints.neighbours import close_pairs
from hhmodel.restraints.vectors import add, distance, point, put, unit

BOND = 3.8  # Å between consecutive CA
_REACH = 3.0  # Å that each residue of a gap can span without strain
_DRAWS, _ATTEMPTS = 200, 20  # for one residue, and for one gap


@kernel
def window(span: float, left: int) -> tuple[float, float]:
    """How far from a gap's end its next CA may lie, when the last is `span` away and `left` are still to place."""
    mean_step = span / (left + 1)
    return max(CLASH, mean_step * (left - 1)), max(BREAK, BOND * left, mean_step * left)


@kernel
def _step(grid: np.ndarray, ca: np.ndarray, i: int, previous: int, end: int, rng: np.random.Generator) -> float:
    """Place residue i beside the previous one, heading for residue `end` unless that is -1. Returns its faults."""
    origin = point(ca, previous)
    target, near, far = origin, 0.0, BREAK
    if end >= 0:
        target = point(ca, end)
        near, far = window(distance(origin, target), end - i)
    best, least = origin, math.inf
    for _ in range(_DRAWS):
        p = add(origin, unit((rng.standard_normal(), rng.standard_normal(), rng.standard_normal())), BOND)
        d = distance(p, target)
        faults = 10.0 * max(0.0, near - d, d - far)  # closing the chain matters more than a clash
        if faults < least:
            faults += clashes_at(grid, ca, i, p)
            if faults < least:
                best, least = p, faults
        if least == 0.0:
            break
    move(grid, ca, i, best)
    return least


@kernel
def _grow(ca: np.ndarray, gaps: np.ndarray, rng: np.random.Generator) -> None:
    """Each row of `gaps` is a placed residue, the one before which to stop, and the one to head for or -1."""
    grid, best = make_grid(ca), ca.copy()
    for row in range(len(gaps)):
        start, stop, end = gaps[row, 0], gaps[row, 1], gaps[row, 2]
        step, least = 1 if stop > start else -1, math.inf
        for _ in range(_ATTEMPTS):  # growing can run into a dead end
            faults = 0.0
            for i in range(start + step, stop, step):
                faults += _step(grid, ca, i, i - step, end, rng)
            for i in range(start + step, stop, step):
                if faults < least:
                    put(best, i, point(ca, i))
                lift(grid, ca, i)
            least = min(least, faults)
            if least == 0.0:
                break
        for i in range(start + step, stop, step):
            move(grid, ca, i, point(best, i))


def links(placed: np.ndarray, chain: np.ndarray) -> np.ndarray:
    """(n, 2) each residue of the (L,) mask and the next one in its chain, with or without a gap between."""
    residues = np.flatnonzero(placed)
    pairs = np.column_stack([residues[:-1], residues[1:]])
    return pairs[chain[pairs[:, 0]] == chain[pairs[:, 1]]]


def reach(bonds: np.ndarray) -> np.ndarray:
    """Å that a stretch of so many CA-CA bonds can span."""
    return BOND + _REACH * (bonds - 1)


def open_faults(ca: np.ndarray, spread: np.ndarray, chain: np.ndarray) -> np.ndarray:
    """The trace (L, 3) with gaps where it cannot be a chain: at collisions, and around breaks until they can close."""
    ca = ca.copy()
    i, j = close_pairs(ca, CLASH).T
    i, j = i[j - i > 1], j[j - i > 1]
    ca[np.where(spread[i] > spread[j], i, j)] = np.nan
    while True:
        i, j = links(~np.isnan(ca[:, 0]), chain).T
        broken = np.linalg.norm(ca[i] - ca[j], axis=1) > reach(j - i) + BREAK - BOND
        if not broken.any():
            return ca
        i, j = i[broken], j[broken]
        # Give up the flank that brings the ends closer; at the end of a piece, that piece.
        before, after = np.maximum(i - 1, 0), np.minimum(j + 1, len(ca) - 1)
        spans = np.nan_to_num(np.linalg.norm([ca[before] - ca[j], ca[i] - ca[after]], axis=2))
        ca[np.where(spans[0] < spans[1], i, j)] = np.nan


def fill_gaps(ca: np.ndarray, chain: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The trace (L, 3) with every NaN row placed. A chain that has no placed residue starts beside the others."""
    ca = ca.copy()
    for index in np.setdiff1d(chain, chain[~np.isnan(ca[:, 0])]):
        ca[np.argmax(chain == index)] = np.nanmax(ca, axis=0) + 2 * BOND
    placed = ~np.isnan(ca[:, 0])
    gaps = [(start, end, end) for start, end in links(placed, chain).tolist() if end > start + 1]
    for index in np.unique(chain):  # ends come last: they can go round what is in their way
        residues = np.flatnonzero(chain == index)
        first, last = residues[placed[residues]][[0, -1]]
        gaps += [(first, residues[0] - 1, -1), (last, residues[-1] + 1, -1)]
    _grow(ca, np.array(gaps, np.int64), rng)
    return ca
