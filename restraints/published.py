"""Restraints by the two published rules: Meier and Söding's product of odds, and MODELLER's sum of Gaussians."""

import math
from pathlib import Path

import numpy as np

from hhmodel.restraints.atom_pairs import KINDS, Terms, template_terms
from hhmodel.restraints.compiled import kernel
from hhmodel.restraints.curves import NEAREST, knot_distances, lay_knots
from hhmodel.restraints.evidence import Evidence
from hhmodel.restraints.runtime import run_network
from hhmodel.restraints.terms import Curves, Mixtures

MIXTURE_OUTPUTS = ("w", "shift", "sigma", "shift_bg", "sigma_bg")  # the shifts are the means less ln dₜ
GAUSSIAN_SPAN = 8  # σ on either side that a Gaussian's curve covers


def mixture_features(evidence: Evidence, terms: Terms) -> np.ndarray:
    """The paper's inputs (T, 3): ln dₜ, pp and sim."""
    similarity = evidence.similarity.astype(np.float32)[terms.template]
    return np.stack([np.log(terms.distance), terms.reliability, similarity], axis=1)


def published_mixtures(evidence: Evidence, atoms: np.ndarray, networks: Path | None) -> Mixtures:
    """One mixture for each pair (P, 2) and each template that covers it, raised to the template's weight."""
    terms = template_terms(evidence, atoms)
    features = mixture_features(evidence, terms)
    w, shift, sigma, shift_bg, sigma_bg = outputs = np.empty((len(MIXTURE_OUTPUTS), len(features)), np.float32)
    for kind, name in enumerate(KINDS):
        rows = np.flatnonzero(terms.kind == kind)
        if len(rows):
            found = run_network(networks, f"mixture_{name}", features=features.take(rows, axis=0))
            for output, key in zip(outputs, MIXTURE_OUTPUTS, strict=True):
                output[rows] = found[key]
    power = evidence.weights.astype(np.float32)[terms.template]
    return Mixtures(atoms, terms.pair, power, w, features[:, 0] + shift, sigma, features[:, 0] + shift_bg, sigma_bg)


def gaussian_features(evidence: Evidence, atoms: np.ndarray, terms: Terms) -> np.ndarray:
    """Inputs (T, 7) of the kind that MODELLER's σ has: dₜ, similarity, distance from gaps, and the kind of pair."""
    index = np.arange(len(evidence.types))
    diagonal = np.where(evidence.aligned, evidence.position - index, np.nan)
    edge = np.diff(diagonal, prepend=np.nan, append=np.nan) != 0  # (K, L + 1): a gap or an end comes before this one
    behind = index - np.maximum.accumulate(np.where(edge[:, :-1], index, 0), axis=1)
    ahead = np.minimum.accumulate(np.where(edge[:, 1:], index, len(index))[:, ::-1], axis=1)[:, ::-1] - index
    near_gap = (1 / (1 + np.minimum(behind, ahead))).astype(np.float32)
    i, j = (atoms // evidence.xyz.shape[2])[terms.pair].T
    similarity = evidence.similarity[terms.template]
    columns = [np.log(terms.distance), similarity, near_gap[terms.row, i] + near_gap[terms.row, j]]
    return np.stack(columns + [terms.kind == kind for kind in range(len(KINDS))], axis=1, dtype=np.float32)


def gaussian_curves(evidence: Evidence, atoms: np.ndarray, networks: Path | None) -> Curves:
    """-ln Σ αₖ·N(d; dₖ, σₖ) for each pair (P, 2), where a template's share α is proportional to 1/σ²."""
    terms = template_terms(evidence, atoms)
    sigma = run_network(networks, "gaussian", features=gaussian_features(evidence, atoms, terms))["sigma"]
    return sum_of_gaussians(atoms, terms.pair, terms.distance, sigma, sigma**-2)


def sum_of_gaussians(
    atoms: np.ndarray, pair: np.ndarray, mean: np.ndarray, sigma: np.ndarray, share: np.ndarray
) -> Curves:
    """Curves of -ln Σ share·N(d; mean, sigma) over each pair's terms (T,), with the shares normalised."""
    low, high = np.maximum(mean - GAUSSIAN_SPAN * sigma, NEAREST), mean + GAUSSIAN_SPAN * sigma
    curves = lay_knots(atoms, pair, low, high, sigma * 0.7)
    peak = np.log(share / np.bincount(pair, share)[pair] / (sigma * np.sqrt(2 * np.pi)))
    terms = np.array([mean, sigma, peak], np.float32)
    starts = np.searchsorted(pair, np.arange(len(atoms) + 1))
    _add_gaussians(curves.values, curves.offsets, knot_distances(curves), starts, terms)
    return curves


@kernel
def _add_gaussians(
    values: np.ndarray, offsets: np.ndarray, d: np.ndarray, starts: np.ndarray, terms: np.ndarray
) -> None:
    for p in range(len(starts) - 1):
        if starts[p] == starts[p + 1]:
            continue
        for k in range(offsets[p], offsets[p + 1]):
            top, total = -np.inf, 1.0  # the sum is total·exp(top), which cannot underflow
            for t in range(starts[p], starts[p + 1]):
                level = terms[2, t] - 0.5 * ((d[k] - terms[0, t]) / terms[1, t]) ** 2
                smaller = math.exp(-abs(level - top)) if abs(level - top) < 9 else 0.0
                total = total * smaller + 1 if level > top else total + smaller
                top = max(top, level)
            values[k] = -top - (math.log(total) if total > 1 else 0.0)
