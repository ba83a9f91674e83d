"""The MTMG backend: sample a CA trace, then let the native builder complete its atoms."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hhmodel.backends import for_each_seed
from hhmodel.backends.mtmg.gaps import links
from hhmodel.backends.mtmg.peptides import with_peptides
from hhmodel.backends.mtmg.potential import energy
from hhmodel.backends.mtmg.recipe import TUNED, Recipe
from hhmodel.backends.mtmg.sampler import Sample, sample
from hhmodel.backends.native import build as native
from hhmodel.chemistry import CA, residue_types
from hhmodel.errors import InputError
from hhmodel.guide import Guide
from hhmodel.records import Model, Problem, Sampling, Start
from hhmodel.restraints.runtime import thread_count

_HOLD = 0.5  # Å, the standard deviation that ties each CA to the trace


def build(problem: Problem, guide: Guide, seeds: Sequence[int]) -> list[Model]:
    """A model for each seed. The sampler follows the templates alone, so a problem that asks for more is refused."""
    if problem.start or problem.bounds or problem.withdrawn is not None:
        raise InputError("the mtmg backend cannot honour a start, a selection or your own restraints; use native")
    return for_each_seed(partial(build_one, problem, guide), seeds, thread_count())


def build_one(problem: Problem, guide: Guide, seed: int, recipe: Recipe = TUNED) -> Model:
    """One model, whose energy is the CA potential's."""
    query = problem.query
    sampled = sample(query, problem.templates, recipe, np.random.default_rng(seed))
    xyz = with_peptides(sampled.ca, problem.templates, sampled.cloud.share * ~sampled.filled)
    start = Start(xyz, rebuild=_loops(sampled, query.chain) if recipe.rebuild_gaps else None, hold_ca=_HOLD)
    model = native.build_one(replace(problem, start=start), guide, seed)
    total = energy(model.xyz[:, CA], residue_types(query.sequence), query.chain)
    return replace(model, energy=total, sampling=Sampling(sampled.weights, tuple(sampled.steps), sampled.cloud.spread))


def _loops(sampled: Sample, chain: np.ndarray) -> np.ndarray:
    """(L,) the filled residues, less the linkers between domains: their path closes, and is hard to find again."""
    loops, domain = sampled.filled.copy(), sampled.cloud.domain
    for first, last in links(~sampled.filled, chain).tolist():
        if domain[first] != domain[last]:
            loops[first:last] = False
    return loops
