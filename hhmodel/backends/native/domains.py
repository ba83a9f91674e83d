"""Place the pieces that no superposition relates, by chain continuity and overlaps."""

import numpy as np

from hhmodel.backends.native.growth import REACH, Grower, grow
from hhmodel.chemistry import CA, SLOTS, C, N
from hhmodel.geometry.superposition import fit
from hhmodel.restraints.neighbours import close_pairs

_TRIES = 24
_CA_CONTACT = 5.5  # Å; domains keep a little further apart than packed residues, since nothing says how they pack


def _overlap(piece: np.ndarray, placed: np.ndarray) -> float:
    points = np.concatenate([piece, placed])
    a, b = close_pairs(points, _CA_CONTACT).T
    across = (a < len(piece)) & (b >= len(piece))
    return float(np.square(_CA_CONTACT - np.linalg.norm(points[a[across]] - points[b[across]], axis=1)).sum())


def place_groups(grower: Grower, xyz: np.ndarray, group: np.ndarray, rng: np.random.Generator) -> None:
    """Move each group of residues in xyz (atoms, 3) rigidly, so that it can be joined to the largest one."""
    chain = grower.field.spheres.chain
    residues = xyz[: SLOTS * len(group)].reshape(-1, SLOTS, 3)
    if len(np.unique(group[group >= 0])) < 2:
        return
    placed = group == np.bincount(group[group >= 0]).argmax()
    while (waiting := (group >= 0) & ~placed).any():
        known = np.flatnonzero(group >= 0)
        left, right = known[:-1], known[1:]
        meets = (placed[left] != placed[right]) & (chain[left] == chain[right])
        joints = np.where(placed[left, None], np.c_[left, right], np.c_[right, left])[meets]  # placed residue first
        if len(joints):
            anchor, end = joints[np.abs(joints[:, 0] - joints[:, 1]).argmin()].tolist()
            piece = group == group[end]
            residues[piece] = _attach(grower, xyz, placed, piece, anchor, end, joints[piece[joints[:, 1]]], rng)
        else:  # another chain: its template may already lie where the user wants it
            piece = group == group[waiting.argmax()]
            away = residues[piece, CA].mean(0) - residues[placed, CA].mean(0) + rng.normal(0, 0.1, 3)
            while _overlap(residues[piece, CA], residues[placed, CA]) > 15 + 0.05 * piece.sum():
                residues[piece] += 2 * away / np.linalg.norm(away)
        placed |= piece


def _attach(
    grower: Grower,
    xyz: np.ndarray,
    placed: np.ndarray,
    piece: np.ndarray,
    anchor: int,
    end: int,
    joints: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """The piece's residues, hung on the best of several linkers grown from the placed `anchor` to its residue `end`."""
    residues = xyz[: SLOTS * len(piece)].reshape(-1, SLOTS, 3)
    lowest, best = np.inf, residues[piece]
    for attempt in range(10 * _TRIES):
        trial = xyz.copy()
        grown = trial[: SLOTS * len(piece)].reshape(-1, SLOTS, 3)
        grown[~placed] = np.nan
        if np.isnan(residues[[anchor, end], N : C + 1]).any():  # a CA trace has no frame to grow from or fit to
            turn = np.linalg.qr(rng.normal(size=(3, 3)))[0]
            rotation = turn * np.linalg.det(turn)
            shift = residues[anchor, CA] + 3.8 * abs(end - anchor) ** 0.6 * turn[0] - rotation @ residues[end, CA]
        else:
            grow(grower, trial, anchor, end, False, 1, rng)
            rotation, shift = fit(residues[end, N : C + 1].copy(), grown[end, N : C + 1].copy(), np.ones(3))
        grown[piece] = residues[piece] @ rotation.T + shift
        gaps = np.linalg.norm(grown[joints[:, 0], CA] - grown[joints[:, 1], CA], axis=1)
        beyond_reach = np.maximum(gaps - REACH * np.abs(joints[:, 0] - joints[:, 1]) - 1, 0).sum()
        faults = _overlap(grown[piece, CA], grown[placed, CA]) + 2 * beyond_reach
        cost = faults + 0.05 * np.linalg.norm(grown[piece, CA].mean(0) - grown[placed, CA].mean(0))
        if cost < lowest:
            lowest, best, sound = cost, grown[piece], faults < 6
        if attempt >= _TRIES and sound:
            break
    return best
