"""FASTA, aligned FASTA and A3M. Biopython's reader is not used, because a plain build would pay for its import."""

import re
from dataclasses import dataclass
from pathlib import Path

from hhmodel.errors import InputError, printable

_ANNOTATION = re.compile(r"(ss|sa|aa)_(pred|conf|dssp)$|Consensus$")
_NOT_SEQUENCE = re.compile(r"[^A-Za-z./-]")
_LAYOUT = re.compile(r"[\s\d\0]+")  # sequences pasted from GenBank or UniProt pages carry spaces and counts


@dataclass(frozen=True)
class Record:
    name: str
    row: str  # letters in their own case, gaps as "-" or ".", and "/" between chains

    @property
    def sequence(self) -> str:
        return re.sub(r"[./-]", "", self.row).upper()


def is_annotation(name: str) -> bool:
    """Whether this is one of HH-suite's names for a row that is no sequence."""
    return _ANNOTATION.match(name) is not None


def parse_fasta(text: str, path: Path) -> list[Record]:
    """The sequences, without HH-suite's annotation rows. A bare sequence with no '>' line counts as one."""
    entries: list[tuple[str, list[str]]] = []
    ended = 0  # the line of the '*' or '//' that closed the present sequence
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line.startswith(">"):
            entries.append((printable([*line[1:].split(), ""][0][:200]), []))
            ended = 0
        elif line and not line.startswith(("#", ";")):
            if not entries:
                entries.append(("", []))
            piece = "" if line == "//" else _LAYOUT.sub("", line).removesuffix("*")
            if piece and ended:
                raise InputError(f"{path}, line {ended}: the sequence ends, yet more follows; give each a '>' line")
            ended = number if line == "//" or line.endswith("*") else ended
            if (wrong := _NOT_SEQUENCE.search(piece)) and not is_annotation(entries[-1][0]):
                raise InputError(f"{path}, line {number}: {wrong[0]!r} is not an amino acid; is this a FASTA file?")
            entries[-1][1].append(piece)
    alone = len(entries) == 1  # then it annotates nothing, whatever it is called
    records = [Record(name, "".join(pieces)) for name, pieces in entries if alone or not is_annotation(name)]
    if len(records) > 1 and not text.lstrip().startswith((">", "#", ";")):
        raise InputError(f"{path}: there is text above the first '>' line; remove it")
    if not any(record.sequence for record in records):
        raise InputError(f"{path}: holds no sequence")
    return records
