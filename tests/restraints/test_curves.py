import numpy as np
import pytest
from scipy.interpolate import CubicSpline
from scipy.stats import norm

from hhmodel.restraints.curves import exact_energy, knot_distances, tabulate
from hhmodel.restraints.mixtures import log_odds, wells
from hhmodel.restraints.terms import Mixtures


def random_mixtures(seed, pairs, most_terms):
    rng = np.random.default_rng(seed)
    pair = np.repeat(np.arange(pairs), rng.integers(1, most_terms + 1, pairs))
    count = len(pair)
    mu = np.log(rng.uniform(2.5, 18, pairs))[pair] + rng.normal(0, 0.1, count)
    sigma = np.exp(rng.uniform(np.log(0.008), np.log(0.2), count))
    sigma_bg = sigma * rng.uniform(1.4, 8, count)
    w = 1 / (1 + np.exp(-rng.uniform(-3, 5, count)))
    power = rng.uniform(0.1, 1, count) if most_terms > 1 else np.ones(count)
    mu_bg = mu + sigma_bg * rng.normal(0.3, 0.5, count)
    return Mixtures(np.zeros((pairs, 2), int), pair, power, w, mu, sigma, mu_bg, sigma_bg)


def test_odds_are_the_mixture_over_its_background():
    m = random_mixtures(0, 50, 3)
    x = m.mu + m.sigma * np.linspace(-3, 3, len(m.mu))
    background = norm.pdf(x, m.mu_bg, m.sigma_bg)
    odds = (m.w * norm.pdf(x, m.mu, m.sigma) + (1 - m.w) * background) / background
    assert np.exp(log_odds(m, np.exp(x))) == pytest.approx(odds)
    centre, width, height = wells(m)
    assert (1 - m.w) * (1 + np.exp(height - ((x - centre) / width) ** 2 / 2)) == pytest.approx(odds)


@pytest.mark.parametrize("most_terms", [1, 3, 8])
def test_splines_follow_the_exact_energy_into_the_tails(most_terms):
    mixtures = random_mixtures(most_terms, 300, most_terms)
    curves = tabulate(mixtures)
    d = np.geomspace(1, 150, 1500)
    exact = np.array([exact_energy(mixtures, np.full(300, x)) for x in d]).T
    cuts = curves.offsets[1:-1]
    for knots, values, energy in zip(
        np.split(knot_distances(curves), cuts), np.split(curves.values, cuts), exact, strict=True
    ):
        spline = CubicSpline(knots, values, bc_type="clamped")
        assert np.abs(spline(d.clip(knots[0], knots[-1])) - energy).max() < 0.05


@pytest.mark.parametrize("pair", [[], [1]])
def test_a_pair_without_terms_is_flat(pair):
    values = np.outer([1, 0.8, 2, 0.05, 2, 0.3], np.ones(len(pair)))
    curves = tabulate(Mixtures(np.zeros((3, 2), int), np.array(pair, int), *values))
    first, middle, last = np.split(curves.values, curves.offsets[1:-1])
    assert first.tolist() == last.tolist() == [0] * 4
    assert middle.any() == bool(pair)
