"""PIR alignments in MODELLER's dialect."""

import re
from dataclasses import dataclass
from pathlib import Path

from hhmodel.errors import InputError, printable

_HEADER = re.compile(r">[PF]1;", re.IGNORECASE)
_COMMENTS = ("C;", "R;", "c;", "r;", "#")
_NOT_SEQUENCE = re.compile(r"[^A-Zw./-]")
# MODELLER has letters of its own for haem, zinc, calcium and nucleotides. They stand beside a chain, never inside one.
_GROUP_LETTERS = str.maketrans(dict.fromkeys("hz3$acgtejlu", "."))
_AROUND_CHAIN = re.compile(r"(?<![^/])[^A-Z/]++|(?<=[A-Z])[^A-Z/]++(?![A-Z])")
# Files that were joined with cat may lack the newline between them, or bring their own BOM.
_JOINED = re.compile(r"\*[ \t]*(?=>[PF]1;|C;)", re.IGNORECASE)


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
    kind: str = ""  # the first field as written, such as structureX
    source: str = ""
    resolution: str = ""
    r_factor: str = ""


def is_pir(text: str) -> bool:
    """Whether any line is a PIR header."""
    return re.search(r"^[ \t]*" + _HEADER.pattern, text, re.IGNORECASE | re.MULTILINE) is not None


def parse_pir(text: str, path: Path) -> list[Entry]:
    """The entries in file order."""
    groups: list[list[tuple[int, str]]] = []
    for number, joined in enumerate(text.replace("\ufeff", "").split("\n"), 1):
        for line in map(str.strip, _JOINED.sub("*\n", joined).split("\n")):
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
    kind, file, first, first_chain, last, last_chain, name, *more = (printable(f[:500]) for f in [*fields, *[""] * 10])

    row, star, after = "".join("".join(line.split()) for _, line in rest).partition("*")
    if not star:
        raise InputError(f"{path}, line {lines[-1][0]}: the sequence of {code} does not end in '*'; is it cut short?")
    if re.fullmatch(r"[A-Z./-]+\*", after):
        raise InputError(f"{path}, line {number}: the sequence of {code} goes on after its '*'")
    if "P1;" in after:
        raise InputError(f"{path}, line {number}: the entry after {code} must start with '>P1;' on a line of its own")
    if row.islower() and row.strip("w./-"):
        row = row.upper()
    row = _AROUND_CHAIN.sub(lambda found: found[0].translate(_GROUP_LETTERS), row)
    if wrong := _NOT_SEQUENCE.search(row):
        raise InputError(
            f"{path}, entry {code}, column {wrong.start() + 1}: {wrong[0]!r} is not understood; "
            "write amino acids in upper case, '.' for a ligand and 'w' for a water"
        )
    is_structure = kind.lower().startswith("structure")
    return Entry(code, row, is_structure, file, first, first_chain, last, last_chain, name, kind, *more[:3])


def pir_text(entries: list[Entry]) -> str:
    """The entries as a file."""
    lines = []
    for entry in entries:
        place = [entry.file, entry.first, entry.first_chain, entry.last, entry.last_chain]
        kind = "structure" if entry.is_structure else "sequence"
        kind = entry.kind if entry.kind.startswith(kind) else kind
        about = [entry.description, entry.source, entry.resolution, entry.r_factor]
        lines += [f">P1;{entry.code}", ":".join([kind, *place, *(field.replace(":", " ") for field in about)])]
        row = entry.row + "*"
        lines += [row[start : start + 75] for start in range(0, len(row), 75)] + [""]
    return "\n".join(lines)
