"""What the templates say about the query, as arrays: the input of every network, in training and in prediction."""

from dataclasses import dataclass

import numpy as np

SLOTS = 14
N, CA, C, O, CB = range(5)  # noqa: E741
# (20, 4) where the range of a χ starts if its group looks the same after half a turn, else NaN
HALF_TURN_START = np.full((20, 4), np.nan)
HALF_TURN_START[[2, 3, 4, 19], [1, 2, 1, 1]] = -np.pi / 2, -np.pi / 2, 0, 0  # Asp χ2, Glu χ3, Phe and Tyr χ2
HALF_TURN = ~np.isnan(HALF_TURN_START)


@dataclass(frozen=True)
class Evidence:
    """T templates in K rows along L query residues. Types are 0-19; slots are N, CA, C, O, CB and the rest of 14.

    Usually each template has a row to itself. Where there are many, those that lie apart along the query share one, so
    that memory follows the aligned residues. Each keeps its own frame: a distance counts only within one template.
    """

    types: np.ndarray  # (L,) int64
    chain: np.ndarray  # (L,) int64
    source: np.ndarray  # (L,) int64 the residue that each is a symmetric copy of; itself for the first n, the unit
    places: tuple[tuple[int, slice], ...]  # (T,) each template's row, and its part of that row
    owner: np.ndarray  # (K, L) int64 the template whose part that is
    xyz: np.ndarray  # (K, L, 14, 3) float32 Å: the template's equivalent of each *query* atom, NaN if it has none
    position: np.ndarray  # (K, L) int64 place in the template's chain, -1 where xyz has no CA
    aligned: np.ndarray  # (K, L) bool: the alignment pairs them. Elsewhere xyz may continue its ends, as a guess
    reliability: np.ndarray  # (K, L) float32 probability of a right alignment; 0 where not aligned
    plddt: np.ndarray  # (K, L) float32 0-100 of a predicted template; NaN for an experimental one, or none
    similarity: np.ndarray  # (T,) bits per aligned pair
    probability: np.ndarray  # (T,) that the template is a homologue; 1 if the user gave it
    weights: np.ndarray  # (T,) tree weights
    template_types: np.ndarray  # (K, L) int64, 20 where position is -1
    torsions: np.ndarray  # (K, L, 3) float32 φ, ψ and the preceding ω in the template, radians, NaN if unknown
    chi: np.ndarray  # (K, L, 4) float32 radians, NaN if unknown or without equivalent in the query's residue
    query_features: np.ndarray  # (L, Q) float32
    template_features: np.ndarray  # (K, L, F) float32

    @property
    def unit(self) -> int:
        """How many residues are no copy of another."""
        return int(self.source.max()) + 1

    def together(self, i: np.ndarray, j: np.ndarray) -> np.ndarray | bool:
        """(K, P) whether a row has both residues of a pair from one template."""
        return len(self.places) == len(self.owner) or self.owner[:, i] == self.owner[:, j]
