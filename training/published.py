"""Fit the networks of the published method by maximum likelihood, on real alignments with their errors left in."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from hhmodel.chemistry import CA
from hhmodel.errors import InputError
from hhmodel.geometry.superposition import tm_fit
from hhmodel.guide.evidence import gather_evidence
from hhmodel.records import Problem, Template
from hhmodel.restraints.atom_pairs import CUTOFF, KINDS, REACH, choose_pairs, pair_distances, pair_kinds, template_terms
from hhmodel.restraints.published import MIXTURE_OUTPUTS, gaussian_features, mixture_features
from hhmodel.restraints.published_networks import GaussianNetwork, MixtureNetwork, TMScoreNetwork
from hhmodel.templates.tm_score import hit_features, trace
from hhmodel.training.examples import Example, Track, untracked, without_posteriors
from hhmodel.training.export import load_weights, save_network

NETWORKS = ("tm_score", *(f"mixture_{kind}" for kind in KINDS), "gaussian")
DRAWS = 6000  # examples that cases are drawn from; these networks have a few hundred weights at most
PAIRS_PER_KIND = 120  # in one draw
MOST_REPEATS = 4  # of one example among the draws
STEPS, BATCH = 4000, 2048
MIN_CASES = 100


@dataclass(frozen=True)
class Cases:
    features: np.ndarray  # (n, F) float32
    target: np.ndarray  # (n,) or (n, 2) float32


def as_users_give_them(templates: Iterable[Template], example: Example, rng: np.random.Generator) -> list[Template]:
    """The templates, at random without posteriors, without any score, and without resolutions."""
    templates, draw = list(templates), rng.random()
    if draw < 0.3:
        templates = [without_posteriors(template, example.query, scores=draw > 0.15) for template in templates]
    return [replace(t, chain=replace(t.chain, resolution=np.nan)) if rng.random() < 0.2 else t for t in templates]


def tm_cases(examples: Iterable[Example], rng: np.random.Generator) -> Cases:
    """Up to twelve templates of each example, with their true TM-scores over the query and over what they cover."""
    features, targets = [], []
    for example in examples:
        native = example.native[:, CA].astype(float)
        known = ~np.isnan(native[:, 0])
        rows = [*range(6), *(6 + rng.permutation(max(len(example.templates) - 6, 0))[:6])][: len(example.templates)]
        for template in as_users_give_them((example.templates[row] for row in rows), example, rng):
            covered = template.position >= 0
            if (shared := int(np.count_nonzero(known & covered))) >= 5:
                whole, part = (tm_fit(trace(template), native, size, False)[0] for size in (len(native), shared))
                features.append(hit_features(template.hit, len(native), template))
                targets.append([whole * covered.sum() / shared, part])  # what the native lacks is not an error
    return Cases(np.array(features, np.float32), np.array(targets, np.float32))


def draw_pairs(example: Example, atoms: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Some of the atom pairs (P, 2) of each kind, among those whose true distance is known."""
    atoms = atoms[pair_distances(example.native.reshape(-1, 3), atoms) > 0]
    kinds = pair_kinds(atoms)
    rows = [rng.permutation(np.flatnonzero(kinds == kind))[:PAIRS_PER_KIND] for kind in range(len(KINDS))]
    return atoms[np.concatenate(rows)]


def distance_cases(examples: Iterable[Example], rng: np.random.Generator) -> dict[str, Cases]:
    """The cases of each distance network, from one of each example's leading templates.

    A pair that is close in one template is also put to the others, so some draws go beyond the usual cut-offs.
    """
    columns = []
    for example in examples:
        row = rng.integers(min(len(example.templates), rng.choice([1, 4, 12])))
        templates = as_users_give_them([example.templates[row]], example, rng)
        evidence = gather_evidence(Problem(example.query, tuple(templates), np.ones(1), np.ones(1)))
        atoms = draw_pairs(example, choose_pairs(evidence, CUTOFF + (REACH - CUTOFF) * rng.random() ** 3), rng)
        terms = template_terms(evidence, atoms)
        true = pair_distances(example.native.reshape(-1, 3), atoms)[terms.pair]
        inputs = mixture_features(evidence, terms), gaussian_features(evidence, atoms, terms)
        columns.append((*inputs, terms.kind, terms.distance, true))
    mixture, gaussian, kinds, template_d, true_d = map(np.concatenate, zip(*columns, strict=True))
    cases = {
        f"mixture_{name}": Cases(mixture[kinds == kind], np.log(true_d / template_d)[kinds == kind])
        for kind, name in enumerate(KINDS)
    }
    return cases | {"gaussian": Cases(gaussian, true_d - template_d)}


def mixture_loss(outputs: Sequence[Tensor], target: Tensor) -> Tensor:
    w, shift, sigma, shift_bg, sigma_bg = outputs
    signal = torch.log(w / sigma) - ((target - shift) / sigma) ** 2 / 2
    background = torch.log((1 - w) / sigma_bg) - ((target - shift_bg) / sigma_bg) ** 2 / 2
    return -torch.logaddexp(signal, background).mean()


def gaussian_loss(sigma: Tensor, target: Tensor) -> Tensor:
    return (torch.log(sigma) + (target / sigma) ** 2 / 2).mean()


def tm_loss(outputs: Sequence[Tensor], target: Tensor) -> Tensor:
    return (torch.stack(list(outputs), dim=1) - target).square().mean()


def fit(module: nn.Module, loss: Callable[..., Tensor], cases: Cases, steps: int, rate: float, device: str) -> None:
    features, target = (torch.from_numpy(array).to(device) for array in (cases.features, cases.target))
    optimiser = torch.optim.Adam(module.to(device).parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=steps, pct_start=0.15)
    for _ in range(steps):
        rows = torch.randint(len(target), (BATCH,), device=device)
        optimiser.zero_grad()
        loss(module(features[rows]), target[rows]).backward()
        nn.utils.clip_grad_norm_(module.parameters(), 1.0)
        optimiser.step()
        schedule.step()


def train_network(
    name: str, cases: Cases, folder: Path, start_from: Path | None, steps: int, device: str = "cpu"
) -> None:
    """Fit one of NETWORKS and add it to the folder. Fine-tuning takes smaller steps, and with few cases none."""
    torch.manual_seed(0)
    module: nn.Module
    loss: Callable[..., Tensor]
    outputs: Sequence[str]
    if name == "tm_score":
        module, loss, outputs = TMScoreNetwork(), tm_loss, ("whole", "covered")
    elif name == "gaussian":
        module, loss, outputs = GaussianNetwork(), gaussian_loss, ("sigma",)
    else:
        module, loss, outputs = MixtureNetwork(), mixture_loss, MIXTURE_OUTPUTS
    if start_from:
        load_weights(module, start_from, name)
    if len(cases.target) >= MIN_CASES:
        fit(module, loss, cases, steps, 0.001 if start_from else 0.02, device)
    elif not start_from:
        raise InputError(f"only {len(cases.target)} cases for the {name} network; add data, or fine-tune instead")
    example = {"features": torch.zeros(2, cases.features.shape[1])}
    save_network(module, example, {"features": {0: "cases"}}, outputs, folder, name)


def train_published(
    examples: Sequence[Example],
    folder: Path,
    start_from: Path | None = None,
    names: Sequence[str] = NETWORKS,
    steps: int = STEPS,
    device: str = "cpu",
    track: Track = untracked,
) -> None:
    """Train these networks, or fine-tune those in `start_from`. Each is saved in the folder as soon as it is done."""
    rng = np.random.default_rng(0)
    repeated = np.tile(rng.permutation(len(examples)), MOST_REPEATS)
    drawn = [examples[row] for row in repeated[:DRAWS]]
    cases = {"tm_score": tm_cases(track(drawn, "Measuring TM-scores"), rng)}
    cases |= distance_cases(track(drawn, "Measuring distances"), rng)
    for name in track(names, "Fitting the published networks"):
        train_network(name, cases[name], folder, start_from, steps, device)
