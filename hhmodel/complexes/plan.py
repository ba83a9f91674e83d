"""What a complex is to be: its chains, the templates' chains that stand for them, and its ligands."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from hhmodel.complexes.arrangements import Arrangement, Subunit, arrangements_of
from hhmodel.complexes.joining import join_queries, join_subunits
from hhmodel.complexes.layout import Layout, match
from hhmodel.complexes.ligands import Choice, absent_names, choose_ligands
from hhmodel.complexes.naming import parse_assembly
from hhmodel.complexes.relatives import MOST_ENTRIES, Relatives, find_relatives
from hhmodel.complexes.request import Decision, NotOffered, decide
from hhmodel.complexes.sites import Lender, Offer, common_trace, find_offers
from hhmodel.complexes.states import State, find_states
from hhmodel.formats.assemblies import Entry, read_entry
from hhmodel.geometry.touching import IDENTITY
from hhmodel.options import Options
from hhmodel.records import Candidates, Query, Template

MOST_SEARCHED = 100  # entries that are read for something that is asked for by name


@dataclass(frozen=True)
class Match:
    """Chains of one template assembly that stand for chains of the layout, and are placed as those are."""

    parts: dict[int, Subunit]  # by the layout's chain
    template: Template  # all of them joined
    arrangement: Arrangement | None  # None for a chain whose assembly says nothing of the layout
    entry: Entry | None


@dataclass(frozen=True)
class Plan:
    query: Query  # of the layout's chains
    decision: Decision
    states: tuple[State, ...]
    matches: tuple[Match, ...]
    trace: np.ndarray  # (L, 3) CA of the layout, filled in from other templates
    ligands: Choice


def make_plan(sequences: Sequence[Candidates], given: tuple[int, ...], options: Options) -> Plan:
    """`given` has the copies of each sequence in the input, which stand unless --assembly asks for others."""
    read = cache(read_entry)
    try:
        return _plan(sequences, given, options, read, MOST_ENTRIES)
    except NotOffered:
        return _plan(sequences, given, options, read, MOST_SEARCHED)


def _plan(
    sequences: Sequence[Candidates], given: tuple[int, ...], options: Options, read: Callable[[Path], Entry], most: int
) -> Plan:
    queries = [candidates.query for candidates in sequences]
    wanted = parse_assembly(options.assembly, len(queries)) if options.assembly else given
    relatives = find_relatives(sequences, read, most)
    arrangements = [each for entry in relatives for each in arrangements_of(entry, len(queries))]
    states = find_states(arrangements, queries)
    names = [name.upper() for name in options.ligands]
    lengths = [len(query.sequence) for query in queries]
    decision = decide(states, wanted, lengths, symmetric=options.backend == "native", insist=bool(options.assembly))
    layout = decision.layout
    query = join_queries(queries, layout.kinds)
    matches = find_matches(layout, query, relatives, arrangements)
    trace = layout_trace(layout, matches)
    choice = Choice((), ())
    if names:
        offers = ligand_offers(layout, query, matches, trace, find_offers)
        if absent_names(offers, names) and most < MOST_SEARCHED:
            raise NotOffered
        choice = choose_ligands(offers, names, layout.operators)
    return Plan(query, decision, tuple(states), tuple(matches), trace, choice)


def find_matches(
    layout: Layout, query: Query, relatives: Sequence[Relatives], arrangements: Sequence[Arrangement]
) -> list[Match]:
    """For every entry, a counterpart of each chain of the unit that it is related to, with the partners that fit."""
    matches = []
    for entry in relatives:
        own = [each for each in (*layout.leaders, *arrangements) if each.relatives is entry]
        covered: set[int] = set()
        for chain in layout.unit:
            kind = layout.kinds[chain]
            if chain in covered or kind not in entry.templates:
                continue
            options = [(match(layout, each, chain), each) for each in own if each.counts[kind]]
            alone = {chain: Subunit(kind, next(iter(entry.templates[kind].values())), 0, IDENTITY)}
            parts, arrangement = max(options, key=lambda option: len(option[0]), default=(alone, None))
            parts = {c: part for c, part in parts.items() if layout.source[c] not in covered}
            matches.append(Match(parts, join_subunits(parts, query), arrangement, entry.entry))
            covered |= parts.keys()
    return matches


def layout_trace(layout: Layout, matches: Sequence[Match]) -> np.ndarray:
    closest = sorted((each.template for each in matches), key=lambda template: -template.hit.identity)
    return common_trace(np.concatenate(layout.traces), closest)


def ligand_offers(
    layout: Layout, query: Query, matches: Sequence[Match], trace: np.ndarray, find: Callable[..., list[Offer]]
) -> list[Offer]:
    lenders = []
    for each in matches:
        operators = {part.operator.tobytes(): part.operator for c, part in each.parts.items() if c in layout.unit}
        if each.entry:
            lenders.append(Lender(each.template, each.entry, tuple(operators.values())))
    return find(lenders, query, trace, np.count_nonzero(query.chain < len(layout.unit)), layout.operators)
