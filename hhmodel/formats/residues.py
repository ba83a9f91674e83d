"""A model's chains, residues, atoms and bonds, as both kinds of file name them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from hhmodel.chemistry import (
    AMINO_ACIDS,
    ATOM_NAMES,
    CA,
    CB,
    DEOXYNUCLEOTIDES,
    RESIDUE_NAMES,
    RIBONUCLEOTIDES,
    SG,
    WATERS,
    C,
    N,
    O,
    residue_types,
)
from hhmodel.formats.bonds import find_bonds, is_metal
from hhmodel.records import Ligand, Model

NAME_OF = dict(zip(AMINO_ACIDS, RESIDUE_NAMES, strict=True)) | {"U": "SEC", "O": "PYL", "B": "ASX", "Z": "GLX"}
_STANDARD = {*NAME_OF.values(), "UNK", *RIBONUCLEOTIDES, *DEOXYNUCLEOTIDES}
_CARBOXYLATE, _CARBON_SELENIUM = 1.25, 1.96  # bond lengths, Å
_PEPTIDE = 1.6  # Å, at most


@dataclass(frozen=True)
class Residue:
    """An amino acid, nucleotide, ligand or water of a model."""

    name: str
    number: int
    insertion: str
    atom_names: Sequence[str]
    elements: Sequence[str]
    xyz: Sequence[Sequence[float]]  # Å; it may be longer than the names
    confidence: float = 0.0
    position: int = -1  # in the query, if it is an amino acid
    standard: bool = False  # a residue of a polymer whose bonds every reader knows: ATOM, not HETATM


class Part(NamedTuple):
    """All that has one chain name."""

    chain_id: str
    polymer: list[Residue]
    others: list[Residue]  # ligands and waters


class Atom(NamedTuple):
    """One end of a bond."""

    chain_id: str
    residue: Residue
    slot: int  # among the residue's atoms

    @property
    def name(self) -> str:
        return self.residue.atom_names[self.slot]


class Bond(NamedTuple):
    """A bond that a file must spell out."""

    kind: Literal["disulf", "covale", "metalc", "within"]  # mmCIF's words; the last is inside one residue
    ends: tuple[Atom, Atom]

    @property
    def length(self) -> float:
        return math.dist(*(end.residue.xyz[end.slot] for end in self.ends))


def chain_residues(model: Model, chain: int) -> tuple[list[Residue], list[Residue]]:
    """One chain's polymer, with its modified residues, caps and OXT; and its ligands and waters."""
    query = model.query
    members = np.flatnonzero(query.chain == chain).tolist()
    ligands = [ligand for ligand in model.ligands if ligand.chain == chain and ligand.residue < 0]
    rests = {ligand.residue: ligand for ligand in model.ligands}
    linked = [_group(ligand) for ligand in ligands if ligand.polymer]
    before = [each for each in linked if members and each.number < query.numbers[members[0]]]
    types, residues = residue_types(query.sequence), []
    for i in members:
        letter, names, xyz = query.sequence[i], ATOM_NAMES[types[i]], model.xyz[i].tolist()
        name, elements = NAME_OF.get(letter, "UNK"), [name[0] for name in names]
        if letter == "U":
            names, elements[SG] = (*names[:SG], "SE"), "Se"
            xyz[SG] = _along(model.xyz[i, CB], model.xyz[i, SG] - model.xyz[i, CB], _CARBON_SELENIUM)
        if rest := rests.get(i):
            xyz[len(names) :] = rest.xyz.tolist()
            name, names, elements = rest.name, (*names, *rest.atom_names), [*elements, *rest.elements]
        if i == members[-1] and len(before) == len(linked) and not is_cyclic(model.xyz[[members[0], i]]):
            xyz.insert(len(names), terminal_oxygen(model.xyz[i]))
            names, elements = (*names, "OXT"), [*elements, "O"]
        confidence = 0.0 if model.confidence is None else float(model.confidence[i])
        _, number, insertion = query.label(i)
        residues.append(Residue(name, number, insertion, names, elements, xyz, confidence, i, name in _STANDARD))
    others = [_group(ligand) for ligand in ligands if not ligand.polymer]
    return [*before, *residues, *linked[len(before) :]], others


def model_parts(model: Model) -> list[Part]:
    """The model by chain name. Query chains that share a name are pieces of one polymer."""
    parts: dict[str, Part] = {}
    for chain, chain_id in enumerate(model.query.chain_ids):
        part = parts.setdefault(chain_id, Part(chain_id, [], []))
        polymer, others = chain_residues(model, chain)
        if polymer and part.polymer and (last := part.polymer[-1]).atom_names[-1] == "OXT":
            part.polymer[-1] = replace(last, atom_names=last.atom_names[:-1], elements=last.elements[:-1])
        part.polymer.extend(polymer)
        part.others.extend(others)
    return list(parts.values())


def model_bonds(model: Model, parts: list[Part]) -> list[Bond]:
    """The disulfides, and every bond of an atom that is not in a standard residue."""
    residues = [(part.chain_id, residue) for part in parts for residue in (*part.polymer, *part.others)]
    sulfur = {residue.position: Atom(chain_id, residue, SG) for chain_id, residue in residues}
    bonds = [Bond("disulf", (sulfur[first], sulfur[second])) for first, second in model.disulfides]
    for chain_id, polymer, _ in parts:
        ends = polymer[-1:] + polymer[:1]
        plain = ends and all(end.standard and end.position >= 0 for end in ends)
        if plain and is_cyclic(model.xyz[[ends[1].position, ends[0].position]]):
            bonds.append(Bond("covale", (Atom(chain_id, ends[0], C), Atom(chain_id, ends[1], N))))
    if not model.ligands:
        return bonds
    atoms = [Atom(chain_id, residue, k) for chain_id, residue in residues for k in range(len(residue.atom_names))]
    xyz = np.array([atom.residue.xyz[atom.slot] for atom in atoms])
    elements = [atom.residue.elements[atom.slot] for atom in atoms]
    owner = np.repeat(np.arange(len(residues)), [len(residue.atom_names) for _, residue in residues])
    wanted = np.array([not (residue.standard or residue.name in WATERS) for _, residue in residues])[owner]
    for a, b in find_bonds(xyz, elements, owner, wanted).tolist():
        if owner[a] == owner[b]:
            bonds.append(Bond("within", (atoms[a], atoms[b])))
        elif is_metal(elements[a]) or is_metal(elements[b]):
            bonds.append(Bond("metalc", (atoms[a], atoms[b])))
        elif not {atoms[a].residue.name, atoms[b].residue.name} & WATERS:
            bonds.append(Bond("covale", (atoms[a], atoms[b])))
    return bonds


def is_cyclic(chain: np.ndarray) -> bool:
    """Whether the last of these (n, 14, 3) residues has a peptide bond to the first, as in a cyclotide."""
    return bool(np.linalg.norm(chain[-1, C] - chain[0, N]) < _PEPTIDE)


def terminal_oxygen(residue: np.ndarray) -> list[float]:
    """Where OXT lies, given the (14, 3) atoms of a chain's last residue."""
    away = sum((residue[C] - atom) / np.linalg.norm(residue[C] - atom) for atom in residue[[CA, O]])
    return _along(residue[C], np.asarray(away), _CARBOXYLATE)


def _group(ligand: Ligand) -> Residue:
    atoms = ligand.atom_names, ligand.elements, ligand.xyz.tolist()
    standard = ligand.polymer and ligand.name in _STANDARD
    return Residue(ligand.name, ligand.number, ligand.insertion, *atoms, standard=standard)


def _along(start: np.ndarray, direction: np.ndarray, length: float) -> list[float]:
    return (start + length * direction / np.linalg.norm(direction)).tolist()
