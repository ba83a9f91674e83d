"""A folder's index: an SQLite file in the user's cache that holds each chain's sequence and, once made, its encoding.

It is only a cache. Its name changes with FORMAT and with the aligner, and it can be deleted at any time.
"""

import hashlib
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from platformdirs import user_cache_path

from hhmodel.errors import InputError, OutputError, TemplateError
from hhmodel.restraints.runtime import thread_count
from hhmodel.search import encoding, language_model, prefilter
from hhmodel.search.files import coordinate_files
from hhmodel.search.sources import Source, file_chains, searchable_chains

FORMAT = 1
_CHUNK = 64  # files in one transaction: no more than that is lost when a run stops
_PATIENCE = 600  # seconds to wait for another process's transaction
# Paths are bytes, since a file's name need not be valid text. Sketches lie apart, to be read without the rest.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS files (name BLOB PRIMARY KEY, size INTEGER, changed INTEGER, trouble BLOB) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS chains (
    id INTEGER PRIMARY KEY AUTOINCREMENT, file BLOB REFERENCES files ON DELETE CASCADE, chain TEXT, sequence TEXT,
    UNIQUE (file, chain)
);
CREATE TABLE IF NOT EXISTS encodings (id INTEGER PRIMARY KEY REFERENCES chains ON DELETE CASCADE, packed BLOB);
CREATE TABLE IF NOT EXISTS sketches (id INTEGER PRIMARY KEY REFERENCES chains ON DELETE CASCADE, sketch BLOB);
PRAGMA foreign_keys = ON;
"""

Listing = dict[str, tuple[int, int]]  # as from `coordinate_files`
Track = Callable[[Iterable, str, int], Iterable]  # goes through so many items, as a progress bar with this label does


class Row(NamedTuple):
    id: int
    file: str  # from the folder
    chain_id: str
    sequence: str


@dataclass(frozen=True)
class Contents:
    """An index as a search needs it in memory."""

    encoded: list[Row]
    sketches: np.ndarray  # (rows, prefilter.COLUMNS) int8 of the encoded chains, joined
    starts: np.ndarray  # (len(encoded) + 1,) their first rows
    pending: list[Row]  # chains of which only the sequence is known
    troubles: list[str]  # why files are left out


@dataclass(frozen=True)
class Indexed:
    """What `index_folder` did."""

    path: Path  # of the index
    files: int
    chains: int
    added: int  # chains that this run encoded
    left_out: tuple[str, ...]  # a reason for each file that cannot be searched


def _untracked(items: Iterable, label: str, total: int) -> Iterable:
    return items


def index_folder(folder: Path, track: Track = _untracked) -> Indexed:
    """Bring the folder's index up to date, on all cores. A run that is stopped keeps what it has done."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    if not (listing := coordinate_files(folder)):
        raise InputError(f"{folder}: holds no PDB or mmCIF file")
    language_model.weights_file()
    index = Index(folder)
    index.follow(listing, track)
    added = index.encode(index.contents().pending, track)
    contents = index.contents()
    return Indexed(index.path, len(listing), len(contents.encoded), added, tuple(contents.troubles))


class Index:
    """Several processes may use one index at a time."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        aligner = _digest(encoding.FOLDER / "aligner.onnx")
        key = hashlib.sha256(os.fsencode(f"{FORMAT} {aligner} {folder.resolve()}")).hexdigest()[:24]
        self.path = Path(os.environ.get("HHMODEL_CACHE") or user_cache_path("hhmodel")) / "indexes" / f"{key}.sqlite"

    def follow(self, listing: Listing, track: Track = _untracked) -> None:
        """Forget the files that are gone or changed, and read the sequences of those that are new."""
        with connected(self.path) as database:
            rows = database.execute("SELECT name, size, changed FROM files")
            known = {os.fsdecode(name): (size, changed) for name, size, changed in rows}
            if stale := [[os.fsencode(name), *stamp] for name, stamp in known.items() if listing.get(name) != stamp]:
                database.executemany("DELETE FROM files WHERE name = ? AND size = ? AND changed = ?", stale)

        def read(name: str) -> tuple[dict[str, str], str]:
            try:
                return {key: chain.sequence for key, chain in searchable_chains(self.folder / name).items()}, ""
            except TemplateError as error:
                return {}, str(error)

        def store(database: sqlite3.Connection, name: str, found: tuple[dict[str, str], str]) -> None:
            file, (sequences, trouble) = os.fsencode(name), found
            database.execute(
                "INSERT OR IGNORE INTO files VALUES (?, ?, ?, ?)", (file, *listing[name], os.fsencode(trouble))
            )
            database.executemany(
                "INSERT OR IGNORE INTO chains VALUES (NULL, ?, ?, ?)", [(file, *s) for s in sequences.items()]
            )

        self._work(read, store, sorted(name for name in listing if known.get(name) != listing[name]), "Reading", track)

    def encode(self, rows: Sequence[Row], track: Track = _untracked) -> int:
        """Encode these chains, and count those for which that worked."""
        by_file: dict[str, list[Row]] = {}
        for row in rows:
            by_file.setdefault(row.file, []).append(row)
        done = []

        def encode_file(name: str) -> list[tuple[int, np.ndarray]]:
            try:
                chains = file_chains(self.folder / name)
            except TemplateError:  # it has changed since it was read, which the next `follow` will see
                return []
            same = [
                row for row in by_file[name] if row.chain_id in chains and chains[row.chain_id].sequence == row.sequence
            ]
            return [(row.id, encoding.pack(chains[row.chain_id])) for row in same]

        def store(database: sqlite3.Connection, name: str, found: list[tuple[int, np.ndarray]]) -> None:
            for key, packed in found:
                for table, values in ("encodings", packed), ("sketches", prefilter.sketch(packed)):
                    insert = f"INSERT OR IGNORE INTO {table} SELECT id, ? FROM chains WHERE id = ?"
                    database.execute(insert, (values.tobytes(), key))
                done.append(key)

        self._work(encode_file, store, list(by_file), "Encoding", track)
        return len(done)

    def _work(self, compute: Callable, store: Callable, names: list[str], label: str, track: Track) -> None:
        """Compute for each file on all cores, and store the results a chunk at a time."""

        def stored() -> Iterator[str]:
            for start in range(0, len(names), _CHUNK):
                chunk, results = names[start : start + _CHUNK], []
                for name, result in zip(chunk, pool.map(compute, chunk), strict=True):
                    results.append((name, result))
                    yield name
                with connected(self.path) as database:
                    for name, result in results:
                        store(database, name, result)

        pool = ThreadPoolExecutor(thread_count())
        try:
            for _ in track(stored(), label, len(names)) if names else ():
                pass
        finally:
            pool.shutdown(cancel_futures=True)

    def contents(self) -> Contents:
        with connected(self.path) as database:
            # Ids are never used again, so every change shows in these numbers.
            state = [
                database.execute(f"SELECT count(*), max(id) FROM {table}").fetchone()
                for table in ("chains", "sketches")
            ]
            state.append(database.execute("SELECT count(*), max(changed) FROM files").fetchone())
        return _contents(self.path, (*state, self.path.stat().st_mtime_ns))

    def sources(self, rows: Iterable[Row]) -> list[Source]:
        """Encoded chains, but for any that another process has just removed."""
        with connected(self.path) as database:
            return [
                Source(self.folder / row.file, row.chain_id, row.sequence, _array(packed, len(row.sequence), -1))
                for row in rows
                for (packed,) in database.execute("SELECT packed FROM encodings WHERE id = ?", [row.id])
            ]


@contextmanager
def connected(path: Path) -> Iterator[sqlite3.Connection]:
    """One transaction on an index."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, _PATIENCE)) as database:
            database.executescript(_SCHEMA)
            with database:
                yield database
    except (OSError, sqlite3.Error) as error:
        remedy = "delete it if it is damaged, or name another folder in HHMODEL_CACHE"
        raise OutputError(f"{path}: the index cannot be used ({error}); {remedy}") from error


@lru_cache(4)
def _contents(path: Path, state: tuple[Any, ...]) -> Contents:
    encoded: list[Row] = []
    pending: list[Row] = []
    sketches, starts = bytearray(), [0]
    with connected(path) as database:
        rows = "SELECT id, file, chain, sequence, sketch FROM chains LEFT JOIN sketches USING (id) ORDER BY file, chain"
        for key, file, chain_id, sequence, sketch in database.execute(rows):
            (encoded if sketch else pending).append(Row(key, os.fsdecode(file), chain_id, sequence))
            if sketch:
                sketches += sketch
                starts.append(len(sketches) // prefilter.COLUMNS)
        troubles = [os.fsdecode(row[0]) for row in database.execute("SELECT trouble FROM files WHERE length(trouble)")]
    return Contents(encoded, _array(sketches, -1, prefilter.COLUMNS), np.array(starts), pending, troubles)


def _array(content: bytes | bytearray, *shape: int) -> np.ndarray:
    return np.frombuffer(content, np.int8).reshape(shape)


@lru_cache(2)
def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
