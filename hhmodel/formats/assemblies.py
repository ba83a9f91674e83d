"""The biological assemblies that a coordinate file describes, and its hetero groups."""

from dataclasses import dataclass
from pathlib import Path

import gemmi
import numpy as np

from hhmodel.formats.coordinates import parse_structure, parsing
from hhmodel.formats.structure import LIGAND, Structure, tabulate
from hhmodel.records import Label


@dataclass(frozen=True)
class Assembly:
    """Copies of a file's protein chains that belong together."""

    name: str  # as in the file; empty if the file names no assembly, so that these are its chains as given
    by_author: bool
    by_software: bool  # PISA or PQS
    chain_ids: tuple[str, ...]  # (C,) of each copy
    operators: np.ndarray  # (C, 3, 4) rotation | shift of each copy


@dataclass(frozen=True)
class Group:
    """A hetero group that is not water: a ligand, an ion, a buffer, or one nucleotide of a strand."""

    name: str
    label: Label
    row: int  # in the entry's Structure
    atom_names: tuple[str, ...]
    xyz: np.ndarray  # (atoms, 3) Å, of its first conformer


@dataclass(frozen=True)
class Entry:
    """A whole coordinate file."""

    path: Path
    structure: Structure
    assemblies: tuple[Assembly, ...]  # never empty
    groups: tuple[Group, ...]


def read_entry(path: Path) -> Entry:
    """Raises TemplateError."""
    parsed, predicted = parse_structure(path)
    with parsing(path):
        structure = tabulate(parsed, predicted)
    proteins = structure.chain_ids()
    given = Assembly("", False, False, tuple(proteins), np.tile(np.eye(3, 4), (len(proteins), 1, 1)))
    return Entry(path, structure, tuple(_assemblies(parsed, set(proteins))) or (given,), _groups(structure))


def _assemblies(parsed: gemmi.Structure, proteins: set[str]) -> list[Assembly]:
    """Those whose chains are all in the file: one that was split into chains often keeps the whole entry's header."""
    # mmCIF lists a chain's polymer, each of its ligands and its waters apart. Ligands go with the chain they touch.
    present, polymers = {chain.name for chain in parsed[0]}, {}
    for chain in parsed[0]:
        for part in chain.subchains():
            present.add(part.subchain_id())
            if part[0].entity_type == gemmi.EntityType.Polymer:
                polymers[part.subchain_id()] = chain.name
    found = []
    for assembly in parsed.assemblies:
        copies = [
            (chain_id, np.c_[operator.transform.mat.tolist(), operator.transform.vec.tolist()])
            for generator in assembly.generators
            for operator in generator.operators
            for chain_id in dict.fromkeys([*generator.chains, *map(polymers.get, generator.subchains)])
            if chain_id in proteins
        ]
        named = {name for generator in assembly.generators for name in (*generator.chains, *generator.subchains)}
        whole = named <= present or len(proteins) > 1
        if copies and whole and all(_is_rotation(operator[:, :3]) for _, operator in copies):
            chain_ids, operators = zip(*copies, strict=True)
            by_author, by_software = assembly.author_determined, assembly.software_determined
            found.append(Assembly(assembly.name, by_author, by_software, chain_ids, np.array(operators)))
    return found


def _is_rotation(matrix: np.ndarray) -> bool:
    return bool(np.abs(matrix @ matrix.T - np.eye(3)).max() < 0.02 and np.linalg.det(matrix) > 0)


def _groups(structure: Structure) -> tuple[Group, ...]:
    groups = []
    for row in np.flatnonzero(structure.letter == LIGAND).tolist():
        if len(atoms := structure.atoms(row)):
            names, xyz = tuple(atoms["name"].astype(str).tolist()), np.array(atoms["xyz"])
            groups.append(Group(structure.name[row].decode(), structure.label(row), row, names, xyz))
    return tuple(groups)
