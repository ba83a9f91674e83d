"""From a search result to candidates: the query's sequence, the hits that the user wants, and their coordinates."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hhmodel.chemistry import AMINO_ACIDS
from hhmodel.errors import InputError, TemplateError
from hhmodel.formats.hhr import Search
from hhmodel.formats.rows import codes
from hhmodel.options import Options
from hhmodel.records import Candidates, Hit, Query, Template
from hhmodel.templates.library import Library, library_of
from hhmodel.templates.mapping import load_template
from hhmodel.templates.names import wanted_hits


def candidates_from_search(
    search: Search, sequence: str | None, options: Options, library: Library | None = None
) -> Candidates:
    """`sequence` is the whole query in upper case. Without it, only what the alignments show can be modelled."""
    if not search.hits and not (options.complex and sequence):
        raise InputError(f"{search.source}: the search has no alignments, so there is no template to build on")
    if sequence and not search.hits:  # a chain of a complex may still be found beside its partner's hit
        search = replace(search, sequence=sequence)
    if sequence is not None and (difference := disagreement(search, sequence)):
        raise InputError(f"{search.source}: the query's sequence is not the one that was searched: {difference}")
    library = library or library_of(options)
    hits, notes = wanted_hits(search.hits, options, search.source)
    everything = search.hits
    start, end = 0, len(search.sequence)
    if sequence is None:
        sequence = search.sequence
        start, end = _best_stretch(sequence, hits, partial(load_template, length=end, library=library))
        hits, everything = _within(hits, start, end), _within(everything, start, end)
        if end - start < len(sequence):
            notes += (
                f"Only residues {start + 1}-{end} of {len(sequence)} are modelled: the alignments show no more of "
                "the sequence in one piece. Give the whole sequence with --query.",
            )
    consensus, ss_pred = (track[start:end] if track.strip() else "" for track in (search.consensus, search.ss_pred))
    chain, numbers = np.zeros(end - start, np.int64), np.arange(start + 1, end + 1)
    return Candidates(
        query=Query(search.name, sequence[start:end], chain, numbers, consensus=consensus, ss_pred=ss_pred),
        hits=hits,
        load=partial(load_template, length=end - start, library=library),
        user_chosen=bool(options.hits),
        notes=search.notes + notes,
        profile_hits=everything,
        skipped=search.skipped,
    )


def disagreement(search: Search, sequence: str) -> str:
    """How a sequence differs from the search's query; empty if it fits. HH-suite rewrites rare letters, such as U."""
    if len(sequence) != len(search.sequence):
        return f"it has {len(sequence)} residues, and the search's query {len(search.sequence)}"
    for i in np.flatnonzero(codes(sequence) != codes(search.sequence)):
        if sequence[i] in AMINO_ACIDS and search.sequence[i] in AMINO_ACIDS:
            return f"residue {i + 1} is {sequence[i]}, but {search.sequence[i]} in the search"
    return ""


def _best_stretch(known: str, hits: Sequence[Hit], load: Callable[[Hit], Template]) -> tuple[int, int]:
    """The unbroken stretch of known residues that holds the first hit with coordinates."""
    stretches = [found.span() for found in re.finditer(r"\S+", known)]
    best = hits[0]
    if len(stretches) > 1:
        for hit in hits:
            try:
                best = load(hit).hit
                break
            except TemplateError:
                continue
    return next((start, end) for start, end in stretches if start <= best.query_index[0] < end)


def _within(hits: Sequence[Hit], start: int, end: int) -> tuple[Hit, ...]:
    return tuple(replace(hit, query_index=hit.query_index - start) for hit in hits if start <= hit.query_index[0] < end)
