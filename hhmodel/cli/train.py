"""`hhmodel train`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from hhmodel.data import NETWORKS
from hhmodel.errors import InputError, MissingProgramError, printable

MOST_MINUTES = 100_000
_SHOWN = 10  # skipped files named on screen; the folder gets the whole list


def train(
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write, for --networks.")],
    hhr: Annotated[
        list[Path] | None, Option(metavar="DIR", help="Searches whose queries have structures; may be repeated.")
    ] = None,
    alignments: Annotated[
        Path | None, Option(metavar="DIR", help="Structural alignments in PIR or aligned FASTA, one for each family.")
    ] = None,
    families: Annotated[
        Path | None, Option(metavar="DIR", help="One subfolder of structures for each family, to align with TM-align.")
    ] = None,
    structures: Annotated[
        list[Path] | None, Option(metavar="DIR", help="Coordinates of queries and templates; may be repeated.")
    ] = None,
    start: Annotated[
        Path | None, Option(metavar="DIR", help="Networks to fine-tune. [default: those that ship]")
    ] = None,
    from_scratch: Annotated[bool, Option("--from-scratch", help="Start from random weights instead.")] = False,
    minutes: Annotated[float, Option(metavar="N", help="Time to spend on the joint network.")] = 4,
) -> None:
    """Train the networks on your own structures. Run it again to resume."""
    hhr, structures = hhr or [], structures or []
    if not (hhr or alignments or families):
        raise InputError("nothing to train on; give --hhr or --alignments with --structures, or --families")
    if hhr and not structures:
        raise InputError("--hhr needs --structures, the folder with the queries' and the templates' coordinates")
    if start and from_scratch:
        raise InputError("give --start or --from-scratch, not both")
    if not 0 < minutes <= MOST_MINUTES:
        raise InputError(f"--minutes must be above 0 and at most {MOST_MINUTES}")
    for folder in filter(None, (*hhr, alignments, families, *structures, start)):
        if not folder.is_dir():
            raise InputError(f"{folder}: not a folder")

    try:
        from hhmodel.training.run import Display, check_output, run_training, summary
    except ModuleNotFoundError as error:
        raise MissingProgramError(f"training needs {error.name}: install hhmodel with its [train] extra") from error
    from hhmodel.files import write_atomically
    from hhmodel.restraints.runtime import read_manifest
    from hhmodel.training.examples import examples_from_searches
    from hhmodel.training.families import examples_from_alignments, examples_from_families

    start = None if from_scratch else start or NETWORKS
    if start:
        read_manifest(start)
    check_output(output)
    display = Display()
    skipped: list[str] = []
    examples = []
    for number, folder in enumerate(hhr):
        # Two libraries may hold different files of one name, so each folder of searches looks in its own first.
        examples += examples_from_searches(
            folder, structures[number:] + structures[:number], skipped.append, display.track
        )
    if alignments:
        examples += examples_from_alignments(alignments, structures, skipped.append, display.track)
    if families:
        examples += examples_from_families(families, skipped.append, display.track)
    if not examples:
        raise InputError("no file gave an example to train on" + "".join(f"; {reason}" for reason in skipped[:1]))
    for reason in skipped[:_SHOWN]:
        display.say(f"Skipped {reason}")
    if len(skipped) > _SHOWN:
        display.say(f"Skipped {len(skipped) - _SHOWN} more, which {output / 'skipped.txt'} will list")

    record = run_training(examples, output, start, minutes, display)
    if skipped:
        write_atomically(output / "skipped.txt", "".join(f"{printable(reason)}\n" for reason in skipped))
    typer.echo("\n".join(summary(record)))
    typer.echo(printable(f"Wrote {output}, with calibration.png and mixtures.png; use it with --networks {output}"))
