"""Predicted against true quality on the dev targets, with the usual inputs and with those that mislead.

    python benchmarks/confidence.py [CASE ...] [--sets full dense] [--every N]

defaults   each target's search
thirds     its own structure as the template for its first, middle or last third, in turn
partial    the first probable hit of its search that covers under 60 % of it, alone
predicted  its own structure with stretches gone wrong and a pLDDT: alone, and beside its search's first hit
unrelated  another target's first hit, aligned by sequence, alone
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from dev_set import SETS, DevSet, load, make_parser, print_table
from scipy.spatial.distance import cdist

from hhmodel import pipeline
from hhmodel.chemistry import CA
from hhmodel.formats.rows import hit_from_rows, merge_rows
from hhmodel.formats.structure import read_chain
from hhmodel.geometry.superposition import tm_fit
from hhmodel.inputs import read_candidates
from hhmodel.options import Options
from hhmodel.records import Candidates, Chain, Query, Template
from hhmodel.training.families import sequence_partner
from hhmodel.training.predicted import as_predicted


@dataclass(frozen=True)
class Judged:
    confidence: np.ndarray  # (L,)
    lddt: np.ndarray  # (L,) true, 0-100
    covered: np.ndarray  # (L,) bool
    plddt: np.ndarray  # (L,) of the first template, if that is predicted
    tm: float
    report: dict


def judge(candidates: Candidates, native: Chain, options: Options) -> Judged:
    result = pipeline.model_candidates(candidates, options, "")
    ours, true = (np.ascontiguousarray(xyz[:, CA], float) for xyz in (result.model.xyz, native.xyz))
    d = cdist(true, true)
    near = (d < 15) & (d > 0)
    kept = (abs(cdist(ours, ours) - d)[..., None] < [0.5, 1, 2, 4]).mean(axis=2)
    predicted = [each.chain.bfactor for each in result.problem.templates if each.chain.predicted]
    covered, tm = (result.problem.positions() >= 0).any(0), tm_fit(ours, true, len(true), True)[0]
    lddt = 100 * (kept * near).sum(1) / near.sum(1)
    return Judged(result.model.confidence, lddt, covered, [*predicted, lddt * np.nan][0], tm, result.report)


def aligned(query: Query, *templates: tuple[Chain, np.ndarray]) -> Candidates:
    """What a PIR alignment of these chains at these positions would give."""
    made = []
    for number, (chain, position) in enumerate(templates, 1):
        hit = hit_from_rows(number, f"t{number}", *merge_rows(query.sequence, [(chain.sequence, position)]))
        made.append(Template(hit, chain, position, Path(f"t{number}"), "A"))
    bare = replace(query, consensus="", ss_pred="")
    return Candidates(bare, tuple(each.hit for each in made), lambda hit: made[hit.number - 1], user_chosen=True)


def targets(dev: DevSet) -> Iterator[tuple[int, Candidates, Chain]]:
    for number, (target, search) in enumerate(zip(dev.targets, dev.searches, strict=True)):
        yield number, read_candidates(search, Options(templates=(dev.structures,))), read_chain(dev.native(target))


def bias(label: str, judged: list[Judged], chosen: Callable[[Judged], np.ndarray]) -> tuple:
    x, y = (np.concatenate([getattr(each, name)[chosen(each)] for each in judged]) for name in ("confidence", "lddt"))
    return label, len(x), f"{x.mean():.1f}", f"{y.mean():.1f}", f"{np.mean(x - y):+.1f}", np.corrcoef(x, y)[0, 1]


def unreliable(label: str, judged: list[Judged]) -> tuple:
    share = np.mean([each.report["unreliable"] for each in judged])
    predicted, true = np.array([(each.report["models"][0]["predicted_tm"], each.tm) for each in judged]).T
    error = f"{np.mean(predicted - true):+.3f}"
    return (
        f"{label}: {share:.1%} unreliable; TM",
        len(true),
        predicted.mean(),
        true.mean(),
        error,
        np.corrcoef(predicted, true)[0, 1],
    )


def defaults(dev: DevSet, options: Options) -> list[tuple]:
    def ends(each: Judged) -> np.ndarray:
        return ~np.maximum.accumulate(each.covered) | ~np.maximum.accumulate(each.covered[::-1])[::-1]

    judged = [judge(candidates, native, options) for _, candidates, native in targets(dev)]
    for key in ("warnings", "states"):
        print(
            f"With {key}:",
            json.dumps({each.report["query"]["name"]: each.report[key] for each in judged if each.report[key]}),
        )
    good = [each for each in judged if each.tm > 0.6]
    return [
        bias("all", judged, lambda each: each.lddt >= 0),
        bias("uncovered ends", judged, ends),
        unreliable("TM over 0.6", good),
    ]


def thirds(dev: DevSet, options: Options) -> list[tuple]:
    """The template's file holds the third alone, or the whole chain."""
    rows = []
    for whole in (False, True):
        judged = []
        for number, candidates, native in targets(dev):
            index = np.arange(len(native.sequence))
            inside = 3 * index // len(index) == number % 3
            span = slice(0, None) if whole else slice(index[inside][0], index[inside][-1] + 1)
            chain = replace(native, sequence=native.sequence[span], xyz=native.xyz[span], bfactor=native.bfactor[span])
            judged.append(
                judge(aligned(candidates.query, (chain, np.where(inside, index - span.start, -1))), native, options)
            )
        file = "whole file" if whole else "cut file"
        rows += [
            bias(f"{file}, inside", judged, lambda each: each.covered),
            bias(f"{file}, outside", judged, lambda each: ~each.covered),
        ]
    return rows


def partial(dev: DevSet, options: Options) -> list[tuple]:
    judged = []
    for _, candidates, native in targets(dev):
        short = [
            hit
            for hit in candidates.hits
            if 20 <= len(hit.query_index) < 0.6 * len(native.sequence) and hit.probability > 0.5
        ]
        judged += [judge(replace(candidates, hits=(hit,)), native, options) for hit in short[:1]]
    return [bias("covered", judged, lambda each: each.covered), bias("uncovered", judged, lambda each: ~each.covered)]


def predicted(dev: DevSet, options: Options) -> list[tuple]:
    alone, beside = [], []
    for number, candidates, native in targets(dev):
        first, index = candidates.load(candidates.hits[0]), np.arange(len(native.sequence))
        model = as_predicted(replace(first, chain=native), np.random.default_rng(number)).chain
        alone.append(judge(aligned(candidates.query, (model, index)), native, options))
        beside.append(judge(aligned(candidates.query, (model, index), (first.chain, first.position)), native, options))
    levels = {"under 50": lambda each: each.plddt < 50, "50 or more": lambda each: each.plddt >= 50}
    return [
        bias(f"{how}, pLDDT {level}", judged, chosen)
        for how, judged in (("alone", alone), ("beside", beside))
        for level, chosen in levels.items()
    ]


def unrelated(dev: DevSet, options: Options) -> list[tuple]:
    """The other target is the one nearest in length whose first hit is no hit of this one."""
    everything, judged = list(targets(dev)), []
    for _, candidates, native in everything:
        others = sorted(
            (each[1] for each in everything), key=lambda each: abs(len(each.query.sequence) - len(native.sequence))
        )
        other = next(each for each in others if each.hits[0].name not in {hit.name for hit in candidates.hits})
        chain = other.load(other.hits[0]).chain
        judged.append(
            judge(
                aligned(candidates.query, (chain, sequence_partner(native.sequence, chain.sequence))), native, options
            )
        )
    return [bias("all", judged, lambda each: each.lddt >= 0), unreliable("models", judged)]


CASES = {case.__name__: case for case in (defaults, thirds, partial, predicted, unrelated)}


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help="default: all")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    given = parser.parse_args()
    for name in given.sets:
        for case in given.cases or CASES:
            heading = (f"{case}, {name}", "count", "predicted", "true", "bias", "Pearson")
            print_table([heading, *CASES[case](load(name, given), Options())])


if __name__ == "__main__":
    main()
