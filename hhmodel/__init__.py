"""Full-atom protein models from HHsearch results.

result = hhmodel.build("query.hhr", templates="structures", output="model.pdb")
"""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
__all__ = ["HHModelError", "build", "build_many"]

# A wheel holds restraints/, training/ and data/ inside this package; a checkout holds them beside it.
if not (Path(__file__).parent / "restraints").is_dir():
    __path__.append(str(Path(__file__).parent.parent))

from hhmodel.errors import HHModelError
from hhmodel.files import ensure_kernel_cache

if TYPE_CHECKING:
    from hhmodel.batch import Outcome
    from hhmodel.options import ModelFormat
    from hhmodel.pipeline import Result

ensure_kernel_cache()


def build(
    input: str | PathLike, templates: Any = None, output: str | PathLike | None = None, **options: Any
) -> "Result":
    """Model one .hhr, alignment or, with `db`, sequence. Raises HHModelError if the input is at fault.

    `templates` is a folder of coordinate files, or several. `output` is model.pdb, model.cif or a folder; without it
    nothing is written. The other options are those of `hhmodel build`: see `hhmodel.options.Options`.
    """
    from hhmodel.options import make_options
    from hhmodel.output import destination
    from hhmodel.pipeline import run, run_and_save

    source, chosen = Path(input).expanduser(), make_options(templates=templates, **options)
    if output is None:
        return run(source, chosen)
    return run_and_save(source, chosen, destination(source, Path(output).expanduser()))


def build_many(
    inputs: Iterable[str | PathLike],
    templates: Any = None,
    output: str | PathLike = "models",
    *,
    format: "ModelFormat" = "pdb",
    jobs: int = 1,
    scheduler: str | None = None,
    force: bool = False,
    **options: Any,
) -> "list[Outcome]":
    """Model each input into the folder `output`, on `jobs` processes or on the Dask cluster at `scheduler`.

    Inputs that were finished with the same options are skipped. One that fails has an `error` and stops no other.
    """
    from hhmodel.batch import run_batch
    from hhmodel.options import make_options

    paths = [Path(path).expanduser() for path in inputs]
    chosen = make_options(templates=templates, **options)
    outcomes = run_batch(paths, Path(output).expanduser(), chosen, format, jobs, scheduler, force)
    by_input = {outcome.input: outcome for outcome in outcomes}
    return [by_input[path] for path in paths if path in by_input]
