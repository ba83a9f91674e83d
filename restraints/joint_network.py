"""The joint network: all templates in, one mixture per atom pair out, with torsions and trust per residue.

A trunk keeps a state for each residue, and one for each template at each residue. The templates' states decide
how much each counts; distances are averaged with those weights, then corrected. joint_inputs.py makes the inputs.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

QUERY_FEATURES, TEMPLATE_FEATURES, EDGE_FEATURES = 36, 75, 16
RESIDUE, TEMPLATE, EDGE, VOTE, PAIR, ATOM = 96, 40, 48, 16, 64, 48  # widths of the states
ARROWS = 8  # vectors per residue, in its own frame
DILATIONS = (1, 2, 4, 1, 3)
COPIED = 4 + 24 + 1  # leading template features that the torsion head copies: φ and ψ, χ bins, cis
BASINS = ((-63, -42), (-120, 135), (-68, 142), (-90, 0), (60, 35), (90, -170))  # φ, ψ in degrees

# The network is run in two parts, so that pairs can go through in blocks that fit the processor's cache.
# These are each part's inputs in order, with the names of their leading axes, and the first part's outputs.
RESIDUE_INPUTS: dict[str, tuple[str | None, ...]] = {
    **dict.fromkeys(("types", "query", "neighbours", "offsets", "edges", "edge_across"), ("residues",)),
    **dict.fromkeys(("template_types", "templates", "absent", "predicted"), ("residues", "templates")),
    "disagreement": ("residues", None, "templates", "templates"),
}
STATES = {
    **dict.fromkeys(("trust", "voter"), ("residues", "templates")),
    **dict.fromkeys(("left", "right", "arrows"), ("residues",)),
    "role_trust": ("roles", "templates"),
    "role_state": ("roles",),
}
PAIR_INPUTS: dict[str, tuple[str | None, ...]] = {
    **STATES,
    **dict.fromkeys(("pairs", "separation", "directions", "across"), ("pairs",)),
    **dict.fromkeys(("pair_logs", "pair_absent", "same_diagonal"), ("pairs", "templates")),
    **dict.fromkeys(("atom_pair", "atom_kinds", "atom_roles"), ("atom_pairs",)),
    **dict.fromkeys(("atom_logs", "atom_absent"), ("atom_pairs", "templates")),
}
OUTPUTS = (*STATES, "basin_logits", "basin_angles", "basin_sharpness", "cis_logit", "chi_logits")


def _with_neighbours(x: Tensor, step: int) -> Tensor:
    """Each residue's state beside those `step` before and after it: a convolution's input."""
    padded = F.pad(x, (0, 0) * (x.dim() - 1) + (step, step))
    return torch.cat([padded[: -2 * step], x, padded[2 * step :]], -1)


def _rows(x: Tensor, index: Tensor) -> Tensor:
    return x.index_select(0, index)


def _mlp(inputs: int, hidden: int, outputs: int, scale: float = 0.3) -> nn.Sequential:
    last = nn.Linear(hidden, outputs)
    last.weight.data *= scale
    nn.init.zeros_(last.bias)
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), last)


def _added(inputs: int, outputs: int) -> nn.Linear:
    """The layer for an input that format 1 lacks. It starts at zero, so that such a network's weights still hold."""
    layer = nn.Linear(inputs, outputs, bias=False)
    nn.init.zeros_(layer.weight)
    return layer


class Block(nn.Module):
    """Templates inform their residue; residues talk along the chain and through space, and inform their templates."""

    def __init__(self, step: int) -> None:
        super().__init__()
        self.step = step
        self.norms = nn.ModuleList([nn.LayerNorm(width) for width in (TEMPLATE, RESIDUE, RESIDUE, RESIDUE)])
        self.attend = nn.Linear(TEMPLATE, 2)
        self.along = _mlp(3 * RESIDUE + 2 * TEMPLATE + 3, RESIDUE, RESIDUE)
        self.ends = nn.Linear(RESIDUE, 2 * EDGE)
        self.edge = nn.Linear(EDGE, EDGE, bias=False)
        self.through = _mlp(RESIDUE + EDGE, RESIDUE, RESIDUE)
        self.down = nn.Linear(RESIDUE, TEMPLATE)
        self.overall = nn.Linear(TEMPLATE + 3, TEMPLATE)
        self.local = nn.Linear(3 * (TEMPLATE + 3), TEMPLATE)
        self.update = nn.Linear(TEMPLATE, TEMPLATE)

    def forward(
        self, s: Tensor, h: Tensor, e: Tensor, absent: Tensor, share: Tensor, disagreement: Tensor, neighbours: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        seen = self.norms[0](h)
        attention = torch.softmax(self.attend(seen).transpose(1, 2) + absent[:, None], -1)  # (L, 2, K)
        deviation = (disagreement * attention[:, :1, None]).sum(-1)  # (L, 3, K) from the trusted templates
        spread = (deviation * attention[:, :1]).sum(-1)
        pooled = (attention @ seen).flatten(1)
        s = s + self.along(torch.cat([_with_neighbours(self.norms[1](s), self.step), pooled, 3 * spread], -1))

        own = self.norms[2](s)
        here, there = self.ends(own).chunk(2, -1)
        message = torch.relu(self.edge(e) + here[:, None] + F.embedding(neighbours, there))
        s = s + self.through(torch.cat([own, 2 * message.mean(1)], -1))

        seen = torch.cat([seen, 4 * (deviation - spread[..., None]).transpose(1, 2)], -1)
        context = self.down(self.norms[3](s))[:, None] + self.overall((seen * share).sum(0))
        h = h + self.update(torch.relu(self.local(_with_neighbours(seen, self.step)) + context))
        return s, h, e + message


class Distances(nn.Module):
    """Weighs the templates for each residue pair, then gives each atom pair in it a mixture over ln d.

    ONNX Runtime is slow to broadcast, gather or stack along a short last axis, so products and transposes stand in.
    """

    to_arrows: Tensor  # (6, 2 * 3 * ARROWS) repeats the two directions for each arrow
    from_arrows: Tensor  # (2 * 3 * ARROWS, ARROWS) sums over the axes and the two ends

    def __init__(self) -> None:
        super().__init__()
        self.roles = nn.Linear(TEMPLATE, 4)
        self.voter = nn.Linear(TEMPLATE, VOTE)
        self.evidence = nn.Linear(4, VOTE)
        self.vote = nn.Linear(VOTE, 1)
        self.ends = nn.Linear(RESIDUE, 4 * PAIR)
        self.separation = nn.Embedding(12, PAIR)
        self.across = _added(1, PAIR)
        self.arrows = nn.Linear(RESIDUE, 3 * ARROWS)
        self.summary = nn.Linear(VOTE + 5 + 6 + 2 * ARROWS, PAIR)
        self.pair = _mlp(PAIR, PAIR, ATOM, scale=1.0)
        self.kinds = nn.Embedding(2 * 20 * 14, ATOM)
        self.atom_ends = nn.Linear(RESIDUE, 4 * ATOM)
        self.statistics = nn.Linear(7, ATOM)
        self.atom = _mlp(ATOM, ATOM, 5)
        self.register_buffer("to_arrows", torch.block_diag(*[torch.eye(3).repeat(1, ARROWS)] * 2), persistent=False)
        self.register_buffer("from_arrows", torch.eye(ARROWS).repeat_interleave(3, 0).repeat(2, 1), persistent=False)
        for embedding in (self.separation, self.kinds):
            embedding.weight.data *= 0.1

    def states(self, s: Tensor, h: Tensor) -> tuple[Tensor, ...]:
        """All that pairs need of each residue, and of its atoms in four roles: the tensors named in STATES."""
        roles = 2 * self.roles(h).transpose(1, 2)  # (L, 4, K)
        by_role = F.pad(roles[:, 1:], (0, 0, 1, 0)).flatten(0, 1), self.atom_ends(s).reshape(-1, ATOM)
        return roles[:, 0], self.voter(h), *self.ends(s).chunk(2, -1), self.arrows(s).reshape(-1, ARROWS, 3), *by_role

    def forward(self, *inputs: Tensor) -> Tensor:
        """(A, 5) w, μ, σ, μ_bg and σ_bg, from PAIR_INPUTS."""
        x = dict(zip(PAIR_INPUTS, inputs, strict=True))
        trust, voter, left, right, arrows, extra, ends = inputs[: len(STATES)]
        (i, j), logs, directions = x["pairs"].T.unbind(), x["pair_logs"], x["directions"]
        logit = _rows(trust, i) + _rows(trust, j) + x["pair_absent"]
        first = (torch.softmax(logit, -1) * logs).sum(-1, keepdim=True)

        # The second round sees how far each template is from the first round's mean.
        off = (logs - first) * first.exp()  # Å
        facts = torch.stack([torch.tanh(off / 2), torch.log(off * off + 0.03) / 3, x["same_diagonal"], logs - 2.3])
        voters = (_rows(voter, i) + _rows(voter + self.evidence.bias, j)).reshape(-1, VOTE)
        votes = torch.relu(torch.addmm(voters, facts.flatten(1).T, self.evidence.weight.T))
        logit = logit + (2 * self.vote.weight @ votes.T).reshape(logit.shape)  # the bias would cancel in every use
        attention = torch.softmax(logit, -1)
        mean, statistics = _weighted(attention, logs)
        pooled = (attention[:, None] @ votes.reshape(-1, logs.shape[1], VOTE)).flatten(1)

        (add_i, gate_i), (add_j, gate_j) = (
            [_rows(half, k) for half in end.chunk(2, -1)] for end, k in ((left, i), (right, j))
        )
        # A residue that moves, or is unsure, along some axis changes each of its distances by that axis's projection.
        both = torch.cat([_rows(arrows.flatten(1), i), _rows(arrows.flatten(1), j)], 1)
        along = (both * (directions @ self.to_arrows)) @ self.from_arrows
        described = [pooled, statistics, torch.tanh(20 * (mean - first)), directions, along, along.abs()]
        summary = self.summary(torch.cat(described, -1)) + self.across(x["across"])
        pair = self.pair(torch.relu(summary + add_i + add_j + gate_i * gate_j + self.separation(x["separation"])))

        row, (role_a, role_b), (kind_a, kind_b) = x["atom_pair"], x["atom_roles"].T.unbind(), x["atom_kinds"].T.unbind()
        shared = _rows(logit, row)
        logit = shared + _rows(extra, role_a) + _rows(extra, role_b) + x["atom_absent"]
        centre, statistics = _weighted(torch.softmax(logit, -1), x["atom_logs"])
        lost = torch.tanh((logit.amax(-1, keepdim=True) - shared.amax(-1, keepdim=True)) / 4)
        beside_ca = centre - _rows(mean, row)
        statistics = torch.cat([statistics, lost, 3 * beside_ca, torch.tanh(15 * beside_ca)], -1)
        state = _rows(pair, row) + _rows(ends, role_a) + _rows(ends, role_b) + self.statistics(statistics)
        raw = self.atom(torch.relu(state + self.kinds(kind_a) + self.kinds(kind_b + 20 * 14))).T

        centre = centre.flatten()
        sigma = 0.004 + 0.5 * torch.sigmoid(raw[0] + 0.4 - centre)
        sigma_bg = sigma * (1.6 + F.softplus(2 * raw[1] + 1))
        w = 0.02 + 0.96 * torch.sigmoid(raw[2] + 0.7)
        mu = centre + sigma.detach() * (raw[3] + 0.3 * _rows(along[:, 0], row))
        return torch.stack([w, mu, sigma, mu + 0.5 * sigma_bg.detach() * raw[4], sigma_bg]).T


def _weighted(attention: Tensor, logs: Tensor) -> tuple[Tensor, Tensor]:
    """The mean of ln d, and as features: that mean, its spread, its skew and how many templates share in it."""
    attention, logs = attention.T, logs.T
    mean = (attention * logs).sum(0)
    off = logs - mean
    variance, skew = (attention * off * off).sum(0), (attention * torch.tanh(30 * off)).sum(0)
    features = 2 * (mean - 2.3), torch.log(variance + 1e-5) / 3 + 2.5, 5 * skew, 2 * (attention * attention).sum(0) - 1
    return mean[:, None], torch.stack(features).T


class Torsions(nn.Module):
    """A mixture of von Mises densities over φ and ψ, the odds of a cis peptide, and each χ given the well before."""

    basins: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("basins", torch.tensor(BASINS) * math.pi / 180)
        self.attend = nn.Linear(TEMPLATE, 3)
        self.residue_type = nn.Embedding(20, 32)
        self.backbone = _mlp(RESIDUE + 32 + 4 + 1, RESIDUE, 5 * (len(BASINS) + 1) + 1)
        self.side_chain = _mlp(RESIDUE + 32 + 4 + 48, 2 * RESIDUE, 4 * 3 * 6 + 4)

    def forward(self, s: Tensor, h: Tensor, x: dict[str, Tensor]) -> tuple[Tensor, ...]:
        attention = torch.softmax(2 * self.attend(h).transpose(1, 2) + x["absent"][:, None], -1)
        copied = attention @ x["templates"][..., :COPIED]
        angles, cis, bins = copied[:, 0, :4], copied[:, 0, -1:], copied[:, 1:, 4:-1]
        s = torch.cat([s, self.residue_type(x["types"]), angles], -1)

        raw = self.backbone(torch.cat([s, 3 * cis], -1))
        parts = raw[:, 1:].reshape(-1, len(BASINS) + 1, 5)
        fixed = torch.stack([self.basins.cos(), self.basins.sin()], -1).expand(s.shape[0], -1, -1, -1)
        cos, sin = F.normalize(torch.cat([angles.reshape(-1, 1, 2, 2) + 1e-4, fixed], 1), dim=-1).unbind(-1)
        turn = 0.4 * parts[..., 1:3]
        centres = torch.stack([cos * turn.cos() - sin * turn.sin(), sin * turn.cos() + cos * turn.sin()], -1)
        sharpness = 1 + 300 * torch.sigmoid(parts[..., 3:] - 3)

        chi = self.side_chain(torch.cat([s, 2 * bins.flatten(1)], -1))
        logits = chi[:, 4:].reshape(-1, 4, 3, 6) + (2 + chi[:, :4, None, None]) * bins[:, 0].reshape(-1, 4, 1, 6)
        cis_logit = 2 * raw[:, 0] + 8 * cis[:, 0] - 5
        return torch.log_softmax(parts[..., 0], -1), centres, sharpness, cis_logit, torch.log_softmax(logits, -1)


class JointNetwork(nn.Module):
    ADDED_IN_FORMAT_2 = ("predicted.weight", "edge_across.weight", "distances.across.weight")

    def __init__(self) -> None:
        super().__init__()
        self.residue_type = nn.Embedding(20, RESIDUE)
        self.query = nn.Linear(QUERY_FEATURES, RESIDUE)
        self.substitution = nn.Embedding(20 * 21, TEMPLATE)
        self.template_type = nn.Embedding(21, TEMPLATE)
        self.template = nn.Linear(TEMPLATE_FEATURES, TEMPLATE)
        self.offset = nn.Embedding(17, EDGE)
        self.edge = _mlp(EDGE_FEATURES, EDGE, EDGE, scale=2.0)
        self.predicted, self.edge_across = _added(3, TEMPLATE), _added(1, EDGE)
        self.blocks = nn.ModuleList(Block(step) for step in DILATIONS)
        self.residue_norm, self.template_norm = nn.LayerNorm(RESIDUE), nn.LayerNorm(TEMPLATE)
        self.distances, self.torsions = Distances(), Torsions()
        self.agreement = nn.Linear(TEMPLATE, 3)  # only trained: it teaches the trunk which templates are right
        for embedding in (self.residue_type, self.template_type, self.offset):
            embedding.weight.data *= 0.2
        nn.init.zeros_(self.substitution.weight)

    def trunk(self, x: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        types, template_types = x["types"], x["template_types"]
        s = self.residue_type(types) + self.query(x["query"])
        h = self.template(x["templates"]) + self.template_type(template_types) + self.predicted(x["predicted"])
        h = h + self.substitution(21 * types[:, None] + template_types)
        e = self.edge(x["edges"]) + self.offset(x["offsets"]) + self.edge_across(x["edge_across"])
        covered = (template_types < 20).to(h.dtype)[..., None]
        share = covered / (covered.sum(0) + 1)
        for block in self.blocks:
            s, h, e = block(s, h, e, x["absent"], share, x["disagreement"], x["neighbours"])
        return self.residue_norm(s), self.template_norm(h)

    def heads(self, s: Tensor, h: Tensor, x: dict[str, Tensor]) -> tuple[Tensor, ...]:
        """The tensors named in OUTPUTS."""
        return *self.distances.states(s, h), *self.torsions(s, h, x)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        x = dict(zip(RESIDUE_INPUTS, inputs, strict=True))
        return self.heads(*self.trunk(x), x)
