import numpy as np
import pytest

from hhmodel.restraints.selection import Greed, coverage_gain, greedy_order


def random_hits(rng, count=30, length=120):
    start = rng.integers(0, length - 10, (count, 1))
    aligned = (np.arange(length) >= start) & (np.arange(length) < start + rng.integers(10, length, (count, 1)))
    return rng.uniform(size=(count, 1)) * rng.uniform(0.5, 1, aligned.shape) * aligned, aligned


def test_gain_is_equation_14():
    gain = coverage_gain(np.array([0.9, 0.5, 0.0]), np.array([1, 1, 0]), np.array([0.0, 0.5, 0.8]), Greed(2, 0.95, 8))
    assert gain == pytest.approx(np.exp(1.8) - 0.95 + 0.05)


@pytest.mark.parametrize("seed", range(10))
def test_asking_late_chooses_what_knowing_everything_would(seed):
    rng = np.random.default_rng(seed)
    quality, aligned = random_hits(rng)
    observed = rng.uniform(size=quality.shape) < rng.uniform(0.5, 1.2, (len(quality), 1))
    greed, asked = Greed(1, 0.9, 6), set()

    expected = [0]
    while len(expected) < greed.limit:
        gain = coverage_gain(quality * observed, aligned, (quality * observed)[expected].max(axis=0), greed)
        gain[[*expected, 5]] = 0
        if gain.max() <= 0:
            break
        expected.append(gain.argmax())

    def ask(row, accepted):
        asked.add(row)
        return None if row == 5 else observed[row]

    assert greedy_order(quality, aligned, 0, greed, ask) == expected
    assert len(asked) < len(quality) * 2 / 3


def test_an_equally_good_template_needs_beta_below_one():
    quality, aligned = np.full((2, 50), 0.9), np.ones((2, 50), bool)
    assert greedy_order(quality, aligned, 0, Greed(0.95, 1, 8), lambda row, _: aligned[row]) == [0]
    assert greedy_order(quality, aligned, 0, Greed(1, 0.95, 8), lambda row, _: aligned[row]) == [0, 1]
