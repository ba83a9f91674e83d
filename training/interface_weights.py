"""Fit how far an interface's confidence falls with its support, on models of the training searches.

python -m hhmodel.training.interface_weights STRUCTURES SEARCHES...

Run it again after the joint network or training/complex_weights.py has changed.
"""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares
from scipy.special import expit

from hhmodel import pipeline
from hhmodel.chemistry import CA
from hhmodel.complexes.finishing import chains_of, interface_features
from hhmodel.complexes.problem import assemble
from hhmodel.complexes.states import find_states
from hhmodel.complexes.weights import TABLE
from hhmodel.geometry.touching import touching
from hhmodel.guide import make_guide
from hhmodel.options import Options
from hhmodel.restraints.confidence import RADIUS, THRESHOLDS
from hhmodel.training.complex_weights import CLOSEST
from hhmodel.training.complexes import Case, cases_from_searches

MODELS, LONGEST = 100, 300  # that are built, and the most residues in their queries; two weights need no more


@dataclass(frozen=True)
class Sample:
    """One interface between two chains of a model."""

    name: str
    features: dict[str, float]
    confidence: float  # before it is weighed, 0-100
    lddt: float  # against the query's own most similar interface, 0-100; 0 if it has none
    share: float  # of the contacts between the model's chains


def samples_of(case: Case) -> list[Sample]:
    options = Options(assembly="auto", complex=len(case.sequences) > 1)
    problem = assemble(case.sequences, options, pipeline.choose)
    guide = make_guide(problem, options)
    (model,) = pipeline.rank(pipeline.build_models(problem, guide, options), guide)
    assert model.assessment
    chains = [model.query.chain == chain for chain in range(len(model.query.chain_ids))]
    sequences = ["".join(np.array(list(model.query.sequence))[own]) for own in chains]
    natives = [(case.queries[each.kind].sequence, each.trace()) for each in case.native.subunits]
    between = [(each, chains_of(each, model)) for each in model.assessment.placement.interfaces]
    between = [(each, ends) for each, ends in between if ends[0] != ends[1]]
    samples = []
    for interface, (a, b) in between:
        pairs = [(natives[x], natives[y]) for x, y in case.native.interfaces if x in case.native.firsts]
        truths = [(x[1], y[1]) for x, y in pairs if (x[0], y[0]) == (sequences[a], sequences[b])]
        lddt = max((_lddt(model.xyz[chains[a], CA], model.xyz[chains[b], CA], *truth) for truth in truths), default=0)
        share = interface.contacts / sum(each.contacts for each, _ in between)
        samples.append(
            Sample(case.name, interface_features(interface, model, problem), interface.confidence, lddt, share)
        )
    return samples


def _lddt(a: np.ndarray, b: np.ndarray, true_a: np.ndarray, true_b: np.ndarray) -> float:
    i, j, distances = touching(true_a, true_b, RADIUS)
    errors = np.abs(np.linalg.norm(a[i] - b[j], axis=1) - distances)
    return 100 * float(np.mean(errors[:, None] < THRESHOLDS))


def oligomeric(cases: Iterable[Case]) -> Iterator[Case]:
    """The short queries that --assembly auto builds as oligomers, rightly or not."""
    for case in cases:
        if case.whole and sum(len(query.sequence) for query in case.queries) <= LONGEST:
            states = find_states(case.arrangements, case.queries)
            if states and 1 < sum(states[0].counts) <= 24 and all(each.hits for each in case.sequences):
                yield case


def fit(samples: Sequence[Sample]) -> dict[str, float]:
    """Least squares, in which each model counts once. The weights have a normal prior, and errors a σ of 25."""
    table = np.array([list(each.features.values()) for each in samples])
    said, true, share = np.array([(each.confidence, each.lddt, each.share) for each in samples]).T

    def residuals(weights: np.ndarray) -> np.ndarray:
        return np.r_[np.sqrt(share) * (said * expit(table @ weights) - true) / 25, weights]

    found = least_squares(residuals, np.zeros(table.shape[1])).x
    return dict(zip(samples[0].features, found.round(3).tolist(), strict=True))


if __name__ == "__main__":
    structures, *searches = map(Path, sys.argv[1:])
    chosen = islice(oligomeric(cases_from_searches(searches, structures, closest=CLOSEST)), MODELS)
    table = json.loads(TABLE.read_text()) | {"interfaces": fit([each for case in chosen for each in samples_of(case)])}
    TABLE.write_text(json.dumps(table, indent=1) + "\n")
