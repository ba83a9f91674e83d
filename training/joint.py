"""Fit the joint network by maximum likelihood, within a budget of time."""

import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional as F

from hhmodel.chemistry import CA, CB, SLOTS
from hhmodel.files import write_atomically
from hhmodel.restraints.joint_network import OUTPUTS, PAIR_INPUTS, RESIDUE_INPUTS, JointNetwork
from hhmodel.training.examples import Example
from hhmodel.training.export import load_weights, save_graph, save_network
from hhmodel.training.joint_cases import Case, make_case
from hhmodel.training.optimising import Muon
from hhmodel.training.variations import as_problem, usual_problem, varied_problem

CHECKPOINT = "joint-unfinished.safetensors"
CASES_PER_STEP = 6
LEARNING_RATE, FINE_TUNING_RATE = 4e-3, 3e-4
LOSS_WEIGHTS = {
    "ca": 1.0,
    "backbone": 0.7,
    "side_chain": 0.15,
    "agreement": 2.0,
    "phi_psi": 0.15,
    "cis": 0.5,
    "chi": 0.35,
}
_TYPICAL_LENGTH = 200


def _mean(values: Tensor, chosen: Tensor) -> Tensor:
    return (values * chosen).sum() / chosen.sum().clamp(min=1)


def losses(network: JointNetwork, case: Case, device: str = "cpu") -> dict[str, Tensor]:
    """Negative log likelihoods, per atom pair (over ln d) or per residue."""
    x, true = ({name: torch.from_numpy(value).to(device) for name, value in part.items()} for part in case)
    s, h = network.trunk(x)
    out = dict(zip(OUTPUTS, network.heads(s, h, x), strict=True))

    w, mu, sigma, mu_bg, sigma_bg = network.distances(*map((x | out).get, PAIR_INPUTS)).unbind(1)
    signal = (w / sigma).log() - ((true["log_distance"] - mu) / sigma) ** 2 / 2
    # The background is given Laplace tails beyond 3 σ, so that a few wild pairs do not set its width.
    far = F.huber_loss((true["log_distance"] - mu_bg) / sigma_bg, torch.zeros_like(mu), "none", delta=3.0)
    distance = math.log(2 * math.pi) / 2 - torch.logaddexp(signal, ((1 - w) / sigma_bg).log() - far)
    slots = x["atom_kinds"] % SLOTS
    ca, side_chain = (slots == CA).all(1), (slots > CB).any(1)

    known, torsions = ~true["torsions"].isnan(), true["torsions"].nan_to_num()
    direction = torch.stack([torsions[:, None, :2].cos(), torsions[:, None, :2].sin()], -1)
    sharpness = out["basin_sharpness"]
    density = sharpness * ((out["basin_angles"] * direction).sum(-1) - 1) - torch.special.i0e(sharpness).log()
    phi_psi = -torch.logsumexp(out["basin_logits"] + (density * known[:, None, :2]).sum(-1), 1)
    cis = F.binary_cross_entropy_with_logits(out["cis_logit"], (torsions[:, 2].abs() < 1).float(), reduction="none")

    bins = true["chi_bins"].clamp(min=0)
    wells = F.pad(bins[:, :-1] // 2, (1, 0))
    chi = -out["chi_logits"].flatten(2).gather(2, (6 * wells + bins)[..., None])[..., 0]
    error = F.binary_cross_entropy_with_logits(network.agreement(h), true["error"].nan_to_num(), reduction="none")
    return {
        "ca": _mean(distance, ca),
        "backbone": _mean(distance, ~ca & ~side_chain),
        "side_chain": _mean(distance, side_chain),
        "agreement": _mean(error, ~true["error"].isnan()),
        "phi_psi": _mean(phi_psi, known[:, 0]),
        "cis": _mean(cis, known[:, 2]),
        "chi": _mean(chi * chi.new_tensor([2, 1.2, 0.5, 0.3]), true["chi_bins"] >= 0),
    }


def held_out_losses(network: JointNetwork, examples: Sequence[Example], device: str = "cpu") -> dict[str, float]:
    rng = np.random.default_rng(0)
    with torch.no_grad():
        found = [losses(network, make_case(usual_problem(each), each.native, rng), device) for each in examples]
    return {name: float(np.mean([row[name].item() for row in found if row[name] != 0] or 0)) for name in LOSS_WEIGHTS}


def _optimisers(network: JointNetwork) -> list[torch.optim.Optimizer]:
    """Muon for the square-ish matrices, and Adam for the rest."""
    matrices = [m.weight for m in network.modules() if isinstance(m, torch.nn.Linear) and min(m.weight.shape) >= 16]
    rest = [weight for weight in network.parameters() if not any(weight is matrix for matrix in matrices)]
    return [
        Muon(matrices, weight_decay=0.1),
        torch.optim.AdamW(rest, betas=(0.9, 0.98), weight_decay=0.02, fused=True),
    ]


def fit(
    network: JointNetwork,
    train: Sequence[Example],
    checkpoint: Path,
    seconds: float,
    rate: float,
    device: str,
    progress: Callable[[float], None],
) -> None:
    """Train until the time is spent, counting what the checkpoint has behind it."""
    spent = 0.0
    if checkpoint.exists():
        saved = safetensors.torch.load_file(checkpoint)
        spent = saved.pop("seconds").item()
        network.load_state_dict(saved)
    optimisers, rng = _optimisers(network), np.random.default_rng(int(spent))
    began, saved_at, steps = time.monotonic() - spent, spent, 0
    order: list[int] = []
    while spent < seconds or not steps:
        for _ in range(CASES_PER_STEP):
            order = order or rng.permutation(len(train)).tolist()
            example, strangers = train[order.pop()], [train[row] for row in rng.integers(len(train), size=2).tolist()]
            parts = losses(network, make_case(varied_problem(example, strangers, rng), example.native, rng), device)
            total = torch.stack([LOSS_WEIGHTS[name] * value for name, value in parts.items()]).sum()
            (total * math.sqrt(len(example.native) / _TYPICAL_LENGTH) / CASES_PER_STEP).backward()
        steps += 1
        finite = torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True).isfinite()
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate * min(steps / 30, 1, max(1.25 * (1 - spent / seconds), 0.01))
            if finite:
                optimiser.step()
            optimiser.zero_grad()
        spent = time.monotonic() - began
        progress(min(spent / seconds, 1))
        if spent - saved_at > 30:
            state = {name: value.cpu() for name, value in network.state_dict().items()}
            write_atomically(checkpoint, safetensors.torch.save(state | {"seconds": torch.tensor(spent)}))
            saved_at = spent


def export(network: JointNetwork, example: Example, folder: Path) -> None:
    twice = as_problem(example, [example.templates[0]] * 2, example.query)  # no axis may have size 1
    x = {
        name: torch.from_numpy(value)
        for name, value in make_case(twice, example.native, np.random.default_rng(0))[0].items()
    }
    with torch.no_grad():
        x |= zip(OUTPUTS, (out.contiguous() for out in network.cpu()(*map(x.get, RESIDUE_INPUTS))), strict=True)
    named = (RESIDUE_INPUTS | PAIR_INPUTS).items()
    axes = {name: {axis: label for axis, label in enumerate(labels) if label} for name, labels in named}
    save_graph(
        network.distances, {name: x[name] for name in PAIR_INPUTS}, axes, ["mixtures"], folder / "joint_pairs.onnx"
    )
    save_network(network, {name: x[name] for name in RESIDUE_INPUTS}, axes, OUTPUTS, folder, "joint")


def train_joint(
    train: Sequence[Example],
    validation: Sequence[Example],
    folder: Path,
    minutes: float,
    start_from: Path | None = None,
    device: str = "cpu",
    progress: Callable[[float], None] = lambda share: None,
) -> dict[str, float]:
    """Train, or fine-tune the network in `start_from`; save it in the folder; return its held-out losses.

    An interrupted run goes on from the checkpoint that it left in the folder. `progress` gets the share done.
    """
    torch.manual_seed(0)
    torch.set_flush_denormal(True)  # attention weights of absent templates would otherwise slow every product
    network = JointNetwork()
    if start_from:
        load_weights(network, start_from, "joint")
    folder.mkdir(parents=True, exist_ok=True)
    rate = FINE_TUNING_RATE if start_from else LEARNING_RATE
    fit(network.to(device), train, folder / CHECKPOINT, 60 * minutes, rate, device, progress)
    held_out = held_out_losses(network, validation, device)
    export(network, train[0], folder)
    (folder / CHECKPOINT).unlink(missing_ok=True)
    return held_out
