"""A hash grid of CA atoms that can be added and moved one at a time, to count clashes in constant time.

The grid is one int64 array: for each of L residues the next residue in its bucket, then each bucket's first.
"""

import math

import numpy as np

from hhmodel.restraints.compiled import kernel
from hhmodel.restraints.vectors import Vector, distance, point, put

CLASH = 3.5  # Å; no two CA may be closer
BREAK = 4.5  # Å; chain neighbours may not be further apart
_CELL = 2 * CLASH  # a sphere of radius CLASH touches at most eight cells


@kernel
def _bucket(length: int, x: int, y: int, z: int) -> int:
    return length + (x * 73856093 ^ y * 19349663 ^ z * 83492791) % length


@kernel
def _bucket_of(length: int, p: Vector) -> int:
    return _bucket(length, math.floor(p[0] / _CELL), math.floor(p[1] / _CELL), math.floor(p[2] / _CELL))


@kernel
def make_grid(ca: np.ndarray) -> np.ndarray:
    """A hash grid of the CA atoms that are present."""
    grid = np.full(2 * len(ca), -1, np.int64)
    for i in range(len(ca)):
        if not math.isnan(ca[i, 0]):
            bucket = _bucket_of(len(ca), point(ca, i))
            grid[i], grid[bucket] = grid[bucket], i
    return grid


@kernel
def lift(grid: np.ndarray, ca: np.ndarray, i: int) -> None:
    """Take residue i out, if it has a place."""
    if not math.isnan(ca[i, 0]):
        link = _bucket_of(len(ca), point(ca, i))
        while grid[link] != i:
            link = grid[link]
        grid[link] = grid[i]
        put(ca, i, (math.nan, math.nan, math.nan))


@kernel
def move(grid: np.ndarray, ca: np.ndarray, i: int, p: Vector) -> None:
    """Put CA i at p, in the trace and in its grid."""
    lift(grid, ca, i)
    put(ca, i, p)
    bucket = _bucket_of(len(ca), p)
    grid[i], grid[bucket] = grid[bucket], i


@kernel
def clashes_at(grid: np.ndarray, ca: np.ndarray, i: int, p: Vector) -> int:
    """How many other CA residue i would clash with at p."""
    count = 0
    x0, y0, z0 = math.floor(p[0] / _CELL - 0.5), math.floor(p[1] / _CELL - 0.5), math.floor(p[2] / _CELL - 0.5)
    for corner in range(8):
        x, y, z = x0 + corner // 4, y0 + corner // 2 % 2, z0 + corner % 2
        j = grid[_bucket(len(ca), x, y, z)]
        while j >= 0:
            q = point(ca, j)
            if j != i and distance(p, q) < CLASH:  # two of the cells may share a bucket: count q in its own cell only
                count += (math.floor(q[0] / _CELL), math.floor(q[1] / _CELL), math.floor(q[2] / _CELL)) == (x, y, z)
            j = grid[j]
    return count
