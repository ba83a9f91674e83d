"""Any input file to candidates. The content, not the file's name, says what it is."""

import re
from pathlib import Path

from hhmodel.errors import InputError
from hhmodel.formats.fasta import read_sequences
from hhmodel.formats.hhr import Search, is_search, parse_searches, pick_search
from hhmodel.formats.text import plain_name, query_beside, read_text
from hhmodel.options import Options
from hhmodel.records import Candidates
from hhmodel.templates.alignment import candidates_from_entries, library_for, read_entries
from hhmodel.templates.library import Library
from hhmodel.templates.search import candidates_from_search, disagreement


def read_candidates(path: Path, options: Options) -> Candidates:
    """Read an .hhr, a PIR alignment or aligned FASTA."""
    text = read_text(path)
    if is_search(text):
        return candidates_from_results(parse_searches(text, path), options)
    if text.startswith(("HHsearch", "HMMER")) or plain_name(path).suffix.lower() == ".a3m":
        raise InputError(f"{path}: this is a profile, which names no templates; search with it: --db PREFIX")
    if not re.search(r"^[ \t]*>", text, re.MULTILINE):
        raise InputError(f"{path}: neither an HH-suite result (.hhr) nor an alignment (PIR, aligned FASTA)")
    library = library_for(path, options)
    return candidates_from_entries(read_entries(path, library, text), path, options, library)


def candidates_from_results(searches: list[Search], options: Options, library: Library | None = None) -> Candidates:
    """The wanted result of an .hhr, with the sequence from --query or from a file beside it."""
    search = pick_search(searches, options.target)
    query = options.query or query_beside(search.source)
    return candidates_from_search(search, _sequence(query, search) if query and search.hits else None, options, library)


def _sequence(path: Path, search: Search) -> str:
    """The file's first sequence, or the one that is named as the search's query."""
    records = read_sequences(path)
    sequence = next((record for record in records if record.name == search.name), records[0]).sequence
    if difference := disagreement(search, sequence):
        raise InputError(f"{path} is not the query of {search.source}: {difference}; give the right one with --query")
    return sequence
