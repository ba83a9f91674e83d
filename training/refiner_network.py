"""The refiner: rounds of message passing over a built model, each of which moves the atoms that the next one sees.

backends/native/scene.py makes each round's inputs. No gradient flows through the coordinates, only through the state.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hhmodel.backends.native.refiner import CONTEXT, ROUNDS, STATE
from hhmodel.backends.native.scene import CHI_BINS, EDGE_FEATURES, HINTS, KINDS, LOOSE, SHAPE_FEATURES

EDGE, HIDDEN, PULLS = 64, 256, 32
BASINS = ((-63, -42), (-90, 0), (-120, 135), (-68, 142), (-150, 165), (-110, 70), (58, 38), (85, 0), (85, -170))  # φ, ψ
INPUTS = ("state", "types", "facts", "chi_prior", "context", "edges", "senders", "geometry")
OUTPUTS = (
    *("next_state", "moves", "log_errors", "chi_logits"),
    *("basin_logits", "basin_centres", "basin_sharpness", "cis_logit"),
)


class _Relu(torch.autograd.Function):
    """torch.compile keeps an ordinary ReLU's mask as booleans, whose scalar loops take a third of the training time."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        y = torch.relu(x)
        ctx.save_for_backward(y)
        return y

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        return gradients[0] * (ctx.saved_tensors[0] * 1e20).clamp(max=1)


def _small(layer: nn.Linear, scale: float) -> nn.Linear:
    layer.weight.data *= scale
    nn.init.zeros_(layer.bias)
    return layer


class Torsions(nn.Module):
    """Each χ given the well before it, a mixture of von Mises densities over φ and ψ, and the odds of a cis peptide."""

    basins: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("basins", torch.tensor(BASINS) * math.pi / 180)
        self.chi = _small(nn.Linear(STATE, 4 * 3 * CHI_BINS), 0.3)
        self.chi_by_type = nn.Embedding(20, 4 * 3 * CHI_BINS)
        self.rest = _small(nn.Linear(STATE, 5 + 5 * len(BASINS)), 0.3)
        nn.init.zeros_(self.chi_by_type.weight)

    def forward(self, s: Tensor, types: Tensor, chi_prior: Tensor) -> tuple[Tensor, ...]:
        rest = self.rest(s).float()
        prior = (0.8 + rest[:, :4, None, None]) * chi_prior
        chi = (self.chi(s).float() + 4 * self.chi_by_type(types)).reshape(-1, 4, 3, 6, CHI_BINS // 6) + prior[..., None]
        parts = rest[:, 5:].reshape(-1, len(BASINS), 5)
        return (
            torch.log_softmax(chi.flatten(3), -1),
            torch.log_softmax(parts[..., 0], -1),
            self.basins + 0.3 * parts[..., 1:3],
            1 + 300 * torch.sigmoid(parts[..., 3:] - 3),
            rest[:, 4] - 5,
        )


class Round(nn.Module):
    """One exchange of messages. It returns the OUTPUTS; `moves` (n, 4, 3) are in each residue's frame."""

    def __init__(self, torsions: Torsions) -> None:
        super().__init__()
        self.residue_type, self.kinds = nn.Embedding(20, STATE), nn.Embedding(KINDS, EDGE)
        self.own = nn.Linear(SHAPE_FEATURES + HINTS + 42, STATE)
        self.context = _small(nn.Linear(CONTEXT, STATE), 0.0)
        self.norms = nn.ModuleList([nn.LayerNorm(STATE) for _ in range(3)])
        self.ends = nn.Linear(STATE, 2 * EDGE)
        self.edge = nn.Linear(EDGE_FEATURES, EDGE, bias=False)
        self.message = nn.Linear(EDGE, EDGE, bias=False)
        self.gather = nn.Linear(2 * EDGE + 3 * PULLS, STATE)
        self.widen, self.narrow = nn.Linear(STATE, 2 * HIDDEN), _small(nn.Linear(HIDDEN, STATE), 0.5)
        self.move = _small(nn.Linear(STATE, 3 + 12 + 2), 0.05)
        self.torsions = torsions
        for embedding in (self.residue_type, self.kinds):
            embedding.weight.data *= 0.3

    def forward(
        self,
        state: Tensor,
        types: Tensor,
        facts: Tensor,
        chi_prior: Tensor,
        context: Tensor,
        edges: Tensor,
        senders: Tensor,
        geometry: Tensor,
    ) -> tuple[Tensor, ...]:
        likely = chi_prior.flatten(1).exp() * facts[:, :1]
        own = torch.cat([geometry, facts, likely[:, :6], likely[:, 18:54]], -1)
        s = state + self.residue_type(types) + self.own(own) + self.context(context)

        here, there = self.ends(self.norms[0](s)).chunk(2, -1)
        heard, relu = (
            F.embedding(senders, torch.cat([self.kinds.weight, there.float()])),
            _Relu.apply if self.training else F.relu,
        )
        message = relu(self.message(relu((self.edge(edges) + here[:, None] + heard).to(here.dtype))))
        # Some messages are also summed along the directions that they come from, which gives vectors in the frame.
        pulls = [4 * (message[..., :PULLS] * edges[..., axis, None]).mean(1) for axis in range(3)]
        s = s + self.gather(torch.cat([message.amax(1), 3 * message.mean(1), *pulls], -1))
        value, gate = self.widen(self.norms[1](s)).chunk(2, -1)
        s = s + self.narrow(value * relu(gate))

        seen = self.norms[2](s)
        shift, turn, log_errors = self.move(seen).float().split([3, 12, 2], -1)
        # Moves are on the scale of the error: a tenth of an ångström in a draft's core, and several in a loop.
        scale = 0.25 * geometry[:, LOOSE] + 0.35 * log_errors[:, 0].detach().clamp(-2.0, 1.6).exp()
        moves = (shift[:, None] + 0.5 * turn.reshape(-1, 4, 3)) * scale[:, None, None]
        return s, moves, log_errors, *self.torsions(seen, types, chi_prior)


class Refiner(nn.Module):
    """All the rounds. Each has its own weights, but they share the head for torsions."""

    def __init__(self) -> None:
        super().__init__()
        torsions = Torsions()
        self.rounds = nn.ModuleList(Round(torsions) for _ in range(ROUNDS))
