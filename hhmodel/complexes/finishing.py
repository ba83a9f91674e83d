"""What is left to do for an assembly once its unit is built and assessed."""

import math
from dataclasses import replace

import numpy as np

from hhmodel.complexes.symmetry import whole
from hhmodel.complexes.weights import score
from hhmodel.records import Interface, Model, Problem

_SUREST = 0.995  # keeps the log odds finite


def finish(model: Model, problem: Problem) -> Model:
    """The whole assembly, in which each interface between chains is no surer than it is likely to exist."""
    assert model.assessment
    placement = model.assessment.placement
    interfaces = []
    for interface in placement.interfaces:
        if features := interface_features(interface, model, problem):
            interface = replace(
                interface, confidence=interface.confidence / (1 + math.exp(-score("interfaces", features)))
            )
        interfaces.append(interface)
    assessment = replace(model.assessment, placement=replace(placement, interfaces=tuple(interfaces)))
    return whole(replace(model, assessment=assessment), problem)


def chains_of(interface: Interface, model: Model) -> list[int]:
    assert model.assessment
    return [int(model.query.chain[np.argmax(model.assessment.placement.group == group)]) for group in interface.groups]


def interface_features(interface: Interface, model: Model, problem: Problem) -> dict[str, float]:
    """What the share of its confidence that an interface keeps depends on. Nothing for one within a chain.

    The network sees only the templates that have the interface, and not those that speak against it.
    """
    a, b = (model.query.chain_ids[chain] for chain in chains_of(interface, model))
    if a == b:
        return {}
    known = (each["support"] for each in problem.findings["assembly"]["interfaces"] if set(each["chains"]) == {a, b})
    return {"bias": 1.0, "support": _log_odds(next(known, 0))}


def _log_odds(probability: float) -> float:
    probability = min(max(probability, 1 - _SUREST), _SUREST)
    return math.log(probability / (1 - probability))
