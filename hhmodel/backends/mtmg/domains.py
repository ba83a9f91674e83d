"""Join regions that share no template, and so have no common frame."""

import numpy as np

from hhmodel.backends.mtmg.gaps import BOND, links, reach
from hhmodel.restraints.neighbours import close_pairs

_ROOM = 6.0  # Å between CA of different domains; closer, their side chains would collide
_TRIALS = 400


def rotation_about(axis: np.ndarray, angle: float) -> np.ndarray:
    """Rodrigues' formula, for a unit axis."""
    return (
        np.cos(angle) * np.eye(3)
        + np.sin(angle) * np.cross(np.eye(3), axis)
        + (1 - np.cos(angle)) * np.outer(axis, axis)
    )


def join_domains(ca: np.ndarray, domain: np.ndarray, chain: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Move each domain of a trace (L, 3) next to the ones before it. `domain` (L,) is -1 where the trace is NaN."""
    ca = ca.copy()
    forward = links(domain >= 0, chain)
    linked = np.vstack([forward, forward[:, ::-1]])
    placed = domain == 0
    while (waiting := (domain >= 0) & ~placed).any():
        joints = linked[placed[linked[:, 0]] & waiting[linked[:, 1]]]
        moving = domain == domain[joints[0, 1] if len(joints) else waiting.argmax()]
        if len(joints):
            ca[moving] = _attach(ca, placed, moving, joints[moving[joints[:, 1]]], rng)
        else:  # another chain, of which nothing says where it binds
            offset = ca[placed].mean(0) - ca[moving].mean(0)
            offset[0] = ca[placed, 0].max() - ca[moving, 0].min() + 2 * _ROOM
            ca[moving] += offset
        placed |= moving
    return ca


def _attach(
    ca: np.ndarray, placed: np.ndarray, moving: np.ndarray, joints: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The moving CA, turned about their first joint to the fewest clashes. An inserted domain has a second joint."""
    anchor, pivot = joints[0]
    bonds = np.abs(joints[:, 0] - joints[:, 1])
    longest = reach(bonds)
    trial = np.where(placed[:, None], ca, np.nan)
    best, least = ca[moving], np.inf
    for _ in range(_TRIALS):
        direction, axis = (v / np.linalg.norm(v) for v in rng.normal(size=(2, 3)))
        start = ca[anchor] + direction * rng.uniform(BOND * np.sqrt(bonds[0]), longest[0])
        trial[moving] = (ca[moving] - ca[pivot]) @ rotation_about(axis, rng.uniform(0, np.pi)).T + start
        i, j = close_pairs(trial, _ROOM).T
        between = (moving[i] != moving[j]) & (j - i > 1)
        faults = np.square(_ROOM - np.linalg.norm(trial[i[between]] - trial[j[between]], axis=1)).sum()
        spans = np.linalg.norm(trial[joints[:, 0]] - trial[joints[:, 1]], axis=1)
        faults += np.square(np.maximum(spans - longest, 0)).sum()
        if faults < least:
            best, least = trial[moving], faults
        if least < 1e-6:
            break
    return best
