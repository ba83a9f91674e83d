"""The weighted point cloud that superposed templates give each residue."""

from dataclasses import dataclass

import numpy as np

from hhmodel.geometry.superposition import superpose_templates

_REWEIGHTINGS = 3  # rounds in which templates far from the mean lose their say; each changes less than the last


@dataclass(frozen=True)
class Cloud:
    """Values are NaN, -1 or 0 where no template covers a residue."""

    centre: np.ndarray  # (L, 3) Å, Eq. 1; each domain is in a frame of its own
    spread: np.ndarray  # (L,) Å, Eq. 2: the weighted mean distance of the points from the centre
    domain: np.ndarray  # (L,) int64
    share: np.ndarray  # (K, L) each template's part in the centre


def point_cloud(ca: np.ndarray, weights: np.ndarray, outlier: float) -> Cloud:
    """From K traces (K, L, 3), heaviest first, and each point's weight (K, L).

    A point at `outlier` Å from the centre counts half, so that two rival loops give one of them and not their mean.
    """
    rotations, shifts, group = superpose_templates(ca)
    present = ~np.isnan(ca[..., 0])
    covered = present.any(0)
    domain = np.where(covered, group[present.argmax(0)], -1)
    points = np.nan_to_num(ca @ rotations.transpose(0, 2, 1) + shifts[:, None])[:, covered]
    pull = prior = (weights * present * (group[:, None] == domain))[:, covered]
    centre, spread, share = np.full(ca.shape[1:], np.nan), np.full(ca.shape[1], np.nan), np.zeros(present.shape)
    for _ in range(1 + _REWEIGHTINGS):
        share[:, covered] = part = pull / pull.sum(0)
        centre[covered] = np.einsum("kl,klx->lx", part, points)
        distance = np.linalg.norm(points - centre[covered], axis=2)
        spread[covered] = (part * distance).sum(0)
        pull = prior / (1 + (distance / outlier) ** 2)
    return Cloud(centre, spread, domain, share)
