"""The alignment of an AutoModel's knowns and target: gathered, mended where its rows disagree, or made anew."""

from typing import Any

import numpy as np

from hhmodel.automodel import script_files
from hhmodel.automodel.alignments import Alignment
from hhmodel.automodel.unsupported import say
from hhmodel.formats.pir import Entry
from hhmodel.formats.rows import codes
from hhmodel.inputs.alignment import misalignment
from hhmodel.records import Problem
from hhmodel.templates.export import alignment_entries


def gather(aln: Alignment, source: Any, wanted: list[str]) -> None:
    """Add the entries with these codes from a file or an Alignment, or all those of a search's Problem."""
    if isinstance(source, Problem):
        library = script_files.library(aln.io, [each.path for each in source.templates])
        aln.extend(alignment_entries(source.query, source.templates, library))
    elif isinstance(source, Alignment):
        entries = dict(zip(source, source.pir_entries(), strict=True))
        aln.extend(entries[source[code]] for code in wanted)
    elif source:
        aln.append(source, align_codes=wanted)


def aligned_anew(given: Alignment, write_fit: bool) -> Alignment:
    """The knowns aligned by structure, and the last entry, the target, to them."""
    aln, (*knowns, target) = Alignment(given.env), given.pir_entries()
    aln.extend(knowns)
    if len(aln) > 1:
        aln.malign3d(write_fit=write_fit)
    aln.extend([target])
    aln.align2d()
    return aln


def in_step(env: Any, entries: list[Entry], knowns: list[str], sequence: str) -> list[Entry]:
    """An AutoModel's entries. A known whose row is of another length and out of step with the target is aligned anew.

    MODELLER pads such a row and builds a wrong model in silence; a script that it accepts should still run here.
    """
    by_code = {entry.code: entry for entry in reversed(entries)}
    if not by_code.keys() >= {*knowns, sequence}:
        return entries
    used = {code: by_code[code] for code in (sequence, *knowns)}
    if (
        len({len(each.row) for each in used.values()})
        > 1
        == len({len(each.row.replace("/", "")) for each in used.values()})
    ):
        aln = Alignment(env)  # they do agree if a '/' takes no column
        aln.extend(used.values(), remove_gaps=False)
        for entry, written in zip(aln, used.values(), strict=True):
            entry.columns = entry.columns - np.cumsum(codes(written.row) == ord("/"))[entry.columns]
        return aln.pir_entries()
    target, wrong = by_code[sequence].row, []
    for code in (code for code in dict.fromkeys(knowns) if len(by_code[code].row) not in (0, len(target))):
        if doubt := misalignment(by_code[code].row, target):
            sizes = f"{code} has {len(by_code[code].row)} columns and {sequence} {len(target)}"
            say(f"{sizes}, and {doubt}: aligning it anew")
            wrong.append(code)
    if not wrong:
        return entries
    aln = Alignment(env)
    aln.extend(entry for code, entry in used.items() if code not in wrong)
    for code in wrong:
        aln.extend([by_code[code]])
        aln.align2d()
    return aln.pir_entries()
