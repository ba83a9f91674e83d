"""What a hit's name says about its entry in the wwPDB or AlphaFold DB, and its chain."""

import re

_OLD = r"[1-9][a-zA-Z0-9]{3}"
_ENTRY = rf"(?P<entry>(?i:pdb_)[0-9][a-zA-Z0-9]{{7}}|{_OLD})"
_SCHEMES = [
    re.compile(pattern)
    for pattern in (
        rf"(?i:pdb)\|{_OLD}\|{_ENTRY}\|(?P<chain>[a-zA-Z0-9]{{1,4}})",  # Jalview: PDB|1abc|1ABC|A
        rf"(?i:pdb\|?)?{_ENTRY}(?:[_:.|-](?P<chain>[a-zA-Z0-9]{{1,4}})(?:[_:|/].*)?|_)?",  # 1abc_A, 1abc
        rf"{_ENTRY}(?P<chain>[a-zA-Z0-9]{{1,2}})",  # 1abcA
        rf"(?i:CATH_|cath\|[\w.]+\|)?{_ENTRY}(?P<chain>[a-zA-Z0-9])\d\d",  # CATH: 1abcA02
        rf"(?:SCOP_)?[dg]{_ENTRY}(?:(?P<scop>[a-z0-9])|[_.])[a-z0-9_]",  # SCOP: d1abca1
        rf"(?:ECOD_\d+_)?e{_ENTRY}(?:(?P<chain>[a-zA-Z0-9]{{1,4}}?)[1-9]\d?|\.\d+)",  # ECOD: e1abcA1
    )
]
_RANGE = re.compile(r"/-?\d+--?\d+(?:_\d+-\d+)*$")
_ALPHAFOLD = re.compile(
    r"(?:AFDB[:_|])?AF[-_](?:(?P<serial>\d{16})|(?:AF)?(?P<accession>[A-Z0-9]{6,10}(?:-\d+)?)-?F(?P<fragment>\d+))"
    r"(?:[-_.:|].*)?",
    re.IGNORECASE,
)


def without_range(name: str) -> str:
    """A name without the residue range that Jalview, Pfam and CATH add: 1a5z_A for 1a5z_A/1-309."""
    return _RANGE.sub("", name)


def split_name(name: str) -> tuple[str | None, str | None]:
    """The lower-case wwPDB id and the author's chain id, each None where the name does not tell.

    An entry that has an id of four characters goes by that: pdb_00001abc is 1abc.
    """
    name = without_range(name)
    for scheme in _SCHEMES:
        if found := scheme.fullmatch(name):
            parts = found.groupdict()
            entry = re.sub(r"^pdb_0000(?=[1-9])", "", parts["entry"].lower())
            return entry, parts.get("chain") or (parts.get("scop") or "").upper() or None
    return None, None


def extended_id(entry: str) -> str:
    """The twelve-character form of a wwPDB id."""
    return entry if entry.startswith("pdb_") else f"pdb_0000{entry}"


def division(entry: str) -> str:
    """The two characters of the folder that holds an entry, in both layouts of the archive."""
    return entry[-3:-1]


def alphafold_id(name: str) -> str | None:
    """AF-P12345-F1 for any name of that AlphaFold DB model, such as AF-P12345-F1-model_v4 or AF_AFP12345F1."""
    found = _ALPHAFOLD.fullmatch(without_range(name))
    if not found:
        return None
    return f"AF-{found['serial']}" if found["serial"] else f"AF-{found['accession'].upper()}-F{found['fragment']}"
