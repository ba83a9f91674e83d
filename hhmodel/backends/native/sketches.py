"""Rough loops for the refiner to start from: random φ and ψ, sheared so that they close. They ignore all else."""

from functools import cache

import numpy as np

from hhmodel.backends.native.growth import ANGLES, LENGTHS
from hhmodel.backends.native.tables import RAMA_BINS, rama_classes, tables
from hhmodel.chemistry import CA, SLOTS, C, N, O
from hhmodel.geometry.angles import dihedral, place
from hhmodel.restraints.compiled import kernel
from hhmodel.restraints.vectors import add, dot, point, put, sub, unit

_QUANTILES = 1024


@cache
def _common_cells() -> np.ndarray:
    """(classes, 1024) cells of φ and ψ, each as often as it should be drawn."""
    levels = tables().rama_levels.reshape(len(tables().rama_levels), -1)
    cumulative = np.cumsum(levels * (levels > 0.02), 1)  # flatter than the density, which helices dominate
    return np.array([np.searchsorted(row, row[-1] * (np.arange(_QUANTILES) + 0.5) / _QUANTILES) for row in cumulative])


def common_torsions(types: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """(count, n, 3) random φ, ψ and preceding ω for these residues."""
    cells = _common_cells()[rama_classes(types), rng.integers(_QUANTILES, size=(count, len(types)))]
    torsions = np.full((*cells.shape, 3), np.pi)
    torsions[..., :2] = (np.stack(np.divmod(cells, RAMA_BINS), -1) + 0.5) * 2 * np.pi / RAMA_BINS - np.pi
    return torsions


@kernel
def sketch_stretch(residues: np.ndarray, first: int, end: int, left: bool, right: bool, torsions: np.ndarray) -> None:
    """Give residues[first:end] of (L, 14, 3) a backbone, hung on the anchor to their left or right, or on both.

    torsions (tries, n, 3) cover the anchors too. The try that comes nearest to closing is taken.
    """
    xyz, back, offset = residues.reshape(-1, 3), int(not left), first - int(left)
    step, anchor, near, far = (-1, end, C, N) if back else (1, first - 1, N, C)
    length, closed = end - first, left and right
    path, best, least = np.empty((3 * length + 6, 3)), np.empty((3 * length + 6, 3)), np.inf
    for k, slot in enumerate((near, CA, far)):
        put(path, k, point(xyz, SLOTS * anchor + slot))
    for tried in torsions[: len(torsions) if closed else 1]:
        for t in range(length + 1):
            i, a, ca, b = anchor + step * t - offset, point(path, 3 * t), point(path, 3 * t + 1), point(path, 3 * t + 2)
            beyond = min(max(i + step, 0), len(tried) - 1)
            turn = tried[i, 1 - back]
            if t == 0 and not back and not np.isnan(xyz[SLOTS * anchor + O, 0]):
                turn = dihedral(a, ca, b, point(xyz, SLOTS * anchor + O)) + np.pi
            next_a = place(a, ca, b, LENGTHS[back, 1], ANGLES[back, 1], turn)
            next_ca = place(ca, b, next_a, LENGTHS[back, 2], ANGLES[back, 2], tried[i if back else beyond, 2])
            put(path, 3 * t + 3, next_a)
            put(path, 3 * t + 4, next_ca)
            put(path, 3 * t + 5, place(b, next_a, next_ca, LENGTHS[back, 0], ANGLES[back, 0], tried[beyond, back]))
        miss = 0.0
        for k in range(3 if closed else 0):
            gap = sub(point(xyz, SLOTS * end + k), point(path, 3 * length + 3 + k))
            miss += dot(gap, gap)
        if miss < least:
            least, path, best = miss, best, path
            path[:3] = best[:3]
    gap = sub(point(xyz, SLOTS * end + N), point(best, 3 * length + 3)) if closed else (0.0, 0.0, 0.0)
    for t in range(1, length + 1):
        base, share = SLOTS * (anchor + step * t), t / (length + 1)
        for k, slot in enumerate((near, CA, far)):
            put(xyz, base + slot, add(point(best, 3 * t + k), gap, share))
        carbon = 3 * t + (0 if back else 2)
        c = point(best, carbon)
        outwards = add(unit(sub(c, point(best, carbon - 1))), unit(sub(c, point(best, carbon + 1))), 1.0)
        put(xyz, base + O, add(point(xyz, base + C), unit(outwards), 1.231))
