"""An example as some user might bring it: with few templates, partial cover, a predicted model or a wrong one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hhmodel.chemistry import CA, SLOTS
from hhmodel.formats.rows import hit_from_rows, merge_rows
from hhmodel.records import Problem, Query, Template
from hhmodel.templates.cutting import restricted
from hhmodel.templates.selection import weigh
from hhmodel.training.examples import Example, near_copy, without_posteriors
from hhmodel.training.families import sequence_partner
from hhmodel.training.predicted import as_predicted

# The share of problems of each kind. These are rare among searches, and where false confidence does most harm.
PREDICTED, PREDICTED_RELATIVES, PARTIAL, PIECES, MASKED, UNRELATED = 0.09, 0.04, 0.08, 0.03, 0.04, 0.02
_FEWEST = 10  # residues that a template must keep of a cut


def as_problem(example: Example, templates: list[Template], query: Query, with_profile: bool = True) -> Problem:
    profile = example.profile_hits if with_profile else ()
    return Problem(query, tuple(templates), weigh(query, templates), np.ones(len(templates)), profile_hits=profile)


def usual_problem(example: Example, limit: int = 24) -> Problem:
    """About what the default selection would pick."""
    kept = [t for k, t in enumerate(example.templates) if k < 3 or not t.hit.probability < 0.3]
    return as_problem(example, kept[:limit], example.query)


def varied_problem(example: Example, strangers: list[Example], rng: np.random.Generator, odd: float = 1) -> Problem:
    """One random variation. `odd` multiplies the shares of the rare kinds."""
    query = example.query
    templates = [t for k, t in enumerate(example.templates) if k == 0 or not t.hit.probability < rng.random() ** 2 / 2]
    mode = rng.random()
    if mode < 0.12:
        templates = [templates[min(rng.geometric(0.6), len(templates)) - 1]]
    elif mode < 0.45:
        order = np.argsort(np.arange(len(templates)) + rng.exponential(6, len(templates)))
        templates = [templates[k] for k in sorted(order[: rng.integers(2, 9)])]
    else:
        templates = [t for t in templates if rng.random() < 0.92][: rng.integers(8, 29)] or templates

    few, one_chain = mode < 0.45, len(query.chain_ids) == 1
    if one_chain and rng.random() < odd * PREDICTED:
        own = as_predicted(near_copy(example, 1, rng, most_divergence=0.02), rng)
        templates, few = [own, *templates[: rng.choice([0, 0, 1, 2, 24])]], True
    elif rng.random() < odd * PREDICTED_RELATIVES:
        templates = [
            as_predicted(each, rng) if k < 6 and rng.random() < 0.6 else each for k, each in enumerate(templates)
        ]
    cut = rng.random() / odd
    if cut < PARTIAL + PIECES * (1 if one_chain else 4):
        if rng.random() < 0.3:
            templates, few = [near_copy(example, 1, rng)], True
        templates = (_partial if cut < PARTIAL else _pieces)(templates, query, rng) or templates

    unrelated = one_chain and rng.random() < odd * UNRELATED
    bare = unrelated or rng.random() < (0.3 if few else 0.05)  # people align few templates by hand
    if bare or rng.random() < 0.15:
        templates = [without_posteriors(template, query, scores=not bare) for template in templates]
    if bare:
        query = replace(query, consensus="", ss_pred="")
    if unrelated:
        templates = [_misfit(query, strangers[0].templates[0], gapless=rng.random() < 0.2)]
    elif one_chain and rng.random() < (0.3 if bare else 0.02):
        templates += [_misfit(query, stranger.templates[0]) for stranger in strangers[: rng.integers(1, 3)]]
    if rng.random() < 0.15:
        templates = [_stripped(template, rng) for template in templates]
    problem = as_problem(example, templates, query, with_profile=not bare and rng.random() < 0.9)
    return _with_masked_loops(problem, rng) if rng.random() < odd * MASKED else problem


def _window(query: Query, rng: np.random.Generator) -> np.ndarray:
    """(L,) one chain of several; or else the start, the end or the middle of the only one."""
    length = len(query.sequence)
    if len(query.chain_ids) > 1:
        return query.chain == rng.integers(len(query.chain_ids))
    size = max(int(length * rng.uniform(0.12, 0.8)), _FEWEST)
    first = rng.choice([0, length - size, int(rng.integers(length - size + 1))])
    return (np.arange(length) >= first) & (np.arange(length) < first + size)


def _partial(templates: Sequence[Template], query: Query, rng: np.random.Generator) -> list[Template]:
    return _within(templates, _window(query, rng), query, rng)


def _pieces(templates: Sequence[Template], query: Query, rng: np.random.Generator) -> list[Template]:
    """Templates for two parts, and none that says how they lie to each other."""
    window = _window(query, rng)
    return _within(templates[:12], window, query, rng) + _within(templates[:12], ~window, query, rng)


def _within(templates: Sequence[Template], keep: np.ndarray, query: Query, rng: np.random.Generator) -> list[Template]:
    """The templates' parts at these residues. Mostly the rest of their files goes too, as if never there."""
    parts, whole_files = [], rng.random() < 0.3
    for template in templates:
        position, chain = np.where(keep, template.position, -1), template.chain
        if len(used := position[position >= 0]) >= _FEWEST:
            if not whole_files:
                span = slice(used.min(), used.max() + 1)
                chain = replace(chain, sequence=chain.sequence[span], xyz=chain.xyz[span], bfactor=chain.bfactor[span])
                position = np.where(position >= 0, position - span.start, -1)
            parts.append(replace(template, hit=restricted(template.hit, keep, query), chain=chain, position=position))
    return parts


def _with_masked_loops(problem: Problem, rng: np.random.Generator) -> Problem:
    withdrawn = np.zeros(len(problem.query.sequence), bool)
    for first in rng.integers(len(withdrawn), size=1 + len(withdrawn) // 70):
        withdrawn[first : first + rng.integers(3, 15)] = True
    masked = replace(problem, withdrawn=withdrawn)
    return masked if (masked.positions() >= 0).any(0).sum() >= _FEWEST else problem


def _misfit(query: Query, template: Template, gapless: bool = False) -> Template:
    """The template, aligned by sequence to a query that it is no relative of. That makes it look like a remote one."""
    position = sequence_partner(query.sequence, template.chain.sequence)
    if gapless or not (position >= 0).any():
        position = np.where((index := np.arange(len(position))) < len(template.chain.sequence), index, -1)
    rows = merge_rows(query.sequence, [(template.chain.sequence, position)])
    return replace(template, hit=hit_from_rows(0, "misfit", *rows), position=position)


def _stripped(template: Template, rng: np.random.Generator) -> Template:
    """The template from a file that lacks B-factors, a resolution, or all but CA."""
    chain = template.chain
    if rng.random() < 0.5 and not chain.predicted:
        chain = replace(chain, bfactor=np.zeros_like(chain.bfactor))
    if rng.random() < 0.6:
        chain = replace(chain, resolution=np.nan)
    if rng.random() < 0.05:
        chain = replace(chain, xyz=np.where(np.arange(SLOTS)[:, None] == CA, chain.xyz, np.float32("nan")))
    return replace(template, chain=chain)
