"""A given structure as the problem whose loops LoopModel refines."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from hhmodel import pipeline
from hhmodel.automodel import coordinates
from hhmodel.automodel.addressing import Topology
from hhmodel.chemistry import CA, HAS_ATOM, residue_types
from hhmodel.errors import InputError
from hhmodel.formats.rows import hit_from_rows
from hhmodel.options import Options
from hhmodel.records import Candidates, Ligand, Origin, Problem, Query, Start, Template


def own_problem(topology: Topology, name: str) -> Problem:
    """The structure as its own template and start, under its own labels, with only its absent atoms movable."""
    residues, (sequence, index) = topology.amino_acids(), topology.slots()
    chain, observed = coordinates.chain_of(topology)
    if not observed:
        raise InputError(f"{name} has no amino acid with a CA atom to build on")
    xyz, labels = topology.at(index), [residue.label for residue in residues]
    opens = np.array([k == 0 or label.chain != labels[k - 1].chain for k, label in enumerate(labels)])
    chain_ids = [labels[k].chain for k in np.flatnonzero(opens)]
    position = np.where(np.isnan(xyz[:, CA, 0]), -1, np.cumsum(~np.isnan(xyz[:, CA, 0])) - 1)
    hit = hit_from_rows(1, name, sequence, "".join(np.where(position >= 0, list(sequence), "-")))
    ligands = []
    for group in (residue for residue in topology.residues if residue.hetatm):
        atoms, label = [atom for atom in group.atoms if atom.element not in ("H", "D")], group.label
        places = [atom.index - 1 for atom in atoms]
        chain_ids += [label.chain] * (label.chain not in chain_ids)
        home = len(chain_ids) - 1 - chain_ids[::-1].index(label.chain)
        parts = tuple(atom.name for atom in atoms), tuple(atom.element for atom in atoms), topology.xyz[places]
        origin, linked = Origin(1, name, label), coordinates.is_nucleotide(group.name)
        ligands.append(Ligand(group.name, *parts, origin, home, label.number, label.insertion, linked))
    numbers, insertions = (
        np.array([label.number for label in labels]),
        "".join(each.insertion or " " for each in labels),
    )
    query = Query(name, sequence, np.cumsum(opens) - 1, numbers, tuple(chain_ids), insertions=insertions)
    template = Template(hit, chain, position, Path(name), chain_ids[0])
    problem = pipeline.choose(Candidates(query, (hit,), lambda hit: template, True, tuple(ligands)), Options())
    return replace(problem, start=Start(xyz, np.isnan(xyz[..., 0]) & HAS_ATOM[residue_types(sequence)]))
