import numpy as np
import pytest
from scipy.spatial.distance import cdist

from hhmodel.backends.mtmg.annealing import cool, count_clashes, resample
from hhmodel.backends.mtmg.grid import clashes_at, make_grid, move
from hhmodel.backends.mtmg.potential import STEP, energy, energy_table
from hhmodel.backends.mtmg.recipe import PUBLISHED, TUNED
from hhmodel.backends.mtmg.sampler import sample
from hhmodel.chemistry import AMINO_ACIDS, residue_types
from hhmodel.geometry.superposition import tm_fit
from hhmodel.templates.tm_score import trace


@pytest.mark.parametrize("n", [1, 3, 300])
def test_the_grid_counts_what_all_distances_count(n):
    rng = np.random.default_rng(n)
    scale = 2 * n ** (1 / 3)
    ca = rng.normal(size=(n, 3)) * scale
    ca[::4] = np.nan
    grid = make_grid(ca)
    for i in rng.integers(n, size=300).tolist():
        p = tuple(rng.normal(size=3) * scale)
        assert clashes_at(grid, ca, i, p) == np.count_nonzero(cdist([p], np.delete(ca, i, 0)) < 3.5)
        move(grid, ca, i, p)


def test_energy_is_the_table_summed_over_all_pairs(native, native_ca):
    ca, types, chain = native_ca[:60], residue_types(native.sequence[:60]), np.repeat([0, 1], 30)
    table, d = energy_table(), cdist(ca, ca)
    knots = STEP * np.arange(table.shape[-1])
    expected = sum(
        np.interp(d[i, j], knots, table[min(j - i, 5) - 1 if chain[i] == chain[j] else 4, types[i], types[j]])
        for i, j in zip(*np.triu_indices(60, 1), strict=True)
    )
    assert energy(ca, types, chain) == pytest.approx(expected, abs=0.01)


def test_the_table_knows_hydrophobic_contacts_and_cis_prolines():
    table = energy_table()
    ala, ile, glu, pro = (AMINO_ACIDS.index(letter) for letter in "AIEP")
    assert table[4, ile, ile, int(6 / STEP)] < 0 < table[4, glu, glu, int(6 / STEP)]
    assert table[0, ala, pro, int(3 / STEP)] < table[0, pro, ala, int(3 / STEP)] - 2


def test_the_native_ranks_below_its_resampled_copies(native, native_ca):
    types, chain = residue_types(native.sequence), np.zeros(316, np.int64)
    for seed in range(5):
        copy = resample(native_ca, native_ca, np.ones(316), types, chain, PUBLISHED, np.random.default_rng(seed))
        assert energy(copy, types, chain) > energy(native_ca, types, chain)


@pytest.mark.parametrize("recipe", [PUBLISHED, TUNED])
def test_resampling_moves_only_unfixed_residues_and_keeps_the_rules(native, native_ca, recipe):
    ca, types, chain = native_ca[:100], residue_types(native.sequence[:100]), np.zeros(100, np.int64)
    centre, spread = ca + np.random.default_rng(1).normal(size=ca.shape) * 0.3, np.repeat([0.5, 1.0], 50)
    new = resample(ca, centre, spread, types, chain, recipe, np.random.default_rng(0))
    moved = (new != ca).any(1)
    assert not moved[:50].any()
    assert moved[50:].mean() > 0.3
    assert count_clashes(new) == 0
    assert np.linalg.norm(np.diff(new, axis=0), axis=1).max() <= 4.5


def test_the_spread_is_the_variance_of_a_published_draw():
    centre, apart = np.outer(np.arange(2000), [100.0, 0, 0]), np.arange(2000)
    new = resample(centre, centre, np.full(2000, 4.0), 0 * apart, apart, PUBLISHED, np.random.default_rng(0))
    assert (new - centre).var() == pytest.approx(4, rel=0.06)


def test_acceptance_and_cooling():
    assert cool(20.0, -5.0, 40) == (True, 19.0)
    assert cool(20.0, 13.0, 40) == (True, pytest.approx(20 - 0.2 * 13 * 2))  # 20 ln 2 is 13.9
    assert cool(20.0, 14.0, 40) == (False, pytest.approx(20 - 0.2 * 14 * 2))
    assert cool(20.0, 1e6, 40) == (False, 0.0)


def test_on_the_example_annealing_lowers_energy_and_clashes_and_beats_the_first_hit(candidates, templates, native_ca):
    sampled = sample(candidates.query, templates, TUNED, np.random.default_rng(0))
    first, last = sampled.steps[0], sampled.steps[-1]
    assert last.energy < first.energy
    assert last.clashes < first.clashes
    assert tm_fit(sampled.ca, native_ca, 316, True)[0] > tm_fit(trace(templates[0]), native_ca, 316, True)[0]


def test_a_single_template_is_copied(candidates, piece):
    template = piece(0, 316)
    sampled = sample(candidates.query, [template], TUNED, np.random.default_rng(0))
    assert sampled.ca == pytest.approx(trace(template))
    assert len(sampled.steps) == 1
