"""Which hits MTMG builds on."""

from dataclasses import replace

import numpy as np

from hhmodel.backends.mtmg.recipe import TUNED, Recipe
from hhmodel.backends.mtmg.templates import adds_coverage, consistent_traces, template_weights
from hhmodel.options import Options
from hhmodel.records import PROBABLE, Candidates, Problem, Skipped, Template
from hhmodel.templates import selection

_POOL = 24  # hits that are read whatever they cover; more add nothing on the training searches
_INCONSISTENT = "it does not superpose on the heaviest template there, and adds too few residues"


def choose(candidates: Candidates, options: Options, recipe: Recipe = TUNED) -> Problem:
    """The consistent templates, heaviest first. An alignment, --hits and --select limit those that are considered."""
    query, loader = candidates.query, selection.Loader(candidates.load)
    if options.select or candidates.user_chosen:
        given = selection.choose(candidates, options)
        pool, skipped = list(given.templates), list(given.skipped)
    else:
        pool, skipped = _pool(candidates, loader), []
    chosen = []
    if pool:
        pool = [pool[k] for k in np.argsort(-template_weights(query, pool, recipe), kind="stable")]
        for template, ca in zip(pool, consistent_traces(query, pool, recipe), strict=True):
            if any(ligand.origin.is_in(template.hit) for ligand in candidates.ligands) or not np.isnan(ca).all():
                chosen.append(template)
            else:
                skipped.append(Skipped(template.hit.number, template.hit.name, _INCONSISTENT))
    problem = selection.make_problem(candidates, chosen, loader, options.networks)
    return replace(problem, skipped=tuple(sorted([*problem.skipped, *skipped], key=lambda each: each.number)))


def _pool(candidates: Candidates, loader: selection.Loader) -> list[Template]:
    """The first usable hit, the next probable ones, and any later probable one that covers more of the query."""
    pool: list[Template] = []
    chain = candidates.query.chain
    covered = np.zeros(len(chain), bool)
    for hit in candidates.hits:
        if pool and hit.probability < PROBABLE:
            continue
        aligned = np.zeros_like(covered)
        aligned[hit.query_index] = True
        if (len(pool) < _POOL or adds_coverage(aligned, covered, chain)) and (template := loader(hit)):
            pool.append(template)
            covered |= aligned
    return pool
