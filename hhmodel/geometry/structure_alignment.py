"""Which residues of two unaligned structures correspond. Biopython's CE (Shindyalov and Bourne 1998) finds the fit."""

import numpy as np

from hhmodel.geometry.superposition import SHORTEST_SCALE, tm_fit

_WINDOW, _LONGEST_GAP = 8, 30  # residues, CE's own
_HALF_CLOSE = 4.0  # Å at which closeness is 1/4


def closeness(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(n, m) from 1 for CA atoms that coincide to 0 for those far apart, once (n, 3) and (m, 3) are fitted."""
    from Bio.PDB.ccealign import run_cealign
    from scipy.spatial.distance import cdist

    shorter = min(len(first), len(second))
    if shorter < 3:
        return np.zeros((len(first), len(second)), np.float32)
    paths = [(np.arange(shorter), np.arange(shorter))]
    if shorter >= 2 * _WINDOW:
        paths += [each.path for each in run_cealign(first.tolist(), second.tolist(), _WINDOW, _LONGEST_GAP)]
    fits = (tm_fit(second[other], first[own], max(shorter, SHORTEST_SCALE), False) for own, other in paths)
    _, rotation, shift = max(fits, key=lambda fit: fit[0])
    return (1 + cdist(first, second @ rotation.T + shift, "sqeuclidean").astype(np.float32) / _HALF_CLOSE**2) ** -2
