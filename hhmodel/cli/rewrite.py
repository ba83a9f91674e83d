"""`hhmodel rewrite`."""

import gzip
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from hhmodel.cli.build import Networks, Templates
from hhmodel.errors import InputError, printable
from hhmodel.options import make_options


def rewrite(
    rsr: Annotated[Path, Argument(metavar="X.rsr", help="The restraint file that MODELLER wrote.")],
    ini: Annotated[Path, Option(metavar="X.ini", help="The initial model of the same run.")],
    alignment: Annotated[Path, Option(metavar="X.ali", help="The alignment of the same run.")],
    output: Annotated[Path, Option("--output", "-o", metavar="NEW.rsr", help="The file to give MODELLER as csrfile.")],
    templates: Templates = None,
    hhr: Annotated[Path | None, Option(metavar="X.hhr", help="The search behind it, for its posteriors.")] = None,
    target: Annotated[str | None, Option(metavar="CODE", help="The run's `sequence`, if that is not evident.")] = None,
    knowns: Annotated[str | None, Option(metavar="A,B", help="The run's templates. [default: every structure]")] = None,
    restraints: Annotated[
        Literal["mixture", "joint"], Option(case_sensitive=False, help="Meier and Söding's, or the joint network.")
    ] = "joint",
    networks: Networks = None,
) -> None:
    """Replace the template distance restraints of a MODELLER run by ours."""
    for source in (rsr, ini, alignment, hhr):
        if source and output.exists() and source.exists() and output.samefile(source):
            raise InputError(f"{output}: this is an input; give -o another name")
    options = make_options(templates=templates, target=target, restraints=restraints, networks=networks)

    from hhmodel.backends.modeller.rewrite import rewrite_run
    from hhmodel.files import write_atomically

    codes = knowns.replace(",", " ").split() if knowns else None
    new, notes = rewrite_run(rsr, ini, alignment, options, hhr, codes)
    write_atomically(output, gzip.compress(new.content, 1) if output.suffix.lower() == ".gz" else new.content)
    lines = [f"Note: {note}" for note in notes]
    lines.append(f"Wrote {output}: replaced {new.replaced} of {new.found} template distance restraints")
    lines.append("Give it to MODELLER as csrfile, with deviation=0.5 or hhmodel's AutoModel: its wells are narrow")
    typer.echo("\n".join(map(printable, lines)))
