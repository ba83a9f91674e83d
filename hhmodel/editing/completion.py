"""`complete`: build the residues and atoms that a structure lacks."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np

from hhmodel.chemistry import C
from hhmodel.editing.given import Given, read_given
from hhmodel.editing.plan import (
    Freedom,
    Plan,
    as_given,
    find_site,
    match,
    numbered,
    slackened,
    span_of,
    strand_sites,
)
from hhmodel.editing.running import Edited, carry_out
from hhmodel.editing.spelling import parse_stretches
from hhmodel.errors import InputError
from hhmodel.formats.residues import NAME_OF
from hhmodel.formats.structure import LIGAND, letter_of
from hhmodel.inputs.sequences import read_sequences
from hhmodel.options import Options
from hhmodel.pipeline import Stages

_WIDEST = 2  # given residues on either side of a gap that may be rebuilt so that it closes


def complete(
    path: Path, options: Options, ends: bool = False, loops: str | Sequence[str] = (), stages: Stages | None = None
) -> Edited:
    """Fill a file's gaps and missing atoms; with `ends` its chains' ends too; and rebuild `loops`, such as A:45-52."""
    stages = stages or Stages()
    with stages("reading"):
        plan = plan_completion(read_given(path), options.query, ends, loops)
    about = {"command": "complete", "ends": ends, "loops": [loops] if isinstance(loops, str) else list(loops)}
    if not (plan.stretches() and (options.templates or options.template_files)):
        return carry_out(plan, options, about, stages)
    from hhmodel.editing.relatives import find_relatives

    with stages("searching"):
        relatives = find_relatives(plan, options)
    return carry_out(plan, options, about, stages, relatives.guide)


def plan_atoms(given: Given) -> Plan:
    """The plan that adds missing atoms, and OXT to each chain, but no residue."""
    plan = replace(as_given(given), fill_atoms=True)
    return replace(plan, with_oxt=_chain_ends(plan, any_end=True))


def plan_completion(given: Given, query: Path | None, ends: bool, loops: str | Iterable[str] = ()) -> Plan:
    """The plan of `complete`. A sequence in the file `query` takes the place of the structure's own."""
    plan = replace(_with_sequences(given, query), fill_atoms=True)
    sites, notes = list(plan.sites), list(plan.notes)
    for run in plan.runs([i for i, site in enumerate(sites) if not site.label]):
        for i in _to_build(plan, run, ends, query is not None, notes):
            site = sites[i]
            name = "MSE" if site.name == "MSE" else NAME_OF.get(letter_of(site.name), "UNK")
            if name != site.name:
                notes.append(
                    f"A missing {site.name} of chain {given.strands[site.strand].chain_id} is built as {name}."
                )
            sites[i] = site._replace(name=name, freedom=Freedom.ANEW)
    if ends and (unknown := [each.chain_id for n, each in enumerate(given.strands) if n not in plan.sequenced]):
        notes.append(f"No ends are built for chain {', '.join(unknown)}, for its sequence is not known; give --query.")
    plan = numbered(replace(plan, sites=tuple(sites), notes=tuple(dict.fromkeys(notes))))
    plan = _bridgeable(with_loops(plan, loops))
    return replace(plan, with_oxt=_chain_ends(plan, any_end=ends))


def with_loops(plan: Plan, loops: str | Iterable[str]) -> Plan:
    """The plan with these stretches built anew. A break inside one is closed."""
    for first, last in parse_stretches(loops):
        chain = "" if first.chain is None else f"{first.chain}:"
        asking = f"{chain}{first.number}{first.insertion}-{last.number}{last.insertion}"
        start, end = sorted(find_site(plan, place, asking) for place in (first, last))
        inside = [site for site in plan.sites[start : end + 1] if site.name]
        if any(not site.label or site.strand != inside[0].strand for site in inside):
            raise InputError(f"{plan.given.path}: {asking}: this stretch is not one piece of a chain")
        plan = replace(plan, sites=(*plan.sites[:start], *inside, *plan.sites[end + 1 :]))
        stretch = range(start, start + len(inside))
        plan = plan.freed(stretch, Freedom.ANEW)
        if held := [f"{site.name} {site.label}" for site in plan.sites[start : stretch.stop] if not site.freedom]:
            note = f"In {asking}, these residues stay, as they are modified or bonded to another: {', '.join(held)}."
            plan = replace(plan, notes=(*plan.notes, note))
    if not all(map(plan.flanks, plan.stretches())):
        raise InputError(f"{plan.given.path}: --loop leaves nothing of a chain to build on; give a shorter stretch")
    return plan


def _with_sequences(given: Given, query: Path | None) -> Plan:
    """Each strand takes the record that explains most of it, or else keeps the file's sequence."""
    if query is None:
        return _noting_differences(as_given(given), {})
    records = [
        (record.name, row.replace("-", "").replace(".", ""))
        for record in read_sequences(query)
        for row in record.row.upper().split("/")
    ]
    spelt = [[NAME_OF.get(letter, "UNK") for letter in sequence] for _, sequence in records]
    plan, sites, chosen, unused = as_given(given), [], {}, set(range(len(records)))
    for number, strand in enumerate(given.strands):
        own = [given.name(member) for member in strand.members]
        fits = {n: places for n, names in enumerate(spelt) if (places := match(given, number, names)) is not None}
        unused -= set(fits)
        if fits:
            scores = {
                n: sum(p >= 0 and spelt[n][p] == name for p, name in zip(places, own, strict=True))
                for n, places in fits.items()
            }
            best = max(scores, key=scores.__getitem__)
            chosen[number] = spelt[best]
            sites += strand_sites(given, number, spelt[best], fits[best])
        else:
            sites += [site for site in plan.sites if site.strand == number]
    if not chosen:
        raise InputError(f"{query}: no sequence in it is that of a chain of {given.path}")
    notes = tuple(f"{records[n][0] or 'A sequence'} in {query.name} fits no chain." for n in sorted(unused)[:5])
    return _noting_differences(Plan(given, tuple(sites), plan.sequenced | set(chosen), notes=notes), chosen)


def _noting_differences(plan: Plan, chosen: dict[int, list[str]]) -> Plan:
    given, notes = plan.given, list(plan.notes)
    for number, strand in enumerate(given.strands):
        names = chosen.get(number) or strand.full_sequence
        if (places := match(given, number, names)) is None:
            notes += [f"The sequence that the file lists for chain {strand.chain_id} is another protein's."] * bool(
                names
            )
            continue
        differing = [
            f"{given.name(member)} {given.label(member)}"
            for member, place in zip(strand.members, places.tolist(), strict=True)
            if place >= 0 and letter_of(names[place]) != letter_of(given.name(member)) and given.is_standard(member)
        ]
        if differing:
            notes.append(
                f"These differ from the sequence, and are kept (see `hhmodel mutate`): {', '.join(differing[:10])}."
            )
    return replace(plan, notes=tuple(notes))


def _to_build(plan: Plan, run: range, ends: bool, insert: bool, notes: list[str]) -> Sequence[int]:
    """Which of these absent sites, between two given ones or at an end, are built. `notes` is told why not."""
    given, table, (before, after) = plan.given, plan.given.table, plan.beside(run)
    rows = [int(table.rows[site.member]) + step for site, step in ((before, 1), (after, -1)) if site]
    has_group = any(
        0 <= row < len(table.letter) and table.letter[row] == LIGAND and table.in_polymer(row) for row in rows
    )
    amino = [i for i in run if letter_of(plan.sites[i].name).isupper()]
    if not (before and after):
        return amino if ends and not has_group else []
    place = f"between {before.name} {before.label} and {after.name} {after.label}"
    if has_group:
        notes += [f"The residues {place} are not built, since a hetero group is linked there."] * bool(amino)
    elif not plan.sites[run[0]].name and before.strand not in plan.sequenced:
        raise InputError(
            f"{given.path}: the chain breaks {place}, and the file does not list its sequence; give it with --query"
        )
    elif not plan.sites[run[0]].name:
        notes.append(f"The chain breaks {place}, where its sequence has nothing missing; --loop can rebuild it.")
    elif given.joined[before.member] and not insert:
        notes.append(f"The file lists {len(run)} more residues {place}, but those two are bonded, and stay so.")
    else:
        return run
    return []


def _bridgeable(plan: Plan) -> Plan:
    """The plan less the gaps that their residues cannot span. Residues between two bonded ones need room, too."""
    for stretch in plan.stretches():
        flanks = plan.flanks(stretch)
        if len(flanks) == 2 and plan.sites[flanks[1]].member == plan.sites[flanks[0]].member + 1:
            plan = plan.freed(flanks * bool(plan.given.joined[plan.sites[flanks[0]].member]), Freedom.ANEW)
    slack = slackened(plan, _WIDEST)
    sites, notes = list(slack.sites), list(plan.notes)
    for stretch in (each for each in slack.stretches() if span_of(slack, each) > 1):
        new = [i for i in stretch if sites[i].member < 0]
        ends = [f"{sites[i].name} {sites[i].label}" for i in ((new[0] - 1, new[-1] + 1) if new else stretch[:2])]
        if not new:
            raise InputError(f"{plan.given.path}: the stretch from {ends[0]} on is too short to close; widen --loop")
        notes.append(f"The gap between {' and '.join(ends)} stays open: {len(new)} residues cannot span it.")
        for i in stretch:
            sites[i] = sites[i]._replace(freedom=Freedom.FIXED, label=None if i in new else sites[i].label)
    return replace(slack, sites=tuple(sites), notes=tuple(notes))


def _chain_ends(plan: Plan, any_end: bool) -> frozenset[int]:
    """The sites that end a molecule and are not capped. Unless `any_end`, the sequence must say that they do."""
    ends = set()
    for strand, group in groupby(range(len(plan.sites)), lambda i: plan.sites[i].strand):
        indices = list(group)
        last = max(i for i in indices if plan.sites[i].label)
        member = plan.sites[last].member
        is_free = member < 0 or not np.any(plan.given.linked[member, C])
        if is_free and (any_end or (strand in plan.sequenced and last == indices[-1])):
            ends.add(last)
    return frozenset(ends)
