"""The local distance difference test on CA atoms (Mariani et al. 2013)."""

import numpy as np

from hhmodel.restraints.confidence import RADIUS, THRESHOLDS
from hhmodel.restraints.neighbours import close_pairs


def ca_lddt(model: np.ndarray, true: np.ndarray) -> np.ndarray:
    """(L,) the share of each residue's true distances under 15 Å that a trace (L, 3) keeps; 0 if it has none."""
    pairs = close_pairs(true, RADIUS)
    ours, theirs = (np.linalg.norm(ca[pairs[:, 0]] - ca[pairs[:, 1]], axis=1) for ca in (model, true))
    kept = (np.abs(ours - theirs)[:, None] < THRESHOLDS).mean(1).repeat(2)
    return np.bincount(pairs.ravel(), kept, len(true)) / np.bincount(pairs.ravel(), minlength=len(true)).clip(1)
