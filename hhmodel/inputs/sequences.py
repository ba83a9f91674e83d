"""Files that hold a query's sequence."""

from pathlib import Path

from hhmodel.errors import InputError
from hhmodel.formats.fasta import Record, parse_fasta
from hhmodel.formats.pir import parse_pir
from hhmodel.formats.text import read_text
from hhmodel.inputs.kinds import kind_of


def read_sequences(path: Path) -> list[Record]:
    """The records of FASTA, A3M, PIR or bare letters."""
    text = read_text(path)
    kind = kind_of(text, path)
    if kind == "result":
        raise InputError(f"{path}: this is a search result, not a sequence; --query takes a FASTA or A3M file")
    if kind == "pir":
        return [Record(entry.code, entry.row.replace("w", "")) for entry in parse_pir(text, path)]
    return parse_fasta(text, path)
