"""Rigid superposition of float64 (n, 3) point sets. Throughout, fitted = mobile @ rotation.T + shift."""

import math

import numpy as np

from hhmodel.restraints.compiled import kernel

MIN_SHARED = 10  # residues that two traces must have in common to be superposed
SHORTEST_SCALE = 50  # residues; for fewer, the TM-score's d0 shrinks until a handful of atoms decide a fit


@kernel
def _top_eigenvector(matrix: np.ndarray) -> tuple[float, float, float, float]:
    """Jacobi's method, which also copes with collinear points. Rows 0-3 are symmetric; rows 4-7 start as identity."""
    for _ in range(12):
        turned = False
        for p in range(3):
            for q in range(p + 1, 4):
                if abs(matrix[p, q]) <= 1e-12 * (abs(matrix[p, p]) + abs(matrix[q, q])):
                    continue
                turned = True
                gap = 0.5 * (matrix[q, q] - matrix[p, p])
                tan = matrix[p, q] / (gap + math.copysign(math.sqrt(gap * gap + matrix[p, q] * matrix[p, q]), gap))
                cos = 1.0 / math.sqrt(1.0 + tan * tan)
                sin = tan * cos
                for k in range(8):
                    a, b = matrix[k, p], matrix[k, q]
                    matrix[k, p], matrix[k, q] = cos * a - sin * b, sin * a + cos * b
                for k in range(4):
                    a, b = matrix[p, k], matrix[q, k]
                    matrix[p, k], matrix[q, k] = cos * a - sin * b, sin * a + cos * b
        if not turned:
            break
    top = 0
    for k in range(1, 4):
        if matrix[k, k] > matrix[top, top]:
            top = k
    return matrix[4, top], matrix[5, top], matrix[6, top], matrix[7, top]


@kernel
def fit(mobile: np.ndarray, fixed: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rotation and shift of least weighted squared distance, by Horn's quaternion. Rows of weight 0 may be NaN."""
    total = mx = my = mz = fx = fy = fz = 0.0
    xx = xy = xz = yx = yy = yz = zx = zy = zz = 0.0
    for i in range(len(weights)):
        w = weights[i]
        if w > 0.0:
            x, y, z = w * mobile[i, 0], w * mobile[i, 1], w * mobile[i, 2]
            a, b, c = fixed[i, 0], fixed[i, 1], fixed[i, 2]
            total += w
            mx, my, mz = mx + x, my + y, mz + z
            fx, fy, fz = fx + w * a, fy + w * b, fz + w * c
            xx, xy, xz = xx + x * a, xy + x * b, xz + x * c
            yx, yy, yz = yx + y * a, yy + y * b, yz + y * c
            zx, zy, zz = zx + z * a, zy + z * b, zz + z * c
    scale = 1.0 / (total + 1e-300)
    mx, my, mz = mx * scale, my * scale, mz * scale
    xx, xy, xz = xx - mx * fx, xy - mx * fy, xz - mx * fz
    yx, yy, yz = yx - my * fx, yy - my * fy, yz - my * fz
    zx, zy, zz = zx - mz * fx, zy - mz * fy, zz - mz * fz

    horn = np.empty((8, 4))
    horn[0, 0], horn[1, 1], horn[2, 2], horn[3, 3] = xx + yy + zz, xx - yy - zz, yy - xx - zz, zz - xx - yy
    horn[0, 1], horn[0, 2], horn[0, 3] = yz - zy, zx - xz, xy - yx
    horn[1, 2], horn[1, 3], horn[2, 3] = xy + yx, zx + xz, yz + zy
    for p in range(4):
        for q in range(4):
            horn[4 + p, q] = 1.0 if p == q else 0.0
            if q < p:
                horn[p, q] = horn[q, p]
    w, x, y, z = _top_eigenvector(horn)

    r = np.empty((3, 3))
    r[0, 0], r[0, 1], r[0, 2] = 1.0 - 2.0 * (y * y + z * z), 2.0 * (x * y - w * z), 2.0 * (x * z + w * y)
    r[1, 0], r[1, 1], r[1, 2] = 2.0 * (x * y + w * z), 1.0 - 2.0 * (x * x + z * z), 2.0 * (y * z - w * x)
    r[2, 0], r[2, 1], r[2, 2] = 2.0 * (x * z - w * y), 2.0 * (y * z + w * x), 1.0 - 2.0 * (x * x + y * y)
    shift = np.empty(3)
    shift[0], shift[1], shift[2] = fx * scale, fy * scale, fz * scale
    for k in range(3):
        shift[k] -= r[k, 0] * mx + r[k, 1] * my + r[k, 2] * mz
    return r, shift


@kernel
def _climb(
    mobile: np.ndarray, fixed: np.ndarray, weights: np.ndarray, d0: float, steps: int
) -> tuple[float, np.ndarray, np.ndarray]:
    """Fit, then reweight by the slope of the TM sum, in place. Each step can only raise that sum."""
    while True:
        r, shift = fit(mobile, fixed, weights)
        total = 0.0
        for i in range(len(weights)):
            squared = 0.0
            for k in range(3):
                off = r[k, 0] * mobile[i, 0] + r[k, 1] * mobile[i, 1] + r[k, 2] * mobile[i, 2] + shift[k] - fixed[i, k]
                squared += off * off
            closeness = d0 * d0 / (d0 * d0 + squared)
            total += closeness
            weights[i] = closeness * closeness
        steps -= 1
        if steps == 0:
            return total, r, shift


@kernel
def tm_fit(mobile: np.ndarray, fixed: np.ndarray, length: int, thorough: bool) -> tuple[float, np.ndarray, np.ndarray]:
    """TM-score, normalised by `length`, and the fit that gives it. Rows with NaN on either side are ignored.

    The search climbs from fits of fragments: of every size if `thorough`, otherwise the whole and its thirds.
    """
    a, b = np.empty((len(mobile), 3)), np.empty((len(mobile), 3))
    n = 0
    for i in range(len(mobile)):
        if not math.isnan(mobile[i, 0] + fixed[i, 0]):
            for k in range(3):
                a[n, k], b[n, k] = mobile[i, k], fixed[i, k]
            n += 1
    d0 = 1.24 * (length - 15.0) ** (1.0 / 3.0) - 1.8 if length > 21 else 0.5
    weights, best_weights = np.empty(n), np.empty(n)
    best, size = -1.0, n
    while True:
        stride = (size // 3 if thorough else size) + (size < 3)
        for start in range(0, n - size + 1, stride):
            for i in range(n):
                weights[i] = 1.0 if start <= i < start + size else 0.0
            total = _climb(a, b, weights, d0, 10 if thorough else 2)[0]
            if total > best:
                best, weights, best_weights = total, best_weights, weights
        size //= 2 if thorough else 3
        if size < 3 or size < n // (64 if thorough else 3):
            break
    total, rotation, shift = _climb(a, b, best_weights, d0, 40 if thorough else 4)
    return total / length, rotation, shift


def superpose_templates(ca: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rotations (K, 3, 3), shifts (K, 3) and group (K,) that bring K traces (K, L, 3) into common frames.

    The first trace stays. Each next one is fitted to the placed residues, where the earliest trace that has a residue
    stands for it. A trace that shares too few residues with all placed ones stays too, and opens a new group.
    """
    ca = np.ascontiguousarray(ca, np.float64)
    count = len(ca)
    rotations, shifts, group = np.tile(np.eye(3), (count, 1, 1)), np.zeros((count, 3)), np.full(count, -1)
    covered = ~np.isnan(ca[..., 0])
    while (group < 0).any():
        leader = np.argmax(group < 0)
        group[leader] = group.max() + 1
        placed, known = ca[leader].copy(), covered[leader].copy()
        while (ready := (group < 0) & ((shared := (covered & known).sum(1)) >= MIN_SHARED)).any():
            k = np.argmax(ready)
            _, rotations[k], shifts[k] = tm_fit(ca[k], placed, max(int(shared[k]), SHORTEST_SCALE), False)
            group[k] = group[leader]
            placed[~known] = ca[k, ~known] @ rotations[k].T + shifts[k]
            known |= covered[k]
    return rotations, shifts, group
