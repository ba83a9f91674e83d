"""`hhmodel run`."""

import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument

# All that follows the script's name is the script's, options too.
RUN_SETTINGS = {"allow_interspersed_args": False, "ignore_unknown_options": True}


def run(
    script: Annotated[Path, Argument(metavar="SCRIPT.py", help="A script that imports modeller.")],
    arguments: Annotated[list[str] | None, Argument(metavar="[ARGS]...", help="Passed on to the script.")] = None,
) -> None:
    """Run a MODELLER script unchanged, with or without MODELLER."""
    from hhmodel.automodel.running import ScriptFailed, run_script

    try:
        run_script(script.expanduser(), arguments or ())
    except ScriptFailed as failure:
        if os.environ.get("HHMODEL_DEBUG"):
            raise
        sys.exit(str(failure))
