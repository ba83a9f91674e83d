"""Contacts between two sets of points, and rigid moves as (3, 4) operators: rotation | shift."""

import numpy as np

from hhmodel.restraints.compiled import kernel

IDENTITY = np.eye(3, 4)


def moved(xyz: np.ndarray, operator: np.ndarray) -> np.ndarray:
    """Points (..., 3) after the move."""
    return (xyz.reshape(-1, 3) @ operator[:, :3].T + operator[:, 3]).reshape(xyz.shape)


def compose(second: np.ndarray, first: np.ndarray) -> np.ndarray:
    """The one move that does both."""
    return np.c_[second[:, :3] @ first[:, :3], second[:, :3] @ first[:, 3] + second[:, 3]]


def touching(many: np.ndarray, few: np.ndarray, cutoff: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows i of `many` (rising) and j of `few` that lie within the cut-off, and their distances. NaN touches nothing.

    It suits a chain or a ligand as `few`: only the points near its bounding box are compared with each of its own.
    """
    pairs, distances = _touching(np.ascontiguousarray(many, float), np.ascontiguousarray(few, float), float(cutoff))
    return pairs[0], pairs[1], distances


@kernel
def _touching(many: np.ndarray, few: np.ndarray, cutoff: float) -> tuple[np.ndarray, np.ndarray]:
    low, high = np.full(3, np.inf), np.full(3, -np.inf)
    for j in range(len(few)):
        for axis in range(3):
            if few[j, axis] - cutoff < low[axis]:
                low[axis] = few[j, axis] - cutoff
            if few[j, axis] + cutoff > high[axis]:
                high[axis] = few[j, axis] + cutoff
    room = 1024
    while True:
        pairs, distances, count = np.empty((2, room), np.int64), np.empty(room), 0
        for i in range(len(many)):
            x, y, z = many[i, 0], many[i, 1], many[i, 2]
            if low[0] < x < high[0] and low[1] < y < high[1] and low[2] < z < high[2]:
                for j in range(len(few)):
                    squared = (x - few[j, 0]) ** 2 + (y - few[j, 1]) ** 2 + (z - few[j, 2]) ** 2
                    if squared < cutoff * cutoff:
                        if count < room:
                            pairs[0, count], pairs[1, count], distances[count] = i, j, squared**0.5
                        count += 1
        if count <= room:
            return pairs[:, :count], distances[:count]
        room = count
