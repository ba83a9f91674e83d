"""Our curves as MODELLER's form 10 records, in arrays: a large model has millions of knots to print and to evaluate."""

from typing import NamedTuple

import numpy as np

from hhmodel.formats import rsr
from hhmodel.restraints.compiled import inner, kernel
from hhmodel.restraints.terms import Curves

SCALE = 6.0  # kcal/mol for one unit of -ln odds, about 10 RT: what the authors' HHpred gave MODELLER
_LONGEST_NUMBER = 20  # characters; parameters stay below 1e12
_SPACE, _ZERO, _POINT, _MINUS, _RECORD, _NEWLINE = b" 0.-R\n"


class Splines(NamedTuple):
    """n splines on distances."""

    groups: np.ndarray  # (n,) int64
    atoms: np.ndarray  # (n, 2) int64, from 1 in the order of the .ini
    offsets: np.ndarray  # (n + 1,) int64: spline k owns parameters[offsets[k]:offsets[k + 1]]
    parameters: np.ndarray  # float64, as in the file: the head, then kcal/mol at each knot


def from_curves(curves: Curves, rows: np.ndarray, groups: np.ndarray, atoms: np.ndarray) -> Splines:
    """These rows of the curves, on these atoms. Both end slopes are 0, so that a spline is flat beyond its knots."""
    first, step = (column[rows].astype(np.float64).round(4) for column in (curves.first, curves.step))
    offsets = np.append(0, np.cumsum(np.diff(curves.offsets)[rows] + rsr.SPLINE_HEAD))
    parameters = _gather(curves.values, curves.offsets[rows], first, step, offsets)
    return Splines(groups.astype(np.int64), np.ascontiguousarray(atoms, np.int64), offsets, parameters)


def text(splines: Splines) -> bytes:
    """A line for each, in the layout of `rsr.format_restraint`."""
    room = np.empty(_LONGEST_NUMBER * (len(splines.parameters) + 10 * len(splines.groups)), np.uint8)
    return room[: _print(*splines, room)].tobytes()


@kernel
def _gather(
    values: np.ndarray, starts: np.ndarray, first: np.ndarray, step: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    parameters = np.zeros(offsets[-1])
    for k in range(len(starts)):
        head, knots = offsets[k], offsets[k + 1] - offsets[k] - rsr.SPLINE_HEAD
        parameters[head], parameters[head + 1], parameters[head + 3] = 1.0, first[k], step[k]
        parameters[head + 2] = first[k] + step[k] * (knots - 1)
        for n in range(knots):
            parameters[head + rsr.SPLINE_HEAD + n] = SCALE * values[starts[k] + n]
    return parameters


@inner
def _put(out: np.ndarray, start: int, value: int, decimals: int, width: int) -> int:
    """A space, then value / 10**decimals right-aligned in at least `width` characters. Returns where it ends."""
    digits, rest = 1, abs(value)
    while rest >= 10 or digits <= decimals:
        digits, rest = digits + 1, rest // 10
    place = end = start + 1 + max(width, digits + (decimals > 0) + (value < 0))
    rest = abs(value)
    for digit in range(digits):
        if digit == decimals > 0:
            place -= 1
            out[place] = _POINT
        place -= 1
        out[place], rest = _ZERO + rest % 10, rest // 10
    for blank in range(start, place):
        out[blank] = _MINUS if value < 0 and blank == place - 1 else _SPACE
    return end


@kernel
def _print(groups: np.ndarray, atoms: np.ndarray, offsets: np.ndarray, parameters: np.ndarray, out: np.ndarray) -> int:
    end = 0
    for k in range(len(groups)):
        count = offsets[k + 1] - offsets[k]
        out[end] = _RECORD
        end = _put(out, end + 1, rsr.SPLINE, 0, 4)
        for field in (count - rsr.SPLINE_HEAD, rsr.DISTANCE, groups[k], 2, count, 1):
            end = _put(out, end, field, 0, 3)
        for side in range(2):
            end = _put(out, end, atoms[k, side], 0, 5)
        out[end] = out[end + 1] = out[end + 2] = _SPACE
        end += 3
        for n in range(offsets[k], offsets[k + 1]):
            end = _put(out, end, round(parameters[n] * 1e4), 4, 9)
        out[end], out[end + 1] = _SPACE, _NEWLINE
        end += 2
    return end


@kernel
def evaluate(offsets: np.ndarray, parameters: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Each cubic spline at its x, with the given end slopes, and continued as straight lines."""
    most = 0
    for row in range(len(x)):
        most = max(most, offsets[row + 1] - offsets[row])
    result, slope, factor = np.empty(len(x)), np.empty(most), np.empty(most)
    for row in range(len(x)):
        head, y = parameters[offsets[row] :], parameters[offsets[row] + rsr.SPLINE_HEAD : offsets[row + 1]]
        n, step = len(y), head[3]
        # Slopes per knot: s[k-1] + 4 s[k] + s[k+1] = 3 (y[k+1] - y[k-1]), solved by one sweep each way.
        slope[0], slope[n - 1], factor[0] = head[4] * step, head[5] * step, 0.0
        for k in range(1, n - 1):
            factor[k] = 1.0 / (4.0 - factor[k - 1])
            slope[k] = (3.0 * (y[k + 1] - y[k - 1]) - slope[k - 1]) * factor[k]
        for k in range(n - 2, 0, -1):
            slope[k] -= factor[k] * slope[k + 1]
        place = (x[row] - head[1]) / step
        if 0.0 < place < n - 1:
            k = int(place)
            t, rise = place - k, y[k + 1] - y[k]
            result[row] = y[k] + t * rise + t * (1 - t) * ((1 - t) * (slope[k] - rise) - t * (slope[k + 1] - rise))
        else:
            k = 0 if place <= 0.0 else n - 1
            result[row] = y[k] + (place - k) * slope[k]
    return result


def group_energies(splines: Splines, xyz: np.ndarray) -> dict[int, float]:
    """kcal/mol in each group, on (n, 3) atoms in the order of the .ini."""
    distances = np.linalg.norm(xyz[splines.atoms[:, 0] - 1] - xyz[splines.atoms[:, 1] - 1], axis=1)
    sums = np.bincount(splines.groups, evaluate(splines.offsets, splines.parameters, distances))
    return {group: float(sums[group]) for group in np.flatnonzero(np.bincount(splines.groups)).tolist()}
