"""What a hit's name says about its wwPDB entry and chain."""

import re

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
