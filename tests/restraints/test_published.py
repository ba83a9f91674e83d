from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.interpolate import CubicSpline
from scipy.spatial.distance import cdist
from scipy.stats import norm

from hhmodel.chemistry import CA, CB, SLOTS, N, O
from hhmodel.data import EXAMPLE
from hhmodel.guide.evidence import gather_evidence
from hhmodel.inputs import read_candidates
from hhmodel.options import Options
from hhmodel.restraints.atom_pairs import CUTOFF, KINDS, choose_pairs, pair_kinds, template_terms
from hhmodel.restraints.curves import knot_distances
from hhmodel.restraints.mixtures import wells
from hhmodel.restraints.published import gaussian_curves, published_mixtures, sum_of_gaussians
from hhmodel.restraints.published_networks import MixtureNetwork
from hhmodel.restraints.runtime import run_network
from hhmodel.templates.selection import choose


@pytest.fixture(scope="module")
def evidence():
    options = Options(templates=(EXAMPLE / "templates",), hits=(1, 5))
    return gather_evidence(choose(read_candidates(EXAMPLE / "query.hhr", options), options))


@pytest.mark.parametrize("second_chain", [None, 40])
def test_pairs_are_those_of_modellers_rules(evidence, second_chain):
    length = 80
    chain = np.arange(length) >= (second_chain or length)
    part = {name: getattr(evidence, name)[:, :length] for name in ("xyz", "aligned")}
    piece = replace(evidence, types=evidence.types[:length], chain=chain.astype(int), **part)

    residue, slot = np.divmod(np.arange(length * SLOTS), SLOTS)
    apart = np.where(chain[residue] == chain[residue, None], abs(residue - residue[:, None]), 99)
    atoms = [
        np.where(a[:, None, None], x, np.nan).reshape(-1, 3) for x, a in zip(piece.xyz, piece.aligned, strict=True)
    ]
    d = np.fmin(*(cdist(each, each) for each in atoms))
    side = slot >= CB
    wanted = (apart >= 2) & np.outer(slot == CA, slot == CA) & (d < CUTOFF[0])
    wanted |= (apart >= 2) & np.outer(slot == N, slot == O) & (d < CUTOFF[1])
    wanted |= np.isin(apart, [1, 2]) & np.outer(side, ~side) & (d < CUTOFF[2])
    wanted |= (apart >= 2) & np.outer(side, side) & (d < CUTOFF[3])

    pairs = choose_pairs(piece)
    assert pairs.tolist() == np.argwhere(np.triu(wanted | wanted.T)).tolist()
    assert set(pair_kinds(pairs)) == {0, 1, 2, 3}


def test_pp_is_the_minimum_on_one_diagonal_and_else_the_product(evidence):
    index = np.arange(len(evidence.types))
    shifted = replace(
        evidence,
        position=np.tile(index + (index >= 52), (2, 1)),
        reliability=np.tile(np.where(index == 50, 0.5, 0.8), (2, 1)),
    )
    terms = template_terms(shifted, SLOTS * np.array([[48, 50], [50, 53]]) + CA)
    assert terms.reliability == pytest.approx([0.5, 0.5, 0.4, 0.4])


def test_only_aligned_templates_give_terms_and_they_carry_their_weights(evidence):
    aligned = evidence.aligned.copy()
    aligned[0, 50] = aligned[:, 60] = False
    atoms = SLOTS * np.array([[40, 43], [47, 50], [57, 60]]) + CA
    mixtures = published_mixtures(replace(evidence, aligned=aligned), atoms, None)
    assert mixtures.pair.tolist() == [0, 0, 1]
    assert mixtures.power == pytest.approx(evidence.weights[[0, 1, 1]])
    in_template = np.linalg.norm(evidence.xyz[1, 47, CA] - evidence.xyz[1, 50, CA])
    assert np.exp(wells(mixtures)[0][2]) == pytest.approx(in_template, abs=0.2)


@pytest.mark.parametrize("seed", range(5))
def test_signal_is_narrower_than_background_whatever_the_weights(seed):
    torch.manual_seed(seed)
    network = MixtureNetwork()
    for weight in network.parameters():
        torch.nn.init.normal_(weight, std=10**seed)
    w, _, sigma, _, sigma_bg = network(5 * torch.randn(1000, 3))
    assert ((sigma > 0) & (sigma < sigma_bg) & (w > 0) & (w < 1)).all()


@pytest.mark.parametrize(
    ("kind", "distance", "pp", "sim", "w", "sigma", "sigma_bg"),
    [
        ("ca_ca", 10, 0.98, 1.0, 0.86, 0.043, 0.26),
        ("ca_ca", 10, 0.9, 0.3, 0.70, 0.059, 0.30),
        ("ca_ca", 10, 0.5, 0.1, 0.37, 0.090, 0.38),
        ("ca_ca", 10, 0.1, 0.0, 0.16, 0.127, 0.45),
        ("n_o", 8, 0.9, 0.3, 0.71, 0.066, 0.35),
        ("sc_sc", 4.5, 0.9, 0.3, 0.64, 0.138, 0.39),
    ],
)
def test_shipped_networks_resemble_hhpreds(kind, distance, pp, sim, w, sigma, sigma_bg):
    """The expected values are outputs of the authors' networks, which were trained on other data."""
    found = run_network(None, f"mixture_{kind}", features=np.array([[np.log(distance), pp, sim]], np.float32))
    assert found["w"][0] == pytest.approx(w, abs=0.2)
    assert [found["sigma"][0], found["sigma_bg"][0]] == pytest.approx([sigma, sigma_bg], rel=0.4)


@pytest.mark.parametrize("kind", KINDS)
def test_an_identical_template_is_the_optimum(kind):
    distance = np.linspace(4, CUTOFF[KINDS.index(kind)], 5)
    features = np.c_[np.log(distance), np.tile([0.95, 1.6], (5, 1))].astype(np.float32)
    assert (abs(run_network(None, f"mixture_{kind}", features=features)["shift"]) * distance < 0.06).all()


def test_gaussian_curves_are_the_additive_rule():
    mean, sigma, share = np.array([[6, 9, 12], [0.5, 1.2, 0.7], [3, 1, 5]], np.float32)
    curves = sum_of_gaussians(np.zeros((3, 2), int), np.array([0, 0, 2]), mean, sigma, share)
    knots, values = (np.split(each, curves.offsets[1:-1]) for each in (knot_distances(curves), curves.values))
    d = np.linspace(4, 14, 200)
    density = 0.75 * norm.pdf(d, 6, 0.5) + 0.25 * norm.pdf(d, 9, 1.2)
    assert CubicSpline(knots[0], values[0])(d) == pytest.approx(-np.log(density), abs=0.05)
    assert not values[1].any()
    assert values[2] == pytest.approx(-norm.logpdf(knots[2], 12, 0.7), abs=1e-3)


@pytest.mark.parametrize("pairs", [[], [[60, 63]]])
def test_uncovered_pairs_are_flat_under_both_rules(evidence, pairs):
    nothing = replace(evidence, aligned=np.zeros_like(evidence.aligned))
    atoms = SLOTS * np.array(pairs, int).reshape(-1, 2) + CA
    assert len(published_mixtures(nothing, atoms, None).pair) == 0
    assert gaussian_curves(nothing, atoms, None).values.tolist() == [0] * 4 * len(pairs)
