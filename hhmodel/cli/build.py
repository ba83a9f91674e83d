"""`hhmodel build`."""

import os
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from hhmodel.errors import InputError, printable
from hhmodel.options import Backend, ModelFormat, Options, RestraintRule, Selection, make_options

Templates = Annotated[
    list[Path] | None,
    Option("--templates", "-t", metavar="DIR", help="Folder of coordinate files; may be repeated. [default: wwPDB]"),
]
Database = Annotated[Path | None, Option(metavar="PREFIX", help="HH-suite database of templates, to search.")]
SequenceDatabase = Annotated[
    Path | None, Option(metavar="PREFIX", help="Database such as UniRef30, for HHblits to make a profile first.")
]
Networks = Annotated[Path | None, Option(metavar="DIR", help="Networks written by `hhmodel train`.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Send the work to this Dask scheduler.")]

_SHOWN = 5  # rows of a list on screen; the report has all


def build(
    inputs: Annotated[
        list[Path],
        Argument(metavar="INPUT...", help="An .hhr; a PIR or FASTA alignment; with --db a sequence, .a3m or .hhm."),
    ],
    templates: Templates = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="OUT", help="model.pdb, model.cif or a folder. [default: model.pdb; models/]"),
    ] = None,
    query: Annotated[
        Path | None, Option(metavar="FILE", help="The full sequence. [default: .fasta or .a3m beside the input]")
    ] = None,
    target: Annotated[str | None, Option(metavar="CODE", help="Which entry of an alignment to model.")] = None,
    backend: Annotated[Backend, Option(case_sensitive=False, help="What builds the model.")] = Options.backend,
    select: Annotated[
        Selection | None, Option(case_sensitive=False, help="How templates are chosen. [default: greedy]")
    ] = None,
    restraints: Annotated[
        RestraintRule, Option(case_sensitive=False, help="MODELLER's rule, Meier and Söding's, or the joint network.")
    ] = Options.restraints,
    hits: Annotated[list[str] | None, Option(metavar="1,3,7", help="Use these hits and no others.")] = None,
    exclude: Annotated[list[str] | None, Option(metavar="2UVO", help="Leave out these entries or chains.")] = None,
    models: Annotated[int, Option(metavar="N", help="Build N models and rank them.")] = Options.models,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same model.")] = Options.seed,
    format: Annotated[
        ModelFormat | None, Option(case_sensitive=False, help="Format of models in a folder. [default: pdb]")
    ] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw the run: .png, .svg or .pdf.")] = None,
    db: Database = None,
    sequence_db: SequenceDatabase = None,
    networks: Networks = None,
    jobs: Annotated[
        int | None,
        Option("--jobs", "-j", metavar="N", min=0, help="Cores to use; 0 is all. [default: 1; all for one input]"),
    ] = None,
    scheduler: Scheduler = None,
    force: Annotated[bool, Option("--force", help="Also rebuild what an earlier batch finished.")] = False,
) -> None:
    """Build full-atom models from search results, alignments or sequences."""
    options = make_options(
        templates=templates,
        query=query,
        target=target,
        backend=backend,
        select=select,
        restraints=restraints,
        hits=hits,
        exclude=exclude,
        models=models,
        seed=seed,
        db=db,
        sequence_db=sequence_db,
        networks=networks,
    )
    inputs = list(dict.fromkeys(inputs))
    output = output or Path("models" if len(inputs) > 1 else f"model.{format or 'pdb'}")
    if len(inputs) == 1 and not scheduler:
        _build_one(inputs[0], output, options, format, jobs, plot)
    elif plot:
        raise InputError("--plot draws one input, built on this machine")
    else:
        _build_batch(inputs, output, options, format, 1 if jobs is None else jobs, scheduler, force)


def _build_one(
    source: Path, output: Path, options: Options, format: ModelFormat | None, jobs: int | None, plot: Path | None
) -> None:
    from hhmodel.output.places import destination

    place = destination(source, output, format)
    if jobs:
        os.environ["NUMBA_NUM_THREADS"] = str(jobs)  # read once, when Numba is imported
    if plot:
        from hhmodel.plot import check_plot

        check_plot(plot)

    from hhmodel.pipeline import run_and_save

    result = run_and_save(source, options, place)
    _summarise(result.report, [place.model(model["rank"]) for model in result.report["models"]], place.report)
    if plot:
        from hhmodel.plot import plot as draw

        draw(result, plot)


def _summarise(report: dict[str, Any], files: list[Path], report_file: Path) -> None:
    query, templates, skipped = report["query"], report["templates"], report["skipped"]
    lines = [
        f"{query['name']}: {query['length']} residues, {report['coverage']:.0%} covered by "
        f"{_count(len(templates), 'template')}, {report['options']['backend']} backend"
    ]
    for row in templates[:_SHOWN]:
        span = f"{row['first']}-{row['last']}"
        lines.append(f"  {row['name']:<12} {span:>9}  {row['identity']:4.0%} identical  weight {row['weight']:.2f}")
    if len(templates) > _SHOWN:
        lines.append(f"  and {len(templates) - _SHOWN} more")
    lines += [f"Skipped {row['name']}: {row['reason']}" for row in skipped[:_SHOWN]]
    if len(skipped) > _SHOWN:
        lines.append(f"Skipped {len(skipped) - _SHOWN} more")
    lines += [f"Note: {note}" for note in report["notes"]]
    if stretches := report["unreliable_stretches"]:
        spans = ", ".join(f"{row['chain']} {row['first']}-{row['last']}" for row in stretches)
        lines.append(f"No probable template covers {spans}: do not rely on these residues")
    lines += [f"UNRELIABLE model: {warning}" for warning in report["warnings"]]
    for file, model in list(zip(files, report["models"], strict=True))[:_SHOWN]:
        lines.append(f"Wrote {file}, confidence {model['confidence']:.0f} of 100")
    if len(files) > _SHOWN:
        lines.append(f"Wrote {len(files) - _SHOWN} more")
    lines.append(f"Wrote {report_file}")
    typer.echo("\n".join(map(printable, lines)))


def _build_batch(
    inputs: list[Path],
    output: Path,
    options: Options,
    format: ModelFormat | None,
    jobs: int,
    scheduler: str | None,
    force: bool,
) -> None:
    import logging

    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from hhmodel.batch import run_batch

    logging.getLogger("distributed.client").disabled = True  # it logs tracebacks for what we report in one line
    console = Console(stderr=True)
    bar = Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        refresh_per_second=2,
        disable=not console.is_terminal,
    )
    failed = reused = 0
    with bar, closing(run_batch(inputs, output, options, format, jobs, scheduler, force)) as outcomes:
        task = bar.add_task("Building", total=len(inputs))
        for outcome in outcomes:
            bar.advance(task)
            failed += outcome.report is None
            reused += outcome.reused
            if outcome.report is None:
                console.out(printable(f"FAILED {outcome.input}: {outcome.error}"), highlight=False)
            elif outcome.report["unreliable"]:
                console.out(printable(f"UNRELIABLE {outcome.model}: {outcome.report['warnings'][0]}"), highlight=False)
    counts = f"{len(inputs) - failed - reused} built, {reused} skipped as already finished, {failed} failed"
    typer.echo(printable(f"{_count(len(inputs), 'input')}: {counts}; output in {output}"))
    if failed:
        raise typer.Exit(1)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
