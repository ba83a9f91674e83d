"""Choose the templates of a model, and weigh them."""

from collections.abc import Sequence

import numpy as np

from hhmodel.chemistry import CA
from hhmodel.geometry.superposition import MIN_SHARED, tm_fit
from hhmodel.records import Query, Template
from hhmodel.restraints.tree import tree_distance, tree_weights


def trace(template: Template) -> np.ndarray:
    """The template's CA (L, 3) at each query residue, NaN where it has none."""
    return np.where(template.position[:, None] >= 0, template.chain.xyz[template.position, CA], np.nan).astype(float)


def mutual_tm(templates: Sequence[Template]) -> tuple[np.ndarray, np.ndarray]:
    """TM-scores (K, K) over the query residues that two templates share, 0 if too few, and their number (K, K)."""
    traces = [trace(template) for template in templates]
    covered = np.array([template.position >= 0 for template in templates], float)
    shared = (covered @ covered.T).astype(int)
    tm = np.eye(len(templates))
    for a, b in np.argwhere(np.triu(shared >= MIN_SHARED, 1)).tolist():
        tm[a, b] = tm[b, a] = tm_fit(traces[a], traces[b], shared[a, b], False)[0]
    return tm, shared


def weigh(query: Query, templates: Sequence[Template]) -> np.ndarray:
    """Tree weights (K,). Distances to the query are predicted; those between templates are measured."""
    hits = [template.hit for template in templates]
    to_query = tree_distance(np.array([hit.reliability.mean() * min(0.7 + 0.5 * hit.identity, 1.05) for hit in hits]))
    tm, shared = mutual_tm(templates)
    # Templates repeat each other only where they overlap. For the rest, they are related through the query.
    size = np.maximum(shared.diagonal(), 1)
    overlap = np.where(tm > 0, shared / np.sqrt(np.outer(size, size)), 0)
    distances = np.zeros((len(templates) + 1,) * 2)
    distances[0, 1:] = distances[1:, 0] = to_query
    distances[1:, 1:] = overlap * tree_distance(tm) + (1 - overlap) * (to_query[:, None] + to_query)
    return tree_weights(distances)
