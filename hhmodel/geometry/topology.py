"""Faults that no minimiser undoes: a knot in the chain, and a bond through a ring.

Both ask which segments pierce a triangle. Segments come in chain order, so a binary tree of boxes over their index
finds the near ones in logarithmic time.
"""

import numpy as np

from hhmodel.chemistry import ATOM_NAMES, CYS, HAS_ATOM, PARENT, RESIDUE_NAMES, RING_BONDS, SG, SLOTS, C, N
from hhmodel.restraints.compiled import inner, kernel

_RINGS = {  # each in order around the ring
    "PHE": ["CG CD1 CE1 CZ CE2 CD2"],
    "TYR": ["CG CD1 CE1 CZ CE2 CD2"],
    "HIS": ["CG ND1 CE1 NE2 CD2"],
    "TRP": ["CG CD1 NE1 CE2 CD2", "CD2 CE2 CZ2 CH2 CZ3 CE3"],
    "PRO": ["N CA CB CG CD"],
}
_LONGEST_DISULFIDE = 2.5  # Å


def _slots(groups: dict[str, list[str]], kind: int) -> list[list[int]]:
    return [[ATOM_NAMES[kind].index(atom) for atom in text.split()] for text in groups.get(RESIDUE_NAMES[kind], [])]


def _padded(rows: list[list[list[int]]], width: int) -> np.ndarray:
    return np.array([row + [[-1] * width] * (max(map(len, rows)) - len(row)) for row in rows])


# Slots by residue type, padded with -1
_BONDS = _padded(
    [[[s, PARENT[t, s]] for s in range(1, SLOTS) if HAS_ATOM[t, s]] + _slots(RING_BONDS, t) for t in range(20)], 2
)
_TRIANGLES = _padded(
    [[[ring[0], *ring[k : k + 2]] for ring in _slots(_RINGS, t) for k in range(1, len(ring) - 1)] for t in range(20)], 3
)


def _spread_directions(count: int) -> np.ndarray:
    height, turn = (2 * np.arange(count) + 1) / count - 1, np.arange(count) * np.pi * (3 - 5**0.5)
    return np.column_stack([np.sqrt(1 - height**2) * np.cos(turn), np.sqrt(1 - height**2) * np.sin(turn), height])


_CLOSURES = _spread_directions(9)


@inner
def _enclose(boxes: np.ndarray, segment: int, points: np.ndarray, point: int) -> None:
    """Widen a segment's box, and those above it, to hold a point. Node n has children 2n and 2n + 1."""
    for k in range(3):
        value, node = points[point, k], len(boxes) // 2 + segment
        while node and not boxes[node, k] <= value <= boxes[node, 3 + k]:
            boxes[node, k], boxes[node, 3 + k] = min(boxes[node, k], value), max(boxes[node, 3 + k], value)
            node //= 2


@kernel
def _box_tree(points: np.ndarray, segments: np.ndarray) -> np.ndarray:
    leaves = 2
    while leaves < len(segments):
        leaves *= 2
    boxes = np.empty((2 * leaves, 6))
    for node in range(2 * leaves):
        for k in range(3):
            boxes[node, k], boxes[node, 3 + k] = 1e30, -1e30
    for s in range(len(segments)):
        _enclose(boxes, s, points, segments[s, 0])
        _enclose(boxes, s, points, segments[s, 1])
    return boxes


@inner
def _volume(p: np.ndarray, a: int, b: int, c: int, d: int) -> float:
    ux, uy, uz = p[b, 0] - p[a, 0], p[b, 1] - p[a, 1], p[b, 2] - p[a, 2]
    vx, vy, vz = p[c, 0] - p[a, 0], p[c, 1] - p[a, 1], p[c, 2] - p[a, 2]
    wx, wy, wz = p[d, 0] - p[a, 0], p[d, 1] - p[a, 1], p[d, 2] - p[a, 2]
    return (uy * vz - uz * vy) * wx + (uz * vx - ux * vz) * wy + (ux * vy - uy * vx) * wz


@kernel
def _piercer(p: np.ndarray, segments: np.ndarray, boxes: np.ndarray, a: int, b: int, c: int) -> int:
    """The first segment that passes through triangle abc without sharing a corner with it, or -1."""
    x0, x1 = min(p[a, 0], p[b, 0], p[c, 0]), max(p[a, 0], p[b, 0], p[c, 0])
    y0, y1 = min(p[a, 1], p[b, 1], p[c, 1]), max(p[a, 1], p[b, 1], p[c, 1])
    z0, z1 = min(p[a, 2], p[b, 2], p[c, 2]), max(p[a, 2], p[b, 2], p[c, 2])
    leaves, node = len(boxes) // 2, 1
    while True:
        near = (boxes[node, 0] <= x1) & (boxes[node, 1] <= y1) & (boxes[node, 2] <= z1)
        if near & (boxes[node, 3] >= x0) & (boxes[node, 4] >= y0) & (boxes[node, 5] >= z0):
            if node < leaves:
                node *= 2
                continue
            s, e = segments[node - leaves, 0], segments[node - leaves, 1]
            apart = (s != a) & (s != b) & (s != c) & (e != a) & (e != b) & (e != c)
            if apart and _volume(p, a, b, c, s) * _volume(p, a, b, c, e) < 0.0:
                ab, bc, ca = _volume(p, s, e, a, b), _volume(p, s, e, b, c), _volume(p, s, e, c, a)
                if min(ab, bc, ca) >= 0.0 or max(ab, bc, ca) <= 0.0:
                    return node - leaves
        while node % 2:
            node //= 2
        if node == 0:
            return -1
        node += 1


@kernel
def _piercers(points: np.ndarray, segments: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    boxes = _box_tree(points, segments)
    found = np.empty(len(triangles), np.int64)
    for t in range(len(triangles)):
        found[t] = _piercer(points, segments, boxes, triangles[t, 0], triangles[t, 1], triangles[t, 2])
    return found


@kernel
def _simplify(points: np.ndarray, edges: np.ndarray) -> int:
    """Cut every corner of a closed polygon that no edge pierces (the KMT reduction). Leaves n edges in front."""
    n = len(edges)
    while n > 5:
        boxes = _box_tree(points, edges[:n])
        s, left = 0, n
        while s < n and left > 5:
            following = (s + 1) % n
            a, b, c = edges[s, 0], edges[s, 1], edges[following, 1]
            if _piercer(points, edges, boxes, a, b, c) < 0:
                edges[s, 1] = edges[following, 0] = c
                _enclose(boxes, s, points, c)
                left -= 1
                s += 1  # alternate corners only, so that triangles stay small
            s += 1
        if left == n:
            break
        left = 0
        for s in range(n):
            if edges[s, 0] != edges[s, 1]:
                edges[left, 0], edges[left, 1] = edges[s, 0], edges[s, 1]
                left += 1
        n = left
    return n


def knot_determinant(polygon: np.ndarray) -> float:
    """|Δ(-1)| of a closed polygon (n, 3): 1 for no knot, 3 for a trefoil, 5 for a figure-eight."""
    points = np.ascontiguousarray(polygon, np.float64)
    edges = np.column_stack([np.arange(len(points)), np.arange(1, len(points) + 1) % len(points)])
    n = _simplify(points, edges)
    if n <= 5:  # a knot needs six sticks
        return 1.0
    corners = points[edges[:n, 0]]
    # A skew view, so that edges along the axes do not overlap in it
    start = corners[:, 0] + 1j * corners[:, 1] + (0.137 + 0.291j) * corners[:, 2]
    step, rise = np.roll(start, -1) - start, np.roll(corners[:, 2], -1) - corners[:, 2]
    i, j = np.triu_indices(n, 2)
    with np.errstate(divide="ignore", invalid="ignore"):
        area, gap = (step[i].conj() * step[j]).imag, (start[j] - start[i]).conj()
        along_i, along_j = (gap * step[j]).imag / area, (gap * step[i]).imag / area
    cross = (along_i > 0) & (along_i < 1) & (along_j > 0) & (along_j < 1) & (j - i < n - 1)
    i, j, along_i, along_j = i[cross], j[cross], along_i[cross], along_j[cross]
    i_above = corners[i, 2] + along_i * rise[i] > corners[j, 2] + along_j * rise[j]
    over, under = np.where(i_above, [i + along_i, j + along_j], [j + along_j, i + along_i])
    order = np.argsort(under)
    # The colouring matrix: at each crossing, twice the arc above less the two arcs that end below it.
    arcs = np.eye(len(under))
    matrix = 2 * arcs[np.searchsorted(under[order], over[order]) % max(len(under), 1)] - arcs - np.roll(arcs, 1, 1)
    return float(np.rint(np.exp(min(np.linalg.slogdet(matrix[1:, 1:])[1], 700.0))))


def is_knotted(ca: np.ndarray) -> bool:
    """Whether one chain's trace (n, 3) is knotted under most closures through a far point. NaN rows are bridged."""
    ca = ca[~np.isnan(ca[:, 0])]
    if len(ca) < 6:
        return False
    votes = [0, 0]
    for far in ca.mean(0) + 10 * np.ptp(ca, axis=0).max() * _CLOSURES:
        votes[knot_determinant(np.vstack([ca, far])) > 1] += 1
        if 2 * max(votes) > len(_CLOSURES):
            break
    return votes[1] > votes[0]


def threaded_rings(xyz: np.ndarray, types: np.ndarray, chain: np.ndarray) -> np.ndarray:
    """(n, 2) residues: one with a ring, and one with a bond through that ring. Peptide and S-S bonds count too."""
    points = np.ascontiguousarray(xyz, np.float64).reshape(-1, 3)
    present = ~np.isnan(points[:, 0])
    base = SLOTS * np.arange(len(types))

    def flat(table: np.ndarray) -> np.ndarray:
        return (table[types] + base[:, None, None])[table[types, :, 0] >= 0]

    linked = base[:-1][chain[:-1] == chain[1:]]
    sulfur = base[types == CYS] + SG
    bridged = np.triu(np.linalg.norm(points[sulfur, None] - points[sulfur], axis=2) < _LONGEST_DISULFIDE, 1)
    bonds = np.vstack([flat(_BONDS), np.column_stack([linked + C, linked + SLOTS + N]), sulfur[np.argwhere(bridged)]])
    bonds, triangles = bonds[present[bonds].all(1)], flat(_TRIANGLES)
    triangles = triangles[present[triangles].all(1)]
    found = _piercers(points, bonds, triangles)
    pairs = np.column_stack([triangles[found >= 0, 0], bonds[found[found >= 0], 0]]) // SLOTS
    return np.array(sorted(set(map(tuple, pairs))), np.int64).reshape(-1, 2)
