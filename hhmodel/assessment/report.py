"""The JSON report of a run, and the remarks that go into its model files."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from hhmodel import __version__
from hhmodel.assessment.findings import describe_assessment, flaws, unplaced, why_unreliable
from hhmodel.assessment.values import describe_hit, plain
from hhmodel.formats.model import stand_in_notes
from hhmodel.options import Options
from hhmodel.records import PROBABLE, Model, Problem, Query, Template, in_words

REPORT_FORMAT = 1
LONGEST_RELIABLE_GAP = 12  # residues; loop prediction without a template seldom succeeds beyond this
LONGEST_RELIABLE_TAIL = 5  # an end is held on one side only


def make_report(
    name: str, problem: Problem, models: Sequence[Model], options: Options, seconds: dict[str, float]
) -> dict[str, Any]:
    """Everything about a run but the coordinates, as plain JSON values."""
    query, best = problem.query, models[0]
    unit = problem.symmetry.source.max() + 1 if problem.symmetry else len(query.sequence)
    covered = problem.positions()[:, :unit] >= 0
    probable = np.array([not template.hit.probability < PROBABLE for template in problem.templates])
    doubt = why_unreliable(best, problem)
    report = {
        "program": "hhmodel",
        "version": __version__,
        "format": REPORT_FORMAT,
        "input": name,
        "query": {
            "name": query.name,
            "length": len(best.query.sequence),
            "sequence": best.query.sequence,
            "chains": best.query.stretches(np.ones(len(best.xyz), bool)),
        },
        "unreliable": bool(doubt),
        "warnings": [*filter(None, [doubt]), *unplaced(best, problem)],
        "notes": [*problem.notes, *stand_in_notes(best.ligands), *flaw_notes([best], "the best model")],
        "coverage": covered.any(0).mean(),
        "unreliable_stretches": query.stretches(_long_gaps(query, covered[probable | ~probable.any()].any(0))),
        "templates": [
            _template(template, query, unit, weight, tm)
            for template, weight, tm in zip(problem.templates, problem.weights, problem.predicted_tm, strict=True)
        ],
        "skipped": [asdict(skipped) for skipped in problem.skipped],
        **problem.findings,
        "models": [_model(model, problem, rank) for rank, model in enumerate(models, 1)],
        "options": asdict(options),
        "timings": seconds | {"total": sum(seconds.values())},
    }
    return plain(report)


def flaw_notes(models: Sequence[Model], called: str) -> list[str]:
    return [f"In {called}, {flaw}." for model in models for flaw in flaws(model)]


def remarks(report: dict[str, Any]) -> list[str]:
    """What someone who has only the model file must know."""
    warnings = [
        f"{'UNRELIABLE MODEL' if report['unreliable'] and not n else 'WARNING'}: {warning}"
        for n, warning in enumerate(report["warnings"])
    ]
    stretches = [
        f"UNRELIABLE RESIDUES {in_words([each])}: no probable template" for each in report["unreliable_stretches"]
    ]
    return warnings + stretches + report["notes"]


def _long_gaps(query: Query, covered: np.ndarray) -> np.ndarray:
    ends = {position for run in query.runs(np.ones_like(covered)) for position in run}
    long = np.zeros_like(covered)
    for first, last in query.runs(~covered):
        longest = LONGEST_RELIABLE_TAIL if {first, last} & ends else LONGEST_RELIABLE_GAP
        long[first : last + 1] = last - first + 1 > longest
    return long


def _template(template: Template, query: Query, unit: int, weight: float, predicted_tm: float) -> dict[str, Any]:
    return describe_hit(template.hit, query) | {
        "file": template.file,
        "chain": template.chain_id,
        "predicted": bool(template.chain.predicted),
        "coverage": np.mean(template.position[:unit] >= 0),
        "weight": weight,
        "predicted_tm": predicted_tm,
    }


def _model(model: Model, problem: Problem, rank: int) -> dict[str, Any]:
    assert model.confidence is not None
    numbers = model.query.numbers
    return {
        "rank": rank,
        "confidence": model.confidence.mean(),
        "energy": model.energy,
        "disulfides": [[numbers[first], numbers[second]] for first, second in model.disulfides],
        "ligands": [ligand.name for ligand in model.ligands],
        "seed": model.seed,
        "flaws": flaws(model),
        **describe_assessment(model, problem),
        **_from_backend(model),
        "residue_confidence": model.confidence.astype(float).round(1),
    }


def _from_backend(model: Model) -> dict[str, Any]:
    if model.sampling:
        return asdict(model.sampling) | {"spread": model.sampling.spread.round(2)}
    return {} if model.modeller_number is None else {"modeller_model": model.modeller_number}
