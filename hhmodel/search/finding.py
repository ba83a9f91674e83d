"""A whole search: gather chains from the named files, the folders or the archive, align them, and rank the hits."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hhmodel.errors import InputError
from hhmodel.formats.hhr import Search
from hhmodel.formats.hhr_writing import hhr_text
from hhmodel.options import Options
from hhmodel.records import PROBABLE, Hit
from hhmodel.search.aligner import MOST_PLACEMENTS, placements
from hhmodel.search.archive import from_archive
from hhmodel.search.choice import spread
from hhmodel.search.encoding import Side, encode_query
from hhmodel.search.files import describe, hit_name
from hhmodel.search.folders import Gathered, from_folder
from hhmodel.search.sources import Source, distinct, named_sources

MOST_HITS = 100  # as many as the selection of templates considers
_HOPELESS = 0.02  # probability below which a hit is left out, unless there is no other
_WELL_PLACED = 8  # chains that are placed on every repeat of a query; the others get two placements


def search_templates(name: str, sequence: str, options: Options) -> tuple[str, tuple[str, ...]]:
    """The text of an .hhr for an upper-case sequence, and notes for the user.

    The archive is searched only if the options name neither a file nor a folder.
    """
    named = [source for file in options.template_files for source in named_sources(*file)]
    query = encode_query(sequence)
    parts = [Gathered(named, len(named)), *(from_folder(query, folder) for folder in options.templates)]
    if not named and not options.templates:
        parts.append(from_archive(sequence))
    sources = distinct(source for part in parts for source in part.sources)
    notes = tuple(note for part in parts for note in part.notes)
    if not sources:
        raise InputError(" ".join([f"{name}: the search found no chain to align.", *notes]))
    text = result_text(name, query, sources, sum(part.searched for part in parts), options)
    return text, notes


def result_text(name: str, query: Side, sources: Sequence[Source], searched: int, options: Options) -> str:
    """The .hhr of the query against these chains, which were chosen among so many, the most promising first."""
    found: list[tuple[Hit, int]] = []
    for rank, source in enumerate(sources):
        most = MOST_PLACEMENTS if rank < _WELL_PLACED or len(query.sequence) > 4 * len(source.sequence) else 2
        found += [(hit, len(source.sequence)) for hit in source_hits(query, source, options, most)]
    found.sort(key=lambda each: (-round(each[0].probability, 2), -each[0].score))
    probable = [each for each in found if each[0].probability >= PROBABLE]
    spans = [(hit.query_index[0], hit.query_index[-1] + 1) for hit, _ in probable]
    doubtful = [each for each in found if _HOPELESS <= each[0].probability < PROBABLE]
    kept = ([probable[row] for row in spread(spans, MOST_HITS)] + doubtful)[:MOST_HITS] or found[:1]
    hits = tuple(replace(hit, number=n, evalue=hit.evalue * searched) for n, (hit, _) in enumerate(kept, 1))
    search = Search(Path(), name, query.sequence, query.consensus, query.ss_pred, hits)
    return hhr_text(search, [length for _, length in kept], searched)


def source_hits(query: Side, source: Source, options: Options, most: int = MOST_PLACEMENTS) -> list[Hit]:
    """The chain's placements on the query, under its name."""
    name = hit_name(source.path, source.chain_id)
    description = describe(source.path, source.chain_id, options) if source.title is None else source.title
    return [replace(hit, name=name, description=description) for hit in placements(query, source.side(), most)]
