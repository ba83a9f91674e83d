"""The PyTorch networks of the published method. Prediction runs their export, and never imports this file."""

import torch
from torch import Tensor, nn

from hhmodel.restraints.selection import HIT_FEATURES

MAX_WIDTH_RATIO = 0.8  # of σ to σ_bg: below 1, so that the odds level off on both sides of the well


class MixtureNetwork(nn.Module):
    """(ln dₜ, pp, sim) to a signal and a background over ln d - ln dₜ. The background does not see dₜ."""

    def __init__(self) -> None:
        super().__init__()
        self.pair_units = nn.Linear(3, 8)
        self.alignment_units = nn.Linear(2, 4)
        self.signal = nn.Linear(12, 3)
        self.background = nn.Linear(4, 2)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        centred = (features - features.new_tensor([2.0, 0.6, 0.5])) * features.new_tensor([2.0, 3.0, 2.0])
        alignment = torch.tanh(self.alignment_units(centred[:, 1:]))
        share, shift, ratio = self.signal(torch.cat([torch.tanh(self.pair_units(centred)), alignment], 1)).unbind(1)
        shift_bg, spread = self.background(alignment).unbind(1)
        sigma_bg = 0.03 + 0.7 * torch.sigmoid(spread)
        sigma = sigma_bg * MAX_WIDTH_RATIO * (0.02 + 0.98 * torch.sigmoid(ratio - 1))
        return 0.001 + 0.989 * torch.sigmoid(share), 0.05 * shift, sigma, 0.2 * shift_bg, sigma_bg


class GaussianNetwork(nn.Module):
    """The σ in Å of a single Gaussian around the template's distance."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(7, 8), nn.Tanh(), nn.Linear(8, 1))

    def forward(self, features: Tensor) -> Tensor:
        return 0.1 + torch.exp(self.layers(features)[:, 0])


class TMScoreNetwork(nn.Module):
    """A hit's features to its TM-score: over the whole query, and over only the residues that it covers."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(len(HIT_FEATURES), 16), nn.Tanh(), nn.Linear(16, 2), nn.Sigmoid())

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        whole, covered = self.layers(features).unbind(1)
        return whole * features[:, HIT_FEATURES.index("coverage")], covered
