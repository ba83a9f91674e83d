"""MTMG's own template weights and selection."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from Bio.Align import substitution_matrices

from hhmodel.backends.mtmg.recipe import Recipe
from hhmodel.chemistry import AMINO_ACIDS, residue_types
from hhmodel.geometry.superposition import MIN_SHARED, SHORTEST_SCALE, tm_fit
from hhmodel.records import Query, Template
from hhmodel.templates.tm_score import mutual_tm, trace

NEW_STRETCH = 10  # consecutive uncovered residues for which any template is accepted


@cache
def _similarity() -> np.ndarray:
    """(20, 20) in 0-1, by Eq. 8."""
    matrix = substitution_matrices.load("BLOSUM62")
    blosum = np.array([[matrix[a, b] for b in AMINO_ACIDS] for a in AMINO_ACIDS])
    return np.where(blosum < 0, np.exp(blosum), blosum + 1) / 12


def weight_terms(query: Query, templates: Sequence[Template]) -> np.ndarray:
    """(K, 5) mean TM-score to the other templates, coverage, identity, similarity and exp(-E), each in 0-1."""
    types = residue_types(query.sequence)
    agreement = (mutual_tm(templates)[0].sum(1) - 1) / max(len(templates) - 1, 1)
    terms = []
    for template, tm in zip(templates, agreement, strict=True):
        covered = template.position >= 0
        ours, theirs = types[covered], residue_types(template.chain.sequence)[template.position[covered]]
        significance = np.exp(-np.nan_to_num(template.hit.evalue))
        terms.append([tm, covered.mean(), np.mean(ours == theirs), _similarity()[ours, theirs].mean(), significance])
    return np.array(terms)


def template_weights(query: Query, templates: Sequence[Template], recipe: Recipe) -> np.ndarray:
    """(K,), the largest being 1."""
    total = weight_terms(query, templates) @ recipe.terms
    return np.exp(total - total.max()) if recipe.exponential else total / total.max()


def adds_coverage(covers: np.ndarray, covered: np.ndarray, chain: np.ndarray) -> bool:
    """Whether (L,) `covers` has a long stretch, or a chain however short, that `covered` lacks."""
    new = covers & ~covered
    count = np.append(0, np.cumsum(new))
    long = (count[NEW_STRETCH:] - count[:-NEW_STRETCH] == NEW_STRETCH).any()
    return bool(long or not np.isin(chain[new], chain[covered]).all())


def consistent_traces(query: Query, templates: Sequence[Template], recipe: Recipe) -> np.ndarray:
    """CA (K, L, 3) of templates that come heaviest first, NaN wherever the selection drops them.

    A template that is added for its coverage leads its region: later ones that lie mostly there are compared with it.
    """
    ca = np.array([trace(template) for template in templates])
    covered, leaders = templates[0].position >= 0, [0]
    for k in range(1, len(ca)):
        covers = templates[k].position >= 0
        led = ~np.isnan(ca[leaders, :, 0])
        nearest = (led & covers).sum(1).argmax()
        if _agreement(ca[k], ca[leaders[nearest]]) > recipe.consistent_tm:
            if nearest:
                ca[k, covered & ~led[nearest]] = np.nan
        elif adds_coverage(covers, covered, query.chain):
            if all(_agreement(ca[k], other) <= recipe.consistent_tm for other in ca[1:k]):
                ca[k, covered] = np.nan
            leaders.append(k)
        else:
            ca[k] = np.nan
            continue
        covered = covered | covers
    return ca


def _agreement(a: np.ndarray, b: np.ndarray) -> float:
    """TM-score over the residues that two traces share."""
    shared = int(np.count_nonzero(~np.isnan(a[:, 0] + b[:, 0])))
    scale = max(shared, SHORTEST_SCALE)
    return tm_fit(a, b, scale, False)[0] * scale / shared if shared >= MIN_SHARED else 0.0
