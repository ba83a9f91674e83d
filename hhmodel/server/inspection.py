"""A quick look at an input, before a job is made of it. Only text is parsed: coordinates are left to a worker."""

import re
from pathlib import Path
from typing import NamedTuple

from hhmodel.errors import InputError
from hhmodel.formats.fasta import Record, parse_fasta
from hhmodel.formats.pir import parse_pir
from hhmodel.formats.text import read_text, stem
from hhmodel.inputs.alignment import library_for, read_entries
from hhmodel.inputs.hhsuite import parse_search_input
from hhmodel.inputs.kinds import kind_of
from hhmodel.inputs.searching import will_search
from hhmodel.inputs.sequences import parse_proteins
from hhmodel.options import Options


class Inspection(NamedTuple):
    title: str  # what to call the job
    residues: int  # the least length that its query can have
    search: bool  # the input is to be searched with, rather than read for its templates


class OtherUseError(InputError):
    """An input that is no query as it stands. `offers` are the things that it could be used for."""

    def __init__(self, message: str, offers: list[str]) -> None:
        super().__init__(message)
        self.offers = offers


def inspect(path: Path, options: Options, homologs: bool) -> Inspection:
    """`homologs` says that aligned FASTA holds sequences to search with. `options` have the job's template folders."""
    text = read_text(path)
    kind = kind_of(text, path)
    if kind == "result":
        name = re.search(r"^Query +(\S+)", text, re.MULTILINE)
        lengths = [int(found[1]) for found in re.finditer(r"\nMatch_columns +(\d{1,9})", text)]
        return Inspection(name[1] if name else stem(path), min(lengths, default=0), False)
    if kind == "pir":
        entries = parse_pir(text, path)
        targets = [(sum(map(str.isupper, entry.row)), entry.code) for entry in entries if not entry.is_structure]
        residues, code = min(targets, default=(0, stem(path)))
        return Inspection(code, residues, False)
    if kind == "structure":
        message = "this is a structure, not a sequence. It can be a template for a sequence, or be completed or mutated"
        raise OtherUseError(f"{path}: {message}", ["template", "complete", "mutate"])
    if options.complex and kind in ("bare", "fasta") and not homologs:
        chains = parse_proteins(text, path)
        title = " + ".join(each.name or stem(path) for each in chains)
        return Inspection(title, sum(len(each.sequence) for each in chains), True)
    if kind == "fasta" and not homologs and len(records := parse_fasta(text, path)) > 1 and not _is_a3m(records):
        return _several(records, text, path, options)
    if not will_search(path, options):
        raise InputError(f"{path}: this server has no HH-suite database to search with a profile; send the sequence")
    query = parse_search_input(text, path)
    is_named = kind != "bare" or path.suffix  # the page gives pasted text a name without an ending
    title = query.name if is_named else f"{query.sequence[:10]}… ({len(query.sequence)} residues)"
    return Inspection(title, len(query.sequence), True)


def _is_a3m(records: list[Record]) -> bool:
    """Whether the rows align only once their lower-case inserts are left out."""
    matched = {len(re.sub(r"[a-z.]", "", record.row)) for record in records}
    return len({len(record.row) for record in records}) > 1 and len(matched) == 1 and 0 not in matched


def _several(records: list[Record], text: str, path: Path, options: Options) -> Inspection:
    """A target with its templates. Any other set of sequences has several meanings."""
    targets = [entry.code for entry in read_entries(path, library_for(path, options), text) if not entry.is_structure]
    if len(targets) < len(records) and (targets or options.target or options.query):
        return Inspection(options.target or [*targets, stem(path)][0], min(len(e.sequence) for e in records), False)
    names = ", ".join(record.name for record in records[:3]) + ", ..." * (len(records) > 3)
    aligned = len({len(record.row) for record in records}) == 1
    raise OtherUseError(
        f"{path}: holds {len(records)} sequences ({names}). They can be the chains of one complex, or a job each. "
        "To use some as templates, add their structures under the same names",
        ["complex", "batch"] + ["homologs"] * (aligned and options.db is not None),
    )
