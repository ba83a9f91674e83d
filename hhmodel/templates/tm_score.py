"""TM-scores of templates: predicted against the query, and measured against each other."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hhmodel.chemistry import CA
from hhmodel.geometry.superposition import MIN_SHARED, tm_fit
from hhmodel.records import Hit, Template
from hhmodel.restraints.runtime import run_network
from hhmodel.restraints.selection import HIT_FEATURES

BEST_RESOLUTION, WORST_RESOLUTION = 1.5, 4.0  # Å; the network sees no difference beyond them


def hit_features(hit: Hit, length: int, template: Template | None = None) -> list[float]:
    """The row of HIT_FEATURES. Without the template, they are the best that its coordinates could turn out to be."""
    reliability = hit.reliability[template.position[hit.query_index] >= 0] if template else hit.reliability
    resolution = template.chain.resolution if template else BEST_RESOLUTION
    count, columns = max(len(reliability), 1), len(hit.reliability)
    sure = float(reliability.sum())
    spanned = int(hit.query_index[-1] - hit.query_index[0] + hit.template_index[-1]) + 2
    features = {
        "coverage": count / length,
        "sum_probs": sure / length,
        "reliability": 4 * sure / count - 3,
        "length": math.log(min(length, 800) / 200),
        "columns": math.log(min(count, 800) / 150),
        "gaps": 2 * math.log(spanned / columns / 2),
        "identity": 4 * hit.identity - 1,
        "similarity": 2 * hit.similarity - 1,
        "has_posteriors": hit.has_posteriors,
        "has_score": hit.score > 0,
        "score": math.log(min(hit.score, 1000) / 100) if hit.score > 0 else 0,
        "score_per_column": min(hit.score / columns, 3) - 1,
        "probability": hit.probability - 1,
        "has_ss_score": abs(hit.ss_score) > 0,
        "ss_score": min(10 * hit.ss_score / length, 2),
        "has_resolution": resolution > 0,
        "resolution": min(max(resolution, BEST_RESOLUTION), WORST_RESOLUTION) - 2,
    }
    return [0.0 if math.isnan(features[name]) else float(features[name]) for name in HIT_FEATURES]


def predict_tm(features: Sequence[list[float]], networks: Path | None) -> tuple[np.ndarray, np.ndarray]:
    """Each row's TM-score over the whole query, and over only the residues that it covers."""
    found = run_network(networks, "tm_score", features=np.array(features, np.float32))
    return found["whole"].astype(float), found["covered"].astype(float)


def trace(template: Template) -> np.ndarray:
    """The template's CA (L, 3) at each query residue, NaN where it has none."""
    return np.where(template.position[:, None] >= 0, template.chain.xyz[template.position, CA], np.nan).astype(float)


def mutual_tm(templates: Sequence[Template]) -> tuple[np.ndarray, np.ndarray]:
    """TM-scores (K, K) over the query residues that two templates share, 0 if too few, and their number (K, K)."""
    traces = [trace(template) for template in templates]
    covered = np.array([template.position >= 0 for template in templates], float)
    shared = (covered @ covered.T).astype(int)
    tm = np.eye(len(templates))
    for a, b in np.argwhere(np.triu(shared >= MIN_SHARED, 1)).tolist():
        tm[a, b] = tm[b, a] = tm_fit(traces[a], traces[b], shared[a, b], False)[0]
    return tm, shared
