"""HH-suite result files, from HHsearch 1.5 on. Only the alignments are read: the table repeats them, or disagrees."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from hhmodel.errors import InputError, TooLargeError, printable
from hhmodel.formats.rows import check_length, codes, is_letter, letters, pair_up, with_estimates
from hhmodel.formats.text import read_text
from hhmodel.records import Hit, Skipped

MAX_HITS = 50_000  # alignments in a file; the HHpred website gives up to 10,000
MAX_TOTAL_RESIDUES = 10_000_000  # in the queries of a file with several results

_RESULT = re.compile(r"\n[\0\ufeff]?Query(?: ([^\n]*))?\n+Match_columns +(\d{1,9})")
_ALIGNMENT = re.compile(r"\nNo (\d{1,9}) *(?=\n|$)")
_SEQUENCE = re.compile(r"[QT] (\S*) +(\d{1,9}) ([A-Za-z.~*-]+) +(\d{1,9}) *\((\d{1,9})\)\s*")
_SCORE = re.compile(r"([A-Za-z_-]{1,20})=(-?\d{1,9}\.?\d{0,9}(?:[eE][-+]?\d{1,3})?)")
_TABLE_ROW = re.compile(r"^ *(\d{1,9}) .{30}.* (-?\d+\.\d) +\d+ +\d+-\d+ *\d+-\d+ *\(\d+\) *$")
_HOLLOW = re.compile(r"\s*+>(\S*+).*+\s*+Probab=.*+[\s\0]*+(?:Done!)?[\s\0]*+")
_NO_PAIRS = "the file aligns none of its residues"
_BLANK = ord(" ")


@dataclass(frozen=True)
class Search:
    """One query's result. Its three strings have a letter for each query residue, blank where no hit shows it."""

    source: Path
    name: str
    sequence: str
    consensus: str
    ss_pred: str
    hits: tuple[Hit, ...]
    notes: tuple[str, ...] = ()
    skipped: tuple[Skipped, ...] = ()  # hits that align no residues


class _Damaged(Exception):
    """A cause, and the line within one alignment's text."""


@dataclass
class _Row:
    """A sequence that runs through the blocks of an alignment."""

    pieces: list[str] = field(default_factory=list)
    start: int = 0  # position of its first residue
    count: int = 0  # residues so far
    length: int = 0  # of the whole sequence

    def extend(self, found: re.Match[str], line: int) -> None:
        piece = found[3]
        count = len(piece) - sum(map(piece.count, "-.*~"))
        if count:
            if not self.count:
                self.start = int(found[2]) - 1
            self.count += count
            if self.start < 0 or self.start + self.count != int(found[4]):
                raise _Damaged("the residues do not agree with their numbers", line)
        self.length = int(found[5])
        self.pieces.append(piece)


def is_search(text: str) -> bool:
    """Whether the text starts like a result, perhaps below the program's messages."""
    return _RESULT.search("\n" + text[:100_000]) is not None


def read_searches(path: Path) -> list[Search]:
    """Every result in the file."""
    return parse_searches(read_text(path), path)


def parse_searches(text: str, path: Path) -> list[Search]:
    """Every result in a file's text. Raises InputError, with the line, if it is damaged anywhere but at its end."""
    text = "\n" + text
    if max(text.count("\nNo "), text.count("\nMatch_columns")) > MAX_HITS:
        raise TooLargeError(f"{path}: more than the limit of {MAX_HITS} alignments; search with a lower -B")
    heads = list(_RESULT.finditer(text))
    if not heads:
        raise InputError(f"{path}: not an HH-suite result: it has no 'Query' and 'Match_columns' lines")
    ends = [head.start() for head in heads[1:]] + [len(text)]
    searches, residues = [], 0
    for head, end in zip(heads, ends, strict=True):
        searches.append(_parse_search(text, head, end, path))
        residues += len(searches[-1].sequence)
        if residues > MAX_TOTAL_RESIDUES:
            raise TooLargeError(f"{path}: its queries exceed the limit of {MAX_TOTAL_RESIDUES} residues; split it")
    return searches


def pick_search(searches: list[Search], target: str | None) -> Search:
    """The only result, or the one with this name or number. A UniProt query also goes by its accession or id."""
    if target is None and len(searches) == 1:
        return searches[0]
    for number, search in enumerate(searches, 1):
        if target and target.lower() in (str(number), search.name.lower(), *search.name.lower().split("|")):
            return search
    names = ", ".join(search.name for search in searches[:10])
    raise InputError(f"{searches[0].source}: holds results for {names}; name or number one of them with --target")


def _parse_search(text: str, head: re.Match[str], end: int, path: Path) -> Search:
    marks = list(_ALIGNMENT.finditer(text, head.end(), end))
    bounds = [mark.start() for mark in marks] + [end]
    table = (_TABLE_ROW.match(line[:200]) for line in text[head.end() : bounds[0]].split("\n"))
    ss_scores = {int(row[1]): float(row[2]) for row in table if row}
    known = np.zeros((3, 0), np.uint8)  # sequence, consensus, ss_pred
    hits: list[Hit] = []
    notes, skipped = [], []
    for mark, stop in zip(marks, bounds[1:], strict=True):
        number = int(mark[1])
        body = text[mark.end() : stop]
        # A hit without rows at the very end of a file has more likely lost them.
        if (hollow := _HOLLOW.fullmatch(body)) and (stop < len(text) or "Done!" in body):
            skipped.append(Skipped(number, printable(hollow[1][:200]), _NO_PAIRS))
            continue
        try:
            hit, query, shown = _parse_alignment(number, body.split("\n"))
            if not known.size:
                check_length(query.length, path)
                known = np.full((3, query.length), _BLANK, np.uint8)
            _merge(known, query, shown)
        except _Damaged as damage:
            cause, offset = damage.args
            line = text.count("\n", 0, mark.end()) + offset
            if stop < len(text) or not hits:
                raise InputError(f"{path}, line {line}: hit {number} is damaged or cut short: {cause}") from None
            notes.append(f"{path.name} is cut short or damaged at line {line}: its last hit, {number}, is left out.")
            break
        if len(hit.query_index):
            hits.append(replace(hit, ss_score=ss_scores.get(number, np.nan)))
        else:
            skipped.append(Skipped(number, hit.name, _NO_PAIRS))
    if unshown := len(ss_scores.keys() - {int(mark[1]) for mark in marks}):
        notes.append(f"{unshown} hits in the table of {path.name} have no alignment, and cannot be used.")
    name = printable([*(head[1] or "").split(), "query"][0][:200])
    sequence, consensus, ss_pred = map(letters, known)
    return Search(path, name, sequence, consensus, ss_pred, tuple(hits), tuple(notes), tuple(skipped))


def _merge(known: np.ndarray, query: _Row, shown: np.ndarray) -> None:
    """Add the part of the query that one alignment shows."""
    part = known[:, query.start : query.start + query.count]
    if query.length != known.shape[1] or part.shape != shown.shape:
        raise _Damaged("the query's length differs from that given elsewhere", 0)
    if ((part[0] != shown[0]) & (part[0] != _BLANK)).any():
        raise _Damaged("the query's sequence differs from that in earlier hits", 0)
    np.copyto(part, shown, where=shown != _BLANK)


def _parse_alignment(number: int, lines: list[str]) -> tuple[Hit, _Row, np.ndarray]:
    """The hit, the query's row, and the (3, n) letters, consensus and ss_pred of the query residues in it."""
    lines = [line.rstrip() for line in lines]
    title = next((line for line in lines if line), "")
    score_line = next((i for i, line in enumerate(lines) if line.startswith("Probab=")), None)
    if not title.startswith(">") or score_line is None:
        raise _Damaged("its '>' line or its 'Probab=' line is missing", 1)
    scores = {key: float(value) for key, value in _SCORE.findall(lines[score_line][:500])}
    query, template, tracks = _read_blocks(lines, score_line + 1)
    query_row, template_row = codes("".join(query.pieces)), codes("".join(template.pieces))

    name, _, description = title[1:].strip().replace("\t", " ").partition(" ")
    hit, columns = pair_up(number, printable(name[:200]), query_row, template_row)
    # The profiles may match in columns where either sequence has a gap, so count columns on the consensus lines.
    profiles = tracks["Q Consensus"], tracks["T Consensus"]
    if all((row != _BLANK).all() for row in profiles):
        matched = np.count_nonzero((np.minimum(*profiles)) > ord("."))
        if matched < scores.get("Aligned_cols", 0):
            raise _Damaged("it has fewer columns than Aligned_cols says", len(lines) - 1)
    digits = tracks["Confidence"][columns] - np.float32(ord("0"))
    hit = replace(
        hit,
        description=printable(description.strip()[:500]),
        template_start=template.start + hit.template_start,
        query_index=query.start + hit.query_index,
        reliability=(digits + np.float32(0.5)) / np.float32(10),
        has_posteriors=bool(((digits >= 0) & (digits <= 9)).all()),
        match=_unless_blank(letters(tracks["match"][columns])),
        consensus=_unless_blank(letters(profiles[1][columns])),
        probability=min(max(scores.get("Probab", np.nan) / 100, 0.0), 1.0),
        evalue=scores.get("E-value", np.nan),
        score=scores.get("Score", np.nan),
        similarity=scores.get("Similarity", np.nan),
        sum_probs=scores.get("Sum_probs", np.nan),
    )
    shown = np.array([query_row & ~np.uint8(32), profiles[0], tracks["Q ss_pred"]])[:, is_letter(query_row)]
    shown[1:][shown[1:] <= ord(".")] = _BLANK
    return with_estimates(hit, query_row[columns], template_row[columns]), query, shown


def _unless_blank(text: str) -> str:
    return "" if text.isspace() else text


def _read_blocks(lines: list[str], first: int) -> tuple[_Row, _Row, dict[str, np.ndarray]]:
    """Join an alignment's blocks. Annotation tracks are blank where a block lacks them."""
    query, template = _Row(), _Row()
    tracks: dict[str, dict[int, str]] = {
        key: {} for key in ("Q ss_pred", "Q Consensus", "T Consensus", "match", "Confidence")
    }
    block, margin, side = -1, 0, "T"
    for index, line in enumerate(lines[first:], first):
        if line.startswith(("Q ", "T ")):
            if line[0] == "Q" and side == "T":
                block += 1
            side = line[0]
            if line.startswith(("ss_", "sa_", "aa_"), 2):
                if line.startswith("Q ss_pred "):
                    tracks["Q ss_pred"][block] = line[10:].lstrip()
                continue
            found = _SEQUENCE.fullmatch(line)
            if not found or block < 0:
                raise _Damaged("a sequence line is incomplete", index)
            row = query if side == "Q" else template
            if found[1] == "Consensus" and (side == "T" or len(row.pieces) > block):
                tracks[line[:11]][block] = found[3]
            elif len(row.pieces) == block:  # further sequences of a profile (-seq) follow its master
                row.extend(found, index)
                # A five-digit position pushes the sequence right, but not the annotation below it.
                margin = found.start(3) - max(len(found[2]) - 4, 0)
        elif line.startswith(" ") and side == "Q":
            tracks["match"][block] = line[margin:]
        elif line.startswith("Confidence"):
            tracks["Confidence"][block] = line[margin:]
    widths = [len(piece) for piece in query.pieces]
    if not widths or len(widths) != block + 1 or widths != [len(piece) for piece in template.pieces]:
        raise _Damaged("the query's and the template's lines do not pair up", len(lines) - 1)
    joined = {
        key: codes("".join([pieces.get(i, "")[:width].ljust(width) for i, width in enumerate(widths)]))
        for key, pieces in tracks.items()
    }
    return query, template, joined
