"""Which atoms may not overlap, and how close they may come."""

import math
from typing import NamedTuple

import numpy as np

from hhmodel.backends.native.tables import BOND_STEPS
from hhmodel.chemistry import AMINO_ACIDS, ATOM_NAMES, CA, CB, SLOTS, C, N
from hhmodel.restraints.compiled import inner, kernel
from hhmodel.restraints.neighbours import grid_pairs
from hhmodel.restraints.vectors import distance, point

# Å; atoms repel from the sum of theirs inwards. About the van der Waals radii, with room for C's hydrogens.
RADII = {"C": 1.8, "N": 1.52, "O": 1.42, "S": 1.78}
_CARBONYL, _ALPHA = 1.6, 1.75  # carbons with fewer hydrogens come closer
HYDROGEN_BOND = 2.7  # Å between two polar atoms: the short end of the usual 2.7 to 3.2
LONGEST_CONTACT = 2 * max(RADII.values())
_LOCAL_RELIEF = 0.2  # Å off the contact of atoms four bonds apart, which common torsions bring that close
_ARG = AMINO_ACIDS.index("R")  # the one side chain that can fold back on itself
_CELLS = 32  # along each axis of the grid that finds the surroundings of the wanted atoms

_ELEMENTS = np.array([[name[0] for name in names] + ["C"] * (SLOTS - len(names)) for names in ATOM_NAMES])
RESIDUE_RADII = np.vectorize(RADII.get)(_ELEMENTS)  # (20, 14)
RESIDUE_RADII[:, C], RESIDUE_RADII[:, CA] = _CARBONYL, _ALPHA
RESIDUE_POLAR = np.isin(_ELEMENTS, ["N", "O"])


class Spheres(NamedTuple):
    """The n atoms of a model as soft spheres. Each ligand counts as one residue, numbered after the amino acids."""

    radius: np.ndarray  # (n,) Å
    polar: np.ndarray  # (n,) bool
    residue: np.ndarray  # (n,) int64
    slot: np.ndarray  # (n,) int64
    types: np.ndarray  # (L,) int64
    chain: np.ndarray  # (L,) int64
    bridged: np.ndarray  # (L,) int64 partner in a disulfide, or -1

    def near(self, xyz: np.ndarray, wanted: np.ndarray, margin: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Pairs (P, 2) within `margin` of touching, each with a wanted atom first; their contact and real distances."""
        around = _around(xyz, wanted, self.radius, LONGEST_CONTACT + margin)
        pairs = around.take(grid_pairs(xyz.take(around, 0), LONGEST_CONTACT + margin))
        count, lengths = _keep_contacts(self, xyz, pairs, wanted, margin, BOND_STEPS)
        return pairs[:count], lengths[0, :count], lengths[1, :count]


@kernel
def _around(xyz: np.ndarray, wanted: np.ndarray, radius: np.ndarray, reach: float) -> np.ndarray:
    """The spheres in or beside a cell of a coarse grid that holds a wanted one. The grid wraps around."""
    cells, taken = np.full((len(xyz), 3), -1, np.int8), np.zeros((_CELLS, _CELLS, _CELLS), np.uint8)
    for atom in range(len(xyz)):
        if radius[atom] >= 0 and abs(xyz[atom, 0] + xyz[atom, 1] + xyz[atom, 2]) < 1e9:
            for axis in range(3):
                cells[atom, axis] = math.floor(xyz[atom, axis] / reach) % _CELLS
            x, y, z = cells[atom, 0], cells[atom, 1], cells[atom, 2]
            if wanted[atom] and taken[x, y, z] < 2:
                for shift in range(27):
                    i, j, k = (
                        (x + shift // 9 - 1) % _CELLS,
                        (y + shift // 3 % 3 - 1) % _CELLS,
                        (z + shift % 3 - 1) % _CELLS,
                    )
                    taken[i, j, k] |= 1
                taken[x, y, z] = 3
    around, count = np.empty(len(xyz), np.int64), 0
    for atom in range(len(xyz)):
        around[count] = atom
        count += cells[atom, 0] >= 0 and taken[cells[atom, 0], cells[atom, 1], cells[atom, 2]] > 0
    return around[:count]


@inner
def contact_distance(radius: np.ndarray, polar: np.ndarray, a: int, b: int) -> float:
    """The distance in Å below which two atoms overlap."""
    return min(radius[a] + radius[b], HYDROGEN_BOND) if polar[a] and polar[b] else radius[a] + radius[b]


@kernel
def _keep_contacts(
    spheres: Spheres, xyz: np.ndarray, pairs: np.ndarray, wanted: np.ndarray, margin: float, bond_steps: np.ndarray
) -> tuple[int, np.ndarray]:
    """Move the pairs that are over three bonds apart to the front, and count them."""
    radius, polar, residue, slot, types, chain, bridged = spheres
    count, lengths = 0, np.empty((2, len(pairs)))
    for p in range(len(pairs)):
        a, b = pairs[p, 0], pairs[p, 1]
        if not (wanted[a] or wanted[b]):
            continue
        if residue[a] > residue[b]:
            a, b = b, a
        i, j, steps = residue[a], residue[b], 99
        if j >= len(types):
            steps = 0 if i == j else 99
        elif i == j:
            steps = bond_steps[types[i], slot[a], slot[b]] if min(slot[a], slot[b]) <= CB or types[i] == _ARG else 0
        elif bridged[i] == j and min(slot[a], slot[b]) >= CB:
            steps = 0
        elif i + 1 == j and chain[i] == chain[j]:
            steps = bond_steps[types[i], slot[a], C] + 1 + bond_steps[types[j], N, slot[b]]
        contact = contact_distance(radius, polar, a, b) - (_LOCAL_RELIEF if steps == 4 else 0.0)
        apart = distance(point(xyz, a), point(xyz, b))
        if steps > 3 and apart < contact + margin:
            pairs[count, 0], pairs[count, 1] = (a, b) if wanted[a] else (b, a)
            lengths[0, count], lengths[1, count] = contact, apart
            count += 1
    return count, lengths
