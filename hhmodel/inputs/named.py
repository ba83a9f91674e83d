"""Structures that the user names. Each is aligned, and then used or refused with its reason."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hhmodel.errors import InputError
from hhmodel.options import Options
from hhmodel.records import PROBABLE, Candidates, Hit, Query, Skipped, Template
from hhmodel.search.files import described_source
from hhmodel.templates.library import Library
from hhmodel.templates.mapping import map_hit, positions

UNRELATED = PROBABLE / 2  # below this probability a named file is refused, if there is anything probable to build on

File = tuple[Path, str | None]  # and its chain, if one is named


def with_own_sources(candidates: Candidates, options: Options, library: Library) -> Candidates:
    """The hits of hhmodel's own search say which file and chain they are from, and are loaded from just those."""

    def load(hit: Hit) -> Template:
        source = described_source(hit.description, options)
        return _load(hit, source, candidates.query, library) if source else candidates.load(hit)

    return replace(candidates, load=load)


def with_named_files(candidates: Candidates, files: Sequence[File], options: Options, library: Library) -> Candidates:
    """The candidates with hits for these files, unless their search has them already, and the best of each required."""
    if not files:
        return candidates
    searched = [(hit, described_source(hit.description, options)) for hit in candidates.profile_hits]
    number = max((hit.number for hit in (*candidates.profile_hits, *candidates.hits)), default=0)
    wanted = {hit.number for hit in candidates.hits}
    added: dict[int, tuple[Hit, tuple[Path, str]]] = {}
    groups = []
    for path, chain_id in dict.fromkeys(files):
        if own := [hit for hit, source in searched if source and source[0] == path and chain_id in (None, source[1])]:
            groups.append([hit for hit in own if hit.number in wanted])
            continue
        groups.append([])
        for hit, chain in _aligned(candidates.query, path, chain_id, options):
            number += 1
            added[number] = replace(hit, number=number), (path, chain)
            groups[-1].append(added[number][0])
    new = tuple(hit for hit, _ in added.values())
    hits = sorted((*candidates.hits, *new), key=lambda hit: hit.number not in added or hit.probability < PROBABLE)
    grounded = any(not hit.probability < PROBABLE for hit in hits)
    doubted = [group for group in groups if group and grounded and group[0].probability < UNRELATED]
    refused = [group for group in doubted if not any(hit.number in options.hits for hit in group)]
    dropped = {hit.number for group in refused for hit in group}
    skipped = tuple(Skipped(group[0].number, group[0].name, _unlike(group[0])) for group in refused)

    def load(hit: Hit) -> Template:
        return (
            _load(hit, added[hit.number][1], candidates.query, library) if hit.number in added else candidates.load(hit)
        )

    return replace(
        candidates,
        hits=tuple(hit for hit in hits if hit.number not in dropped),
        load=load,
        required=candidates.required + tuple(group[0] for group in groups if group and group[0].number not in dropped),
        profile_hits=candidates.profile_hits + new,
        skipped=candidates.skipped + skipped,
        notes=candidates.notes
        + tuple(f"Hit {each.number}, {each.name}, is not used: {each.reason}." for each in skipped),
    )


def _unlike(hit: Hit) -> str:
    return f"it does not look related to the query (probability {hit.probability:.0%}); to use it, list it in --hits"


def _aligned(query: Query, path: Path, chain_id: str | None, options: Options) -> list[tuple[Hit, str]]:
    """The file's best hit on any chain of the query, and its other probable ones, each with the file's chain."""
    from hhmodel.search.encoding import encode_query
    from hhmodel.search.finding import source_hits
    from hhmodel.search.sources import named_sources

    found = []
    for source in named_sources(path, chain_id):
        for part in range(len(query.chain_ids)):
            start, end = np.searchsorted(query.chain, [part, part + 1]).tolist()
            hits = source_hits(encode_query(query.sequence[start:end]), source, options) if end > start else []
            found += [(replace(hit, query_index=hit.query_index + start), source.chain_id) for hit in hits]
    if not found:
        raise InputError(f"{path}: none of its residues can be aligned to {query.name}")
    found.sort(key=lambda each: -each[0].score)
    return found[:1] + [each for each in found[1:] if each[0].probability >= PROBABLE]


def _load(hit: Hit, source: tuple[Path, str], query: Query, library: Library) -> Template:
    """The hit counts the chain's observed residues, so it needs mapping only if the file has changed since."""
    (path, chain_id), structure, length = source, library.read(*source), len(query.sequence)
    chain = structure.part(structure.members(chain_id))
    if not chain.sequence.startswith(hit.template_sequence, hit.template_start):
        return map_hit(hit, length, structure, path)
    index = hit.template_start + np.arange(len(hit.template_sequence))
    return Template(hit, chain, positions(hit, index, length), path, chain_id)
