"""Which cysteines to join."""

from collections.abc import Sequence

import numpy as np

from hhmodel.chemistry import CA, CB, CYS, SG
from hhmodel.guide import Guide
from hhmodel.restraints.neighbours import close_pairs

_LONGEST_SG, _LONGEST_CB, _LONGEST_CA = 2.6, 4.7, 7.2  # Å in a bridge: about 0.5 over its widest, for templates' errors


def _matched(taken: Sequence[Sequence[int]], pairs: np.ndarray, merit: np.ndarray) -> np.ndarray:
    """(n, 2) the taken pairs, then the best of the others for as long as both their cysteines are free."""
    found, used = [], set()
    for i, j in [*taken, *pairs[np.argsort(-merit, kind="stable")][: (merit > 0).sum()].tolist()]:
        if i not in used and j not in used:
            found.append((min(i, j), max(i, j)))
            used |= {i, j}
    return np.array(found, np.int64).reshape(-1, 2)


def _close_cysteines(xyz: np.ndarray, cysteines: np.ndarray) -> np.ndarray:
    pairs = cysteines[close_pairs(xyz[cysteines, CA], _LONGEST_CA)]
    return pairs[pairs[:, 1] - pairs[:, 0] > 2]


def _apart(xyz: np.ndarray, pairs: np.ndarray, slot: int) -> np.ndarray:
    return np.linalg.norm(xyz[..., pairs[:, 0], slot, :] - xyz[..., pairs[:, 1], slot, :], axis=-1)


def _votes(guide: Guide, pairs: np.ndarray) -> np.ndarray:
    """Trusted templates with both cysteines bridged count for a pair, those with both free against it."""
    evidence = guide.evidence
    trust = np.exp(guide.prediction.trust - guide.prediction.trust.max(0))
    weight = (trust * (evidence.template_types == CYS) * evidence.aligned)[:, pairs].prod(2) ** 0.5
    weight *= evidence.together(*pairs.T)
    sulfurs = _apart(evidence.xyz, pairs, SG)
    # Without sulfur atoms, a zinc site looks much like a bridge, but its cysteines are mostly 3 to 5 apart in sequence.
    by_backbone = (_apart(evidence.xyz, pairs, CB) < _LONGEST_CB) & (pairs[:, 1] - pairs[:, 0] > 3)
    bridged = np.where(np.isnan(sulfurs), by_backbone, sulfurs < _LONGEST_SG)
    return (weight * np.where(bridged, 1, -0.5)).sum(0)


def from_templates(guide: Guide) -> np.ndarray:
    """(n, 2) the user's bridges, and those of the templates."""
    evidence = guide.evidence
    close = [
        _close_cysteines(evidence.xyz[row], part.start + np.flatnonzero(evidence.types[part] == CYS))
        for row, part in evidence.places
    ]
    pairs = np.unique(np.concatenate(close), axis=0)
    return _matched(guide.restraints.disulfides, pairs, _votes(guide, pairs) - 0.05)


def from_backbone(guide: Guide, xyz: np.ndarray, bridges: np.ndarray, pinned: np.ndarray) -> np.ndarray:
    """The bridges, and new ones where free cysteines of the model (L, 14, 3) meet and no template objects."""
    cysteines = np.flatnonzero((guide.evidence.types == CYS) & ~pinned)
    pairs = _close_cysteines(xyz, cysteines)
    pairs = pairs[(_votes(guide, pairs) > -0.05) & (pairs[:, 1] - pairs[:, 0] > 3)]
    return _matched(bridges.tolist(), pairs, 0.6 - np.abs(_apart(xyz, pairs, CB) - 3.9))
