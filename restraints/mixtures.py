"""The two-component mixture over ln d, used as odds (Meier & Söding 2015, Eq. 1, 5 and 6)."""

import numpy as np

from hhmodel.restraints.terms import Mixtures


def log_odds(mixtures: Mixtures, d: np.ndarray) -> np.ndarray:
    """ln of each term's mixture over its own background, at the distances d (T,) or (n, T) in Å."""
    x = np.log(np.asarray(d, float))
    signal, background = (x - mixtures.mu) / mixtures.sigma, (x - mixtures.mu_bg) / mixtures.sigma_bg
    ratio = np.log(mixtures.w * mixtures.sigma_bg / mixtures.sigma) + (background**2 - signal**2) / 2
    return np.logaddexp(np.log1p(-mixtures.w), ratio)


def wells(mixtures: Mixtures) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Centre, width and height (T,) such that odds = (1 - w)·(1 + exp(height - ½((ln d - centre) / width)²))."""
    spare = mixtures.sigma_bg**2 - mixtures.sigma**2
    offset = mixtures.mu - mixtures.mu_bg
    centre = mixtures.mu + offset * mixtures.sigma**2 / spare
    width = mixtures.sigma * mixtures.sigma_bg / np.sqrt(spare)
    height = np.log(mixtures.w * mixtures.sigma_bg / ((1 - mixtures.w) * mixtures.sigma)) + offset**2 / (2 * spare)
    return centre, width, height
