"""A quick, rough score of every chain in an index: a local alignment to a few columns of every third residue."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from hhmodel.restraints.compiled import kernel
from hhmodel.restraints.runtime import thread_count
from hhmodel.search.encoding import STEP

COLUMNS, STRIDE = 64, 3
# Nats added to each pair, and taken for each small step off the diagonal. On held-out queries, these put 98 % of the
# best chains among the first 80, and no shift 92 %.
SHIFT, GAP = np.float32(0.5), np.float32(1.5)
_BLOCK_CELLS = 2**18  # scored by one matrix product, so that they stay in the CPU's cache
_MARGIN = 4 * STRIDE  # zeros in front of a row, for steps that start before the query does


def sketch(packed: np.ndarray) -> np.ndarray:
    """What the prefilter reads of a packed template."""
    return np.ascontiguousarray(packed[::STRIDE, :COLUMNS])


def rough_scores(query: np.ndarray, sketches: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each chain's score, and the query residue where its best alignment ends.

    `query` holds the query's vectors, and chain k has the rows from starts[k] to starts[k + 1] of `sketches`.
    """
    columns = np.ascontiguousarray(query[:, :COLUMNS].T * STEP)
    scores, ends = np.empty(len(starts) - 1, np.float32), np.empty(len(starts) - 1, np.int64)
    edges = np.unique([*np.searchsorted(starts, range(0, starts[-1], max(_BLOCK_CELLS // len(query), 256))), len(ends)])

    def score(blocks: np.ndarray) -> None:
        for first, last in blocks.tolist():
            pairs = sketches[starts[first] : starts[last]].astype(np.float32) @ columns
            _local_scores(
                pairs, starts[first : last + 1] - starts[first], SHIFT, GAP, scores[first:last], ends[first:last]
            )

    with ThreadPoolExecutor(threads := thread_count()) as pool:
        list(pool.map(score, np.array_split(np.c_[edges[:-1], edges[1:]], threads)))
    return scores, ends


@kernel
def _local_scores(
    pairs: np.ndarray, starts: np.ndarray, shift: np.float32, gap: np.float32, scores: np.ndarray, ends: np.ndarray
) -> None:
    """Each cell looks only at the row before, so that a whole row is computed in vector registers."""
    length, zero = pairs.shape[1], np.float32(0)
    rows, best = np.zeros((2, _MARGIN + length), np.float32), np.empty(length, np.float32)
    for chain in range(len(scores)):
        for i in range(length):
            rows[0, _MARGIN + i] = rows[1, _MARGIN + i] = best[i] = zero
        for j in range(starts[chain], starts[chain + 1]):
            old, new, pair = rows[j % 2], rows[1 - j % 2, _MARGIN:], pairs[j]
            for i in range(length):
                on = i + _MARGIN - STRIDE
                near = max(max(old[on - 1], old[on + 1]), max(old[on - 2], old[on + 2])) - gap
                far = max(old[on - 5], old[on - 9]) - gap - gap
                paired = max(old[on], max(near, far)) + (pair[i] + shift)
                new[i] = here = max(max(paired, old[on + STRIDE] - gap), zero)
                best[i] = max(best[i], here)
        ends[chain] = np.argmax(best)
        scores[chain] = best[ends[chain]]
