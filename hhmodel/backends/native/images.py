"""Symmetric copies: atoms that the builder never moves, but that follow those of the unit.

The operators stay as they are. The unit's moving against their axes is all the freedom that a point group has.
"""

from dataclasses import dataclass

import numpy as np

from hhmodel.chemistry import CA, SLOTS
from hhmodel.geometry.superposition import fit
from hhmodel.geometry.touching import IDENTITY, moved, touching
from hhmodel.records import Problem
from hhmodel.restraints.compiled import kernel

_INTERFACE, _ELSEWHERE = 12.0, 0.1  # Å between CA atoms; the say of the other residues in how the unit is seated


@dataclass(frozen=True)
class Images:
    """The m atoms of the copies, by flat index. Without symmetry there are none, and the methods do nothing."""

    atoms: np.ndarray  # (m,) int64
    sources: np.ndarray  # (m,) int64 the unit's atom that each follows
    operator: np.ndarray  # (m,) int64
    operators: np.ndarray  # (G, 3, 4)
    residues: np.ndarray  # (L,) bool: the residue lies in a copy
    trace: np.ndarray  # (n, 3) Å, where the unit's CA atoms lie in the operators' frame; NaN if unknown

    def place(self, xyz: np.ndarray) -> None:
        """Bring the copies in xyz (atoms, 3) up to date."""
        if len(self.atoms):
            _place(xyz, self.atoms, self.sources, self.operator, self.operators)

    def fold(self, out: np.ndarray) -> None:
        """Add the gradient of the copies in out (atoms, 4) to that of their sources."""
        if len(self.atoms):
            _fold(out, self.atoms, self.sources, self.operator, self.operators)

    def seat(self, residues: np.ndarray) -> None:
        """Move the unit in residues (L, 14, 3) into the operators' frame, above all by its interfaces, and copy it."""
        if not len(self.atoms):
            return
        unit = residues[: len(self.trace)]
        say = _ELSEWHERE * ~np.isnan(self.trace[:, 0])
        for operator in self.operators[np.unique(self.operator)]:
            say[touching(self.trace, moved(self.trace, operator), _INTERFACE)[0]] = 1
        say *= ~np.isnan(unit[:, CA, 0])
        trace, weights = np.ascontiguousarray(unit[:, CA]), say
        for _ in range(4):  # residues that lie otherwise than in the leading template lose their say
            rotation, shift = fit(trace, self.trace, weights)
            weights = np.nan_to_num(say / (1 + np.square(trace @ rotation.T + shift - self.trace).sum(1) / 9))
        unit[:] = unit @ rotation.T + shift
        protein = self.atoms < SLOTS * len(residues)
        atoms, sources, operator = (each[protein] for each in (self.atoms, self.sources, self.operator))
        _place(residues.reshape(-1, 3), atoms, sources, operator, self.operators)


def find_images(problem: Problem) -> Images:
    """The copies among a problem's residues and ligands."""
    length, symmetry = len(problem.query.sequence), problem.symmetry
    if symmetry is None:
        none = np.zeros(0, np.int64)
        return Images(none, none, none, IDENTITY[None], np.zeros(length, bool), np.zeros((0, 3)))
    sizes = np.array([SLOTS] * length + [len(ligand.xyz) for ligand in problem.ligands])
    starts = np.cumsum(sizes) - sizes
    source = np.r_[symmetry.source, length + symmetry.ligand_source]
    operator = np.r_[symmetry.operator, symmetry.ligand_operator].repeat(sizes)
    atoms = np.flatnonzero(operator)
    sources = atoms + (starts[source] - starts).repeat(sizes)[atoms]
    return Images(atoms, sources, operator[atoms], symmetry.operators, symmetry.operator > 0, symmetry.seat)


@kernel
def _place(xyz: np.ndarray, atoms: np.ndarray, sources: np.ndarray, which: np.ndarray, moves: np.ndarray) -> None:
    for n in range(len(atoms)):
        x, y, z, g = xyz[sources[n], 0], xyz[sources[n], 1], xyz[sources[n], 2], which[n]
        for axis in range(3):
            xyz[atoms[n], axis] = (
                moves[g, axis, 0] * x + moves[g, axis, 1] * y + moves[g, axis, 2] * z + moves[g, axis, 3]
            )


@kernel
def _fold(out: np.ndarray, atoms: np.ndarray, sources: np.ndarray, which: np.ndarray, moves: np.ndarray) -> None:
    for n in range(len(atoms)):
        x, y, z, g = out[atoms[n], 0], out[atoms[n], 1], out[atoms[n], 2], which[n]
        for axis in range(3):
            out[sources[n], axis] += moves[g, 0, axis] * x + moves[g, 1, axis] * y + moves[g, 2, axis] * z
