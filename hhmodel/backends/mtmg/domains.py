"""Join regions that share no template, and so have no common frame."""

import numpy as np

from hhmodel.backends.mtmg.gaps import BOND, links, reach
from hhmodel.restraints.neighbours import close_pairs

_ROOM = 9.0  # Å between CA of different domains; closer, their side chains may collide
_LINKER_ROOM = 7.0  # Å for a linker, whose side chains can turn away
_TRIALS = 100  # placements drawn for each joint
_UNWINDINGS = 6  # times that each joint may give up a residue on either side
_TOLERATED = 20.0  # Å⁴: about one pair of CA that is 2 Å short of its room


def rotation_about(axis: np.ndarray, angle: float) -> np.ndarray:
    """Rodrigues' formula, for a unit axis."""
    return (
        np.cos(angle) * np.eye(3)
        + np.sin(angle) * np.cross(np.eye(3), axis)
        + (1 - np.cos(angle)) * np.outer(axis, axis)
    )


def join_domains(ca: np.ndarray, domain: np.ndarray, chain: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Move each domain of a trace (L, 3) next to the ones before it. `domain` (L,) is -1 where the trace is NaN.

    Where the ends to be joined are too buried for a rigid join, residues at the joint become NaN: a longer linker.
    """
    ca, domain = ca.copy(), domain.copy()
    done = [0]
    while (waiting := (domain >= 0) & ~np.isin(domain, done)).any():
        joints = _joints(np.isin(domain, done), waiting, chain)
        index = domain[joints[0, 1] if len(joints) else waiting.argmax()]
        for unwound in range(_UNWINDINGS + 1):
            placed, moving = np.isin(domain, done), domain == index
            joints = _joints(placed, moving, chain)
            if not len(joints):  # another chain, of which nothing says where it binds
                offset = ca[placed].mean(0) - ca[moving].mean(0)
                offset[0] = ca[placed, 0].max() - ca[moving, 0].min() + _ROOM
                ca[moving] += offset
                break
            ca[moving], faults = _attach(ca, placed, moving, joints, rng)
            if faults < _TOLERATED or unwound == _UNWINDINGS or min(placed.sum(), moving.sum()) < 3 * len(joints) + 3:
                break
            ca[joints], domain[joints] = np.nan, -1
        done.append(index)
    return ca


def _joints(placed: np.ndarray, moving: np.ndarray, chain: np.ndarray) -> np.ndarray:
    """(n, 2) a placed and a moving residue with none of either kind between them in their chain."""
    forward = links(placed | moving, chain)
    both = np.vstack([forward, forward[:, ::-1]])
    return both[placed[both[:, 0]] & moving[both[:, 1]]]


def _attach(
    ca: np.ndarray, placed: np.ndarray, moving: np.ndarray, joints: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """The moving CA, turned about their first joint to the least faults, and those. An insert has a second joint."""
    anchor, pivot = joints[0]
    bonds = np.abs(joints[:, 0] - joints[:, 1])
    longest = reach(bonds)
    radius = np.linalg.norm(ca[moving] - ca[pivot], axis=1).max() + longest[0] + _ROOM
    trial = np.where((placed & (np.linalg.norm(ca - ca[anchor], axis=1) < radius))[:, None], ca, np.nan)
    linker, body = np.arange(joints[0].min() + 1, joints[0].max()), placed + 2 * moving
    best, least = ca[moving], np.inf
    for _ in range(_TRIALS):
        direction, axis = (v / np.linalg.norm(v) for v in rng.normal(size=(2, 3)))
        start = ca[anchor] + direction * BOND * bonds[0] ** rng.uniform(0.5, 0.7)  # a taut linker could not turn
        trial[moving] = (ca[moving] - ca[pivot]) @ rotation_about(axis, rng.uniform(0, np.pi)).T + start
        trial[linker] = ca[anchor] + np.outer((linker - anchor) / (pivot - anchor), start - ca[anchor])
        pairs = close_pairs(trial, _ROOM)
        i, j = pairs[body[pairs[:, 0]] != body[pairs[:, 1]]].T
        # Neighbours in the chain cannot keep far apart, and a linker can bend round what is near its straight path.
        room = np.where(body[i] * body[j], np.minimum(_ROOM, BOND * np.sqrt(j - i)), _LINKER_ROOM * (j - i > 2))
        crowding = room - np.linalg.norm(trial[i] - trial[j], axis=1)
        stretch = np.linalg.norm(ca[joints[:, 0]] - trial[joints[:, 1]], axis=1) - longest
        faults = (np.maximum(np.append(crowding, stretch), 0) ** 4).sum()
        if faults < least:
            best, least = trial[moving], faults
        if least < _TOLERATED:
            break
    return best, least
