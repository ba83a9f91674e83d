"""One step of the refiner's training: a batch of exercises, their loss, and the optimisers."""

import io
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.optim.swa_utils import AveragedModel

from hhmodel.backends.native.refiner import STATE, Hints
from hhmodel.backends.native.scene import CHI_BINS, DRAFTED, KINDS, LOOSE, advance, describe, join_scenes, set_up
from hhmodel.chemistry import CA, O
from hhmodel.files import write_atomically
from hhmodel.training.optimising import BFLOAT16, Muon
from hhmodel.training.refiner_cases import Answers, Case, Draft, Known, again, draft_case, loop_case, packing_case
from hhmodel.training.refiner_network import INPUTS, Refiner, Round

BATCH = 1024  # residues that the network runs on; always the same, so that a round is compiled once
_FOR_LOOPS, _FOR_PACKING = 150, 130  # of them at least
LEARNING_RATE = 2.5e-3
# The last weights have learned the drafts by heart. On held-out ones, the mean over the run gains a fifth more.
_AVERAGED_FROM, _AVERAGED_EVERY = 0.3, 20  # share of the run, and steps
_ROUND_WEIGHTS = (0.2, 0.25, 0.3, 0.4, 0.6, 1.25)  # each round has its own loss, and the last counts most
_CHI_WEIGHTS = torch.tensor([1.0, 0.5, 0.25, 0.15])  # the outer angles move fewer atoms, and are less well resolved
FIGURES = ("loop Å", "draft Å", "χ1 packed", "χ1 drafted")


@dataclass(frozen=True)
class Material:
    """What the exercises are drawn from."""

    whole: Sequence[Known]  # chains with side chains
    sharp: Sequence[Known]  # those of them that are well resolved
    bare: Sequence[Known]  # backbones
    drafts: Sequence[Draft]


def _draw(chains: Sequence[Known], rng: np.random.Generator) -> Known:
    """A chain, the likelier the longer it is."""
    while len((chain := chains[int(rng.integers(len(chains)))]).types) < 300 * rng.random():
        pass
    return chain


def draw_batch(material: Material, replays: deque[Case], rng: np.random.Generator) -> list[Case]:
    """Cases with BATCH active residues in all: about two thirds drafted, and the rest to pack and in loops."""
    cases, room = [], BATCH
    for draft in (material.drafts[row] for row in rng.integers(len(material.drafts), size=7).tolist()):
        if len(draft.types) <= room - _FOR_LOOPS - _FOR_PACKING:
            cases.append(draft_case(draft, rng))
            room -= len(draft.types)
    while room > _FOR_LOOPS + 60:
        cases.append(packing_case(material.sharp[int(rng.integers(len(material.sharp)))], room - _FOR_LOOPS, rng))
        room -= len(cases[-1].hints.facts)
    while room:
        if len(replays) > 1500 and len(replays[0].hints.facts) <= room:
            case: Case | None = replays.popleft()
        else:
            case = loop_case(
                _draw(material.bare if material.bare and rng.random() < 0.3 else material.whole, rng), room, rng
            )
        if case:
            cases.append(case)
            room -= len(case.hints.facts)
    return cases


def _round_loss(network: Round, x: dict[str, Tensor], state: Tensor) -> tuple[Tensor, ...]:
    """A round's loss, the next state, the places and χ logits that it predicts, and each residue's errors."""
    with torch.autocast("cpu", torch.bfloat16, BFLOAT16):
        out = network(state, *(x[name] for name in INPUTS[1:]))
    state, moves, log_errors, chi, basin_logits, centres, sharpness, cis = out
    loose, drafted = x["geometry"][:, LOOSE], x["geometry"][:, DRAFTED]
    places = x["now"] + (moves[..., None] * x["axes"][:, None]).sum(2)
    off = ((places - x["places"]).square().sum(-1) + 0.01).sqrt()
    # A loop is judged by its RMSD, a model by how many residues are nearly right.
    loss = x["placed"] * (4 * loose * (off + 0.3).sqrt().mean(1) + 4 * drafted * (off + 0.7).log().mean(1))
    moving = x["placed"] * (loose + drafted)
    error = off[:, CA].detach()
    loss += (
        0.15 * moving * (error * (-log_errors[:, 0]).exp() + log_errors[:, 0] + (log_errors[:, 1] - error.log()) ** 2)
    )

    theirs = torch.where(x["senders"][..., None] >= KINDS, places[:, CA][(x["senders"] - KINDS).clamp(0)], x["around"])
    apart = ((theirs - places[:, None, CA]).square().sum(-1) + 0.01).sqrt()
    wrong = (((apart - x["apart"]).square() + 0.01).sqrt() + 0.7).log() * (x["apart"] > 0)
    loss += (1.5 * loose + 4 * drafted) * wrong.mean(1)

    asked = (x["chi"] >= 0) * _CHI_WEIGHTS
    loss -= (chi.flatten(2).gather(2, x["chi"].clamp(0)[..., None])[..., 0] * asked).sum(1) * (
        1 - 0.5 * loose - 0.2 * drafted
    )
    # ln I₀(κ) - κ is within 0.03 of -ln(2πκ)/2 + 1/8κ from κ = 1 on
    density = sharpness * ((x["torsions"][:, None, :2] - centres).cos() - 1) + sharpness.log() / 2 - 0.125 / sharpness
    loss -= 0.25 * moving * x["turned"] * torch.logsumexp(basin_logits + density.sum(-1), -1)
    loss += 0.5 * moving * x["turned"] * F.softplus(-cis * x["torsions"][:, 2].cos().sign())
    return loss.mean(), state, places.detach(), chi.detach(), error


def run_batch(
    network: Refiner, cases: Sequence[Case], round_loss: Callable = _round_loss
) -> tuple[Tensor, np.ndarray, np.ndarray]:
    """The loss; the (R, 14, 3) coordinates after the last round; and the sums and counts (2, 4) of FIGURES."""
    scene = join_scenes([case.scene for case in cases])
    hints = Hints(*map(np.concatenate, zip(*(case.hints for case in cases), strict=True)))
    answers = Answers(*map(np.concatenate, zip(*(case.answers for case in cases), strict=True)))
    setting = set_up(scene)
    active = setting.active
    places, torsions, bins = answers.places[active], answers.torsions[active], answers.chi[active].astype(np.int64)
    wells = np.pad(3 * bins[:, :3] // CHI_BINS, ((0, 0), (1, 0)))
    placed = ~np.isnan(places).any((1, 2))
    fixed = hints._asdict() | {
        "types": scene.types[active],
        "places": np.nan_to_num(places),
        "placed": placed.astype(np.float32),
        "torsions": np.nan_to_num(torsions),
        "turned": (~np.isnan(torsions).any(1)).astype(np.float32),
        "chi": np.where(bins >= 0, CHI_BINS * wells + bins, -1),
    }
    state, total = torch.zeros(len(active), STATE, requires_grad=True), torch.zeros(())
    for each, weight in zip(network.rounds, _ROUND_WEIGHTS, strict=True):
        view = describe(scene, setting)
        step = answers.ca.take(view.neighbours, 0) - answers.ca[active, None]
        arrays = (
            fixed
            | view._asdict()
            | {
                "now": scene.xyz[active, : O + 1],
                "around": scene.xyz[:, CA].take(view.neighbours, 0),
                "apart": np.sqrt(np.fmax(np.einsum("nkx,nkx->nk", step, step), 0)),
            }
        )
        loss, state, moved, chi, error = round_loss(each, {k: torch.from_numpy(v) for k, v in arrays.items()}, state)
        total = total + weight * loss
        advance(scene, setting, moved.numpy(), chi.numpy())
    loose, drafted = scene.loose[active], scene.drafted[active]
    right = chi[:, 0, 0].exp().reshape(-1, 3, CHI_BINS // 3).sum(-1).argmax(1).numpy() == wells[:, 1]
    groups = [loose, drafted & placed, ~loose & ~drafted & (bins[:, 0] >= 0), drafted & (bins[:, 0] >= 0)]
    values = [error.numpy(), error.numpy().clip(0, 4), right, right]
    return total, scene.xyz, np.array([[v[g].sum(), g.sum()] for v, g in zip(values, groups, strict=True)], float).T


class Trainer:
    """A network with its optimisers. Matrices are trained by Muon, which needs about half as many steps as Adam."""

    def __init__(self, material: Material, seed: int = 0) -> None:
        torch.manual_seed(seed)
        self.material, self.network, self.steps = material, Refiner(), 0
        self.rng, self.replays = np.random.default_rng(seed), deque[Case]()
        named = dict(self.network.named_parameters())
        self.weights = list(named.values())
        hidden = {"own", "ends", "edge", "message", "gather", "widen", "narrow"}
        matrices = [
            named.pop(name) for name in list(named) if name.split(".")[-2] in hidden and name.endswith("weight")
        ]
        self.optimisers = [
            Muon(matrices, weight_decay=0.05),
            torch.optim.AdamW(named.values(), betas=(0.9, 0.98), weight_decay=0.01, fused=True),
        ]
        self.mean = AveragedModel(self.network)
        self.round_loss = torch.compile(_round_loss, dynamic=False)

    def _parts(self) -> list[torch.nn.Module | torch.optim.Optimizer]:
        return [self.network, self.mean, *self.optimisers]

    def result(self) -> Refiner:
        """The mean of the weights so far; of a run too short to have one, the last."""
        return cast(Refiner, self.mean.module) if self.mean.n_averaged else self.network

    def save(self, path: Path) -> None:
        """Write a checkpoint."""
        states, stream = [part.state_dict() for part in self._parts()], io.BytesIO()
        torch.save({"steps": self.steps, "states": states}, stream)
        write_atomically(path, stream.getvalue())

    def load(self, path: Path) -> None:
        """Go on from a checkpoint, with new exercises."""
        stored = torch.load(path)
        self.steps, self.rng = stored["steps"], np.random.default_rng(stored["steps"])
        for part, state in zip(self._parts(), stored["states"], strict=True):
            part.load_state_dict(state)

    def step(self, progress: float) -> np.ndarray:
        """One batch, at this share of the whole run. Returns the sums and counts of FIGURES."""
        cases = draw_batch(self.material, self.replays, self.rng)
        loss, xyz, figures = run_batch(self.network, cases, self.round_loss)
        loss.backward()
        self.steps += 1
        rate = LEARNING_RATE * min(self.steps / 60, 1, (1.01 - progress) / 0.7)
        if torch.nn.utils.clip_grad_norm_(self.weights, 4.0, foreach=True).isfinite():
            for optimiser in self.optimisers:
                optimiser.param_groups[0]["lr"] = rate
                optimiser.step()
        for weight in self.weights:
            weight.grad = None
        if progress > _AVERAGED_FROM and self.steps % _AVERAGED_EVERY == 0:
            self.mean.update_parameters(self.network)
        ends = np.cumsum([len(case.scene.types) for case in cases])
        for case, own in zip(cases, np.split(xyz, ends[:-1]), strict=True):
            if case.scene.loose.any() and self.rng.random() < 0.25 and np.isfinite(own[:, CA]).all():
                self.replays.append(again(case, own))
        return figures
