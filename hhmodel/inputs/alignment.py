"""From a user's alignment (PIR or aligned FASTA) to candidates."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from hhmodel.errors import InputError, TemplateError, TooLargeError
from hhmodel.formats.fasta import parse_fasta
from hhmodel.formats.ids import alphafold_id, split_name
from hhmodel.formats.pir import Entry, parse_pir
from hhmodel.formats.reliability import pair_scores
from hhmodel.formats.rows import codes, hit_from_rows, is_upper, letters
from hhmodel.formats.structure import LIGAND
from hhmodel.formats.text import read_text
from hhmodel.inputs.entries import Located, locate_entry, row_from_file
from hhmodel.inputs.groups import stand_in_letter
from hhmodel.inputs.kinds import kind_of
from hhmodel.inputs.sequences import read_sequences
from hhmodel.inputs.target import query_and_ligands
from hhmodel.options import Options
from hhmodel.records import Candidates, Hit
from hhmodel.templates.library import Library, library_of
from hhmodel.templates.names import wanted_hits

__all__ = ["candidates_from_alignment", "candidates_from_entries", "hit_from_rows", "library_for", "read_entries"]

MAX_ENTRIES = 5000
MAX_TEMPLATES = 200
MAX_COLUMNS = 200_000
_SHIFT_BITS = 8  # a gap put inside a short row must gain this much to be believed: about five identical pairs
_ALIGNED_IDENTITY = 0.2  # unrelated residues reach about 0.06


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
    return library_of(options, path.parent)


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
        is_id = split_name(record.name)[0] or alphafold_id(record.name)
        known = library.find_local(record.name) or (library.downloader and is_id)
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
    repeats = _repeats(entries)
    target = target_of(entries, path, options)
    if knowns:
        chosen = list(dict.fromkeys(_find(entries, code, path, structure=True) for code in knowns))
    else:
        chosen = [i for i, entry in enumerate(entries) if entry.is_structure and i != target and i not in repeats]
    if not chosen:
        raise InputError(f"{path}: no entry is a structure with a coordinate file; give their folder with --templates")
    notes = _on_repeats(entries, repeats, target, chosen, path)
    entries = _completed(entries, [target, *chosen], path, library, notes)
    row = entries[target].row
    for symbol, allowed, switch in ((".", hetatm, "hetatm"), ("w", water, "water")):
        if symbol in row and not allowed:
            raise InputError(f"{path}: {entries[target].code} has '{symbol}' residues; set env.io.{switch} = True")

    everything = {
        i: _hit(i + 1, entry, row)
        for i, entry in enumerate(entries)
        if (i != target or i in chosen) and len(entry.row) == len(row) and i not in repeats
    }
    hits, unmatched = wanted_hits([everything[i] for i in chosen], options, path)
    notes += unmatched
    if len(hits) > MAX_TEMPLATES:
        raise TooLargeError(
            f"{path}: {len(hits)} templates are beyond the limit of {MAX_TEMPLATES}; choose with --hits"
        )
    unused = [each.code for i, each in enumerate(entries) if not (each.is_structure or i == target or i in repeats)]
    if unused and not knowns:
        notes.append(f"Not used as templates, for want of coordinates: {', '.join(unused[:10])}.")
    located: dict[int, Located] = {}
    for hit in hits:
        entry = entries[hit.number - 1]
        if not len(hit.query_index):
            raise InputError(f"{path}: no residue of {entry.code} is aligned with the target; align or remove it")
        with _blaming(entry, path):
            located[hit.number - 1] = locate_entry(replace(entry, row=_with_modified(entry.row, row)), library)
        notes += located[hit.number - 1].notes

    lenders = _lenders(row, entries, located, path)
    if (spelt := _with_stand_ins(row, lenders, located)) != row:
        everything = {i: _hit(i + 1, entries[i], spelt) for i in everything}
    sources = {column: (located[i], everything[i]) for column, i in lenders.items()}
    with _blaming(entries[target], path):
        query, ligands = query_and_ligands(replace(entries[target], row=spelt), sources, path)
    templates = {}
    for i, each in located.items():
        with _blaming(entries[i], path):
            templates[i + 1] = each.template(everything[i], _with_modified(entries[i].row, spelt), len(query.sequence))
    return Candidates(
        query=query,
        hits=tuple(everything[i] for i in located),
        load=lambda hit: templates[hit.number],
        user_chosen=True,
        ligands=ligands,
        notes=tuple(notes),
        profile_hits=tuple(hit for hit in everything.values() if len(hit.query_index)),
    )


def _repeats(entries: Sequence[Entry]) -> dict[int, int]:
    """For each entry that has the code and the kind of an earlier one, the first of them."""
    first: dict[tuple[str, bool], int] = {}
    earliest = [first.setdefault((entry.code, entry.is_structure), i) for i, entry in enumerate(entries)]
    return {i: other for i, other in enumerate(earliest) if other != i}


def _on_repeats(
    entries: Sequence[Entry], repeats: dict[int, int], target: int, chosen: list[int], path: Path
) -> list[str]:
    """Notes on the entries that are passed over. Two alignments of one target that were merely joined are refused."""
    row = entries[target].row.rstrip("-")
    for other in (entries[i].row.rstrip("-") for i, first in repeats.items() if first == target):
        if len(chosen) > 1 and other != row and other.replace("-", "") == row.replace("-", ""):
            raise InputError(
                f"{path}: {entries[target].code} is aligned twice, with different gaps; merge the alignments"
            )
    used = sorted({*repeats.values()} & {target, *chosen})
    return [f"Several entries are called {entries[i].code}; the first is used." for i in used]


def _completed(
    entries: Sequence[Entry], used: list[int], path: Path, library: Library, notes: list[str]
) -> list[Entry]:
    """The entries, with a row from the file for each bare '*'. Those used, target first, are padded to one length."""
    entries = list(entries)
    for i in used:
        if entries[i].is_structure and not entries[i].row:
            with _blaming(entries[i], path):
                entries[i] = replace(entries[i], row=row_from_file(entries[i], library))
    width, target = max(len(entries[i].row) for i in used), entries[used[0]]
    if width > MAX_COLUMNS:
        raise TooLargeError(f"{path}: {width} columns are beyond the limit of {MAX_COLUMNS}")
    for i in dict.fromkeys(used):
        entry = entries[i]
        if len(entry.row) != len(target.row) and (doubt := misalignment(entry.row, target.row)):
            raise InputError(
                f"{path}: {entry.code} has {len(entry.row)} columns and {target.code} {len(target.row)}, and {doubt}; "
                "align the sequences, and pad them with '-'"
            )
        if len(entry.row) < width:
            notes.append(f"{entry.code} has {len(entry.row)} of {width} columns, and is padded with gaps at its end.")
            entries[i] = replace(entry, row=entry.row.ljust(width, "-"))
    return entries


def misalignment(one: str, other: str) -> str:
    """Why the shorter of two rows cannot merely lack its last gaps; empty if it can."""
    short, long = (codes(row) for row in sorted((one, other), key=len))
    if not is_upper(short).any():
        return "one has no amino acids"
    as_padded, as_shifted = (pair_scores(short, part) for part in (long[: len(short)], long[-len(short) :]))
    gain = np.cumsum((as_shifted - as_padded)[::-1])[::-1]
    if gain.max() > _SHIFT_BITS:
        return f"they are out of step from about column {gain.argmax() + 1}"
    last_third = (short == long[: len(short)])[2 * len(short) // 3 :]
    return "they are not aligned" if "-" not in one + other and last_third.mean() < _ALIGNED_IDENTITY else ""


@contextmanager
def _blaming(entry: Entry, path: Path) -> Iterator[None]:
    """The user chose this template, so trouble with it stops the run."""
    try:
        yield
    except TemplateError as error:
        raise InputError(f"{path}, entry {entry.code}: {error}") from None


def _find(entries: Sequence[Entry], code: str, path: Path, structure: bool) -> int:
    """The first entry with this code; of a structure and a sequence that share it, the one that is asked for."""
    for fold in (str, str.lower):
        if named := [i for i, entry in enumerate(entries) if fold(entry.code) == fold(code)]:
            return min(named, key=lambda i: entries[i].is_structure != structure)
    raise InputError(f"{path}: no entry is called {code}; it has {', '.join(entry.code for entry in entries[:10])}")


def target_of(entries: Sequence[Entry], path: Path, options: Options) -> int:
    """The entry that is named, that has the query's sequence, or that alone has no structure."""
    possible = sorted(set(range(len(entries))) - set(_repeats(entries)))
    if options.target:
        possible = [_find(entries, options.target, path, structure=False)]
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


def _with_modified(row: str, target_row: str) -> str:
    """A '.' below an amino acid of the target is a modified residue, not a ligand."""
    template = codes(row)
    return letters(np.where((template == LIGAND) & is_upper(codes(target_row)), np.uint8(ord("X")), template))


def _hit(number: int, entry: Entry, target_row: str) -> Hit:
    rows = (row.replace("w", "-") for row in (target_row, _with_modified(entry.row, target_row)))
    return replace(hit_from_rows(number, entry.code, *rows), description=entry.description)


def _lenders(row: str, entries: Sequence[Entry], located: dict[int, Located], path: Path) -> dict[int, int]:
    """For each '.' and 'w' of the target, the first entry that has one in that column, or else a modified residue."""
    lenders = {}
    for column in (column for column, symbol in enumerate(row) if symbol in ".w"):
        found = [i for i in located if entries[i].row[column] in ".w"]
        found += [i for i, each in located.items() if each.rows[column] in each.structure.rows[each.structure.modified]]
        if not found:
            raise InputError(f"{path}, column {column + 1}: no template has a '{row[column]}' for the target to copy")
        lenders[column] = found[0]
    return lenders


def _with_stand_ins(row: str, lenders: dict[int, int], located: dict[int, Located]) -> str:
    """The target's row, with a letter for each '.' that copies a modified amino acid, which is built into its chain."""
    symbols = list(row)
    for column, i in lenders.items():
        if located[i].is_amino_acid(column):
            symbols[column] = stand_in_letter(located[i].structure, located[i].rows[column])
    return "".join(symbols)
