"""A first backbone on a CA trace: each peptide is taken from the template that weighs most there."""

import math
from collections.abc import Sequence

import numpy as np

from hhmodel.chemistry import CA, SLOTS, C, N, O
from hhmodel.geometry.angles import LONGEST_PEPTIDE_BOND
from hhmodel.geometry.superposition import fit
from hhmodel.records import Template
from hhmodel.restraints.compiled import kernel
from hhmodel.restraints.vectors import dot, point

_OUTER = 0.2  # weight of the CA on either side of a peptide's own two, which fix its turn about their axis


@kernel
def _fit_peptides(xyz: np.ndarray, backbones: np.ndarray, source: np.ndarray) -> None:
    theirs, ours, weights = np.empty((4, 3)), np.empty((4, 3)), np.empty(4)
    for i in range(len(source)):
        if source[i] < 0:
            continue
        backbone = backbones[source[i]]
        for row in range(4):
            j = min(max(i - 1 + row, 0), len(xyz) - 1)
            for axis in range(3):
                theirs[row, axis], ours[row, axis] = backbone[j, CA, axis], xyz[j, CA, axis]
            own = i <= j <= i + 1
            weights[row] = 1.0 if own else _OUTER if source[min(j, i + 1)] >= 0 else 0.0
            if math.isnan(theirs[row, 0]):
                weights[row] = 0.0
        rotation, shift = fit(theirs, ours, weights)
        for j in range(i, i + 2):
            for slot in (N, C, O):
                # The first N belongs to the peptide before, if there is one; the next will replace the last C and O.
                if j > i or slot != N or math.isnan(xyz[j, N, 0]):
                    for axis in range(3):
                        xyz[j, slot, axis] = dot(point(rotation, axis), point(backbone[j], slot)) + shift[axis]


def with_peptides(ca: np.ndarray, templates: Sequence[Template], share: np.ndarray) -> np.ndarray:
    """(L, 14, 3) the trace with N, C and O wherever a template that has a share (K, L) in a peptide holds it."""
    backbones = np.array([template.chain.xyz[template.position, : O + 1] for template in templates], float)
    backbones[np.array([template.position < 0 for template in templates])] = np.nan
    joined = np.linalg.norm(backbones[:, :-1, C] - backbones[:, 1:, N], axis=2) < LONGEST_PEPTIDE_BOND
    claim = share[:, :-1] * share[:, 1:] * joined
    xyz = np.full((len(ca), SLOTS, 3), np.nan)
    xyz[:, CA] = ca
    _fit_peptides(xyz, backbones, np.where(claim.any(0), claim.argmax(0), -1))
    return xyz
