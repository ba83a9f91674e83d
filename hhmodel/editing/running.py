"""Carrying out a plan: as little moves as can, and more is freed only where a try leaves an overlap or a break."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gemmi
import numpy as np

from hhmodel import pipeline
from hhmodel.assessment.report import remarks
from hhmodel.assessment.values import plain
from hhmodel.editing.applying import apply_model
from hhmodel.editing.given import Given
from hhmodel.editing.plan import Freedom, Plan
from hhmodel.editing.request import Request, make_request
from hhmodel.editing.review import Review, review
from hhmodel.editing.wording import some, summary
from hhmodel.editing.writing import structure_text
from hhmodel.errors import InputError
from hhmodel.options import Options, model_format
from hhmodel.output.result import Result
from hhmodel.records import Model, Problem

TRIES = 3
_BREAK_COST = 10  # a break counts as this many Å of overlap
_WORTH_A_NOTE = 0.6  # Å of overlap; most structures have slighter ones, which only the report lists
_WORTH_MOVING = 0.3  # Å of severe overlap that a freer try must save


@dataclass(frozen=True, kw_only=True)
class Edited(Result):
    """A Result whose files are the given structure with the change. Its `models` hold only what the builder saw."""

    given: Given
    structures: tuple[gemmi.Structure, ...]  # best first

    def text(self, format: str = "pdb", rank: int = 1) -> str:
        """One edited structure as "pdb" or as mmCIF ("cif"). Rank 1 is the best."""
        if not isinstance(rank, int | np.integer) or not 1 <= rank <= len(self.models):
            raise InputError(f"rank is a whole number from 1, the best model, to {len(self.models)}, not {rank!r}")
        lines = [*summary(self.report, rank), *remarks(self.report)]
        return structure_text(self.structures[rank - 1], self.given, model_format(format), lines)


def carry_out(
    plan: Plan,
    options: Options,
    about: dict[str, Any],
    stages: pipeline.Stages | None = None,
    guided: Callable[[Request], Problem] = lambda request: request.problem,
) -> Edited:
    """Build a plan. `about` is the report's "edit", and `guided` may add templates or bounds to each try."""
    stages, seconds = stages or pipeline.Stages(), Counter[str]()
    best: tuple[float, Request, Result] | None = None
    for _ in range(TRIES):
        request = make_request(plan)
        result = pipeline.model_problem(guided(request), options, plan.given.path.name, stages)
        seconds.update(stages.seconds)
        stages.seconds.clear()
        found = review(plan, apply_model(request, result.model))
        cost = _BREAK_COST * len(found.breaks) + sum(each.depth for each in found.overlaps if each.is_severe)
        if best is None or cost < best[0] - _WORTH_MOVING:
            best, first = (cost, request, result), found
        if not cost or (freer := _eased(plan, found)).sites == plan.sites:
            break
        plan = freer
    assert best
    edited = edited_result(best[1], best[2], about, first)
    edited.report["timings"] = plain({**seconds, "total": seconds.total()})
    return edited


def edited_result(request: Request, result: Result, about: dict[str, Any], first: Review | None = None) -> Edited:
    """The given structure with each model of a result in it. `first` is the best model's review, if it is at hand."""
    plan = request.plan
    reviews = [
        first if first and not rank else review(plan, apply_model(request, model))
        for rank, model in enumerate(result.models)
    ]
    rows = [
        row | {"changes": _changes(request, model, found)}
        for row, model, found in zip(result.report["models"], result.models, reviews, strict=True)
    ]
    notes, warnings = _notes(plan, reviews[0])
    report = result.report | {"edit": about, "models": rows}
    report |= {"notes": [*report["notes"], *notes], "warnings": [*report["warnings"], *warnings]}
    structures = tuple(found.structure for found in reviews)
    return Edited(result.models, result.problem, report, result.options, given=plan.given, structures=structures)


def _eased(plan: Plan, found: Review) -> Plan:
    """The plan with more freedom where this try failed. Side chains give way first, and then the backbone."""
    index = {site.label: i for i, site in enumerate(plan.sites) if site.label}
    asked = {i for i in index.values() if plan.sites[i].freedom == Freedom.ANEW or plan.is_substituted(i)}
    severe = [[index.get(label, -1) for label in each.labels] for each in found.overlaps if each.is_severe]
    if plan.fill_atoms:  # given atoms do not make way for a mere side chain that was missing
        severe = [pair for pair in severe if asked & set(pair)]
    crowded = {i for pair in severe for i in pair} - {-1}
    broken = {index[label] + step for label in found.breaks for step in (0, 1)}
    freer = plan.freed(crowded, Freedom.SIDE_CHAIN)
    for stretch in plan.stretches():
        if (crowded | broken) & set(stretch):
            freer = freer.freed(plan.flanks(stretch), Freedom.ANEW if broken & set(stretch) else Freedom.BACKBONE)
    if not plan.fill_atoms:
        near = [j for i in crowded if plan.sites[i].freedom < Freedom.ANEW for j in (i, *plan.flanks(range(i, i + 1)))]
        freer = freer.freed(near, Freedom.BACKBONE)
    return freer


def _changes(request: Request, model: Model, found: Review) -> dict[str, Any]:
    plan, query = request.plan, model.query
    assert model.confidence is not None
    built = []
    for stretch in plan.stretches():
        span = slice(*np.searchsorted(request.sites, [stretch.start, stretch.stop]))
        first, last = query.label(span.start), query.label(span.stop - 1)
        ends = {"first": f"{first.number}{first.insertion}", "last": f"{last.number}{last.insertion}"}
        confidence = model.confidence[span].astype(float)
        scores = {"confidence": confidence.mean(), "residue_confidence": confidence.round(1)}
        built.append({"chain": first.chain, **ends, "sequence": query.sequence[span], **scores})
    substituted = [
        {"residue": f"{plan.sites[i].name} {query.label(k)}", "confidence": model.confidence[k]}
        for k, i in enumerate(request.sites.tolist())
        if plan.is_substituted(i)
    ]
    overlaps = [{"atoms": each.atoms, "distance": each.distance, "depth": each.depth} for each in found.overlaps]
    faults = {"strain": found.strain, "overlaps": overlaps, "breaks": list(map(str, found.breaks))}
    faults["distortions"] = [each._asdict() for each in found.distortions]
    return plain({"built": built, "substituted": substituted, **found.changes, **faults})


def _notes(plan: Plan, found: Review) -> tuple[list[str], list[str]]:
    """What the user should know about the best model: notes, and warnings."""
    changes, notes, warnings = found.changes, [], []
    if len(plan.given.whole) > 1 and not found.is_unchanged:
        notes.append(f"Only the first of the file's {len(plan.given.whole)} models is edited and written.")
    if waters := changes["displaced_waters"]:
        notes.append(f"Displaced waters are left out: {some(waters)}.")
    for bond in changes["lost_bonds"]:
        notes.append(f"The {bond['kind']} bond between {' and '.join(bond['atoms'])} is lost.")
    notes += [f"A disulfide now joins {first} and {second}." for first, second in changes["new_disulfides"]]
    if "H" in plan.given.atoms.element and not found.is_unchanged:
        notes.append("New and changed residues have no hydrogens; add them before a simulation.")
    severe = [each for each in found.overlaps if each.is_severe]
    marked = [each for each in found.overlaps if each.depth > _WORTH_A_NOTE and not each.is_severe]
    warnings += [f"atoms overlap severely: {some(list(map(str, severe)))}"] * bool(severe)
    notes += [f"Atoms overlap: {some(list(map(str, marked)))}."] * bool(marked)
    if bent := list(dict.fromkeys(each.residue for each in found.distortions)):
        notes.append(f"Bonds or angles are bent to make room in {some(bent)}.")
    if found.breaks:
        warnings.append(f"the chain could not be closed after {some(list(map(str, found.breaks)))}")
    return notes, warnings
