"""From a backbone to all atoms: pack, relax, and try again where that leaves a fault."""

from dataclasses import replace

import numpy as np

from hhmodel.backends.native import energy, side_chains
from hhmodel.backends.native.backbone import near_breaks, widened
from hhmodel.backends.native.energy import KNOT_COUNT, STIFFNESS, TORSION_STIFFNESS, Terms
from hhmodel.backends.native.job import Job
from hhmodel.backends.native.minimise import Field
from hhmodel.backends.native.refinement import chi_on_backbone
from hhmodel.backends.native.side_chains import Rotamers
from hhmodel.backends.native.stereochemistry import ANGLE, OMEGA
from hhmodel.backends.native.system import System, relax, released
from hhmodel.chemistry import CB, SLOTS
from hhmodel.geometry.topology import threaded_rings

STEPS = 45  # of minimisation after packing; more steps, or a second packing, gain next to nothing
_RETRIES, _MENDING_STEPS = 4, 40
_CLASH = 0.6  # Å of overlap: two carbon atoms 3.0 Å apart, which validation calls a clash
_POLAR_CLASH = 0.35  # the same for N and O, 2.35 Å apart: their contact is already that of a hydrogen bond
_HALF_POLAR_CLASH = 0.4  # the same for C and O, 2.8 Å apart; only edits, with few new atoms, spend time on these
_HARDER, _CLASHING = 3.0, 3.0  # times the usual repulsion; RT against a rotamer that clashed all the same
# Among atoms that cannot give way, a side chain would hide its clash in bent angles. So there, and in mending,
# bonds and angles get about the stiffness of real ones.
_RIGID = 4.0
_LIMP = 0.3  # of the predicted φ and ψ: at full strength they keep a helix from making room for a proline
_RULED_OUT = 20.0  # RT, more than any overlap that packing would accept
_PUSHED = 0.3  # Å of overlap with a new atom at which an observed side chain gives way


def add_side_chains(job: Job, system: System, xyz: np.ndarray, chi: np.ndarray) -> tuple[float, np.ndarray]:
    """Pack, relax and mend. See Backbone for `chi`.

    Returns the energy before the mending, and any rings that are still threaded.
    """
    movable = job.residues(job.movable)
    changing = movable[:, CB + 1 :].any(1)
    rough = job.problem.quick and not job.problem.start
    if not rough and (unseen := changing & np.isnan(chi[:, 0, 0, 0])).any():
        chi[unseen] = chi_on_backbone(job, xyz, unseen)
    fixed = np.where(movable[..., None], np.nan, job.given)
    rotamers = side_chains.candidates(
        job.guide, np.flatnonzero(changing), job.sites.pinned, None if rough else chi[changing]
    )
    rotamers = side_chains.with_given(
        rotamers, job.types, fixed, np.where(job.observed[:, None, None], job.given, np.nan)
    )
    first = rotamers if job.problem.start else side_chains.likely(rotamers)  # given atoms may leave less room
    chosen = side_chains.pack(xyz, system.field.spheres, first, job.images, job.rng)
    field = _stiffened(_holding(job, system, chosen), _RIGID if job.observed.any() else 1, 1)
    total = relax(job, field, xyz, STEPS, _yielding(job, system, xyz, chosen))
    return total, _mend(job, system, xyz, rotamers, chosen)


def _mend(job: Job, system: System, xyz: np.ndarray, rotamers: Rotamers, chosen: Rotamers) -> np.ndarray:
    """Work on clashes, breaks and threaded rings, and leave the best try in xyz. Returns its threaded rings."""
    movable, tries = np.any(job.residues(job.movable), axis=1), []
    for turn in range(_RETRIES + 1):
        threaded, broken = threaded_rings(job.residues(xyz), job.types, job.chain), near_breaks(job, system, xyz, 1)
        threaded, (clashing, depth) = threaded[movable[threaded].any(1)], _clashes(job, system, xyz)
        tries.append(((len(threaded) + broken.sum(), depth), xyz.copy(), threaded))
        faulty = broken | clashing
        faulty[threaded] = True
        if turn == _RETRIES or not faulty.any():
            break
        # Harder spheres end most clashes. Where they do not, the residues lose their rotamers, then their restraints.
        if broken.any():
            system = _limp(job, system, broken) if turn else released(system, broken)
        if turn > 1:
            system = _limp(job, system, widened(clashing, turn - 1) & ~job.observed)
        guilty = clashing & (turn > 0)
        rotamers = side_chains.penalised(rotamers, chosen[guilty[chosen.residue]], _CLASHING)
        # No minimiser pulls a bond out of a ring: rule out the rotamers that put it there.
        rotamers = side_chains.penalised(rotamers, chosen[np.isin(chosen.residue, threaded)], _RULED_OUT)
        guilty[threaded] = True
        again = side_chains.pack(xyz, system.field.spheres, rotamers[guilty[rotamers.residue]], job.images, job.rng)
        chosen = side_chains.join(chosen[~guilty[chosen.residue]], again)
        harder = _HARDER if (faulty & job.loose).any() else 1  # on a fixed backbone that would only bend side chains
        field = _stiffened(_holding(job, system, chosen), _RIGID, harder)
        relax(job, field, xyz, _MENDING_STEPS, _around(job, system, xyz, faulty) & _yielding(job, system, xyz, chosen))
    _, xyz[:], threaded = min(tries, key=lambda each: each[0])
    return threaded


def _holding(job: Job, system: System, chosen: Rotamers) -> Field:
    """The field, with each side chain held in its rotamer."""
    return replace(
        system.field, torsions=energy.join([system.field.torsions, side_chains.chi_torsions(chosen, job.types)])
    )


def _stiffened(field: Field, geometry: float, repulsion: float) -> Field:
    """The field with its bonds and angles, and its spheres and peptides, this many times harder."""
    springs = Terms(field.springs.index, field.springs.values.copy())
    stiffness = springs.values[:, STIFFNESS]
    stiffness[(stiffness >= ANGLE) & (springs.index[:, KNOT_COUNT] == 0)] *= geometry
    torsions = Terms(field.torsions.index, field.torsions.values.copy())
    torsions.values[torsions.values[:, TORSION_STIFFNESS] == OMEGA, TORSION_STIFFNESS] *= repulsion
    return replace(field, springs=springs, torsions=torsions, repulsion=repulsion * field.repulsion)


def _limp(job: Job, system: System, residues: np.ndarray) -> System:
    """The system in which these (L,) residues have no templates, weak φ and ψ, and no ligand that they do not bind."""
    field, atoms = (system := released(system, residues)).field, np.zeros(len(job.movable), bool)
    job.residues(atoms)[residues & ~job.sites.pinned] = True
    sites, pairs = (each.index[:, :2].astype(np.int64) for each in (job.sites.springs, field.springs))
    weak = sites[atoms[sites].any(1) & (job.sites.springs.values[:, STIFFNESS] < ANGLE)]
    dropped = (
        np.isin(np.sort(pairs) @ [len(atoms), 1], np.sort(weak) @ [len(atoms), 1])
        if len(weak)
        else np.zeros(len(pairs), bool)
    )
    maps = field.maps * np.where(residues, _LIMP, 1).astype(np.float32)[:, None, None]
    return replace(system, field=replace(field, springs=field.springs[~dropped], maps=maps))


def _of_residues(job: Job, system: System, atoms: np.ndarray) -> np.ndarray:
    """(L,) the residues that these atoms belong to."""
    return np.bincount(system.field.spheres.residue[atoms.ravel()], minlength=len(job.types))[: len(job.types)] > 0


def _clashes(job: Job, system: System, xyz: np.ndarray) -> tuple[np.ndarray, float]:
    """(L,) the residues with a movable atom deep in another, and how deep in all. An observed clash does not count."""
    (pairs, contact, apart), new = system.field.spheres.near(xyz, job.movable, -_POLAR_CLASH), job.movable.copy()
    job.residues(new)[:] &= (job.residues(xyz) != job.given).any(2)
    polar, half_polar = system.field.spheres.polar[pairs].sum(1), _HALF_POLAR_CLASH if job.problem.start else _CLASH
    ours = new[pairs].any(1) & (contact - apart > np.array([_CLASH, half_polar, _POLAR_CLASH])[polar])
    return _of_residues(job, system, pairs[ours][job.movable[pairs[ours]]]), float(((contact - apart)[ours] ** 4).sum())


def _around(job: Job, system: System, xyz: np.ndarray, residues: np.ndarray) -> np.ndarray:
    """(atoms,) of these (L,) residues, those beside them in the chain, and those that they touch."""
    atoms = np.zeros(len(xyz), bool)
    job.residues(atoms)[widened(residues, 2)] = True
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
