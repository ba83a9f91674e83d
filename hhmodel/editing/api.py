"""The functions that `hhmodel` offers for editing. They import what is heavy only when they are called."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

if TYPE_CHECKING:
    from hhmodel.batch import Outcome, Task
    from hhmodel.editing.running import Edited
    from hhmodel.options import Options
    from hhmodel.output.places import Destination

AnyPath = str | os.PathLike
Mutants = Iterable[str | os.PathLike] | os.PathLike


def complete(
    input: AnyPath,
    output: AnyPath | None = None,
    *,
    ends: bool = False,
    loop: str | Iterable[str] = (),
    **options: Any,
) -> "Edited":
    """Build the residues and atoms that a PDB or mmCIF file lacks. Raises HHModelError if the input is at fault.

    `output` is a .pdb file, a .cif file or a folder; without it nothing is written. With `ends`, the chains' ends are
    built too. `loop`, such as "A:45-52", is rebuilt. The other options are query, templates, models, seed and networks.
    """
    from hhmodel.editing import completion
    from hhmodel.output.places import destination

    source, chosen = Path(input).expanduser(), edit_options(options, "query", "templates")
    place = None if output is None else destination(source, Path(output).expanduser())
    return run_and_save(lambda: completion.complete(source, chosen, ends, _listed(loop)), source, chosen, place)


@overload
def mutate(input: AnyPath, mutations: str, output: AnyPath | None = None, **options: Any) -> "Edited": ...  # type: ignore[overload-overlap]
@overload
def mutate(input: AnyPath, mutations: Mutants, output: AnyPath | None = None, **options: Any) -> "list[Edited]": ...
def mutate(
    input: AnyPath, mutations: str | Mutants, output: AnyPath | None = None, **options: Any
) -> "Edited | list[Edited]":
    """Mutate a PDB or mmCIF file. Raises HHModelError if the input is at fault.

    A text such as "A:V66K,A:G20W" gives one result. A list of such texts, or the Path of a list file, gives a list of
    results, and then `output` is a folder. The other options are models, seed and networks.
    """
    from functools import partial

    from hhmodel.editing import mutation
    from hhmodel.editing.tasks import mutant_destinations
    from hhmodel.output.places import destination

    source, chosen, mutants = Path(input).expanduser(), edit_options(options), _mutants(mutations)
    places: dict[str, Destination] = {}
    if output is not None:
        folder, alone = Path(output).expanduser(), isinstance(mutations, str)
        places = {mutants[0]: destination(source, folder)} if alone else mutant_destinations(source, mutants, folder)
    results = [
        run_and_save(partial(mutation.mutate, source, mutant, chosen), source, chosen, places.get(mutant))
        for mutant in mutants
    ]
    return results[0] if isinstance(mutations, str) else results


def complete_many(
    inputs: Iterable[AnyPath],
    output: AnyPath = "models",
    *,
    ends: bool = False,
    loop: str | Iterable[str] = (),
    format: str = "pdb",
    jobs: int = 1,
    scheduler: str | None = None,
    force: bool = False,
    **options: Any,
) -> "list[Outcome]":
    """Complete each file into the folder `output`, as `build_many` builds: one that fails stops no other."""
    from hhmodel.editing.tasks import completion_tasks
    from hhmodel.options import model_format

    paths, chosen = [Path(path).expanduser() for path in inputs], edit_options(options, "query", "templates")
    tasks = completion_tasks(paths, Path(output).expanduser(), chosen, model_format(format), ends, _listed(loop))
    return _outcomes(tasks, jobs, scheduler, force)


def mutate_many(
    input: AnyPath,
    mutations: Mutants,
    output: AnyPath = "models",
    *,
    format: str = "pdb",
    jobs: int = 1,
    scheduler: str | None = None,
    force: bool = False,
    **options: Any,
) -> "list[Outcome]":
    """Write each mutant into the folder `output`, as `build_many` builds: one that fails stops no other."""
    from hhmodel.editing.tasks import mutation_tasks
    from hhmodel.options import model_format

    source, folder = Path(input).expanduser(), Path(output).expanduser()
    tasks = mutation_tasks(source, _mutants(mutations), folder, edit_options(options), model_format(format))
    return _outcomes(tasks, jobs, scheduler, force)


def edit_options(values: dict[str, Any], *further: str) -> "Options":
    """Options from values as people give them. One that means nothing to an edit is refused."""
    from hhmodel.errors import InputError
    from hhmodel.options import make_options

    known = (*further, "models", "seed", "networks")
    if unknown := sorted(set(values) - set(known)):
        raise InputError(f"there is no option {unknown[0]!r}; the options are {', '.join(known)}")
    return make_options(**values)


def run_and_save(
    edit: "Callable[[], Edited]", source: Path, options: "Options", place: "Destination | None"
) -> "Edited":
    """Make an edit and write its files, if there is a place. Names that are taken are refused before the work."""
    from hhmodel.output.fingerprint import input_files
    from hhmodel.output.places import check_free, save

    if place is None:
        return edit()
    inputs = input_files(source, options)
    check_free(place, options.models, False, inputs)
    result = edit()
    save(result.render(place.format), place, inputs=inputs)
    return result


def _listed(texts: str | Iterable[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)


def _mutants(mutations: str | Mutants) -> list[str]:
    from hhmodel.editing.spelling import list_mutants

    given = [mutations] if isinstance(mutations, str | os.PathLike) else mutations
    return list_mutants(each if isinstance(each, str) else Path(each).expanduser() for each in given)


def _outcomes(tasks: "list[Task]", jobs: int, scheduler: str | None, force: bool) -> "list[Outcome]":
    """In the tasks' order. A mutant that fails has no model's file, and so comes last."""
    from hhmodel.batch import run_batch

    order = {key: n for n, task in enumerate(tasks) for key in (task.input, task.place.path)}
    outcomes = run_batch(tasks, jobs, scheduler, force)
    return sorted(outcomes, key=lambda outcome: order[outcome.model or outcome.input])
