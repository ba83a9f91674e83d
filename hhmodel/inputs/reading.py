"""Any input file to candidates. The content, not the file's name, says what it is."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hhmodel.errors import InputError, TemplateError
from hhmodel.formats.hhr import Search, parse_searches, pick_search
from hhmodel.formats.pir import Entry
from hhmodel.formats.rows import hit_from_rows
from hhmodel.formats.text import query_beside, read_text
from hhmodel.inputs.alignment import candidates_from_entries, library_for, read_entries, target_of
from hhmodel.inputs.kinds import kind_of
from hhmodel.inputs.named import File, with_named_files, with_own_sources
from hhmodel.inputs.results import candidates_from_search, disagreement
from hhmodel.inputs.searching import Found
from hhmodel.inputs.sequences import parse_proteins, read_sequences
from hhmodel.options import Options
from hhmodel.records import Candidates, Hit, Query, Template
from hhmodel.templates.library import Library, library_of
from hhmodel.templates.mapping import load_template
from hhmodel.templates.names import wanted_hits


def read_candidates(path: Path, options: Options) -> Candidates:
    """The query and the hits of an .hhr, a PIR alignment, or FASTA that names templates. Else InputError."""
    text = read_text(path)
    kind = kind_of(text, path)
    if kind == "result":
        return candidates_from_results(parse_searches(text, path), options)
    if kind in ("profile", "a3m"):
        remedy = "search with it (--db PREFIX), or give its query's sequence alone"
        raise InputError(f"{path}: this is a profile, which names no templates; {remedy}")
    if kind in ("bare", "structure") or (kind == "fasta" and text.count(">") == 1):
        parse_proteins(text, path)  # it names the cause, if this is not even a sequence
        raise InputError(f"{path}: a sequence alone names no templates; `hhmodel build` searches with it")
    library = library_for(path, options)
    entries = read_entries(path, library, text)
    if kind == "fasta" and _is_unaligned(entries):
        parse_proteins(text, path)
        return _aligned_here(entries, path, options, library)
    candidates = candidates_from_entries(entries, path, options, library)
    # A named file that is one of the alignment's entries is aligned as the user has it.
    used = [(template.path, template.chain_id) for template in map(candidates.load, candidates.hits)]
    files = [f for f in options.template_files if not any(f[0] == p and f[1] in (None, *c.split(",")) for p, c in used)]
    return with_named_files(_realigned(candidates, options), files, options, library)


def candidates_from_results(searches: list[Search], options: Options, library: Library | None = None) -> Candidates:
    """The wanted result of an .hhr, with the sequence from --query or from a file beside it."""
    search = pick_search(searches, options.target)
    query = options.query or query_beside(search.source)
    return _from_search(search, _sequence(query, search) if query else None, options, library or library_of(options))


def candidates_from_found(found: Found, source: Path, options: Options) -> Candidates:
    """The candidates of a search that has just run. Messages call it `source`."""
    search = parse_searches(found.text, source)[0]
    return _from_search(replace(search, notes=search.notes + found.notes), found.sequence, options, library_of(options))


def _from_search(search: Search, sequence: str | None, options: Options, library: Library) -> Candidates:
    files = options.template_files
    if sequence and files and not search.hits:
        candidates = without_hits(search.name, sequence)
    else:
        first = replace(options, hits=(), exclude=()) if files else options  # these may mean a named file's hit
        candidates = with_own_sources(candidates_from_search(search, sequence, first, library), options, library)
    candidates = _realigned(candidates, options)
    return (
        _wanted(with_named_files(candidates, files, options, library), options, search.source) if files else candidates
    )


def _wanted(candidates: Candidates, options: Options, source: Path) -> Candidates:
    """What --hits and --exclude leave, once the named files have their hits."""
    hits, notes = wanted_hits(candidates.hits, options, source)
    kept = {hit.number for hit in hits}
    notes += tuple(
        f"{hit.name} is not used: --hits or --exclude leaves it out."
        for hit in candidates.required
        if hit.number not in kept
    )
    required = tuple(hit for hit in candidates.required if hit.number in kept)
    return replace(
        candidates, hits=hits, required=required, user_chosen=bool(options.hits), notes=candidates.notes + notes
    )


def _sequence(path: Path, search: Search) -> str:
    """The file's first sequence, or the one that is named as the search's query."""
    records = read_sequences(path)
    sequence = next((record for record in records if record.name == search.name), records[0]).sequence
    if search.hits and (difference := disagreement(search, sequence)):
        raise InputError(f"{path} is not the query of {search.source}: {difference}; give the right one with --query")
    return sequence


def without_hits(name: str, sequence: str) -> Candidates:
    """One chain, for which there is no template yet."""

    def load(hit: Hit) -> Template:
        raise TemplateError(f"{hit.name} is not among the hits")

    return Candidates(Query(name, sequence, np.zeros(len(sequence), np.int64), np.arange(len(sequence)) + 1), (), load)


def _is_unaligned(entries: Sequence[Entry]) -> bool:
    return len({len(entry.row) for entry in entries}) > 1 and all(entry.row.isalpha() for entry in entries)


def _aligned_here(entries: Sequence[Entry], path: Path, options: Options, library: Library) -> Candidates:
    """The target of unaligned FASTA, with each chain that the other records name as if it had been given with -t."""
    if not any(entry.is_structure for entry in entries):
        raise InputError(
            f"{path}: its {len(entries)} sequences are not aligned, and none is named as a structure's file is; "
            "give each query a file of its own, or add --complex if they are the chains of one model"
        )
    target = entries[target_of(entries, path, options)]
    files: list[File] = []
    for entry in (entry for entry in entries if entry.is_structure and entry is not target):
        try:
            template = load_template(hit_from_rows(0, entry.code, entry.row, entry.row), len(entry.row), library)
        except TemplateError as error:
            raise InputError(f"{path}, entry {entry.code}: {error}") from None
        files.append((template.path, template.chain_id))
    files += [file for file in options.template_files if file[1] or file[0] not in dict(files)]
    found = with_named_files(without_hits(target.code, target.row), files, options, library)
    if unused := [entry.code for entry in entries if not entry.is_structure and entry is not target]:
        note = f"Not used as templates, for want of coordinates: {', '.join(unused[:10])}."
        found = replace(found, notes=(*found.notes, note))
    return _wanted(found, options, path)


def _realigned(candidates: Candidates, options: Options) -> Candidates:
    """With --realign, each hit is realigned when its coordinates are first asked for."""
    if not options.realign:
        return candidates
    from hhmodel.search.realign import realigned

    return replace(candidates, load=lambda hit: realigned(candidates.query, candidates.load(hit)))
