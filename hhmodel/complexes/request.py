"""From what --assembly asks for, and the templates' states, to the chains that are built."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hhmodel.complexes.arrangements import Arrangement, arrangement_of, parts_of
from hhmodel.complexes.binding import NotOffered
from hhmodel.complexes.layout import Layout, make_layout
from hhmodel.complexes.naming import formula, listed, oligomer, with_article
from hhmodel.complexes.states import State, agree
from hhmodel.complexes.symmetry import CHAIN_IDS
from hhmodel.errors import TooLargeError
from hhmodel.formats.rows import MAX_RESIDUES

MAX_CHAINS = len(CHAIN_IDS)  # that the PDB format can name
_MOST_NAMED = 8  # choices in an error


class AssemblyTooLarge(TooLargeError):
    """`parts` has what --assembly can ask for instead, the largest first."""

    parts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Decision:
    layout: Layout
    state: State | None  # that the layout's first leader belongs to, or was cut out of; None if no template has it
    asked: bool  # the user named the state


def decide(
    states: Sequence[State],
    wanted: tuple[int, ...] | tuple[str, str] | None,
    lengths: Sequence[int],
    *,
    symmetric: bool,
    insist: bool,
) -> Decision:
    """The layout for these counts, this entry's assembly, or else the best supported state.

    Counts that no template has are an error if we `insist`. Otherwise the chains that nothing places stand alone.
    """
    ranked = [(member, state) for state in states for member in state.members]
    counts = None
    if wanted is None:
        leader, state = (states[0].members[0] if states[0].members else None, states[0]) if states else (None, None)
    elif isinstance(wanted[0], str):
        leader, state = _named(ranked, str(wanted[0]), str(wanted[1]))
    else:
        counts = tuple(map(int, wanted))
        _check_size(counts, lengths, None)
        leader, state = _with_counts(states, counts)
    if leader:
        _check_size(leader.counts, lengths, leader)
    others = [member for member, _ in ranked]
    layout = make_layout(leader, others, lengths, symmetric, counts)
    _check_size(layout.counts(len(lengths)), lengths, leader)
    if insist and counts and sum(counts) > 1 and any(np.isnan(trace).all() for trace in layout.traces):
        offered = [
            each.counts for leader in _leaders(states) for each in (leader, *parts_of(leader)) if all(each.counts)
        ]
        choices = listed([*dict.fromkeys(map(formula, offered))][:_MOST_NAMED])
        raise NotOffered(
            f"--assembly {formula(counts)}: no probable hit has such an assembly; "
            + (f"they offer {choices}" if choices else "none has these chains in contact")
        )
    return Decision(layout, state, wanted is not None)


def _leaders(states: Sequence[State]) -> list[Arrangement]:
    return [state.members[0] for state in states if state.members]


def _named(ranked: Sequence[tuple[Arrangement, State]], entry: str, name: str) -> tuple[Arrangement, State | None]:
    own = [(member, state) for member, state in ranked if member.relatives.name.lower() == entry.lower()]
    for member, _ in own[:1]:
        named = (each for each in member.relatives.entry.assemblies if (each.name or "1").lower() == name.lower())
        for found in filter(None, (arrangement_of(member.relatives, each, len(member.counts)) for each in named)):
            alike = (state for other, state in own if agree(other, found))
            return found, next(alike, None)
    choices = listed(
        [f"{member.name} ({formula(member.counts)})" for member, _ in own or ranked if not member.part_of][:_MOST_NAMED]
    )
    raise NotOffered(
        f"--assembly {entry[:40]}:{name[:20]} is not an assembly of a probable hit that holds the query's chains; "
        + (f"the choices begin with {choices}" if choices else "there is none")
    )


def _with_counts(states: Sequence[State], counts: tuple[int, ...]) -> tuple[Arrangement | None, State | None]:
    """The best supported arrangement that has these counts, or a part that has. Failing that, the most of them."""
    if counts == (1,):
        return None, next((state for state in states if state.counts == counts), None)
    options = []
    for state in states:
        for member in state.members[:1]:
            larger = any(np.greater(member.counts, counts))
            for each in parts_of(member) if larger else [member]:
                if len(each.subunits) > 1 and not any(np.greater(each.counts, counts)):
                    contacts = sum(map(len, each.interfaces.values()))
                    options.append(((sum(each.counts), state.support, contacts), each, state))
    return max(options, key=lambda option: option[0])[1:] if options else (None, None)


def _fits(counts: Sequence[int], lengths: Sequence[int]) -> bool:
    return sum(counts) <= MAX_CHAINS and np.dot(counts, lengths) <= MAX_RESIDUES


def _check_size(counts: tuple[int, ...], lengths: Sequence[int], leader: Arrangement | None) -> None:
    if _fits(counts, lengths):
        return
    parts = [each.counts for each in (parts_of(leader) if leader else ()) if all(each.counts)]
    parts = sorted({each for each in (*parts, (1,) * len(counts)) if _fits(each, lengths)}, key=sum, reverse=True)
    error = AssemblyTooLarge(
        f"{f'{leader.name} is ' if leader else ''}{with_article(oligomer(sum(counts)))} of {np.dot(counts, lengths)} "
        f"residues{', which' if leader else ''} is beyond the limit of {MAX_CHAINS} chains and {MAX_RESIDUES} residues"
        + f"; build a part of it with --assembly {' or '.join(map(formula, parts[:4]))}"
        * bool(parts)
    )
    error.parts = tuple(map(formula, parts))
    raise error
