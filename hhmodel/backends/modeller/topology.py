"""MODELLER's order of atoms, which restraint files count in, and its relation to our flat atom indices."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from hhmodel.chemistry import ATOM_NAMES, RESIDUE_NAMES, SLOTS, residue_types
from hhmodel.errors import InputError, printable
from hhmodel.formats.coordinates import parse_structure
from hhmodel.records import Ligand, Model, Query

# N, CA, the side chain, C, O, as in the .ini files of releases 9.15 to 10.5. Three side chains differ from ours.
_SIDE_CHAINS = {"PRO": "CD CB CG", "HIS": "ND1 CG CB NE2 CD2 CE1", "TRP": "CB CG CD2 CD1 NE1 CE2 CE3 CZ2 CZ3 CH2"}
ATOM_ORDER = tuple(
    ("N", "CA", *(_SIDE_CHAINS[residue].split() if residue in _SIDE_CHAINS else names[4:]), "C", "O")
    for residue, names in zip(RESIDUE_NAMES, ATOM_NAMES, strict=True)
)
_ATOM_RECORD = re.compile(r"^(?:ATOM  |HETATM).*\n", re.MULTILINE)


@dataclass(frozen=True)
class FileAtoms:
    """The n atoms of one of MODELLER's coordinate files, in its order."""

    path: Path
    flat: np.ndarray  # (n,) our index of each; -1 for OXT and hydrogens
    xyz: np.ndarray  # (n, 3) Å


def ligand_starts(query: Query, ligands: Sequence[Ligand]) -> list[int]:
    """The flat index of each ligand's first atom, then the number of flat indices."""
    return np.cumsum([SLOTS * len(query.sequence), *(len(ligand.atom_names) for ligand in ligands)]).tolist()


def read_atoms(path: Path, query: Query, ligands: Sequence[Ligand]) -> FileAtoms:
    """Residues are matched by their order, since scripts relabel them, and checked against the query's sequence."""
    residues = [residue for chain in parse_structure(path)[0][0] for residue in chain]
    amino_acids = sum(residue.het_flag != "H" for residue in residues)
    if (amino_acids, len(residues) - amino_acids) != (len(query.sequence), len(ligands)):
        raise InputError(
            f"{path}: has {amino_acids} amino acids and {len(residues) - amino_acids} hetero groups, but "
            f"{query.name} has {len(query.sequence)} and {len(ligands)}; the files must come from one run"
        )
    positions = iter(enumerate(residue_types(query.sequence).tolist()))
    groups = iter(zip(ligand_starts(query, ligands), ligands, strict=False))
    flat, xyz = [], []
    for residue in residues:
        if residue.het_flag == "H":
            start, ligand = next(groups)
            names = ligand.atom_names
        else:
            i, kind = next(positions)
            start, names = SLOTS * i, ATOM_NAMES[kind]
            if residue.name != RESIDUE_NAMES[kind] and residue.name in RESIDUE_NAMES:
                raise InputError(
                    f"{path}: residue {residue.seqid} is {printable(residue.name)}, but {query.name} has "
                    f"{RESIDUE_NAMES[kind]} there; the files must come from one run"
                )
        for atom in residue:
            flat.append(start + names.index(atom.name) if atom.name in names else -1)
            xyz.append(atom.pos.tolist())
    return FileAtoms(path, np.array(flat), np.array(xyz))


def move_atoms(text: str, atoms: FileAtoms, model: Model) -> str:
    """The file's PDB text with the model's coordinates. An atom that the model lacks follows its nearest neighbour."""
    known = np.flatnonzero(atoms.flat >= 0)
    xyz = model.flat_xyz()[atoms.flat]
    for other in np.flatnonzero(atoms.flat < 0):
        place = np.searchsorted(known, other)
        near = known[max(place - SLOTS, 0) : place + SLOTS]
        nearest = near[np.square(atoms.xyz[near] - atoms.xyz[other]).sum(1).argmin()]
        xyz[other] = xyz[nearest] + atoms.xyz[other] - atoms.xyz[nearest]
    columns = ("".join(f"{value:8.3f}"[:8] for value in row) for row in xyz.tolist())
    return _ATOM_RECORD.sub(lambda line: line[0][:30] + next(columns) + line[0][54:], text)


def in_modeller_order(text: str, query: Query) -> str:
    """Our PDB text with each amino acid's atoms in MODELLER's order."""
    types = iter(residue_types(query.sequence).tolist())
    result = []
    for residue, group in groupby(text.splitlines(True), lambda line: line.startswith("ATOM") and line[17:27]):
        lines = list(group)
        if residue:
            kind = next(types)
            slots = [ATOM_NAMES[kind].index(name) for name in ATOM_ORDER[kind]]
            lines[: len(slots)] = [lines[place][:11] + lines[slot][11:] for place, slot in enumerate(slots)]
        result += lines
    return "".join(result)
