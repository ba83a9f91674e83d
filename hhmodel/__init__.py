"""Full-atom protein models from homologous structures.

result = hhmodel.build("query.hhr", templates="structures", output="model.pdb")
"""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"
__all__ = ["HHModelError", "build", "build_many", "complete", "complete_many", "index", "mutate", "mutate_many", "run"]

# ONNX Runtime reads this once, when it is imported. Every way in, workers too, passes through here first.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# A wheel holds restraints/, training/ and data/ inside this package; a checkout holds them beside it.
if not (Path(__file__).parent / "restraints").is_dir():
    __path__.append(str(Path(__file__).parent.parent))

from hhmodel.editing.api import complete, complete_many, mutate, mutate_many
from hhmodel.errors import HHModelError, InputError

if TYPE_CHECKING:
    from hhmodel.batch import Outcome
    from hhmodel.output.result import Result
    from hhmodel.search.index import Indexed


def build(
    input: str | os.PathLike | Sequence[str | os.PathLike],
    templates: Any = None,
    output: str | os.PathLike | None = None,
    **options: Any,
) -> "Result":
    """Model one .hhr, alignment or sequence; with `complex=True`, several as the chains of one model.

    Raises HHModelError if the input is at fault. `templates` is a folder or a coordinate file, or several. `output`
    is model.pdb, model.cif or a folder; without it nothing is written.
    The other options are those of `hhmodel build`: see `hhmodel.options.Options`.
    """
    from hhmodel.options import make_options
    from hhmodel.output.places import destination
    from hhmodel.pipeline import run, run_and_save

    paths = [input] if isinstance(input, str | os.PathLike) else list(input)
    if not paths or (paths[1:] and not options.get("complex")):
        raise InputError("give one input; several are for complex=True, or for build_many")
    source, chosen = Path(paths[0]).expanduser(), make_options(templates=templates, **{"partners": paths[1:]} | options)
    if output is None:
        return run(source, chosen)
    return run_and_save(source, chosen, destination(source, Path(output).expanduser()))


def build_many(
    inputs: Iterable[str | os.PathLike],
    templates: Any = None,
    output: str | os.PathLike = "models",
    *,
    format: str = "pdb",
    jobs: int = 1,
    scheduler: str | None = None,
    force: bool = False,
    **options: Any,
) -> "list[Outcome]":
    """Model each input into the folder `output`, on `jobs` processes or on the Dask cluster at `scheduler`.

    Inputs that were finished with the same options are skipped. One that fails has an `error` and stops no other.
    """
    from hhmodel.batch import build_tasks, run_batch
    from hhmodel.options import make_options, model_format

    paths = [Path(path).expanduser() for path in inputs]
    chosen = make_options(templates=templates, **options)
    outcomes = run_batch(
        build_tasks(paths, Path(output).expanduser(), chosen, model_format(format)), jobs, scheduler, force
    )
    by_input = {outcome.input: outcome for outcome in outcomes}
    return [by_input[path] for path in paths if path in by_input]


def index(folder: str | os.PathLike) -> "Indexed":
    """Prepare a large folder of structures for searching, as `hhmodel index` does. The index is kept in the cache."""
    from hhmodel.search.index import index_folder

    return index_folder(Path(folder).expanduser().absolute())


def run(script: str | os.PathLike, *arguments: Any) -> dict[str, Any]:
    """Run a MODELLER script unchanged, as `hhmodel run` does, and return its variables."""
    from hhmodel.automodel.running import run_script

    return run_script(Path(script).expanduser(), [str(each) for each in arguments])
