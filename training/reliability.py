"""Fit the estimate of alignment reliability to HH-suite's posteriors.

python -m hhmodel.training.reliability FOLDER...    (folders of .hhr files that have Confidence lines)
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from hhmodel.formats.hhr import read_searches
from hhmodel.formats.reliability import TABLE, evaluate, features
from hhmodel.formats.rows import codes

HIDDEN = 12
SEARCHES = 1500
HITS_PER_SEARCH = 4
PAIRS_PER_HIT = 12
STEPS = 400


def sample_pairs(paths: list[Path], random: np.random.Generator) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Features and posteriors of a few pairs from a few hits of each search, by kind of input."""
    parts: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {"search": [], "bare": []}
    for path in paths:
        search = read_searches(path)[0]
        hits = [hit for hit in search.hits if hit.has_posteriors and hit.match]
        for i in random.permutation(len(hits))[:HITS_PER_SEARCH]:
            hit = hits[i]
            pair = codes(search.sequence)[hit.query_index], codes(hit.template_sequence)[hit.template_index]
            some = random.permutation(len(hit.query_index))[:PAIRS_PER_HIT]
            parts["search"].append((features(hit, *pair)[some], hit.reliability[some]))
            if hit.probability > 0.5:  # people bring alignments of proteins that they believe to be related
                parts["bare"].append((features(replace(hit, match=""), *pair)[some], hit.reliability[some]))
    return {
        kind: (np.concatenate([x for x, _ in each]), np.concatenate([y for _, y in each]))
        for kind, each in parts.items()
    }


def fit(described: np.ndarray, posterior: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
    """The layers with the least cross-entropy."""
    count, width = described.shape
    mean, spread = described.mean(axis=0), described.std(axis=0) + 1e-6
    scaled = (described - mean) / spread

    def unpack(flat: np.ndarray) -> list[np.ndarray]:
        weights, *rest = np.split(flat, np.cumsum([width * HIDDEN, HIDDEN, HIDDEN]))
        return [weights.reshape(width, HIDDEN), *rest]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        layers = unpack(flat)
        p, hidden = evaluate(layers, scaled)
        error = (p - posterior) / count
        back = error[:, None] * layers[2] * (1 - hidden**2)
        gradient = np.concatenate([(scaled.T @ back).ravel(), back.sum(axis=0), hidden.T @ error, [error.sum()]])
        entropy = -np.mean(posterior * np.log(p) + (1 - posterior) * np.log1p(-p))
        return entropy + 1e-5 * flat @ flat, gradient + 2e-5 * flat

    start = random.normal(0, 0.1, (width + 2) * HIDDEN + 1)
    weights, bias, *output = unpack(minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": STEPS}).x)
    return [weights / spread[:, None], bias - (mean / spread) @ weights, *output]


def main(folders: list[str]) -> None:
    random = np.random.default_rng(0)
    paths = sorted(path for folder in folders for path in Path(folder).glob("*.hhr"))
    paths = [paths[i] for i in random.permutation(len(paths))[:SEARCHES]]
    held_out = sample_pairs(paths[: len(paths) // 5], random)
    table = {}
    for kind, pairs in sample_pairs(paths[len(paths) // 5 :], random).items():
        layers = [layer.round(4) for layer in fit(*pairs, random)]
        table[kind] = [layer.tolist() for layer in layers]
        described, posterior = held_out[kind]
        error = evaluate(layers, described)[0] - posterior
        print(f"{kind}: RMS error {error.std():.3f} (a constant: {posterior.std():.3f}), bias {error.mean():+.3f}")
    TABLE.write_text(json.dumps(table) + "\n")


if __name__ == "__main__":
    main(sys.argv[1:])
