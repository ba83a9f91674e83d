"""What the networks' training shares: the optimiser for matrices, and the precision of products."""

from collections.abc import Sequence

import torch
from torch import Tensor

# A processor without instructions for bfloat16 multiplies in it 25 times as slowly as in float32.
BFLOAT16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))


class Muon(torch.optim.Optimizer):
    """On a short budget it gets much further than Adam.

    Unlike torch.optim.Muon, it takes all matrices of one shape at once, and uses bfloat16 only where that is fast.
    """

    def __init__(self, matrices: Sequence[Tensor], weight_decay: float) -> None:
        super().__init__(matrices, {"lr": 0.0})
        self.weight_decay = weight_decay

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        rate, matrices = self.param_groups[0]["lr"], self.param_groups[0]["params"]
        for shape in {matrix.shape for matrix in matrices}:
            group = [matrix for matrix in matrices if matrix.shape == shape]
            gradient = torch.stack([matrix.grad for matrix in group])
            momentum = self.state[group[0]].setdefault("momentum", torch.zeros_like(gradient)).lerp_(gradient, 0.1)
            x = gradient.lerp_(momentum, 0.9)
            x = (x / (x.norm(dim=(1, 2), keepdim=True) + 1e-7)).to(torch.bfloat16 if BFLOAT16 else torch.float32)
            x = x.mT.contiguous() if shape[0] > shape[1] else x
            for _ in range(5):  # Newton-Schulz, with Keller Jordan's coefficients
                gram = x @ x.mT
                x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
            for matrix, update in zip(group, x.mT if shape[0] > shape[1] else x, strict=True):
                matrix.mul_(1 - self.weight_decay * rate).add_(update, alpha=-0.2 * rate * max(shape) ** 0.5)
