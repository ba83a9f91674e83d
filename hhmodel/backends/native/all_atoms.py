"""From a backbone to all atoms: pack, relax, and try again where that leaves a fault."""

from dataclasses import replace

import numpy as np

from hhmodel.backends.native import energy, side_chains
from hhmodel.backends.native.backbone import near_breaks
from hhmodel.backends.native.job import Job
from hhmodel.backends.native.minimise import Field
from hhmodel.backends.native.refinement import chi_on_backbone
from hhmodel.backends.native.side_chains import Rotamers
from hhmodel.backends.native.system import System, relax, released
from hhmodel.chemistry import CB, SLOTS
from hhmodel.geometry.topology import threaded_rings

STEPS = (25, 35)  # of minimisation, after the first packing and the second; more gain nothing
_RETRIES, _MENDING_STEPS = 4, 25
_CLASH = 0.6  # Å of overlap: two carbon atoms 3.0 Å apart, which validation calls a clash
_STIFFER, _CLASHING = 3.0, 3.0  # times the usual repulsion; RT against a rotamer that clashed all the same
_RULED_OUT = 20.0  # RT, more than any overlap that packing would accept
_PUSHED = 0.3  # Å of overlap with a new atom at which an observed side chain gives way


def add_side_chains(job: Job, system: System, xyz: np.ndarray, chi: np.ndarray) -> tuple[float, np.ndarray]:
    """Pack and relax, twice, since the first relaxation makes room; then mend. See Backbone for `chi`.

    Returns the energy before the mending, and any rings that are still threaded.
    """
    movable = job.residues(job.movable)
    changing = movable[:, CB + 1 :].any(1)
    if (unseen := changing & np.isnan(chi[:, 0, 0, 0])).any():
        chi[unseen] = chi_on_backbone(job, xyz, unseen)
    fixed = np.where(movable[..., None], np.nan, job.given)
    rotamers = side_chains.candidates(job.guide, np.flatnonzero(changing), job.sites.pinned, chi[changing])
    rotamers = side_chains.with_given(
        rotamers, job.types, fixed, np.where(job.observed[:, None, None], job.given, np.nan)
    )
    for steps in STEPS[job.problem.quick :]:
        chosen = side_chains.pack(xyz, system.field.spheres, rotamers, job.images, job.rng)
        total = relax(job, _holding(job, system, chosen), xyz, steps, _yielding(job, system, xyz, chosen))

    for turn in range(_RETRIES + 1):
        threaded, broken = threaded_rings(job.residues(xyz), job.types, job.chain), near_breaks(job, system, xyz, 1)
        threaded, clashing = threaded[movable.any(1)[threaded].any(1)], _clashing(job, system, xyz)
        faulty = broken | clashing
        faulty[threaded] = True
        if turn == _RETRIES or not faulty.any():
            break
        # Stiffer spheres end most clashes. Where they do not, the residues lose their rotamers and their restraints.
        system = released(system, broken | clashing & (turn > 1)) if turn > 1 or broken.any() else system
        guilty = clashing & (turn > 0)
        rotamers = side_chains.penalised(rotamers, chosen[guilty[chosen.residue]], _CLASHING)
        # No minimiser pulls a bond out of a ring: rule out the rotamers that put it there.
        rotamers = side_chains.penalised(rotamers, chosen[np.isin(chosen.residue, threaded)], _RULED_OUT)
        guilty[threaded] = True
        again = side_chains.pack(xyz, system.field.spheres, rotamers[guilty[rotamers.residue]], job.images, job.rng)
        chosen = side_chains.join(chosen[~guilty[chosen.residue]], again)
        field = replace(_holding(job, system, chosen), repulsion=_STIFFER * system.field.repulsion)
        relax(job, field, xyz, _MENDING_STEPS, _around(job, system, xyz, faulty) & _yielding(job, system, xyz, chosen))
    return total, threaded


def _holding(job: Job, system: System, chosen: Rotamers) -> Field:
    return replace(
        system.field, torsions=energy.join([system.field.torsions, side_chains.chi_torsions(chosen, job.types)])
    )


def _of_residues(job: Job, system: System, atoms: np.ndarray) -> np.ndarray:
    """(L,) the residues that these atoms belong to."""
    return np.bincount(system.field.spheres.residue[atoms.ravel()], minlength=len(job.types))[: len(job.types)] > 0


def _clashing(job: Job, system: System, xyz: np.ndarray) -> np.ndarray:
    """(L,) the residues with a movable atom deep in another atom. A clash that was observed is left as it is."""
    pairs, new = system.field.spheres.near(xyz, job.movable, -_CLASH)[0], np.ones(len(xyz), bool)
    job.residues(new)[:] = (job.residues(xyz) != job.given).any(2)
    pairs = pairs[(job.movable & new)[pairs].any(1)]
    return _of_residues(job, system, pairs[job.movable[pairs]])


def _around(job: Job, system: System, xyz: np.ndarray, residues: np.ndarray) -> np.ndarray:
    """(atoms,) of these (L,) residues, those beside them in the chain, and those that they touch."""
    atoms = np.zeros(len(xyz), bool)
    job.residues(atoms)[np.convolve(residues, np.ones(5))[2:-2] > 0] = True
    job.residues(atoms)[_of_residues(job, system, system.field.spheres.near(xyz, atoms, 0.3)[0])] = True
    atoms[job.hetero] = True
    return atoms


def _yielding(job: Job, system: System, xyz: np.ndarray, chosen: Rotamers) -> np.ndarray:
    """(atoms,) all but the side chains that packing left as they were observed, and that nothing new presses on."""
    resting = np.zeros(len(job.movable), bool)
    job.residues(resting)[chosen.residue[chosen.observed & ~job.loose[chosen.residue]]] = True
    if resting.any():
        pressed = system.field.spheres.near(xyz, job.movable & ~resting, -_PUSHED)[0][:, 1]
        job.residues(resting)[pressed[resting[pressed]] // SLOTS] = False
    return ~resting
