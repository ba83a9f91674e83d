"""From a user's alignment (PIR or aligned FASTA) to candidates."""

import string
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from hhmodel.errors import InputError, TemplateError, TooLargeError
from hhmodel.formats.fasta import parse_fasta
from hhmodel.formats.ids import split_name
from hhmodel.formats.pir import Entry, parse_pir
from hhmodel.formats.rows import check_length, codes, hit_from_rows, is_upper, letters
from hhmodel.formats.structure import LIGAND, WATER
from hhmodel.formats.text import read_text
from hhmodel.inputs.entries import Placed, place_entry, row_from_file
from hhmodel.inputs.kinds import kind_of
from hhmodel.inputs.sequences import read_sequences
from hhmodel.options import Options
from hhmodel.records import Candidates, Hit, Ligand, Query
from hhmodel.templates.library import Library
from hhmodel.templates.names import wanted_hits

__all__ = ["candidates_from_alignment", "candidates_from_entries", "hit_from_rows", "library_for", "read_entries"]

CHAIN_IDS = string.ascii_uppercase + string.ascii_lowercase + string.digits
MAX_ENTRIES = 5000
MAX_TEMPLATES = 200
MAX_COLUMNS = 200_000
_BREAK = ord("/")


def candidates_from_alignment(
    path: Path, options: Options, knowns: Sequence[str] | None = None, hetatm: bool = True, water: bool = True
) -> Candidates:
    """The target and its templates: those named in `knowns`, in that order, or else every structure.

    Without `hetatm` or `water`, as in MODELLER, a target that has ligands or waters is refused.
    """
    library = library_for(path, options)
    entries = read_entries(path, library)
    return candidates_from_entries(entries, path, options, library, knowns, hetatm, water)


def library_for(path: Path, options: Options) -> Library:
    """With no folders given, templates lie beside the alignment or come from the wwPDB."""
    return Library(options.templates or [path.parent], download=not options.templates)


def read_entries(path: Path, library: Library, text: str | None = None) -> list[Entry]:
    """The entries of either format. In FASTA, a sequence is a structure if it has a file, or a PDB id to download."""
    text = text or read_text(path)
    if text.count("\n>") > MAX_ENTRIES:
        raise TooLargeError(
            f"{path}: more than the limit of {MAX_ENTRIES} sequences; keep the target and its templates"
        )
    if kind_of(text, path) == "pir":
        return parse_pir(text, path)
    entries = []
    for record in parse_fasta(text, path):
        known = library.find_local(record.name) or (library.downloader and split_name(record.name)[0])
        entries.append(Entry(record.name, record.row.upper().replace(".", "-"), bool(known)))
    return entries


def candidates_from_entries(
    entries: Sequence[Entry],
    path: Path,
    options: Options,
    library: Library,
    knowns: Sequence[str] | None = None,
    hetatm: bool = True,
    water: bool = True,
) -> Candidates:
    """As `candidates_from_alignment`, for entries that have been read. All templates are checked at once."""
    if len(entries) < 2:
        raise InputError(f"{path}: one sequence is not an alignment; search with it (--db), or give the .hhr")
    target = _target(entries, path, options)
    if knowns:
        chosen = list(dict.fromkeys(_find(entries, code, path) for code in knowns))
    else:
        chosen = [i for i, entry in enumerate(entries) if entry.is_structure and i != target]
    if not chosen:
        raise InputError(f"{path}: no entry is a structure with a coordinate file; give their folder with --templates")
    entries = _completed(entries, [target, *chosen], path, library)
    row = entries[target].row
    for symbol, allowed, switch in ((".", hetatm, "hetatm"), ("w", water, "water")):
        if symbol in row and not allowed:
            raise InputError(f"{path}: {entries[target].code} has '{symbol}' residues; set env.io.{switch} = True")

    query, column_chain, column_number = _query(entries[target], path)
    everything = {
        i: _hit(i + 1, entry, row)
        for i, entry in enumerate(entries)
        if (i != target or i in chosen) and len(entry.row) == len(row)
    }
    hits, notes = wanted_hits([everything[i] for i in chosen], options, path)
    if len(hits) > MAX_TEMPLATES:
        raise TooLargeError(
            f"{path}: {len(hits)} templates are beyond the limit of {MAX_TEMPLATES}; choose with --hits"
        )
    if not knowns:
        unused = [entry.code for i, entry in enumerate(entries) if not entry.is_structure and i != target]
        notes += (f"Not used as templates, for want of coordinates: {', '.join(unused[:10])}.",) if unused else ()
    placed: dict[int, Placed] = {}
    for hit in hits:
        entry = entries[hit.number - 1]
        if not len(hit.query_index):
            raise InputError(f"{path}: no residue of {entry.code} is aligned with the target; align or remove it")
        entry = replace(entry, row=_with_modified(entry.row, row))
        with _blaming(entry, path):
            placed[hit.number] = place_entry(entry, hit, len(query.sequence), library)
        notes += placed[hit.number].notes
    return Candidates(
        query=query,
        hits=hits,
        load=lambda hit: placed[hit.number].template,
        user_chosen=True,
        ligands=_ligands(row, column_chain, column_number, list(placed.values()), path),
        notes=notes,
        profile_hits=tuple(hit for hit in everything.values() if len(hit.query_index)),
    )


def _completed(entries: Sequence[Entry], used: list[int], path: Path, library: Library) -> list[Entry]:
    """The entries, with a row from the file for each bare '*'. Those used, target first, must fit together."""
    entries = list(entries)
    counts = Counter(entry.code for entry in entries)
    for i in used:
        entry = entries[i]
        if entry.is_structure and not entry.row:
            with _blaming(entry, path):
                entries[i] = entry = replace(entry, row=row_from_file(entry, library))
        target = entries[used[0]]
        if len(entry.row) > MAX_COLUMNS:
            raise TooLargeError(f"{path}: {len(entry.row)} columns are beyond the limit of {MAX_COLUMNS}")
        if len(entry.row) != len(target.row):
            raise InputError(
                f"{path}: {entry.code} has {len(entry.row)} columns and {target.code} {len(target.row)}; "
                "align the sequences, and pad them with '-'"
            )
        if counts[entry.code] > 1:
            raise InputError(f"{path}: two entries are called {entry.code}; give each its own code")
    return entries


@contextmanager
def _blaming(entry: Entry, path: Path) -> Iterator[None]:
    """The user chose this template, so trouble with it stops the run."""
    try:
        yield
    except TemplateError as error:
        raise InputError(f"{path}, entry {entry.code}: {error}") from None


def _find(entries: Sequence[Entry], code: str, path: Path) -> int:
    for fold in (str, str.lower):
        for i, entry in enumerate(entries):
            if fold(entry.code) == fold(code):
                return i
    raise InputError(f"{path}: no entry is called {code}; it has {', '.join(entry.code for entry in entries[:10])}")


def _target(entries: Sequence[Entry], path: Path, options: Options) -> int:
    """The entry that is named, that has the query's sequence, or that alone has no structure."""
    possible = [_find(entries, options.target, path)] if options.target else list(range(len(entries)))
    if options.query:
        sequence = read_sequences(options.query)[0].sequence
        rows = {i: codes(entries[i].row) for i in possible}
        possible = [i for i, row in rows.items() if letters(row[is_upper(row)]) == sequence]
        if not possible:
            raise InputError(f"{options.query}: this is not the sequence of the target in {path}")
    if len(possible) > 1:
        possible = [i for i in possible if not entries[i].is_structure] or possible
    if len(possible) > 1:
        names = ", ".join(entries[i].code for i in possible[:10])
        hint = "" if any(entry.is_structure for entry in entries) else ", and the structures' folder with --templates"
        raise InputError(f"{path}: any of {names} could be the one to model; name it with --target{hint}")
    return possible[0]


def _query(target: Entry, path: Path) -> tuple[Query, np.ndarray, np.ndarray]:
    """The query, and each column's chain and residue number. As in MODELLER, numbers run on through all chains."""
    row = codes(target.row)
    amino = is_upper(row)
    if not amino.any():
        raise InputError(f"{path}: {target.code} has no amino acids")
    present = amino | (row == LIGAND) | (row == WATER)
    check_length(int(present.sum()), path)
    segment = np.cumsum(row == _BREAK)
    filled = np.unique(segment[present])
    if len(filled) > len(CHAIN_IDS):
        raise TooLargeError(f"{path}: {len(filled)} chains are beyond the limit of {len(CHAIN_IDS)}")
    chain, number = np.searchsorted(filled, segment), np.cumsum(present)
    query = Query(target.code, letters(row[amino]), chain[amino], number[amino], tuple(CHAIN_IDS[: len(filled)]))
    return query, chain, number


def _with_modified(row: str, target_row: str) -> str:
    """A '.' below an amino acid of the target is a modified residue, not a ligand."""
    template = codes(row)
    return letters(np.where((template == LIGAND) & is_upper(codes(target_row)), np.uint8(ord("X")), template))


def _hit(number: int, entry: Entry, target_row: str) -> Hit:
    rows = (row.replace("w", "-") for row in (target_row, _with_modified(entry.row, target_row)))
    return replace(hit_from_rows(number, entry.code, *rows), description=entry.description)


def _ligands(row: str, chain: np.ndarray, number: np.ndarray, placed: list[Placed], path: Path) -> tuple[Ligand, ...]:
    """Each '.' and 'w' of the target, copied from the first template that has one in that column."""
    ligands = []
    for column in (column for column, symbol in enumerate(row) if symbol in ".w"):
        ligand = next((each.ligands[column] for each in placed if column in each.ligands), None)
        if ligand is None:
            raise InputError(f"{path}, column {column + 1}: no template has a '{row[column]}' for the target to copy")
        ligands.append(replace(ligand, chain=int(chain[column]), number=int(number[column])))
    return tuple(ligands)
