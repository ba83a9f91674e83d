"""One structure entry of an alignment, placed on the residues of its coordinate file."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hhmodel.errors import TemplateError
from hhmodel.formats.ids import split_name
from hhmodel.formats.pir import Entry
from hhmodel.formats.rows import codes, is_upper, letters
from hhmodel.formats.structure import LIGAND, WATER, Structure
from hhmodel.formats.text import stem
from hhmodel.inputs.groups import Scope, find_groups
from hhmodel.records import Hit, Template
from hhmodel.templates.library import Library, is_structure_name
from hhmodel.templates.mapping import MIN_IDENTITY, MIN_RESIDUES, locate, mismatches, other_chain_note, positions

_CLEARLY_MORE = 1.1  # a place that explains this many times the residues is preferred to the range given
_SAME_PROTEIN = 0.5  # of the shorter of a row and a chain agree, at least
_NUMBER = re.compile(r"(-?\d{1,9}) ?([A-Za-z]?)")


@dataclass(frozen=True)
class Located:
    """An entry's columns, as residues of its file."""

    structure: Structure
    path: Path
    rows: np.ndarray  # (columns,) the structure's row for each amino acid, '.' and 'w'; -1 for gaps and the unobserved
    notes: tuple[str, ...]

    def is_amino_acid(self, column: int) -> bool:
        """Whether the file has an amino acid for this column, even if the entry has a '.' there."""
        return self.rows[column] >= 0 and self.structure.letter[self.rows[column]] not in (LIGAND, WATER)

    def template(self, hit: Hit, row: str, length: int) -> Template:
        """The template for a query of this length. `row` is the entry's, as the hit was made from it."""
        structure = self.structure
        rows = self.rows[is_upper(codes(row))]
        used = [name.decode() for name in dict.fromkeys(structure.chain_id[rows[rows >= 0]].tolist())]
        members = np.concatenate([structure.members(name) for name in used])
        inside = np.full(len(structure.letter) + 1, -1)
        inside[structure.rows[members]] = np.arange(len(members))
        position = positions(hit, inside[rows[hit.template_start :]], length)
        if (position < 0).all():
            raise TemplateError(f"its aligned residues have no coordinates in {self.path.name}")
        return Template(hit, structure.part(members), position, self.path, ",".join(used))


def row_from_file(entry: Entry, library: Library) -> str:
    """The amino acids in the entry's range, which a bare '*' stands for."""
    structure = library.read(_find(entry, library), None)
    members = _in_range(entry, structure)
    chain_id = structure.chain_id[structure.rows[members]]
    breaks = np.flatnonzero(chain_id[1:] != chain_id[:-1]) + 1
    return letters(np.insert(codes(structure.part(members).sequence), breaks, ord("/")))


def locate_entry(entry: Entry, library: Library) -> Located:
    """Residues that only the entry or only the file has are passed over; one that differs raises TemplateError."""
    path = _find(entry, library)
    structure, notes = library.read(path, None), _other_file(entry, path, library)
    columns = np.flatnonzero(is_upper(codes(entry.row)))
    sequence = letters(codes(entry.row)[columns])
    rows, chains = np.full(len(entry.row), -1), _chains_in_range(entry, structure)
    if sequence:
        index = _place(entry, sequence, structure)
        _check(sequence, columns, structure, index, path.name)
        rows[columns] = np.where(index >= 0, structure.rows[index], -1)
        if absent := np.count_nonzero(index < 0):
            notes.append(f"{absent} residues of {entry.code} have no coordinates in {path.name}.")
    used = set(structure.chain_id[rows[rows >= 0]].tolist())
    named = _first_chain(entry)
    if named and used - {b""} and named.encode() not in used and (named.encode() not in chains or used - chains):
        notes.append(other_chain_note(entry.code, named, b", ".join(sorted(used)).decode(), path))

    ends = (entry.first, _first_chain(entry)), (entry.last, entry.last_chain or _first_chain(entry))
    scope = Scope(frozenset(chains | used), *(_named_group(structure, *end) for end in ends))
    proteins = set(structure.chain_id[structure.rows].tolist())
    for column, row in find_groups(entry.row, rows, scope, structure).items():
        rows[column] = row
        if entry.row[column] == "." and structure.chain_id[row] in proteins - scope.chains:
            notes.append(
                f"The '.' in column {column + 1} of {entry.code} is {structure.describe(row)}, out of its range."
            )
    return Located(structure, path, rows, tuple(notes))


def _find(entry: Entry, library: Library) -> Path:
    return library.find(*filter(None, (entry.file, entry.code)))


def _other_file(entry: Entry, path: Path, library: Library) -> list[str]:
    """A note if the file is not the one named, which may have been an edited copy. An id names any copy."""
    name = entry.file.strip(".") and entry.file
    named, found = split_name(name or entry.code)[0], split_name(stem(path))[0]
    if is_structure_name(name) or (re.search(r"[/\\]", name) and not named):
        same = library.find_named(name) == path
    else:
        same = named == found if named and found else not name or named is not None or library.find_local(name) == path
    return [] if same else [f"{name or entry.code} was not found, so {entry.code} is taken from {path}."]


def _place(entry: Entry, sequence: str, structure: Structure) -> np.ndarray:
    """Index into the polymer of each of the entry's amino acids, or -1. A named chain is kept if it can be."""
    in_range = _in_range(entry, structure)
    index = _locate(sequence, structure, in_range)
    agreeing = _agreeing(sequence, structure, index)
    if agreeing == len(sequence):
        return index
    # The numbers may be off, as after renumbering.
    chain_id = structure.chain_id[structure.rows]
    members = np.flatnonzero(np.isin(chain_id, chain_id[in_range]))
    other = _locate(sequence, structure, members)
    more = _agreeing(sequence, structure, other)
    if more > _CLEARLY_MORE * agreeing or more - agreeing >= max((other >= 0).sum() - (index >= 0).sum(), 1):
        index, agreeing = other, more
    # The file may have the chains in another order, or under other names.
    is_named = _first_chain(entry).encode() in chain_id and bool(_first_chain(entry))
    is_same = agreeing >= max(_SAME_PROTEIN * min(len(sequence), len(members)), MIN_IDENTITY * (index >= 0).sum())
    has_enough = len(set(chain_id[members].tolist())) >= len(re.findall(r"[A-Z][^/]*", entry.row))
    everything = np.arange(len(chain_id))
    for allowed in (members,) if is_named and is_same and has_enough else (members, everything):
        if len(sequence) > _CLEARLY_MORE * agreeing:
            for other in _locate(sequence, structure, allowed), _by_chain(entry.row, structure, allowed):
                if (more := _agreeing(sequence, structure, other)) > _CLEARLY_MORE * agreeing:
                    index, agreeing = other, more
    return index


def _chains_in_range(entry: Entry, structure: Structure) -> set[bytes]:
    """The chains of any kind from the entry's first to its last, in the order in which the file brings them up."""
    order = list(dict.fromkeys(structure.chain_id.tolist()))
    proteins = structure.chain_id[structure.rows[_in_range(entry, structure)]]
    first, last = _first_chain(entry).encode(), entry.last_chain.encode()
    start = order.index(first) if first and first in order else 0
    if last and last in order:
        return {*order[start : order.index(last) + 1], order[start], last}
    is_open = entry.last.upper() == "END" or ("/" in entry.row and last != b"@")
    return set(order[start : None if is_open else max(order.index(proteins[-1]), start) + 1])


def _named_group(structure: Structure, residue: str, chain: str) -> int:
    """The row of the ligand or water at which a range starts or ends; -1 if it names an amino acid, or nothing."""
    if not (found := _NUMBER.fullmatch(residue)):
        return -1
    here = (structure.number == int(found[1])) & (structure.insertion == ord(found[2] or " "))
    if chain.strip("@."):
        here &= structure.chain_id == chain.encode()
    return int(here.argmax()) if here.any() and not here[structure.rows].any() else -1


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


def _by_chain(row: str, structure: Structure, allowed: np.ndarray) -> np.ndarray:
    """Locate each of a row's chains in the best chain among the `allowed` amino acids that is still free."""
    free = [members for members in map(structure.members, structure.chain_ids()) if members[0] in allowed]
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
