"""Any input file to candidates. The content, not the file's name, says what it is."""

from pathlib import Path

from hhmodel.errors import InputError
from hhmodel.formats.hhr import Search, parse_searches, pick_search
from hhmodel.formats.text import query_beside, read_text
from hhmodel.inputs.alignment import candidates_from_entries, library_for, read_entries
from hhmodel.inputs.kinds import kind_of
from hhmodel.inputs.results import candidates_from_search, disagreement
from hhmodel.inputs.sequences import read_sequences
from hhmodel.options import Options
from hhmodel.records import Candidates
from hhmodel.templates.library import Library


def read_candidates(path: Path, options: Options) -> Candidates:
    """The query and the hits of an .hhr, a PIR alignment or aligned FASTA. Raises InputError for any other file."""
    text = read_text(path)
    kind = kind_of(text, path)
    if kind == "result":
        return candidates_from_results(parse_searches(text, path), options)
    if kind in ("profile", "a3m"):
        raise InputError(f"{path}: this is a profile, which names no templates; search with it: --db PREFIX")
    if kind in ("bare", "structure"):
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
