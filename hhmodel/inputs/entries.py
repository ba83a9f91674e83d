"""One structure entry of an alignment, placed on the residues of its coordinate file."""

import re
from bisect import bisect
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hhmodel.errors import TemplateError
from hhmodel.formats.ids import split_name
from hhmodel.formats.pir import Entry
from hhmodel.formats.rows import codes, is_upper, letters
from hhmodel.formats.structure import LIGAND, WATER, Structure
from hhmodel.records import Hit, Ligand, Origin, Template
from hhmodel.templates.library import Library
from hhmodel.templates.mapping import MIN_RESIDUES, locate, mismatches, positions

_CLEARLY_MORE = 1.1  # a place that explains this many times the residues is preferred to the range given
_NUMBER = re.compile(r"(-?\d{1,9}) ?([A-Za-z]?)")


@dataclass(frozen=True)
class Placed:
    template: Template
    ligands: dict[int, Ligand]  # by column; their chain and number are not set yet
    notes: tuple[str, ...]


def row_from_file(entry: Entry, library: Library) -> str:
    """The amino acids in the entry's range, which a bare '*' stands for."""
    structure, _ = _open(entry, library)
    members = _in_range(entry, structure)
    chain_id = structure.chain_id[structure.rows[members]]
    breaks = np.flatnonzero(chain_id[1:] != chain_id[:-1]) + 1
    return letters(np.insert(codes(structure.part(members).sequence), breaks, ord("/")))


def place_entry(entry: Entry, hit: Hit, length: int, library: Library) -> Placed:
    """Residues that only the entry or only the file has are passed over; one that differs raises TemplateError."""
    structure, path = _open(entry, library)
    file = path.name
    row = codes(entry.row)
    columns = np.flatnonzero(is_upper(row))
    sequence = letters(row[columns])
    index = _locate(sequence, structure, _in_range(entry, structure))
    agreeing = _agreeing(sequence, structure, index)
    if len(sequence) > _CLEARLY_MORE * agreeing:
        # The range may be off, as after renumbering, or the file may have the chains in another order.
        for other in _locate(sequence, structure, np.arange(len(structure.rows))), _by_chain(entry.row, structure):
            if (more := _agreeing(sequence, structure, other)) > _CLEARLY_MORE * agreeing:
                index, agreeing = other, more
    _check(sequence, columns, structure, index, file)

    used = [name.decode() for name in dict.fromkeys(structure.chain_id[structure.rows[index[index >= 0]]].tolist())]
    members = np.concatenate([structure.members(name) for name in used])
    inside = np.full(len(structure.rows) + 1, -1)
    inside[members] = np.arange(len(members))
    position = positions(hit, inside[index[hit.template_start :]], length)
    if (position < 0).all():
        raise TemplateError(f"its aligned residues have no coordinates in {file}")
    template = Template(hit, structure.part(members), position, path, ",".join(used))
    absent = np.count_nonzero(index < 0)
    notes = (f"{absent} residues of {entry.code} have no coordinates in {file}.",) if absent else ()
    ligands = _ligands(entry, hit, columns[index >= 0], structure.rows[index[index >= 0]], structure)
    return Placed(template, ligands, notes)


def _open(entry: Entry, library: Library) -> tuple[Structure, Path]:
    path = library.find(*filter(None, (entry.file, entry.code)))
    return library.read(path, None), path


def _first_chain(entry: Entry) -> str:
    """An entry from FASTA has no fields, but its name may hold the chain."""
    return entry.first_chain.strip("@.") if entry.file or entry.first_chain else split_name(entry.code)[1] or ""


def _in_range(entry: Entry, structure: Structure) -> np.ndarray:
    """Indices into the polymer of the residues in the entry's range. What is open or not found does not narrow it."""
    rows = structure.rows
    chain_id = structure.chain_id[rows]

    def matching(chain: str, residue: str, start: int) -> np.ndarray:
        fits = np.arange(len(rows)) >= start
        if (named := fits & (chain_id == chain.encode())).any():
            fits = named
        if found := _NUMBER.fullmatch(residue):
            here = (structure.number[rows] == int(found[1])) & (structure.insertion[rows] == ord(found[2] or " "))
            if (fits & here).any():
                return np.flatnonzero(fits & here)[:1]
        return np.flatnonzero(fits)

    start = matching(_first_chain(entry), entry.first, 0)[0]
    if re.fullmatch(r"\+\d{1,9}", entry.last):
        end = min(start + max(int(entry.last), 1), len(rows)) - 1
    elif entry.last.upper() == "END":
        end = len(rows) - 1
    else:
        last_chain = entry.last_chain
        is_open = not last_chain.strip("@.") and _first_chain(entry) and entry.row and "/" not in entry.row
        if is_open or (last_chain, entry.last.upper()) == ("@", "LAST"):
            last_chain = chain_id[start].decode()
        end = matching(last_chain, entry.last, start)[-1]
    return np.arange(start, end + 1)


def _locate(sequence: str, structure: Structure, members: np.ndarray) -> np.ndarray:
    index = locate(sequence, structure.part(members), structure.modified[members])
    return np.where(index >= 0, members[index], -1)


def _by_chain(row: str, structure: Structure) -> np.ndarray:
    """Locate each of a row's chains in the best chain of the file that is still free."""
    free = [structure.members(name) for name in structure.chain_ids()]
    pieces = []
    for segment in re.sub(r"[^A-Z/]", "", row).split("/"):
        pieces.append(np.full(len(segment), -1))
        if segment and free:
            options = [_locate(segment, structure, members) for members in free]
            best = int(np.argmax([_agreeing(segment, structure, index) for index in options]))
            pieces[-1] = options[best]
            del free[best]
    return np.concatenate(pieces)


def _agreeing(sequence: str, structure: Structure, index: np.ndarray) -> int:
    return int(np.count_nonzero(index >= 0)) - len(mismatches(sequence, structure.polymer, index))


def _check(sequence: str, columns: np.ndarray, structure: Structure, index: np.ndarray, file: str) -> None:
    if _agreeing(sequence, structure, index) < min(MIN_RESIDUES, len(sequence)):
        found = structure.polymer.sequence
        raise TemplateError(f"its sequence ({sequence[:12]}...) is not that of {file} ({found[:12]}...)")
    for i in mismatches(sequence, structure.polymer, index):
        row = structure.rows[index[i]]
        if not structure.modified[index[i]]:  # a modified residue may go by any letter
            raise TemplateError(
                f"residue {i + 1} (column {columns[i] + 1}) is {sequence[i]}, but {file} has "
                f"{chr(structure.letter[row])} ({structure.describe(row)}); correct the alignment"
            )


def _ligands(entry: Entry, hit: Hit, columns: np.ndarray, rows: np.ndarray, structure: Structure) -> dict[int, Ligand]:
    """Each '.' or 'w' is the file's next unused group of that kind, after the amino acid that precedes it."""
    ligands = {}
    for kind in (LIGAND, WATER):
        free = np.flatnonzero(structure.letter == kind).tolist()
        for column in np.flatnonzero(codes(entry.row) == kind).tolist():
            before = np.searchsorted(columns, column)
            previous = rows[before - 1] if before else -1
            if kind == LIGAND and _is_passed_over(structure, previous + 1 if before else rows[0] - 1, rows):
                continue
            if not free:
                what = "waters" if kind == WATER else "ligands"
                raise TemplateError(f"column {column + 1} has a '{chr(kind)}', but the file has no more {what}")
            ligands[column] = _ligand(structure, free.pop(bisect(free, previous) % len(free)), hit)
    return ligands


def _is_passed_over(structure: Structure, row: int, used: np.ndarray) -> bool:
    """Whether this is a modified amino acid for which the entry has no letter, so that a '.' stands for it."""
    return row in structure.rows[structure.modified] and row not in used


def _ligand(structure: Structure, row: int, hit: Hit) -> Ligand:
    atoms = structure.hetero[slice(*np.searchsorted(structure.hetero["row"], [row, row + 1]))]
    atoms = atoms[np.sort(np.unique(atoms["name"], return_index=True)[1])]  # the first of alternative locations
    if not len(atoms):
        raise TemplateError(f"{structure.describe(row)} has no heavy atoms to copy")
    names, elements = (tuple(value.decode() for value in atoms[field].tolist()) for field in ("name", "element"))
    origin = Origin(hit.number, hit.name, structure.label(row))
    return Ligand(structure.name[row].decode(), names, elements, np.array(atoms["xyz"]), origin, 0, 0)
