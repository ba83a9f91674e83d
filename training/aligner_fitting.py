"""Fit the aligner's network: make the structural alignments likely, and give unrelated chains a low sum."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor
from torch.nn import functional

from hhmodel.search.encoding import CONSENSUS, SS_STATES, types_of
from hhmodel.search.paths import EXTEND_QUERY, EXTEND_TEMPLATE, OPEN_QUERY, OPEN_TEMPLATE, best_path, posteriors
from hhmodel.search.shape import shape_features
from hhmodel.training.aligner_examples import Examples, Pair, Protein, cached_embedding
from hhmodel.training.aligner_network import REACH, AlignerNetwork, Outputs
from hhmodel.training.optimising import BFLOAT16

PAIRS = 12  # in a step, each aligned both ways
SHUFFLED = 300  # sequences that stand for queries with no relative; each step sees one
RATE, DECAY, DROPOUT = 2e-3, 0.05, 0.1
UNRELATED_WEIGHT, UNRELATED_BELOW = 2.0, -2.0  # an unrelated pair's ln(sum per cell) is pressed below this
LETTERS_WEIGHT = 0.1  # of consensus and secondary structure, beside the alignment's nats
_IGNORED = -100  # PyTorch's label for none


@dataclass(frozen=True)
class Inputs:
    """One chain of n residues, and REACH empty rows after it."""

    embeddings: Tensor  # (n + REACH, WIDTH) standardised
    types: Tensor
    shape: Tensor
    present: Tensor  # (n + REACH, 1)
    consensus: Tensor  # labels
    ss_pred: Tensor


def inputs_of(protein: Protein, network: AlignerNetwork, cache: Path) -> Inputs:
    def padded(values: np.ndarray | Tensor, blank: int = 0) -> Tensor:
        tensor = torch.as_tensor(values)
        tensor = tensor.to(torch.bfloat16 if BFLOAT16 else torch.float32) if tensor.is_floating_point() else tensor
        return torch.cat([tensor, tensor.new_full((REACH, *tensor.shape[1:]), blank)])

    def labels(text: str, alphabet: str) -> Tensor:
        found = np.array([alphabet.find(letter) for letter in text.ljust(len(protein.sequence))])
        return padded(np.where(found < 0, _IGNORED, found), _IGNORED)

    return Inputs(
        padded(network.standardised(torch.from_numpy(cached_embedding(protein.sequence, cache)))),
        padded(types_of(protein.sequence)),
        padded(shape_features(protein.ca)),
        padded(np.ones((len(protein.sequence), 1))),
        labels(protein.consensus, CONSENSUS),
        labels(protein.ss_pred, SS_STATES),
    )


def fit(examples: Examples, steps: int, work: Path, report: Callable[[str], None] = print) -> AlignerNetwork:
    """The network after this many steps. The work folder keeps embeddings and the state, so that a run resumes."""
    torch.manual_seed(0)
    rng, cache, checkpoint = np.random.default_rng(0), work / "embeddings", work / "state.pt"
    pairs = [pair for pair in examples.pairs if examples.held_out.isdisjoint(pair.names)]
    checks = [pair for pair in examples.pairs if pair.names[0] in examples.held_out][::8]
    proteins = {name: examples.proteins[name] for pair in (*pairs, *checks) for name in pair.names}
    drawn = [proteins[name] for name in rng.permutation(sorted(proteins))[:SHUFFLED]]
    sample = np.concatenate([cached_embedding(protein.sequence, cache) for protein in drawn])
    network = AlignerNetwork(torch.from_numpy(sample).float())
    optimiser = torch.optim.AdamW(network.parameters(), RATE, (0.9, 0.98), weight_decay=DECAY, fused=True)
    first = 0
    if checkpoint.exists():
        first, weights, moments = torch.load(checkpoint)
        network.load_state_dict(weights)
        optimiser.load_state_dict(moments)
    if first >= steps:
        return network
    inputs = {name: inputs_of(protein, network, cache) for name, protein in proteins.items()}
    decoys = [inputs_of(Protein("".join(rng.permutation(list(p.sequence))), p.ca), network, cache) for p in drawn]
    # A family counts by the square root of its size.
    share = np.array([max(len(examples.relatives.get(pair.names[0], ())), 10) ** -0.5 for pair in pairs])
    for step in range(first, steps):
        rng = np.random.default_rng(step)
        optimiser.param_groups[0]["lr"] = RATE * min((step + 1) / 50, 1, 1.5 * (1 - step / steps))
        chosen = [pairs[k] for k in rng.choice(len(pairs), PAIRS, p=share / share.sum())]
        _step(network, chosen, inputs, decoys[step % len(decoys)], examples.relatives, rng)
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        if (step + 1) % 250 == 0 or step + 1 == steps:
            torch.save((step + 1, network.state_dict(), optimiser.state_dict()), draft := work / "state.part")
            draft.replace(checkpoint)
            report(f"step {step + 1} of {steps}: {_check(network, checks, inputs)}")
    return network


class _Batch:
    """Chains that went through the network together, and the gradient that their alignments have sent back."""

    def __init__(self, network: AlignerNetwork, chains: Sequence[Inputs], rng: np.random.Generator | None) -> None:
        ends = np.cumsum([len(chain.types) for chain in chains])
        self.rows = [slice(end - len(chain.types), end - REACH) for chain, end in zip(chains, ends, strict=True)]
        self.inputs = joined = Inputs(*map(torch.cat, zip(*(vars(chain).values() for chain in chains), strict=True)))
        embeddings = joined.embeddings
        if rng:
            kept = rng.integers(0, 256, embeddings.shape, np.uint8) >= 256 * DROPOUT
            embeddings = embeddings * torch.from_numpy(kept) / (1 - DROPOUT)
        with torch.autocast("cpu", torch.bfloat16, BFLOAT16):
            self.outputs: Outputs = network(embeddings, joined.types, joined.shape, joined.present)
        out = self.outputs
        self.tensors = [out.query, out.template, *map(functional.logsigmoid, (out.query_gaps, out.template_gaps))]
        self.values = [tensor.detach().numpy() for tensor in self.tensors]
        self.gradients = [np.zeros_like(value) for value in self.values]

    def learn(self, a: int, b: int, index: np.ndarray | None) -> tuple[float, np.ndarray]:
        """Add the gradient for query a and template b, which match at `index` or are unrelated.

        Returns the loss in nats, and the posteriors.
        """
        places = [self.rows[a], self.rows[b]] * 2
        query, template, *gaps = (value[rows] for value, rows in zip(self.values, places, strict=True))
        scores = query @ template.T
        query_gaps, template_gaps = (np.exp(each.T, dtype=float, order="C") for each in gaps)
        logged, posterior, *counts = posteriors(np.exp(scores), query_gaps, template_gaps, True)
        if index is None:
            excess = logged - math.log(scores.size) - UNRELATED_BELOW
            loss, weight, slope = np.logaddexp(0, excess), UNRELATED_WEIGHT * expit(excess), posterior
        else:
            loss, weight, slope = logged - scores[*index].sum(), 1.0, posterior.copy()
            slope[*index] -= 1
            for kind, *cell in _gap_steps(index):
                for side in range(2):
                    counts[side][kind, cell[side]] -= 1
                    loss -= gaps[side][cell[side], kind]
        parts = slope @ template, slope.T @ query, *(count.T for count in counts)
        for gradient, rows, part in zip(self.gradients, places, parts, strict=True):
            gradient[rows] += np.float32(weight) * part
        return float(loss), posterior


def _gap_steps(index: np.ndarray) -> Iterator[tuple[int, int, int]]:
    """The kind, row and column of each step through the gaps of an alignment."""
    for k in np.flatnonzero(np.diff(index).max(0) > 1):
        (i, next_i), (j, next_j) = index[:, k : k + 2].tolist()
        yield from ((EXTEND_QUERY if row > i + 1 else OPEN_QUERY, row, j) for row in range(i + 1, next_i))
        yield from ((EXTEND_TEMPLATE if c > j + 1 else OPEN_TEMPLATE, next_i - 1, c) for c in range(j + 1, next_j))


def _step(
    network: AlignerNetwork,
    pairs: Sequence[Pair],
    inputs: dict[str, Inputs],
    decoy: Inputs,
    relatives: dict[str, set[str]],
    rng: np.random.Generator,
) -> None:
    names = [name for pair in pairs for name in pair.names]
    bare = replace(inputs[names[0]], shape=0 * inputs[names[0]].shape)  # a template may be only a sequence
    batch = _Batch(network, [bare, *(inputs[name] for name in names[1:]), decoy], rng)
    for k, pair in enumerate(pairs):
        batch.learn(2 * k, 2 * k + 1, pair.index)
        batch.learn(2 * k + 1, 2 * k, pair.index[::-1])
    # A search errs among the unrelated chains that look most alike, so those are the ones to learn from.
    queries, templates = (np.array([side[rows].mean(0) for rows in batch.rows]) for side in batch.values[:2])
    families = [relatives.get(name, {name}) for name in names] + [set()]
    for a in [*range(0, len(names), 2), len(names)]:
        others = [b for b in range(len(names)) if b // 2 != a // 2 and families[a].isdisjoint(families[b])]
        if others:
            batch.learn(a, others[np.argmax(templates[others] @ queries[a])], None)
    letters = (batch.outputs.consensus, batch.inputs.consensus), (batch.outputs.ss_pred, batch.inputs.ss_pred)
    loss = LETTERS_WEIGHT * sum(functional.cross_entropy(*each, reduction="sum") for each in letters)
    torch.autograd.backward([*batch.tensors, loss], [*map(torch.from_numpy, batch.gradients), None])  # type: ignore[list-item, arg-type]


@torch.no_grad()
def _check(network: AlignerNetwork, pairs: Sequence[Pair], inputs: dict[str, Inputs]) -> str:
    figures = []
    for pair in pairs:
        loss, posterior = _Batch(network, [inputs[name] for name in pair.names], None).learn(0, 1, pair.index)
        found, true = set(zip(*best_path(posterior), strict=True)), set(zip(*pair.index, strict=True))
        figures.append([loss / len(true), len(found & true) / len(true), len(found & true) / max(len(found), 1)])
    return "held-out loss {:.3f} a pair; {:.1%} of pairs found, {:.1%} of those found right".format(
        *np.mean(figures, 0)
    )
