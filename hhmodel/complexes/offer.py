"""What a hit's file offers beyond one bare chain, for the line after a plain build and for `hits`."""

from pathlib import Path

from hhmodel.complexes import compounds
from hhmodel.complexes.naming import listed, oligomer, with_article
from hhmodel.formats.header import glance
from hhmodel.records import PROBABLE, Problem

_MOST_NAMED = 4
_CAPS = ("ACE", "NH2")  # files list these as hetero groups, but they are the ends of a chain
_FEWEST_LINKS = 2  # of a metal that is more than a salt on the surface


def company(path: Path, chain_id: str | None) -> tuple[tuple[int, ...], list[str], list[str]]:
    """A chain's state, as copies of each protein; its natural ligands; and others to ask for, such as drugs."""
    seen = glance(path, chain_id)
    roles = {name: compounds.role(name) for name in seen.ligands if name not in _CAPS}
    unlinked = {name for name, links in seen.ligands.items() if links is not None and links < _FEWEST_LINKS}
    loose = {name for name, role in roles.items() if role == "metal" and name in unlinked}
    natural = [name for name, role in roles.items() if role in compounds.NATURAL and name not in loose]
    return seen.counts, natural, [name for name, role in roles.items() if role == "other"]


def offer(problem: Problem) -> str | None:
    """One line on what the leading template has that the model lacks, or None. It reads only that file's header."""
    leader = problem.templates[0]
    if len(problem.query.chain_ids) > 1 or problem.ligands or leader.hit.probability < PROBABLE:
        return None
    counts, ligands, _ = company(leader.path, leader.chain_id)
    chains = counts[0] if len(counts) == 1 else 1
    named = listed(ligands[:_MOST_NAMED])
    if chains > 1:
        has = f"is {with_article(oligomer(chains))}" + f" with {named}" * bool(ligands)
        return f"The template {leader.hit.name} {has}: add --assembly auto" + " --ligands auto" * bool(ligands)
    return f"The template {leader.hit.name} binds {named}: add --ligands auto" if ligands else None
