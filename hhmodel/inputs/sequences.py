"""Files that hold a query's sequence, as people paste it, and the refusal of what is no protein."""

import re
from itertools import pairwise
from pathlib import Path

from hhmodel.chemistry import AMINO_ACIDS, RESIDUE_NAMES
from hhmodel.errors import InputError
from hhmodel.formats.fasta import Record, parse_fasta
from hhmodel.formats.pir import parse_pir
from hhmodel.formats.text import read_text
from hhmodel.inputs.kinds import kind_of

SHORTEST_BARE = 20  # letters; with no '>' line, fewer are more likely a word than a protein
WIDEST_WRAP = 120  # letters in a line of a wrapped sequence

_FLAT_FILE = re.compile(r"^(?:ORIGIN|SQ   S(?:EQUENCE|equence) .*) *\n", re.MULTILINE)  # GenBank; UniProt and EMBL
_FLAT_NAME = re.compile(r"^(?:LOCUS|ID) +([^\s;]+)", re.MULTILINE)
_ACCESSION = re.compile(
    r"(?:[a-z]{2,3}\|\S+|[A-Z]{1,4}[_-]?\d[\w.-]{3,18}|\d[A-Z\d]{3}(?:[_:]\w+)?|[A-Z\d]{2,10}_[A-Z]{3,5})"
)
_THREE_LETTERS = dict(zip(RESIDUE_NAMES, AMINO_ACIDS, strict=True)) | {"MSE": "M", "SEC": "U", "XAA": "X", "UNK": "X"}


def read_sequences(path: Path) -> list[Record]:
    """The records of FASTA, A3M, PIR or bare letters."""
    return parse_sequences(read_text(path), path)


def parse_sequences(text: str, path: Path) -> list[Record]:
    """As `read_sequences`. GenBank and UniProt entries and three-letter codes are read too."""
    kind = kind_of(text, path)
    if kind == "result":
        raise InputError(f"{path}: this is a search result, not a sequence; --query takes a FASTA or A3M file")
    if kind == "pir":
        return [Record(entry.code, entry.row.replace("w", "")) for entry in parse_pir(text, path)]
    if kind == "structure":
        raise InputError(f"{path}: this is a structure, not a sequence; give the sequence, and this with --templates")
    return [_in_single_letters(record) for record in parse_fasta(_as_fasta(text), path)]


def parse_proteins(text: str, path: Path) -> list[Record]:
    """As `parse_sequences`, where nothing else will check the sequences: what is no protein is refused by its cause."""
    kind = kind_of(text, path)
    if kind in ("bare", "fasta"):
        text = _as_fasta(text)
        _check_layout(text, path, bare=kind_of(text, path) == "bare")
    records = parse_sequences(text, path)
    for record in records[:1] if kind == "a3m" else records:
        _check_letters(record, path)
    return records


def _as_fasta(text: str) -> str:
    """GenBank and UniProt entries without their annotation. Lines keep their numbers. Other text stays as it is."""
    if not _FLAT_FILE.search(text) or re.search(r"^[ \t]*>", text, re.MULTILINE):
        return text
    entries = []
    for entry in re.split(r"(?<=\n//)", text):
        if start := _FLAT_FILE.search(entry):
            name = _FLAT_NAME.search(entry, 0, start.start())
            entry = "\n" * entry.count("\n", 0, start.start()) + f">{name[1] if name else ''}\n" + entry[start.end() :]
        entries.append(entry)
    return "".join(entries)


def _from_three_letters(text: str) -> str | None:
    plain = re.sub(r"[\s\d.-]", "", text).upper()
    found = [_THREE_LETTERS.get(plain[start : start + 3], "?") for start in range(0, len(plain), 3)]
    return None if len(found) < 4 or "?" in found else "".join(found)


def _in_single_letters(record: Record) -> Record:
    return Record(record.name, _from_three_letters(record.row) or record.row)


def _check_layout(text: str, path: Path, bare: bool) -> None:
    """Nearly every word is also a sequence, so words are told by how they are laid out."""
    numbered = enumerate(map(str.strip, text.split("\n")), 1)
    lines = [(n, line) for n, line in numbered if not line.startswith((">", "#", ";")) and re.search("[A-Za-z]", line)]
    if not lines or _from_three_letters("".join(line for _, line in lines)):
        return
    if all(
        _ACCESSION.fullmatch(word) or _ACCESSION.fullmatch(word.upper()) for _, line in lines for word in line.split()
    ):
        raise InputError(
            f"{path}: {lines[0][1][:30]!r} is an accession number, not a sequence; give the sequence itself"
        )
    words = [re.findall(r"[A-Za-z-]+", line) for _, line in lines]
    widths = [sum(map(len, each)) for each in words]
    prose = [_is_prose(each) for each in words]
    if bare and len(lines) > 1 and not any(prose[1:]) and (prose[0] or widths[0] < min(widths[1], 40)):
        raise InputError(f"{path}, line {lines[0][0]}: {lines[0][1][:30]!r} looks like a title; start it with '>'")
    if any(prose) or (bare and sum(widths) < SHORTEST_BARE):
        number, line = lines[prose.index(True) if any(prose) else 0]
        remedy = "give the amino acids in one-letter code, below a '>' line"
        raise InputError(f"{path}, line {number}: {line[:30]!r} looks like words, not a sequence; {remedy}")
    if bare and len(lines) > 1 and not _is_one_sequence([line for _, line in lines], widths):
        raise InputError(f"{path}: its uneven lines may be several sequences; start each sequence with a '>' line")


def _is_prose(words: list[str]) -> bool:
    """A sequence comes in long runs or in blocks of one size, and never with a capital on each."""
    if all(word.istitle() and len(word) <= 25 for word in words) and len(words[0]) > 1:
        return True
    sizes = [len(word) for word in words]
    blocks = len(set(sizes[:-1])) <= 1 and sizes[-1] <= sizes[0] and (len(sizes) == 1 or sizes[0] in (1, 3, 5, 10))
    return not blocks and max(sizes) < 20


def _is_one_sequence(lines: list[str], widths: list[int]) -> bool:
    """Whether the lines count on from each other, or are wrapped at one width as programs do it."""
    starts = [int(found[0]) for line in lines if (found := re.match(r"\d{1,9}", line))]
    if len(starts) == len(lines):
        return all(b - a == width for (a, b), width in zip(pairwise(starts), widths, strict=False))
    even = len(set(widths[:-1])) == 1 and widths[-1] <= widths[0] <= WIDEST_WRAP
    return even and (len(lines) > 2 or widths[0] % 5 == 0)


def _check_letters(record: Record, path: Path) -> None:
    sequence, place = record.sequence, f"{path}, {record.name}" if record.name else path

    def share(letters: str) -> float:
        return sum(map(sequence.count, letters)) / max(len(sequence), 1)

    # E, F, I, L, P and Q are a third of a protein, and none of them is a base or an ambiguity code.
    bases = all(map(share, ("A", "C", "G", "TU"))) and share("ACGTUN") > 0.6
    if len(sequence) >= 12 and not share("EFILPQ") and (bases or share("U") > 0.1):
        raise InputError(f"{place}: this is a nucleotide sequence (DNA or RNA); translate it first")
    if share("BJOUZ") > max(0.06, 2.5 / max(len(sequence), 1)):  # English has 12 %
        raise InputError(f"{place}: this is no protein: {share('BJOUZ'):.0%} of its letters are B, J, O, U or Z")
    if share("X") > 0.5:
        raise InputError(f"{place}: {share('X'):.0%} of its residues are X, unknown; give the protein's sequence")
