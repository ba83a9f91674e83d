"""Template weights from a tree rooted at the query (Meier & Söding 2015, Eq. 7-11)."""

import numpy as np


def tree_distance(tm_score: np.ndarray) -> np.ndarray:
    """The distance that stands for a TM-score. It is never zero, so identical templates share their weight."""
    return -np.log2(np.clip(tm_score, 0.01, 0.99))


def upgma_paths(distances: np.ndarray) -> np.ndarray:
    """Path lengths (n, n) between the leaves of the UPGMA tree of a symmetric matrix.

    SciPy's `cophenet(average(...))` gives the same, but importing it takes as long as building a model.
    """
    n = len(distances)
    between = np.array(distances, float)  # between clusters, each filed under one of its leaves
    np.fill_diagonal(between, np.inf)
    cluster = np.arange(n)
    paths = np.zeros((n, n))
    for _ in range(n - 1):
        a, b = divmod(int(between.argmin()), n)
        in_a, in_b = np.flatnonzero(cluster == a), np.flatnonzero(cluster == b)
        paths[in_a[:, None], in_b] = between[a, b]
        between[a] = between[:, a] = (len(in_a) * between[a] + len(in_b) * between[b]) / (len(in_a) + len(in_b))
        between[b] = between[:, b] = np.inf
        cluster[in_b] = a
    return paths + paths.T


def path_weights(paths: np.ndarray) -> np.ndarray:
    """Weights (K,) of leaves 1..K of a tree with the given path lengths (K + 1, K + 1); leaf 0 is the query.

    Applying Eq. 8 at every inner node amounts to wₖ = Cₖₖ·(C⁻¹1)ₖ, where Cₖₗ is the length that the paths from the
    query to k and to l have in common.
    """
    depth = paths[0, 1:]
    common = (depth[:, None] + depth - paths[1:, 1:]) / 2
    return depth * np.linalg.solve(common, np.ones(len(depth)))


def tree_weights(distances: np.ndarray) -> np.ndarray:
    """Weights (K,) in (0, 1] from the distances (K + 1, K + 1) among the query (first) and K templates."""
    return path_weights(upgma_paths(distances))
