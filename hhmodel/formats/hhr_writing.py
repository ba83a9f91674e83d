"""Hits as an .hhr file, in the layout of HH-suite 3."""

from collections.abc import Sequence

import numpy as np

from hhmodel import __version__
from hhmodel.formats.hhr import Search
from hhmodel.formats.rows import codes, is_letter, letters, merge_rows
from hhmodel.records import Hit

_WIDTH = 80  # columns of an alignment in one block
_LABEL = 14  # characters of a name in front of its row
_HEADING = " No Hit                             Prob E-value P-value  Score    SS Cols Query HMM  Template HMM"


def row_label(name: str) -> str:
    """A name as it stands in front of its sequence. Readers would take some names there for an annotation's."""
    return ("query" if name.startswith(("ss_", "sa_", "aa_")) or name == "Consensus" else name)[:_LABEL].ljust(_LABEL)


def hhr_text(search: Search, template_lengths: Sequence[int], searched: int) -> str:
    """The result of a search among so many chains. Its hits have all their scores and tracks."""
    head = [
        f"Query         {search.name}",
        f"Match_columns {len(search.sequence)}",
        "No_of_seqs    1 out of 1",
        "Neff          1.0",
        f"Searched_HMMs {searched}",
        f"Command       hhmodel {__version__}",
        "",
        _HEADING,
    ]
    hits = list(zip(search.hits, template_lengths, strict=True))
    table = [_table_row(hit, length, searched) for hit, length in hits]
    alignments = [line for hit, length in hits for line in _alignment(search, hit, length)]
    return "\n".join([*head, *table, "", *alignments, "Done!", ""])


def _table_row(hit: Hit, length: int, searched: int) -> str:
    title = f"{hit.name} {hit.description}"
    evalue, pvalue = (
        f"{value:.2G}" if value > 1e-99 else f"{value:.0E}" for value in (hit.evalue, hit.evalue / searched)
    )
    return (
        f"{hit.number:3} {title:30.30} {100 * hit.probability:5.1f} {evalue:>7} {pvalue:>7} {hit.score:6.1f} {0:5.1f} "
        f"{len(hit.query_index):4} {hit.query_index[0] + 1:4}-{hit.query_index[-1] + 1:<4} "
        f"{hit.template_start + 1:4}-{hit.template_start + len(hit.template_sequence):<4}({length})"
    )


def _alignment(search: Search, hit: Hit, length: int) -> list[str]:
    shown = slice(hit.query_index[0], hit.query_index[-1] + 1)
    position = np.full(shown.stop - shown.start, -1)
    position[hit.query_index - shown.start] = hit.template_index
    query, template = merge_rows(search.sequence[shown], [(hit.template_sequence, position)])
    in_query, in_template = is_letter(codes(query)), is_letter(codes(template))
    paired = in_query & in_template

    def track(text: str, where: np.ndarray, elsewhere: str | np.ndarray) -> str:
        row = np.full(len(query), ord(elsewhere) if isinstance(elsewhere, str) else elsewhere, np.uint8)
        row[where] = codes(text)
        return letters(row)

    digits = letters((np.minimum(10 * hit.reliability, 9) + ord("0")).astype(np.uint8))
    ss_pred, consensus = (track(each[shown], in_query, "-") for each in (search.ss_pred, search.consensus))
    template_consensus = track(hit.consensus, paired, np.where(in_template, ord("~"), ord("-")))
    match, confidence = track(hit.match, paired, " "), track(digits, paired, " ")
    before_query = shown.start + np.r_[0, np.cumsum(in_query)]
    before_template = hit.template_start + np.r_[0, np.cumsum(in_template)]
    lines = [
        f"No {hit.number}",
        f">{hit.name} {hit.description or hit.name}",  # Biopython needs a description
        f"Probab={100 * hit.probability:.2f}  E-value={hit.evalue:.2g}  Score={hit.score:.2f}  "
        f"Aligned_cols={len(hit.query_index)}  Identities={hit.identity:.0%}  Similarity={hit.similarity:.3f}  "
        f"Sum_probs={hit.sum_probs:.1f}  Template_Neff=1.000",
        "",
    ]
    for start in range(0, len(query), _WIDTH):
        block = slice(start, min(start + _WIDTH, len(query)))
        lines += [
            *([f"{'Q ss_pred':22}{ss_pred[block]}"] if search.ss_pred.strip() else []),
            _row("Q", row_label(search.name), query, block, before_query, len(search.sequence)),
            _row("Q", "Consensus", consensus, block, before_query, len(search.sequence)),
            f"{'':22}{match[block]}",
            _row("T", "Consensus", template_consensus, block, before_template, length),
            _row("T", row_label(hit.name), template, block, before_template, length),
            f"{'Confidence':22}{confidence[block]}",
            "",
            "",
        ]
    return lines


def _row(side: str, label: str, row: str, block: slice, before: np.ndarray, length: int) -> str:
    """`before` counts the sequence's residues in front of each column."""
    return f"{side} {label:{_LABEL}} {before[block.start] + 1:4} {row[block]} {before[block.stop]:4} ({length})"
