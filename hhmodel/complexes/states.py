"""Which oligomeric state the templates support.

Every arrangement gets a score from how close its hit is and how well the query keeps its interfaces. A softmax over all
of them, and over two answers that need no template, turns the scores into shares. A state's support is the summed share
of the arrangements that agree with it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hhmodel.complexes.arrangements import Arrangement, core_of, overlap, weakest_link
from hhmodel.complexes.conservation import closeness
from hhmodel.complexes.surfaces import interface_features
from hhmodel.complexes.weights import score
from hhmodel.records import Query

SAME_INTERFACE = 0.25  # overlap of contacts from which two arrangements agree
MONOMER_UNSEEN, OTHER_UNSEEN = {"unseen_monomer": 1.0}, {"unseen_other": 1.0}
# A wrong oligomer still has the right chain, and a wrong monomer has no interface. In cross-validation on the training
# searches, most states and most contacts were right when a monomer's support counted this much.
_MONOMER_ODDS = 0.4


@dataclass(frozen=True)
class State:
    """Arrangements that agree on the number of chains and on their interfaces."""

    counts: tuple[int, ...]  # copies of each of the query's sequences
    members: tuple[Arrangement, ...]  # the likeliest first; a monomer may have none
    shares: tuple[float, ...]  # of each member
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
        return sum(map(bool, arrangement.counts)) > 1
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
        states.append(
            State(counts, tuple(arrangements[k] for k in members), tuple(own[members].tolist()), float(support))
        )
    if single and not any(state.counts == (1,) for state in states):
        states.append(State((1,), (), (), float(unseen_monomer)))
    return sorted(states, key=lambda state: -state.support * (_MONOMER_ODDS if state.counts == (1,) else 1))


def interface_support(states: Sequence[State], kinds: tuple[int, int], contacts: np.ndarray) -> float:
    """The summed share of the arrangements that have this interface, in whatever state."""
    members = [pair for state in states for pair in zip(state.members, state.shares, strict=True)]
    return sum(share for member, share in members if member.has(kinds, contacts) >= SAME_INTERFACE)


def describe(arrangements: Sequence[Arrangement], queries: Sequence[Query]) -> list[dict[str, float]]:
    """The features of each arrangement."""
    described = [_closeness(each, queries) | _provenance(each) for each in arrangements]
    words = {each.relatives.name: _words(each) for each in arrangements}
    near = [np.mean([closeness(each.subunits[k].template) for k in each.firsts]) for each in arrangements]
    for features, each, own_closeness in zip(described, arrangements, near, strict=True):
        own = words[each.relatives.name]
        features["twins"] = math.log(sum(len(own & other) >= 0.5 * len(own) for other in words.values()))
        features["behind"] = 2 * math.sqrt(max(near) - own_closeness)
        if len(each.subunits) > 1:
            features |= _as_oligomer(each, features) | interface_features(each, queries)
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


def _as_oligomer(arrangement: Arrangement, features: dict[str, float]) -> dict[str, float]:
    """Some features mean one thing for an interface that was seen, and another for its absence."""
    assembly, larger = arrangement.assembly, arrangement.part_of
    return {f"oligomer_{name}": features[name] for name in ("identity", "other_chains", "software_alone")} | {
        "oligomer": 1.0,
        "oligomer_author_alone": assembly.by_author and not assembly.by_software,
        "hetero_copies": len(arrangement.counts) > 1 and max(arrangement.counts) > 1,
        "part": larger is not None,
        "lost_link": math.log(weakest_link(larger) / 100) if larger else 0,
    }
