"""Moves that superpose CA traces: by their common core, or by the surroundings of a ligand."""

import numpy as np

from hhmodel.geometry.superposition import MIN_SHARED, SHORTEST_SCALE, fit, tm_fit
from hhmodel.geometry.touching import moved

_REACH = 8.0  # Å from the ligand at which a CA has half its say: about the second shell of residues


def core_fit(mobile: np.ndarray, fixed: np.ndarray) -> np.ndarray | None:
    """The (3, 4) move that fits most of one (n, 3) trace on another, or None if too few rows are known in both."""
    shared = int(np.count_nonzero(~np.isnan(mobile[:, 0] + fixed[:, 0])))
    return (
        np.column_stack(tm_fit(mobile, fixed, max(shared, SHORTEST_SCALE), False)[1:]) if shared >= MIN_SHARED else None
    )


def site_fit(theirs: np.ndarray, ours: np.ndarray, ligand: np.ndarray) -> np.ndarray:
    """The (3, 4) move that fits (n, 3) CA atoms where they lie around a ligand."""
    nearest = np.sqrt(np.square(theirs[:, None] - ligand[:: max(len(ligand) // 8, 1)]).sum(2).min(1))
    weights = nearness = 1 / (1 + (nearest / _REACH) ** 6)
    for _ in range(3):  # a loop that lies elsewhere must not drag the ligand along
        move = np.column_stack(fit(theirs, ours, weights))
        squared = np.square(moved(theirs, move) - ours).sum(1)
        weights = nearness / (1 + squared / 2)
    return move
