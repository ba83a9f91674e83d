"""The query's atoms on a template: which of its atoms stands for which of ours."""

import numpy as np

from hhmodel.chemistry import AMINO_ACIDS, ATOM_NAMES, CB, SLOTS, residue_types
from hhmodel.geometry.angles import chi_angles, ideal_cb
from hhmodel.restraints.evidence import HALF_TURN, HALF_TURN_START

# Atoms of one line take the same place, given the same rotamer. Val's CG2 is the one that matches Ile's CG1.
_SAME_PLACE = (
    "C:SG S:OG T:OG1 I:CG1 V:CG2 DEFHKLMNQRWY:CG",
    "TI:CG2 V:CG1",
    "EKQR:CD M:SD",
    "FWY:CD1 H:ND1",
    "FHWY:CD2",
    "FY:CE1",
    "FY:CE2",
    "FY:CZ",
    "DN:OD1",
    "D:OD2 N:ND2",
    "EQ:OE1",
    "E:OE2 Q:NE2",
    "KM:CE R:NE",
    "K:NZ R:CZ",
)


def _equivalent_slots() -> np.ndarray:
    slots = np.full((20, 20, SLOTS), -1)
    for query, names in enumerate(ATOM_NAMES):
        backbone = min(len(names), CB + 1)
        slots[query, :, :backbone] = np.arange(backbone)
        slots[query, query, : len(names)] = np.arange(len(names))
    for line in _SAME_PLACE:
        named = [(AMINO_ACIDS.index(a), word.split(":")[1]) for word in line.split() for a in word.split(":")[0]]
        for query, query_atom in named:
            for template, atom in named:
                slots[query, template, ATOM_NAMES[query].index(query_atom)] = ATOM_NAMES[template].index(atom)
    return slots


def _swapped_slots() -> np.ndarray:
    """Beyond a symmetric χ, each atom that is numbered 1 trades places with its twin that is numbered 2."""
    swapped = np.tile(np.arange(SLOTS), (20, 1))
    for kind in np.flatnonzero(HALF_TURN.any(1)):
        twins = [name.translate(str.maketrans("12", "21")) for name in ATOM_NAMES[kind]]
        swapped[kind, : len(twins)] = [ATOM_NAMES[kind].index(name) for name in twins]
    return swapped


EQUIVALENT_SLOT = _equivalent_slots()  # (query type, template type, query slot) -> template slot, or -1
_SWAPPED = _swapped_slots()  # (20, 14) slots after half a turn


def with_cb(xyz: np.ndarray) -> np.ndarray:
    """A copy of (n, 14, 3) residues, with CB built where glycine or a backbone-only file has none."""
    xyz = xyz.copy()
    absent = np.isnan(xyz[:, CB, 0])
    xyz[absent, CB] = ideal_cb(xyz[absent, :CB])
    return xyz


def thread(types: np.ndarray, template_types: np.ndarray, xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Move (n, 14, 3) template residues into the slots of n query residues; also give their (n, 4) χ angles.

    Symmetric side chains are named by their χ, so that templates and natives agree about which atom is which.
    """
    slots = EQUIVALENT_SLOT[types, template_types]
    threaded = xyz.reshape(-1, 3).take(SLOTS * np.arange(len(types))[:, None] + slots, axis=0, mode="clip")
    threaded[slots < 0] = np.nan
    chi = chi_angles(threaded, types)
    turned = np.floor((chi - HALF_TURN_START[types]) / np.pi)
    turned = np.where(np.abs(turned) == 1, turned, 0)
    rows = np.flatnonzero(turned.any(1))
    threaded[rows] = threaded[rows[:, None], _SWAPPED[types[rows]]]
    return threaded, chi - np.pi * turned


def own_slots(sequence: str, xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A structure threaded on itself: its coordinates and χ angles under the same naming as any template's."""
    types = residue_types(sequence)
    return thread(types, types, with_cb(xyz))
