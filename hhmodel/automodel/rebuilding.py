"""A script's model as a request to the builder: to complete it, to mutate it, or to relax some of its atoms."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hhmodel import pipeline
from hhmodel.automodel import coordinates
from hhmodel.automodel.addressing import Residue, Topology
from hhmodel.automodel.mirror import Mirror
from hhmodel.automodel.unsupported import refuse
from hhmodel.backends.modeller.terms import native_terms
from hhmodel.chemistry import CA, HAS_ATOM, LETTERS, SLOTS, residue_types
from hhmodel.errors import InputError
from hhmodel.formats.residues import NAME_OF
from hhmodel.formats.rows import hit_from_rows
from hhmodel.formats.rsr import Restraint
from hhmodel.formats.structure import LINKED
from hhmodel.options import Options
from hhmodel.records import Candidates, Ligand, Model, Origin, Problem, Query, Start, Template

_BACKBONE = ("N", "CA", "C", "O", "OXT")


def own_problem(topology: Topology, name: str, keep_gaps: bool = True) -> tuple[Problem, np.ndarray]:
    """The model as its own template and start, with only its absent atoms movable; and our index of each of its atoms.

    With `keep_gaps`, a chain is parted where residues are missing, so that the builder does not close it there.
    """
    residues, (sequence, index) = topology.amino_acids(), topology.slots()
    chain, observed = coordinates.chain_of(topology)
    if not observed:
        raise InputError(f"{name} has no amino acid with a CA atom to build on")
    xyz, labels = topology.at(index), [residue.label for residue in residues]
    opens = np.array([k == 0 or label.chain != labels[k - 1].chain for k, label in enumerate(labels)])
    opens[1:] |= keep_gaps & (np.linalg.norm(np.diff(xyz[:, CA], axis=0), axis=1) > LINKED)
    chain_ids = [labels[k].chain for k in np.flatnonzero(opens)]
    position = np.where(np.isnan(xyz[:, CA, 0]), -1, np.cumsum(~np.isnan(xyz[:, CA, 0])) - 1)
    hit = hit_from_rows(1, name, sequence, "".join(np.where(position >= 0, list(sequence), "-")))
    flat, ligands = np.full(len(topology.atoms), -1), []
    flat[index[index >= 0]] = np.flatnonzero(index >= 0)
    for group in (residue for residue in topology.residues if residue.hetatm):
        atoms, label = [atom for atom in group.atoms if atom.element not in ("H", "D")], group.label
        places = [atom.index - 1 for atom in atoms]
        flat[places] = max(flat.max() + 1, index.size) + np.arange(len(atoms))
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
    return replace(problem, start=Start(xyz, np.isnan(xyz[..., 0]) & HAS_ATOM[residue_types(sequence)])), flat


def completed(topology: Topology, name: str, seed: int) -> Mirror:
    """The model with every heavy atom of its amino acids, and no others. The atoms that it has stay exactly."""
    problem, flat = own_problem(topology, name)
    assert problem.start and problem.start.movable is not None
    model = Model(problem.query, problem.start.xyz, 0.0, problem.ligands)
    if problem.start.movable.any():
        model = replace(model, xyz=_build(problem, seed).xyz)
    whole = Mirror(problem.query, problem.ligands)
    whole.xyz, whole.resolution, whole.predicted = whole.xyz_of(model), topology.resolution, topology.predicted
    old = np.flatnonzero((flat >= 0) & ~np.isnan(topology.xyz[:, 0]))
    order = np.argsort(whole.flat)
    new = order[np.searchsorted(whole.flat, flat[old], sorter=order)]
    whole.xyz[new], whole.biso[new], whole.occ[new] = topology.xyz[old], topology.biso[old], topology.occ[old]
    return whole


def mutate(residues: Iterable[Residue], residue_type: str) -> None:
    """Rename the residues, and take away the coordinates of their side chains."""
    letter = LETTERS.get(residue_type.upper()) or (
        residue_type.upper() if residue_type.upper() in LETTERS.values() else ""
    )
    if not letter:
        refuse(f"mutate(residue_type={residue_type!r}), which is not one of the twenty amino acids,")
    for residue in residues:
        if residue.hetatm:
            raise InputError(f"{residue.name} {residue} is not an amino acid, and cannot be mutated")
        if residue.code != letter:
            residue.code, residue.name = letter, NAME_OF[letter]
            residue.chain.topology.xyz[[a.index - 1 for a in residue.atoms if a.name not in _BACKBONE]] = np.nan


def threaded(target: Topology, pairs: Iterable[tuple[Residue, Residue]]) -> Topology:
    """The target with the atoms of each residue's partner; only its backbone, if that is of another type."""
    sources, result, rows = dict(pairs), Topology(), []
    for chain in target.chains:
        result.add_chain(chain.name)
        for residue in chain.residues:
            source = sources.get(residue)
            atoms = [a for a in source.atoms if source.code == residue.code or a.name in _BACKBONE] if source else []
            if residue.hetatm and not (source and source.hetatm):
                raise InputError(f"transfer_xyz: no structure has a ligand or water in the column of {residue}")
            name = source.name if source and residue.hetatm else residue.name
            result.add_residue(residue.num, name, residue.code, [(atom.name, atom.element) for atom in atoms])
            rows += [(atom.x, atom.y, atom.z, atom.biso, atom.occ) for atom in atoms]
    result.set_numbers(rows)
    return result


def shake(topology: Topology, atoms: np.ndarray, deviation: float) -> None:
    """Shift the atoms at random. `relax` will start from where they were, since the builder does its own sampling."""
    shift = topology.owner.random.uniform(-abs(deviation), abs(deviation), (len(atoms), 3))
    topology.shaken = topology.shaken + np.zeros_like(topology.xyz)
    topology.shaken[atoms] += shift
    topology.xyz[atoms] += shift


def relax(topology: Topology, atoms: np.ndarray, records: Sequence[Restraint], name: str, seed: int) -> None:
    """Let the builder pack and minimise these atoms of amino acids, under the script's restraints. All others stay."""
    topology.xyz[atoms] -= (topology.shaken + np.zeros_like(topology.xyz))[atoms]
    topology.shaken = 0.0
    problem, flat = own_problem(topology, name)
    assert problem.start and problem.start.movable is not None
    free = atoms[(flat[atoms] >= 0) & (flat[atoms] < SLOTS * len(problem.query.sequence))]
    problem.start.movable.flat[flat[free]] = True
    bounds = native_terms(records, flat, "restraints.add") if records else None
    if len(free):
        topology.xyz[free] = _build(replace(problem, bounds=bounds), seed).flat_xyz()[flat[free]]
    topology.place_oxt(atoms)


def _build(problem: Problem, seed: int) -> Model:
    return pipeline.model_problem(problem, Options(seed=seed), problem.query.name).model
