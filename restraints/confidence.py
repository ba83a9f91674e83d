"""How likely the joint network finds each of a model's CA distances to be right, in lDDT's terms."""

import math
from typing import NamedTuple

import numpy as np

from hhmodel.restraints.compiled import inner, kernel
from hhmodel.restraints.evidence import CA, SLOTS
from hhmodel.restraints.joint import Prediction

RADIUS = 15.0  # Å: lDDT scores the pairs that are this close in the true structure
THRESHOLDS = (0.5, 1.0, 2.0, 4.0)  # Å


@inner
def _below(x: float, w: float, mu: float, sigma: float, mu_bg: float, sigma_bg: float) -> float:
    """The mixture's probability that ln d < x. A logistic curve stands in for each normal one."""
    return w / (1 + math.exp(1.7 * (mu - x) / sigma)) + (1 - w) / (1 + math.exp(1.7 * (mu_bg - x) / sigma_bg))


class Expectation(NamedTuple):
    """What the network expects lDDT to make of each of its P pairs of CA atoms."""

    pairs: np.ndarray  # (P, 2) residues
    scored: np.ndarray  # (P,) probability that the two are near enough to be scored
    right: np.ndarray  # (P,) that they are, and that their distance counts as right

    def sums(self, length: int, chosen: np.ndarray | slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        """(L,) how many of each residue's chosen pairs will be scored, and how many will count as right."""
        ends = self.pairs[chosen].ravel()
        scored, right = (np.bincount(ends, each[chosen].repeat(2), length) for each in (self.scored, self.right))
        return scored, right


@kernel
def _expectations(d: np.ndarray, mixtures: np.ndarray) -> np.ndarray:
    found = np.zeros((2, len(d)))
    for p in range(len(d)):
        mixture = mixtures[0, p], mixtures[1, p], mixtures[2, p], mixtures[3, p], mixtures[4, p]
        found[0, p] = _below(math.log(RADIUS), *mixture)
        for threshold in THRESHOLDS:
            low, high = max(d[p] - threshold, 0.1), min(d[p] + threshold, RADIUS)
            if low < high:
                found[1, p] += (_below(math.log(high), *mixture) - _below(math.log(low), *mixture)) / len(THRESHOLDS)
    return found


def expectation(prediction: Prediction, ca: np.ndarray | None = None) -> Expectation:
    """For the distances of a trace (L, 3), or else for the predicted ones."""
    m = prediction.mixtures
    rows = np.flatnonzero((m.atoms[:, 0] % SLOTS == CA) & (m.atoms[:, 1] % SLOTS == CA))
    pairs = m.atoms[rows] // SLOTS
    mixtures = np.array([column[rows] for column in (m.w, m.mu, m.sigma, m.mu_bg, m.sigma_bg)], float)
    d = np.exp(mixtures[1]) if ca is None else np.linalg.norm(ca[pairs[:, 0]] - ca[pairs[:, 1]], axis=1).astype(float)
    return Expectation(pairs, *_expectations(d, mixtures))


def expected_lddt(prediction: Prediction, ca: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """(L,) expected CA lDDT, 0-1, over the pairs that the network knows of; and the expected number of those."""
    scored, right = expectation(prediction, ca).sums(len(prediction.cis))
    return (right + 2) / (scored + 2), scored + 2  # the two neighbours in the chain are always right
