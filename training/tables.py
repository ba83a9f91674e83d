"""Derive the builder's geometry, rotamers and Ramachandran levels: python -m hhmodel.training.tables STRUCTURES"""

import itertools
import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter

from hhmodel.backends.native.tables import BOND_STEPS, RAMA_BINS, RAMA_CLASSES, ROTAMERS, TABLE_FILE, rama_classes
from hhmodel.chemistry import AMINO_ACIDS, ATOM_NAMES, CA, CB, CHI_COUNT, CHI_PATH, PARENT, SLOTS, C, O, residue_types
from hhmodel.formats.structure import read_structure
from hhmodel.geometry import peptides
from hhmodel.geometry.angles import backbone_torsions, dihedrals
from hhmodel.guide.equivalence import own_slots
from hhmodel.records import Chain
from hhmodel.restraints.joint_inputs import chi_bins

WORST_RESOLUTION = 2.2  # Å
_FLAT_ENDS = {"D": 1, "N": 1, "F": 1, "Y": 1, "H": 1, "W": 1, "E": 2, "Q": 2}  # the χ that turns a flat group
_RAREST_ROTAMER = 0.002


def _circular(angles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mean and a spread that outliers do not inflate, along the first axis."""
    mean = np.angle(np.exp(1j * angles).mean(0))
    off = np.angle(np.exp(1j * (angles - mean)))
    return mean + np.median(off, 0), 1.48 * np.median(np.abs(off), 0)


def _dihedral(xyz: np.ndarray, slots: Iterable[int]) -> np.ndarray:
    return dihedrals(xyz, SLOTS * np.arange(len(xyz))[:, None] + np.array(list(slots)))


def internal_coordinates(kind: int, xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each slot from CB on: three earlier slots and its χ or -1; length, angle and dihedral less that χ."""
    anchors, values = np.full((SLOTS, 4), -1), np.zeros((SLOTS, 3))
    path = CHI_PATH[kind].tolist()
    for slot in range(CB, len(ATOM_NAMES[kind])):
        c = PARENT[kind, slot]
        b = PARENT[kind, c]
        a = C if slot == CB else PARENT[kind, b]
        chi = next((n for n in range(CHI_COUNT[kind]) if path[n + 1 : n + 3] == [b, c]), -1)
        torsion = _dihedral(xyz, (a, b, c, slot)) - (_dihedral(xyz, path[chi : chi + 4]) if chi >= 0 else 0)
        u, v = xyz[:, b] - xyz[:, c], xyz[:, slot] - xyz[:, c]
        length = np.linalg.norm(v, axis=1)
        angle = np.arccos((u * v).sum(1) / np.linalg.norm(u, axis=1) / length)
        anchors[slot], values[slot] = (a, b, c, chi), (np.median(length), np.median(angle), _circular(torsion)[0])
    return anchors, values


def volumes(kind: int, xyz: np.ndarray) -> list[tuple[float, ...]]:
    """Type, four slots and their signed volume: of each atom with three neighbours, and of each flat path."""
    bonded = BOND_STEPS[kind] == 1
    slots = range(len(ATOM_NAMES[kind]))
    centres = [(slot, *np.flatnonzero(bonded[slot])) for slot in slots if bonded[slot].sum() == 3]
    paths = [q for q in itertools.permutations(slots[CB:], 4) if q[0] < q[3] and bonded[q[:3], q[1:]].all()]
    rows = []
    for quad in centres + paths:
        volume = np.linalg.det(xyz[:, quad[1:]] - xyz[:, quad[:1]])
        flat = np.percentile(np.abs(volume), 80) < 0.3
        if flat or quad in centres:
            rows.append((kind, *quad, 0.0 if flat else float(np.median(volume))))
    return rows


def rotamers(kind: int, chi: np.ndarray) -> dict[str, np.ndarray]:
    """The commonest combinations of wells: their χ bins as a range, mean χ, spread and frequency."""
    count = CHI_COUNT[kind]
    width = np.where(np.arange(4) == _FLAT_ENDS.get(AMINO_ACIDS[kind]), 1, 2)
    classes = chi_bins(chi, np.full(len(chi), kind)) // width * width
    found, member, sizes = np.unique(classes[:, :count], axis=0, return_inverse=True, return_counts=True)
    table = {"bins": np.zeros((ROTAMERS, 4, 6), bool), "frequency": np.zeros(ROTAMERS)}
    table |= {"chi": np.zeros((ROTAMERS, 4)), "spread": np.ones((ROTAMERS, 4))}
    for row, which in enumerate(np.argsort(-sizes, kind="stable")[:ROTAMERS]):
        if sizes[which] >= _RAREST_ROTAMER * len(chi):
            table["chi"][row, :count], table["spread"][row, :count] = _circular(chi[member == which, :count])
            table["frequency"][row] = sizes[which] / len(chi)
            for n, first in enumerate(found[which]):
                table["bins"][row, n, first : first + width[n]] = True
    return table


def rama_levels(torsions: np.ndarray) -> np.ndarray:
    """For each cell of φ and ψ, the share of residues that lie in cells less dense than it."""
    edges = np.linspace(-np.pi, np.pi, RAMA_BINS + 1)
    counts = np.histogram2d(torsions[:, 0], torsions[:, 1], [edges, edges])[0]
    density = gaussian_filter(counts, 0.5, mode="wrap") + 0.02 * gaussian_filter(counts, 2, mode="wrap", truncate=9)
    order = np.argsort(density, axis=None)
    level = np.empty(density.size)
    level[order] = np.cumsum(density.ravel()[order]) / density.sum()
    return level.reshape(density.shape)


def peptide_turns(chains: Iterable[Chain]) -> np.ndarray:
    """The mean direction of O about the line between its two CA atoms, for each shape of the trace."""
    total = np.zeros(peptides.SHAPE, complex)
    for chain in chains:
        residues, cell, axes = peptides.peptide_frames(chain.xyz[:, CA].astype(float))
        across = np.einsum("nax,nx->na", axes, chain.xyz[residues, O] - chain.xyz[residues, CA])
        np.add.at(total, cell, np.nan_to_num(across @ [1, 1j]))
    return np.angle(total + 0.02 * gaussian_filter(total, 1, mode=("wrap", "nearest", "nearest"))).astype(np.float32)


def derive(chains: Iterable[Chain]) -> dict[str, np.ndarray]:
    """The tables, from the less mobile four fifths of each chain."""
    columns = []
    for chain in chains:
        types = residue_types(chain.sequence)
        _, chi = own_slots(chain.sequence, chain.xyz)
        steady = chain.bfactor <= np.percentile(chain.bfactor, 80)
        each = (types, chain.xyz, chi, backbone_torsions(chain.xyz), rama_classes(types))
        columns.append([column[steady] for column in each])
    types, xyz, chi, torsions, classes = map(np.concatenate, zip(*columns, strict=True))
    known = ~np.isnan(torsions[:, :2]).any(1)
    per_type, all_volumes = [], []
    for kind, names in enumerate(ATOM_NAMES):
        whole = (types == kind) & ~np.isnan(xyz[:, : len(names), 0]).any(1)
        some = xyz[whole][:: max(whole.sum() // 4000, 1)].astype(float)
        anchors, internal = internal_coordinates(kind, some)
        distances = np.nan_to_num(np.median(np.linalg.norm(some[:, :, None] - some[:, None], axis=3), 0))
        table = {f"rotamer_{name}": value for name, value in rotamers(kind, chi[whole]).items()}
        per_type.append(table | {"anchors": anchors, "internal": internal, "distances": distances})
        all_volumes += volumes(kind, some)
    tables = {name: np.array([table[name] for table in per_type]) for name in per_type[0]}
    levels = [rama_levels(torsions[known & (classes == kind)]) for kind in range(RAMA_CLASSES)]
    return tables | {"volumes": np.array(all_volumes), "rama_levels": np.array(levels)}


def main(structures: Path) -> None:
    """Rewrite the shipped tables from the well-resolved chains in a folder of coordinate files."""
    files = map(read_structure, sorted(structures.iterdir()))
    chains = (file.part(file.members(name)) for file in files for name in file.chain_ids())
    sharp = [chain for chain in chains if chain.resolution <= WORST_RESOLUTION]
    np.save(peptides.TABLE_FILE, peptide_turns(sharp))
    tables = derive(sharp)
    small = {name: table.astype(np.float32) if table.dtype == float else table for name, table in tables.items()}
    np.savez_compressed(TABLE_FILE, allow_pickle=False, **small)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
