"""Fit the weights that choose oligomeric states and ligands.

python -m hhmodel.training.complex_weights STRUCTURES SEARCHES...
"""

import json
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from hhmodel.chemistry import AMINO_ACIDS
from hhmodel.complexes import compounds, states
from hhmodel.complexes.joining import join_queries
from hhmodel.complexes.layout import make_layout
from hhmodel.complexes.plan import find_matches, layout_trace, lenders_of
from hhmodel.complexes.sites import Offer, carried, describe_offers
from hhmodel.complexes.states import MONOMER_UNSEEN, OTHER_UNSEEN, agree, describe
from hhmodel.complexes.surfaces import surfaces
from hhmodel.complexes.weights import TABLE
from hhmodel.formats.rows import codes
from hhmodel.geometry.site import core_fit
from hhmodel.geometry.touching import moved
from hhmodel.training.complexes import Case, cases_from_searches

CLOSEST = 0.9  # identity of hits that are left in: another crystal of the query itself would teach only to copy
PENALTY = 1.0  # on the squared weights, as a normal prior of σ = 1 would be
_RIGHT_PLACE = 2.0  # Å between the centres of a placed ligand and the query's own

Features = dict[str, float]


@dataclass(frozen=True)
class Question:
    """One query's answers to choose from, and which of them are right."""

    name: str
    answers: list[Features]
    right: np.ndarray  # (answers,) bool


def state_question(case: Case) -> Question:
    """The arrangements, then the answers that need no template."""
    single = len(case.sequences) == 1
    arrangements = states.answers(case.arrangements)
    right, monomer = [agree(each, case.native) for each in arrangements], case.native.counts == (1,)
    answers = [
        *describe(arrangements, case.queries),
        OTHER_UNSEEN,
        *[MONOMER_UNSEEN] * single,
    ]
    return Question(case.name, answers, np.array([*right, not (any(right) or monomer), *[monomer] * single]))


def placed_offers(case: Case) -> tuple[list[Offer], list[Offer], np.ndarray]:
    """The relatives' offers and the query's own groups, both on the query's own assembly; and its operators."""
    queries = case.queries
    layout = make_layout(case.native, (), [len(query.sequence) for query in queries], True)
    query = join_queries(queries, layout.kinds)
    matches = find_matches(layout, query, case.relatives, case.arrangements)
    own = find_matches(layout, query, [case.native.relatives], [case.native])
    native = layout_trace(layout, matches)
    # The features may know no more than a build does, so they are made on the templates' own trace.
    blind = layout_trace(replace(layout, traces=(native * np.nan,)), matches)
    if (move := core_fit(blind, native)) is not None:
        blind = moved(blind, move)
    unit, operators = layout.residues, layout.operators
    offers = [
        replace(offer, placed=moved(offer.xyz, carried(offer.lender.template, native, offer.xyz)))
        for offer in describe_offers(lenders_of(layout, matches), query, blind, unit, operators)
    ]
    truth = describe_offers(lenders_of(layout, own), query, native, unit, operators)
    return offers, truth, operators


def ligand_question(case: Case, offers: Sequence[Offer], truth: Sequence[Offer], operators: np.ndarray) -> Question:
    """The offers of natural ligands. One is right if the query has such a compound there."""
    offers = [offer for offer in offers if offer.role in compounds.NATURAL and (offer.held or offer.role == "metal")]
    right = [any(is_same(offer, own, operators) for own in truth) for offer in offers]
    return Question(case.name, [offer.features for offer in offers], np.array(right, bool))


def is_same(offer: Offer, own: Offer, operators: np.ndarray) -> bool:
    if compounds.family(offer.group.name) != compounds.family(own.group.name):
        return False
    shared = set(offer.group.atom_names) & set(own.group.atom_names)
    ours, theirs = (
        each.placed[[name in shared or len(shared) < len(each.placed) / 2 for name in each.group.atom_names]].mean(0)
        for each in (offer, own)
    )
    return any(np.linalg.norm(moved(ours, operator) - theirs) < _RIGHT_PLACE for operator in operators)


def fit_stickiness(cases: Iterable[Case]) -> Features:
    """Log odds of each amino acid in the queries' own interfaces, where software confirms them, against the surface."""
    inside, outside = np.ones((2, 256))
    for case in cases:
        for face in surfaces(case.native, case.queries):
            np.add.at(inside, face.kept.letter, face.facing * case.native.assembly.by_software)
            np.add.at(outside, face.kept.letter, face.exposed)
    inside, outside = (counts[codes(AMINO_ACIDS)] / counts[codes(AMINO_ACIDS)].sum() for counts in (inside, outside))
    return dict(zip(AMINO_ACIDS, np.log(inside / outside).round(2).tolist(), strict=True))


def fit_states(questions: Sequence[Question]) -> Features:
    """Weights that give the right answers of each question the greatest summed share."""

    def loss(scores: np.ndarray, right: np.ndarray, question: np.ndarray) -> tuple[float, np.ndarray]:
        odds = np.exp(scores)
        everything, good = np.bincount(question, odds), np.bincount(question, odds * right)
        return np.log(everything / good).sum(), odds / everything[question] - odds * right / good[question]

    return _fit(questions, loss)


def fit_ligands(questions: Sequence[Question]) -> Features:
    """Logistic regression. A query's offers are far from independent, so together they count as their number's root."""

    def loss(scores: np.ndarray, right: np.ndarray, question: np.ndarray) -> tuple[float, np.ndarray]:
        share = np.bincount(question)[question] ** -0.5
        return share @ np.logaddexp(0, np.where(right, -scores, scores)), share * (expit(scores) - right)

    return _fit(questions, loss)


def _fit(questions: Sequence[Question], loss: Callable[..., tuple[float, np.ndarray]]) -> Features:
    """`loss` takes each answer's score, whether it is right and its question's index, and gives its gradient too."""
    answers = [answer for each in questions for answer in each.answers]
    names = list(dict.fromkeys(name for answer in answers for name in answer))
    table = np.array([[answer.get(name, 0) for name in names] for answer in answers], float)
    right = np.concatenate([each.right for each in questions])
    question = np.repeat(np.arange(len(questions)), [len(each.answers) for each in questions])

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = loss(table @ weights, right, question)
        return value + PENALTY * weights @ weights / 2, slope @ table + PENALTY * weights

    found = minimize(objective, np.zeros(len(names)), jac=True, method="L-BFGS-B").x
    return dict(zip(names, found.round(3).tolist(), strict=True))


def fit_weights(cases: Iterable[Case]) -> dict[str, Features]:
    oligomers, ligands = [], []
    for case in cases:
        if case.whole:
            oligomers.append(state_question(case))
        if (
            case.native.assembly.by_author or case.native.assembly.by_software
        ):  # a stripped file may have lost its ligands too
            ligands.append(ligand_question(case, *placed_offers(case)))
    return {"states": fit_states(oligomers), "ligands": fit_ligands(ligands)}


def main(structures: Path, searches: Sequence[Path]) -> None:
    """Write the table. The states' features need the stickiness, so that is stored first."""
    table = json.loads(TABLE.read_text()) | {"stickiness": fit_stickiness(cases_from_searches(searches, structures))}
    TABLE.write_text(json.dumps(table, indent=1) + "\n")
    table |= fit_weights(cases_from_searches(searches, structures, closest=CLOSEST))
    TABLE.write_text(json.dumps(table, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(folder) for folder in sys.argv[2:]])
