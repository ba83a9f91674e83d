"""The MTMG backend: sample a CA trace, then let the native builder complete its atoms."""

from dataclasses import asdict, replace

import numpy as np

from hhmodel.backends.mtmg.choice import choose as choose
from hhmodel.backends.mtmg.gaps import links
from hhmodel.backends.mtmg.peptides import with_peptides
from hhmodel.backends.mtmg.potential import energy
from hhmodel.backends.mtmg.recipe import TUNED, Recipe
from hhmodel.backends.mtmg.sampler import Sample, sample
from hhmodel.backends.native import build as native
from hhmodel.chemistry import CA, residue_types
from hhmodel.guide import Guide
from hhmodel.records import Model, Problem
from hhmodel.report import plain

_HOLD = 0.5  # Å, the standard deviation that ties each CA to the trace


def build(problem: Problem, guide: Guide, seed: int, recipe: Recipe = TUNED) -> Model:
    """One model, whose energy is the CA potential's."""
    query = problem.query
    sampled = sample(query, problem.templates, recipe, np.random.default_rng(seed))
    xyz = with_peptides(sampled.ca, problem.templates, sampled.cloud.share * ~sampled.filled)
    start = native.Start(xyz, rebuild=_loops(sampled, query.chain) if recipe.rebuild_gaps else None, hold_ca=_HOLD)
    model = native.build(problem, guide, seed, start)
    details = {
        "template_weights": sampled.weights,
        "annealing": [asdict(step) for step in sampled.steps],
        "spread": sampled.cloud.spread.round(2),
    }
    total = energy(model.xyz[:, CA], residue_types(query.sequence), query.chain)
    return replace(model, energy=total, details=model.details | plain(details))


def _loops(sampled: Sample, chain: np.ndarray) -> np.ndarray:
    """(L,) the filled residues, less the linkers between domains: their path closes, and is hard to find again."""
    loops, domain = sampled.filled.copy(), sampled.cloud.domain
    for first, last in links(~sampled.filled, chain).tolist():
        if domain[first] != domain[last]:
            loops[first:last] = False
    return loops
