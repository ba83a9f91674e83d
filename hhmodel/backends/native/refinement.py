"""Turn the refiner's opinion of a draft into the terms that the rest of the build follows."""

from dataclasses import replace

import numpy as np

from hhmodel.backends.native import energy, loop_search, side_chains, stereochemistry
from hhmodel.backends.native.job import PEGS, Job, is_restrained
from hhmodel.backends.native.loops import runs
from hhmodel.backends.native.refiner import Opinion, consult, draft_scene, hints_from
from hhmodel.backends.native.scene import make_scene
from hhmodel.backends.native.system import (
    System,
    held_torsions,
    peptide_angles,
    released,
    ties,
    without_backbone_curves,
)
from hhmodel.backends.native.tables import rama_classes
from hhmodel.chemistry import CA, CB

# These were tuned on training searches and held-out loops.
TIE = np.array([1.0, 0.7, 1.0, 1.3])  # Å, the σ of the ties of N, CA, C and O where the typical error is 1 Å
POWER = 0.6  # of the error, by which σ grows
# A draft's ties take the place of many curves, so they are firmer. The refiner moves a little too cautiously.
FIRMER, OVERSHOOT = 0.2, 1.1


def guessed_loops(job: Job) -> list[np.ndarray]:
    """The (L,) mask of each stretch of a start that is to be built, and that no template covers."""
    if job.problem.start is None or job.problem.start.hold_ca:
        return []
    missing, index = job.loose & np.isnan(job.given[:, CA, 0]), np.arange(len(job.types))
    found = []
    for chain in np.unique(job.chain[missing]):
        own = job.chain == chain
        for first, end in runs(missing & own):
            covered = job.guide.evidence.aligned[:, first:end].any(0).mean() > 0.5
            if end - first <= loop_search.LONGEST and end - first < own.sum() and not covered:
                found.append((index >= first) & (index < end))
    return found


def opinion_of_draft(job: Job, xyz: np.ndarray, drafted: np.ndarray) -> Opinion:
    """What the refiner makes of the `drafted` residues (L,), given the side chains that the joint network expects."""
    residues = job.residues(xyz)
    chi = side_chains.likeliest(job.guide, np.flatnonzero(drafted | job.images.residues), job.sites.pinned)
    atoms = np.where(np.isnan(residues) & job.observed[:, None, None], job.given, residues)
    atoms = side_chains.with_side_chains(atoms, job.types, chi)
    hints = hints_from(job.guide, residues[:, CA])
    return consult(draft_scene(atoms, job.types, job.chain, hints, drafted), hints)


def opinion_of_loop(job: Job, xyz: np.ndarray, loose: np.ndarray, unsettled: np.ndarray, count: int) -> Opinion:
    """Where the `loose` stretch (L,) lies. The `unsettled` residues are only guesses, so it does not see them."""
    atoms = np.where(job.observed[:, None, None], job.given, job.residues(xyz))
    atoms = np.where(np.isnan(atoms), job.residues(xyz), atoms)
    atoms[unsettled] = np.nan
    obstacles = xyz[job.hetero.start : job.pegs[0, 0]]
    return loop_search.search(atoms, job.types, job.chain, loose, obstacles, count, job.rng)


def chi_on_backbone(job: Job, xyz: np.ndarray, unpacked: np.ndarray) -> np.ndarray:
    """(n, 4, 3, 24) the refiner's χ for the `unpacked` residues (L,), on a backbone that it takes as right."""
    atoms = job.residues(xyz).copy()
    atoms[job.observed, CB + 1 :] = job.given[job.observed, CB + 1 :]
    atoms[unpacked, CB:] = np.nan
    return consult(make_scene(atoms, job.types, job.chain, np.zeros_like(unpacked), unpacked)).chi


def following(job: Job, system: System, xyz: np.ndarray, opinion: Opinion, searched: bool) -> System:
    """Put the opinion's residues and their pegs in its places in xyz, and return the system that ties them there.

    The opinion already sums up the curves between backbone atoms, which are most of a minimisation's cost, so they go.
    A loop that was `searched` for owes nothing to the draft, and loses all its curves and its peptides.
    """
    rows, maps, omega = opinion.residues, system.field.maps.copy(), system.omega.copy()
    drafted = job.residues(xyz)[rows, :PEGS]
    reach, slack = (1, 1) if searched else (OVERSHOOT, FIRMER)
    xyz[job.pegs[rows]], job.residues(xyz)[rows, :PEGS] = drafted + reach * (opinion.places - drafted), opinion.places
    held = ties(job, rows, slack * TIE * opinion.typical_error[:, None] ** POWER)
    basins = opinion.basin_weights, opinion.basin_centres, opinion.basin_sharpness
    own = stereochemistry.phi_psi_maps(rama_classes(job.types)[rows], *basins)
    tied, restrained = np.isin(np.arange(len(omega)), rows), is_restrained(job.problem)
    if not restrained:
        system = released(system, tied) if searched else without_backbone_curves(system, tied | ~job.loose)
    if searched and not restrained:
        maps[rows], omega[rows] = own, peptide_angles(opinion.cis, job.types[rows])
    elif not len(job.guide.restraints.dihedrals.atoms):  # the user's are in the joint network's maps
        maps[rows] = (maps[rows] + own) / 2
    field = replace(
        system.field, springs=energy.join([system.field.springs, held]), maps=maps, torsions=held_torsions(job, omega)
    )
    return replace(system, field=field, restraints=energy.join([system.restraints, held]), omega=omega)
