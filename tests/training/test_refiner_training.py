from collections import deque
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch

from hhmodel.backends.native.refiner import FOLDER, STATE
from hhmodel.backends.native.scene import describe, set_up
from hhmodel.chemistry import CA, residue_types
from hhmodel.data import EXAMPLE
from hhmodel.formats.structure import read_chain
from hhmodel.inputs import read_candidates
from hhmodel.options import Options
from hhmodel.restraints.runtime import run_network
from hhmodel.training import refiner, refiner_cases, refiner_fitting
from hhmodel.training.examples import Example
from hhmodel.training.refiner_network import INPUTS, OUTPUTS, Refiner


@pytest.fixture(scope="module")
def material():
    native = read_chain(EXAMPLE / "native.pdb.gz")
    found = read_candidates(EXAMPLE / "query.hhr", Options(templates=(EXAMPLE / "templates",)))
    example = Example(found.query, (found.load(found.hits[0]),), native.xyz, found.profile_hits, "example")
    chain = refiner_cases.known_chain(native.xyz, residue_types(native.sequence))
    return refiner_fitting.Material([chain], [chain], [], [refiner.make_draft(example, np.random.default_rng(0))])


def test_a_draft_lies_on_its_answers_in_any_frame(material):
    (draft,), (chain,) = material.drafts, material.whole
    assert np.median(np.linalg.norm(draft.backbone[:, CA] - draft.answers.places[:, CA], axis=1)) < 1
    turned = chain.xyz[..., [1, 2, 0]] + 40
    again = refiner_cases.draft_answers(draft.backbone, turned, draft.types)
    np.testing.assert_allclose(again.places, draft.answers.places, atol=1e-3)


def test_training_lowers_the_loss_and_can_be_taken_up(material, tmp_path):
    trainer = refiner_fitting.Trainer(replace(material, drafts=material.drafts * 2))
    trainer.round_loss, trainer.steps = refiner_fitting._round_loss, 20  # not compiled, and well into the warm-up
    cases = refiner_fitting.draw_batch(material, deque(), np.random.default_rng(1))
    assert sum(len(case.scene.active) for case in cases) == refiner_fitting.BATCH

    def loss(network):
        with torch.no_grad():
            return float(refiner_fitting.run_batch(network, cases)[0])

    before = loss(trainer.network)
    for _ in range(4):
        trainer.step(0)
    assert trainer.result() is trainer.network
    trainer.steps = 39
    trainer.step(0.5)
    averaged = loss(trainer.network)
    trainer.step(0.5)
    trainer.save(tmp_path / "checkpoint")
    resumed = refiner_fitting.Trainer(material, seed=1)
    resumed.load(tmp_path / "checkpoint")
    assert resumed.steps == 41
    assert loss(resumed.network) == loss(trainer.network) < before
    assert loss(resumed.result()) == averaged != loss(resumed.network)


def test_the_graphs_that_ship_are_the_weights_that_ship(material):
    network = Refiner().eval()
    network.load_state_dict(safetensors.torch.load_file(refiner.WEIGHTS))
    scene, hints, _ = refiner_cases.draft_case(material.drafts[0], np.random.default_rng(0))
    arrays = describe(scene, set_up(scene))._asdict() | hints._asdict() | {"types": scene.types}
    arrays["state"] = np.zeros((len(scene.types), STATE), np.float32)
    for number, each in enumerate(network.rounds):
        ran = run_network(FOLDER, f"round{number}", **arrays)
        for name, value in zip(OUTPUTS, each(*(torch.from_numpy(arrays[name]) for name in INPUTS)), strict=True):
            np.testing.assert_allclose(ran[name], value.detach(), rtol=1e-3, atol=1e-3)
        arrays["state"] = ran["next_state"]
