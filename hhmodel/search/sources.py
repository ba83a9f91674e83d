"""The chains that a query is aligned to, as they come from coordinate files."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from hhmodel.errors import InputError, TemplateError
from hhmodel.formats.coordinates import MAX_STRUCTURE_BYTES
from hhmodel.formats.structure import read_chain, read_structure
from hhmodel.formats.text import read_bytes
from hhmodel.records import Chain
from hhmodel.search.encoding import MAX_RESIDUES, Side, pack, unpack
from hhmodel.templates.mapping import MIN_RESIDUES

_OUR_MARK = re.compile(rb"^REMARK.{0,8}Built by hhmodel|^_software\.[^#]*\bhhmodel\b", re.MULTILINE)
_HEAD = 2**16  # bytes that hold it


@dataclass(frozen=True)
class Source:
    """One chain of a file, ready to be aligned."""

    path: Path
    chain_id: str
    sequence: str
    packed: np.ndarray  # see `encoding.pack`
    title: str | None = None  # what the archive calls it; None if it is from one of the user's files

    def side(self) -> Side:
        return unpack(self.sequence, self.packed)


def distinct(sources: Iterable[Source]) -> list[Source]:
    """The first mention of each chain, by whatever path."""
    firsts: dict[tuple[Path, str], Source] = {}
    for source in sources:
        firsts.setdefault((source.path.resolve(), source.chain_id), source)
    return list(firsts.values())


def file_chains(path: Path, chain_id: str | None = None) -> dict[str, Chain]:
    """The named chain, or else the first chain of each sequence. Raises TemplateError if there is none to align."""
    if chain_id is None:
        structure = read_structure(path)
        chains = {name: structure.part(structure.members(name)) for name in structure.chain_ids()}
    else:
        chains = {chain_id: read_chain(path, chain_id)}
    firsts = {chain.sequence: name for name, chain in reversed(chains.items())}
    fitting = {name for sequence, name in firsts.items() if MIN_RESIDUES <= len(sequence) <= MAX_RESIDUES}
    if not fitting:
        raise TemplateError(f"{path.name} has no chain of {MIN_RESIDUES} to {MAX_RESIDUES} amino acids")
    return {name: chain for name, chain in chains.items() if name in fitting}


def searchable_chains(path: Path) -> dict[str, Chain]:
    """As `file_chains`, for a file that a folder happens to hold.

    A model that hhmodel wrote there would be its own query's best hit, and every guess in it would pass for a fact.
    """
    chains = file_chains(path)
    if _OUR_MARK.search(read_bytes(path, MAX_STRUCTURE_BYTES), 0, _HEAD):
        raise TemplateError(f"{path.name} is a model by hhmodel, and is used only if it is named itself")
    return chains


def file_sources(path: Path, chain_id: str | None = None) -> Sequence[Source]:
    """`file_chains`, encoded. A batch asks for the same files again and again, so the last ones are kept."""
    try:
        status = path.stat()
    except OSError as error:
        raise TemplateError(f"{path.name} cannot be read ({error.strerror})") from None
    return _file_sources(path, chain_id, status.st_size, status.st_mtime_ns)


@lru_cache(256)
def _file_sources(path: Path, chain_id: str | None, size: int, changed: int) -> Sequence[Source]:
    return tuple(Source(path, name, chain.sequence, pack(chain)) for name, chain in file_chains(path, chain_id).items())


def named_sources(path: Path, chain_id: str | None) -> Sequence[Source]:
    """As `file_sources`. The user named this file, so trouble with it stops the run."""
    try:
        return file_sources(path, chain_id)
    except TemplateError as error:
        raise InputError(f"--templates: {error}") from None
