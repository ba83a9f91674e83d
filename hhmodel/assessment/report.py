"""The JSON report of a run, and the remarks that go into its model files."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from hhmodel import __version__
from hhmodel.options import Options
from hhmodel.records import PROBABLE, Hit, Model, Problem, Query, Template

REPORT_FORMAT = 1
LONGEST_RELIABLE_GAP = 12  # residues; loop prediction without a template seldom succeeds beyond this
LONGEST_RELIABLE_TAIL = 5  # an end is held on one side only


def make_report(
    name: str, problem: Problem, models: Sequence[Model], options: Options, seconds: dict[str, float]
) -> dict[str, Any]:
    """Everything about a run but the coordinates, as plain JSON values."""
    query = problem.query
    covered = _covered(problem.templates)
    probable = [template for template in problem.templates if not template.hit.probability < PROBABLE]
    doubts = _doubts(problem)
    report = {
        "program": "hhmodel",
        "version": __version__,
        "format": REPORT_FORMAT,
        "input": name,
        "query": {
            "name": query.name,
            "length": len(query.sequence),
            "sequence": query.sequence,
            "chains": _stretches(query, np.ones_like(covered)),
        },
        "unreliable": bool(doubts),
        "warnings": doubts,
        "notes": [*problem.notes, *flaw_notes(models[:1], "the best model")],
        "coverage": covered.mean(),
        "unreliable_stretches": _stretches(query, _long_gaps(query, _covered(probable or problem.templates))),
        "templates": [
            _template(template, query, weight, tm)
            for template, weight, tm in zip(problem.templates, problem.weights, problem.predicted_tm, strict=True)
        ],
        "skipped": [asdict(skipped) for skipped in problem.skipped],
        "models": [_model(model, rank) for rank, model in enumerate(models, 1)],
        "options": asdict(options),
        "timings": seconds | {"total": sum(seconds.values())},
    }
    return plain(report)


def flaw_notes(models: Sequence[Model], called: str) -> list[str]:
    return [f"In {called}, {flaw}." for model in models for flaw in model.flaws]


def remarks(report: dict[str, Any]) -> list[str]:
    """What someone who has only the model file must know."""
    stretches = [
        f"UNRELIABLE RESIDUES {stretch['chain']} {stretch['first']}-{stretch['last']}: no probable template"
        for stretch in report["unreliable_stretches"]
    ]
    return [f"UNRELIABLE MODEL: {warning}" for warning in report["warnings"]] + stretches + report["notes"]


def describe_hit(hit: Hit, query: Query) -> dict[str, Any]:
    """A hit's name, scores and place on the query."""
    return {
        "number": hit.number,
        "name": hit.name,
        "probability": 100 * hit.probability,
        "evalue": hit.evalue,
        "identity": hit.identity,
        "aligned": len(hit.query_index),
        "first": query.numbers[hit.query_index[0]],
        "last": query.numbers[hit.query_index[-1]],
    }


def plain(value: Any) -> Any:
    """The same in JSON's own types: numbers to five digits, and None where one is unknown."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return float(f"{value:.5g}") if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return str(value) if isinstance(value, Path) else value


def _covered(templates: Sequence[Template]) -> np.ndarray:
    return np.any([template.position >= 0 for template in templates], axis=0)


def _doubts(problem: Problem) -> list[str]:
    best = np.max([template.hit.probability for template in problem.templates])  # NaN for the user's own alignment
    if best < PROBABLE:
        return [f"the best template has a probability of only {best:.1%}, so the fold itself may be wrong"]
    return []


def _runs(query: Query, mask: np.ndarray) -> list[tuple[int, int]]:
    """First and last position of each run of True within one chain."""
    joined = mask[:-1] & mask[1:] & (query.chain[:-1] == query.chain[1:])
    firsts = np.flatnonzero(mask & ~np.append(False, joined))
    lasts = np.flatnonzero(mask & ~np.append(joined, False))
    return list(zip(firsts.tolist(), lasts.tolist(), strict=True))


def _stretches(query: Query, mask: np.ndarray) -> list[dict[str, Any]]:
    return [
        {"chain": query.chain_ids[query.chain[first]], "first": query.numbers[first], "last": query.numbers[last]}
        for first, last in _runs(query, mask)
    ]


def _long_gaps(query: Query, covered: np.ndarray) -> np.ndarray:
    ends = {position for run in _runs(query, np.ones_like(covered)) for position in run}
    long = np.zeros_like(covered)
    for first, last in _runs(query, ~covered):
        longest = LONGEST_RELIABLE_TAIL if {first, last} & ends else LONGEST_RELIABLE_GAP
        long[first : last + 1] = last - first + 1 > longest
    return long


def _template(template: Template, query: Query, weight: float, predicted_tm: float) -> dict[str, Any]:
    return describe_hit(template.hit, query) | {
        "file": template.file,
        "chain": template.chain_id,
        "coverage": np.mean(template.position >= 0),
        "weight": weight,
        "predicted_tm": predicted_tm,
    }


def _model(model: Model, rank: int) -> dict[str, Any]:
    assert model.confidence is not None
    numbers = model.query.numbers
    return {
        "rank": rank,
        "confidence": model.confidence.mean(),
        "energy": model.energy,
        "disulfides": [[numbers[first], numbers[second]] for first, second in model.disulfides],
        "ligands": [ligand.name for ligand in model.ligands],
        "seed": model.seed,
        "flaws": model.flaws,
        **_from_backend(model),
        "residue_confidence": model.confidence.astype(float).round(1),
    }


def _from_backend(model: Model) -> dict[str, Any]:
    if model.sampling:
        return asdict(model.sampling) | {"spread": model.sampling.spread.round(2)}
    return {} if model.modeller_number is None else {"modeller_model": model.modeller_number}
