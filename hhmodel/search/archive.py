"""The wwPDB's chains that are worth aligning to a query. Its list of sequences is searched here, not there."""

import gzip
import logging
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from hhmodel.errors import InputError, TemplateError, printable
from hhmodel.files import write_atomically
from hhmodel.formats.ids import split_name
from hhmodel.search.choice import shortlist
from hhmodel.search.encoding import MAX_RESIDUES
from hhmodel.search.folders import Gathered, read_sources
from hhmodel.templates.download import Downloader

_DOWNLOADS = 4  # at a time


def from_archive(query: str) -> Gathered:
    """The most promising chains, downloaded. Raises DownloadError if the archive is out of reach."""
    downloader = Downloader()
    names, titles, sequences = distinct_chains(downloader)
    wanted = [(*split_name(names[k]), titles[k]) for k in shortlist(query, sequences)]

    def fetch(entry: str) -> Path | None:
        with suppress(TemplateError):
            return downloader.fetch(entry)
        return None

    entries = list(dict.fromkeys(entry for entry, _, _ in wanted if entry))
    with ThreadPoolExecutor(_DOWNLOADS) as pool:
        paths = dict(zip(entries, pool.map(fetch, entries), strict=True))
    described = {(path, chain or ""): title for entry, chain, title in wanted if entry and (path := paths[entry])}
    sources = [replace(source, title=described[source.path, source.chain_id]) for source in read_sources(described)]
    absent = len(wanted) - len(sources)
    notes = (f"{absent} chains that the wwPDB lists are left out, for want of coordinates.",) if absent else ()
    return Gathered(sources, len(sequences), notes)


def distinct_chains(downloader: Downloader) -> list[list[str]]:
    """The name, title and sequence of one chain for each protein sequence in the archive."""
    listed = downloader.sequence_list()
    table = listed.with_name("pdb_proteins.1.tsv")  # the number is that of its format
    if not table.is_file() or table.stat().st_mtime_ns < listed.stat().st_mtime_ns:
        logging.getLogger("hhmodel").warning("Preparing the wwPDB's list of sequences. That happens once.")
        write_atomically(table, _table(listed))
    return _columns(table, table.stat().st_mtime_ns)


def _table(listed: Path) -> str:
    """Of the chains with one sequence, that of the entry with the fewest chains is kept, as the least to fetch."""
    from Bio.SeqIO.FastaIO import SimpleFastaParser

    def proteins() -> Iterator[tuple[str, str, str]]:
        with gzip.open(listed, "rt", encoding="ascii", errors="replace") as file:
            for header, sequence in SimpleFastaParser(file):
                name, kind, _, title = [*header.split(None, 3), "", "", "", ""][:4]
                if kind == "mol:protein" and sequence.isalpha() and len(sequence) <= MAX_RESIDUES:
                    yield name, title, sequence.upper()

    sizes: Counter[str] = Counter()
    copies: dict[str, dict[str, tuple[str, str]]] = {}
    for name, title, sequence in proteins():
        sizes[entry := name.rpartition("_")[0]] += 1
        copies.setdefault(sequence, {}).setdefault(entry, (name, title))
    if not copies:
        raise InputError(f"{listed}: lists no protein; delete it, and check HHMODEL_PDB_URL")
    kept = ((*entries[min(entries, key=sizes.__getitem__)], sequence) for sequence, entries in copies.items())
    return "".join(f"{name}\t{printable(title)}\t{sequence}\n" for name, title, sequence in kept)


@lru_cache(1)
def _columns(table: Path, changed: int) -> list[list[str]]:
    fields = table.read_text(encoding="utf-8").replace("\n", "\t").split("\t")[:-1]
    return [fields[column::3] for column in range(3)]
