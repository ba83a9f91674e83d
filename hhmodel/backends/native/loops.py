"""Which stretches of backbone to grow, and which of several tries to keep."""

from dataclasses import dataclass

import numpy as np

from hhmodel.backends.native.growth import Grower, grow
from hhmodel.backends.native.minimise import acting, minimise
from hhmodel.chemistry import CB, SLOTS, C, N

BEAM, TAIL_BEAM = 16, 8  # partial chains kept; a coil that nothing holds needs few
LOCAL_STEPS = 30  # of minimisation: enough to close a grown loop and compare its energy
_SHORTEST_LOOP = 3  # peptides between two anchors: fewer cannot close
_SPAN = 2.9  # Å per peptide that a loop may be asked to bridge; short of growth.REACH, to leave it a choice
_FIRST_RESIDUE = np.array([[-1.459, 0, 0], [0, 0, 0], [0.546, 1.424, 0]])  # N, CA, C


@dataclass(frozen=True)
class Stretch:
    """Residues first to last are grown. An anchored end keeps its CA; an unanchored one is a chain's end."""

    first: int
    last: int
    left_anchored: bool
    right_anchored: bool


def runs(chosen: np.ndarray) -> list[tuple[int, int]]:
    """First and one past the last index of each run of True."""
    return [(first, end) for first, end in np.flatnonzero(np.diff(np.r_[0, chosen, 0])).reshape(-1, 2).tolist()]


def find_stretches(
    ca: np.ndarray, chain: np.ndarray, wanted: np.ndarray, torn: np.ndarray, firmness: np.ndarray
) -> list[Stretch]:
    """Stretches over the wanted residues (L,) and the torn peptides (L,; the one after each residue).

    A stretch too short to close takes in its less firm flank; residues of infinite firmness never give way.
    """
    found = []
    for start in np.flatnonzero(np.diff(chain, prepend=-1)).tolist():
        stop = int(np.searchsorted(chain, chain[start], "right"))
        # Peptide p lies before residue start + p; the first and the last are the chain's open ends.
        loose = np.r_[wanted[start:stop], False] | np.r_[False, wanted[start:stop]]
        loose[1:-1] |= torn[start : stop - 1]
        settled = False
        while not settled:
            settled = True
            for first, end in runs(loose):
                left, right = start + first - 1, start + end - 1
                if left < start or right == stop or min(firmness[left], firmness[right]) == np.inf:
                    continue
                if right - left < _SHORTEST_LOOP or np.linalg.norm(ca[left] - ca[right]) > _SPAN * (right - left) + 0.8:
                    loose[first - 1 if firmness[left] < firmness[right] else end] = True
                    settled = False
        for first, end in runs(loose):
            left, right = start + first - 1, start + end - 1
            found.append(Stretch(max(left, start), min(right, stop - 1), left >= start, right < stop))
    return found


def clear(xyz: np.ndarray, stretch: Stretch) -> None:
    """Remove the stretch's residues from xyz (atoms, 3), but for its anchors."""
    xyz[SLOTS * (stretch.first + stretch.left_anchored) : SLOTS * (stretch.last + 1 - stretch.right_anchored)] = np.nan


def grow_stretch(grower: Grower, xyz: np.ndarray, stretch: Stretch, rng: np.random.Generator) -> None:
    """Grow the stretch in xyz (atoms, 3): an end outwards, and a loop from either side at random."""
    first, last = stretch.first, stretch.last
    beam = TAIL_BEAM if np.mean(grower.aloof[first : last + 1] > 0) > 0.7 else BEAM
    if stretch.left_anchored and stretch.right_anchored:
        clear(xyz, stretch)
        grow(grower, xyz, *((first, last) if rng.random() < 0.5 else (last, first)), True, BEAM, rng)
    elif stretch.right_anchored:
        grow(grower, xyz, last, first, False, beam, rng)
    else:
        grow(grower, xyz, first, last, False, beam, rng)


def plant(xyz: np.ndarray, residue: int, ca: np.ndarray) -> None:
    """Give a chain without any whole residue one to grow from: at its CA if that is known, or clear of everything."""
    if np.isnan(ca[0]):
        ca = np.nan_to_num(np.fmax.reduce(xyz, axis=0)) + 8
    xyz[SLOTS * residue + N : SLOTS * residue + C + 1] = ca + _FIRST_RESIDUE


def improve(
    grower: Grower, xyz: np.ndarray, stretches: list[Stretch], movable: np.ndarray, rng: np.random.Generator
) -> None:
    """Grow each stretch anew, relax it in its fixed surroundings, and keep it if its energy is lower."""
    if not stretches:
        return
    present, owner = ~np.isnan(xyz[:, 0]), np.full(len(xyz), len(stretches))
    for number, stretch in enumerate(stretches):
        owner[SLOTS * stretch.first : SLOTS * (stretch.last + 1)] = number
    free = (owner < len(stretches)) & present & movable & (grower.field.spheres.slot <= CB)
    field = acting(grower.field, present, free)
    # Terms of several atoms may be booked on the residue before or after.
    booked = np.minimum(owner, np.minimum(np.roll(owner, SLOTS), np.roll(owner, -SLOTS)))
    booked = np.where(owner < len(stretches), owner, booked)
    before = np.bincount(booked, minimise(field, xyz, free, LOCAL_STEPS // 3), len(stretches) + 1)
    trial = xyz.copy()
    for stretch in stretches:
        grow_stretch(grower, trial, stretch, rng)
    trial[~free] = xyz[~free]
    field.images.place(trial)
    after = np.bincount(booked, minimise(field, trial, free, LOCAL_STEPS), len(stretches) + 1)
    better = (after < before)[owner] & free
    xyz[better] = trial[better]
    field.images.place(xyz)
