"""The inputs of --complex, as one set of candidates for each chain."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from hhmodel.complexes.relatives import LONGEST_PEPTIDE
from hhmodel.complexes.request import MAX_CHAINS
from hhmodel.errors import InputError, TemplateError, TooLargeError
from hhmodel.formats.fasta import parse_fasta
from hhmodel.formats.hhr import parse_searches
from hhmodel.formats.text import query_beside, read_text, stem
from hhmodel.inputs.kinds import kind_of
from hhmodel.options import Options
from hhmodel.records import Candidates, Hit, Query, Template

MAX_SEQUENCES = 26  # different ones, which --assembly calls A to Z

ReadOne = Callable[[Path, Options], Candidates]


def read_chains(paths: Sequence[Path], options: Options, read_one: ReadOne) -> list[Candidates]:
    """A chain for each search result and each sequence in these files. `read_one` reads or searches one file.

    A peptide is not searched for: it takes the place of one that a template binds.
    """
    if options.hits:
        raise InputError(
            "--hits numbers the hits of one search, and --complex has several; use --exclude or --assembly"
        )
    if options.query or options.target:
        raise InputError("--query and --target describe one chain; with --complex, put each X.fasta beside its X.hhr")
    chains: list[Candidates] = []
    for path in paths:
        text = read_text(path)
        kind = kind_of(text, path)
        if kind == "result":
            chains += _results(path, text, options, read_one)
        elif kind in ("profile", "a3m", "pir"):
            chains.append(read_one(path, options))
        else:
            chains += _sequences(path, text, options, read_one)
    if joined := next((each for each in chains if len(each.query.chain_ids) > 1), None):
        raise InputError(f"{joined.query.name} already has several chains; build its alignment without --complex")
    _check_count([each.query.sequence for each in chains], paths[0])
    if len(chains) < 2:
        raise InputError(f"{paths[0]}: --complex needs two chains or more; for copies of one, use --assembly")
    # A name that leaves out a hit of one chain need not match a hit of the others.
    everywhere = set.intersection(*(set(each.notes) for each in chains if each.hits), set(chains[0].notes))
    return [
        replace(each, notes=tuple(n for n in each.notes if n in everywhere or not n.startswith("--exclude")))
        for each in chains
    ]


def _check_count(sequences: Sequence[str], path: Path) -> None:
    if len(sequences) > MAX_CHAINS or len(set(sequences)) > MAX_SEQUENCES:
        raise TooLargeError(f"{path}: a complex has at most {MAX_CHAINS} chains of {MAX_SEQUENCES} different sequences")


def _results(path: Path, text: str, options: Options, read_one: ReadOne) -> list[Candidates]:
    searches, chains = parse_searches(text, path), []
    for search in searches:
        if not search.hits and len(searches) == 1 and (beside := query_beside(path)):
            chains.append(_without_hits(search.name, parse_fasta(read_text(beside), beside)[0].sequence))
        else:
            chains.append(read_one(path, replace(options, target=search.name if len(searches) > 1 else None)))
    return chains


def _sequences(path: Path, text: str, options: Options, read_one: ReadOne) -> list[Candidates]:
    records = parse_fasta(text, path)
    named = [(record.name or stem(path), piece) for record in records for piece in _pieces(record.row)]
    _check_count([sequence for _, sequence in named], path)
    found: dict[str, Candidates] = {}
    with TemporaryDirectory(prefix="hhmodel-") as folder:
        for number, (name, sequence) in enumerate(named):
            if sequence in found:
                continue
            if len(sequence) <= LONGEST_PEPTIDE:
                found[sequence] = _without_hits(name, sequence)
                continue
            (file := Path(folder, f"{number}.fasta")).write_text(f">{name}\n{sequence}\n")
            try:
                found[sequence] = read_one(file, options)
            except InputError as error:
                raise type(error)(str(error).replace(str(file), f"{path}, record {name}")) from None
    return [found[sequence] for _, sequence in named]


def _pieces(row: str) -> list[str]:
    """A record may itself hold several chains, with "/" between them."""
    pieces = (piece.replace("-", "").replace(".", "").upper() for piece in row.split("/"))
    return [piece for piece in pieces if piece]


def _without_hits(name: str, sequence: str) -> Candidates:
    def load(hit: Hit) -> Template:
        raise TemplateError("it is not a hit of this chain")

    return Candidates(
        Query(name, sequence, np.zeros(len(sequence), np.int64), np.arange(1, len(sequence) + 1)), (), load
    )
