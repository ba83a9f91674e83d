"""Conformational states among the templates: open and closed, active and inactive.

Templates in different states would give a blend that no molecule has. So one state leads, and the others are not asked
about the parts that move.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hhmodel.formats.rows import codes
from hhmodel.geometry.superposition import SHORTEST_SCALE, fit, tm_fit
from hhmodel.records import Origin, Query, Template, in_words
from hhmodel.templates.tm_score import trace

# Only near relatives can show a change of state. Between remote ones, helices lie Ångströms apart in any state.
_PROBABLE, _CLOSE, _BEHIND = 0.95, 0.4, 0.35  # probability; identity to the query, and behind the leader's
_FEWEST_SHARED = 40  # residues
_PIECE, _RIGID = 9, 1.5  # a piece of this many residues keeps its shape if its own fit leaves this RMSD in Å
_ALIKE = 1 / 3  # identity of the two pieces, so that a slip of the alignment does not pass for a move
_CONSERVED = 0.5  # identity from which a piece that is folded anew counts too, as a kinase's activation loop does
_MOVE, _MOVE_BY_DIVERGENCE = 3.0, 5.0  # Å for one protein; and more for each unit of divergence between the two
_FEWEST_MOVED = 12  # residues in such pieces: three turns of a helix
_SURE_PLDDT = 70  # from which AlphaFold DB calls a residue confident
_END = 10  # residues at either end of a template, which flap in any crystal
_DIFFERENT = 1.5  # Å from which a residue takes part in a move, about twice the difference between two crystals


@dataclass(frozen=True)
class States:
    """The states of T templates. State 0 is the one that is built."""

    founders: list[int]  # the template that stands for each state
    state: np.ndarray  # (T,) int64; -1 for a template that lacks the parts that move, or is in none of the states
    moving: np.ndarray  # (L,) bool residues that differ between the states
    shift: float  # Å that the residues of those pieces move, at the most


def _sure_trace(template: Template) -> np.ndarray:
    """(L, 3) CA atoms, without those that a predictor doubts: they are in no state, but merely wrong."""
    doubted = template.chain.predicted & (template.chain.bfactor[template.position] < _SURE_PLDDT)
    return np.where(doubted[:, None], np.nan, trace(template))


def _offsets(ca: np.ndarray, leader: np.ndarray) -> np.ndarray:
    """(L,) Å between two traces, fitted by their common core; NaN where either has no residue."""
    shared = int(np.count_nonzero(~np.isnan(ca[:, 0] + leader[:, 0])))
    if shared < _FEWEST_SHARED:
        return np.full(len(ca), np.nan)
    # A small d0, as for a short chain, makes the fit settle on one rigid core and not between two.
    _, rotation, shift = tm_fit(ca, leader, SHORTEST_SCALE, False)
    return np.linalg.norm(ca @ rotation.T + shift - leader, axis=1)


def _moved_pieces(template: Template, other: Template, offsets: np.ndarray) -> np.ndarray:
    """(L,) residues in pieces that two templates have in different places: in the same shape, or folded anew."""
    shared = ~np.isnan(offsets)
    moved = np.zeros(len(offsets), bool)
    if not shared.any():
        return moved
    same = (codes(template.chain.sequence)[template.position] == codes(other.chain.sequence)[other.position]) & shared
    limit = _MOVE + _MOVE_BY_DIVERGENCE * (1 - same.sum() / shared.sum())
    pieces = sliding_window_view(np.flatnonzero(shared)[_END:-_END], _PIECE)
    pieces = pieces[(offsets[pieces].min(1) > limit) & (same[pieces].mean(1) >= _ALIKE)]
    traces = _sure_trace(template), _sure_trace(other)
    for piece in pieces:
        ours, theirs = (ca[piece] for ca in traces)
        rotation, shift = fit(ours, theirs, np.ones(_PIECE))
        rigid = np.square(ours @ rotation.T + shift - theirs).sum(1).mean() < _RIGID**2
        moved[piece] |= rigid or (offsets[piece].mean() > 2 * limit and same[piece].mean() >= _CONSERVED)
    return moved


def _around(seeds: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """(L,) the whole stretches that differ, as far as they hold a seed."""
    differs = ~(offsets < _DIFFERENT)
    stretch = np.cumsum(~differs)
    return differs & np.isin(stretch, stretch[seeds]) & ~np.isnan(offsets)


def find_states(templates: Sequence[Template]) -> States | None:
    """The states of the templates, the first one's first; None if they have only one."""
    leader, founders = templates[0], [0]
    least = max(_CLOSE, leader.hit.identity - _BEHIND)
    close = [
        k for k, each in enumerate(templates) if each.hit.identity >= least and not each.hit.probability < _PROBABLE
    ]
    if len(close) < 2 or close[0]:
        return None
    traces = [_sure_trace(template) for template in templates]
    moving, shift = np.zeros(len(leader.position), bool), 0.0
    for k in close[1:]:
        offsets = _offsets(traces[k], traces[0])
        moved = _moved_pieces(templates[k], leader, offsets)
        others = (_moved_pieces(templates[k], templates[f], _offsets(traces[k], traces[f])) for f in founders[1:])
        if moved.sum() >= _FEWEST_MOVED and all(each.sum() >= _FEWEST_MOVED for each in others):
            founders.append(k)
            moving, shift = moving | _around(moved, offsets), max(shift, float(offsets[moved].max()))
    if len(founders) == 1:
        return None
    # Each template belongs to the founder that it is nearest to in the moving parts, if it is clearly nearest.
    away = np.array([[_mean(_offsets(ca, traces[founder])[moving]) for founder in founders] for ca in traces])
    nearest, runner_up = np.sort(away, 1)[:, :2].T
    state = np.where(nearest < runner_up / 2, away.argmin(1), -1)
    state[founders] = np.arange(len(founders))
    return States(founders, state, moving, shift)


def _mean(offsets: np.ndarray) -> float:
    known = offsets[~np.isnan(offsets)]
    return float(known.mean()) if 2 * len(known) > len(offsets) else np.inf


def in_leading_state(templates: Sequence[Template], states: States | None, strict: bool) -> tuple[Template, ...]:
    """The templates without the parts that they have in another state than the first one's.

    `strict` is for a state that was asked for: then loops and smaller moves count too, in all templates.
    """
    leader, kept = _sure_trace(templates[0]), [templates[0]]
    for k, template in enumerate(templates[1:], 1):
        other = states.moving & (states.state[k] != 0) if states else np.zeros(len(leader), bool)
        if strict or other.any():
            offsets = _offsets(_sure_trace(template), leader)
            other = other | _around(offsets > _MOVE, offsets)
        position = np.where(other, -1, template.position)
        kept.append(replace(template, position=position) if other.any() and (position >= 0).any() else template)
    return tuple(kept)


def settle(
    query: Query, templates: Sequence[Template], asked: bool, lenders: Sequence[Origin]
) -> tuple[tuple[Template, ...], list[dict[str, Any]]]:
    """The templates, cut down to one state for each part of the query; and each part's states, for the report.

    The first template's state is built if it was `asked` for, else that of a ligand's template, else the best one's.
    """
    settled, found, waiting = dict(enumerate(templates)), [], list(range(len(templates)))
    while waiting:
        led = templates[waiting[0]].position >= 0
        members = [
            k for k in waiting if k == waiting[0] or (led & (templates[k].position >= 0)).sum() >= _FEWEST_SHARED
        ]
        waiting, strict = [k for k in waiting if k not in members], asked and members[0] == 0
        states = find_states([templates[k] for k in members])
        if states and not strict:
            lent = [states.state[n] for o in lenders for n, k in enumerate(members) if o.is_in(templates[k].hit)]
            if wanted := next((state for state in lent if state >= 0), 0):
                members.insert(0, members.pop(states.founders[wanted]))
                states = find_states([templates[k] for k in members])
        settled.update(zip(members, in_leading_state([templates[k] for k in members], states, strict), strict=True))
        if states:
            hits = [templates[k].hit for k in members]
            listed = [
                {
                    "built": n == 0,
                    "like": hits[founder].name,
                    "hits": [hits[k].name for k in np.flatnonzero(states.state == n)],
                }
                for n, founder in enumerate(states.founders)
            ]
            found.append({"moving": query.stretches(states.moving), "shift": states.shift, "states": listed})
    return tuple(settled.values()), found


def state_note(part: dict[str, Any]) -> str:
    """One entry of the report's `states`, as a sentence."""
    built, *others = (", ".join(state["hits"][:4]) + " ..." * (len(state["hits"]) > 4) for state in part["states"])
    return (
        f"The templates are in {len(part['states'])} states, up to {part['shift']:.0f} Å apart at "
        f"{in_words(part['moving'], 4)}. The model is in that of {built}, not that of {' or that of '.join(others)}; "
        f"--like {part['states'][1]['like']} picks another."
    )
