import numpy as np
import pytest

from hhmodel.backends.mtmg.potential import STEP
from hhmodel.training.potential import derive, walk_density


def test_the_reference_is_the_distribution_of_a_simulated_walk():
    steps = np.random.default_rng(0).normal(size=(200_000, 6, 3)) * 3.8 / np.sqrt(3)
    density = walk_density(np.array([6]), 3.8**2)[0]
    knots = np.rint(np.linalg.norm(steps.sum(1), axis=1) / STEP).astype(int)
    assert np.bincount(knots)[: len(density)] / len(knots) / STEP == pytest.approx(density, abs=0.005)


def test_random_walks_have_no_potential_but_a_planted_contact_has(monkeypatch):
    monkeypatch.setattr("hhmodel.training.potential.BREAK", np.inf)  # the reference's steps are longer than a bond
    walks = np.cumsum(np.random.default_rng(0).normal(size=(3000, 100, 3)) * np.sqrt(60 / 3), axis=1)
    types = np.zeros(100, int)
    types[[10, 80]] = 1, 2
    walks[:, 80] = walks[:, 10] + [6.0, 0, 0]
    far = derive((types, walk) for walk in walks)[-1]
    assert far[1, 2, int(6 / STEP)] == far[2, 1, int(6 / STEP)] < -5
    assert far[0, 0, int(6 / STEP) :] == pytest.approx(0, abs=0.08)
