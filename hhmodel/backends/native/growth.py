"""Grow a stretch of backbone from a fixed residue, by beam search over φ and ψ.

One step samples a residue's torsions, which places its far backbone atom, its CB, and the peptide and CA beyond it.
Each partial chain is scored by its restraints, its overlaps and its chance of reaching the far end. So loops, tails
and the backbone under a CA trace are all the same job, in time linear in their length.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hhmodel.backends.native.contacts import Spheres, contact_distance
from hhmodel.backends.native.energy import SECOND_ATOM, Terms, spring_at
from hhmodel.backends.native.minimise import Field
from hhmodel.chemistry import CA, CB, GLY, SLOTS, C, N, O
from hhmodel.geometry.angles import CB_NORMAL, CB_TO_C, CB_TO_N, place
from hhmodel.restraints.compiled import inner, kernel
from hhmodel.restraints.vectors import add, cross, distance, dot, point, put, sub, unit

REACH = 3.2  # Å that a loop gains per residue without strain: about the rise of a strand
_CHUNK = 24  # residues grown before the best chain so far is kept; by then all survivors share their beginning
_CHILDREN = 8  # torsion samples per chain and step
# RT/Å². Both are soft, since the minimiser mends what is left of an overlap or a gap.
_OVERLAP, _CLOSURE = 3.0, 3.0
_PHI_PSI = 0.5  # weight of the map in the score; the samples are drawn from it, which counts it once already
_SAMPLING = 0.7  # inverse temperature of those draws: the map is sharper than the predicted density
_NEAR_CA = 7.2  # Å: a step places atoms up to 3.8 from its CA, and they touch those 3.4 further
# Bond length and the angle before it, for the far atom, the next residue's near atom and its CA: forwards, backwards
LENGTHS = np.array([[1.525, 1.33, 1.459], [1.459, 1.33, 1.525]])
ANGLES = np.radians([[111.0, 116.6, 121.5], [111.0, 121.5, 116.6]])


@dataclass(frozen=True)
class Grower:
    """What growth needs of a model."""

    field: Field
    omega: np.ndarray  # (L,) radians, of the peptide before each residue
    springs: Terms  # the restraints, once for each of their two atoms and sorted by it
    starts: np.ndarray  # (atoms + 1,) where each atom's springs begin
    aloof: np.ndarray  # (L,) Å of extra distance that a residue keeps, so that unrestrained coils do not entangle


class _Steps(NamedTuple):
    """The n steps of one search, each with S samples."""

    residues: np.ndarray  # (n,) in the order of growth
    placed: np.ndarray  # (n, 5) the atoms that each step places; -1 for those that do not exist
    angles: np.ndarray  # (n, S, 2) radians: the torsion before CA in the direction of growth, and the one after
    costs: np.ndarray  # (n, S) of those torsions
    omega: np.ndarray  # (n,) radians, of the peptide beyond the residue
    direction: int  # 1 towards the C terminus, else -1
    end: int  # the stretch's last residue, which a later search may be the one to reach
    goal: np.ndarray  # (3, 3) its near atom, CA and far atom if it is fixed, else NaN


class _Surroundings(NamedTuple):
    """What the grown atoms are scored against."""

    atoms: np.ndarray  # these three are Grower.springs' index and values, and Grower.starts
    values: np.ndarray
    starts: np.ndarray
    knots: np.ndarray
    blocking: np.ndarray  # the atoms that are near enough to be in the way
    aloof: np.ndarray


def make_grower(field: Field, restraints: Terms, omega: np.ndarray, aloof: np.ndarray) -> Grower:
    """A grower that follows those of the restraints that join backbone atoms."""
    slot = field.spheres.slot
    on_backbone = restraints[np.maximum(slot[restraints.index[:, 0]], slot[restraints.index[:, 1]]) <= CB]
    index = np.concatenate([on_backbone.index, on_backbone.index[:, [1, 0, 2, 3]]])
    owners = index[:, 0].astype(np.min_scalar_type(len(slot)))  # small integers sort fastest
    order = np.argsort(owners, kind="stable")
    springs = Terms(index.take(order, axis=0), on_backbone.values.take(order, axis=0, mode="wrap"))
    return Grower(field, omega, springs, np.r_[0, np.cumsum(np.bincount(owners, minlength=len(slot)))], aloof)


def grow(
    grower: Grower, xyz: np.ndarray, anchor: int, end: int, closed: bool, beam: int, rng: np.random.Generator
) -> None:
    """Rebuild the backbone in xyz (atoms, 3) from residue `anchor` to `end`, in either direction.

    The anchor's CA stays. If `closed`, so does that of `end`, and the chain comes near enough for a minimiser to
    join it; otherwise `end` is grown too, as a chain's end.
    """
    field, spheres = grower.field, grower.field.spheres
    step = 1 if end >= anchor else -1
    near, far = (N, C) if step > 0 else (C, N)
    residues = np.arange(anchor, end + step, step)
    # The five atoms that each step places; -1 for those that do not exist
    slots = [far, CB, SLOTS * step + near, SLOTS * step + CA, O + SLOTS * min(step, 0)]
    placed = np.add.outer(SLOTS * residues, slots)
    placed[spheres.types[residues] == GLY, 1] = -1
    placed[-1, [2, 3, 4] if closed or step < 0 else [2, 3]] = -1
    goal = xyz[SLOTS * end + np.array([near, CA, far])] if closed else np.full((3, 3), np.nan)
    kept = [SLOTS * end + slot for slot in (N, CA, C, CB) if closed]
    before = xyz[kept]
    xyz[placed[placed >= 0]] = np.nan

    for first in range(0, len(residues), _CHUNK):
        rows = slice(first, first + _CHUNK + _CHUNK // 4)  # looks a little further than it keeps
        chunk, atoms = residues[rows], placed[rows]
        xyz[atoms[atoms >= 0]] = np.nan
        offset = xyz - xyz[SLOTS * chunk[0] + CA]
        around = np.einsum("ax,ax->a", offset, offset) < (3 * len(chunk) + 9) ** 2
        around[atoms[atoms >= 0]] = True
        blocking = np.flatnonzero(around & (spheres.radius >= 0))
        cumulative = np.exp(-_SAMPLING * field.maps[chunk]).reshape(len(chunk), -1).cumsum(1)
        draws = rng.random((len(chunk), beam * _CHILDREN))
        cells = np.array([np.searchsorted(row, row[-1] * draw) for row, draw in zip(cumulative, draws, strict=True)])
        bins = field.maps.shape[1]
        angles = (np.stack(np.divmod(cells, bins), -1) + rng.random((*cells.shape, 2))) * 2 * np.pi / bins - np.pi
        costs = _PHI_PSI * np.take_along_axis(field.maps[chunk].reshape(len(chunk), -1), cells, 1).astype(float)
        omega = grower.omega.take(chunk + (step > 0), mode="clip") + rng.normal(0, 0.06, len(chunk))
        steps = _Steps(chunk, atoms, np.ascontiguousarray(angles[..., ::step]), costs, omega, step, end, goal)
        springs = grower.springs
        _search(
            xyz,
            steps,
            _Surroundings(springs.index, springs.values, grower.starts, field.knots, blocking, grower.aloof),
            spheres,
        )
        if chunk[-1] == end:
            break
    xyz[kept] = before


@inner
def _closure_cost(ca: tuple[float, float, float], goal: np.ndarray, left: int) -> float:
    """How badly a CA, `left` residues short of the goal residue, is placed to reach it."""
    to_near, to_ca = distance(ca, point(goal, 0)), distance(ca, point(goal, 1))
    if left == 0:
        return to_ca**2
    if left == 1:
        return (to_near - 2.43) ** 2 + (to_ca - 3.8) ** 2 + max(4.2 - distance(ca, point(goal, 2)), 0.0) ** 2
    reach = min(REACH * left - 0.7, 2.2 * left + 6)
    return max(to_near - reach, 0.0) ** 2 + max(5.0 - to_ca, 0.0) ** 2


@kernel
def _search(xyz: np.ndarray, steps: _Steps, surroundings: _Surroundings, spheres: Spheres) -> None:
    """Write the best chain found into xyz."""
    residues, placed, angles, costs, omega, step, end, goal = steps
    index, values, starts, knots, blocking, aloof = surroundings
    radius, polar, residue_of, chain = spheres.radius, spheres.polar, spheres.residue, spheres.chain
    samples = costs.shape[1]
    beam, back = samples // _CHILDREN, int(step < 0)
    near, far = (C, N) if back else (N, C)
    grown = np.empty((len(residues) * samples * 5, 3))
    survivors, totals = np.zeros((len(residues), beam), np.int64), np.zeros(beam)
    close, closed = np.empty(len(blocking), np.int64), not math.isnan(goal[0, 0])
    for t in range(len(residues) + 1):
        worst = np.inf  # a sample can be dropped once it is known to be worse than this
        kept, scores = np.zeros(beam, np.int64), np.full(beam, np.inf)
        for parent in range(beam if t < len(residues) else 1):
            member = parent
            for earlier in range(t - 1, -1, -1):
                sample = survivors[earlier, member]
                for k in range(5):
                    if placed[earlier, k] >= 0:
                        put(xyz, placed[earlier, k], point(grown, (earlier * samples + sample) * 5 + k))
                member = sample // _CHILDREN
            if t == len(residues):
                return
            i = residues[t]
            a, ca = point(xyz, SLOTS * i + near), point(xyz, SLOTS * i + CA)
            previous = add(a, (0.3, 0.5, 0.8), 1.0)  # any direction will do at a chain's start
            if 0 <= i - step < len(chain) and not math.isnan(xyz[SLOTS * (i - step) + far, 0]):
                previous = point(xyz, SLOTS * (i - step) + far)
            count = 0
            for other in blocking:
                offset = sub(point(xyz, other), ca)
                close[count] = other
                count += (dot(offset, offset) < (_NEAR_CA + aloof[i]) ** 2) & (abs(residue_of[other] - i) > 1)

            for sample in range(parent * _CHILDREN, (parent + 1) * _CHILDREN):
                b = place(previous, a, ca, LENGTHS[back, 0], ANGLES[back, 0], angles[t, sample, 0])
                next_a = place(a, ca, b, LENGTHS[back, 1], ANGLES[back, 1], angles[t, sample, 1])
                next_ca = place(ca, b, next_a, LENGTHS[back, 2], ANGLES[back, 2], omega[t])
                carbon, left, right = (next_a, b, next_ca) if back else (b, ca, next_a)
                oxygen = add(carbon, unit(add(unit(sub(carbon, left)), unit(sub(carbon, right)), 1.0)), 1.231)
                to_n, to_c = (sub(b, ca), sub(a, ca)) if back else (sub(a, ca), sub(b, ca))
                cb = add(add(add(ca, cross(to_n, to_c), CB_NORMAL), to_n, CB_TO_N), to_c, CB_TO_C)
                score, row = totals[parent] + costs[t, sample], (t * samples + sample) * 5
                if closed and i == end:
                    score += _CLOSURE * distance(b, point(goal, 2)) ** 2
                elif closed:
                    score += _CLOSURE * _closure_cost(next_ca, goal, abs(end - i) - 1)
                    if i + step == end:
                        score += _CLOSURE * distance(next_a, point(goal, 0)) ** 2
                for k, here in enumerate((b, cb, next_a, next_ca, oxygen)):
                    put(grown, row + k, here)
                    atom = placed[t, k]
                    if atom < 0 or score > worst:
                        continue
                    for n in range(starts[atom], starts[atom + 1]):
                        d = distance(here, point(xyz, index[n, SECOND_ATOM]))
                        if not math.isnan(d):
                            score += spring_at(d, index, values, knots, n)[0]
                    for other in close[:count]:
                        offset = sub(here, point(xyz, other))
                        contact = contact_distance(radius, polar, atom, other)
                        apart = abs(residue_of[other] - residue_of[atom])
                        contact += aloof[i] if apart > 5 else 0.0 if apart > 1 else -9.0
                        if dot(offset, offset) < contact * abs(contact):
                            score += _OVERLAP * (contact - math.sqrt(dot(offset, offset))) ** 2
                if score < worst:
                    slot = beam - 1
                    while slot > 0 and scores[slot - 1] > score:
                        kept[slot], scores[slot] = kept[slot - 1], scores[slot - 1]
                        slot -= 1
                    kept[slot], scores[slot] = sample, score
                    worst = scores[-1]
        for member in range(beam):
            survivors[t, member], totals[member] = kept[member], scores[member]
