"""Build every heavy atom, coarse to fine: start from the templates, grow loops, relax, pack side chains, relax."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hhmodel.backends import for_each_seed
from hhmodel.backends.native import disulfides, energy, faults, loops, side_chains
from hhmodel.backends.native.domains import place_groups
from hhmodel.backends.native.growth import Grower, make_grower
from hhmodel.backends.native.ligands import Sites, find_sites, place_ligands
from hhmodel.backends.native.minimise import Field, acting, minimise
from hhmodel.backends.native.start import starting_backbone
from hhmodel.backends.native.system import System, make_system, released, with_bridges
from hhmodel.chemistry import CA, CB, HAS_ATOM, SLOTS, C, O
from hhmodel.geometry.peptides import with_backbone
from hhmodel.geometry.topology import threaded_rings
from hhmodel.guide import Guide
from hhmodel.records import Model, Problem, Start
from hhmodel.restraints.confidence import expected_lddt
from hhmodel.restraints.runtime import thread_count

# Levels of firmness, which is about the expected lDDT
UNUSABLE = 0.35  # below this, a template's residue is not copied but grown
DOUBTFUL = 0.6  # below this, it is grown again in case that does better
CERTAIN = 0.9  # above this, an outlier in φ and ψ is the template's own
FIRST_STEPS, SECOND_STEPS = 150, 30  # of the backbone's minimisation, before and after its stretches are tried again
ALL_ATOM_STEPS, LAST_STEPS = 50, 100  # after the first packing and the second
TRIES, REPAIRS = 1, 2  # rounds of growing again: for doubtful and faulty stretches, then for faulty ones alone
_RELEASES = (1, 2, 4, 6, 9)  # residues either side of a break that lose their restraints, until it heals
_ATTEMPTS = 6  # at a model without a knot
_FEW_PARTNERS = 14  # a residue with fewer expected neighbours is in a coil that nothing holds


@dataclass(frozen=True)
class Job:
    """What all the stages of one build share."""

    problem: Problem
    guide: Guide
    sites: Sites
    movable: np.ndarray  # (atoms,) bool
    firmness: np.ndarray  # (L,) how sure the network is of each residue, 0-1; inf if it may not move
    aloof: np.ndarray  # (L,) Å, see Grower
    rng: np.random.Generator

    def residues(self, xyz: np.ndarray) -> np.ndarray:
        """The protein's part of (atoms, 3) coordinates, as an (L, 14, 3) view."""
        return xyz[: SLOTS * len(self.firmness)].reshape(-1, SLOTS, 3)

    def relax(self, field: Field, xyz: np.ndarray, steps: int) -> float:
        present = ~np.isnan(xyz[:, 0])
        free = present & self.movable
        return float(minimise(acting(field, present, free), xyz, free, steps).sum())


def build(problem: Problem, guide: Guide, seeds: Sequence[int]) -> list[Model]:
    """A model for each seed. The same seed gives the same one."""
    return for_each_seed(partial(build_one, problem, guide), seeds, thread_count())


def build_one(problem: Problem, guide: Guide, seed: int) -> Model:
    """One model. A quick problem goes without the second tries at loops and side chains."""
    start, fast = problem.start, problem.quick
    length, sites = len(guide.evidence.types), find_sites(problem, guide.evidence)
    firmness, partners = expected_lddt(guide.prediction)
    firmness *= partners / (partners + 25 * np.exp(-partners / 15))  # being sure of few neighbours fixes no place
    movable = np.ones((length, SLOTS), bool)
    if start and start.movable is not None:
        movable = start.movable | np.isnan(start.xyz[..., 0])
        firmness[~movable[:, CA]] = np.inf
    movable = np.r_[movable.ravel(), np.ones(len(sites.group), bool), np.zeros(length, bool)]
    aloof = np.where((partners < _FEW_PARTNERS) & ~guide.evidence.aligned.any(0), 2.0, 0.0)
    job = Job(problem, guide, sites, movable, firmness, aloof, np.random.default_rng(seed))

    tied = ~np.isnan(start.xyz[:, CA, 0]) if start else np.zeros(length, bool)
    bridges = disulfides.from_templates(guide)
    if start and start.hold_ca:  # the trace decides
        bridges = bridges[~(np.linalg.norm(np.subtract(*start.xyz[bridges.T, CA]), axis=1) > 8)]
    system = with_bridges(make_system(guide, sites, tied, start.hold_ca if start else 0), bridges)
    xyz, system, knotted = _backbone(job, system, start, 0 if fast or (start and start.hold_ca) else TRIES)

    residues = job.residues(xyz)
    bridges = disulfides.from_backbone(guide, residues, bridges, sites.pinned)
    total, threaded = _add_side_chains(job, with_bridges(system, bridges), xyz, start, fast)
    hetero = xyz[SLOTS * length : system.pegs[0]]
    ligands = tuple(replace(ligand, xyz=hetero[sites.group == n]) for n, ligand in enumerate(problem.ligands))
    flaws = tuple(faults.describe_flaws(residues, problem.query, threaded, knotted))
    return Model(problem.query, residues, total, ligands, tuple(map(tuple, bridges.tolist())), seed=seed, flaws=flaws)


def _backbone(job: Job, system: System, start: Start | None, tries: int) -> tuple[np.ndarray, System, bool]:
    """The first backbone without a new knot, or failing that the first of all; its system; and whether it has one."""
    grower, knotted = make_grower(system.field, system.restraints, system.omega, job.aloof), []
    for attempt in range(2 if start else _ATTEMPTS):
        xyz = _first_backbone(job, system, grower, start, attempt)
        refined = _refine_backbone(job, system, grower, xyz, tries)
        if not faults.has_new_knot(job.residues(xyz)[:, CA], job.problem):
            return xyz, refined, False
        knotted.append((xyz, refined, True))
        grower = replace(grower, aloof=grower.aloof + 0.6)
    return knotted[0]


def _first_backbone(job: Job, system: System, grower: Grower, start: Start | None, attempt: int) -> np.ndarray:
    """(atoms, 3) a whole backbone, near enough to sound for the minimiser. Later attempts copy less."""
    evidence, chain = job.guide.evidence, job.guide.evidence.chain
    xyz = np.full((len(job.movable), 3), np.nan)
    residues = job.residues(xyz)
    if start:
        residues[:, : CB + 1] = with_backbone(start.xyz)[:, : CB + 1]
        if start.rebuild is not None:
            residues[start.rebuild & np.isfinite(job.firmness)] = np.nan
    else:
        usable = job.firmness >= min(UNUSABLE + 0.04 * attempt, np.median(job.firmness[evidence.aligned.any(0)]))
        residues[:], group = starting_backbone(evidence, job.guide.prediction.trust, usable)
        place_groups(grower, xyz, group, job.rng)
    given = xyz.copy()
    xyz[system.pegs] = trace = residues[:, CA].copy()
    xyz[SLOTS * len(chain) : system.pegs[0]] = place_ligands(job.problem, evidence, trace)

    incomplete = np.isnan(residues[:, : O + 1, 0]).any(1)
    residues[incomplete] = np.nan
    for number in np.setdiff1d(chain, chain[~incomplete]):
        root = int(np.argmax((chain == number) * (1.0 + ~np.isnan(trace[:, 0]))))
        loops.plant(xyz, root, trace[root])
        incomplete[root] = False
    loose = np.isfinite(job.firmness)
    torn = faults.torn_peptides(residues, system.omega, 2.6, np.pi / 2) & loose & np.roll(loose, -1)
    stretches = loops.find_stretches(residues[:, CA], chain, incomplete, torn, job.firmness)
    for stretch in stretches:
        loops.clear(xyz, stretch)
    # Short loops first: they have the least choice.
    for stretch in sorted(stretches, key=lambda s: (not (s.left_anchored and s.right_anchored), s.last - s.first)):
        loops.grow_stretch(grower, xyz, stretch, job.rng)
    _complete(residues, evidence.types, job.rng)
    xyz += job.rng.normal(0, 0.02, xyz.shape) * job.movable[:, None]
    fixed = ~job.movable & ~np.isnan(given[:, 0])
    xyz[fixed] = given[fixed]
    return xyz


def _complete(residues: np.ndarray, types: np.ndarray, rng: np.random.Generator) -> None:
    """Give every residue an ideal CB, and an O to the rare one that growth started from."""
    residues[:, CB] = side_chains.with_side_chains(residues, types, np.zeros((len(types), 4)), CB)[:, CB]
    residues[~HAS_ATOM[types, CB], CB] = np.nan
    bare = np.isnan(residues[:, O, 0])
    residues[bare, O] = 1.6 * residues[bare, C] - 0.6 * residues[bare, CA] + rng.normal(0, 0.3, 3)


def _regrow(job: Job, grower: Grower, xyz: np.ndarray, wanted: np.ndarray, torn: np.ndarray) -> None:
    loose, chain = np.isfinite(job.firmness), job.guide.evidence.chain
    stretches = loops.find_stretches(job.residues(xyz)[:, CA], chain, wanted & loose, torn & loose, job.firmness)
    loops.improve(grower, xyz, [s for s in stretches if s.left_anchored or s.right_anchored], job.movable, job.rng)


def _refine_backbone(job: Job, system: System, grower: Grower, xyz: np.ndarray, tries: int) -> System:
    """Relax; try doubtful and strained stretches again; return the system less restraints that tear the chain."""
    residues, evidence = job.residues(xyz), job.guide.evidence
    job.relax(system.field, xyz, FIRST_STEPS)
    for turn in range(tries + REPAIRS):
        wanted = faults.rama_outliers(residues, evidence.types) & (job.firmness < CERTAIN)
        wanted |= faults.overlapping_residues(xyz, system.field.spheres, job.firmness)
        wanted |= (job.firmness < DOUBTFUL) & (job.aloof == 0) & (turn < tries)
        _regrow(job, grower, xyz, wanted, faults.torn_peptides(residues, system.omega, 1.42, np.radians(24)))
    job.relax(system.field, xyz, SECOND_STEPS)
    for reach in _RELEASES:
        if not (broken := _broken(job, system, xyz, reach)).any():
            break
        system = released(system, broken)
        grower = make_grower(system.field, system.restraints, system.omega, grower.aloof)
        _regrow(job, grower, xyz, broken, np.zeros_like(broken))
        job.relax(system.field, xyz, 2 * SECOND_STEPS)
    return system


def _broken(job: Job, system: System, xyz: np.ndarray, reach: int) -> np.ndarray:
    """(L,) residues within `reach` of a movable one that is broken."""
    broken = faults.broken_residues(job.residues(xyz), system.omega, job.guide.evidence.chain)
    return np.convolve(broken & np.isfinite(job.firmness), np.ones(2 * reach + 1))[reach:][: len(broken)] > 0


def _add_side_chains(
    job: Job, system: System, xyz: np.ndarray, start: Start | None, fast: bool
) -> tuple[float, np.ndarray]:
    """Pack and relax, twice, since the first relaxation makes room. Returns the energy, and any threaded rings."""
    types, chain, residues = job.guide.evidence.types, job.guide.evidence.chain, job.residues(xyz)
    rotamers = side_chains.candidates(job.guide, job.sites.pinned)
    fixed = ~job.movable[: residues[..., 0].size].reshape(-1, SLOTS) & HAS_ATOM[types]
    rotamers = rotamers[~(fixed | ~HAS_ATOM[types])[:, CB + 1 :].all(1)[rotamers.residue]]
    rounds = [ALL_ATOM_STEPS + LAST_STEPS // 2] if fast else [ALL_ATOM_STEPS, LAST_STEPS]
    for _ in range(len(rounds) + 4):
        if start:
            residues[fixed] = start.xyz[fixed]
        chosen = side_chains.pack(xyz, system.field.spheres, rotamers, job.rng)
        if start:
            residues[fixed] = start.xyz[fixed]
        torsions = energy.join([system.field.torsions, side_chains.chi_torsions(chosen, types)])
        total = job.relax(replace(system.field, torsions=torsions), xyz, rounds.pop(0) if rounds else LAST_STEPS)
        threaded, broken = threaded_rings(residues, types, chain), _broken(job, system, xyz, 1)
        if not (rounds or len(threaded) or broken.any()):
            break
        system = released(system, broken) if broken.any() else system
        # No minimiser pulls a bond out of a ring: rule out the rotamers that put it there.
        guilty = chosen[np.isin(chosen.residue, threaded)]
        same = (rotamers.residue[:, None] == guilty.residue) & (np.cos(rotamers.chi[:, :1] - guilty.chi[:, 0]) > 0.7)
        rotamers = replace(rotamers, cost=rotamers.cost + 20 * same.any(1))
    return total, threaded
