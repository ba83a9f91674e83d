import numpy as np

from hhmodel.data import EXAMPLE
from hhmodel.formats.reliability import evaluate
from hhmodel.training.reliability import PAIRS_PER_HIT, fit, sample_pairs


def test_the_fit_recovers_a_known_function_of_unscaled_features():
    random = np.random.default_rng(0)
    described = random.normal([50, 0, -3], [10, 0.1, 1], (1200, 3))
    truth = 1 / (1 + np.exp(-np.abs(described[:, 0] - 50) / 10 - 10 * described[:, 1]))
    layers = fit(described[:1000], truth[:1000], random)
    assert np.abs(evaluate(layers, described[1000:])[0] - truth[1000:]).mean() < 0.01


def test_bare_alignments_are_learnt_without_the_searchs_scores():
    pairs = sample_pairs([EXAMPLE / "query.hhr"], np.random.default_rng(0))
    (search, posterior), (bare, _) = pairs["search"], pairs["bare"]
    assert len(search) == len(bare) == len(posterior) == 4 * PAIRS_PER_HIT
    assert bare.shape[1] < search.shape[1]
