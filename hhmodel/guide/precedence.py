"""The user's restraints come before the templates'.

Template wells are narrow, and hundreds hold each residue, so one spring cannot pull a residue out of them as it does in
MODELLER. Where a restraint is left unmet, the templates are withdrawn from its residues, which become a loop.
"""

from dataclasses import replace

import numpy as np

from hhmodel.chemistry import CA, SG, SLOTS, C, N
from hhmodel.geometry.angles import dihedrals
from hhmodel.records import Model, Problem
from hhmodel.restraints.joint import Prediction
from hhmodel.restraints.terms import Bounds, Restraints

FLANKS = (1, 3, 6)  # residues freed on each side, at each try
_SIGMAS, _ANGSTROMS, _RADIANS = 3.0, 1.0, np.radians(40)  # an unmet restraint is off by more than both of its limits
_LOCAL = 5  # residues; a restraint within this span is about the shape of all of it
_DISULFIDE, _LONGEST_PEPTIDE = 2.04, 1.42  # Å; the second is 0.1 over the standard length


def unmet(terms: Restraints, model: Model) -> list[np.ndarray]:
    """The flat atoms of each distance, dihedral and disulfide that the model is far from meeting."""
    xyz, springs, torsions = model.flat_xyz(), terms.distances, terms.dihedrals
    sulfurs = SLOTS * np.array(terms.disulfides, np.int64).reshape(-1, 2) + SG
    d, bridge = (np.linalg.norm(np.subtract(*xyz[pairs.T]), axis=1) for pairs in (springs.atoms, sulfurs))
    centre, slack = (torsions.lower + torsions.upper) / 2, (torsions.upper - torsions.lower) / 2
    turn = np.abs((dihedrals(xyz, torsions.atoms) - centre + np.pi) % (2 * np.pi) - np.pi) - slack
    excess = np.maximum(springs.lower - d, d - springs.upper)
    return [
        *springs.atoms[excess > np.maximum(_SIGMAS * springs.sigma, _ANGSTROMS)],
        *torsions.atoms[turn > np.maximum(_SIGMAS * torsions.sigma, _RADIANS)],
        *sulfurs[bridge > _DISULFIDE + _ANGSTROMS],
    ]


def strained(model: Model, free: np.ndarray) -> list[np.ndarray]:
    """The atoms of peptide bonds at the free residues that had to stretch."""
    before = np.flatnonzero((free[:-1] | free[1:]) & (np.diff(model.query.chain) == 0))
    lengths = np.linalg.norm(model.xyz[before, C] - model.xyz[before + 1, N], axis=1)
    return list(SLOTS * before[lengths > _LONGEST_PEPTIDE, None] + [C, SLOTS + N])


def residues_to_free(restraints: list[np.ndarray], model: Model, flank: int) -> np.ndarray:
    """(L,) bool: all of a local restraint, and the less confident end of any other."""
    assert model.confidence is not None
    chain = model.query.chain
    free = np.zeros(len(chain), bool)
    for atoms in restraints:
        residues = atoms[atoms < SLOTS * len(chain)] // SLOTS
        if len(residues) and (np.ptp(residues) > _LOCAL or np.ptp(chain[residues])):
            residues = residues[[model.confidence[residues].argmin()]]
        if len(residues):
            span = slice(max(residues.min() - flank, 0), residues.max() + flank + 1)
            free[span] |= chain[span] == chain[residues[0]]
    return free


def withdrawn(problem: Problem, free: np.ndarray) -> Problem | None:
    """The problem with no template for these (L,) residues either; None if that leaves no template at all."""
    problem = replace(problem, withdrawn=free if problem.withdrawn is None else free | problem.withdrawn)
    return problem if (problem.positions() >= 0).any() else None


def without_curves(terms: Restraints, free: np.ndarray) -> Restraints:
    """A csrfile's terms, with its curves made flat at these residues."""
    curves = terms.curves
    touches = np.append(free, False).take(curves.atoms // SLOTS, mode="clip").any(1)
    return replace(terms, curves=replace(curves, values=curves.values * ~touches.repeat(np.diff(curves.offsets))))


def with_torsions(prediction: Prediction, bounds: Bounds) -> Prediction:
    """Loops are sampled from the predicted φ, ψ and ω, so a restraint on one takes the prediction's place."""
    centres, sharpness = prediction.basin_centres.copy(), prediction.basin_sharpness.copy()
    residue = bounds.atoms[:, 1] // SLOTS
    for angle, path in enumerate(([C - SLOTS, N, CA, C], [N, CA, C, N + SLOTS])):
        rows = (bounds.atoms == SLOTS * residue[:, None] + path).all(1) & (bounds.lower == bounds.upper)
        centres[residue[rows], :, angle] = bounds.lower[rows, None]
        sharpness[residue[rows], :, angle] = bounds.sigma[rows, None].clip(0.1) ** -2
    cis, peptide = (
        prediction.cis.copy(),
        (bounds.atoms == SLOTS * residue[:, None] + [CA, C, N + SLOTS, CA + SLOTS]).all(1),
    )
    cis[residue[peptide] + 1] = np.cos((bounds.lower + bounds.upper)[peptide] / 2) > 0
    return replace(prediction, basin_centres=centres, basin_sharpness=sharpness, cis=cis)
