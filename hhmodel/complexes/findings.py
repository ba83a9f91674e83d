"""What the report and the screen say about an assembly and its ligands."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from hhmodel.chemistry import RESIDUE_NAMES, residue_types
from hhmodel.complexes.binding import Binding
from hhmodel.complexes.naming import formula, listed, oligomer
from hhmodel.complexes.plan import Match
from hhmodel.complexes.request import Decision
from hhmodel.complexes.sites import Offer
from hhmodel.complexes.states import State, agree, interface_support
from hhmodel.complexes.strands import acid_of
from hhmodel.complexes.symmetry import CHAIN_IDS, group_name
from hhmodel.records import Ligand, Query

_LEAST_SUPPORT, _WORTH_A_WORD = 0.005, 0.15  # of an alternative, in the report and on the screen


def describe_assembly(decision: Decision, states: Sequence[State], matches: Sequence[Match]) -> dict[str, Any]:
    layout, state = decision.layout, decision.state
    counts = layout.counts(1 + max(layout.kinds))
    # A part of a larger assembly may be a state in its own right too.
    same = [s for s in states if s is state or any(agree(a, b) for a in s.members[:1] for b in layout.leaders[:1])]
    # Whoever asks for an oligomer has ruled out the monomer.
    possible = 1 - sum(each.support for each in states if decision.asked and each.counts == (1,) != counts)
    joined = [each for each in matches if len(each.parts) > 1 and each.arrangement]
    return {
        "state": formula(counts),
        "name": oligomer(sum(counts)),
        "symmetry": group_name(layout.operators),
        "support": sum(each.support for each in same) if any(each.members for each in states) else None,
        "part_of": formula(larger.counts) if layout.leaders and (larger := layout.leaders[0].part_of) else None,
        "follows": [leader.name for leader in layout.leaders if len(leader.subunits) > 1],
        "sharing_an_interface": list(dict.fromkeys(each.arrangement.name for each in joined if each.arrangement)),
        "interfaces": [
            {
                "chains": [CHAIN_IDS[a], CHAIN_IDS[b]],
                "support": interface_support(states, (layout.kinds[a], layout.kinds[b]), contacts)
                / max(possible, 1e-9),
            }
            for (a, b), contacts in sorted(layout.interfaces.items())
            if a < b
        ],
        "alternatives": [
            _state(each) for each in states if not any(each is s for s in same) and each.support >= _LEAST_SUPPORT
        ],
    }


def _state(state: State) -> dict[str, Any]:
    return {
        "state": formula(state.counts),
        "name": oligomer(sum(state.counts)),
        "support": state.support,
        "ask": state.members[0].name
        if sum(state.counts) > 1 and not state.members[0].part_of
        else formula(state.counts),
        "templates": list(dict.fromkeys(member.name for member in state.members)),
    }


def describe_ligands(binding: Binding, query: Query, ligands: Sequence[Ligand]) -> dict[str, Any]:
    """`ligands` are those that the binding gave, for one unit of a symmetric assembly."""
    types, firsts = residue_types(query.sequence), {ligand.chain: ligand for ligand in reversed(ligands)}

    def entry(name: str, ligand: Ligand, offer: Offer) -> dict[str, Any]:
        contacts = [f"{RESIDUE_NAMES[types[i]]} {query.label(i)}" for i in sorted(offer.contacts)]
        place = {"chain": query.chain_ids[ligand.chain], "number": ligand.number}
        return {"name": name, **place, **_offer(offer), "contacts": contacts}

    placed = [entry(ligand.name, ligand, offer) for ligand, offer in zip(ligands, binding.taken, strict=False)]
    for chain, strand in enumerate(binding.strands, len(query.chain_ids) - len(binding.strands)):
        sequence = [offer.group.name for offer in strand]
        placed.append(entry(acid_of(strand), firsts[chain], strand[0]) | {"sequence": sequence})
    left_out = [{"name": offer.group.name, **_offer(offer), "reason": why} for offer, why in binding.left_out]
    return {"placed": placed, "left_out": left_out}


def _offer(offer: Offer) -> dict[str, Any]:
    hit = offer.lender.template.hit
    return {
        "role": offer.role,
        "confidence": offer.confidence,
        "source": {"hit": hit.number, "name": hit.name, "residue": str(offer.group.label)},
    }


def summary(report: Mapping[str, Any]) -> list[str]:
    """A line about the assembly and one about the ligands, where they were asked for."""
    lines = []
    if assembly := report.get("assembly"):
        words = [f"{assembly['name']} {assembly['state']}"]
        words += [assembly["symmetry"]] * (assembly["symmetry"] != "C1")
        words += [f"after {listed(assembly['follows'])}"] * bool(assembly["follows"])
        words += [f"part of {assembly['part_of']}"] * bool(assembly["part_of"])
        others = [
            f"{each['state']} {each['support']:.0%}" + "".join(f" ({name})" for name in each["templates"][:1])
            for each in assembly["alternatives"][:2]
            if each["support"] >= _WORTH_A_WORD
        ]
        alternatives = f"; or {', '.join(others)}" if others else ""
        if assembly["support"] is not None:
            lines.append(f"Assembly: {', '.join(words)}, support {assembly['support']:.0%}{alternatives}")
        else:
            lines.append(
                f"Assembly: unknown, so the model is {assembly['state']} as given. No probable hit's file has an "
                "assembly of these chains; files of single chains never do, so give whole entries"
            )
    if ligands := report.get("ligands"):
        counts = Counter(each["name"] for each in ligands["placed"]) | Counter(report["models"][0]["ligands"])
        sources = {each["name"]: each for each in reversed(ligands["placed"])}
        placed = []
        for name, each in reversed(sources.items()):
            what = f"{name} strand{'s' * (counts[name] > 1)}" if "sequence" in each else name
            placed.append(f"{counts[name]} {what} from {each['source']['name']} ({each['confidence']:.0%})")
        left_out = f"; {len(ligands['left_out'])} left out (the report says why)" * bool(ligands["left_out"])
        lines.append(f"Ligands: {', '.join(placed) or 'none'}{left_out}")
    return lines
