"""Which oligomeric state the templates support.

Every arrangement gets a score from how close its hit is and how well the query keeps its interfaces. A softmax over all
of them, and over two answers that need no template, turns the scores into shares. A state's support is the summed share
of the arrangements that agree with it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hhmodel.complexes.arrangements import Arrangement, centres, core_of, neighbouring, overlap, weakest_link
from hhmodel.complexes.conservation import closeness, conservation
from hhmodel.complexes.weights import score
from hhmodel.formats.rows import codes
from hhmodel.geometry.touching import moved, touching
from hhmodel.records import Query

SAME_INTERFACE = 0.25  # overlap of contacts from which two arrangements agree
MONOMER_UNSEEN, OTHER_UNSEEN = {"unseen_monomer": 1.0}, {"unseen_other": 1.0}
# A wrong oligomer still has the right chain, and a wrong monomer has no interface. In cross-validation on the training
# searches, most states and most contacts were right when a monomer's support counted this much.
_MONOMER_ODDS = 0.4
_BURIED = 7.5  # Å between CB atoms, for a residue to be in the core of an interface
_APOLAR = np.isin(np.arange(256), codes("ACFILMVWY"))


@dataclass(frozen=True)
class State:
    """Arrangements that agree on the number of chains and on their interfaces."""

    counts: tuple[int, ...]  # copies of each of the query's sequences
    members: tuple[Arrangement, ...]  # the likeliest first; a monomer may have none
    support: float  # probability that it is the query's state


def agree(a: Arrangement, b: Arrangement) -> bool:
    return a.counts == b.counts and overlap(a.signature, b.signature) >= SAME_INTERFACE


def answers(arrangements: Sequence[Arrangement]) -> list[Arrangement]:
    """The arrangements that have a say about the state, and then their cores."""
    speaking = [each for each in arrangements if _has_a_say(each)]
    return speaking + [core for each in speaking if (core := core_of(each))]


def _has_a_say(arrangement: Arrangement) -> bool:
    """For several sequences, it must join some of them.

    A file of one chain that names no assembly says nothing: it may be a domain, a split entry or a prediction.
    """
    if len(arrangement.counts) > 1:
        return np.count_nonzero(arrangement.counts) > 1
    return bool(arrangement.assembly.name) or len(arrangement.assembly.chain_ids) > 1


def find_states(arrangements: Sequence[Arrangement], queries: Sequence[Query]) -> list[State]:
    """The states, the one to build first."""
    single = len(queries) == 1
    arrangements = answers(arrangements)
    described = [*describe(arrangements, queries), OTHER_UNSEEN, *[MONOMER_UNSEEN] * single]
    scores = np.array([score("states", features) for features in described])
    shares = np.exp(scores - scores.max())
    shares /= shares.sum()
    own, unseen_monomer = shares[: len(arrangements)], shares[-1] * single
    agreement = np.eye(len(arrangements), dtype=bool)
    for a, b in zip(*np.triu_indices(len(arrangements), 1), strict=True):
        agreement[a, b] = agreement[b, a] = agree(arrangements[a], arrangements[b])
    states, left = [], np.ones(len(arrangements), bool)
    while left.any():
        # Agreement is not transitive. The arrangement's own share settles which of a cluster is its centre.
        centre = np.argmax(np.where(left, agreement @ (own * left) + 0.5 * own, -1))
        members = [k for k in np.argsort(-own, kind="stable") if left[k] and agreement[centre, k]]
        left[members] = False
        counts = arrangements[centre].counts
        support = own[members].sum() + unseen_monomer * (counts == (1,))
        states.append(State(counts, tuple(arrangements[k] for k in members), float(support)))
    if single and not any(state.counts == (1,) for state in states):
        states.append(State((1,), (), float(unseen_monomer)))
    return sorted(states, key=lambda state: -state.support * (_MONOMER_ODDS if state.counts == (1,) else 1))


def describe(arrangements: Sequence[Arrangement], queries: Sequence[Query]) -> list[dict[str, float]]:
    """The features of each arrangement."""
    described = [_closeness(each, queries) | _provenance(each) | _interfaces(each, queries) for each in arrangements]
    words = {each.relatives.name: _words(each) for each in arrangements}
    near = [np.mean([closeness(each.subunits[k].template) for k in each.firsts]) for each in arrangements]
    for features, each, own_closeness in zip(described, arrangements, near, strict=True):
        own = words[each.relatives.name]
        features["twins"] = math.log(sum(len(own & other) >= 0.5 * len(own) for other in words.values()))
        features["behind"] = 2 * math.sqrt(max(near) - own_closeness)
        if "oligomer" in features:  # these mean one thing for an interface that was seen, and another for its absence
            features |= {f"oligomer_{name}": features[name] for name in ("identity", "other_chains", "software_alone")}
    return described


def _words(arrangement: Arrangement) -> set[str]:
    """Entries of one protein share these, and should not vote once each."""
    sequence = arrangement.subunits[0].template.hit.template_sequence
    return {sequence[k : k + 5] for k in range(len(sequence))}


def _closeness(arrangement: Arrangement, queries: Sequence[Query]) -> dict[str, float]:
    templates = [arrangement.subunits[k].template for k in arrangement.firsts]
    hits = [template.hit for template in templates]
    aligned = np.array([np.count_nonzero(template.position >= 0) for template in templates])
    return {
        "identity": 4 * (min(float(np.mean([hit.identity for hit in hits])), 0.8) - 0.3),
        "cover": math.log(float(np.mean(aligned / [len(template.position) for template in templates]))),
        "missing": len(queries) - len(templates),
    }


def _provenance(arrangement: Arrangement) -> dict[str, float]:
    assembly = arrangement.assembly
    return {
        "software_alone": assembly.by_software and not assembly.by_author,
        "other_chains": len(assembly.chain_ids) > len({each.copy for each in arrangement.subunits}),
        "heteromer": len(arrangement.counts) > 1,
    }


def _interfaces(arrangement: Arrangement, queries: Sequence[Query]) -> dict[str, float]:
    """Nothing for a monomer."""
    subunits = arrangement.subunits
    if len(subunits) == 1:
        return {}
    points = [moved(centres(each.template.chain), each.operator) for each in subunits]
    firsts, weights, columns = arrangement.firsts, [], []
    pairs = neighbouring(points, _BURIED)
    for k in firsts:
        others = [a + b - k for a, b in pairs if k in (a, b) and subunits[a].copy != subunits[b].copy]
        buried = np.concatenate([np.zeros(0, int), *(touching(points[k], points[b], _BURIED)[0] for b in others)])
        weights.append(np.sqrt(np.bincount(buried, minlength=len(points[k]))))
        kept = conservation(subunits[k].template, queries[subunits[k].kind])
        columns.append(np.c_[kept.reliability, kept.same, _APOLAR[kept.letter]])
    weight = np.concatenate(weights)
    reliability, same, apolar = weight @ np.concatenate(columns) / (weight.sum() + 3)
    return {
        "oligomer": 1.0,
        "hetero_copies": len(arrangement.counts) > 1 and max(arrangement.counts) > 1,
        "size": math.log((weight.sum() / len(firsts) + 3) / 50),
        "weakest": math.log(weakest_link(arrangement) / 150),
        "part": arrangement.part_of is not None,
        "lost_link": math.log(weakest_link(arrangement.part_of) / 100) if arrangement.part_of else 0,
        "interface_reliability": 2 * (reliability - 0.75),
        "interface_identity": 4 * (same - 0.3),
        "interface_apolar": 6 * (apolar - 0.35),
    }
