import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from hhmodel.chemistry import CA, SLOTS
from hhmodel.data import EXAMPLE
from hhmodel.formats.structure import read_chain
from hhmodel.guide.evidence import gather_evidence
from hhmodel.inputs import read_candidates
from hhmodel.options import Options
from hhmodel.restraints import joint_inputs
from hhmodel.restraints.joint import predict, prepare
from hhmodel.restraints.joint_network import OUTPUTS, PAIR_INPUTS, RESIDUE_INPUTS, JointNetwork
from hhmodel.restraints.neighbours import close_pairs
from hhmodel.templates.selection import choose
from hhmodel.training.export import load_weights


@pytest.fixture(scope="module")
def problem():
    options = Options(templates=(EXAMPLE / "templates",))
    return choose(read_candidates(EXAMPLE / "query.hhr", options), options)


@pytest.fixture(scope="module")
def evidence(problem):
    return gather_evidence(problem)


@pytest.fixture(scope="module")
def prediction(evidence):
    return predict(evidence)


@pytest.fixture(scope="module")
def true_ca():
    return read_chain(EXAMPLE / "native.pdb.gz").xyz[:, CA]


def with_templates(problem, templates):
    return gather_evidence(replace(problem, templates=tuple(templates), weights=np.ones(len(templates))))


@pytest.mark.parametrize("seed", range(6))
def test_close_pairs_are_those_of_a_k_d_tree(seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(0, rng.choice([3, 20, 500]), (rng.choice([2, 60, 900]), 3))
    cutoff = 0.6 * points.std()
    expected = {pair for pair in cKDTree(points).query_pairs(cutoff) if 0 not in pair}
    points[0] = np.nan
    assert sorted(map(tuple, close_pairs(points, cutoff).tolist())) == sorted(expected)


def test_the_export_gives_what_pytorch_does(evidence, prediction):
    network = JointNetwork()
    load_weights(network, None, "joint")
    sketched, neighbours, atoms = prepare(evidence)
    inputs = joint_inputs.residue_inputs(evidence, sketched, neighbours)
    inputs |= joint_inputs.pair_inputs(evidence, sketched, atoms)
    with torch.no_grad():
        x = {name: torch.from_numpy(value) for name, value in inputs.items()}
        x |= zip(OUTPUTS, network(*map(x.get, RESIDUE_INPUTS)), strict=True)
        mixtures = network.distances(*map(x.get, PAIR_INPUTS)).numpy()
    np.testing.assert_allclose(mixtures[:, 1], prediction.mixtures.mu, atol=1e-3)
    assert (prediction.mixtures.sigma < prediction.mixtures.sigma_bg).all()


def test_distances_are_nearer_the_truth_than_any_one_templates(evidence, prediction, true_ca):
    rows = (prediction.mixtures.atoms % SLOTS == CA).all(1)
    i, j = prediction.mixtures.atoms[rows].T // SLOTS
    true = np.linalg.norm(true_ca[i] - true_ca[j], axis=1)
    theirs = np.linalg.norm(evidence.xyz[:, i, CA] - evidence.xyz[:, j, CA], axis=2)
    ours = np.median(np.abs(np.exp(prediction.mixtures.mu[rows]) - true))
    assert ours < np.nanmedian(np.abs(theirs - true), axis=1).min()


def test_neither_the_templates_order_nor_their_frames_matter(problem):
    def moved(template, seed):
        xyz = template.chain.xyz @ Rotation.random(random_state=seed).as_matrix() + 30
        return replace(template, chain=replace(template.chain, xyz=xyz.astype(np.float32)))

    atoms = SLOTS * np.c_[np.arange(20, 280), np.arange(25, 285)] + CA
    shuffled = [moved(template, seed) for seed, template in enumerate(problem.templates[::-1])]
    one, other = (
        predict(with_templates(problem, given), None, atoms).mixtures for given in (problem.templates, shuffled)
    )
    np.testing.assert_allclose(one.mu, other.mu, atol=0.01)


def test_pairs_that_no_template_aligns_get_no_term(problem):
    template = problem.templates[0]
    cut = replace(template, position=np.where(np.arange(len(template.position)) < 100, template.position, -1))
    atoms = SLOTS * np.array([[30, 40], [30, 200], [50, 45]]) + CA
    assert predict(with_templates(problem, [cut]), None, atoms).mixtures.pair.tolist() == [0, 2]


def test_a_predicted_templates_b_column_is_plddt(problem):
    """High values mean doubt in a crystal structure, and trust in a predicted one."""
    template = problem.templates[0]
    high = np.arange(len(template.chain.sequence)) % 40 < 20

    def width(predicted, values):
        chain = replace(template.chain, bfactor=values.astype(np.float32), predicted=predicted)
        m = predict(with_templates(problem, [replace(template, chain=chain)])).mixtures
        return np.median(m.sigma[high[template.position[m.atoms // SLOTS]].all(1)])

    assert width(False, np.where(high, 95, 40)) > width(False, np.where(high, 40, 95))
    assert width(True, np.where(high, 95, 40)) < width(True, np.where(high, 40, 95))


def column_means(problem):
    evidence = with_templates(problem, sorted(problem.templates, key=lambda template: template.hit.number))
    sketched, neighbours, _ = prepare(evidence)
    inputs = joint_inputs.residue_inputs(evidence, sketched, neighbours)
    atoms = SLOTS * np.c_[np.arange(300), np.arange(9, 309)] + [0, 3]
    inputs |= joint_inputs.pair_inputs(evidence, sketched, atoms)
    wide = ("query", "templates", "edges", "directions")
    return {name: np.mean(x.reshape(-1, x.shape[-1] if name in wide else 1), 0, float) for name, x in inputs.items()}


def test_inputs_are_those_that_networks_of_format_1_were_trained_on(problem):
    """Users' stored networks depend on them. To change one, add a format and keep computing these for the old."""
    recorded = json.loads(Path(__file__).with_name("format_1_inputs.json").read_text())
    found = column_means(problem)
    for name, means in recorded.items():
        np.testing.assert_allclose(found[name], means, rtol=2e-3, atol=2e-3, err_msg=name)
