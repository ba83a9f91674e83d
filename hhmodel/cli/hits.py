"""`hhmodel hits`."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from hhmodel.cli.build import Templates
from hhmodel.errors import InputError, printable
from hhmodel.options import Options, Selection, make_options

_HEADING = "   No  Hit                Prob   E-value  Ident  Pairs        Query     Template  {}Description"
_COMPANY = "{:<7} {:<15} "
_STYLES = (("probability", ".1f"), ("evalue", ".2g"))  # of the scores that a file may lack


def hits(
    search: Annotated[Path, Argument(metavar="X.hhr", help="An HH-suite result, plain or gzipped.")],
    as_json: Annotated[bool, Option("--json", help="A list with one object per alignment.")] = False,
    pir: Annotated[bool, Option("--pir", help="The chosen templates as a PIR alignment, to edit and build.")] = False,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="[default: the screen]")] = None,
    numbers: Annotated[list[str] | None, Option("--hits", metavar="1,3,7", help="Only these hits.")] = None,
    exclude: Annotated[list[str] | None, Option(metavar="2UVO", help="Leave out these entries or chains.")] = None,
    target: Annotated[str | None, Option(metavar="NAME", help="Which result of a file that holds several.")] = None,
    templates: Templates = None,
    query: Annotated[Path | None, Option(metavar="FILE", help="The full sequence, for --pir.")] = None,
    select: Annotated[
        Selection | None, Option(case_sensitive=False, help="How --pir chooses templates. [default: greedy]")
    ] = None,
) -> None:
    """List the hits of a search, or write the chosen ones as an alignment."""
    if as_json and pir:
        raise InputError("--json and --pir are different outputs; give one of them")
    options = make_options(
        templates=templates, query=query, target=target, select=select, hits=numbers, exclude=exclude
    )
    if pir:
        text, notes, read = _alignment(search, options)
    else:
        rows, notes, read = _rows(search, options)
        text = json.dumps(rows, indent=1) + "\n" if as_json else _table(rows)
    if output:
        from hhmodel.files import refuse_inputs, write_atomically
        from hhmodel.formats.text import query_beside

        refuse_inputs([output], [search, options.query, query_beside(search), *read])
        write_atomically(output, text)
    else:
        typer.echo(text, nl=False)
    for note in notes:
        typer.echo(printable(note), err=True)


def _rows(path: Path, options: Options) -> tuple[list[dict[str, Any]], list[str], list[Path]]:
    """A row for each hit, notes for the user, and the coordinate files that were read."""
    import numpy as np

    from hhmodel.assessment.values import describe_hit, plain
    from hhmodel.formats.hhr import pick_search, read_searches
    from hhmodel.records import Query
    from hhmodel.templates.names import wanted_hits

    searches = read_searches(path)
    rows, notes, read = [], [], []
    find = _finder(options)
    for search in [pick_search(searches, options.target)] if options.target else searches:
        kept, unmatched = wanted_hits(search.hits, options, path)
        notes += [*search.notes, *unmatched]
        length = len(search.sequence)
        query = Query(search.name, search.sequence, np.zeros(length, np.int64), np.arange(1, length + 1))
        for hit in kept:
            details = {
                "template_first": hit.template_start + 1,
                "template_last": hit.template_start + len(hit.template_sequence),
                "score": hit.score,
                "ss_score": hit.ss_score,
                "similarity": hit.similarity,
                "sum_probs": hit.sum_probs,
                "reliability": "posteriors" if hit.has_posteriors else "estimated",
                "description": hit.description,
            }
            if file := find(hit.name):
                details |= _company(file, hit.name)
                read.append(file)
            rows.append({"query": search.name, "query_length": length} | describe_hit(hit, query) | details)
    return plain(rows), notes, read


def _finder(options: Options) -> Callable[[str], Path | None]:
    """Finds a hit's coordinates among the templates, or else among earlier downloads. It downloads nothing."""
    from hhmodel.templates.download import Downloader

    downloads = Downloader().folder
    if not (options.templates or downloads.is_dir()):
        return lambda name: None
    from hhmodel.templates.library import Library, library_of

    return (library_of(options) if options.templates else Library([downloads])).find_local


def _company(file: Path, name: str) -> dict[str, Any]:
    from hhmodel.complexes.naming import formula
    from hhmodel.complexes.offer import company
    from hhmodel.formats.ids import split_name

    counts, natural, others = company(file, split_name(name)[1])
    return {"state": formula(counts) or None, "ligands": natural + others}


def _table(rows: list[dict[str, Any]]) -> str:
    lines: list[str] = []
    heading, company = "", _COMPANY if any("state" in row for row in rows) else ""
    for row in rows:
        if heading != (heading := f"Query {row['query']}, {row['query_length']} residues"):
            lines += [*([""] if lines else []), heading, _HEADING.format(company.format("State", "Ligands"))]
        probability, evalue = ("" if row[key] is None else format(row[key], style) for key, style in _STYLES)
        spans = "".join(f"{row[side + 'first']}-{row[side + 'last']}".rjust(13) for side in ("", "template_"))
        ligands = ",".join(row.get("ligands", [])[:4]) + ",..." * (len(row.get("ligands", [])) > 4)
        lines.append(
            f"{row['number']:5}  {row['name']:<17} {probability:>5} {evalue:>9} {row['identity']:6.0%} "
            f"{row['aligned']:6}{spans}  {company.format(row.get('state') or '', printable(ligands))}"
            f"{row['description'][:38]}".rstrip()
        )
    return "\n".join(lines or ["No hits."]) + "\n"


def _alignment(path: Path, options: Options) -> tuple[str, list[str], list[Path]]:
    from hhmodel.formats.hhr import read_searches
    from hhmodel.formats.pir import pir_text
    from hhmodel.inputs.reading import candidates_from_results
    from hhmodel.templates.export import alignment_entries
    from hhmodel.templates.library import library_of
    from hhmodel.templates.selection import choose

    library = library_of(options)
    candidates = candidates_from_results(read_searches(path), options, library)
    problem = choose(candidates, options)
    skipped = [f"Hit {each.number}, {each.name}, is left out: {each.reason}." for each in problem.skipped]
    text = pir_text(alignment_entries(problem.query, problem.templates, library))
    return text, [*candidates.notes, *skipped], [each.path for each in (*problem.templates, *problem.passed_over)]
