"""Searches with the queries that the aligner never saw: they set its probabilities, and train other networks."""

import json
import math
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from hhmodel.chemistry import CA
from hhmodel.files import write_atomically
from hhmodel.formats.structure import read_chain
from hhmodel.geometry.superposition import tm_fit
from hhmodel.options import Options
from hhmodel.records import Hit
from hhmodel.search import aligner, encoding
from hhmodel.search.files import hit_name
from hhmodel.search.finding import result_text
from hhmodel.search.folders import from_folder
from hhmodel.search.sources import Source
from hhmodel.training.aligner_examples import Examples

QUERIES, SHUFFLED = 120, 60
SHUFFLED_WEIGHT = 10  # of their hits: a query with no relative must not get a probable one, rare as that is among hits
DOMAIN, SMALLEST_DOMAIN = 100, 35  # residues
TAIL = 5  # the best hits of a shuffled query that the tail of chance scores is fitted to


def same_fold(query_ca: np.ndarray, template_ca: np.ndarray) -> bool:
    """Whether (A, 3) aligned CA atoms have a TM-score above 0.5, or above 0.4 if they are fewer than 80."""
    pairs = len(query_ca)
    return pairs >= 3 and tm_fit(template_ca.astype(float), query_ca.astype(float), pairs, False)[0] > (
        0.5 if pairs >= 80 else 0.4
    )


def held_out_queries(examples: Examples) -> list[str]:
    return sorted(name for name in examples.held_out if name in examples.proteins and examples.proteins[name].consensus)


def write_held_out_searches(examples: Examples, structures: Path, folder: Path) -> None:
    """An ordinary .hhr for each held-out query, against the indexed structures without its own chain."""
    for name in np.random.default_rng(1).permutation(held_out_queries(examples)).tolist():
        query, sources, searched = _gather(name, examples.proteins[name].sequence, structures)
        write_atomically(folder / f"{name}.hhr", result_text(name, query, sources, searched, Options((structures,))))


def _gather(name: str, sequence: str, structures: Path) -> tuple[encoding.Side, list[Source], int]:
    query = encoding.encode_query(sequence)
    found = from_folder(query, structures)
    return query, [s for s in found.sources if hit_name(s.path, s.chain_id).upper() != name.upper()], found.searched


def calibrate(examples: Examples, structures: Path, report: Callable[[str], None] = print) -> None:
    """Fit a hit's probability of having its query's fold, and the tail of chance scores, and store both."""
    rng, path = np.random.default_rng(0), encoding.FOLDER / aligner.CALIBRATION
    names = rng.permutation(held_out_queries(examples)).tolist()
    rows, labels, shares, best = [], [], [], []
    traces = cache(lambda path, chain_id: read_chain(path, chain_id).xyz[:, CA].copy())
    for rank, name in enumerate(names[: QUERIES + SHUFFLED]):
        protein, shuffled = examples.proteins[name], rank < min(SHUFFLED, len(names) / 2)
        sequence = "".join(rng.permutation(list(protein.sequence))) if shuffled else protein.sequence
        query, sources, searched = _gather(name, sequence, structures)
        chance = []
        for source in sources:
            ca, template = traces(source.path, source.chain_id), source.side()
            for hit in aligner.unrated_placements(query, template, 2):
                rows.append(aligner.probability_features(hit, query, template))
                labels.append(not shuffled and _is_right(hit, protein.ca, ca))
                shares.append(SHUFFLED_WEIGHT if shuffled else 1)
                chance.append(aligner.hit_evidence(hit, query, template))
        best += [sorted(chance, reverse=True)[:TAIL]] if shuffled else []
    features, truth = np.array(rows), np.array(labels, float)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = features @ weights
        value = (np.logaddexp(0, logits) - truth * logits) @ shares + 0.005 * weights @ weights
        return value, features.T @ ((expit(logits) - truth) * shares) + 0.01 * weights

    weights = minimize(loss, np.zeros(features.shape[1]), jac=True).x
    # Above a level that a known share of the chains reach, chance scores fall off exponentially.
    level = np.median([scores[-1] for scores in best])
    beyond = [score - level for scores in best for score in scores if score > level]
    slope = 1 / np.mean(beyond)
    tail = [slope, slope * level + math.log(TAIL / searched)]
    write_atomically(
        path, json.dumps({"probability": weights.round(4).tolist(), "tail": np.round(tail, 4).tolist()}) + "\n"
    )
    aligner.calibration.cache_clear()
    classes = np.digitize(expit(features @ weights), edges := [0.05, 0.2, 0.5, 0.8, 0.95])
    for k in np.unique(classes):
        report(f"from {[0, *edges][k]:.0%}: {truth[classes == k].mean():.1%} of {np.sum(classes == k)} hits are right")


def _is_right(hit: Hit, query_ca: np.ndarray, template_ca: np.ndarray) -> bool:
    """A helix or two fit anywhere, so the match must also be a fair part of a domain.

    A close relative is right even where its domains have moved.
    """
    own, other = query_ca[hit.query_index], template_ca[hit.template_start + hit.template_index].astype(float)
    domain = max(len(own), min(len(query_ca), len(template_ca), DOMAIN), SMALLEST_DOMAIN)
    close = hit.identity > 0.4 and len(own) >= max(0.6 * domain, 25)
    return close or (same_fold(own, other) and tm_fit(other, own, domain, False)[0] > 0.45)
