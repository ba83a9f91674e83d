"""The five kinds of energy term, in RT, with analytic gradients.

Each kernel adds to an (atoms, 4) array: the gradient, then the energy, which is booked on the term's first atom.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from hhmodel.restraints.compiled import inner, kernel
from hhmodel.restraints.vectors import Vector, add, cross, dot, point, sub, times

# The columns of a spring: its two atoms and its curve's knots in `index`, the rest in `values`
FIRST_ATOM, SECOND_ATOM, FIRST_KNOT, KNOT_COUNT = range(4)
LOWER, UPPER, STIFFNESS, LIMIT, CURVE_START, KNOTS_PER_ANGSTROM = range(6)
TORSION_STIFFNESS = 2  # its column in a torsion's values

_BLOCK = 256  # springs; their working arrays stay in the first-level cache
_FULL_TWIST = 0.5  # radians; a torque that went on growing would straighten bond angles to get its way
# Constants in single precision keep a whole expression in it. An unsigned index needs no test for a negative one.
_single, _unsigned = cast(type[float], np.float32), cast(type[int], np.uint32)
_ZERO, _EIGHTH, _HALF, _ONE = _single(0), _single(0.125), _single(0.5), _unsigned(1)
_END = _single(2.001)  # a curve is read from half a knot after its first to half a knot before its last


@dataclass(frozen=True)
class Terms:
    """Terms of one kind. Their columns are named where they are made: `springs`, `angles`, `volumes`, `torsions`."""

    index: np.ndarray  # (n, ·) int32: atoms, then places in a table
    values: np.ndarray  # (n, ·) float32

    def __getitem__(self, chosen: np.ndarray) -> "Terms":
        return Terms(self.index.compress(chosen, axis=0), self.values.compress(chosen, axis=0))


def join(parts: Sequence[Terms]) -> Terms:
    """The terms of all the parts, which are of one kind."""
    return Terms(np.concatenate([part.index for part in parts]), np.concatenate([part.values for part in parts]))


def _terms(atoms: np.ndarray, width: int, *columns: ArrayLike) -> Terms:
    terms = Terms(np.zeros((len(atoms), width), np.int32), np.empty((len(atoms), len(columns)), np.float32))
    terms.index[:, : atoms.shape[1]] = atoms
    for column, values in enumerate(columns):
        terms.values[:, column] = values
    return terms


def springs(atoms: np.ndarray, lower: ArrayLike, upper: ArrayLike, stiffness: ArrayLike, limit: ArrayLike = 1) -> Terms:
    """Distances held between bounds; more than `limit` Å outside them, the force stops growing.

    A spring may carry a curve too, in the columns FIRST_KNOT, KNOT_COUNT, CURVE_START and KNOTS_PER_ANGSTROM.
    """
    return _terms(atoms, 4, lower, upper, stiffness, limit, 0, 0)


def angles(atoms: np.ndarray, angle: ArrayLike, stiffness: ArrayLike) -> Terms:
    """Bond angles. Unlike a spring across it, such a term does not weaken as the angle straightens."""
    return _terms(atoms, 3, angle, stiffness)


def volumes(atoms: np.ndarray, volume: ArrayLike, stiffness: ArrayLike) -> Terms:
    """Signed volumes of four atoms, which hold chirality and planes where distances cannot."""
    return _terms(atoms, 4, volume, stiffness)


def torsions(atoms: np.ndarray, centre: ArrayLike, stiffness: ArrayLike, slack: ArrayLike = 0) -> Terms:
    """Dihedrals held within `slack` of a centre."""
    return _terms(atoms, 4, centre, slack, stiffness)


@inner
def _push(out: np.ndarray, atom: int, direction: Vector, scale: float) -> None:
    out[atom, 0] += scale * direction[0]
    out[atom, 1] += scale * direction[1]
    out[atom, 2] += scale * direction[2]


@inner
def _spline(before: float, here: float, after: float, t: float) -> tuple[float, float]:
    """Value and slope of the quadratic B-spline at t in [-½, ½] knots from `here`."""
    bend, rise = before - here - here + after, (after - before) * _HALF
    return here + bend * _EIGHTH + t * (rise + t * bend * _HALF), rise + t * bend


@inner
def spring_at(d: float, index: np.ndarray, values: np.ndarray, knots: np.ndarray, n: int) -> tuple[float, float]:
    """Energy and slope of spring n at distance d."""
    excess = d - min(max(d, values[n, LOWER]), values[n, UPPER])
    held = min(max(excess, -values[n, LIMIT]), values[n, LIMIT])
    energy, slope = values[n, STIFFNESS] * held * (excess - held * _HALF), values[n, STIFFNESS] * held
    if index[n, KNOT_COUNT] > 0:
        wanted = (d - values[n, CURVE_START]) * values[n, KNOTS_PER_ANGSTROM] - _HALF
        place = min(max(_ZERO, wanted), _single(index[n, KNOT_COUNT]) - _END)
        knot = np.int32(place)
        at = _unsigned(index[n, FIRST_KNOT] + knot)
        level, rise = _spline(knots[at], knots[at + _ONE], knots[at + _ONE + _ONE], place - _single(knot) - _HALF)
        energy, slope = energy + level, slope + rise * values[n, KNOTS_PER_ANGSTROM] * _single(place == wanted)
    return energy, slope


@kernel
def add_springs(xyz: np.ndarray, index: np.ndarray, values: np.ndarray, knots: np.ndarray, out: np.ndarray) -> None:
    """Add the gradient and energy of the springs and their curves to `out`."""
    # Short passes over a block, in single precision, run three times as fast as one long dependent chain per spring.
    block = np.empty((5, _BLOCK), np.float32)
    x, y, z, d, scale = block[0], block[1], block[2], block[3], block[4]
    for first in range(0, len(index), _BLOCK):
        atoms, rows = index[first : first + _BLOCK], values[first : first + _BLOCK]
        for n in range(len(atoms)):
            a, b = _unsigned(atoms[n, FIRST_ATOM]), _unsigned(atoms[n, SECOND_ATOM])
            x[n], y[n], z[n] = sub(point(xyz, a), point(xyz, b))
        for n in range(len(atoms)):
            d[n] = math.sqrt(x[n] * x[n] + y[n] * y[n] + z[n] * z[n] + _single(1e-12))
            scale[n] = _single(1) / d[n]
        for n in range(len(atoms)):
            d[n], slope = spring_at(d[n], atoms, rows, knots, n)
            scale[n] *= slope
        for n in range(len(atoms)):
            a, b, step, slope = (
                _unsigned(atoms[n, FIRST_ATOM]),
                _unsigned(atoms[n, SECOND_ATOM]),
                (x[n], y[n], z[n]),
                scale[n],
            )
            _push(out, a, step, slope)
            out[a, 3] += d[n]
            _push(out, b, step, -slope)


@kernel
def add_angles(xyz: np.ndarray, index: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    """Add the gradient and energy of `angles` to `out`."""
    for n in range(len(index)):
        a, b, c = index[n, 0], index[n, 1], index[n, 2]
        u, v = sub(point(xyz, a), point(xyz, b)), sub(point(xyz, c), point(xyz, b))
        uu, vv = dot(u, u) + 1e-9, dot(v, v) + 1e-9
        scale = 1 / math.sqrt(uu * vv)
        cosine = dot(u, v) * scale
        excess, stiffness = math.acos(cosine) - values[n, 0], values[n, 1]
        slope = -stiffness * excess / math.sqrt(1 + 1e-6 - cosine * cosine)
        by_a, by_c = add(times(v, scale), u, -cosine / uu), add(times(u, scale), v, -cosine / vv)
        _push(out, a, by_a, slope)
        _push(out, b, add(by_a, by_c, 1.0), -slope)
        _push(out, c, by_c, slope)
        out[a, 3] += stiffness * excess * excess / 2


@kernel
def add_volumes(xyz: np.ndarray, index: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    """Add the gradient and energy of `volumes` to `out`."""
    for n in range(len(index)):
        a, b, c, d = index[n, 0], index[n, 1], index[n, 2], index[n, 3]
        origin = point(xyz, a)
        u, v, w = sub(point(xyz, b), origin), sub(point(xyz, c), origin), sub(point(xyz, d), origin)
        by_b, by_c, by_d = cross(v, w), cross(w, u), cross(u, v)
        excess, stiffness = dot(u, by_b) - values[n, 0], values[n, 1]
        slope = stiffness * excess
        _push(out, a, add(add(by_b, by_c, 1.0), by_d, 1.0), -slope)
        _push(out, b, by_b, slope)
        _push(out, c, by_c, slope)
        _push(out, d, by_d, slope)
        out[a, 3] += slope * excess / 2


@inner
def _dihedral(xyz: np.ndarray, a: int, b: int, c: int, d: int) -> tuple[float, Vector, Vector, Vector]:
    """The angle and its gradients by a, b and d. The one by c makes their sum zero."""
    u, v, w = sub(point(xyz, b), point(xyz, a)), sub(point(xyz, c), point(xyz, b)), sub(point(xyz, d), point(xyz, c))
    first, second, axis = cross(u, v), cross(v, w), math.sqrt(dot(v, v) + 1e-12)
    by_a, by_d = times(first, -axis / (dot(first, first) + 1e-6)), times(second, axis / (dot(second, second) + 1e-6))
    by_b = add(times(by_a, -1 - dot(u, v) / axis**2), by_d, dot(w, v) / axis**2)
    return math.atan2(axis * dot(u, second), dot(first, second)), by_a, by_b, by_d


@inner
def _twist(
    out: np.ndarray, a: int, b: int, c: int, d: int, by: tuple[float, Vector, Vector, Vector], slope: float
) -> None:
    _push(out, a, by[1], slope)
    _push(out, b, by[2], slope)
    _push(out, c, add(add(by[1], by[2], 1.0), by[3], 1.0), -slope)
    _push(out, d, by[3], slope)


@kernel
def add_torsions(xyz: np.ndarray, index: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    """Add the gradient and energy of `torsions` to `out`."""
    for n in range(len(index)):
        a, b, c, d = index[n, 0], index[n, 1], index[n, 2], index[n, 3]
        found = _dihedral(xyz, a, b, c, d)
        centre, slack, stiffness = values[n, 0], values[n, 1], values[n, 2]
        off = found[0] - centre
        off -= 2 * math.pi * math.floor(off / (2 * math.pi) + 0.5)
        excess = off - min(max(off, -slack), slack)
        held = min(max(excess, -_FULL_TWIST), _FULL_TWIST)
        _twist(out, a, b, c, d, found, stiffness * held)
        out[a, 3] += stiffness * held * (excess - held / 2)


@kernel
def add_phi_psi(xyz: np.ndarray, index: np.ndarray, maps: np.ndarray, out: np.ndarray) -> None:
    """index holds CA, N, C, the C before, the N after, and the residue's place in the (·, bins, bins) maps."""
    bins = maps.shape[1]
    per_radian = bins / (2 * math.pi)
    for n in range(len(index)):
        ca, nitrogen, carbon, before, after = index[n, 0], index[n, 1], index[n, 2], index[n, 3], index[n, 4]
        phi, psi = _dihedral(xyz, before, nitrogen, ca, carbon), _dihedral(xyz, nitrogen, ca, carbon, after)
        x, y = (phi[0] + math.pi) * per_radian, (psi[0] + math.pi) * per_radian
        row, column, m = min(max(int(x), 0), bins - 1), min(max(int(y), 0), bins - 1), index[n, 5]
        up, down, left, right = row - 1, row + 1 - bins, column - 1, column + 1 - bins  # negative indices wrap around
        t = y - column - 0.5
        above = _spline(maps[m, up, left], maps[m, up, column], maps[m, up, right], t)
        level = _spline(maps[m, row, left], maps[m, row, column], maps[m, row, right], t)
        below = _spline(maps[m, down, left], maps[m, down, column], maps[m, down, right], t)
        energy, by_phi = _spline(above[0], level[0], below[0], x - row - 0.5)
        by_psi, _ = _spline(above[1], level[1], below[1], x - row - 0.5)
        _twist(out, before, nitrogen, ca, carbon, phi, by_phi * per_radian)
        _twist(out, nitrogen, ca, carbon, after, psi, by_psi * per_radian)
        out[ca, 3] += energy
