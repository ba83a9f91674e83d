"""A script's alignments as text: PIR, FASTA, and PAP, which shows the rows in blocks."""

import textwrap
from collections import defaultdict
from pathlib import Path

import numpy as np

from hhmodel.automodel.sequences import Sequence
from hhmodel.automodel.unsupported import no_effect, refuse
from hhmodel.formats.fasta import parse_fasta
from hhmodel.formats.pir import Entry, is_pir, parse_pir, pir_text
from hhmodel.formats.rows import codes, letters
from hhmodel.formats.text import read_text

_PAP_WIDTH = 68  # columns in a block
_GAP, _BREAK = ord("-"), ord("/")


def read(path: Path, alignment_format: str) -> list[Entry]:
    """A file's entries. PIR and FASTA are told apart by the text, whichever of them the script names."""
    text = read_text(path)
    if alignment_format.upper() not in ("PIR", "FASTA", "PAP"):
        refuse(f"alignment_format={alignment_format!r}")
    if is_pir(text):
        return parse_pir(text, path)
    if alignment_format.upper() == "PAP":
        pieces: dict[str, list[str]] = defaultdict(list)
        for words in (line.split() for line in text.splitlines() if line[:1].strip() and line[0] != "#"):
            pieces[words[0]] += words[1:]
        return [Entry(code, "".join(row), file=code) for code, row in pieces.items()]
    return [Entry(each.name, each.row.upper().replace(".", "-"), file=each.name) for each in parse_fasta(text, path)]


def rows(entries: list[Sequence]) -> list[str]:
    """Rows of one length. A '/' takes a column of its own, which entries share where their breaks lie alike."""
    width = max((int(entry.columns[-1]) + 1 for entry in entries if len(entry)), default=0)
    table = np.full((len(entries), width), _GAP, np.uint8)
    spans = []  # of each break: the last and the first column that it may precede, and its entry
    for k, entry in enumerate(entries):
        table[k, entry.columns] = codes(entry.letters)
        spans += [(int(entry.columns[edge]), int(entry.columns[edge - 1]) + 1, k) for edge in entry.edges[1:-1]]
    breaks: dict[int, np.ndarray] = {}
    place = -1
    for last, first, k in sorted(spans):
        place = place if place >= first else last
        breaks.setdefault(place, np.full(len(entries), _GAP, np.uint8))[k] = _BREAK
    if breaks:
        table = np.insert(table, list(breaks), np.column_stack(list(breaks.values())), axis=1)
    return [letters(row) for row in table]


def text(entries: list[Sequence], alignment_format: str, features: str = "INDICES CONSERVATION") -> str:
    """The entries as a file."""
    pairs = list(zip(entries, rows(entries), strict=True))
    match alignment_format.upper():
        case "PIR":
            return "\n" + pir_text([entry.entry(row) for entry, row in pairs])
        case "FASTA":
            lines = (textwrap.wrap(row, 75, break_on_hyphens=False) for _, row in pairs)
            return "".join("\n".join([f">{entry.code}", *row, ""]) for entry, row in zip(entries, lines, strict=True))
        case "PAP":
            return _pap(pairs, features.upper().split())
    refuse(f"alignment_format={alignment_format!r}")


def _pap(pairs: list[tuple[Sequence, str]], features: list[str]) -> str:
    """Blocks with a ruler above, and stars below the columns in which all have the same residue."""
    no_effect(*(f"alignment_features={name!r}" for name in features if name not in ("INDICES", "CONSERVATION")))
    table = np.array([codes(row) for _, row in pairs]).reshape(len(pairs), -1)
    same = (table == table[:1]).all(0) & ~np.isin(table[:1], (_GAP, _BREAK)).all(0)
    stars, margin = "".join(np.where(same, "*", " ")), max([9, *(len(entry.code) for entry, _ in pairs)]) + 1
    lines = []
    for start in range(0, table.shape[1], _PAP_WIDTH):
        end = min(start + _PAP_WIDTH, table.shape[1])
        ruler = " _aln.pos"
        for number in range(start // 10 * 10 + 10, end + 1, 10):
            ruler = ruler.ljust(stop := margin + number - start)[: stop - len(f" {number}")] + f" {number}"
        lines += [ruler, *(entry.code.ljust(margin) + row[start:end] for entry, row in pairs)]
        lines += [(" _consrvd".ljust(margin) + stars[start:end]).rstrip(), ""]
    return "\n".join([*lines, ""])
