"""Restraints as builders take them. Atoms are flat indices: 14 * residue + slot, then the ligands' atoms in order.

Energies are in units of RT, that is, negative log probabilities.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Mixtures:
    """T two-component mixtures over ln d, each one factor in the odds of one of P atom pairs."""

    atoms: np.ndarray  # (P, 2) int64
    pair: np.ndarray  # (T,) int64 row of atoms, never falling; a pair may have no term
    power: np.ndarray  # (T,) exponent of the odds: the template's weight
    w: np.ndarray  # (T,) share of the signal component
    mu: np.ndarray  # (T,) ln Å
    sigma: np.ndarray  # (T,) below sigma_bg
    mu_bg: np.ndarray  # (T,)
    sigma_bg: np.ndarray  # (T,)


@dataclass(frozen=True)
class Curves:
    """One energy curve for each of P atom pairs, on knots evenly spaced in d, and flat beyond them."""

    atoms: np.ndarray  # (P, 2) int64
    first: np.ndarray  # (P,) float32 Å at the first knot
    step: np.ndarray  # (P,) float32 Å between knots
    offsets: np.ndarray  # (P + 1,) int64: pair p owns values[offsets[p]:offsets[p + 1]], at least 4 of them
    values: np.ndarray  # float32


@dataclass(frozen=True)
class Bounds:
    """Flat-bottomed springs, ½(excess / sigma)², on distances (2 atoms, Å) or dihedrals (4 atoms, radians)."""

    atoms: np.ndarray  # (n, 2) or (n, 4) int64
    lower: np.ndarray  # (n,) equal to upper for a Gaussian
    upper: np.ndarray  # (n,) may be inf for a distance
    sigma: np.ndarray  # (n,)


def no_bounds(width: int) -> Bounds:
    return Bounds(np.zeros((0, width), np.int64), np.zeros(0), np.zeros(0), np.zeros(0))


@dataclass(frozen=True)
class Restraints:
    """All that a builder is asked to satisfy, beyond stereochemistry."""

    curves: Curves
    distances: Bounds = field(default_factory=lambda: no_bounds(2))
    dihedrals: Bounds = field(default_factory=lambda: no_bounds(4))
    disulfides: tuple[tuple[int, int], ...] = ()  # residue pairs to join besides those that the templates suggest
    joint: bool = False  # the curves are the joint network's own, row for row


def join_curves(parts: Sequence[Curves]) -> Curves:
    atoms, first, step, values = (
        np.concatenate([getattr(part, name) for part in parts]) for name in ("atoms", "first", "step", "values")
    )
    return Curves(atoms, first, step, np.cumsum(np.concatenate([[0], *(np.diff(p.offsets) for p in parts)])), values)


def with_terms(restraints: Restraints, added: Restraints) -> Restraints:
    """All the terms of both."""

    def both(first: Bounds, second: Bounds) -> Bounds:
        return Bounds(*map(np.concatenate, zip(vars(first).values(), vars(second).values(), strict=True)))

    return Restraints(
        join_curves([restraints.curves, added.curves]),
        both(restraints.distances, added.distances),
        both(restraints.dihedrals, added.dihedrals),
        restraints.disulfides + added.disulfides,
        joint=restraints.joint and not len(added.curves.atoms),
    )
