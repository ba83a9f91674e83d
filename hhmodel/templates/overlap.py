"""Aligning a sequence to the observed residues of the same protein."""

import numpy as np

from hhmodel.restraints.compiled import kernel

_MATCH, _MISMATCH, _WILDCARD = 2.0, -3.0, 0.5
_OPEN, _EXTEND = -8.0, -0.05  # a gap where the chain is whole, or over residues that the sequence lacks
_AT_BREAK = -0.01  # so that no gap is opened without need
_OMITTED = -1.0
_DRIFT = -1e-8  # for each pair and step off the expected diagonal: it only breaks ties
_UNKNOWN = ord("X")
_PAIR, _UNOBSERVED, _UNLISTED = 0, 1, 2  # the last step; bits 4 and 8 of a trace say that such a gap goes on


@kernel
def align_to_chain(
    sequence: np.ndarray, observed: np.ndarray, broken: np.ndarray, modified: np.ndarray, expected: int
) -> np.ndarray:
    """Index into `observed` of each letter of `sequence`, or -1: Gotoh's alignment, in which the chain's ends are free.

    Letters without coordinates cost next to nothing where the backbone is `broken` (n + 1: before each residue, and
    after the last). Nor does it cost much to pass over a `modified` residue.
    """
    m, n = len(sequence), len(observed)
    trace = np.empty((m + 1, n + 1), np.uint8)
    best, unobserved = np.empty(n + 1), np.empty(n + 1)
    for j in range(n + 1):
        best[j], unobserved[j] = 0.0, -np.inf
    for i in range(1, m + 1):
        diagonal, best[0], unlisted = best[0], _AT_BREAK, -np.inf
        for j in range(1, n + 1):
            a, b = sequence[i - 1], observed[j - 1]
            score = _WILDCARD if a == _UNKNOWN or b == _UNKNOWN else _MATCH if a == b else _MISMATCH
            score += diagonal + _DRIFT * abs(j - i - expected)
            step, goes_on = _PAIR, 0
            opened = best[j] + (_AT_BREAK if broken[j] else _OPEN)
            unobserved[j] += 0.0 if broken[j] else _EXTEND
            if unobserved[j] > opened:
                goes_on += 4
            else:
                unobserved[j] = opened
            unlisted += _EXTEND
            opened = best[j - 1] + (_OMITTED if modified[j - 1] else _OPEN)
            if unlisted > opened:
                goes_on += 8
            else:
                unlisted = opened
            if unobserved[j] > score:
                score, step = unobserved[j], _UNOBSERVED
            if unlisted > score:
                score, step = unlisted, _UNLISTED
            diagonal, best[j], trace[i, j] = best[j], score, step + goes_on

    i, j = m, 0
    for end in range(n + 1):
        if best[end] > best[j]:
            j = end
    index = np.empty(m, np.int64)
    for k in range(m):
        index[k] = -1
    step = _PAIR
    while i > 0 and j > 0:
        here = trace[i, j]
        if step == _PAIR:
            step = here & 3
        if step == _PAIR:
            i, j = i - 1, j - 1
            index[i] = j
        elif step == _UNOBSERVED:
            i, step = i - 1, step if here & 4 else _PAIR
        else:
            j, step = j - 1, step if here & 8 else _PAIR
    return index
