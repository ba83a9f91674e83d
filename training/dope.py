"""Derive the DOPE table by Shen and Sali's formula: python -m hhmodel.training.dope STRUCTURES"""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hhmodel.assessment import dope
from hhmodel.chemistry import HAS_ATOM, SLOTS, residue_types
from hhmodel.formats.structure import read_structure
from hhmodel.records import Chain
from hhmodel.restraints.compiled import kernel

WORST_RESOLUTION = 2.0  # Å; the paper took 1.8, from a larger archive than our library
SHORTEST = 40  # residues; the sphere of a smaller chain is hardly wider than the cutoff
LEAST_COMPLETE = 0.97  # share of the heavy atoms
CLOSEST = 1.0  # Å; a chain with two atoms nearer than this has overlaid conformations
_EDGES = np.linspace(0, dope.CUTOFF, dope.FINE_BINS + 1)
_LAST_ANGSTROM = slice(-round(dope.FINE_BINS / dope.CUTOFF), None)


def sphere_shares(radius: float) -> np.ndarray:
    """The reference state: of the pairs of random points in a sphere that lie within the cutoff, each bin's share."""
    x = np.minimum(_EDGES / radius, 2)
    below = x**3 - 9 / 16 * x**4 + x**6 / 32  # the integral of 3 x² (x - 2)² (x + 4) / 16
    return np.diff(below) / below[-1]


@kernel
def _observe(kind: np.ndarray, xyz: np.ndarray, neighbours: np.ndarray, weight: np.ndarray, odds: np.ndarray) -> None:
    """Add each pair of atoms to its bin of (158, 158, bins) `odds`, with the bin's weight."""
    for n in range(len(neighbours)):
        i, j = neighbours[n, 0], neighbours[n, 1]
        for a in range(SLOTS):
            for b in range(SLOTS if kind[i, a] >= 0 else 0):
                if kind[j, b] >= 0:
                    x, y, z = xyz[i, a, 0] - xyz[j, b, 0], xyz[i, a, 1] - xyz[j, b, 1], xyz[i, a, 2] - xyz[j, b, 2]
                    k = int(np.sqrt(x * x + y * y + z * z) * (len(weight) / dope.CUTOFF))
                    if k < len(weight):
                        odds[kind[i, a], kind[j, b], k] += weight[k]


def derive(chains: Sequence[Chain]) -> np.ndarray:
    """(pairs of types, bins) kT: -ln of observed over reference density, each chain against its own sphere."""
    odds = np.zeros((dope.KINDS, dope.KINDS, dope.FINE_BINS))
    for chain in chains:
        kind, xyz, neighbours = dope.typed_atoms(residue_types(chain.sequence), chain.xyz)
        radius = np.sqrt(5 / 3 * xyz[kind >= 0].var(0).sum())  # of the sphere with its radius of gyration
        _observe(kind, xyz, neighbours, 1 / sphere_shares(radius), odds)
    odds = (odds + odds.transpose(1, 0, 2))[np.triu_indices(dope.KINDS)]
    # The formula leaves a constant open. It is set so that the energy ends at 0, and has no step at the cutoff.
    odds /= odds[:, _LAST_ANGSTROM].mean(1, keepdims=True)
    # A narrow bin of two rare types may be empty by chance, so it borrows a tenth from its neighbours.
    padded = np.pad(odds, ((0, 0), (1, 1)), "edge")
    odds = 0.9 * odds + 0.05 * (padded[:, :-2] + padded[:, 2:])
    return -np.log(odds.clip(np.exp(-dope.HIGHEST)))


def is_usable(chain: Chain) -> bool:
    """Whether a chain is sharp, whole and free of overlaid atoms."""
    from scipy.spatial import KDTree

    atoms = chain.xyz[~np.isnan(chain.xyz[..., 0])]
    return bool(
        chain.resolution <= WORST_RESOLUTION
        and len(chain.sequence) >= SHORTEST
        and len(atoms) >= LEAST_COMPLETE * HAS_ATOM[residue_types(chain.sequence)].sum()
        and not KDTree(atoms).query_pairs(CLOSEST)
    )


def main(structures: Path) -> None:
    """Rewrite the shipped table from a folder of coordinate files."""
    files = map(read_structure, sorted(structures.iterdir()))
    chains = [chain for file in files for name in file.chain_ids() if is_usable(chain := file.part(file.members(name)))]
    energy = ((derive(chains) - dope.STORED_LOWEST) / dope.STORED_STEP).round().clip(0, 255).astype(np.uint8)
    np.savez(dope.TABLE_FILE, energy=energy)  # the natives are scored with the table as it is stored

    types = [residue_types(chain.sequence) for chain in chains]
    lengths = np.array([len(each) for each in types])
    scores = np.array([dope.dope(each, chain.xyz).energy.sum() for each, chain in zip(types, chains, strict=True)])
    inputs = np.array([dope.composition(each) for each in types]) / lengths[:, None]
    expected = np.linalg.lstsq(inputs, scores / lengths)[0]
    spread = np.std(scores / lengths - inputs @ expected)
    np.savez_compressed(dope.TABLE_FILE, allow_pickle=False, energy=energy, expected=expected, spread=spread)
    print(f"DOPE: {len(chains)} chains; a native's score is expected to within {spread:.1f} a residue")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
