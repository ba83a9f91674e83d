"""The aligner's network: from a chain's embeddings to what it brings to an alignment, as a query and as a template."""

from typing import NamedTuple

import numpy as np
import torch
from Bio.Align import substitution_matrices
from torch import Tensor, nn
from torch.nn import functional

from hhmodel.chemistry import AMINO_ACIDS
from hhmodel.search.encoding import CONSENSUS, SS_STATES, TYPES
from hhmodel.search.language_model import WIDTH
from hhmodel.search.shape import FEATURES

SHARED, OWN = 128, 43  # columns that both sides compute alike, and that each side has of its own
HIDDEN = 128
REACH = 2  # residues on either side that one convolution sees


class Outputs(NamedTuple):
    """For n residues. A pair's score is the dot product of the query's and the template's vector."""

    query: Tensor  # (n, columns)
    query_gaps: Tensor  # (n, 4) logits of the gap weights
    template: Tensor
    template_gaps: Tensor
    consensus: Tensor  # (n, len(CONSENSUS)) logits
    ss_pred: Tensor  # (n, len(SS_STATES)) logits


class _Convolution(nn.Module):
    def __init__(self, inputs: int, reach: int) -> None:
        super().__init__()
        self.reach, self.linear = reach, nn.Linear((2 * reach + 1) * inputs, HIDDEN)

    def forward(self, x: Tensor) -> Tensor:
        padded = functional.pad(x, (0, 0, self.reach, self.reach))
        shifted = [padded[start : start + x.shape[0]] for start in range(2 * self.reach + 1)]
        return functional.gelu(self.linear(torch.cat(shifted, 1)))


class AlignerNetwork(nn.Module):
    """Chains may be joined, with REACH rows between them in which `present` is 0."""

    mean: Tensor
    spread: Tensor

    def __init__(self, sample: Tensor) -> None:
        """The shared columns start as the whitened principal components of this (n, WIDTH) sample of embeddings."""
        super().__init__()
        self.register_buffer("mean", sample.mean(0))
        self.register_buffer("spread", sample.std(0))
        self.direct, self.entry = nn.Linear(WIDTH, SHARED), nn.Linear(WIDTH, HIDDEN)
        self.types, self.context = nn.Embedding(TYPES, HIDDEN), _Convolution(HIDDEN, REACH)
        self.shape, self.mixed = _Convolution(FEATURES, REACH), _Convolution(HIDDEN, 0)
        self.common = nn.Linear(HIDDEN, SHARED + len(CONSENSUS) + len(SS_STATES))
        self.query, self.template = (nn.Linear(HIDDEN, 1 + OWN + 4) for _ in range(2))
        blosum = substitution_matrices.load("BLOSUM62")
        self.substitution = nn.Parameter(
            torch.tensor([[0.1 * blosum[a][b] for b in AMINO_ACIDS + "X"] for a in AMINO_ACIDS + "X"])
        )
        with torch.no_grad():
            variances, axes = torch.linalg.eigh(torch.cov(self.standardised(sample).T))
            self.direct.weight.copy_((axes[:, -SHARED:] / variances[-SHARED:].sqrt()).T)
            self.direct.bias.zero_()
            self.types.weight.mul_(0.3)
            for head, sign in ((self.query, 1), (self.template, -1)):
                head.weight.mul_(0.2)
                head.bias.copy_(torch.tensor(np.r_[0, sign, np.zeros(OWN - 1), -2, 2, -2, 2]))  # random pairs score -1

    def standardised(self, embeddings: Tensor) -> Tensor:
        return (embeddings - self.mean) / self.spread

    def forward(self, standardised: Tensor, types: Tensor, shape: Tensor, present: Tensor) -> Outputs:
        hidden = functional.gelu(self.entry(standardised) + self.types(types).to(standardised.dtype)) * present
        hidden = hidden + self.context(hidden)
        shared, consensus, ss_pred = self.common(hidden).split([SHARED, len(CONSENSUS), len(SS_STATES)], 1)
        shared = functional.normalize((self.direct(standardised) + shared).float(), dim=1)
        placed = hidden + self.shape(shape)
        sides = self.query(hidden), self.template(placed + self.mixed(placed))
        letters = functional.one_hot(types, TYPES).float()
        found = []
        for side, identity in zip(sides, (self.substitution[types], letters), strict=True):
            weight, own, gaps = side.float().split([1, OWN, 4], 1)
            found += [torch.cat([shared * 5 * torch.sigmoid(weight), own, identity], 1), gaps]
        return Outputs._make([*found, consensus.float(), ss_pred.float()])
