"""`hhmodel rewrite`."""

import gzip
import zlib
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
    inifile: Annotated[
        Path | None, Option(metavar="NEW.ini", help="The start to give MODELLER as inifile. [default: NEW.start.ini]")
    ] = None,
) -> None:
    """Replace the template distance restraints of a MODELLER run by ours, and its start by our model."""
    options = make_options(templates=templates, target=target, restraints=restraints, networks=networks)

    from hhmodel.backends.modeller.rewrite import rewrite_run
    from hhmodel.backends.modeller.start import start_text
    from hhmodel.files import refuse_inputs, write_together
    from hhmodel.formats.text import plain_name
    from hhmodel.guide import make_guide

    run = rewrite_run(rsr, ini, alignment, options, hhr, knowns.replace(",", " ").split() if knowns else None)
    start = inifile or plain_name(output).with_suffix(".start.ini")
    refuse_inputs([output, start], [rsr, ini, alignment, hhr, *(each.path for each in run.problem.templates)])
    if start.resolve() == output.resolve():
        raise InputError(f"{start}: -o and --inifile need a name each")
    if not inifile and start.exists() and not _is_stamped(start.read_bytes()):
        raise InputError(f"{start}: not a start that hhmodel wrote, or edited since; name the new one with --inifile")

    text = start_text(run.atoms, run.problem, make_guide(run.problem, options), options.seed)
    files = {output: run.restraints.content, start: _stamped(text.encode())}
    write_together(
        {path: gzip.compress(each, 1) if path.suffix.lower() == ".gz" else each for path, each in files.items()}
    )
    lines = [f"Note: {note}" for note in run.notes]
    lines.append(
        f"Wrote {output}: replaced {run.restraints.replaced} of {run.restraints.found} template distance restraints"
    )
    lines.append(f"Wrote {start}: hhmodel's own model, which lies inside their narrow wells")
    lines.append(f"Give MODELLER csrfile={str(output)!r}, inifile={str(start)!r} and deviation=0.5")
    typer.echo("\n".join(map(printable, lines)))


def _stamped(content: bytes) -> bytes:
    """With a first line by which we know the file again, as long as nobody has changed it."""
    comment = b"#" if b"\n_atom_site." in content else b"REMARK   6"
    return b"%s Start by hhmodel, checksum %08x\n%s" % (comment, zlib.crc32(content), content)


def _is_stamped(content: bytes) -> bool:
    return content == _stamped(content.partition(b"\n")[2])
