"""Choose the templates of a model, and weigh them."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from hhmodel.chemistry import CA
from hhmodel.errors import TemplateError
from hhmodel.geometry.superposition import MIN_SHARED, tm_fit
from hhmodel.records import Hit, Query, Skipped, Template
from hhmodel.restraints.selection import Greed, greedy_order, repeats
from hhmodel.restraints.tree import tree_distance, tree_weights


class Loader:
    """Reads each hit's coordinates at most once, and remembers which could not be read."""

    def __init__(self, load: Callable[[Hit], Template]) -> None:
        self.load = load
        self.loaded: dict[int, Template] = {}  # by the hit's id: numbers can repeat
        self.skipped: dict[int, Skipped] = {}

    def __call__(self, hit: Hit) -> Template | None:
        if id(hit) not in self.loaded and id(hit) not in self.skipped:
            try:
                self.loaded[id(hit)] = self.load(hit)
            except TemplateError as error:
                self.skipped[id(hit)] = Skipped(hit.number, hit.name, str(error))
        return self.loaded.get(id(hit))


def greedy_hits(hits: Sequence[Hit], first: int, length: int, greed: Greed, loader: Loader) -> list[int]:
    """Indices of the hits that Eq. 14 accepts, starting with a usable one, for a query of this length."""
    quality, aligned = np.zeros((len(hits), length), np.float32), np.zeros((len(hits), length), bool)
    for row, hit in enumerate(hits):
        quality[row, hit.query_index] = hit.reliability * (1 if math.isnan(hit.probability) else hit.probability)
        aligned[row, hit.query_index] = True

    def observed(row: int, accepted: Sequence[int]) -> np.ndarray | None:
        if any(_same_again(hits[row], hits[other]) for other in accepted) or not (template := loader(hits[row])):
            return None
        return template.position >= 0

    return greedy_order(quality, aligned, first, greed, observed)


def _same_again(a: Hit, b: Hit) -> bool:
    """The same piece of a template on the same piece of the query. It may well serve another of the query's repeats."""
    return (
        a.name == b.name
        and repeats(*((hit.template_start, hit.template_start + hit.template_index[-1]) for hit in (a, b)))
        and repeats(*((hit.query_index[0], hit.query_index[-1]) for hit in (a, b)))
    )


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
