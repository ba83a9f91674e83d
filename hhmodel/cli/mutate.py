"""`hhmodel mutate`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from hhmodel.cli.build import Networks, Scheduler
from hhmodel.cli.complete import Force, Format, Jobs, Models, Output, Seed, show_edit
from hhmodel.cli.screen import show_batch
from hhmodel.options import Options, make_options

if TYPE_CHECKING:
    from hhmodel.editing.running import Edited


def mutate(
    source: Annotated[Path, Argument(metavar="FILE", help="A PDB or mmCIF file.")],
    mutations: Annotated[
        list[str],
        Argument(
            metavar="MUTATIONS...",
            help="One model each: A:V66K,A:G20W, A:K45del, A:K45_L46insGS; or a file with one model on each line.",
        ),
    ],
    output: Output = None,
    models: Models = Options.models,
    seed: Seed = Options.seed,
    format: Format = None,
    networks: Networks = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    force: Force = False,
) -> None:
    """Make substitutions, insertions and deletions in a structure, and keep all else."""
    from hhmodel.editing.spelling import list_mutants

    options = make_options(models=models, seed=seed, networks=networks)
    arguments = [Path(each) if os.path.exists(each) or each.endswith((".txt", ".csv")) else each for each in mutations]
    mutants = list_mutants(arguments)
    if len(arguments) > 1 or isinstance(arguments[0], Path) or scheduler:
        from hhmodel.editing.tasks import mutation_tasks

        output = output or Path("models")
        tasks = mutation_tasks(source, mutants, output, options, format)
        return show_batch(tasks, output, 1 if jobs is None else jobs, scheduler, force)

    def edit() -> "Edited":
        from hhmodel.editing import mutation

        return mutation.mutate(source, mutants[0], options)

    show_edit(edit, source, output, options, format, jobs)
