"""The chains of a folder that are worth aligning to a query."""

import logging
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hhmodel.errors import InputError, TemplateError
from hhmodel.restraints.runtime import thread_count
from hhmodel.search.aligner import evidence
from hhmodel.search.choice import allowance, clear_relatives, shortlist, spread
from hhmodel.search.encoding import Side
from hhmodel.search.files import coordinate_files
from hhmodel.search.index import Index, Listing
from hhmodel.search.prefilter import rough_scores
from hhmodel.search.sources import Source, distinct, file_sources, searchable_chains

FEW_FILES = 12  # a folder of no more gets no index, so that temporary ones leave nothing behind
FEW_RESIDUES = 30_000  # that a search adds to an index by itself, in about 10 s
RESCORED, ALIGNED = 120, 40  # chains that pass the prefilter, and then the sum over all their alignments
_EXAMINED = 20_000  # chains, best first, among which each part of the query finds its own
_REACH = 40  # residues before its end that a rough alignment is taken to cover
_MANY_FILES = 500  # to read, from which the wait is explained


@dataclass(frozen=True)
class Gathered:
    sources: list[Source]
    searched: int  # chains that they were chosen from
    notes: tuple[str, ...] = ()


def from_folder(query: Side, folder: Path) -> Gathered:
    """The most promising chains. The folder's index is made or brought up to date, as far as that is quick."""
    listing = coordinate_files(folder)
    if len(listing) <= FEW_FILES:
        return _from_few(folder, listing)
    index = prepared(folder, listing)
    contents, length = index.contents(), len(query.sequence)
    notes = _left_out(folder, contents.troubles)
    scores, ends = rough_scores(query.vectors, contents.sketches, contents.starts)
    order = np.argsort(-scores, kind="stable")[:_EXAMINED]
    spans = np.c_[np.maximum(ends - _REACH, 0), ends + 1]
    order = order[spread(spans[order], allowance(RESCORED, length))]
    span_of = {(folder / contents.encoded[k].file, contents.encoded[k].chain_id): spans[k] for k in order}
    ranked = index.sources(contents.encoded[k] for k in order)
    ranked.sort(key=lambda source: -evidence(query, source.side()))
    chosen = spread([span_of[source.path, source.chain_id] for source in ranked], allowance(ALIGNED, length))
    clear = clear_relatives(query.sequence, [row.sequence for row in contents.encoded])
    sources = distinct([ranked[k] for k in chosen] + index.sources(contents.encoded[k] for k in clear))
    if contents.pending:
        rows = [contents.pending[k] for k in shortlist(query.sequence, [row.sequence for row in contents.pending])]
        sources += read_sources((folder / row.file, row.chain_id) for row in rows)
        notes += (
            f"{len(contents.pending)} chains in {folder.name} are not indexed, and were shortlisted by sequence alone. "
            "`hhmodel index` on that folder finds more templates, and is quicker from then on.",
        )
    return Gathered(sources, len(contents.encoded) + len(contents.pending), notes)


def prepared(folder: Path, listing: Listing) -> Index:
    """The folder's index, with every file's sequences in it, and with all encodings if few were missing."""

    def explained(items: Iterable, label: str, total: int) -> Iterable:
        if total >= _MANY_FILES:
            logging.getLogger("hhmodel").warning(f"{label} {total} files in {folder}. That happens once.")
        return items

    index = Index(folder)
    index.follow(listing, explained)
    pending = index.contents().pending
    if sum(len(row.sequence) for row in pending) <= FEW_RESIDUES:
        index.encode(pending)
    return index


def read_sources(chains: Iterable[tuple[Path, str]]) -> list[Source]:
    """Encode these chains of files on all cores. One that cannot be read is passed over."""

    def read(chain: tuple[Path, str]) -> Iterable[Source]:
        with suppress(TemplateError):
            return file_sources(*chain)
        return ()

    with ThreadPoolExecutor(thread_count()) as pool:
        return [source for sources in pool.map(read, chains) for source in sources]


def _from_few(folder: Path, listing: Listing) -> Gathered:
    if not listing:
        raise InputError(f"{folder}: holds no PDB or mmCIF file to search")
    chains, troubles = [], []
    for path in (folder / name for name in sorted(listing)):
        try:
            chains += [(path, chain_id) for chain_id in searchable_chains(path)]
        except TemplateError as error:
            troubles.append(str(error))
    return Gathered(read_sources(chains), len(chains), _left_out(folder, troubles))


def _left_out(folder: Path, troubles: list[str]) -> tuple[str, ...]:
    others = f" So are {len(troubles) - 1} more files, which `hhmodel index` names." if len(troubles) > 1 else ""
    return (f"A file in {folder.name} is left out of the search: {troubles[0]}.{others}",) if troubles else ()
