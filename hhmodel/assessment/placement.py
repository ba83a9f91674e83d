"""A model's rigid groups, and whether the templates say how they lie to each other.

Domains are found as the Protein Domain Parser finds them (Alexandrov & Shindyalov 2003), by contacts for their size,
but from the bottom up, and from the contacts that the templates support rather than from those that the model has.
"""

import heapq
from collections import defaultdict

import numpy as np

from hhmodel.chemistry import CA
from hhmodel.records import PROBABLE, Interface, Placement, Problem
from hhmodel.restraints.confidence import Expectation

_BLOCK = 10  # residues that start as one group
_LOCAL = 4  # residues apart; nearer pairs touch whatever the fold
_ONE_DOMAIN = 24.0  # contacts for each unit of the smaller group's surface, n^⅔; two halves of a domain have 40 or more
SMALLEST_DOMAIN = 30  # residues
_HOLD = 25  # residues of each of two groups that one template must have to place them; of a small group, a third
_FEWEST_CONTACTS = 30  # of an interface; two residues that merely touch give about ten


def place(problem: Problem, expected: Expectation, pairs: np.ndarray) -> Placement:
    """`pairs` (P, 2) are the residues whose CA atoms are within 15 Å in the model."""
    chain, covered = problem.query.chain, problem.positions() >= 0
    source = problem.symmetry.source if problem.symmetry else np.arange(len(chain))
    unit = source.max() + 1
    group = _domains(covered[:, :unit], chain[:unit], expected)
    for number in np.setdiff1d(chain[:unit], chain[:unit][group >= 0]):  # a chain without a template
        group[chain[:unit] == number] = group.max() + 1
    copy = problem.symmetry.operator if problem.symmetry else 0 * chain
    group = _renumbered(np.where(group[source] >= 0, copy * unit + group[source], -1))
    return Placement(group, _frames(problem, covered, group), _interfaces(group, expected, pairs, unit))


def _renumbered(labels: np.ndarray) -> np.ndarray:
    """0, 1, 2 and so on in the order in which they first occur; -1 stays."""
    distinct, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return np.where(labels >= 0, np.argsort(np.argsort(np.where(distinct >= 0, first, len(labels))))[inverse], -1)


def _between(label: np.ndarray, pairs: np.ndarray, weights: np.ndarray) -> dict[tuple[int, int], float]:
    """The summed weights of the pairs that join two labels, the lower one first."""
    a, b = label[pairs[:, 0]], label[pairs[:, 1]]
    low, high, count = np.minimum(a, b), np.maximum(a, b), int(label.max()) + 1
    across = (low >= 0) & (low != high)
    keys, member = np.unique((low * count + high)[across], return_inverse=True)
    totals = np.bincount(member, weights[across]).tolist()
    return {divmod(key, count): total for key, total in zip(keys.tolist(), totals, strict=True)}


def _domains(covered: np.ndarray, chain: np.ndarray, expected: Expectation) -> np.ndarray:
    """(n,) a label for each covered residue, given what each template covers (T, n)."""
    index = np.arange(len(chain))
    opens = np.append(True, ~(covered[:, 1:] & covered[:, :-1]).any(0) | (np.diff(chain) > 0))
    block = np.cumsum((index - np.maximum.accumulate(index * opens)) % _BLOCK == 0) - 1
    block = _renumbered(np.where(covered.any(0), block, -1))
    i, j = expected.pairs.T
    inside = np.flatnonzero((j < len(chain)) & (j - i > _LOCAL))
    inside = inside[chain[i[inside]] == chain[j[inside]]]
    size = np.bincount(block[block >= 0]).tolist()
    contacts: dict[int, dict[int, float]] = defaultdict(dict)
    for (a, b), count in _between(block, expected.pairs[inside], expected.scored[inside]).items():
        if count > 1:
            contacts[a][b] = contacts[b][a] = count

    def entry(a: int, b: int) -> tuple[float, int, int]:
        return -contacts[a][b] / (size[a] * size[b]) ** 0.6, a, b  # the densest first

    queue = [entry(a, b) for a in contacts for b in contacts[a] if a < b]
    heapq.heapify(queue)
    parent = list(range(len(size)))
    while queue:
        _, a, b = heapq.heappop(queue)
        smaller = min(size[a], size[b])
        if parent[a] != a or parent[b] != b:
            continue
        if smaller >= SMALLEST_DOMAIN and contacts[a][b] < _ONE_DOMAIN * smaller ** (2 / 3):
            continue
        parent[a] = parent[b] = merged = len(size)
        parent.append(merged)
        size.append(size[a] + size[b])
        for other in (contacts[a].keys() | contacts[b].keys()) - {a, b}:
            contacts[merged][other] = contacts[other][merged] = contacts[other].pop(a, 0) + contacts[other].pop(b, 0)
            heapq.heappush(queue, entry(other, merged))
    for label in reversed(range(len(parent))):
        parent[label] = parent[parent[label]]
    group = np.append(parent, -1).astype(np.int64)[block]
    # A scrap beside a real domain of its chain is no group, but part of a loop or an end.
    sizes = np.append(size, 0)[group]
    largest = np.maximum.reduceat(sizes, np.flatnonzero(np.diff(chain, prepend=-1)))
    return np.where(sizes < np.minimum(largest, SMALLEST_DOMAIN / 2)[_renumbered(chain)], -1, group)


def _frames(problem: Problem, covered: np.ndarray, group: np.ndarray) -> np.ndarray:
    """(G,) one number for groups that a probable template holds together, or that the user's start does."""
    member, sizes = group >= 0, np.bincount(group[group >= 0])
    probable = np.array([not template.hit.probability < PROBABLE for template in problem.templates])
    holders = list(covered[probable] if probable.any() else covered)
    if problem.start:
        holders.append(~np.isnan(problem.start.xyz[:, CA, 0]))
    links = [
        np.bincount(group[holds & member], minlength=len(sizes)) >= np.minimum(_HOLD, sizes / 3) for holds in holders
    ]
    frame = np.arange(len(sizes))
    for held in links:
        frame[np.isin(frame, frame[held])] = frame[held].min(initial=len(frame))
    return np.argsort(np.argsort(-np.bincount(frame, sizes), kind="stable"))[frame]


def _interfaces(group: np.ndarray, expected: Expectation, pairs: np.ndarray, unit: int) -> tuple[Interface, ...]:
    """A contact of the model that no template suggests counts as wrong."""
    pairs = pairs[pairs[:, 0] < unit]
    scored, right = (_between(group, expected.pairs, each) for each in (expected.scored, expected.right))
    return tuple(
        Interface(both, 100 * right.get(both, 0) / max(scored.get(both, 0), 0.8 * count), round(count))
        for both, count in _between(group, pairs, np.ones(len(pairs))).items()
        if count >= _FEWEST_CONTACTS
    )
