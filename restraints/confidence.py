"""Predicted CA lDDT of any model, from how likely the network finds each of its distances to be right."""

import math

import numpy as np

from hhmodel.restraints.compiled import inner, kernel
from hhmodel.restraints.evidence import CA, SLOTS
from hhmodel.restraints.joint import Prediction

RADIUS = 15.0  # Å: lDDT scores the pairs that are this close in the true structure
THRESHOLDS = (0.5, 1.0, 2.0, 4.0)  # Å
_UNFORESEEN = 1.0  # true neighbours of a residue that no template suggests, and that the model so gets wrong


@inner
def _below(x: float, w: float, mu: float, sigma: float, mu_bg: float, sigma_bg: float) -> float:
    """The mixture's probability that ln d < x. A logistic curve stands in for each normal one."""
    return w / (1 + math.exp(1.7 * (mu - x) / sigma)) + (1 - w) / (1 + math.exp(1.7 * (mu_bg - x) / sigma_bg))


@kernel
def _expected_counts(pairs: np.ndarray, d: np.ndarray, mixtures: np.ndarray, length: int) -> np.ndarray:
    """(2, L) how many of each residue's pairs will be scored, and how many of those will count as right."""
    counts = np.zeros((2, length))
    for p in range(len(pairs)):
        mixture = mixtures[0, p], mixtures[1, p], mixtures[2, p], mixtures[3, p], mixtures[4, p]
        scored, right = _below(math.log(RADIUS), *mixture), 0.0
        for threshold in THRESHOLDS:
            low, high = max(d[p] - threshold, 0.1), min(d[p] + threshold, RADIUS)
            if low < high:
                right += (_below(math.log(high), *mixture) - _below(math.log(low), *mixture)) / len(THRESHOLDS)
        for residue in (pairs[p, 0], pairs[p, 1]):
            counts[0, residue] += scored
            counts[1, residue] += right
    return counts


def expected_lddt(prediction: Prediction, ca: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """(L,) expected CA lDDT, 0-1, of a trace, or else of the predicted distances; and the expected number of pairs."""
    m = prediction.mixtures
    rows = np.flatnonzero((m.atoms[:, 0] % SLOTS == CA) & (m.atoms[:, 1] % SLOTS == CA))
    pairs = m.atoms[rows] // SLOTS
    mixtures = np.array([column[rows] for column in (m.w, m.mu, m.sigma, m.mu_bg, m.sigma_bg)], float)
    d = np.exp(mixtures[1]) if ca is None else np.linalg.norm(ca[pairs[:, 0]] - ca[pairs[:, 1]], axis=1).astype(float)
    scored, right = _expected_counts(pairs, d, mixtures, len(prediction.cis))
    return (right + 2) / (scored + 2), scored + 2  # the two neighbours in the chain are always right


def confidence(prediction: Prediction, ca: np.ndarray) -> np.ndarray:
    """(L,) predicted CA lDDT, 0-100."""
    lddt, scored = expected_lddt(prediction, ca)
    return 100 * lddt * scored / (scored + _UNFORESEEN)
