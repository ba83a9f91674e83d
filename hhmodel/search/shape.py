"""What the aligner is told about a template's structure. CA atoms are enough, so every template can give it."""

import numpy as np

from hhmodel.formats.structure import LINKED
from hhmodel.restraints.neighbours import close_pairs

FEATURES = 27
_SHELL = 13.0  # Å between the CA atoms of neighbours
_SEPARATIONS = (-30, -9, -4, 5, 10, 31)  # edges of the classes of a contact's distance along the chain


def shape_features(ca: np.ndarray) -> np.ndarray:
    """(n, FEATURES) float32 of about unit size, for (n, 3) CA atoms in Å: local shape, breaks, burial and contacts."""
    count, ca = len(ca), ca.astype(np.float64)
    padded = np.pad(ca, ((4, 4), (0, 0)), constant_values=np.nan)
    to = {step: padded[4 + step : 4 + step + count] - ca for step in range(-4, 5)}
    away = {step: np.linalg.norm(vector, axis=1) for step, vector in to.items()}
    before, own, after = -to[-1], to[1], to[2] - to[1]
    first, second = np.cross(before, own), np.cross(own, after)
    twist = np.arctan2(away[1] * (before * second).sum(1), (first * second).sum(1))
    gap = np.maximum(away[1] - LINKED, 0)
    local = [(np.minimum(away[step], 15) - 2.5 * abs(step) - 1) / 2 for step in (-4, -3, -2, 2, 3, 4)]
    local += [np.cos(twist), np.sin(twist), 3 * (gap > 0), 3 * (away[-1] > LINKED), np.log1p(gap)]

    pairs = close_pairs(ca, _SHELL)
    i, j = np.concatenate([pairs, pairs[:, ::-1]]).T
    step = ca[j] - ca[i]
    distance = np.linalg.norm(step, axis=1)
    faces = (step * (to[-1] + to[1])[i]).sum(1) < 0  # on the side chain's side
    along = np.nan_to_num(to[1] - to[-1]) / 6.5
    parallel, close, paired = (along[i] * along[j]).sum(1), np.clip(9 - distance, 0, 2), np.clip(6.2 - distance, 0, 1)
    paired *= abs(j - i) > 4
    weights = [faces / 10, ~faces / 10, faces * close / 6, paired, paired * parallel, close * parallel / 6]
    classes = np.searchsorted(_SEPARATIONS, j - i, "right")
    weights += [(classes == each) * close / 4 for each in range(len(_SEPARATIONS) + 1)]
    around = [np.bincount(i, weight, count) for weight in weights]
    # A residue on the surface has its neighbours all on one side.
    lopsided = np.linalg.norm([np.bincount(i, axis, count) for axis in step.T], axis=0) / 70
    ends = np.exp(-np.arange(count) / 3)
    return np.nan_to_num(np.column_stack([*local, *around, lopsided, ends, ends[::-1]])).astype(np.float32)
