"""The assessor: from a built model's features to each residue's CA lDDT and its part in the model's TM-score."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

WIDTH = 48
DILATIONS = (1, 2, 5)
INPUTS = ("features", "types", "neighbours", "nearness")
OUTPUTS = ("lddt", "closeness")


class Round(nn.Module):
    """Each residue hears from its neighbours in the chain and in space, and from the model as a whole."""

    def __init__(self, step: int) -> None:
        super().__init__()
        self.step = step
        self.norm = nn.LayerNorm(WIDTH)
        self.hear = nn.Linear(4 * WIDTH, WIDTH)
        self.summarise, self.whole = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.update = nn.Linear(WIDTH, WIDTH)
        self.update.weight.data *= 0.3

    def forward(self, state: Tensor, neighbours: Tensor, nearness: Tensor) -> Tensor:
        own = self.norm(state)
        padded = F.pad(own, (0, 0, self.step, self.step))
        around = (nearness[:, None] @ F.embedding(neighbours, own))[:, 0] / 2
        heard = self.hear(torch.cat([padded[: -2 * self.step], own, padded[2 * self.step :], around], -1))
        return state + self.update(F.silu(heard + self.whole(F.silu(self.summarise(own)).mean(0))))


class Assessor(nn.Module):
    """The first feature is the logit of the lDDT that the joint network expects, which this one corrects."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.residue_type = nn.Embedding(20, WIDTH)
        self.residue_type.weight.data *= 0.1
        self.read = nn.Sequential(nn.Linear(features, 2 * WIDTH), nn.SiLU(), nn.Linear(2 * WIDTH, WIDTH))
        self.rounds = nn.ModuleList(Round(step) for step in DILATIONS)
        self.judge = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WIDTH), nn.SiLU(), nn.Linear(WIDTH, 2))

    def forward(self, features: Tensor, types: Tensor, neighbours: Tensor, nearness: Tensor) -> tuple[Tensor, Tensor]:
        state = self.read(features) + self.residue_type(types)
        for each in self.rounds:
            state = each(state, neighbours, nearness)
        lddt, closeness = torch.sigmoid(features[:, :1] + self.judge(state)).unbind(1)
        return lddt, closeness
