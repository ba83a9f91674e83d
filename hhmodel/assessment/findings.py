"""A model's assessment in the report's terms, and what of it the user must be warned of."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from hhmodel.records import PROBABLE, Assessment, Model, Problem, in_words

LOW = 50  # confidence below which a residue's place means nothing, as for AlphaFold's pLDDT
SAME_FOLD = 0.5  # TM-score above which two structures mostly have one fold (Xu & Zhang 2010)
_LISTED = 200  # clashes and missed restraints in a report, the worst first; all are counted


def _assessment(model: Model) -> Assessment:
    assert model.assessment is not None, "the model has not been ranked"
    return model.assessment


def why_unreliable(model: Model, problem: Problem) -> str:
    """Why the model's fold may be wrong; empty if there is no reason to think so."""
    best = np.max([template.hit.probability for template in problem.templates])  # NaN for the user's own alignment
    if best < PROBABLE:
        return f"the best template has a probability of only {best:.1%}, so the fold itself may be wrong"
    assessment = _assessment(model)
    if assessment.predicted_tm >= SAME_FOLD:
        return ""
    covered = float(np.mean(assessment.placement.group >= 0))
    if covered < 2 / 3:
        cause = f"for templates cover only {covered:.0%} of it; --trim or --range models what they do"
    elif assessment.placement.frame.any():
        cause = "for nothing says how its parts lie"
    else:
        cause = "so the fold itself may be wrong"
    return f"its predicted TM-score is only {assessment.predicted_tm:.2f}, {cause}"


def unplaced(model: Model, problem: Problem) -> list[str]:
    """A warning for each chain without a template, and one for all groups that no template places."""
    query, placement = problem.query, _assessment(model).placement
    frame = np.append(placement.frame, -1)[placement.group]
    bare = ~np.isin(query.chain, query.chain[(problem.positions() >= 0).any(0)])
    warnings = [
        f"no template covers chain {query.chain_ids[chain]}, so its fold and its place are both arbitrary"
        for chain in np.unique(query.chain[bare])
    ]
    spans = [in_words(_spans(model, frame == each), 3) for each in np.unique(frame[(frame >= 0) & ~bare])]
    if len(spans) > 1:
        others = "; or ".join(spans[1:6]) + f"; or {len(spans) - 6} more groups" * (len(spans) > 6)
        basis = (
            "rests on your restraints alone"
            if problem.bounds and len(problem.bounds.distances.atoms)
            else "is arbitrary"
        )
        warnings.append(f"no probable template places {others} against {spans[0]}, so their relative position {basis}")
    return warnings


def _spans(model: Model, members: np.ndarray) -> list[dict[str, Any]]:
    """The stretches of a set of groups, with the loops inside them."""
    group = _assessment(model).placement.group
    chain = model.query.chain
    placed = np.flatnonzero(group >= 0)
    after = np.searchsorted(placed, np.arange(len(group)))
    left, right = placed[(after - 1).clip(0)], placed[after.clip(max=len(placed) - 1)]
    inside = members[left] & members[right] & (left < right) & (chain[left] == chain[right]) & (after < len(placed))
    return model.query.stretches(members | inside)


def flaws(model: Model) -> list[str]:
    """What no real structure has."""
    severe = [clash for clash in _assessment(model).validation.clashes if clash.is_severe]
    if not severe:
        return list(model.flaws)
    first, second = severe[0].atoms
    more = f", and {len(severe) - 1} more pairs of atoms overlap badly" * (len(severe) > 1)
    return [*model.flaws, f"{first} is only {severe[0].distance:.1f} Å from {second}{more}"]


def describe_assessment(model: Model, problem: Problem) -> dict[str, Any]:
    """The keys that a model's entry in the report gets from it."""
    assessment, query, confidence = _assessment(model), model.query, np.asarray(model.confidence)
    placement, validation, follows = assessment.placement, assessment.validation, assessment.follows

    def labels(positions: Iterable[int]) -> list[str]:
        return [str(query.label(position)) for position in positions]

    def followed(first: int, last: int) -> dict[str, Any]:
        hit = problem.templates[follows[first]].hit if follows[first] >= 0 else None
        return query.stretch(first, last) | {
            "residues": last - first + 1,
            "template": hit and hit.name,
            "number": hit and hit.number,
        }

    def group(number: int, frame: int) -> dict[str, Any]:
        members = placement.group == number
        mean = confidence[: len(members)][members].mean()
        return {"group": number + 1, "residues": _spans(model, members), "frame": frame + 1, "confidence": mean}

    cis = validation.cis_peptides
    return {
        "predicted_tm": assessment.predicted_tm,
        "low_confidence": query.stretches(confidence < LOW),
        "groups": [group(*each) for each in enumerate(placement.frame.tolist())],
        "interfaces": [
            {
                "groups": [n + 1 for n in each.groups],
                "chains": [query.label(int(np.argmax(placement.group == n))).chain for n in each.groups],
                "confidence": each.confidence,
                "contacts": each.contacts,
            }
            for each in placement.interfaces
        ],
        "provenance": [followed(*run) for run in query.runs(follows + 2) if run[0] < len(placement.group)],
        "validation": {
            "clashes": len(validation.clashes),
            "worst_clashes": [
                {
                    "atoms": [str(atom) for atom in each.atoms],
                    "distance": each.distance,
                    "overlap": each.overlap,
                }
                for each in validation.clashes[:_LISTED]
            ],
            "ramachandran_outliers": labels(validation.rama_outliers),
            "cis_prolines": labels(i for i in cis if query.sequence[i] == "P"),
            "other_cis_peptides": labels(i for i in cis if query.sequence[i] != "P"),
            "twisted_peptides": labels(validation.twisted_peptides),
            "missed_restraints": len(validation.missed_bounds) + len(validation.missed_distances),
            "missed_user_restraints": [[str(each) for each in atoms] for atoms in validation.missed_bounds[:_LISTED]],
            "missed_template_distances": [labels(pair) for pair in validation.missed_distances[:_LISTED]],
        },
    }
