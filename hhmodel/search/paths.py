"""Local alignments with affine gaps as a conditional random field: their sum, their posteriors and the best path.

An alignment weighs the product of its pairs' odds and its gaps' weights. Each residue of either sequence has four gap
weights, at most 1: to open and to extend a run of unpaired query residues, then the same for the template's. A step
weighs the product of those of its row and its column. Where both kinds of run meet, the query's comes first.

The sums are kept as plain numbers, which is many times faster than logarithms, and rows are scaled down as they grow.
"""

import math

import numpy as np

from hhmodel.restraints.compiled import inner_sum, kernel

OPEN_QUERY, EXTEND_QUERY, OPEN_TEMPLATE, EXTEND_TEMPLATE = range(4)
_LARGE = 1e20  # a sum beyond this is scaled down to 1
_TINY = 1e-280  # what a start or an end weighs at least, on the scale of its row


def log_sum(odds: np.ndarray, query_gaps: np.ndarray, template_gaps: np.ndarray) -> float:
    """ln of the summed weight of all alignments, for (m, n) float32 odds and (4, m) and (4, n) float64 gap weights."""
    paired, inserted, deleted = np.zeros((3, 2, odds.shape[1] + 1))
    return _forward(odds, query_gaps, template_gaps, paired, inserted, deleted)[0]


def posteriors(
    odds: np.ndarray, query_gaps: np.ndarray, template_gaps: np.ndarray, count_gaps: bool = False
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
    """`log_sum`, each pair's (m, n) probability, and how often each gap weight is used, (4, m) and (4, n).

    These are also the derivatives of the first by the logarithms of the arguments. Gaps are counted only if asked for.
    """
    rows, columns = odds.shape
    paired = np.zeros((rows + 1, columns + 1))
    inserted, deleted = np.zeros((2, rows + 1 if count_gaps else 2, columns + 1))
    logged, total, shrink = _forward(odds, query_gaps, template_gaps, paired, inserted, deleted)
    found = np.empty((rows, columns), np.float32), np.zeros((4, rows)), np.zeros((4, columns))
    _backward(odds, query_gaps, template_gaps, (paired, inserted, deleted), total, shrink, count_gaps, found)
    return logged, *found


@inner_sum
def _sum(values: np.ndarray) -> float:
    total = 0.0
    for k in range(len(values)):
        total += values[k]
    return total


@kernel
def _forward(
    odds: np.ndarray,
    query: np.ndarray,
    template: np.ndarray,
    paired: np.ndarray,
    inserted: np.ndarray,
    deleted: np.ndarray,
) -> tuple[float, float, np.ndarray]:
    """Fill in the weight of all that ends in each cell and state. A table of two rows is used in turns.

    Returns ln of the whole sum, that sum on the last row's scale, and each row's scale over that of the one before.
    """
    rows, columns = odds.shape
    shrink = np.empty(rows)
    total, start, logged = _TINY, 1.0, 0.0
    for i in range(rows):
        scale = shrink[i] = 1 / total if total > _LARGE else 1.0
        total, start, logged = total * scale, max(start * scale, _TINY), logged - math.log(scale)
        m0, x0, y0 = paired[i % len(paired)], inserted[i % len(inserted)], deleted[i % len(deleted)]
        m, x, y = paired[(i + 1) % len(paired)], inserted[(i + 1) % len(inserted)], deleted[(i + 1) % len(deleted)]
        for j in range(columns):
            m[j + 1] = odds[i, j] * (start + scale * (m0[j] + x0[j] + y0[j]))
        opens, extends = scale * query[OPEN_QUERY, i], scale * query[EXTEND_QUERY, i]
        for j in range(columns):
            x[j + 1] = opens * template[OPEN_QUERY, j] * m0[j + 1] + extends * template[EXTEND_QUERY, j] * x0[j + 1]
        opens, extends, run = query[OPEN_TEMPLATE, i], query[EXTEND_TEMPLATE, i], 0.0
        for j in range(columns):
            run = opens * template[OPEN_TEMPLATE, j] * (m[j] + x[j]) + extends * template[EXTEND_TEMPLATE, j] * run
            y[j + 1] = run
        total += _sum(m)
    return logged + math.log(total), total, shrink


@kernel
def _backward(
    odds: np.ndarray,
    query: np.ndarray,
    template: np.ndarray,
    forward: tuple[np.ndarray, np.ndarray, np.ndarray],
    total: float,
    shrink: np.ndarray,
    count_gaps: bool,
    found: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> None:
    """`_forward` in reverse: m, x and y are the derivatives of ln(sum) by one row of its three tables."""
    (paired, inserted, deleted), (posterior, query_counts, template_counts) = forward, found
    rows, columns = odds.shape
    m, x, y = np.zeros(columns), np.zeros(columns), np.zeros(columns + 1)
    diagonal, sideways = np.zeros(columns), np.zeros(columns)
    end, scale = 1 / total, 0.0
    for i in range(rows - 1, -1, -1):
        below = min(i + 1, rows - 1)  # there is none for the last row, whose scale is 0
        for j in range(columns - 1):
            diagonal[j] = scale * odds[below, j + 1] * m[j + 1]
        opens, extends, run = query[OPEN_TEMPLATE, i], query[EXTEND_TEMPLATE, i], 0.0
        for j in range(columns - 2, -1, -1):
            sideways[j] = opens * template[OPEN_TEMPLATE, j + 1] * run
            y[j] = run = diagonal[j] + extends * template[EXTEND_TEMPLATE, j + 1] * run
        opens, extends = scale * query[OPEN_QUERY, below], scale * query[EXTEND_QUERY, below]
        for j in range(columns):
            m[j] = end + diagonal[j] + sideways[j] + opens * template[OPEN_QUERY, j] * x[j]
            x[j] = diagonal[j] + sideways[j] + extends * template[EXTEND_QUERY, j] * x[j]
        for j in range(columns):
            posterior[i, j] = min(m[j] * paired[i + 1, j + 1], 1.0)
        scale = shrink[i]
        end = max(end * scale, _TINY)
        for j in range(columns if count_gaps else 0):
            steps = (
                scale * paired[i, j + 1] * x[j],
                scale * inserted[i, j + 1] * x[j],
                (paired[i + 1, j] + inserted[i + 1, j]) * y[j],
                deleted[i + 1, j] * y[j],
            )
            for kind in range(4):
                count = steps[kind] * query[kind, i] * template[kind, j]
                query_counts[kind, i] += count
                template_counts[kind, j] += count


def best_path(posterior: np.ndarray, least: float = 0.2, skip: float = 0.01) -> tuple[np.ndarray, np.ndarray]:
    """The rising rows and columns of the pairs whose summed posterior, less `least` for each, is greatest.

    Each residue that is passed over inside costs `skip`, so that no stray pair is picked up far away.
    """
    pairs = _best_path(np.ascontiguousarray(posterior, np.float32), np.float32(least), np.float32(skip))
    return pairs[0, ::-1].copy(), pairs[1, ::-1].copy()


@kernel
def _best_path(posterior: np.ndarray, least: np.float32, skip: np.float32) -> np.ndarray:
    rows, columns = posterior.shape
    best = np.zeros((rows + 1, columns + 1), np.float32)
    top, last_row, last_column, zero = np.float32(0), 0, 0, np.float32(0)
    for i in range(rows):
        above, row = best[i], best[i + 1]
        for j in range(columns):
            row[j + 1] = max(above[j] + (posterior[i, j] - least), above[j + 1] - skip, zero)
        run = zero
        for j in range(1, columns + 1):
            row[j] = run = max(row[j], run - skip)
            if run > top:
                top, last_row, last_column = run, i + 1, j
    pairs = np.empty((2, min(rows, columns)), np.int64)
    i, j, count = last_row, last_column, 0
    while best[i, j] > 0:
        if best[i, j] == best[i - 1, j - 1] + (posterior[i - 1, j - 1] - least):
            i, j = i - 1, j - 1
            pairs[0, count], pairs[1, count] = i, j
            count += 1
        elif best[i, j] == best[i - 1, j] - skip:
            i -= 1
        else:
            j -= 1
    return pairs[:, :count]
