"""MODELLER's order of atoms, which restraint files count in, and its relation to our flat atom indices."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import gemmi
import numpy as np

from hhmodel.chemistry import ATOM_NAMES, RESIDUE_NAMES, SLOTS, residue_types
from hhmodel.errors import InputError, printable
from hhmodel.formats.coordinates import parse_structure
from hhmodel.formats.structure import letter_of
from hhmodel.records import Ligand, Model, Query

# N, CA, the side chain, C, O, as in the .ini files of releases 9.15 to 10.5. Three side chains differ from ours.
_SIDE_CHAINS = {"PRO": "CD CB CG", "HIS": "ND1 CG CB NE2 CD2 CE1", "TRP": "CB CG CD2 CD1 NE1 CE2 CE3 CZ2 CZ3 CH2"}
ATOM_ORDER = tuple(
    ("N", "CA", *(_SIDE_CHAINS[residue].split() if residue in _SIDE_CHAINS else names[4:]), "C", "O")
    for residue, names in zip(RESIDUE_NAMES, ATOM_NAMES, strict=True)
)
SLOTS_IN_ORDER = [[names.index(name) for name in order] for names, order in zip(ATOM_NAMES, ATOM_ORDER, strict=True)]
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
    starts, types = ligand_starts(query, ligands), residue_types(query.sequence).tolist()
    rests = {ligand.residue: k for k, ligand in enumerate(ligands) if ligand.residue >= 0}
    groups = sorted(set(range(len(ligands))) - set(rests.values()), key=lambda k: (ligands[k].chain, k))
    modified = {ligands[k].name for k in rests.values()}
    is_group = [
        (each.het_flag == "H" or letter_of(each.name) == ".") and each.name not in modified for each in residues
    ]
    if (is_group.count(False), is_group.count(True)) != (len(types), len(groups)):
        raise InputError(
            f"{path}: has {is_group.count(False)} amino acids and {is_group.count(True)} hetero groups, but "
            f"{query.name} has {len(types)} and {len(groups)}; the files must come from one run"
        )
    positions, flat, xyz = iter(range(len(types))), [], []
    for residue, hetero in zip(residues, is_group, strict=True):
        i = -1 if hetero else next(positions)
        k = groups.pop(0) if hetero else rests.get(i)
        known = {} if k is None else {name: starts[k] + n for n, name in enumerate(ligands[k].atom_names)}
        if not hetero:
            known |= {name: SLOTS * i + slot for slot, name in enumerate(ATOM_NAMES[types[i]])}
            if residue.name != RESIDUE_NAMES[types[i]] and residue.name in RESIDUE_NAMES:
                raise InputError(
                    f"{path}: residue {residue.seqid} is {printable(residue.name)}, but {query.name} has "
                    f"{RESIDUE_NAMES[types[i]]} there; the files must come from one run"
                )
        flat += [known.get(atom.name, -1) for atom in residue]
        xyz += [atom.pos.tolist() for atom in residue]
    return FileAtoms(path, np.array(flat), np.array(xyz))


def move_atoms(text: str, atoms: FileAtoms, model: Model) -> str:
    """PDB or mmCIF text with the model's coordinates. An atom that the model lacks follows its nearest neighbour."""
    known = np.flatnonzero(atoms.flat >= 0)
    xyz = model.flat_xyz()[atoms.flat]
    for other in np.flatnonzero(atoms.flat < 0):
        place = np.searchsorted(known, other)
        near = known[max(place - SLOTS, 0) : place + SLOTS]
        nearest = near[np.square(atoms.xyz[near] - atoms.xyz[other]).sum(1).argmin()]
        xyz[other] = xyz[nearest] + atoms.xyz[other] - atoms.xyz[nearest]
    if not re.search(r"^_atom_site\.", text, re.MULTILINE):
        return _moved_pdb(text, xyz)
    document = gemmi.cif.read_string(text)
    for row, values in zip(document[0].find("_atom_site.Cartn_", ["x", "y", "z"]), xyz.tolist(), strict=True):
        row[0], row[1], row[2] = (f"{value:.3f}" for value in values)
    return document.as_string()


def _moved_pdb(text: str, xyz: np.ndarray) -> str:
    columns = ("".join(f"{value:8.3f}"[:8] for value in row) for row in xyz.tolist())
    return _ATOM_RECORD.sub(lambda line: line[0][:30] + next(columns) + line[0][54:], text)


def in_modeller_order(text: str) -> str:
    """Our PDB text with the atoms of each of the twenty amino acids in MODELLER's order."""
    orders = dict(zip(RESIDUE_NAMES, SLOTS_IN_ORDER, strict=True))
    result, serials = [], {}
    for residue, group in groupby(text.splitlines(True), lambda line: line.startswith("ATOM") and line[17:27]):
        lines = list(group)
        if residue and (slots := orders.get(residue[:3])):
            serials.update({lines[slot][6:11]: lines[place][6:11] for place, slot in enumerate(slots)})
            lines[: len(slots)] = [lines[place][:11] + lines[slot][11:] for place, slot in enumerate(slots)]
        result += lines
    for k, line in enumerate(result):
        if line.startswith("CONECT"):
            fields = (line[start : start + 5] for start in range(6, 31, 5))
            result[k] = line[:6] + "".join(serials.get(field, field) for field in fields) + line[31:]
    return "".join(result)
