"""`hhmodel build`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hhmodel.cli.screen import show_batch, show_build
from hhmodel.errors import InputError
from hhmodel.options import Backend, ModelFormat, Options, RestraintRule, Selection, make_options

Templates = Annotated[
    list[Path] | None,
    Option("--templates", "-t", metavar="DIR|FILE[:CHAIN]", help="Coordinate files; may be repeated. [default: wwPDB]"),
]
Database = Annotated[Path | None, Option(metavar="PREFIX", help="HH-suite database of templates, to search.")]
SequenceDatabase = Annotated[
    Path | None, Option(metavar="PREFIX", help="Database such as UniRef30, for HHblits to make a profile first.")
]
Networks = Annotated[Path | None, Option(metavar="DIR", help="Networks written by `hhmodel train`.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Send the work to this Dask scheduler.")]


def build(
    inputs: Annotated[
        list[Path],
        Argument(metavar="INPUT...", help="A sequence, an .hhr, or a PIR or FASTA alignment."),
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
    realign: Annotated[bool, Option("--realign", help="Improve the alignments with the built-in aligner.")] = False,
    like: Annotated[str | None, Option(metavar="HIT", help="Build the conformation that this hit has.")] = None,
    range: Annotated[list[str] | None, Option(metavar="500-796", help="Model only this part of the query.")] = None,
    trim: Annotated[bool, Option("--trim", help="Leave out ends that no template covers.")] = False,
    assembly: Annotated[
        str | None,
        Option(metavar="STATE", help="auto, A4, A2B2, or an entry's as in 1abc:1. [default: the chains as given]"),
    ] = None,
    ligands: Annotated[
        list[str] | None, Option(metavar="CODES", help="auto, or as in NAD,ZN; also DNA or RNA.")
    ] = None,
    complex: Annotated[
        bool, Option("--complex", help="The inputs, or one FASTA's records, are the chains of one model.")
    ] = False,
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
        realign=realign,
        like=like,
        range=range,
        trim=trim,
        assembly=assembly,
        ligands=ligands,
        complex=complex,
        partners=inputs[1:] if complex else (),
        models=models,
        seed=seed,
        db=db,
        sequence_db=sequence_db,
        networks=networks,
    )
    inputs = inputs[:1] if complex else list(dict.fromkeys(inputs))
    if len(inputs) == 1 and not scheduler:
        return _build_one(inputs[0], output, options, format, jobs, plot)
    if plot:
        raise InputError("--plot draws one input, built on this machine")
    from hhmodel.batch import build_tasks

    output = output or Path("models")
    show_batch(build_tasks(inputs, output, options, format), output, 1 if jobs is None else jobs, scheduler, force)


def _build_one(
    source: Path, output: Path | None, options: Options, format: ModelFormat | None, jobs: int | None, plot: Path | None
) -> None:
    from hhmodel.output.places import default_destination, destination

    place = destination(source, output, format) if output else default_destination(format)
    if jobs:
        os.environ["NUMBA_NUM_THREADS"] = str(jobs)  # read once, when Numba is imported
    if plot:
        from hhmodel.plot import check_plot

        check_plot(plot)

    from hhmodel.pipeline import run_and_save

    result = run_and_save(source, options, place)
    show_build(result.report, place, result.search is not None)
    if plot:
        from hhmodel.plot import plot as draw

        draw(result, plot)
