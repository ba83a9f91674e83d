"""The bonds that a file must spell out, since no reader knows them from residue names. They come from geometry."""

from collections.abc import Sequence
from functools import cache

import gemmi
import numpy as np

from hhmodel.chemistry import ATOM_NAMES, SLOTS, residue_types
from hhmodel.records import Model
from hhmodel.restraints.neighbours import close_pairs

# Å beyond the sum of two covalent radii. Between residues there is less, so that an overlap does not pass for a bond.
_WITHIN_RESIDUE, _BETWEEN_RESIDUES, _TO_METAL = 0.4, 0.3, 0.6
_LONGEST = 3.1  # Å: potassium to oxygen
_DONORS = ("N", "O", "S", "SE", "F", "CL", "BR", "I")


@cache
def is_metal(element: str) -> bool:
    """Whether this symbol, in any letter case, is a metal's."""
    return gemmi.Element(element).is_metal


@cache
def _radius(element: str) -> float:
    return gemmi.Element(element).covalent_r


def ligand_bonds(model: Model) -> np.ndarray:
    """(n, 2) flat atom indices of the bonds within the model's ligands, and from them to anything else."""
    types = residue_types(model.query.sequence)
    elements = [name[0] for kind in types for name in (*ATOM_NAMES[kind], *"C" * SLOTS)[:SLOTS]]
    elements += [element for ligand in model.ligands for element in ligand.elements]
    sizes = [SLOTS] * len(types) + [len(ligand.xyz) for ligand in model.ligands]
    residue = np.repeat(np.arange(len(sizes)), sizes)
    return find_bonds(model.flat_xyz(), elements, residue, residue >= len(types))


def find_bonds(
    xyz: np.ndarray, elements: Sequence[str] | np.ndarray, residue: np.ndarray, wanted: np.ndarray
) -> np.ndarray:
    """(n, 2) covalent and metal bonds that have at least one `wanted` atom. `residue` tells the atoms' groups apart."""
    pairs = close_pairs(np.ascontiguousarray(xyz, float), _LONGEST)
    pairs = np.sort(pairs[wanted[pairs].any(1)], axis=1)
    symbols, kind = np.unique(np.char.upper(np.array(elements, str)), return_inverse=True)
    kind = kind[pairs]
    metal = np.array([is_metal(symbol) for symbol in symbols.tolist()], bool)[kind]
    ideal = np.array([_radius(symbol) for symbol in symbols.tolist()])[kind].sum(1)
    length = np.linalg.norm(xyz[pairs[:, 0]] - xyz[pairs[:, 1]], axis=1)
    same = residue[pairs[:, 0]] == residue[pairs[:, 1]]
    coordinated = metal.any(1) & np.isin(symbols, _DONORS)[kind].any(1) & (length < ideal + _TO_METAL)
    covalent = length < ideal + np.where(same, _WITHIN_RESIDUE, _BETWEEN_RESIDUES)
    covalent &= (length > 0.75 * ideal) & np.where(same, ~metal.all(1), ~metal.any(1))
    pairs = pairs[coordinated | covalent]
    return pairs[np.lexsort(pairs.T[::-1])]
