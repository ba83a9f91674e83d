"""Derive the MTMG backend's CA potential: python -m hhmodel.training.potential STRUCTURES

u(a, b, R) = -ln[observed / expected], where the expected counts are those of random walks as long as the real chains.
"""

import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from hhmodel.backends.mtmg.grid import BREAK
from hhmodel.backends.mtmg.potential import CLASSES, CUTOFF, KNOTS, STEP, TABLE_FILE
from hhmodel.chemistry import CA, residue_types
from hhmodel.formats.structure import read_structure
from hhmodel.restraints.neighbours import close_pairs

# Mean square step of the walk, Å². Within four residues it is the CA-CA bond's; beyond, the value at which the
# library's potential, pooled over residue types, is flat from 11 Å to the cut-off.
_NEAR_STEP, _FAR_STEP = 3.8**2, 60.0
_PRIOR_PAIRS = 300  # each pair of types borrows this many observations from the pool of all types
_RAREST = np.exp(-7)  # observed over expected, for a distance never seen


def walk_density(steps: np.ndarray, square_step: float) -> np.ndarray:
    """(n, KNOTS) density, per Å, of the distance between the ends of Gaussian walks."""
    r, variance = STEP * np.arange(KNOTS), steps[:, None] * square_step / 3
    return np.sqrt(2 / np.pi) * r**2 * variance**-1.5 * np.exp(-(r**2) / (2 * variance))


def derive(chains: Iterable[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """The table (CLASSES, 20, 20, KNOTS), from the residue types (n,) and CA (n, 3) of each chain."""
    counts, far = np.zeros((CLASSES, 20, 20, KNOTS)), np.zeros(KNOTS)
    for types, ca in chains:
        piece = np.append(0, np.cumsum(np.linalg.norm(np.diff(ca, axis=0), axis=1) > BREAK))
        i, j = close_pairs(ca, CUTOFF + 0.499 * STEP).T
        kind = np.where(piece[i] == piece[j], np.minimum(j - i, CLASSES), CLASSES) - 1
        knot = np.rint(np.linalg.norm(ca[i] - ca[j], axis=1) / STEP).astype(int)
        np.add.at(counts, (kind, types[i], types[j], knot), 1)
        steps = np.arange(CLASSES, len(ca))
        far += (len(ca) - steps) @ walk_density(steps, _FAR_STEP)
    counts[-1] += counts[-1].transpose(1, 0, 2).copy()  # order matters only between near neighbours
    pooled = counts.sum((1, 2), keepdims=True)
    counts += _PRIOR_PAIRS * pooled / pooled.sum(-1, keepdims=True)

    expected = np.empty_like(counts)
    near = STEP * walk_density(np.arange(1, CLASSES), _NEAR_STEP)
    expected[:-1] = counts[:-1].sum(-1, keepdims=True) * near[:, None, None]
    expected[-1] = counts[-1, ..., -1:] * far / far[-1]  # residues are taken not to interact at the cut-off
    energy = -np.log(counts / np.maximum(expected, 1e-300) + _RAREST)
    return energy - energy[..., -1:]


def main(structures: Path) -> None:
    """Rewrite the shipped table from every chain in a folder of coordinate files."""
    files = map(read_structure, sorted(structures.iterdir()))
    chains = (each.part(each.members(name)) for each in files for name in each.chain_ids())
    table = derive((residue_types(chain.sequence), chain.xyz[:, CA]) for chain in chains)
    np.savez_compressed(TABLE_FILE, energy=(np.rint(64 * table) / 64).astype(np.float16))  # rounded, to pack small


if __name__ == "__main__":
    main(Path(sys.argv[1]))
