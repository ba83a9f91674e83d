"""What a hit's name says about its wwPDB entry and chain, and which hits a user means."""

import re
from collections.abc import Sequence
from pathlib import Path

from hhmodel.errors import InputError
from hhmodel.options import Options
from hhmodel.records import Hit

_ENTRY = r"(?P<entry>[1-9][a-zA-Z0-9]{3})"
_SCHEMES = [
    re.compile(pattern)
    for pattern in (
        rf"(?:pdb_0000|pdb\|?)?{_ENTRY}(?:[_:.|-](?P<chain>[a-zA-Z0-9]{{1,4}})(?:[_:|/].*)?|_)?",  # 1abc_A, 1abc
        rf"{_ENTRY}(?P<chain>[a-zA-Z0-9]{{1,2}})",  # 1abcA
        rf"{_ENTRY}(?P<chain>[a-zA-Z0-9])\d\d",  # CATH: 1abcA02
        rf"(?:SCOP_)?[dg]{_ENTRY}(?:(?P<scop>[a-z0-9])|[_.])[a-z0-9_]",  # SCOP: d1abca1
        rf"(?:ECOD_\d+_)?e{_ENTRY}(?:(?P<chain>[a-zA-Z0-9]{{1,4}}?)[1-9]\d?|\.\d+)",  # ECOD: e1abcA1
    )
]


def split_name(name: str) -> tuple[str | None, str | None]:
    """The lower-case entry id and the author's chain id, each None where the name does not tell."""
    for scheme in _SCHEMES:
        if found := scheme.fullmatch(name):
            parts = found.groupdict()
            return parts["entry"].lower(), parts.get("chain") or (parts.get("scop") or "").upper() or None
    return None, None


def is_named(name: str, wanted: str) -> bool:
    """Whether a user who types `wanted` means this hit: by its name in any case, its entry, or its entry and chain."""
    entry, chain = split_name(name)
    wanted_entry, wanted_chain = split_name(wanted)
    if name.lower() == wanted.lower():
        return True
    if entry is None or entry != wanted_entry or not wanted[0].isdigit():
        return False
    return wanted_chain is None or wanted_chain.lower() == (chain or "").lower()


def wanted_hits(hits: Sequence[Hit], options: Options, source: Path) -> tuple[tuple[Hit, ...], tuple[str, ...]]:
    """The hits that --hits and --exclude leave, and notes for the user."""
    if absent := sorted(set(options.hits) - {hit.number for hit in hits}):
        raise InputError(f"{source}: no alignment has the number {absent[0]}; `hhmodel hits` lists them")
    excluded = {name: {id(hit) for hit in hits if is_named(hit.name, name)} for name in options.exclude}
    unwanted = set().union(*excluded.values())
    kept = tuple(hit for hit in hits if id(hit) not in unwanted and (not options.hits or hit.number in options.hits))
    if hits and not kept:
        raise InputError(f"{source}: --exclude leaves no template")
    return kept, tuple(f"--exclude {name} matches no hit." for name, found in excluded.items() if not found)
