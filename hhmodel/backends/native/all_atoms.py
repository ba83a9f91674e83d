"""From a backbone to all atoms: pack, relax, and try again where that leaves a fault."""

from dataclasses import replace

import numpy as np

from hhmodel.backends.native import energy, side_chains
from hhmodel.backends.native.backbone import near_breaks
from hhmodel.backends.native.job import Job
from hhmodel.backends.native.side_chains import Rotamers
from hhmodel.backends.native.system import System, relax, released
from hhmodel.chemistry import CB, SLOTS
from hhmodel.geometry.topology import threaded_rings

FIRST_STEPS, LAST_STEPS = 50, 100  # of minimisation, after the first packing and the second
_RETRIES = 4
_RULED_OUT = 20.0  # RT, more than any overlap that packing would accept
_PUSHED = 0.3  # Å of overlap with a new atom at which an observed side chain gives way


def add_side_chains(job: Job, system: System, xyz: np.ndarray) -> tuple[float, np.ndarray]:
    """Pack and relax, twice, since the first relaxation makes room. Returns the energy, and any threaded rings."""
    types, residues, movable = job.types, job.residues(xyz), job.residues(job.movable)
    changing = movable[:, CB + 1 :].any(1)
    fixed = np.where(movable[..., None], np.nan, job.given)
    rotamers = side_chains.candidates(job.guide, np.flatnonzero(changing), job.sites.pinned)
    rotamers = side_chains.with_given(rotamers, types, fixed, np.where(job.observed[:, None, None], job.given, np.nan))
    rounds = [FIRST_STEPS + LAST_STEPS // 2] if job.problem.quick else [FIRST_STEPS, LAST_STEPS]
    for _ in range(len(rounds) + _RETRIES):
        chosen = side_chains.pack(xyz, system.field.spheres, rotamers, job.images, job.rng)
        torsions = energy.join([system.field.torsions, side_chains.chi_torsions(chosen, types)])
        steps = rounds.pop(0) if rounds else LAST_STEPS
        total = relax(job, replace(system.field, torsions=torsions), xyz, steps, _yielding(job, system, xyz, chosen))
        if rounds and not job.loose.any():
            continue
        threaded, broken = threaded_rings(residues, types, job.chain), near_breaks(job, system, xyz, 1)
        threaded = threaded[movable.any(1)[threaded].any(1)]
        if not (rounds or len(threaded) or broken.any()):
            break
        system = released(system, broken) if broken.any() else system
        # No minimiser pulls a bond out of a ring: rule out the rotamers that put it there.
        rotamers = side_chains.penalised(rotamers, chosen[np.isin(chosen.residue, threaded)], _RULED_OUT)
    return total, threaded


def _yielding(job: Job, system: System, xyz: np.ndarray, chosen: Rotamers) -> np.ndarray:
    """(atoms,) all but the side chains that packing left as they were observed, and that nothing new presses on."""
    resting = np.zeros(len(job.movable), bool)
    job.residues(resting)[chosen.residue[chosen.observed & ~job.loose[chosen.residue]]] = True
    if resting.any():
        pressed = system.field.spheres.near(xyz, job.movable & ~resting, -_PUSHED)[0][:, 1]
        job.residues(resting)[pressed[resting[pressed]] // SLOTS] = False
    return ~resting
