"""What the page shows beside the report: the hits with their alignments, and each model's residues."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from string import ascii_uppercase
from typing import TYPE_CHECKING, Any

import numpy as np

from hhmodel.assessment.values import describe_hit, plain
from hhmodel.editing.wording import summary
from hhmodel.formats.hhr import parse_searches, pick_search
from hhmodel.formats.ids import alphafold_id, split_name
from hhmodel.formats.structure import letter_of
from hhmodel.formats.text import read_text
from hhmodel.inputs.alignment import library_for, read_entries
from hhmodel.inputs.kinds import kind_of
from hhmodel.options import Options
from hhmodel.records import Candidates, Hit, Label, Query
from hhmodel.search.files import described_source
from hhmodel.templates.library import Library, library_of
from hhmodel.templates.names import is_named

if TYPE_CHECKING:
    from hhmodel.output.result import Result

_SHOWN_HITS = 500


def describe_model(result: "Result", rank: int) -> dict[str, Any]:
    """Each residue's letter, its label in the model's file, and its confidence.

    In an edited structure only new residues have a confidence, and a `summary` says what was done.
    """
    from hhmodel.editing.running import Edited

    model, row = result.models[rank - 1], result.report["models"][rank - 1]
    labels = _labels(model.query)
    if not isinstance(result, Edited):
        return _columns(model.query.sequence, labels) | {"confidence": row["residue_confidence"]}
    names, changes = list(map(str, labels)), row["changes"]
    new = [names.index(each["residue"].partition(" ")[2]) for each in changes["substituted"]]
    for each in changes["built"]:
        first = names.index(f"{each['chain']} {each['first']}".strip())
        new += range(first, first + len(each["sequence"]))
    confidence = {labels[position]: row["residue_confidence"][position] for position in new}
    letters = {
        Label(chain.name, residue.seqid.num or 0, residue.seqid.icode.strip()): letter_of(residue.name)
        for chain in result.structures[rank - 1][0]
        for residue in chain
        if letter_of(residue.name).isupper()
    }
    return _columns("".join(letters.values()), list(letters)) | {
        "confidence": [confidence.get(label) for label in letters],
        "summary": summary(result.report, rank),
    }


def _labels(query: Query) -> list[Label]:
    return [query.label(position) for position in range(len(query.sequence))]


def _columns(sequence: str, labels: list[Label]) -> dict[str, Any]:
    chains, numbers, insertions = zip(*labels, strict=True)
    return {"sequence": sequence, "chains": chains, "numbers": numbers, "insertions": insertions}


def describe_hits(chains: Sequence[Candidates], source: Path, searched: bool, options: Options) -> dict[str, Any]:
    """All of them, so that one that was left out of this job can be ticked for the next.

    The different sequences of a complex stand one after another, under the letters that name them in an assembly.
    """
    distinct = list({each.query.sequence: each for each in chains}.values())
    query = _joined([each.query for each in distinct]) if options.complex else chains[0].query
    text, length = read_text(source), len(query.sequence)
    is_result = kind_of(text, source) == "result"
    if is_result and not (options.query or options.complex):
        length = len(pick_search(parse_searches(text, source), options.target).sequence)
    has_coordinates = _availability(source, not (is_result or searched or options.complex), options)

    def describe(hit: Hit) -> dict[str, Any]:
        excluded = any(is_named(hit.name, name) for name in options.exclude)
        marks = {"description": hit.description, "excluded": excluded, "has_coordinates": has_coordinates(hit)}
        return plain(describe_hit(hit, query)) | marks | _rows(hit, query)

    starts = accumulate((len(each.query.sequence) for each in distinct), initial=0)
    hits = [
        describe(replace(hit, query_index=hit.query_index + start))
        for each, start in zip(distinct, starts, strict=False)
        for hit in (each.profile_hits or each.hits)[: _SHOWN_HITS // len(distinct)]
    ]
    about = {"name": query.name, "whole_length": length}
    return {"query": about | _columns(query.sequence, _labels(query)), "hits": hits}


def _joined(queries: list[Query]) -> Query:
    chain = np.repeat(np.arange(len(queries)), [len(each.sequence) for each in queries])
    name, sequence = " + ".join(each.name for each in queries), "".join(each.sequence for each in queries)
    return Query(name, sequence, chain, np.concatenate([each.numbers for each in queries]), tuple(ascii_uppercase))


def _availability(source: Path, is_alignment: bool, options: Options) -> Callable[[Hit], bool]:
    """A test of whether a hit has a file, or an id to download. It opens no coordinates."""
    library = library_of(options)
    if is_alignment:
        entries = read_entries(source, library_for(source, options))
        structures = {entry.code for entry in entries if entry.is_structure}
        return lambda hit: hit.name in structures or bool(local_file(hit, library, options))
    return lambda hit: bool(
        (library.downloader and (split_name(hit.name)[0] or alphafold_id(hit.name)))
        or local_file(hit, library, options)
    )


def local_file(hit: Hit, library: Library, options: Options) -> Path | None:
    """The file that a hit of hhmodel's own search came from, or else the one that its name leads to."""
    source = described_source(hit.description, options)
    return source[0] if source else library.find_local(hit.name)


def _rows(hit: Hit, query: Query) -> dict[str, Any]:
    query_row, template_row = [], []
    next_query, next_template = int(hit.query_index[0]), int(hit.template_index[0])
    for i, j in zip(hit.query_index.tolist(), hit.template_index.tolist(), strict=True):
        query_row.append(query.sequence[next_query:i] + "-" * (j - next_template) + query.sequence[i])
        template_row.append("-" * (i - next_query) + hit.template_sequence[next_template : j + 1])
        next_query, next_template = i + 1, j + 1
    return {
        "start": int(hit.query_index[0]),
        "template_first": hit.template_start + int(hit.template_index[0]) + 1,
        "query_row": "".join(query_row),
        "template_row": "".join(template_row),
    }
