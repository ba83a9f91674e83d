"""`hhmodel complete`, and what it shares with `hhmodel mutate`."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from hhmodel.cli.build import Networks, Scheduler
from hhmodel.cli.screen import findings, show_batch
from hhmodel.errors import printable
from hhmodel.options import ModelFormat, Options, make_options

if TYPE_CHECKING:
    from hhmodel.editing.running import Edited
    from hhmodel.output.places import Destination

Output = Annotated[
    Path | None,
    Option("--output", "-o", metavar="OUT", help="model.pdb, model.cif or a folder. [default: model.pdb; models/]"),
]
Models = Annotated[int, Option(metavar="N", help="Build N models and rank them.")]
Seed = Annotated[int, Option(metavar="N", help="The same seed gives the same model.")]
Format = Annotated[ModelFormat | None, Option(case_sensitive=False, help="Format of files in a folder. [default: pdb]")]
Jobs = Annotated[
    int | None,
    Option("--jobs", "-j", metavar="N", min=0, help="Cores to use; 0 is all. [default: 1; all for one input]"),
]
Force = Annotated[bool, Option("--force", help="Also redo what an earlier batch finished.")]


def complete(
    inputs: Annotated[list[Path], Argument(metavar="FILE...", help="A PDB or mmCIF file.")],
    output: Output = None,
    query: Annotated[
        Path | None, Option(metavar="FILE", help="The chains' sequences. [default: SEQRES or the mmCIF entities]")
    ] = None,
    ends: Annotated[bool, Option("--ends", help="Also build the missing ends of the chains.")] = False,
    loop: Annotated[list[str] | None, Option(metavar="A:45-52", help="Rebuild this stretch; may be repeated.")] = None,
    templates: Annotated[
        list[Path] | None,
        Option("--templates", "-t", metavar="DIR|FILE", help="Relatives, to guide the gaps; may be repeated."),
    ] = None,
    models: Models = Options.models,
    seed: Seed = Options.seed,
    format: Format = None,
    networks: Networks = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    force: Force = False,
) -> None:
    """Build the residues and atoms that a structure lacks, and keep all else."""
    options = make_options(templates=templates, query=query, models=models, seed=seed, networks=networks)
    inputs, loops = list(dict.fromkeys(inputs)), loop or []
    if len(inputs) > 1 or scheduler:
        from hhmodel.editing.tasks import completion_tasks

        output = output or Path("models")
        tasks = completion_tasks(inputs, output, options, format, ends, loops)
        return show_batch(tasks, output, 1 if jobs is None else jobs, scheduler, force)

    def edit() -> "Edited":
        from hhmodel.editing import completion

        return completion.complete(inputs[0], options, ends, loops)

    show_edit(edit, inputs[0], output, options, format, jobs)


def show_edit(
    edit: "Callable[[], Edited]",
    source: Path,
    output: Path | None,
    options: Options,
    format: ModelFormat | None,
    jobs: int | None,
) -> None:
    """Make one edit in this process, write its files, and say what was done."""
    from hhmodel.editing.api import run_and_save
    from hhmodel.editing.wording import summary
    from hhmodel.output.places import default_destination, destination

    place: Destination = destination(source, output, format) if output else default_destination(format)
    if jobs:
        os.environ["NUMBA_NUM_THREADS"] = str(jobs)  # read once, when Numba is imported
    report = run_and_save(edit, source, options, place).report
    written = f"Wrote {place.path}" + f" and {options.models - 1} more ranks" * (options.models > 1)
    lines = [*summary(report, rank=1), *findings(report), written, f"Wrote {place.report}"]
    typer.echo("\n".join(map(printable, lines)))
