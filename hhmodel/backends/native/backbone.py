"""The backbone: a draft from the templates' restraints, the refiner's corrections, and the mending of faults."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hhmodel.backends.native import faults, loops, refinement, side_chains
from hhmodel.backends.native.domains import place_groups
from hhmodel.backends.native.growth import Grower, make_grower
from hhmodel.backends.native.job import PEGS, Job, is_restrained
from hhmodel.backends.native.ligands import place_ligands
from hhmodel.backends.native.refiner import Opinion
from hhmodel.backends.native.scene import CHI_BINS
from hhmodel.backends.native.start import starting_backbone
from hhmodel.backends.native.system import System, relax, released
from hhmodel.chemistry import CA, CB, HAS_ATOM, C, N, O
from hhmodel.geometry.peptides import with_backbone

# Levels of firmness, which is about the expected lDDT
UNUSABLE = 0.35  # below this, a template's residue is not copied but grown
CERTAIN = 0.9  # above this, an outlier in φ and ψ is the template's own
FIRST_STEPS, SECOND_STEPS = 70, 25  # of minimisation: the draft's, and each one after a change
STARTS, _FEWEST_STARTS = 48, 8  # rough loops for the refiner: for all of a start's gaps together, and for each
_QUICK_STARTS = 2  # so few that each seed ends at a loop of its own
GROWTHS = 4  # of a loop that had all the starts
REPAIRS = 2  # rounds of growing faulty stretches again
_RELEASES = (1, 2, 4, 6, 9)  # residues either side of a break that lose their restraints, until it heals
_ATTEMPTS, _ATTEMPTS_ON_START = 6, 2  # at a sound backbone


class Backbone(NamedTuple):
    """A finished backbone, and what the side chains' stage needs to know of it."""

    xyz: np.ndarray  # (atoms, 3)
    system: System
    chi: np.ndarray  # (L, 4, 3, 24) the refiner's probabilities; NaN for the residues that it has not seen
    knotted: bool  # although its templates are not


def build_backbone(job: Job, system: System) -> Backbone:
    """The first backbone without a new knot, and on a given structure without a break; or failing that the best."""
    failures = []
    for attempt in range(_ATTEMPTS_ON_START if job.problem.start else _ATTEMPTS):
        xyz = draft(job, system, attempt)
        refined, chi = _refine(job, system, xyz)
        if job.loose.any():
            refined = _mend(job, refined, xyz)
        knotted = faults.has_new_knot(job.residues(xyz)[:, CA], job.problem, job.loose)
        # A peptide between two fixed CA atoms can be trapped inside out, and no growth reaches it.
        if not knotted and not (job.problem.start and (near_breaks(job, refined, xyz, 0) & ~job.loose).any()):
            return Backbone(xyz, refined, chi, False)
        failures.append(Backbone(xyz, refined, chi, knotted))
        job = replace(job, aloof=job.aloof + 0.6 * knotted)
    return min(failures, key=lambda each: each.knotted)


def _refine(job: Job, system: System, xyz: np.ndarray) -> tuple[System, np.ndarray]:
    """Move the draft to where the refiner wants it. Returns the system that holds it there, and Backbone.chi."""
    chi, drafted = np.full((len(job.types), 4, 3, CHI_BINS), np.nan, np.float32), job.loose & ~job.observed

    def settle(opinion: Opinion, searched: bool) -> System:
        following = refinement.following(job, system, xyz, opinion, searched)
        _add_cb(job, xyz, opinion.residues)
        job.restore(xyz)
        relax(job, following.field, xyz, SECOND_STEPS)
        return following

    guessed = refinement.guessed_loops(job)
    starts = _QUICK_STARTS if job.problem.quick else max(STARTS // max(len(guessed), 1), _FEWEST_STARTS)
    for number, loose in enumerate(guessed):
        opinion = refinement.opinion_of_loop(job, xyz, loose, np.any(guessed[number:], 0), starts)
        system, chi[loose] = settle(opinion, searched=True), opinion.chi
        # A mean of loops is no loop: grow real ones along it, and keep the best.
        grower, drafted = _grower(job, system), drafted & ~loose
        for _ in range(max(GROWTHS * starts // STARTS, 1)):
            _regrow(job, grower, xyz, loose, np.zeros_like(loose))
    if drafted.any() and not job.problem.quick:
        opinion = refinement.opinion_of_draft(job, xyz, drafted)
        chi[drafted] = opinion.chi
        if not (job.traced or job.problem.bounds_alone):
            # The refiner knows nothing of the user's restraints, and would undo what the templates made way for.
            led = is_restrained(job.problem) & ~job.guide.evidence.aligned.any(0)
            system = settle(opinion[((job.aloof == 0) & ~led)[drafted]], searched=False)
    return system, chi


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
    _add_cb(job, xyz, np.flatnonzero(np.isnan(residues[:, CB, 0]) | job.loose & ~job.observed))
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


def _add_cb(job: Job, xyz: np.ndarray, rows: np.ndarray) -> None:
    """Give these residues (n,) an ideal CB."""
    residues = job.residues(xyz)
    residues[rows, CB] = np.nan
    residues[rows, CB] = side_chains.with_side_chains(residues[rows], job.types[rows], np.zeros((len(rows), 4)))[:, CB]
    residues[~HAS_ATOM[job.types, CB], CB] = np.nan


def _regrow(job: Job, grower: Grower, xyz: np.ndarray, wanted: np.ndarray, torn: np.ndarray) -> None:
    loops.improve(grower, xyz, _stretches(job, xyz, wanted, torn), job.movable, job.rng)


def _stretches(job: Job, xyz: np.ndarray, wanted: np.ndarray, torn: np.ndarray) -> list[loops.Stretch]:
    torn = torn & (job.loose | np.roll(job.loose, -1))
    stretches = loops.find_stretches(job.residues(xyz)[:, CA], job.chain, wanted & job.loose, torn, job.firmness)
    return [each for each in stretches if each.left_anchored or each.right_anchored]


def _mend(job: Job, system: System, xyz: np.ndarray) -> System:
    """Try overlapping and strained stretches again; return the system less restraints that tear the chain."""
    residues, grower = job.residues(xyz), None
    for _ in range(REPAIRS):
        wanted = faults.rama_outliers(residues, job.types) & (job.firmness < CERTAIN)
        wanted |= faults.overlapping_residues(xyz, system.field.spheres, job.firmness, job.movable)
        torn = faults.torn_peptides(residues, system.omega, 1.42, np.radians(24))
        if stretches := _stretches(
            job, xyz, wanted & ~job.observed, torn & ~(job.observed & np.roll(job.observed, -1))
        ):
            grower = grower or _grower(job, system)
            loops.improve(grower, xyz, stretches, job.movable, job.rng)
    if job.problem.start or near_breaks(job, system, xyz, 1).any():  # else the side chains' stage relaxes it anyway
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
    return widened(broken & (job.loose | job.residues(job.movable)[:, O]), reach)


def widened(residues: np.ndarray, reach: int) -> np.ndarray:
    """(L,) these residues, and those within `reach` of one."""
    return np.convolve(residues, np.ones(2 * reach + 1))[reach:][: len(residues)] > 0
