import numpy as np
import pytest
from scipy.cluster.hierarchy import average, cophenet
from scipy.spatial.distance import pdist, squareform

from hhmodel.restraints.tree import path_weights, tree_distance, tree_weights, upgma_paths


def random_tree(rng, leaves):
    """(edge to the parent, children); a leaf has no children."""
    if leaves == 1:
        return rng.uniform(0.01, 1), []
    left = rng.integers(1, leaves)
    return rng.uniform(0.01, 1), [random_tree(rng, left), random_tree(rng, leaves - left)]


def collapse(tree):
    """The paper's recursion (Eq. 8): the leaves' weights and depths, and the paths between them."""
    edge, children = tree
    if not children:
        return np.ones(1), np.array([edge]), np.zeros((1, 1))
    (w1, depth1, paths1), (w2, depth2, paths2) = map(collapse, children)
    w, depth, across = np.r_[w1, w2], np.r_[depth1, depth2], depth1[:, None] + depth2
    paths = np.block([[paths1, across], [across.T, paths2]])
    return w * (1 / edge + 1 / depth) / (1 / edge + (w / depth).sum()), depth + edge, paths


def with_query(depth, paths):
    return np.block([[np.zeros((1, 1)), depth[None]], [depth[:, None], paths]])


@pytest.mark.parametrize("seed", range(30))
def test_closed_form_equals_the_recursion(seed):
    weights, depth, paths = collapse(random_tree(np.random.default_rng(seed), seed + 1))
    assert path_weights(with_query(depth, paths)) == pytest.approx(weights, abs=1e-12)


def test_worked_examples():
    assert path_weights(2 - 2 * np.eye(3)) == pytest.approx([2 / 3, 2 / 3])
    _, depth, paths = collapse((0.2, [(0.3, [(0.1, []), (0.1, [])]), (0.4, [])]))
    assert path_weights(with_query(depth, paths)) == pytest.approx([0.41379, 0.41379, 0.72414], abs=1e-5)


@pytest.mark.parametrize("seed", range(10))
def test_upgma_agrees_with_scipy_and_weights_stay_in_range(seed):
    distances = pdist(np.random.default_rng(seed).normal(size=(2 + 3 * seed, 4)))
    assert upgma_paths(squareform(distances)) == pytest.approx(squareform(cophenet(average(distances))))
    weights = tree_weights(squareform(distances))
    assert (weights > 0).all() and (weights <= 1 + 1e-12).all()


def test_copies_of_a_template_count_about_once():
    tm = np.ones((9, 9))
    tm[0, 1:] = tm[1:, 0] = 0.6
    assert tree_weights(tree_distance(tm)).sum() == pytest.approx(1, abs=0.01)
