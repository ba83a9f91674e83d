"""How likely the joint network finds each of a model's CA distances to be right, in lDDT's terms."""

from typing import NamedTuple

import numpy as np

from hhmodel.restraints.evidence import CA, SLOTS
from hhmodel.restraints.joint import Prediction

RADIUS = 15.0  # Å: lDDT scores the pairs that are this close in the true structure
THRESHOLDS = (0.5, 1.0, 2.0, 4.0)  # Å


def _below(d: np.ndarray | np.float32, mixtures: np.ndarray) -> np.ndarray:
    """The probability of each (5, P) mixture that its distance is below d (..., P).

    A logistic curve stands in for each normal one.
    """
    x, (w, mu, sigma, mu_bg, sigma_bg) = np.log(d), mixtures
    signal, background = np.tanh((x - mu) * (0.85 / sigma)), np.tanh((x - mu_bg) * (0.85 / sigma_bg))
    return (1 + background + w * (signal - background)) / 2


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


def expectation(prediction: Prediction, ca: np.ndarray | None = None) -> Expectation:
    """For the distances of a trace (L, 3), or else for the predicted ones."""
    m = prediction.mixtures
    rows = np.flatnonzero((m.atoms[:, 0] % SLOTS == CA) & (m.atoms[:, 1] % SLOTS == CA))
    pairs = m.atoms[rows] // SLOTS
    mixtures = np.array([column[rows] for column in (m.w, m.mu, m.sigma, m.mu_bg, m.sigma_bg)], np.float32)
    d = np.exp(mixtures[1]) if ca is None else np.linalg.norm(ca[pairs[:, 0]] - ca[pairs[:, 1]], axis=1)
    low, high = _below((d + np.outer([-1, 1], THRESHOLDS)[..., None]).clip(0.1, RADIUS).astype(np.float32), mixtures)
    return Expectation(pairs, _below(np.float32(RADIUS), mixtures), (high - low).mean(0))


def expected_lddt(prediction: Prediction, ca: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """(L,) expected CA lDDT, 0-1, over the pairs that the network knows of; and the expected number of those."""
    scored, right = expectation(prediction, ca).sums(len(prediction.cis))
    return (right + 2) / (scored + 2), scored + 2  # the two neighbours in the chain are always right
