import numpy as np
import pytest
from scipy.special import expit, softmax

from hhmodel.training.complex_weights import Question, fit_ligands, fit_states


@pytest.mark.parametrize("fit", [fit_states, fit_ligands])
def test_the_fit_recovers_the_weights_that_made_the_answers(fit):
    rng, weights = np.random.default_rng(0), np.array([1.5, -0.7])
    questions = []
    for features in rng.normal(size=(1500, 4, 2)):
        scores = features @ weights
        right = rng.multinomial(1, softmax(scores)) > 0 if fit is fit_states else rng.random(4) < expit(scores)
        questions.append(Question("", [{"a": a, "b": b} for a, b in features], right))
    assert list(fit(questions).values()) == pytest.approx(weights, abs=0.15)
