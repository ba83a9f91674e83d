"""What a complex is to be: its chains, the templates' chains that stand for them, and its ligands."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from hhmodel.complexes.arrangements import Arrangement, Subunit, arrangements_of
from hhmodel.complexes.binding import Binding, NotOffered, as_ligands, bind
from hhmodel.complexes.conservation import closeness
from hhmodel.complexes.joining import chain_starts, join_queries, join_subunits, named_apart
from hhmodel.complexes.layout import Layout, match
from hhmodel.complexes.naming import parse_assembly
from hhmodel.complexes.relatives import MOST_ENTRIES, MOST_SEARCHED, Relatives, find_relatives
from hhmodel.complexes.request import Decision, decide
from hhmodel.complexes.sites import Lender, carried, common_trace
from hhmodel.complexes.states import State, find_states
from hhmodel.complexes.strands import ACIDS
from hhmodel.formats.assemblies import Entry, read_entry
from hhmodel.geometry.touching import IDENTITY, moved
from hhmodel.options import Options
from hhmodel.records import Candidates, Ligand, Query, Template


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
    binding: Binding
    ligands: tuple[tuple[Ligand, np.ndarray], ...]  # the unit's, the alignment's first; and their atoms on `trace`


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
    lengths = [len(query.sequence) for query in queries]
    # A strand through a symmetric protein is not symmetric itself.
    symmetric = options.backend == "native" and not any(name.upper() in ACIDS for name in options.ligands)
    decision = decide(states, wanted, lengths, symmetric=symmetric, insist=bool(options.assembly))
    layout = decision.layout
    query = join_queries(queries, layout.kinds)
    matches = find_matches(layout, query, relatives, arrangements)
    matches = _with_lenders(sequences, layout, query, matches)
    trace = layout_trace(layout, matches)
    own, binding = _given_ligands(sequences, layout, query, matches, trace), Binding()
    if options.ligands:
        lenders, taken = lenders_of(layout, matches), [xyz for ligand, xyz in own if ligand.name != "HOH"]
        binding = bind(options.ligands, lenders, query, trace, layout.residues, layout.operators, taken)
    query, bound = as_ligands(binding, query, layout.residues, [ligand for ligand, _ in own])
    placed = (*own, *zip(bound, (offer.placed for offer in binding.offers()), strict=True))
    return Plan(query, decision, tuple(states), tuple(matches), trace, binding, placed)


def find_matches(
    layout: Layout, query: Query, relatives: Sequence[Relatives], arrangements: Sequence[Arrangement]
) -> list[Match]:
    """For every entry, a counterpart of each chain of the unit that it is related to, with the partners that fit."""
    matches: list[Match] = []
    for entry in relatives:
        own = [each for each in (*layout.leaders, *arrangements) if each.relatives is entry]
        covered: set[int] = set()
        for chain in layout.unit:
            kind = layout.kinds[chain]
            if chain in covered or kind not in entry.templates:
                continue
            options = [(match(layout, each, chain), each) for each in own if each.counts[kind]]
            single = {chain: Subunit(kind, next(iter(entry.templates[kind].values())), 0, IDENTITY)}
            parts, arrangement = max(options, key=lambda option: len(option[0]), default=(single, None))
            parts = {c: part for c, part in parts.items() if layout.source[c] not in covered}
            template = named_apart(join_subunits(parts, query), [each.template for each in matches])
            matches.append(Match(parts, template, arrangement, entry.entry))
            covered |= parts.keys()
    return matches


def alone(chain: int, template: Template, layout: Layout, query: Query, others: Sequence[Match]) -> Match:
    """A template for one chain of the layout, whatever its assembly."""
    parts = {chain: Subunit(layout.kinds[chain], template, 0, IDENTITY)}
    return Match(parts, named_apart(join_subunits(parts, query), [each.template for each in others]), None, None)


def _with_lenders(sequences: Sequence[Candidates], layout: Layout, query: Query, matches: list[Match]) -> list[Match]:
    """An entry has a match only for its first hit, but an alignment may take a ligand from any."""
    matches = list(matches)
    for chain in layout.unit:
        candidates = sequences[layout.kinds[chain]]
        served = [each.parts[chain].template.hit for each in matches if chain in each.parts]
        waiting = [each.origin for each in candidates.ligands if not any(map(each.origin.is_in, served))]
        for hit in (hit for hit in candidates.hits if any(origin.is_in(hit) for origin in waiting)):
            matches.append(alone(chain, candidates.load(hit), layout, query, matches))
    return matches


def layout_trace(layout: Layout, matches: Sequence[Match]) -> np.ndarray:
    closest = sorted((each.template for each in matches), key=closeness, reverse=True)
    return common_trace(np.concatenate(layout.traces), closest)


def lenders_of(layout: Layout, matches: Sequence[Match]) -> list[Lender]:
    lenders = []
    for each in matches:
        operators = {part.operator.tobytes(): part.operator for c, part in each.parts.items() if c in layout.unit}
        if each.entry:
            lenders.append(Lender(each.template, each.entry, tuple(operators.values())))
    return lenders


def _given_ligands(
    sequences: Sequence[Candidates], layout: Layout, query: Query, matches: Sequence[Match], trace: np.ndarray
) -> list[tuple[Ligand, np.ndarray]]:
    """The ligands that an alignment asks for, for each chain of the unit; each with its atoms in the layout's frame."""
    starts, found = chain_starts(query), []
    for each in matches:
        for chain, part in each.parts.items():
            candidates, hit = sequences[part.kind], part.template.hit
            for ligand in (one for one in candidates.ligands if chain in layout.unit and one.origin.is_in(hit)):
                xyz = moved(ligand.xyz, carried(candidates.load(hit), part.trace(), ligand.xyz))
                origin = ligand.origin._replace(hit_number=each.template.hit.number, hit_name=each.template.hit.name)
                residue = int(ligand.residue + starts[chain] * (ligand.residue >= 0))
                ligand = replace(ligand, xyz=xyz, origin=origin, chain=chain, residue=residue)
                found.append((ligand, moved(xyz, carried(each.template, trace, xyz))))
    return found
