"""Each model's confidence and all else that is known of its quality; and which of several is the best."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hhmodel.assessment.agreement import Agreement, agreement, followed_templates
from hhmodel.assessment.features import assessor_inputs
from hhmodel.assessment.placement import place
from hhmodel.assessment.validation import validate
from hhmodel.chemistry import CA
from hhmodel.data import ASSESSOR
from hhmodel.guide import Guide
from hhmodel.records import Assessment, Model, Placement
from hhmodel.restraints.confidence import RADIUS, expectation
from hhmodel.restraints.evidence import Evidence
from hhmodel.restraints.neighbours import close_pairs
from hhmodel.restraints.runtime import run_network

FLAWED = 45.0  # the most confidence that a residue with a flaw gets: some of its atoms cannot be where they are


class Survey(NamedTuple):
    """A model beside its templates."""

    agreement: Agreement
    placement: Placement
    inputs: dict[str, np.ndarray]  # of the assessor


def rank(models: Sequence[Model], guide: Guide) -> tuple[Model, ...]:
    """Give each model its confidence and its assessment, and put the highest mean confidence first."""
    assessed = [assess(model, guide) for model in models]
    return tuple(sorted(assessed, key=lambda model: -np.mean(model.confidence)))  # type: ignore[arg-type]


def survey(xyz: np.ndarray, guide: Guide) -> Survey:
    """Compare a model (L, 14, 3) with the templates and the predictions that it was built from."""
    ca = xyz[:, CA]
    pairs = close_pairs(ca, RADIUS)
    d = np.linalg.norm(ca[pairs[:, 0]] - ca[pairs[:, 1]], axis=1).astype(float)
    expected, agreed = expectation(guide.prediction, ca), agreement(guide.evidence, pairs, d)
    placement = place(guide.problem, expected, pairs)
    return Survey(agreed, placement, assessor_inputs(xyz, guide, pairs, d, expected, agreed, placement))


def assess(model: Model, guide: Guide) -> Model:
    """The model with its confidence and its assessment. They follow from its coordinates, whatever built it."""
    evidence, surveyed = guide.evidence, survey(model.xyz, guide)
    judged = run_network(ASSESSOR, "assessor", **surveyed.inputs)
    validation = validate(model, guide.problem, guide.prediction.mixtures)
    ceiling = np.minimum(_ceiling(evidence, surveyed.agreement), np.where(validation.flawed, FLAWED, 100))
    confidence = np.minimum(100 * judged["lddt"].astype(float), ceiling[: evidence.unit])[evidence.source]
    follows = followed_templates(evidence, guide.prediction.trust, surveyed.agreement.lddt)
    assessment = Assessment(float(judged["closeness"].mean()), surveyed.placement, validation, follows)
    return replace(model, confidence=confidence, assessment=assessment)


def _ceiling(evidence: Evidence, agreed: Agreement) -> np.ndarray:
    """(L,) a residue is no surer than its predicted templates' pLDDT, unless an experimental one bears it out."""
    predicted = ~np.isnan(evidence.plddt) & evidence.aligned
    backing = np.where(predicted, evidence.plddt, 100 * agreed.lddt * evidence.aligned)
    return np.where(predicted.any(0), backing.max(0), 100)
