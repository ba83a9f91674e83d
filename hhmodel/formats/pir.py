"""PIR alignments in MODELLER's dialect."""

import re
from dataclasses import dataclass
from pathlib import Path

from hhmodel.errors import InputError, printable

_HEADER = re.compile(r">[PF]1;", re.IGNORECASE)
_COMMENTS = ("C;", "R;", "c;", "r;", "#")
_NOT_SEQUENCE = re.compile(r"[^A-Zw./-]")


@dataclass(frozen=True)
class Entry:
    """One sequence of an alignment. The fields of its range are blank where they are left open."""

    code: str
    row: str  # upper-case amino acids, "-" gap, "/" chain break, "." ligand, "w" water; empty: as in the file
    is_structure: bool = False
    file: str = ""
    first: str = ""  # a residue number with its insertion code, or FIRST
    first_chain: str = ""
    last: str = ""  # a residue number, LAST, END or +count
    last_chain: str = ""
    description: str = ""


def is_pir(text: str) -> bool:
    """Whether any line is a PIR header."""
    return re.search(r"^[ \t]*" + _HEADER.pattern, text, re.IGNORECASE | re.MULTILINE) is not None


def parse_pir(text: str, path: Path) -> list[Entry]:
    """The entries in file order."""
    groups: list[list[tuple[int, str]]] = []
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line.startswith(">"):
            groups.append([])
        if groups and line and not line.startswith(_COMMENTS):
            groups[-1].append((number, line))
    return [_parse_entry(lines, path) for lines in groups]


def _parse_entry(lines: list[tuple[int, str]], path: Path) -> Entry:
    (number, header), *rest = lines
    if not _HEADER.match(header) or not header[4:].split():
        raise InputError(f"{path}, line {number}: an entry must start with '>P1;' and its code")
    code = printable(header[4:].split()[0][:200])
    # The second line may be blank, or a description without fields.
    described = bool(rest) and (":" in rest[0][1] or (rest[0][0] == number + 1 and "*" not in rest[0][1]))
    fields = [field.strip() for field in rest.pop(0)[1].split(":")] if described else []
    if len(fields) == 1 and not _NOT_SEQUENCE.search(fields[0].upper()) and fields[0].lower() != "sequence":
        raise InputError(f"{path}, line {number + 1}: {code} lacks its line of fields, such as 'sequence:::::::::'")
    kind, file, first, first_chain, last, last_chain, name = (printable(f[:500]) for f in [*fields, *[""] * 7][:7])

    row, star, after = "".join("".join(line.split()) for _, line in rest).partition("*")
    if not star:
        raise InputError(f"{path}, line {lines[-1][0]}: the sequence of {code} does not end in '*'; is it cut short?")
    if re.fullmatch(r"[A-Z./-]+\*", after):
        raise InputError(f"{path}, line {number}: the sequence of {code} goes on after its '*'")
    if row.islower() and row.strip("w./-"):
        row = row.upper()
    if wrong := _NOT_SEQUENCE.search(row):
        raise InputError(
            f"{path}, entry {code}, column {wrong.start() + 1}: {wrong[0]!r} is not understood; "
            "write amino acids in upper case, '.' for a ligand and 'w' for a water"
        )
    return Entry(code, row, kind.lower().startswith("structure"), file, first, first_chain, last, last_chain, name)


def pir_text(entries: list[Entry]) -> str:
    """The entries as a file."""
    lines = []
    for entry in entries:
        place = [entry.file, entry.first, entry.first_chain, entry.last, entry.last_chain]
        kind = "structure" if entry.is_structure else "sequence"
        lines += [f">P1;{entry.code}", ":".join([kind, *place, entry.description.replace(":", " "), "", "", ""])]
        row = entry.row + "*"
        lines += [row[start : start + 75] for start in range(0, len(row), 75)] + [""]
    return "\n".join(lines)
