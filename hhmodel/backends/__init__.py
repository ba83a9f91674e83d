"""What builds models. Each folder has `build(problem, guide, seeds)`, which gives a model for each seed."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

from hhmodel.guide import Guide
from hhmodel.options import Backend
from hhmodel.records import Model, Problem

Build = Callable[[Problem, Guide, Sequence[int]], list[Model]]


def backend(name: Backend) -> Build:
    """The `build` of that backend. The others are not imported."""
    return import_module(f"{__name__}.{name}.build").build


def for_each_seed(build_one: Callable[[int], Model], seeds: Sequence[int], threads: int) -> list[Model]:
    """Kernels release the GIL, so several seeds share the cores."""
    if min(len(seeds), threads) == 1:
        return [build_one(seed) for seed in seeds]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(build_one, seeds))
