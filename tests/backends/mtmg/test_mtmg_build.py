import json
from dataclasses import replace

import numpy as np
import pytest

import hhmodel
from hhmodel.backends.mtmg.peptides import with_peptides
from hhmodel.chemistry import CA, HAS_ATOM, SLOTS, C, N, residue_types
from hhmodel.data import EXAMPLE
from hhmodel.geometry.superposition import fit, tm_fit
from hhmodel.pipeline import model_candidates
from hhmodel.restraints.neighbours import close_pairs


def assert_sound(model):
    """Whole, connected, and without two atoms of distant residues closer than any real contact."""
    assert np.array_equal(np.isfinite(model.xyz[..., 0]), HAS_ATOM[residue_types(model.query.sequence)])
    joined = np.diff(model.query.chain) == 0
    assert np.linalg.norm(model.xyz[:-1, C] - model.xyz[1:, N], axis=1)[joined] == pytest.approx(1.33, abs=0.1)
    first, second = close_pairs(model.xyz.reshape(-1, 3), 2.3).T // SLOTS
    assert (second - first < 2).all()


def from_pieces(candidates, options, *templates):
    hits = tuple(template.hit for template in templates)
    given = replace(
        candidates, hits=hits, load=lambda hit: templates[hit.number - 1], profile_hits=(), user_chosen=True
    )
    return model_candidates(given, options, "pieces").model


def rmsd(a, b):
    rotation, shift = fit(np.ascontiguousarray(a), np.ascontiguousarray(b), np.ones(len(a)))
    return np.sqrt(np.square(a @ rotation.T + shift - b).sum(1).mean())


@pytest.fixture(scope="module")
def result():
    return hhmodel.build(EXAMPLE / "query.hhr", EXAMPLE / "templates", backend="mtmg", models=2)


def test_the_example_is_sound_and_near_its_native(result, native_ca):
    assert_sound(result.model)
    assert tm_fit(result.model.xyz[:, CA].copy(), native_ca, 316, True)[0] > 0.93


def test_the_report_holds_weights_spread_and_annealing(result):
    model = json.loads(json.dumps(result.report, allow_nan=False))["models"][0]
    assert len(model["template_weights"]) == len(result.report["templates"]) == 6
    assert len(model["spread"]) == 316
    assert model["annealing"][-1]["energy"] < model["annealing"][0]["energy"]


def test_a_seed_gives_one_model_and_another_seed_another(result):
    again = hhmodel.build(EXAMPLE / "query.hhr", EXAMPLE / "templates", backend="mtmg", seed=1).model
    same = {model.seed: np.array_equal(model.xyz, again.xyz, equal_nan=True) for model in result.models}
    assert same == {0: False, 1: True}


def test_a_chain_modelled_on_itself_comes_back(candidates, options, piece, native_ca):
    assert rmsd(from_pieces(candidates, options, piece(0, 316)).xyz[:, CA], native_ca) < 0.3


@pytest.mark.parametrize("linker", [0, 5])
def test_two_domains_that_share_no_residue_are_connected_and_free_of_clashes(
    candidates, options, piece, native_ca, linker
):
    model = from_pieces(candidates, options, piece(0, 146), piece(146 + linker, 316, 2))
    assert_sound(model)
    for domain in np.s_[:138], np.s_[159:]:
        assert rmsd(model.xyz[domain, CA], native_ca[domain]) < 0.5


def test_peptides_from_templates_in_any_frame_give_the_backbone_back(piece, native, native_ca):
    templates = [piece(0, 200), piece(150, 300, 2)]
    share = np.array([template.position >= 0 for template in templates]) * np.random.default_rng(0).random((2, 316))
    xyz = with_peptides(native_ca, templates, share)
    assert xyz[:300, :4] == pytest.approx(native.xyz[:300, :4], abs=0.001)
    assert np.isnan(xyz[300:, [N, C]]).all()
