"""From chosen templates to all that a builder is told: evidence, the joint network's predictions and restraints."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hhmodel.errors import InputError
from hhmodel.options import Options, RestraintRule
from hhmodel.records import Problem
from hhmodel.restraints.atom_pairs import choose_pairs
from hhmodel.restraints.curves import tabulate
from hhmodel.restraints.evidence import Evidence
from hhmodel.restraints.joint import Prediction, predict
from hhmodel.restraints.published import gaussian_curves, published_mixtures
from hhmodel.restraints.terms import Curves, Mixtures, Restraints
from hhmodel.templates.evidence import gather_evidence


@dataclass(frozen=True)
class Guide:
    evidence: Evidence
    prediction: Prediction  # its torsions, rotamers and confidence serve under every restraint rule
    restraints: Restraints


def make_guide(problem: Problem, options: Options) -> Guide:
    evidence = gather_evidence(problem)
    prediction = predict(evidence, options.networks)
    if options.restraints == "joint":
        curves = tabulate(prediction.mixtures)
    else:
        curves = pair_curves(evidence, choose_pairs(evidence), options.restraints, options.networks)
    return Guide(evidence, prediction, Restraints(curves, joint=options.restraints == "joint"))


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
