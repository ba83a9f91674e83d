"""How closely a model follows each of its templates, residue by residue."""

import math
from typing import NamedTuple

import numpy as np

from hhmodel.chemistry import CA
from hhmodel.restraints.compiled import kernel
from hhmodel.restraints.confidence import THRESHOLDS
from hhmodel.restraints.evidence import Evidence
from hhmodel.restraints.vectors import distance, point

_SWITCH = 0.6  # what a change of template must gain, in agreement summed over residues: about five at 0.12 each
_LOOSEST = 0.55  # agreement below which a stretch follows no template; unrelated loops of one length reach about 0.5
_TRUST = 0.02  # weight of the network's trust, which only settles near ties


class Agreement(NamedTuple):
    """For each row of the evidence and each residue, over the residue's pairs within 15 Å in the model."""

    lddt: np.ndarray  # (K, L) CA lDDT between model and template; 0 where the template has no pair
    known: np.ndarray  # (K, L) share of those pairs that the template has


@kernel
def _compare(traces: np.ndarray, owner: np.ndarray, pairs: np.ndarray, d: np.ndarray) -> np.ndarray:
    counts = np.zeros((2, *owner.shape))
    for k in range(len(traces)):
        for p in range(len(pairs)):
            i, j = pairs[p, 0], pairs[p, 1]
            off = abs(distance(point(traces[k], i), point(traces[k], j)) - d[p])
            if not math.isnan(off) and owner[k, i] == owner[k, j]:
                kept = 0.0
                for threshold in THRESHOLDS:
                    kept += (off < threshold) / len(THRESHOLDS)
                for residue in (i, j):
                    counts[0, k, residue] += kept
                    counts[1, k, residue] += 1
    return counts


def agreement(evidence: Evidence, pairs: np.ndarray, d: np.ndarray) -> Agreement:
    """Given the model's close pairs of residues (P, 2) and their CA distances."""
    kept, known = _compare(np.ascontiguousarray(evidence.xyz[:, :, CA]), evidence.owner, pairs, d)
    return Agreement(kept / known.clip(1), known / np.bincount(pairs.ravel(), minlength=len(evidence.types)).clip(1))


def followed_templates(evidence: Evidence, trust: np.ndarray, lddt: np.ndarray) -> np.ndarray:
    """(L,) the template that each residue follows, or -1: the closest one, changed only where that clearly pays."""
    merit = np.where(evidence.position >= 0, lddt + _TRUST * np.exp(trust - trust.max(0)), -_SWITCH)
    rows = _best_path(np.ascontiguousarray(np.vstack([merit, np.full(merit.shape[1], _LOOSEST)]).T), evidence.chain)
    cell = np.minimum(rows, len(merit) - 1), np.arange(len(rows))
    return np.where((rows < len(merit)) & (evidence.position[cell] >= 0), evidence.owner[cell], -1)


@kernel
def _best_path(merit: np.ndarray, chain: np.ndarray) -> np.ndarray:
    """Viterbi over (L, states) merits, which become the totals."""
    length, states = merit.shape
    path, came_from = np.zeros(length, np.int64), np.empty((length, states), np.int64)
    for i in range(length):
        for k in range(states):
            if i:
                switched = merit[i - 1, path[i - 1]] - (_SWITCH if chain[i] == chain[i - 1] else 0.0)
                came_from[i, k] = k if merit[i - 1, k] >= switched else path[i - 1]
                merit[i, k] += max(merit[i - 1, k], switched)
            if merit[i, k] > merit[i, path[i]]:
                path[i] = k
    for i in range(length - 1, 0, -1):
        path[i - 1] = came_from[i, path[i]]
    return path
