"""Close pairs of points, in time linear in their number."""

import math

import numpy as np

from hhmodel.restraints.compiled import kernel


def close_pairs(points: np.ndarray, cutoff: float) -> np.ndarray:
    """(P, 2) rows i < j of (n, 3) points that lie within the cut-off. Rows of NaN have no neighbours."""
    return grid_pairs(np.ascontiguousarray(points, np.float64), float(cutoff))


@kernel
def grid_pairs(points: np.ndarray, cutoff: float) -> np.ndarray:
    # The grid wraps around, so that its size follows the number of points and not their spread.
    side = max(3, int(len(points) ** (1 / 3) * 0.8))
    cell = np.empty(len(points), np.int64)
    starts = np.zeros(side**3 + 2, np.int64)
    for i in range(len(points)):
        cell[i] = -1
        if abs(points[i, 0] + points[i, 1] + points[i, 2]) < 1e9:
            cell[i] = 0
            for axis in range(3):
                cell[i] = cell[i] * side + math.floor(points[i, axis] / cutoff) % side
            starts[cell[i] + 2] += 1
    for c in range(side**3):
        starts[c + 2] += starts[c + 1]
    order = np.empty(starts[-1], np.int64)
    ordered = np.empty((starts[-1], 3))
    for i in range(len(points)):
        if cell[i] >= 0:
            slot = starts[cell[i] + 1]
            starts[cell[i] + 1] += 1
            order[slot] = i
            for axis in range(3):
                ordered[slot, axis] = points[i, axis]

    pairs = np.empty((24 * len(order) + 1, 2), np.int64)
    while True:
        count, last = 0, len(pairs) - 1
        for c in range(side**3):
            if starts[c] == starts[c + 1]:
                continue
            x, y, z = c // side**2, c // side % side, c % side
            for shift in range(13, 27):  # the cell itself, and one of each two opposite neighbours
                other = ((x + shift // 9 - 1) % side * side + (y + shift // 3 % 3 - 1) % side) * side
                other += (z + shift % 3 - 1) % side
                for a in range(starts[c], starts[c + 1]):
                    ax, ay, az, i = ordered[a, 0], ordered[a, 1], ordered[a, 2], order[a]
                    for b in range(a + 1 if shift == 13 else starts[other], starts[other + 1]):
                        squared = (ax - ordered[b, 0]) ** 2 + (ay - ordered[b, 1]) ** 2 + (az - ordered[b, 2]) ** 2
                        row = min(count, last)  # always written, kept only if close: no branch to mispredict
                        pairs[row, 0], pairs[row, 1] = min(i, order[b]), max(i, order[b])
                        count += squared < cutoff * cutoff
        if count <= last:
            return pairs[:count]
        pairs = np.empty((count + 1, 2), np.int64)
