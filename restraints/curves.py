"""Tabulate each atom pair's energy once, so that evaluating it costs the same for any number of templates."""

import math

import numpy as np

from hhmodel.restraints.compiled import kernel
from hhmodel.restraints.mixtures import log_odds, wells
from hhmodel.restraints.terms import Curves, Mixtures

TAIL = 0.02  # RT: how far the energy may still be from its plateau at the first and last knot
NEAREST, FARTHEST = 0.5, 400.0  # Å: curves are flat outside this range, even if a very broad well is not
MIN_KNOTS, MAX_KNOTS = 4, 1000
DECIMALS = 4  # first knots and steps are as MODELLER's files print them

_REACH, _PER_UNIT = 9, 32  # ln(1 + eᵗ) is interpolated for |t| < 9, which is five times faster than computing it
_SOFTPLUS = np.logaddexp(0, np.arange(-_REACH * _PER_UNIT, _REACH * _PER_UNIT + 2) / _PER_UNIT)


def exact_energy(mixtures: Mixtures, d: np.ndarray) -> np.ndarray:
    """-Σ power·ln odds (P,) of each pair at its distance d (P,) in Å."""
    energies = -mixtures.power * log_odds(mixtures, d[mixtures.pair])
    return np.bincount(mixtures.pair, energies, len(mixtures.atoms))


def tabulate(mixtures: Mixtures) -> Curves:
    """Curves whose cubic splines are within 0.05 of `exact_energy`. A pair without terms gets zeros."""
    centre, width, height = wells(mixtures)
    pair, power = mixtures.pair, mixtures.power
    total = np.bincount(pair, power, len(mixtures.atoms)).astype(np.float32)[pair]
    reach = width * np.sqrt(2 * np.maximum(height + np.log(total / TAIL + 1e-6), 0.5))
    # A well bends most at its rim, the more so the deeper it is. Measured in Å, the near rim is the sharper one.
    rim = np.sqrt(2 * np.maximum(height, 1))
    near_rim = np.maximum(np.exp(centre - rim * width), NEAREST)
    step = near_rim * width * np.minimum(2.4 / rim, 0.9) / np.maximum(total, 1) ** 0.25
    step = np.minimum(step, mixtures.sigma * np.exp(mixtures.mu) / 2)
    limits = np.log(NEAREST), np.log(FARTHEST)
    low, high = np.exp(np.clip([centre - reach, centre + reach], *limits))
    curves = lay_knots(mixtures.atoms, pair, low, high, step)
    terms = np.array([centre, width, height, power, np.log1p(-mixtures.w)], np.float32)
    log_d = np.log(knot_distances(curves))
    _add_wells(curves.values, curves.offsets, log_d, curves.first, curves.step, np.ascontiguousarray(pair), terms)
    return curves


def lay_knots(atoms: np.ndarray, pair: np.ndarray, low: np.ndarray, high: np.ndarray, step: np.ndarray) -> Curves:
    """Curves of zeros that span [low, high] of each of their terms (T,), at the finest step that any asks for."""
    first, last, spacing = np.ones((3, len(atoms)))
    starts = np.flatnonzero(np.diff(pair, prepend=-1))
    used = pair[starts]
    first[used] = np.minimum.reduceat(low, starts)
    last[used] = np.maximum.reduceat(high, starts)
    spacing[used] = np.minimum.reduceat(step, starts)
    first = first.round(DECIMALS)
    spacing = np.maximum(spacing, (last - first) / (MAX_KNOTS - 1)).round(DECIMALS).clip(10**-DECIMALS, 10)
    counts = np.clip(np.ceil((last - first) / spacing).astype(np.int64) + 1, MIN_KNOTS, MAX_KNOTS)
    offsets = np.concatenate([[0], np.cumsum(counts)])
    values = np.zeros(offsets[-1], np.float32)
    return Curves(atoms, first.astype(np.float32), spacing.astype(np.float32), offsets, values)


def knot_distances(curves: Curves) -> np.ndarray:
    """The distance in Å that belongs to each of curves.values."""
    counts = np.diff(curves.offsets)
    index = np.arange(len(curves.values), dtype=np.int32) - curves.offsets[:-1].astype(np.int32).repeat(counts)
    d = index.astype(np.float32)
    d *= curves.step.repeat(counts)
    d += curves.first.repeat(counts)
    return d


@kernel
def _add_wells(
    values: np.ndarray,
    offsets: np.ndarray,
    log_d: np.ndarray,
    first: np.ndarray,
    step: np.ndarray,
    pair: np.ndarray,
    terms: np.ndarray,
) -> None:
    """Each term visits only the knots in its well. The plateaus of a pair's terms are added together at its last."""
    plateau = 0.0
    for t in range(len(pair)):
        p, centre, width, height, power = pair[t], terms[0, t], terms[1, t], terms[2, t], terms[3, t]
        reach = width * math.sqrt(2 * max(height + _REACH, 0.0))
        begin = offsets[p] + int(min(max((math.exp(centre - reach) - first[p]) / step[p], 0.0), MAX_KNOTS))
        end = offsets[p] + int(min((math.exp(centre + reach) - first[p]) / step[p], MAX_KNOTS)) + 1
        curvature = 0.5 / (width * width)
        for k in range(begin, min(end, offsets[p + 1])):
            level = height - curvature * (log_d[k] - centre) ** 2
            if level >= _REACH:
                values[k] -= power * level
            elif level > -_REACH:
                place = (level + _REACH) * _PER_UNIT
                below = int(place)
                values[k] -= power * (_SOFTPLUS[below] + (place - below) * (_SOFTPLUS[below + 1] - _SOFTPLUS[below]))
        plateau -= power * terms[4, t]
        if t + 1 == len(pair) or pair[t + 1] != p:
            for k in range(offsets[p], offsets[p + 1]):
                values[k] += plateau
            plateau = 0.0
