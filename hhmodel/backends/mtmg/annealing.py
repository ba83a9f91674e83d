"""Resample the uncertain residues of a point cloud, under simulated annealing."""

import math

import numpy as np

from hhmodel.backends.mtmg.cloud import Cloud
from hhmodel.backends.mtmg.grid import BREAK, CLASH, clashes_at, make_grid, move
from hhmodel.backends.mtmg.potential import CUTOFF, energy, energy_table, pair_energy
from hhmodel.backends.mtmg.recipe import Recipe
from hhmodel.records import AnnealingStep
from hhmodel.restraints.compiled import inner, kernel
from hhmodel.restraints.neighbours import close_pairs
from hhmodel.restraints.vectors import Vector, add, distance, point

UNFIXED = 0.5  # Å of spread above which a residue is resampled


def count_clashes(ca: np.ndarray) -> int:
    """The pairs of CA atoms that are closer than CLASH."""
    return len(close_pairs(ca, CLASH))


@inner
def _bonds_hold(ca: np.ndarray, chain: np.ndarray, i: int, p: Vector) -> bool:
    for j in (i - 1, i + 1):
        if 0 <= j < len(ca) and chain[j] == chain[i]:
            d = distance(p, point(ca, j))
            if d < CLASH or d > BREAK:  # false for a neighbour that is not placed
                return False
    return True


@kernel
def _neighbours(pairs: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Residue i's partners are partners[starts[i]:starts[i + 1]]."""
    starts, partners = np.zeros(length + 2, np.int64), np.empty(2 * len(pairs), np.int64)
    for row in range(len(pairs)):
        for side in range(2):
            starts[pairs[row, side] + 2] += 1
    for i in range(length):
        starts[i + 2] += starts[i + 1]
    for row in range(len(pairs)):
        for side in range(2):
            partners[starts[pairs[row, side] + 1]] = pairs[row, 1 - side]
            starts[pairs[row, side] + 1] += 1
    return starts, partners


@kernel
def _resample(
    ca: np.ndarray,
    centre: np.ndarray,
    sigma: np.ndarray,
    potential: tuple[np.ndarray, np.ndarray, np.ndarray],
    pairs: np.ndarray,
    draws: int,
    pull: float,
    rng: np.random.Generator,
) -> None:
    """Draw a new place for each residue whose sigma is not 0. It stays if every draw clashes or breaks the chain."""
    table, types, chain = potential
    grid = make_grid(ca)
    starts, partners = _neighbours(pairs, len(ca))
    for i in range(len(ca)):
        if sigma[i] == 0.0:
            continue
        best = p = point(ca, i)
        least = math.inf
        for draw in range(0 if pull else 1, draws + 1):  # draw 0 is the present place
            if draw:
                noise = rng.standard_normal(), rng.standard_normal(), rng.standard_normal()
                p = add(point(centre, i), noise, sigma[i])
            if not _bonds_hold(ca, chain, i, p) or clashes_at(grid, ca, i, p):
                continue
            if not pull:
                best = p
                break
            score = pull * (distance(p, point(centre, i)) / sigma[i]) ** 2
            for k in range(starts[i], starts[i + 1]):
                j = partners[k]
                score += pair_energy(table, types, chain, min(i, j), max(i, j), distance(p, point(ca, j)))
            if score < least:
                best, least = p, score
        move(grid, ca, i, best)


def resample(
    ca: np.ndarray,
    centre: np.ndarray,
    spread: np.ndarray,
    types: np.ndarray,
    chain: np.ndarray,
    recipe: Recipe,
    rng: np.random.Generator,
) -> np.ndarray:
    """A copy of a trace (L, 3) with its unfixed residues drawn anew from the cloud (Eq. 3 and 4)."""
    ca = ca.copy()
    sigma = np.where(spread > UNFIXED, recipe.width * np.sqrt(spread), 0.0)
    potential = energy_table(), types, chain
    _resample(ca, centre, sigma, potential, close_pairs(ca, CUTOFF), recipe.draws, recipe.pull, rng)
    return ca


def cool(temperature: float, rise: float, iterations: int) -> tuple[bool, float]:
    """Whether a trace whose energy is `rise` higher is accepted, and the next temperature (Eq. 5)."""
    if rise <= 0:
        return True, max(temperature - 1, 0.0)
    return math.exp(-rise / temperature) > 0.5, max(temperature - 0.2 * rise * iterations / temperature, 0.0)


def anneal(
    cloud: Cloud, types: np.ndarray, chain: np.ndarray, recipe: Recipe, rng: np.random.Generator
) -> tuple[np.ndarray, list[AnnealingStep]]:
    """The last accepted trace (L, 3), and the steps to it. The first step is the cloud's centre."""
    unfixed = int(np.count_nonzero(cloud.spread > UNFIXED))
    iterations = min(max(1000 // unfixed, 20), 100) if unfixed else 0
    ca, temperature, current = cloud.centre, float(iterations), energy(cloud.centre, types, chain)
    steps = [AnnealingStep(temperature, current, current, count_clashes(ca))]
    while len(steps) <= iterations and temperature > 0:
        trial = resample(ca, cloud.centre, cloud.spread, types, chain, recipe, rng)
        proposed = energy(trial, types, chain)
        accepted, temperature = cool(temperature, proposed - current, iterations)
        if accepted:
            ca, current = trial, proposed
        steps.append(AnnealingStep(temperature, proposed, current, count_clashes(ca)))
    return ca, steps
