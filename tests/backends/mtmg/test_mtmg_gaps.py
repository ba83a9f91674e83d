import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from scipy.spatial.transform import Rotation

from hhmodel.backends.mtmg.annealing import count_clashes
from hhmodel.backends.mtmg.domains import join_domains, rotation_about
from hhmodel.backends.mtmg.gaps import fill_gaps, open_faults, window


def bonds(ca):
    return np.linalg.norm(np.diff(ca, axis=0), axis=1)


def test_the_window_of_the_papers_example():
    assert window(8.2, 3) == pytest.approx((4.1, 11.4))


@pytest.mark.parametrize("seed", range(5))
def test_gaps_and_ends_are_filled_without_a_break(native_ca, seed):
    ca = native_ca.copy()
    ca[:15] = ca[84:92] = ca[200:201] = ca[300:] = np.nan
    filled = fill_gaps(ca, np.zeros(316, int), np.random.default_rng(seed))
    placed = ~np.isnan(ca)
    assert np.array_equal(filled[placed], ca[placed])
    assert bonds(filled).max() <= 4.5
    assert count_clashes(filled) <= count_clashes(native_ca) + 1


def test_a_chain_without_any_template_is_a_coil_beside_the_others(native_ca):
    ca = np.vstack([native_ca[:50], np.full((30, 3), np.nan)])
    filled = fill_gaps(ca, np.repeat([0, 1], [50, 30]), np.random.default_rng(0))
    assert bonds(filled[50:]) == pytest.approx(3.8)
    assert count_clashes(filled) == 0


@pytest.mark.parametrize("seed", range(8))
def test_a_deletion_is_opened_until_it_can_close(native_ca, seed):
    rng = np.random.default_rng(seed)
    start = rng.integers(20, 280)
    ca = np.delete(native_ca, np.s_[start : start + 6], 0)
    chain = np.zeros(len(ca), int)
    opened = open_faults(ca, np.zeros(len(ca)), chain)
    assert 0 < np.isnan(opened[:, 0]).sum() < 16
    assert bonds(fill_gaps(opened, chain, rng)).max() <= 4.5


def test_the_step_from_one_chain_to_the_next_is_no_break(native_ca):
    ca = np.vstack([native_ca[:40], native_ca[100:130]])
    assert np.array_equal(open_faults(ca, np.zeros(70), np.repeat([0, 1], [40, 30])), ca)


def test_rodrigues_formula():
    axis = np.array([2, -1, 2]) / 3
    assert rotation_about(axis, 0.7) == pytest.approx(Rotation.from_rotvec(0.7 * axis).as_matrix())


@pytest.mark.parametrize("linker", [0, 1, 6])
@pytest.mark.parametrize("leader", [0, 1, 2])
def test_domains_that_lie_on_each_other_are_joined_rigidly_and_apart(native_ca, linker, leader):
    part, gap = native_ca[:130], np.full((linker, 3), np.nan)
    ids = np.roll([0, 1, 2], leader)
    domain = np.repeat([ids[0], -1, ids[1], -1, ids[2]], [130, linker, 130, linker, 130])
    chain, rng = np.zeros(len(domain), int), np.random.default_rng(linker)
    joined = join_domains(np.vstack([part, gap, part, gap, part]), domain, chain, rng)
    for index in range(3):
        assert pdist(joined[domain == index][6:-6]) == pytest.approx(pdist(part[6:-6]))  # the ends may be unwound
    filled = fill_gaps(joined, chain, rng)
    assert bonds(filled).max() <= 4.5
    assert count_clashes(filled) <= 3 * count_clashes(part)  # each part has one cis peptide


def test_unconnected_chains_are_set_side_by_side(native_ca):
    chain = np.repeat([0, 1], 316)
    joined = join_domains(np.vstack([native_ca, native_ca]), chain, chain, np.random.default_rng(0))
    assert cdist(joined[:316], joined[316:]).min() > 8
