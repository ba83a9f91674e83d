"""From each chain's candidates to one Problem for the whole complex."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hhmodel.complexes.as_given import Choose, with_ligands
from hhmodel.complexes.binding import owner
from hhmodel.complexes.findings import describe_assembly, describe_ligands
from hhmodel.complexes.joining import chain_starts, join_profiles
from hhmodel.complexes.naming import parse_assembly
from hhmodel.complexes.plan import Match, Plan, alone, make_plan
from hhmodel.complexes.symmetry import distinct_images
from hhmodel.errors import InputError
from hhmodel.geometry.touching import moved, touching
from hhmodel.inputs.groups import copy_group
from hhmodel.options import Options
from hhmodel.records import Candidates, Hit, Problem, Symmetry, Template
from hhmodel.templates.names import is_named
from hhmodel.templates.selection import predicted_tm, weigh

MOST_FOR_INTERFACES = 4  # templates that are taken for their assembly, whether or not they are chosen for a chain
_NEAR_UNIT = 10.0  # Å from a CA of the unit within which a copy of a ligand is in its way


def assemble(chains: Sequence[Candidates], options: Options, choose: Choose) -> Problem:
    """The problem that --assembly, --complex and --ligands ask for. `choose` selects the templates of one chain."""
    if joined := next((each for each in chains if len(each.query.chain_ids) > 1), None):
        if options.assembly and parse_assembly(options.assembly, 1) is not None:
            raise InputError(f"{joined.query.name}: the alignment already has several chains; leave out --assembly")
        note = ("The alignment has several chains, and --assembly leaves them as they are.",) * bool(options.assembly)
        chains, options = [replace(joined, notes=joined.notes + note)], replace(options, assembly=None)
    if len(chains) == 1 and not options.assembly:
        return with_ligands(chains[0], options, choose) if options.ligands else choose(chains[0], options)
    copies = Counter(each.query.sequence for each in chains)
    sequences = [next(each for each in chains if each.query.sequence == sequence) for sequence in copies]
    plan = make_plan(sequences, tuple(copies.values()), options)
    layout = plan.decision.layout
    singles = [_choose_for(kind, candidates, plan, options, choose) for kind, candidates in enumerate(sequences)]
    matches = _with_chosen(plan, singles)
    if not matches:
        raise InputError(f"{plan.query.name}: there is no hit to build on")
    weights, expected = _weights(matches, singles, sequences, options)
    ligands = [ligand for ligand, _ in plan.ligands]
    findings = {"assembly": describe_assembly(plan.decision, plan.states, plan.matches)}
    if options.ligands:
        findings["ligands"] = describe_ligands(
            plan.binding, plan.query, ligands[len(ligands) - len(plan.binding.offers()) :]
        )
    chosen = [single for single in singles if single]
    problem = Problem(
        query=plan.query,
        templates=tuple(each.template for each in matches),
        weights=weights,
        predicted_tm=expected,
        ligands=tuple(ligands),
        skipped=tuple(each for single in chosen for each in single.skipped),
        passed_over=tuple(each for single in chosen for each in single.passed_over),
        profile_hits=join_profiles([each.profile_hits for each in sequences], layout.kinds, plan.query),
        notes=tuple(
            dict.fromkeys(n for each, one in zip(sequences, singles, strict=True) for n in (one or each).notes)
        ),
        findings={"states": _states(singles, plan), **findings},
    )
    return _with_symmetry(problem, plan) if len(layout.operators) > 1 else problem


def _states(singles: Sequence[Problem | None], plan: Plan) -> list[dict[str, Any]]:
    """Each sequence's conformational states, under the name of its first chain."""
    layout, states = plan.decision.layout, []
    for kind, single in enumerate(singles):
        chain = {"chain": plan.query.chain_ids[layout.kinds.index(kind)]}
        parts = single.findings.get("states", ()) if single else ()
        states += [part | {"moving": [stretch | chain for stretch in part["moving"]]} for part in parts]
    return states


def _key(hit: Hit) -> tuple[int, str]:
    return hit.number, hit.name


def _witnesses(plan: Plan) -> list[Match]:
    """The matches that are needed for their interfaces or ligands, whether or not their chains would be chosen."""
    layout, state = plan.decision.layout, plan.decision.state
    entries = [
        each.relatives.entry for each in (*layout.leaders, *(state.members[:MOST_FOR_INTERFACES] if state else ()))
    ]
    lenders = {ligand.origin[:2] for ligand, _ in plan.ligands}
    return [
        each
        for each in plan.matches
        if _key(each.template.hit) in lenders or (len(each.parts) > 1 and any(each.entry is entry for entry in entries))
    ]


def _choose_for(kind: int, candidates: Candidates, plan: Plan, options: Options, choose: Choose) -> Problem | None:
    """One sequence's own templates, in the conformation of its largest ligand's template. A peptide may have none."""
    if not candidates.hits:
        return None
    layout, listed = plan.decision.layout, {_key(hit): hit for hit in candidates.hits}
    needed = [_key(part.template.hit) for each in _witnesses(plan) for part in each.parts.values() if part.kind == kind]
    lent = []
    for offer in plan.binding.taken:
        match = next(each for each in plan.matches if each.template is offer.lender.template)
        part = match.parts[owner(offer, plan.query, layout.residues)]
        if part.kind == kind and _key(hit := part.template.hit) in listed:
            lent.append(copy_group(offer.lender.entry.structure, offer.group.row, hit))
    required = (*candidates.required, *(listed[key] for key in dict.fromkeys(needed) if key in listed))
    if options.like and options.complex and not any(is_named(hit.name, options.like) for hit in candidates.hits):
        options = replace(options, like=None)  # it names a hit of another chain
    return choose(replace(candidates, ligands=(*candidates.ligands, *lent), required=required), options)


def _with_chosen(plan: Plan, singles: Sequence[Problem | None]) -> list[Match]:
    """The matches that are needed or hold a chosen template, and every other chosen template on its own.

    They come in the order of the choice.
    """
    layout, needed = plan.decision.layout, {id(each) for each in _witnesses(plan)}
    chosen = [{_key(t.hit): (rank, t) for rank, t in enumerate(each.templates if each else ())} for each in singles]
    ranked, served = [], set()
    for match in plan.matches:
        known = {
            c: found for c, part in match.parts.items() if (found := chosen[part.kind].get(_key(part.template.hit)))
        }
        if known or id(match) in needed:
            rank = min((rank for rank, _ in known.values()), default=len(plan.matches))
            ranked.append((rank, _as_chosen(match, {c: template for c, (_, template) in known.items()}, plan)))
            served |= {(c, _key(part.template.hit)) for c, part in match.parts.items()}
    for chain in layout.unit:
        for key, (rank, template) in chosen[layout.kinds[chain]].items():
            if (chain, key) not in served:
                ranked.append((rank, alone(chain, template, layout, plan.query, [each for _, each in ranked])))
    return [match for _, match in sorted(ranked, key=lambda each: each[0])]


def _as_chosen(match: Match, chosen: dict[int, Template], plan: Plan) -> Match:
    """The match without the residues that the choice left out, such as those in another conformation."""
    position, starts = match.template.position.copy(), chain_starts(plan.query)
    for chain, template in chosen.items():
        own = position[starts[chain] :][: len(template.position)]
        if (own[template.position >= 0] >= 0).any():
            own[template.position < 0] = -1
    return replace(match, template=replace(match.template, position=position))


def _weights(
    matches: Sequence[Match], singles: Sequence[Problem | None], sequences: Sequence[Candidates], options: Options
) -> tuple[np.ndarray, np.ndarray]:
    """Each match's tree weight and predicted TM-score: the means of what its chains have among their like."""
    values: dict[tuple[int, tuple[int, str]], list[float]] = {}
    for kind, (single, candidates) in enumerate(zip(singles, sequences, strict=True)):
        parts = [part for each in matches for part in each.parts.values() if part.kind == kind]
        own = {_key(part.template.hit): part.template for part in reversed(parts)}
        if single and own.keys() == {_key(template.hit) for template in single.templates}:
            templates, columns = list(single.templates), (single.weights, single.predicted_tm)
        elif templates := list(own.values()):
            query, networks = candidates.query, options.networks
            columns = weigh(query, templates, networks), predicted_tm(query, templates, networks)[0]
        values |= {(kind, _key(each.hit)): [column[k] for column in columns] for k, each in enumerate(templates)}
    rows = [
        np.mean([values[part.kind, _key(part.template.hit)] for part in each.parts.values()], 0) for each in matches
    ]
    return np.array(rows)[:, 0], np.array(rows)[:, 1]


def _with_symmetry(problem: Problem, plan: Plan) -> Problem:
    """The problem with its symmetry, and with the copies of its ligands that come near the unit."""
    layout, query = plan.decision.layout, plan.query
    starts = chain_starts(query)
    seat = np.concatenate(layout.traces[: len(layout.unit)])
    chains = list(zip(layout.source, layout.operator, strict=True))
    ligands, copies = list(problem.ligands), [(k, 0) for k in range(len(problem.ligands))]
    for k, (ligand, placed) in enumerate(plan.ligands):
        for g in distinct_images(replace(ligand, xyz=placed), layout.operators)[1:]:
            near = len(touching(plan.trace[: len(seat)], moved(placed, layout.operators[g]), _NEAR_UNIT)[0])
            if near and (ligand.chain, g) in chains:
                chain = chains.index((ligand.chain, g))
                residue = int(ligand.residue + (starts[chain] - starts[ligand.chain]) * (ligand.residue >= 0))
                ligands.append(replace(ligand, chain=chain, residue=residue))
                copies.append((k, g))
    symmetry = Symmetry(
        operators=layout.operators,
        seat=seat,
        source=np.arange(len(query.chain)) + (starts[list(layout.source)] - starts)[query.chain],
        operator=np.array(layout.operator)[query.chain],
        ligand_source=np.array([k for k, _ in copies], np.int64),
        ligand_operator=np.array([g for _, g in copies], np.int64),
    )
    return replace(problem, ligands=tuple(ligands), symmetry=symmetry)
