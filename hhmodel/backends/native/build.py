"""Build every heavy atom, coarse to fine: draft a backbone from the templates, refine it, pack side chains, relax."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hhmodel.backends import for_each_seed
from hhmodel.backends.native import disulfides, faults
from hhmodel.backends.native.all_atoms import add_side_chains
from hhmodel.backends.native.backbone import build_backbone
from hhmodel.backends.native.job import make_job
from hhmodel.backends.native.system import make_system, with_bridges
from hhmodel.chemistry import CA
from hhmodel.guide import Guide
from hhmodel.records import Model, Problem
from hhmodel.restraints.runtime import thread_count


def build(problem: Problem, guide: Guide, seeds: Sequence[int]) -> list[Model]:
    """A model for each seed. The same seed gives the same one."""
    return for_each_seed(partial(build_one, problem, guide), seeds, thread_count())


def build_one(problem: Problem, guide: Guide, seed: int) -> Model:
    """One model. In a quick one the draft is not refined, and loops have fewer starts."""
    job = make_job(problem, guide, seed)
    bridges = disulfides.from_templates(guide)
    if job.traced:  # the trace decides
        bridges = bridges[~(np.linalg.norm(np.subtract(*job.given[bridges.T, CA]), axis=1) > 8)]
    system = with_bridges(make_system(job), bridges)
    xyz, system, chi, knotted = build_backbone(job, system)

    residues = job.residues(xyz)
    bridges = disulfides.from_backbone(
        guide, residues, bridges, job.sites.pinned | ~job.residues(job.movable).any(1) & ~job.images.residues
    )
    total, threaded = add_side_chains(job, with_bridges(system, bridges), xyz, chi)
    hetero = xyz[job.hetero]
    ligands = tuple(replace(ligand, xyz=hetero[job.sites.group == n]) for n, ligand in enumerate(problem.ligands))
    flaws = tuple(faults.describe_flaws(residues, problem.query, threaded, knotted))
    return Model(problem.query, residues, total, ligands, tuple(map(tuple, bridges.tolist())), seed=seed, flaws=flaws)
