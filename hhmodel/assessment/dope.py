"""DOPE, the atomic distance potential of Shen and Sali (Protein Science 15:2507, 2006), with a table of our own."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from hhmodel.chemistry import ATOM_NAMES, CA, HAS_ATOM, RESIDUE_NAMES, SLOTS
from hhmodel.data import TABLES
from hhmodel.restraints.compiled import kernel

TABLE_FILE = TABLES / "dope.npz"
CUTOFF = 15.0  # Å, the paper's
FINE_BINS, BINS = 120, 30  # of 0.125 Å for DOPE-HR, and of the paper's 0.5 Å
HIGHEST = 10.0  # kT, at distances that are never seen
STORED_STEP, STORED_LOWEST = 0.06, -5.3  # kT: a byte of the file holds (energy - lowest) / step, and 255 is HIGHEST

# Atoms that only their names tell apart share a type, which leaves the paper's 158.
_TWINS = {"ASP": "OD2", "GLU": "OE2", "ARG": "NH2", "LEU": "CD2", "VAL": "CG2", "PHE": "CD2 CE2", "TYR": "CD2 CE2"}
_NAMED = [
    (residue, name[:-1] + "1" if name in _TWINS.get(residue, "").split() else name)
    for residue, names in zip(RESIDUE_NAMES, ATOM_NAMES, strict=True)
    for name in names
]
_DISTINCT = {key: index for index, key in enumerate(dict.fromkeys(_NAMED))}
KINDS = len(_DISTINCT)
KIND = np.full((len(RESIDUE_NAMES), SLOTS), -1)  # (20, 14) the type of each atom
KIND[HAS_ATOM] = [_DISTINCT[key] for key in _NAMED]


@dataclass(frozen=True)
class Energies:
    """Each of L residues' part in the score. A pair of atoms gives half of its energy to either residue."""

    energy: np.ndarray  # (L,) kT; the sum is the score, and lower is better
    pairs: np.ndarray  # (L,) pairs within the cutoff that the residue has an atom in


def dope(
    types: np.ndarray, xyz: np.ndarray, selected: np.ndarray | None = None, high_resolution: bool = False
) -> Energies:
    """The energies of (L,) residue types with (L, 14, 3) atoms, NaN where absent. Pairs within a residue do not count.

    With (L, 14) `selected`, only those pairs count that have a selected atom.
    """
    kind, xyz, neighbours = typed_atoms(types, xyz)
    chosen = np.ones(kind.shape, bool) if selected is None else np.ascontiguousarray(selected)
    return Energies(*_sum_pairs(kind, xyz, chosen, neighbours, _table(high_resolution)))


def z_score(types: np.ndarray, score: float) -> float:
    """How many standard deviations a score lies above that of crystal structures of the same size and composition."""
    with np.load(TABLE_FILE) as stored:
        return float((score - composition(types) @ stored["expected"]) / (stored["spread"] * len(types)))


def composition(types: np.ndarray) -> np.ndarray:
    """What a native's score is predicted from: the count of each amino acid, and the surface, where pairs are lost."""
    return np.append(np.bincount(types, minlength=len(RESIDUE_NAMES)), len(types) ** (2 / 3))


def typed_atoms(types: np.ndarray, xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(L, 14) types, -1 where absent; the coordinates; and (n, 2) residues that may have atoms within the cutoff."""
    from scipy.spatial import KDTree

    xyz = np.ascontiguousarray(xyz, np.float32)
    kind = np.where(np.isnan(xyz[..., 0]), -1, KIND[types])
    centre = xyz[np.arange(len(xyz)), np.where(kind[:, CA] >= 0, CA, (kind >= 0).argmax(1))]
    reach = np.where(kind >= 0, np.linalg.norm(xyz - centre[:, None], axis=2), 0).max(1, initial=0)
    present = np.flatnonzero((kind >= 0).any(1))
    pairs = present[KDTree(centre[present]).query_pairs(CUTOFF + 2 * reach.max(initial=0), output_type="ndarray")]
    apart = np.linalg.norm(centre[pairs[:, 0]] - centre[pairs[:, 1]], axis=1)
    return kind, xyz, pairs[apart < CUTOFF + reach[pairs].sum(1)]


@cache
def _table(high_resolution: bool) -> np.ndarray:
    """(158, 158, bins) kT at the bins' centres. A wide bin is the mean of its narrow ones' odds, by their volume."""
    with np.load(TABLE_FILE) as stored:
        energy = (STORED_LOWEST + STORED_STEP * stored["energy"]).astype(np.float32)
    if not high_resolution:
        volume = np.diff(np.arange(FINE_BINS + 1.0) ** 3).reshape(BINS, -1)
        energy = -np.log((np.exp(-energy).reshape(-1, *volume.shape) * volume).sum(2) / volume.sum(1))
    table = np.empty((KINDS, KINDS, energy.shape[1]), np.float32)
    first, second = np.triu_indices(KINDS)
    table[first, second] = table[second, first] = energy
    return table


@kernel
def _sum_pairs(
    kind: np.ndarray, xyz: np.ndarray, chosen: np.ndarray, neighbours: np.ndarray, table: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    energy, pairs, bins = np.zeros(len(kind)), np.zeros(len(kind), np.int64), table.shape[2]
    for n in range(len(neighbours)):
        i, j = neighbours[n, 0], neighbours[n, 1]
        total, count = 0.0, 0
        for a in range(SLOTS):
            for b in range(SLOTS if kind[i, a] >= 0 else 0):
                if kind[j, b] < 0 or not (chosen[i, a] or chosen[j, b]):
                    continue
                x, y, z = xyz[i, a, 0] - xyz[j, b, 0], xyz[i, a, 1] - xyz[j, b, 1], xyz[i, a, 2] - xyz[j, b, 2]
                squared = x * x + y * y + z * z
                if squared < CUTOFF * CUTOFF:
                    place = min(max(np.sqrt(squared) * (bins / CUTOFF) - 0.5, 0.0), bins - 1.0)
                    k = min(int(place), bins - 2)
                    low = table[kind[i, a], kind[j, b], k]
                    total += low + (place - k) * (table[kind[i, a], kind[j, b], k + 1] - low)
                    count += 1
        energy[i] += total / 2
        energy[j] += total / 2
        pairs[i] += count
        pairs[j] += count
    return energy, pairs
