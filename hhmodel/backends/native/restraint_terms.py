"""Restraints, turned into the builder's terms."""

import numpy as np

from hhmodel.backends.native import energy
from hhmodel.backends.native.energy import CURVE_START, FIRST_KNOT, KNOT_COUNT, KNOTS_PER_ANGSTROM, Terms
from hhmodel.chemistry import CA, SLOTS
from hhmodel.guide import Guide
from hhmodel.restraints.curves import tabulate
from hhmodel.restraints.terms import Bounds, Curves, Mixtures

# The pairs' errors are far from independent, so each counts for less than its own probability would have it.
CA_STRENGTH, STRENGTH = 0.55, 0.35
BACKGROUND, BACKGROUND_LIMIT = 1.5, 3.0  # its strength beside the odds; the σ beyond which its force stops growing
FINEST_STEP = 0.09  # Å between knots, which is half a well's σ


def _curve_springs(curves: Curves, first_knot: int, background: Mixtures | None) -> tuple[Terms, np.ndarray]:
    """Springs that carry the curves, and the scaled knots.

    Odds are flat outside their well. The mixture's background adds a weak pull there, which places what no template
    does: it is the learned contact term.
    """
    slots = curves.atoms % SLOTS
    strength = np.where((slots[:, 0] == CA) & (slots[:, 1] == CA), CA_STRENGTH, STRENGTH).astype(np.float32)
    # A very narrow well would copy a template's faults, and overpower bonds and users' restraints.
    strength *= np.minimum(curves.step / FINEST_STEP, 1) ** 2
    if background is None:
        springs = energy.springs(curves.atoms, 0, 0, 0)
    else:
        centre = np.exp(background.mu_bg)
        sigma = centre * background.sigma_bg
        springs = energy.springs(
            curves.atoms, centre, centre, BACKGROUND * strength / sigma**2, BACKGROUND_LIMIT * sigma
        )
    counts = np.diff(curves.offsets)
    springs.index[:, FIRST_KNOT], springs.index[:, KNOT_COUNT] = first_knot + curves.offsets[:-1], counts
    springs.values[:, CURVE_START], springs.values[:, KNOTS_PER_ANGSTROM] = curves.first, 1 / curves.step
    return springs, curves.values * strength.repeat(counts)


def template_springs(guide: Guide) -> tuple[Terms, np.ndarray]:
    """The restraint curves as springs, with their knots.

    Rules other than the joint one say nothing about unaligned residues. The network's pairs guide those loops.
    """
    mixtures = guide.prediction.mixtures
    springs, knots = _curve_springs(guide.restraints.curves, 0, mixtures if guide.restraints.joint else None)
    if guide.restraints.joint:
        return springs, knots
    rows = np.flatnonzero((guide.evidence.aligned.sum(0)[mixtures.atoms // SLOTS] == 0).any(1))
    columns = (mixtures.power, mixtures.w, mixtures.mu, mixtures.sigma, mixtures.mu_bg, mixtures.sigma_bg)
    unaligned = Mixtures(mixtures.atoms[rows], np.arange(len(rows)), *(column[rows] for column in columns))
    more, more_knots = _curve_springs(tabulate(unaligned), len(knots), unaligned)
    return energy.join([springs, more]), np.concatenate([knots, more_knots])


def distance_springs(bounds: Bounds) -> Terms:
    """The user's distances. Beyond 5 σ their force stops growing, so that a wrong one cannot tear the chain."""
    return energy.springs(bounds.atoms, bounds.lower, bounds.upper, bounds.sigma**-2.0, 5 * bounds.sigma + 0.5)


def dihedral_torsions(bounds: Bounds) -> Terms:
    """The user's dihedrals."""
    centre, slack = (bounds.lower + bounds.upper) / 2, (bounds.upper - bounds.lower) / 2
    return energy.torsions(bounds.atoms, centre, bounds.sigma**-2.0, slack)
