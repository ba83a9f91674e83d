"""The one way from an input to ranked models. Every front end calls it, and each stage can be called alone."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from hhmodel.assessment.ranking import rank as rank
from hhmodel.assessment.report import make_report
from hhmodel.backends import backend
from hhmodel.backends.parting import set_apart
from hhmodel.complexes.offer import offer
from hhmodel.guide import Guide, make_guide, precedence
from hhmodel.guide.making import with_bounds
from hhmodel.inputs import read_candidates
from hhmodel.inputs.reading import candidates_from_found
from hhmodel.inputs.searching import search, will_search
from hhmodel.options import Options
from hhmodel.output.fingerprint import fingerprint, input_files, searched_folders
from hhmodel.output.places import Destination, check_free, save, save_search
from hhmodel.output.result import Result
from hhmodel.records import Candidates, Model, Problem, in_words
from hhmodel.templates import cutting, selection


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
        self.seconds[name] = self.seconds.get(name, 0) + time.perf_counter() - start


def run(path: Path, options: Options, search_file: Path | None = None) -> Result:
    """Search if need be, then read, choose templates, build and rank. See `read` for `search_file`."""
    stages = Stages()
    candidates, hhr = read_request(path, options, search_file, stages)
    return replace(model_candidates(candidates, options, path.name, stages), search=hhr)


def run_and_save(path: Path, options: Options, place: Destination) -> Result:
    """As `run`, and write the files. Names that are taken are refused before the work, not after it."""
    inputs, searching = input_files(path, options), will_search(path, options)
    check_free(place, options.models, searching, inputs)
    mark = fingerprint(path, options, searched_folders(options) if searching or options.complex else "")
    result = run(path, options, place.search)
    save(result.render(place.format), place, mark, inputs)
    return result


def read(path: Path, options: Options, search_file: Path | None, stages: Stages) -> tuple[Candidates, str | None]:
    """The candidates and, if the input was searched, the .hhr. That is saved at once: it outlasts a later failure."""
    if not will_search(path, options):
        with stages("reading"):
            return read_candidates(path, options), None
    with stages("searching"):
        found = search(path, options)
    if search_file:
        save_search(found.text, search_file)
    with stages("reading"):
        return candidates_from_found(found, search_file or path, options), found.text


def read_request(
    path: Path, options: Options, search_file: Path | None, stages: Stages
) -> tuple[list[Candidates], str | None]:
    """As `read`, with candidates for each chain of a complex. Their searches are joined in one .hhr."""
    if not options.complex:
        candidates, hhr = read(path, options, search_file, stages)
        return [candidates], hhr
    from hhmodel.complexes.reading import read_chains

    searches = []

    def read_one(file: Path, options: Options) -> Candidates:
        candidates, hhr = read(file, options, None, stages)
        searches.append(hhr or "")
        return candidates

    chains = read_chains([path, *options.partners], options, read_one)
    if (hhr := "".join(searches) or None) and search_file:
        save_search(hhr, search_file)
    return chains, hhr


def model_candidates(
    candidates: Candidates | Sequence[Candidates], options: Options, name: str, stages: Stages | None = None
) -> Result:
    """All that follows reading, for one input or the chains of a complex. `name` stands for the input in the report."""
    stages, chains = stages or Stages(), [candidates] if isinstance(candidates, Candidates) else candidates
    with stages("selecting"):
        chains = [narrow(each, options) if each.hits else each for each in chains]
        if options.complex or options.assembly or options.ligands:
            from hhmodel.complexes.problem import assemble

            problem = assemble(chains, options, choose)
        else:
            problem = choose(chains[0], options)
            searched = not math.isnan(problem.templates[0].hit.probability)
            problem = replace(problem, findings={**problem.findings, "offer": offer(problem) if searched else None})
    return model_problem(problem, options, name, stages)


def narrow(candidates: Candidates, options: Options) -> Candidates:
    """The part of the query that options.range and options.trim leave, numbered as in the whole."""
    if options.range:
        candidates = cutting.cut(candidates, cutting.in_ranges(candidates.query, options.range))
    if options.trim and not (keep := cutting.without_bare_ends(choose(candidates, options))).all():
        note = f"--trim leaves out {in_words(candidates.query.stretches(~keep))}."
        candidates = cutting.cut(replace(candidates, notes=(*candidates.notes, note)), keep)
    return candidates


def choose(candidates: Candidates, options: Options) -> Problem:
    """The problem to build: the templates and their weights, by the backend's rule."""
    if options.backend == "mtmg":
        from hhmodel.backends.mtmg.choice import choose as choose_for_mtmg

        return choose_for_mtmg(candidates, options)
    return selection.choose(candidates, options)


def model_problem(
    problem: Problem, options: Options, name: str, stages: Stages | None = None, guide: Guide | None = None
) -> Result:
    """Restrain, build, rank and report. A caller that has the templates' `guide` already need not pay for another."""
    stages = stages or Stages()
    with stages("restraining"):
        guide = with_bounds(guide, problem) if guide else make_guide(problem, options)
        problem, guide = _make_way(problem, guide, options)
    with stages("building"):
        models = rank(build_models(problem, guide, options), guide)
        if "assembly" in problem.findings:
            from hhmodel.complexes.finishing import finish

            models = tuple(finish(model, problem) for model in models)
    return result_of(models, problem, options, name, stages.seconds)


def build_models(problem: Problem, guide: Guide, options: Options) -> list[Model]:
    """A model for each of options.models seeds, from options.seed on. They have no confidence until they are ranked."""
    models = backend(options.backend)(problem, guide, range(options.seed, options.seed + options.models))
    return [set_apart(model, problem) for model in models]


def result_of(
    models: Sequence[Model], problem: Problem, options: Options, name: str, seconds: dict[str, float] | None = None
) -> Result:
    """Ranked models with their report."""
    if sampling := models[0].sampling:
        problem = replace(problem, weights=sampling.template_weights)
    return Result(tuple(models), problem, make_report(name, problem, models, options, seconds or {}), options)


def _make_way(problem: Problem, guide: Guide, options: Options) -> tuple[Problem, Guide]:
    """Try quick models, and withdraw the templates from the residues where they keep a user's bound from being met."""
    bounds, free = problem.bounds, np.zeros(len(problem.query.sequence), bool)
    if not (bounds and (bounds.distances.sigma.size or bounds.dihedrals.sigma.size or bounds.disulfides)):
        return problem, guide
    for flank in precedence.FLANKS:
        (trial,) = rank(build_models(replace(problem, quick=True), guide, replace(options, models=1)), guide)
        unmet = precedence.unmet(bounds, trial) + precedence.strained(trial, free)
        more = free | precedence.residues_to_free(unmet, trial, flank)
        if np.array_equal(more, free) or not (freed := precedence.withdrawn(problem, more)):
            break
        free, problem = more, replace(freed, start=freed.start and replace(freed.start, rebuild=freed.withdrawn))
        guide = make_guide(problem, options)
    if free.any():
        first, last = map(problem.query.label, np.flatnonzero(free)[[0, -1]])
        note = f"To meet your restraints, {free.sum()} residues from {first} to {last} leave the templates."
        problem = replace(problem, notes=(*problem.notes, note))
    return problem, guide
