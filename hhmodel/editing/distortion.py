"""Bonds and angles that were bent to make room. A residue that does not fit can hide its overlaps in them."""

from typing import NamedTuple

import numpy as np

from hhmodel.backends.native.tables import BOND_STEPS, tables
from hhmodel.chemistry import ATOM_NAMES, RESIDUE_NAMES
from hhmodel.editing.atoms import Atoms

# Å off the usual distance of atoms one and two bonds apart: about four standard deviations; the second is 10°.
_TOLERANCE = {1: 0.08, 2: 0.15}


class Distortion(NamedTuple):
    """Two atoms of one residue, one or two bonds apart, at the wrong distance."""

    residue: str
    atoms: tuple[str, str]
    distance: float  # Å
    usual: float  # Å


def find_distortions(atoms: Atoms, changed: np.ndarray) -> list[Distortion]:
    """Those that involve a `changed` atom, the worst first."""
    found = []
    for residue in np.unique(atoms.residue[changed]):
        start, end = np.searchsorted(atoms.residue, [residue, residue + 1]).tolist()
        if (name := atoms.residue_name[start]) not in RESIDUE_NAMES:
            continue
        kind = RESIDUE_NAMES.index(name)
        # Of an atom's alternative places, the first is the one that was built on.
        first = {atoms.name[atom]: atom for atom in reversed(range(start, end))}
        slots = [slot for slot, each in enumerate(ATOM_NAMES[kind]) if each in first]
        own, block = [first[ATOM_NAMES[kind][slot]] for slot in slots], np.ix_(slots, slots)
        distance = np.linalg.norm(atoms.xyz[own, None] - atoms.xyz[own], axis=2)
        steps, usual = BOND_STEPS[kind][block], tables().distances[kind][block]
        allowed = np.select([steps == n for n in _TOLERANCE], list(_TOLERANCE.values()), np.inf)
        wrong = (np.abs(distance - usual) > allowed) & (changed[own, None] | changed[own])
        for a, b in np.argwhere(np.triu(wrong)).tolist():
            names = str(atoms.name[own[a]]), str(atoms.name[own[b]])
            found.append(Distortion(atoms.residue_of(start), names, float(distance[a, b]), float(usual[a, b])))
    return sorted(found, key=lambda each: -abs(each.distance - each.usual))
