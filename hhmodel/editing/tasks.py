"""`complete` and `mutate` as the tasks of a batch. Nothing heavy is imported until a worker runs one."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from hhmodel.batch import Task
from hhmodel.editing.spelling import parse_stretches
from hhmodel.errors import InputError
from hhmodel.formats.text import stem
from hhmodel.options import ModelFormat, Options
from hhmodel.output.places import Destination, Rendered, destination

_LONGEST_SUFFIX = 100  # characters of a file's name that spell its mutations


def completion_tasks(
    inputs: Sequence[Path], output: Path, options: Options, format: ModelFormat | None, ends: bool, loops: Sequence[str]
) -> list[Task]:
    """One task for each file."""
    parse_stretches(loops)
    places, request = (
        {path: destination(path, output, format) for path in inputs},
        repr(("complete", ends, list(loops))),
    )
    return [
        Task(path, place, options, partial(_complete, path.absolute(), options, place.format, ends, loops), request)
        for path, place in places.items()
    ]


def mutation_tasks(
    source: Path, mutants: Sequence[str], output: Path, options: Options, format: ModelFormat | None
) -> list[Task]:
    """One task for each mutant."""
    places = mutant_destinations(source, mutants, output, format)
    return [
        Task(source, place, options, partial(_mutate, source.absolute(), mutant, options, place.format), mutant)
        for mutant, place in places.items()
    ]


def mutant_destinations(
    source: Path, mutants: Sequence[str], output: Path, format: ModelFormat | None = None
) -> dict[str, Destination]:
    """Each mutant's file. In a folder, A:V66K,A:G20W of 1stn.pdb is 1stn_A_V66K_A_G20W.pdb."""
    place, places = destination(source, output, format), {}
    if place.named and len(mutants) > 1:
        raise InputError(f"{output}: {len(mutants)} mutants need a folder as their output")
    for mutant in mutants:
        suffix = re.sub(r"[^\w-]", "_", mutant.lstrip(":"), flags=re.ASCII)
        if len(suffix) > _LONGEST_SUFFIX:
            suffix = f"{suffix[: _LONGEST_SUFFIX - 9]}_{hashlib.sha256(mutant.encode()).hexdigest()[:8]}"
        places[mutant] = (
            place if place.named else replace(place, path=output / f"{stem(source)}_{suffix}.{place.format}")
        )
    return places


def _complete(path: Path, options: Options, format: ModelFormat, ends: bool, loops: Sequence[str]) -> Rendered:
    from hhmodel.editing.completion import complete

    return complete(path, options, ends, loops).render(format)


def _mutate(path: Path, mutant: str, options: Options, format: ModelFormat) -> Rendered:
    from hhmodel.editing.mutation import mutate

    return mutate(path, mutant, options).render(format)
