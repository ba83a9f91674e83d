"""From selected templates to a CA trace."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hhmodel.backends.mtmg.annealing import anneal
from hhmodel.backends.mtmg.cloud import Cloud, point_cloud
from hhmodel.backends.mtmg.domains import join_domains
from hhmodel.backends.mtmg.gaps import fill_gaps, open_faults
from hhmodel.backends.mtmg.recipe import Recipe
from hhmodel.backends.mtmg.templates import consistent_traces, template_weights
from hhmodel.chemistry import residue_types
from hhmodel.records import AnnealingStep, Query, Template

_LEAST_RELIABILITY = 0.02  # above 0, so that a lone template still counts where it is doubted


@dataclass(frozen=True)
class Sample:
    """A sampled CA trace, and how it came about."""

    ca: np.ndarray  # (L, 3) Å, complete
    filled: np.ndarray  # (L,) bool: placed by gap filling
    weights: np.ndarray  # (K,) of the templates
    cloud: Cloud  # with its domains joined
    steps: list[AnnealingStep]


def sample(query: Query, templates: Sequence[Template], recipe: Recipe, rng: np.random.Generator) -> Sample:
    """The first template leads: the others are compared with it and fitted to it."""
    weights = template_weights(query, templates, recipe)
    reliability = np.full((len(templates), len(query.sequence)), _LEAST_RELIABILITY)
    for row, template in zip(reliability, templates, strict=True):
        row[template.hit.query_index] += template.hit.reliability
    point_weights = weights[:, None] * reliability**recipe.reliability_power
    cloud = point_cloud(consistent_traces(query, templates, recipe), point_weights, recipe.outlier)
    centre = join_domains(cloud.centre, cloud.domain, query.chain, rng)
    cloud = replace(cloud, centre=centre, spread=np.where(np.isnan(centre[:, 0]), np.nan, cloud.spread))
    ca, steps = anneal(cloud, residue_types(query.sequence), query.chain, recipe, rng)
    ca = open_faults(ca, cloud.spread, query.chain)
    return Sample(fill_gaps(ca, query.chain, rng), np.isnan(ca[:, 0]), weights, cloud, steps)
