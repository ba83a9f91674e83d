"""The backbone's draft, from the templates' restraints, and the mending of its faults."""

from dataclasses import replace

import numpy as np

from hhmodel.backends.native import faults, loops, side_chains
from hhmodel.backends.native.domains import place_groups
from hhmodel.backends.native.growth import Grower, make_grower
from hhmodel.backends.native.job import PEGS, Job
from hhmodel.backends.native.ligands import place_ligands
from hhmodel.backends.native.start import starting_backbone
from hhmodel.backends.native.system import System, relax, released
from hhmodel.chemistry import CA, CB, HAS_ATOM, C, N, O
from hhmodel.geometry.peptides import with_backbone

# Levels of firmness, which is about the expected lDDT
UNUSABLE = 0.35  # below this, a template's residue is not copied but grown
DOUBTFUL = 0.6  # below this, it is grown again in case that does better
CERTAIN = 0.9  # above this, an outlier in φ and ψ is the template's own
FIRST_STEPS, SECOND_STEPS = 150, 30  # of the backbone's minimisation, before and after its stretches are tried again
TRIES, REPAIRS = 1, 2  # rounds of growing again: for doubtful and faulty stretches, then for faulty ones alone
_RELEASES = (1, 2, 4, 6, 9)  # residues either side of a break that lose their restraints, until it heals
_ATTEMPTS = 6  # at a model without a knot


def build_backbone(job: Job, system: System, tries: int) -> tuple[np.ndarray, System, bool]:
    """The first backbone without a new knot, or failing that the first of all; its system; and whether it has one."""
    knotted = []
    for attempt in range(2 if job.problem.start else _ATTEMPTS):
        xyz = draft(job, system, attempt)
        mended = _mend(job, system, xyz, tries) if job.loose.any() else system
        if not faults.has_new_knot(job.residues(xyz)[:, CA], job.problem, job.loose):
            return xyz, mended, False
        knotted.append((xyz, mended, True))
        job = replace(job, aloof=job.aloof + 0.6)
    return knotted[0]


def _grower(job: Job, system: System) -> Grower:
    return make_grower(system.field, system.restraints, system.omega, job.aloof)


def draft(job: Job, system: System, attempt: int = 0) -> np.ndarray:
    """(atoms, 3) a whole, relaxed backbone, with every atom that is fixed. Later attempts copy less."""
    evidence, chain, grower = job.guide.evidence, job.chain, _grower(job, system)
    xyz = np.full((len(job.movable), 3), np.nan)
    residues = job.residues(xyz)
    if job.problem.start:
        residues[:, : CB + 1] = with_backbone(job.given)[:, : CB + 1]
        _add_oxygens(residues, job.rng)
    else:
        usable = job.firmness >= min(UNUSABLE + 0.04 * attempt, np.median(job.firmness[evidence.aligned.any(0)]))
        residues[:], group = starting_backbone(evidence, job.guide.prediction.trust, usable)
        group[job.images.residues] = -1
        residues[job.images.residues] = np.nan
        place_groups(grower, xyz, group, job.rng)
        job.images.seat(residues)
    xyz[job.pegs] = residues[:, :PEGS]
    trace = residues[:, CA].copy()
    xyz[job.hetero] = place_ligands(job.problem, evidence, trace)
    xyz[job.hetero.stop : system.first_peg] = job.obstacles
    job.restore(xyz)

    incomplete = np.isnan(residues[:, : O + 1, 0]).any(1) & ~job.images.residues
    residues[incomplete] = np.nan
    for number in np.setdiff1d(chain, chain[~incomplete]):
        root = int(np.argmax((chain == number) * (1.0 + ~np.isnan(trace[:, 0]))))
        loops.plant(xyz, root, trace[root])
        incomplete[root] = False
    torn = faults.torn_peptides(residues, system.omega, 2.6, np.pi / 2) & job.loose & np.roll(job.loose, -1)
    stretches = loops.find_stretches(residues[:, CA], chain, incomplete, torn, job.firmness)
    for stretch in stretches:
        loops.clear(xyz, stretch)
    # Short loops first: they have the least choice.
    for stretch in sorted(stretches, key=lambda s: (not (s.left_anchored and s.right_anchored), s.last - s.first)):
        job.images.place(xyz)
        loops.grow_stretch(grower, xyz, stretch, job.rng)
    _add_oxygens(residues, job.rng)
    add_cb(job, xyz)
    xyz += job.rng.normal(0, 0.02, xyz.shape) * job.movable[:, None]
    job.restore(xyz)
    relax(job, system.field, xyz, FIRST_STEPS)
    return xyz


def _add_oxygens(residues: np.ndarray, rng: np.random.Generator) -> None:
    """Give an O to each residue that has all else: in its peptide's plane if the next N is there."""
    bare = np.flatnonzero(np.isnan(residues[:, O, 0]) & ~np.isnan(residues[:, : C + 1, 0]).any(1))
    carbon, following = residues[bare, C], residues[:, N].take(bare + 1, 0, mode="wrap")
    joined = np.linalg.norm(carbon - following, axis=1, keepdims=True) < 2
    outwards = carbon - residues[bare, CA] + np.where(joined, carbon - following, rng.normal(0, 0.6, carbon.shape))
    residues[bare, O] = carbon + 1.231 * outwards / np.linalg.norm(outwards, axis=1, keepdims=True)


def add_cb(job: Job, xyz: np.ndarray) -> None:
    """Give an ideal CB to every residue that lacks one, or whose backbone is not the observed one."""
    residues = job.residues(xyz)
    rows = np.flatnonzero(HAS_ATOM[job.types, CB] & (np.isnan(residues[:, CB, 0]) | job.loose & ~job.observed))
    residues[rows, CB] = np.nan
    residues[rows, CB] = side_chains.with_side_chains(residues[rows], job.types[rows], np.zeros((len(rows), 4)))[:, CB]
    residues[~HAS_ATOM[job.types, CB], CB] = np.nan


def _regrow(job: Job, grower: Grower, xyz: np.ndarray, wanted: np.ndarray, torn: np.ndarray) -> None:
    torn = torn & (job.loose | np.roll(job.loose, -1))
    stretches = loops.find_stretches(job.residues(xyz)[:, CA], job.chain, wanted & job.loose, torn, job.firmness)
    loops.improve(grower, xyz, [s for s in stretches if s.left_anchored or s.right_anchored], job.movable, job.rng)


def _mend(job: Job, system: System, xyz: np.ndarray, tries: int) -> System:
    """Try doubtful and strained stretches again; return the system less restraints that tear the chain."""
    residues, grower = job.residues(xyz), _grower(job, system)
    for turn in range(tries + REPAIRS):
        wanted = faults.rama_outliers(residues, job.types) & (job.firmness < CERTAIN)
        wanted |= faults.overlapping_residues(xyz, system.field.spheres, job.firmness, job.movable)
        wanted |= (job.firmness < DOUBTFUL) & (job.aloof == 0) & (turn < tries)
        torn = faults.torn_peptides(residues, system.omega, 1.42, np.radians(24))
        _regrow(job, grower, xyz, wanted & ~job.observed, torn & ~(job.observed & np.roll(job.observed, -1)))
    relax(job, system.field, xyz, SECOND_STEPS)
    for reach in _RELEASES:
        if not (broken := near_breaks(job, system, xyz, reach)).any():
            break
        system = released(system, broken)
        _regrow(job, _grower(job, system), xyz, broken, np.zeros_like(broken))
        relax(job, system.field, xyz, 2 * SECOND_STEPS)
    return system


def near_breaks(job: Job, system: System, xyz: np.ndarray, reach: int) -> np.ndarray:
    """(L,) residues within `reach` of a movable one that is broken."""
    broken = faults.broken_residues(job.residues(xyz), system.omega, job.chain)
    return np.convolve(broken & job.loose, np.ones(2 * reach + 1))[reach:][: len(broken)] > 0
