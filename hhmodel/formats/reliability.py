"""How likely each pair is to be rightly aligned, where the input has no posteriors.

A network with one small hidden layer reads the scores and gaps around the pair. `training/reliability.py` fits it to
HH-suite's own posteriors: once for search results, and once for bare alignments, which have only the two sequences.
"""

import json
from functools import cache

import numpy as np

from hhmodel.data import TABLES
from hhmodel.records import Hit

TABLE = TABLES / "reliability.json"
_REACHES = np.array([0, 2, 6, 15])[:, None]  # pairs on either side that a window holds
_SYMBOL_SCORE = np.zeros(256)
_SYMBOL_SCORE[list(b"=-.+|")] = [-2, -1, 0, 1, 2]  # the column score that each symbol stands for


@cache
def _gonnet() -> np.ndarray:
    """Bits for each pair of ASCII codes."""
    from Bio.Align import substitution_matrices

    matrix = substitution_matrices.load("GONNET1992")
    index = list(matrix.alphabet.encode())
    table = np.zeros((256, 256))
    table[np.ix_(index, index)] = np.array(matrix) * np.log2(10) / 10
    return table


def pair_scores(query: np.ndarray, template: np.ndarray) -> np.ndarray:
    """Gonnet score in bits of each pair of letters, given as bytes."""
    return _gonnet()[query, template]


def kind_of(hit: Hit) -> str:
    """Which of the two networks suits the hit: "search" or "bare"."""
    return "search" if hit.match and np.isfinite(hit.probability + hit.score) else "bare"


def features(hit: Hit, query: np.ndarray, template: np.ndarray) -> np.ndarray:
    """(A, F) description of each aligned pair, given the pairs' letters."""
    count = len(query)
    place = np.arange(count)
    skipped = np.diff(hit.query_index) + np.diff(hit.template_index) - 2
    opens = np.append(True, skipped > 0)
    block = np.cumsum(opens) - 1
    edges = np.append(np.flatnonzero(opens), count)
    before, after = place - edges[block], edges[block + 1] - 1 - place

    tracks = [pair_scores(query, template), query == template, np.append(0, np.log1p(skipped))]
    whole = [np.log(count) / 5, np.log1p(len(edges) - 2) / 2]
    if kind_of(hit) == "search":
        tracks.append(_SYMBOL_SCORE[np.frombuffer(hit.match.encode("ascii"), np.uint8)])
        whole += [hit.probability, np.log1p(max(hit.score, 0)) / 5]
    sums = np.zeros((len(tracks), count + 1))
    np.cumsum(tracks, axis=1, out=sums[:, 1:])
    low, high = np.maximum(place - _REACHES, 0), np.minimum(place + _REACHES + 1, count)
    rows = [
        ((sums[:, high] - sums[:, low]) / (high - low)).reshape(-1, count),
        # A pair is held in place by the score between it and the nearest gap on either side.
        np.tanh((sums[:, place + 1] - sums[:, place - before]) / 10),
        np.tanh((sums[:, place + after + 1] - sums[:, place]) / 10),
        1 / np.sqrt(1 + np.array([before, after, place, place[::-1]])),
        np.append(sums[:, -1] / count, whole)[:, None].repeat(count, axis=1),
    ]
    return np.concatenate(rows).T


@cache
def _layers(kind: str) -> list[np.ndarray]:
    return [np.array(layer) for layer in json.loads(TABLE.read_text())[kind]]


def evaluate(layers: list[np.ndarray], described: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The probabilities and the hidden units for (A, F) features."""
    weights, bias, out_weights, out_bias = layers
    hidden = np.tanh(described @ weights + bias)
    return 1 / (1 + np.exp(-(hidden @ out_weights + out_bias))), hidden


def estimate_reliability(hit: Hit, query: np.ndarray, template: np.ndarray) -> np.ndarray:
    """(A,) stand-in for the posteriors, within the range that Confidence digits can express."""
    if not len(query):
        return np.zeros(0, np.float32)
    probability, _ = evaluate(_layers(kind_of(hit)), features(hit, query, template))
    return np.clip(probability, 0.05, 0.95).astype(np.float32)
