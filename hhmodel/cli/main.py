"""The `hhmodel` command. Each subcommand imports what is heavy only when it runs."""

import gc
import os
import sys
from typing import Annotated, Any

import typer

from hhmodel import __version__
from hhmodel.cli.build import build
from hhmodel.cli.complete import complete
from hhmodel.cli.hits import hits
from hhmodel.cli.index import index
from hhmodel.cli.mutate import mutate
from hhmodel.cli.rewrite import rewrite
from hhmodel.cli.run import RUN_SETTINGS, run
from hhmodel.cli.serve import serve
from hhmodel.cli.train import train
from hhmodel.errors import debugging, one_line

_INTERRUPTED = 130

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # formatting with Rich would double the time of --help
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
for command in (build, complete, mutate, hits, index, rewrite, serve, train):
    app.command()(command)
app.command(context_settings=RUN_SETTINGS)(run)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"hhmodel {__version__}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Full-atom protein models from sequences, searches, alignments and structures."""


def _on_unraisable(unraisable: Any) -> None:
    """Ctrl-C inside one of the compiler's callbacks would otherwise be printed and ignored."""
    if unraisable.exc_type is KeyboardInterrupt:
        os._exit(_INTERRUPTED)
    sys.__unraisablehook__(unraisable)


def main() -> None:
    # Our matrices are small, and idle BLAS threads spin on the cores that the kernels need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(500_000)  # imports make many objects and little garbage
    sys.unraisablehook = _on_unraisable
    try:
        app(prog_name="hhmodel")
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except Exception as error:
        if debugging():
            raise
        sys.exit(f"hhmodel: {one_line(error)}")
    finally:
        gc.freeze()  # spares the interpreter a walk through every object on its way out
