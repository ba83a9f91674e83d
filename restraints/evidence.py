"""What the templates say about the query, as arrays: the input of every network, in training and in prediction."""

from dataclasses import dataclass

import numpy as np

SLOTS = 14
N, CA, C, O, CB = range(5)  # noqa: E741


@dataclass(frozen=True)
class Evidence:
    """K templates on L query residues. Residue types are 0-19; atom slots are N, CA, C, O, CB and the rest of 14."""

    types: np.ndarray  # (L,) int64
    chain: np.ndarray  # (L,) int64
    xyz: np.ndarray  # (K, L, 14, 3) float32 Å: the template's equivalent of each *query* atom, NaN if it has none
    position: np.ndarray  # (K, L) int64 place in the template's chain, -1 where xyz has no CA
    aligned: np.ndarray  # (K, L) bool: the alignment pairs them. Elsewhere xyz may continue its ends, as a guess
    reliability: np.ndarray  # (K, L) float32 probability of a right alignment; 0 where not aligned
    similarity: np.ndarray  # (K,) bits per aligned pair
    probability: np.ndarray  # (K,) that the template is a homologue; 1 if the user gave it
    weights: np.ndarray  # (K,) tree weights
    template_types: np.ndarray  # (K, L) int64, 20 where position is -1
    torsions: np.ndarray  # (K, L, 3) float32 φ, ψ and the preceding ω in the template, radians, NaN if unknown
    chi: np.ndarray  # (K, L, 4) float32 radians, NaN if unknown or without equivalent in the query's residue
    query_features: np.ndarray  # (L, Q) float32
    template_features: np.ndarray  # (K, L, T) float32
