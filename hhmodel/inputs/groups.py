"""Which residue of a coordinate file each '.' and 'w' of an alignment stands for, and its copy for the target."""

import re
from bisect import bisect
from dataclasses import dataclass

import numpy as np

from hhmodel.chemistry import CA, CB, C, N
from hhmodel.errors import TemplateError
from hhmodel.formats.structure import LIGAND, WATER, Structure
from hhmodel.records import Hit, Ligand, Origin


@dataclass(frozen=True)
class Scope:
    """What an entry's range says about groups."""

    chains: frozenset[bytes]  # from its first chain to its last, and those that hold its amino acids
    first: int = -1  # the row of the group that it starts at, if it does
    last: int = -1  # and ends at


def find_groups(row: str, placed: np.ndarray, scope: Scope, structure: Structure) -> dict[int, int]:
    """The file's row for each column that has a '.' or a 'w'. `placed` has it for each amino acid's column, or is -1.

    Files list a chain's ligands right after it, or after all chains, so file order alone does not say whose they are.
    """
    groups: dict[int, int] = {}
    for kind in (LIGAND, WATER):
        if chr(kind) not in row:
            continue
        free = np.flatnonzero(structure.letter == kind)
        free = free[[not _is_in_protein(structure, each) for each in free.tolist()]] if kind == LIGAND else free
        for segment in re.finditer(r"[^/]+", row):
            columns = [column for column in range(*segment.span()) if row[column] == chr(kind)]
            residues = segment.start() + np.flatnonzero(placed[slice(*segment.span())] >= 0)
            own = set(structure.chain_id[placed[residues]].tolist())
            tiers = _tiers(free, own, scope, structure)
            if kind == LIGAND and len(residues):
                groups |= _within_protein(columns, residues, placed, len(tiers[0]), scope, structure)
                columns = [column for column in columns if column not in groups]
            if not columns:
                continue
            pool = next((tier for tier in tiers if len(tier) >= len(columns)), None)
            if pool is None:
                what = "waters" if kind == WATER else "ligands"
                raise TemplateError(
                    f"column {columns[len(free)] + 1} has a '{chr(kind)}', but the file has no more {what}"
                )
            if scope.last in pool and columns[-1] == row.rindex(chr(kind)):
                groups[columns.pop()] = pool.pop(pool.index(scope.last))
            for column in columns:
                previous = placed[:column].max(initial=scope.first - 1)
                groups[column] = pool.pop(bisect(pool, previous) % len(pool))
            free = free[~np.isin(free, list(groups.values()))]
    return groups


def _tiers(free: np.ndarray, own: set[bytes], scope: Scope, structure: Structure) -> list[list[int]]:
    """Ever wider choices: the chain's own groups, the range's, those of chains without a protein too, and all."""
    chain = structure.chain_id[free]
    spanned = np.isin(chain, list(scope.chains))
    ranged = (free >= scope.first) & ((free <= scope.last) | (scope.last < 0))
    is_own, unowned = np.isin(chain, list(own)), ~np.isin(chain, structure.chain_id[structure.rows])
    masks = is_own & ranged, spanned & ranged, is_own, spanned, spanned | unowned, np.ones_like(spanned)
    return [free[mask].tolist() for mask in masks]


def _is_in_protein(structure: Structure, row: int) -> bool:
    """Whether a group is a cap, or a link in a chain of amino acids."""
    return any(other in structure.rows and structure.is_linked(min(row, other)) for other in (row - 1, row + 1))


def _within_protein(
    columns: list[int], residues: np.ndarray, placed: np.ndarray, ligands: int, scope: Scope, structure: Structure
) -> dict[int, int]:
    """The dots that stand for a part of the chain itself: a modified amino acid, a chromophore or a cap.

    A cap that the row leaves out does not take the dot of one of the chain's `ligands`.
    """
    found: dict[int, int] = {}
    leading = [column for column in columns if column < residues[0]]
    for column in [*leading[::-1], *columns[len(leading) :]]:
        step, neighbour = (-1, residues[0]) if column < residues[0] else (1, residues[bisect(residues, column) - 1])
        row = int(placed[neighbour]) + step
        while row in found.values():
            row += step
        if not 0 <= row < len(structure.letter) or row in placed:
            continue
        if structure.chain_id[row] != structure.chain_id[placed[neighbour]]:
            continue
        wanted = column < residues[-1] or row == scope.last or len(columns) - len(found) > ligands
        if row in structure.rows[structure.modified] or (wanted and _is_in_protein(structure, row)):
            found[column] = row
    return found


def stand_in_letter(structure: Structure, row: int) -> str:
    """What to build under a modified amino acid: X, which ends at an L-amino acid's CB, or G if it has no such CB."""
    n, ca, c, cb = structure.polymer.xyz[np.searchsorted(structure.rows, row), [N, CA, C, CB]]
    return "X" if np.cross(n - ca, c - ca) @ (cb - ca) > 0 else "G"


def copy_group(structure: Structure, row: int, hit: Hit) -> Ligand:
    """A group's heavy atoms; of a modified amino acid, those that its stand-in lacks. Its place is not set yet."""
    atoms, name = structure.atoms(row), structure.name[row].decode()
    if structure.letter[row] not in (LIGAND, WATER):
        built = [b"N", b"CA", b"C", b"O", b"OXT", *[b"CB"] * (stand_in_letter(structure, row) == "X")]
        atoms = atoms[~np.isin(atoms["name"], built)]
    if not len(atoms):
        raise TemplateError(f"{structure.describe(row)} has no heavy atoms to copy")
    names, elements = (tuple(value.decode() for value in atoms[field].tolist()) for field in ("name", "element"))
    if structure.letter[row] == WATER and len(names) == 1:
        name, names = "HOH", ("O",)
    origin = Origin(hit.number, hit.name, structure.label(row))
    return Ligand(name, names, elements, np.array(atoms["xyz"]), origin, 0, 0, polymer=structure.in_polymer(row))
