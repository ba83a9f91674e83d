"""The inputs of --complex, as one set of candidates for each chain."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from hhmodel.complexes.relatives import LONGEST_PEPTIDE
from hhmodel.complexes.request import MAX_CHAINS
from hhmodel.errors import InputError, TooLargeError
from hhmodel.formats.fasta import Record
from hhmodel.formats.hhr import Search, parse_searches
from hhmodel.formats.text import read_text, stem
from hhmodel.inputs.kinds import kind_of
from hhmodel.inputs.reading import without_hits
from hhmodel.inputs.results import disagreement
from hhmodel.inputs.sequences import parse_proteins
from hhmodel.options import Options
from hhmodel.records import Candidates

MAX_SEQUENCES = 26  # different ones, which --assembly calls A to Z

ReadOne = Callable[[Path, Options], Candidates]


def read_chains(paths: Sequence[Path], options: Options, read_one: ReadOne) -> list[Candidates]:
    """A chain for each search result and each sequence in these files. `read_one` reads or searches one file.

    With options.query, its records are the chains, and the files hold searches for them.
    """
    if options.hits or options.target:
        option = "--hits" if options.hits else "--target"
        raise InputError(f"{option} is for one search, and --complex has several; use --exclude, or --assembly 1abc:1")
    texts = [(path, text := read_text(path), kind_of(text, path)) for path in paths]
    chains: list[Candidates] = []
    if options.query:
        if other := next((path for path, _, kind in texts if kind != "result"), None):
            raise InputError(f"{other}: with --query, each input of --complex is a search result (.hhr)")
        searches = [search for path, text, _ in texts for search in parse_searches(text, path)]
        chains = _records(options.query, read_text(options.query), searches, replace(options, query=None), read_one)
    for path, text, kind in texts if not options.query else ():
        if kind == "result":
            names = [search.name for search in parse_searches(text, path)]
            chains += [read_one(path, replace(options, target=name if len(names) > 1 else None)) for name in names]
        elif kind in ("fasta", "bare"):
            chains += _records(path, text, (), options, read_one)
        else:
            chains.append(read_one(path, options))
    if joined := next((each for each in chains if len(each.query.chain_ids) > 1), None):
        raise InputError(f"{joined.query.name} already has several chains; build its alignment without --complex")
    _check_count([each.query.sequence for each in chains], paths[0])
    if len(chains) < 2:
        raise InputError(f"{paths[0]}: --complex needs two chains or more; for copies of one, use --assembly")
    # A name that leaves out a hit of one chain need not match a hit of the others.
    everywhere = set.intersection(*[set(each.notes) for each in chains if each.hits] or [set()])
    return [
        replace(each, notes=tuple(n for n in each.notes if n in everywhere or not n.startswith("--exclude")))
        for each in chains
    ]


def _check_count(sequences: Sequence[str], path: Path) -> None:
    if len(sequences) > MAX_CHAINS or len(set(sequences)) > MAX_SEQUENCES:
        raise TooLargeError(f"{path}: a complex has at most {MAX_CHAINS} chains of {MAX_SEQUENCES} different sequences")


def _records(
    path: Path, text: str, searches: Sequence[Search], options: Options, read_one: ReadOne
) -> list[Candidates]:
    """The chains of a file of sequences. Each takes the search that fits it, or a new one; a peptide needs none."""
    records = [
        Record(record.name or stem(path), row)
        for record in parse_proteins(text, path)
        for row in record.row.split("/")
        if Record("", row).sequence
    ]
    _check_count([record.sequence for record in records], path)
    for search in searches:
        if all(disagreement(search, record.sequence) for record in records):
            raise InputError(f"{path} has no record for {search.name}, the query of {search.source}")
    found: dict[str, Candidates] = {}
    with TemporaryDirectory(prefix="hhmodel-") as folder:
        for name, sequence in ((each.name, each.sequence) for each in records if each.sequence not in found):
            (file := Path(folder, f"{len(found)}.fasta")).write_text(f">{name}\n{sequence}\n", encoding="utf-8")
            fitting = next((search for search in searches if not disagreement(search, sequence)), None)
            try:
                if fitting:
                    alone = sum(search.source == fitting.source for search in searches) == 1
                    target = None if alone else fitting.name
                    found[sequence] = read_one(fitting.source, replace(options, query=file, target=target))
                else:
                    short = len(sequence) <= LONGEST_PEPTIDE
                    found[sequence] = without_hits(name, sequence) if short else read_one(file, options)
            except InputError as error:
                raise type(error)(str(error).replace(str(file), f"{path}, record {name}")) from None
    return [found[record.sequence] for record in records]
