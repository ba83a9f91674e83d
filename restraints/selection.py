"""Greedy choice of templates by how much of the query each one adds (Meier & Söding 2015, Eq. 12-14)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

# The inputs of the network that predicts a hit's TM-score, each of about unit size and 0 where it is unknown
HIT_FEATURES = (
    *("coverage", "sum_probs", "reliability", "length", "columns", "gaps", "identity", "similarity", "has_posteriors"),
    *("has_score", "score", "score_per_column", "probability", "has_ss_score", "ss_score"),
    *("has_resolution", "resolution"),
)


@dataclass(frozen=True)
class Greed:
    """A lower beta accepts more templates that are no better than those already accepted."""

    alpha: float
    beta: float
    limit: int


def coverage_gain(quality: np.ndarray, aligned: np.ndarray, best: np.ndarray, greed: Greed) -> np.ndarray:
    """Eq. 14 for each row of quality (..., L), given the best quality (L,) among the accepted templates."""
    return ((np.exp(greed.alpha * (quality - best)) - greed.beta) * aligned).sum(axis=-1)


def greedy_order(
    quality: np.ndarray,
    aligned: np.ndarray,
    first: int,
    greed: Greed,
    observed: Callable[[int, Sequence[int]], np.ndarray | None],
) -> list[int]:
    """The rows accepted, in order, starting with `first`.

    quality (H, L) is each hit's probability times the reliability of each residue, and aligned (H, L) says where it
    is aligned. `observed(row, accepted)` gives the residues (L,) for which that hit has coordinates, or None to refuse
    it. Missing coordinates can only lower a gain, so it is asked only about a hit that would otherwise come next.
    """
    accepted = [first]
    best = quality[first] * observed(first, [])
    quality = quality.copy()
    waiting = np.arange(len(quality)) != first
    gain = coverage_gain(quality, aligned, best, greed)
    while len(accepted) < greed.limit and (gain[waiting] > 0).any():
        row = int(np.where(waiting, gain, -np.inf).argmax())
        mask = observed(row, accepted)
        if mask is None:
            waiting[row] = False
        elif quality[row, ~mask].any():
            quality[row, ~mask] = 0
            gain[row] = coverage_gain(quality[row], aligned[row], best, greed)
        else:
            accepted.append(row)
            waiting[row] = False
            best = np.maximum(best, quality[row])
            gain = coverage_gain(quality, aligned, best, greed)
    return accepted


def repeats(a: tuple[int, int], b: tuple[int, int]) -> bool:
    """Whether two ranges, each given by its first and last position, share more than half of their union."""
    return 2 * (min(a[1], b[1]) - max(a[0], b[0]) + 1) > max(a[1], b[1]) - min(a[0], b[0]) + 1
