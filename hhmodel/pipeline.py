"""The one way from an input to ranked models. Every front end calls it, and each stage can be called alone."""

import logging
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numba.core.event
import numpy as np

from hhmodel.chemistry import CA
from hhmodel.files import write_atomically
from hhmodel.formats.text import read_text
from hhmodel.guide import Guide, make_guide
from hhmodel.inputs import read_candidates
from hhmodel.options import ModelFormat, Options
from hhmodel.output import Destination, Rendered, check_free, destination, fingerprint, save, will_search
from hhmodel.records import Candidates, Model, Problem
from hhmodel.report import make_report, remarks
from hhmodel.restraints.confidence import confidence
from hhmodel.restraints.runtime import thread_count
from hhmodel.search import is_searchable, search


@dataclass(frozen=True)
class Result:
    """The models of one input, best first."""

    models: tuple[Model, ...]
    problem: Problem
    report: dict[str, Any]
    options: Options
    search: str | None = None  # the text of the .hhr, if the input was searched

    @property
    def model(self) -> Model:
        return self.models[0]

    def text(self, format: ModelFormat = "pdb", rank: int = 1) -> str:
        """One model as PDB or ModelCIF."""
        model = self.models[rank - 1]
        if format == "cif":
            from hhmodel.formats.modelcif import cif_text

            return cif_text(model, self.problem, self.options, remarks(self.report))
        from hhmodel.formats.model import pdb_text

        return pdb_text(model, self.problem, remarks(self.report))

    def render(self, format: ModelFormat) -> Rendered:
        texts = tuple(self.text(format, rank) for rank in range(1, len(self.models) + 1))
        return Rendered(texts, self.report, self.search)

    def save(self, output: str | os.PathLike) -> list[Path]:
        """Write the models and the report, as `-o` does, and return the models' files."""
        place = destination(Path(self.report["input"]), Path(output).expanduser())
        return save(self.render(place.format), place)


class Stages:
    """Times the stages of one run, and tells a listener when each begins."""

    def __init__(self, listener: Callable[[str], None] | None = None) -> None:
        self.listener = listener
        self.seconds: dict[str, float] = {}

    @contextmanager
    def __call__(self, name: str) -> Iterator[None]:
        if self.listener:
            self.listener(name)
        start = time.perf_counter()
        yield
        self.seconds[name] = time.perf_counter() - start


def run(path: Path, options: Options, search_file: Path | None = None) -> Result:
    """Search if need be, then read, choose templates, build and rank. See `read` for `search_file`."""
    stages = Stages()
    candidates, hhr = read(path, options, search_file, stages)
    return replace(model_candidates(candidates, options, path.name, stages), search=hhr)


def run_and_save(path: Path, options: Options, place: Destination) -> Result:
    """As `run`, and write the files. Names that are taken are refused before the work, not after it."""
    check_free(place, options.models, will_search(path, options))
    mark = fingerprint(path, options)
    result = run(path, options, place.search)
    save(result.render(place.format), place, mark)
    return result


def read(path: Path, options: Options, search_file: Path | None, stages: Stages) -> tuple[Candidates, str | None]:
    """The candidates and, if the input was searched, the .hhr. That is saved at once: it outlasts a later failure."""
    if not (options.db and is_searchable(read_text(path))):
        with stages("reading"):
            return read_candidates(path, options), None
    with TemporaryDirectory(prefix="hhmodel-") as folder:
        with stages("searching"):
            hhr, query = search(path, options, Path(folder), thread_count())
        text = read_text(hhr)
        if search_file:
            write_atomically(search_file, text)
        with stages("reading"):
            return read_candidates(search_file or hhr, replace(options, query=options.query or query)), text


def model_candidates(candidates: Candidates, options: Options, name: str, stages: Stages | None = None) -> Result:
    """All that follows reading. `name` stands for the input in the report."""
    stages = stages or Stages()
    with stages("selecting"):
        problem = choose(candidates, options)
    with stages("restraining"):
        guide = make_guide(problem, options)
    with stages("building"):
        models = rank(build_models(problem, guide, options), guide)
    if "template_weights" in models[0].details:  # MTMG has its own, and they are the ones to show
        problem = replace(problem, weights=np.asarray(models[0].details["template_weights"]))
    report = make_report(name, candidates, problem, models, options, stages.seconds)
    return Result(models, problem, report, options)


def choose(candidates: Candidates, options: Options) -> Problem:
    """The templates and their weights, by the backend's rule."""
    if options.backend == "mtmg":
        from hhmodel.backends.mtmg.build import choose as choose_for_mtmg

        return choose_for_mtmg(candidates, options)
    from hhmodel.templates import selection

    return selection.choose(candidates, options)


def build_models(problem: Problem, guide: Guide, options: Options, **how: Any) -> list[Model]:
    """One model for each seed from options.seed on. Kernels release the GIL, so several seeds share the cores.

    `how` holds further arguments of the native builder.
    """
    if options.backend == "modeller":
        from hhmodel.backends.modeller.build import build as build_with_modeller

        return build_with_modeller(problem, guide, options)
    if options.backend == "mtmg":
        from hhmodel.backends.mtmg import build as mtmg

        build: Callable[..., Model] = mtmg.build
    else:
        from hhmodel.backends.native import build as native

        build = native.build

    def seeded(seed: int) -> Model:
        model = build(problem, guide, seed, **how)
        return replace(model, details={"seed": seed, **model.details})

    seeds = range(options.seed, options.seed + options.models)
    threads = min(options.models, thread_count())
    if threads == 1:
        return [seeded(seed) for seed in seeds]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(seeded, seeds))


def rank(models: list[Model], guide: Guide) -> tuple[Model, ...]:
    """Give each model its confidence, and put the highest mean first."""
    scores = [confidence(guide.prediction, model.xyz[:, CA]) for model in models]
    order = np.argsort([-score.mean() for score in scores], kind="stable")
    return tuple(replace(models[index], confidence=scores[index]) for index in order)


class _CompileNotice(numba.core.event.Listener):
    """Numba sends this event only for a kernel that is not in its cache."""

    @staticmethod
    @cache
    def _say_once() -> None:
        logging.getLogger("hhmodel").warning("Compiling for this machine. That happens once, and takes up to a minute.")

    def on_start(self, event: numba.core.event.Event) -> None:
        if event.data["dispatcher"].py_func.__module__.startswith("hhmodel."):
            self._say_once()

    def on_end(self, event: numba.core.event.Event) -> None:
        pass


numba.core.event.register("numba:compile", _CompileNotice())
