"""From chosen templates to all that a builder is told: evidence, the joint network's predictions and restraints."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hhmodel.errors import InputError
from hhmodel.guide.evidence import gather_evidence
from hhmodel.guide.precedence import with_torsions, without_curves
from hhmodel.options import Options, RestraintRule
from hhmodel.records import Problem
from hhmodel.restraints.atom_pairs import choose_pairs
from hhmodel.restraints.curves import tabulate
from hhmodel.restraints.evidence import Evidence
from hhmodel.restraints.joint import Prediction, predict
from hhmodel.restraints.published import gaussian_curves, published_mixtures
from hhmodel.restraints.terms import Curves, Mixtures, Restraints, with_terms


@dataclass(frozen=True)
class Guide:
    """What every backend builds from."""

    problem: Problem  # that it was made for
    evidence: Evidence
    prediction: Prediction  # its torsions, rotamers and confidence serve under every restraint rule
    restraints: Restraints
    rule: RestraintRule  # that made the restraints
    networks: Path | None  # that made them; None for those that ship


def make_guide(problem: Problem, options: Options) -> Guide:
    """Run the networks on the problem's templates, and tabulate the restraints, the user's own included."""
    evidence = gather_evidence(problem)
    prediction = predict(evidence, options.networks)
    if options.restraints == "joint":
        curves = tabulate(prediction.mixtures)
    else:
        curves = pair_curves(evidence, choose_pairs(evidence), options.restraints, options.networks)
    restraints = Restraints(curves, joint=options.restraints == "joint")
    return with_bounds(Guide(problem, evidence, prediction, restraints, options.restraints, options.networks), problem)


def with_bounds(guide: Guide, problem: Problem) -> Guide:
    """A guide that has only the templates' restraints, with the user's added or in their place."""
    if (bounds := problem.bounds) is None:
        return replace(guide, problem=problem)
    if not problem.bounds_alone:
        bounds = with_terms(guide.restraints, bounds)
    elif problem.withdrawn is not None:
        bounds = without_curves(bounds, problem.withdrawn)
    prediction = with_torsions(guide.prediction, bounds.dihedrals)
    return replace(guide, problem=problem, prediction=prediction, restraints=bounds)


def pair_mixtures(evidence: Evidence, atoms: np.ndarray, rule: RestraintRule, networks: Path | None) -> Mixtures:
    """The factors in the odds of any atom pairs (P, 2). A pair that no template covers gets none."""
    if rule == "gaussian":
        raise InputError("--restraints gaussian is a sum of Gaussians, not a product of odds; use mixture or joint")
    if rule == "joint":
        return predict(evidence, networks, atoms).mixtures
    return published_mixtures(evidence, atoms, networks)


def pair_curves(evidence: Evidence, atoms: np.ndarray, rule: RestraintRule, networks: Path | None) -> Curves:
    """The energy curves of any atom pairs (P, 2), under any rule. A pair that no template covers gets zeros."""
    if rule == "gaussian":
        return gaussian_curves(evidence, atoms, networks)
    return tabulate(pair_mixtures(evidence, atoms, rule, networks))
