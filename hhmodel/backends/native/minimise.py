"""A force field, and its minimisation by L-BFGS in Cartesian space, preconditioned along the bonds."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from hhmodel.backends.native import energy
from hhmodel.backends.native.contacts import Spheres
from hhmodel.backends.native.energy import Terms
from hhmodel.backends.native.images import Images
from hhmodel.restraints.compiled import inner, inner_sum, kernel
from hhmodel.restraints.runtime import thread_count

_HISTORY = 6  # steps remembered; Nocedal and Wright advise 3 to 20
_REFUSALS = 3  # uphill steps taken back in a row, each then tried at 0.3 of its length
_LONGEST_STEP = 0.6  # Å that any coordinate moves at once: too little to pass through a bond
_MARGIN = 1.2  # Å beyond contact that the neighbour list reaches; it is made again when an atom has moved that far
_SPRINGS_PER_PART = 30_000  # fewer are not worth a thread
_MOST_PARTS = 8
# How much stiffer the preconditioner takes a bond to be than all else that holds an atom. From 4 to 15, drafts of the
# training searches need a quarter of the steps that they need without one.
_COUPLING = 6.0


@dataclass(frozen=True)
class Field:
    """Every term of an energy. Overlaps are listed as the atoms move."""

    springs: Terms
    angles: Terms
    volumes: Terms
    torsions: Terms
    phi_psi: np.ndarray  # (n, 6) int32, see energy.add_phi_psi
    knots: np.ndarray  # float32 values of the springs' curves
    maps: np.ndarray  # (L, bins, bins) float32 energy over φ and ψ
    spheres: Spheres
    repulsion: float  # RT/Å² of overlap
    images: Images
    parent: np.ndarray  # (atoms,) int64 an earlier atom that each is bonded to, or -1


def acting(field: Field, present: np.ndarray, free: np.ndarray) -> Field:
    """The terms whose atoms are all present and not all fixed. A spring's energy is booked on a free atom."""
    state = np.where(present, free, -9).astype(np.int8)

    def chosen(index: np.ndarray, width: int) -> np.ndarray:
        return _has_a_free_atom(index, width, state)

    springs = field.springs[chosen(field.springs.index, 2)]
    turned = np.flatnonzero(~free.take(springs.index[:, 0]))
    springs.index[turned, :2] = springs.index[turned, 1::-1]
    return replace(
        field,
        springs=springs,
        angles=field.angles[chosen(field.angles.index, 3)],
        volumes=field.volumes[chosen(field.volumes.index, 4)],
        torsions=field.torsions[chosen(field.torsions.index, 4)],
        phi_psi=field.phi_psi[chosen(field.phi_psi, 5)],
    )


@kernel
def _has_a_free_atom(index: np.ndarray, width: int, state: np.ndarray) -> np.ndarray:
    """`state` is 1 for a free atom and 0 for a fixed one. An absent one outweighs all the others of its term."""
    chosen = np.empty(len(index), np.bool_)
    for n in range(len(index)):
        total = 0
        for column in range(width):
            total += state[index[n, column]]
        chosen[n] = total > 0
    return chosen


def contact_springs(field: Field, xyz: np.ndarray, free: np.ndarray) -> Terms:
    """Springs against the overlaps that the free atoms have, or could soon have."""
    pairs, contact, _ = field.spheres.near(xyz, free, _MARGIN)
    return energy.springs(pairs, contact, np.inf, field.repulsion)


def evaluate(field: Field, contacts: Terms, xyz: np.ndarray, pool: ThreadPoolExecutor | None = None) -> np.ndarray:
    """(atoms, 4) gradient and energy. Large fields are summed in parts that do not depend on the number of threads."""
    index, values = field.springs.index, field.springs.values
    parts = min(len(index) // _SPRINGS_PER_PART, _MOST_PARTS)

    def part(number: int) -> np.ndarray:
        out = np.zeros((len(xyz), 4))
        if number < max(parts, 1):
            rows = slice(len(index) * number // max(parts, 1), len(index) * (number + 1) // max(parts, 1))
            energy.add_springs(xyz, index[rows], values[rows], field.knots, out)
        if number == parts:
            energy.add_springs(xyz, contacts.index, contacts.values, field.knots, out)
            energy.add_angles(xyz, field.angles.index, field.angles.values, out)
            energy.add_volumes(xyz, field.volumes.index, field.volumes.values, out)
            energy.add_torsions(xyz, field.torsions.index, field.torsions.values, out)
            energy.add_phi_psi(xyz, field.phi_psi, field.maps, out)
        return out

    total, *others = (pool.map if pool and parts else map)(part, range(parts, -1, -1))
    for other in others:
        total += other
    field.images.fold(total)
    return total


def minimise(field: Field, xyz: np.ndarray, free: np.ndarray, steps: int) -> np.ndarray:
    """Move the free atoms of xyz (atoms, 3) downhill, in place; return the energy booked on each atom.

    The field must hold no absent atom: see `acting`.
    """
    atoms = np.flatnonzero(free)
    moves, changes = np.zeros((2, _HISTORY, 3 * len(atoms)))
    curvatures = np.zeros(_HISTORY)
    gradient, trial_gradient, direction = np.zeros((3, 3 * len(atoms)))
    tree = _factorise(atoms, field.parent, _COUPLING)
    listed_at, contacts = xyz.copy(), contact_springs(field, xyz, free)
    with ThreadPoolExecutor(thread_count()) as threads:
        pool = threads if thread_count() > 1 else None
        out = evaluate(field, contacts, xyz, pool)
        level, taken, refused = _gather(out, atoms, gradient), 0, 0
        for _ in range(steps if len(atoms) else 0):
            if not refused:
                length = _choose_direction(gradient, moves, changes, curvatures, taken, *tree, direction)
            furthest = _move(xyz, atoms, direction, length, listed_at)
            field.images.place(xyz)
            if furthest > _MARGIN:
                listed_at, contacts = xyz.copy(), contact_springs(field, xyz, free)
            trial = evaluate(field, contacts, xyz, pool)
            trial_level = _gather(trial, atoms, trial_gradient)
            # Overlaps that a new neighbour list brings to light raise the energy for good, so refusal has a limit.
            if trial_level <= level + 1.0 or refused == _REFUSALS:
                slot = taken % _HISTORY
                taken += _remember(direction, length, gradient, trial_gradient, moves, changes, curvatures, slot)
                taken *= refused < _REFUSALS
                out, level, refused = trial, trial_level, 0
                gradient, trial_gradient = trial_gradient, gradient
            else:
                _move(xyz, atoms, direction, -length, listed_at)
                length, refused = 0.3 * length, refused + 1
    field.images.place(xyz)
    return out[:, 3]


@kernel
def _gather(out: np.ndarray, atoms: np.ndarray, gradient: np.ndarray) -> float:
    """Copy the free atoms' gradient, and sum the energy."""
    for n in range(len(atoms)):
        for axis in range(3):
            gradient[3 * n + axis] = out[atoms[n], axis]
    total = 0.0
    for atom in range(len(out)):
        total += out[atom, 3]
    return total


@kernel
def _move(xyz: np.ndarray, atoms: np.ndarray, direction: np.ndarray, length: float, origin: np.ndarray) -> float:
    """Step, and return the furthest that an atom now is from its origin."""
    furthest = 0.0
    for n in range(len(atoms)):
        squared = 0.0
        for axis in range(3):
            xyz[atoms[n], axis] += length * direction[3 * n + axis]
            squared += (xyz[atoms[n], axis] - origin[atoms[n], axis]) ** 2
        furthest = max(furthest, squared)
    return furthest**0.5


@inner_sum
def _dot(u: np.ndarray, v: np.ndarray) -> float:
    total = 0.0
    for n in range(len(u)):
        total += u[n] * v[n]
    return total


@inner
def _add_scaled(u: np.ndarray, v: np.ndarray, scale: float) -> None:
    for n in range(len(u)):
        u[n] += scale * v[n]


@kernel
def _remember(
    direction: np.ndarray,
    length: float,
    before: np.ndarray,
    after: np.ndarray,
    moves: np.ndarray,
    changes: np.ndarray,
    curvatures: np.ndarray,
    slot: int,
) -> int:
    """Keep a step in the history if the energy curves upwards along it; return how many were kept."""
    curvature = length * (_dot(direction, after) - _dot(direction, before))
    if not curvature > 1e-12:
        return 0
    for n in range(len(direction)):
        moves[slot, n], changes[slot, n] = length * direction[n], after[n] - before[n]
    curvatures[slot] = curvature
    return 1


@kernel
def _factorise(atoms: np.ndarray, parent: np.ndarray, coupling: float) -> tuple[np.ndarray, np.ndarray]:
    """LDLᵀ of the free atoms on unit springs, each joined to its parent by a stiff one. A tree makes no fill-in.

    Returns each atom's parent among them (itself if it has none), and (n, 2) its entry in -L and in 1 / D.
    """
    row = np.full(len(parent) + 1, -1)
    for n in range(len(atoms)):
        row[atoms[n]] = n
    above, pivots, factors = np.empty(len(atoms), np.uint32), np.ones(len(atoms)), np.zeros((len(atoms), 2))
    for n in range(len(atoms) - 1, -1, -1):
        other = row[parent[atoms[n]]]
        pivots[n] += coupling * (parent[atoms[n]] >= 0)
        above[n], factors[n, 1] = n if other < 0 else other, 1 / pivots[n]
        if other >= 0:
            factors[n, 0] = coupling / pivots[n]
            pivots[other] += coupling * (1 - factors[n, 0])
    return above, factors


@inner
def _solve(above: np.ndarray, factors: np.ndarray, forces: np.ndarray) -> None:
    """Turn forces (3 n,) into the moves of that tree of springs, in which an atom drags its neighbours along."""
    for n in range(len(above) - 1, -1, -1):
        for axis in range(3):
            forces[3 * above[n] + axis] += factors[n, 0] * forces[3 * n + axis]
    for n in range(len(above)):
        for axis in range(3):
            forces[3 * n + axis] = factors[n, 1] * forces[3 * n + axis] + factors[n, 0] * forces[3 * above[n] + axis]


@kernel
def _choose_direction(
    gradient: np.ndarray,
    moves: np.ndarray,
    changes: np.ndarray,
    curvatures: np.ndarray,
    taken: int,
    above: np.ndarray,
    factors: np.ndarray,
    direction: np.ndarray,
) -> float:
    """The two-loop recursion. Returns the step length: 1, unless an atom would move too far."""
    for n in range(len(direction)):
        direction[n] = -gradient[n]
    shares, oldest = np.zeros(_HISTORY), max(taken - _HISTORY, 0)
    for step in range(taken - 1, oldest - 1, -1):
        slot = step % _HISTORY
        shares[slot] = _dot(moves[slot], direction) / curvatures[slot]
        _add_scaled(direction, changes[slot], -shares[slot])
    newest = (taken - 1) % _HISTORY
    scale = 1e-3
    if taken:
        eased = changes[newest].copy()
        _solve(above, factors, eased)
        scale = curvatures[newest] / _dot(changes[newest], eased)
    _solve(above, factors, direction)
    _add_scaled(direction, direction, scale - 1)
    for step in range(oldest, taken):
        slot = step % _HISTORY
        _add_scaled(direction, moves[slot], shares[slot] - _dot(changes[slot], direction) / curvatures[slot])
    longest = _LONGEST_STEP
    for n in range(len(direction)):
        longest = max(longest, abs(direction[n]))
    return _LONGEST_STEP / longest
