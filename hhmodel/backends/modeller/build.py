"""`--backend modeller`: MODELLER builds the models from our restraints, in a folder that is then removed."""

import contextlib
import io
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from hhmodel.backends.modeller.plugin import load_modeller, named, plug_into
from hhmodel.backends.modeller.topology import ligand_starts, read_atoms
from hhmodel.chemistry import SLOTS
from hhmodel.errors import HHModelError, printable
from hhmodel.formats.coordinates import parse_structure
from hhmodel.guide import Guide
from hhmodel.options import Options
from hhmodel.records import Model, Problem


def build(problem: Problem, guide: Guide, seeds: Sequence[int]) -> list[Model]:
    """The models that MODELLER finished. It works in the current directory, so this changes it meanwhile."""
    modeller, automodel = load_modeller()
    options = Options(restraints=guide.rule, networks=guide.networks and guide.networks.absolute(), seed=seeds[0])
    with (
        TemporaryDirectory(prefix="hhmodel-") as folder,
        contextlib.chdir(folder),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        try:
            env = named(modeller, "Environ")(rand_seed=-2 - options.seed % 49_999)  # it takes -50000 to -2
            env.io.hetatm = env.io.water = True
            plugged: Any = plug_into(named(automodel, "AutoModel"))
            job = plugged.from_problem(env, problem)
            job.hhmodel_options, job.hhmodel_guide = options, guide
            job.starting_model, job.ending_model = 1, len(seeds)
            job.make()
        except modeller.ModellerError as error:
            raise HHModelError(f"MODELLER failed: {printable(str(error))}") from error
        models = [_read_model(output, problem, seeds[0]) for output in job.outputs if output["failure"] is None]
    if not models:
        raise HHModelError(f"MODELLER finished no model: {printable(str(job.outputs[0]['failure']))}")
    return models


def _read_model(output: dict[str, Any], problem: Problem, seed: int) -> Model:
    query, path = problem.query, Path(output["name"])
    atoms, starts = read_atoms(path, query, problem.ligands), ligand_starts(query, problem.ligands)
    xyz = np.full((starts[-1], 3), np.nan)
    xyz[atoms.flat[atoms.flat >= 0]] = atoms.xyz[atoms.flat >= 0]
    protein, *parts = np.split(xyz, starts[:-1])
    ligands = tuple(replace(ligand, xyz=part) for ligand, part in zip(problem.ligands, parts, strict=True))
    structure = parse_structure(path)[0]
    amino_acids = [(chain.name, str(each.seqid)) for chain in structure[0] for each in chain if each.het_flag != "H"]
    position = {label: i for i, label in enumerate(amino_acids)}
    bridges = [(bond.partner1, bond.partner2) for bond in structure.connections if bond.type.name == "Disulf"]
    disulfides = tuple(
        (position[a.chain_name, str(a.res_id.seqid)], position[b.chain_name, str(b.res_id.seqid)]) for a, b in bridges
    )
    energy, number = float(output["molpdf"]), output["num"]
    return Model(query, protein.reshape(-1, SLOTS, 3), energy, ligands, disulfides, seed=seed, modeller_number=number)
