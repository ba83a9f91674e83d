from dataclasses import replace

import numpy as np
import pytest

from hhmodel.backends.mtmg.cloud import point_cloud
from hhmodel.backends.mtmg.recipe import PUBLISHED, TUNED
from hhmodel.backends.mtmg.templates import adds_coverage, consistent_traces, template_weights, weight_terms
from hhmodel.records import Query


def test_the_five_terms_of_a_worked_example(piece, native):
    # The query AAWW... against AWWA: BLOSUM62 gives 4, -3, 11 and -3.
    query = Query("q", "AAWW" + "G" * 312, np.zeros(316, int), np.arange(316))
    template = replace(piece(0, 4), chain=replace(native, sequence="AWWA" + "G" * 312))
    template = replace(template, hit=replace(template.hit, evalue=2.0))
    similarity = (5 + 12 + 2 * np.exp(-3)) / 12 / 4
    assert weight_terms(query, [template])[0] == pytest.approx([0, 4 / 316, 0.5, similarity, np.exp(-2)])


def test_weights_are_the_sum_of_the_terms_as_published(candidates, templates):
    terms = weight_terms(candidates.query, templates)
    assert ((terms > 0) & (terms <= 1)).all()
    assert template_weights(candidates.query, templates, PUBLISHED) == pytest.approx(terms.sum(1) / terms.sum(1).max())


def test_the_query_itself_outweighs_all_its_homologues(candidates, templates, piece):
    weights = template_weights(candidates.query, [*templates, piece(0, 316)], TUNED)
    assert weights[-1] == 1
    assert weights[:-1].sum() < 0.02


@pytest.mark.parametrize("recipe", [PUBLISHED, TUNED])
def test_an_inconsistent_template_serves_only_for_a_long_uncovered_stretch(candidates, piece, recipe):
    given = [piece(0, 200), piece(50, 205, 2, noise=0.3), piece(0, 214, 3, noise=8), piece(100, 215, 4, noise=8)]
    used = ~np.isnan(consistent_traces(candidates.query, given, recipe)[..., 0])
    assert [np.flatnonzero(row).tolist() for row in used] == [[*range(200)], [*range(50, 205)], [], [*range(205, 215)]]


def test_each_domain_has_its_own_selection(candidates, piece):
    given = [piece(0, 150), piece(150, 316, 2), piece(160, 316, 3, noise=0.3), piece(160, 316, 4, noise=8)]
    used = ~np.isnan(consistent_traces(candidates.query, given, TUNED)[..., 0])
    assert used.sum(1).tolist() == [150, 166, 156, 0]


def test_a_short_chain_is_worth_a_template():
    chain = np.repeat([0, 1], [20, 5])
    assert adds_coverage(chain == 1, chain == 0, chain)
    assert not adds_coverage(chain == 1, chain == 0, 0 * chain)


def test_centre_and_spread_follow_equations_1_and_2(native_ca):
    ca = np.array([native_ca] * 3)
    ca[1, 7] += [4, 0, 0]
    ca[2, 7] = ca[:, 9] = np.nan
    cloud = point_cloud(ca, np.array([[3.0], [1.0], [5.0]]), np.inf)
    assert cloud.centre[7] - native_ca[7] == pytest.approx([1, 0, 0], abs=0.01)
    assert cloud.spread[7] == pytest.approx((3 * 1 + 1 * 3) / 4, abs=0.02)
    assert np.isnan(cloud.spread[9])
    assert cloud.domain[8:11].tolist() == [0, -1, 0]


def test_an_outlier_hardly_moves_the_tuned_centre(native_ca):
    ca = np.array([native_ca] * 3)
    ca[2, 7] += [12, 0, 0]
    assert np.linalg.norm(point_cloud(ca, np.ones((3, 1)), TUNED.outlier).centre[7] - native_ca[7]) < 0.3
