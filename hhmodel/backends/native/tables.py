"""What the builder knows about amino acids: their bonds, and the tables that training/tables.py derives."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from hhmodel.chemistry import AMINO_ACIDS, ATOM_NAMES, GLY, PARENT, PRO, RESIDUE_NAMES, RING_BONDS, SLOTS
from hhmodel.data import TABLES

TABLE_FILE = TABLES / "stereochemistry.npz"
ROTAMERS = 36  # at most, per residue type
RAMA_BINS, RAMA_CLASSES = 48, 5


def _bond_steps() -> np.ndarray:
    steps = np.full((20, SLOTS, SLOTS), 99)
    for kind, names in enumerate(ATOM_NAMES):
        rings = [tuple(map(names.index, bond.split())) for bond in RING_BONDS.get(RESIDUE_NAMES[kind], [])]
        for a, b in [*enumerate(PARENT[kind, : len(names)]), *rings]:
            steps[kind, a, b] = steps[kind, b, a] = 1
    steps[:, np.arange(SLOTS), np.arange(SLOTS)] = 0
    for via in range(SLOTS):
        steps = np.minimum(steps, steps[:, :, via, None] + steps[:, None, via])
    return steps


BOND_STEPS = _bond_steps()  # (20, 14, 14) bonds between two atoms of one residue


def rama_classes(types: np.ndarray) -> np.ndarray:
    """0 general, 1 Gly, 2 Pro, 3 before Pro, 4 Ile and Val."""
    branched = (types == AMINO_ACIDS.index("I")) | (types == AMINO_ACIDS.index("V"))
    classes = 4 * branched
    classes[:-1][types[1:] == PRO] = 3
    classes[types == PRO], classes[types == GLY] = 2, 1
    return classes


@dataclass(frozen=True)
class Tables:
    """Geometry and torsion statistics of the twenty amino acids."""

    distances: np.ndarray  # (20, 14, 14) median Å between atoms of one residue
    volumes: np.ndarray  # (n, 6) type, four slots, and their signed volume in Å³: 0 if flat
    anchors: np.ndarray  # (20, 14, 4) three slots that an atom is placed from, and the χ that turns it or -1
    internal: np.ndarray  # (20, 14, 3) its bond length, angle, and dihedral less that χ
    rotamer_bins: np.ndarray  # (20, R, 4, 6) bool: the bins of each χ that the rotamer stands for
    rotamer_chi: np.ndarray  # (20, R, 4) radians
    rotamer_spread: np.ndarray  # (20, R, 4) radians
    rotamer_frequency: np.ndarray  # (20, R); 0 in unused rows
    rama_levels: np.ndarray  # (5, 48, 48) share of residues in less dense cells of φ and ψ, from -π


@cache
def tables() -> Tables:
    """The tables that ship."""
    with np.load(TABLE_FILE) as stored:
        return Tables(**stored)
