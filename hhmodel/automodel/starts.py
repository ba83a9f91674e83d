"""Coordinates that a script starts from: its inifile, the initial model, or a structure whose loops it refines."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hhmodel.automodel.unsupported import refuse
from hhmodel.chemistry import CA, residue_types
from hhmodel.errors import InputError
from hhmodel.formats.pir import Entry
from hhmodel.formats.rows import letters
from hhmodel.formats.structure import LIGAND, WATER, read_structure
from hhmodel.geometry.superposition import tm_fit
from hhmodel.inputs.alignment import candidates_from_entries
from hhmodel.options import Options
from hhmodel.records import Candidates, Model, Problem, Query
from hhmodel.templates.library import Library


def read_start(path: Path, query: Query) -> np.ndarray:
    """(L, 14, 3) coordinates of a file that has the query's residues."""
    found = read_structure(path).polymer
    if len(found.sequence) != len(query.sequence):
        raise InputError(f"{path}: has {len(found.sequence)} amino acids, but {query.name} has {len(query.sequence)}")
    for i in np.flatnonzero(residue_types(found.sequence) != residue_types(query.sequence))[:1]:
        raise InputError(f"{path}: amino acid {i + 1} is {found.sequence[i]}, but {query.name} has {query.sequence[i]}")
    return found.xyz.astype(np.float64)


def on_first_template(model: Model, problem: Problem) -> Model:
    template = problem.templates[0]
    fixed = np.where(template.position[:, None] >= 0, template.chain.xyz[template.position, CA], np.nan)
    _, rotation, shift = tm_fit(np.ascontiguousarray(model.xyz[:, CA], float), fixed.astype(float), len(fixed), True)
    ligands = tuple(replace(ligand, xyz=ligand.xyz @ rotation.T + shift) for ligand in model.ligands)
    return replace(model, xyz=model.xyz @ rotation.T + shift, ligands=ligands)


def own_template(path: Path, name: str, io: Any) -> Candidates:
    """A structure as the only template for its own sequence, under its own chain names and numbers."""
    structure = read_structure(path)
    kept = np.flatnonzero(
        np.isin(np.arange(len(structure.letter)), structure.rows)
        | (structure.letter == LIGAND) & bool(io.hetatm)
        | (structure.letter == WATER) & bool(io.water)
    )
    if (inserted := kept[structure.insertion[kept] != ord(" ")]).size:
        refuse(f"{path}: the insertion code of {structure.describe(inserted[0])}")
    chain_id = structure.chain_id[kept]
    breaks = np.flatnonzero(chain_id[1:] != chain_id[:-1]) + 1
    row = letters(np.insert(structure.letter[kept], breaks, ord("/")))
    entries = [Entry(path.name, row, True, path.name, "FIRST", "@", "END"), Entry(f"{name} model", row)]
    candidates = candidates_from_entries(entries, path, Options(), Library([path.parent]))
    numbers = structure.number[kept].astype(np.int64)  # the candidates' own numbers count the kept residues from 1
    query = replace(
        candidates.query,
        name=name,
        numbers=numbers[candidates.query.numbers - 1],
        chain_ids=tuple(each.decode() for each in chain_id[[0, *breaks]]),
    )
    ligands = tuple(replace(ligand, number=int(numbers[ligand.number - 1])) for ligand in candidates.ligands)
    return replace(candidates, query=query, ligands=ligands)
