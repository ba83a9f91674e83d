"""A script's model handed to `hhmodel.editing`: to complete it, to mutate it, or to relax some of its atoms."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hhmodel import pipeline
from hhmodel.automodel import coordinates
from hhmodel.automodel.addressing import Residue, Topology
from hhmodel.automodel.environment import IOData
from hhmodel.automodel.unsupported import refuse
from hhmodel.backends.modeller.terms import native_terms
from hhmodel.chemistry import HAS_ATOM, LETTERS, residue_types
from hhmodel.editing.applying import apply_model
from hhmodel.editing.completion import plan_atoms
from hhmodel.editing.given import Given, given_of
from hhmodel.editing.plan import Freedom, as_given
from hhmodel.editing.request import make_request
from hhmodel.editing.running import carry_out
from hhmodel.errors import InputError
from hhmodel.formats.residues import NAME_OF
from hhmodel.formats.rsr import Restraint
from hhmodel.options import Options
from hhmodel.records import Model

_HEAVY_ATOMS = IOData(hetatm=True, water=True)
_BACKBONE = ("N", "CA", "C", "O", "OXT")


def completed(topology: Topology, name: str, seed: int) -> Topology:
    """The model with every heavy atom of its amino acids, as `hhmodel complete` builds them. The others stay."""
    if bare := [
        each for each in topology.residues if np.isnan(topology.xyz[[a.index - 1 for a in each.atoms], 0]).all()
    ]:
        refuse(f"building {bare[0].name} {bare[0]}, which has no atoms at all, outside AutoModel")
    sequence, index = topology.slots()
    lacking = np.isnan(topology.at(index)[..., 0]) & HAS_ATOM[residue_types(sequence)]
    plan = plan_atoms(_given(topology, name))
    if lacking.any():
        structure = carry_out(plan, Options(seed=seed), {"command": "complete"}).structures[0]
    else:  # at most an OXT is to be added, which takes no builder
        request = make_request(plan, whole=True)
        assert request.problem.start
        structure = apply_model(request, Model(request.problem.query, request.problem.start.xyz, 0.0))
    whole = coordinates.topology_of(structure, _HEAVY_ATOMS, coordinates.WHOLE_FILE, Path(name))
    whole.resolution, whole.predicted = topology.resolution, topology.predicted
    return whole


def _given(topology: Topology, name: str) -> Given:
    return given_of(coordinates.structure_of(topology.atoms), Path(name), topology.predicted)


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
    plan = as_given(given := _given(topology, name))
    # (n, 14) the script's index of each slot; the given structure has the placed atoms, in their order
    index = np.append(np.flatnonzero(~np.isnan(topology.xyz[:, 0])), -1)[given.table.source]
    selected = np.isin(index, atoms)
    sites = [i for i, site in enumerate(plan.sites) if site.member >= 0 and selected[site.member].any()]
    request = make_request(plan.freed(sites, Freedom.BACKBONE), whole=bool(records))
    members, start = [plan.sites[i].member for i in request.sites], request.problem.start
    assert start and start.movable is not None
    free, index = start.movable & selected[members], index[members]
    flat = np.full(len(topology.atoms), -1)
    flat[index[index >= 0]] = np.flatnonzero(index >= 0)
    bounds = native_terms(records, flat, "restraints.add") if records else None
    if free.any():
        problem = replace(request.problem, start=replace(start, movable=free), bounds=bounds)
        topology.xyz[index[free]] = pipeline.model_problem(problem, Options(seed=seed), name).model.xyz[free]
    topology.place_oxt(atoms)
