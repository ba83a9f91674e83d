"""Fit the assessor to models that were built for the training searches, as users might have asked for them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from hhmodel import pipeline
from hhmodel.assessment.ranking import survey
from hhmodel.chemistry import CA
from hhmodel.geometry.lddt import ca_lddt
from hhmodel.geometry.superposition import SHORTEST_SCALE, tm_fit
from hhmodel.guide import make_guide
from hhmodel.options import Options
from hhmodel.records import Candidates, Problem
from hhmodel.restraints.assessor_network import INPUTS, OUTPUTS, Assessor
from hhmodel.training.examples import Example, Track, untracked
from hhmodel.training.export import load_weights, save_network
from hhmodel.training.parts import made_in_parts
from hhmodel.training.variations import varied_problem

Case = dict[str, np.ndarray]  # the inputs, and the true OUTPUTS: NaN where the native lacks the residue
AS_SEARCHED = 0.4  # share of the problems that are a search with the default options
ODD = 3.5  # for the others, how much more often than the joint network the assessor meets the rare kinds
CASES_PER_STEP = 6
FROM_SCRATCH, FINE_TUNING = (18, 4e-3), (6, 1e-3)  # epochs and learning rate


def problem_for(example: Example, strangers: list[Example], rng: np.random.Generator) -> Problem:
    if rng.random() > AS_SEARCHED:
        return varied_problem(example, strangers, rng, ODD)
    templates = {id(template.hit): template for template in example.templates}
    hits = tuple(template.hit for template in example.templates)
    candidates = Candidates(example.query, hits, lambda hit: templates[id(hit)], profile_hits=example.profile_hits)
    return pipeline.choose(candidates, Options())


def make_case(problem: Problem, native: np.ndarray, networks: Path | None, rng: np.random.Generator) -> Case:
    """Build the model, and compare it with the native (L, 14, 3). A few follow the other restraint rules."""
    options = Options(networks=networks)
    options = replace(options, restraints=rng.choice(["joint", "mixture", "gaussian"], p=[0.95, 0.04, 0.01]))
    guide = make_guide(problem, options)
    xyz = pipeline.build_models(problem, guide, options)[0].xyz
    ca, true = np.ascontiguousarray(xyz[:, CA]), native[:, CA].astype(float)
    scale = max(len(ca), SHORTEST_SCALE)
    _, rotation, shift = tm_fit(ca, true, scale, True)
    d0 = 1.24 * (scale - 15) ** (1 / 3) - 1.8  # as Zhang and Skolnick (2004) define the TM-score
    closeness = 1 / (1 + np.square(ca @ rotation.T + shift - true).sum(1) / d0**2)
    lddt = np.where(np.isnan(closeness), np.nan, ca_lddt(ca, true))
    return survey(xyz, guide).inputs | {"lddt": lddt.astype(np.float32), "closeness": closeness.astype(np.float32)}


def make_cases(
    examples: Sequence[Example], count: int, networks: Path | None, scratch: Path, track: Track = untracked
) -> list[Case]:
    """This many cases. They are kept in `scratch` as they are made, so that a second call goes on from there."""
    order = np.resize(np.random.default_rng(0).permutation(len(examples)), count)

    def make(number: int, rng: np.random.Generator) -> Case:
        example, strangers = examples[order[number]], [examples[row] for row in rng.integers(len(examples), size=2)]
        return make_case(problem_for(example, strangers, rng), example.native, networks, rng)

    return made_in_parts(make, count, scratch, track, "Building models to assess")


def loss(network: Assessor, case: dict[str, Tensor]) -> Tensor:
    """Squared errors, so that a prediction is the mean of what may be true: of each residue, and of the whole."""
    known, total = ~case["lddt"].isnan(), torch.zeros(())
    for name, value, weight in zip(OUTPUTS, network(*map(case.get, INPUTS)), (1, 0.1), strict=True):
        error = (value - case[name])[known]
        total = total + weight * (error.square().mean() + 0.5 * error.mean().square())
    return total


def train_assessor(
    cases: Sequence[Case], folder: Path, fine_tune: bool = False, progress: Callable[[float], None] = lambda share: None
) -> Assessor:
    """Fit a new assessor, or fine-tune the folder's, and save it there."""
    torch.manual_seed(0)
    tensors = [{name: torch.from_numpy(value) for name, value in case.items()} for case in cases]
    network, rng = Assessor(cases[0]["features"].shape[1]), np.random.default_rng(0)
    epochs, rate = FINE_TUNING if fine_tune else FROM_SCRATCH
    if fine_tune:
        load_weights(network, folder, "assessor")
    order = np.concatenate([rng.permutation(len(cases)) for _ in range(epochs)])
    steps = np.array_split(order, max(len(order) // CASES_PER_STEP, 1))
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.15, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=len(steps), pct_start=0.1)
    for done, rows in enumerate(steps, 1):
        optimiser.zero_grad()
        torch.stack([loss(network, tensors[row]) for row in rows]).mean().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 0.1, foreach=True)
        optimiser.step()
        schedule.step()
        progress(done / len(steps))
    axes = dict.fromkeys(INPUTS, {0: "residues"})  # noqa: RUF024
    save_network(network, {name: tensors[0][name] for name in INPUTS}, axes, OUTPUTS, folder, "assessor")
    return network
