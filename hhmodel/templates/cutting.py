"""Part of a query: the residues that --range names, or all but the ends that no template covers."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hhmodel.errors import InputError, TemplateError
from hhmodel.formats.rows import codes, letters
from hhmodel.records import PROBABLE, Candidates, Hit, Ligand, Problem, Query, Template

_RANGE = re.compile(r"(?:(\w{1,4}):)?(-?\d{1,9})?(?:-|–|\.\.)(-?\d{1,9})?")
_FEWEST_PAIRS = 5  # that a hit must keep, unless the part is shorter; fewer could match by chance
_LIGAND_REACH = 5.0  # Å from the template's residues that are kept


def in_ranges(query: Query, ranges: Sequence[str]) -> np.ndarray:
    """(L,) the residues that ranges such as 500-796, 500- or B:1-120 name. Each chain has at most one."""
    keep, names = np.zeros(len(query.sequence), bool), np.array(query.chain_ids)[query.chain]
    for text in ranges:
        if not (found := _RANGE.fullmatch(text)):
            raise InputError(f"--range takes residue numbers, as in 500-796 or B:1-120, not {text[:40]!r}")
        own = names == found[1] if found[1] else np.ones_like(keep)
        if not own.any():
            raise InputError(f"--range {text}: {query.name} has no chain {found[1]}, only {', '.join(query.chain_ids)}")
        lowest, highest = query.numbers[own].min(), query.numbers[own].max()
        first, last = int(found[2] or lowest), int(found[3] or highest)
        if not lowest <= first <= last <= highest:
            raise InputError(f"--range {text}: give a rising range within {query.name}'s residues {lowest}-{highest}")
        own &= (query.numbers >= first) & (query.numbers <= last)
        if not own.any() or np.isin(query.chain[own], query.chain[keep]).any():
            raise InputError(f"--range {text}: give each chain one range that has residues; model others one by one")
        keep |= own
    return keep


def without_bare_ends(problem: Problem) -> np.ndarray:
    """(L,) each chain from the first to the last residue that a probable template covers, or failing that any."""
    covered, chain = problem.positions() >= 0, problem.query.chain
    probable = np.array([not template.hit.probability < PROBABLE for template in problem.templates])
    keep = np.zeros(len(chain), bool)
    for own in (chain == number for number in np.unique(chain)):
        held = np.flatnonzero(covered[probable].any(0) & own)
        held = held if len(held) else np.flatnonzero(covered.any(0) & own)
        keep[slice(held[0], held[-1] + 1) if len(held) else own] = True
    return keep


def restricted(hit: Hit, keep: np.ndarray, query: Query) -> Hit:
    """The hit with only its pairs at these (L,) query residues, and its scores in proportion. It must keep one."""
    kept = keep[hit.query_index]
    if kept.all():
        return hit
    query_index, template_index, share = hit.query_index[kept], hit.template_index[kept], float(kept.mean())
    first, last = int(template_index[0]), int(template_index[-1])
    return replace(
        hit,
        template_sequence=hit.template_sequence[first : last + 1],
        template_start=hit.template_start + first,
        query_index=query_index,
        template_index=template_index - first,
        reliability=hit.reliability[kept],
        match=_letters_at(hit.match, kept),
        consensus=_letters_at(hit.consensus, kept),
        score=share * hit.score,
        ss_score=share * hit.ss_score,
        identity=float(np.mean(codes(query.sequence)[query_index] == codes(hit.template_sequence)[template_index])),
        sum_probs=float(hit.reliability[kept].sum()),
    )


def cut(candidates: Candidates, keep: np.ndarray) -> Candidates:
    """The candidates for these (L,) residues alone, which keep their chain names and numbers."""
    query, place = candidates.query, np.cumsum(keep) - 1
    whole: dict[int, Hit] = {}  # by the id of its part

    def parts(hits: Sequence[Hit]) -> tuple[Hit, ...]:
        found = []
        for hit in hits:
            if keep[hit.query_index].sum() >= min(_FEWEST_PAIRS, keep.sum(), len(hit.query_index)):
                part = restricted(hit, keep, query)
                found.append(replace(part, query_index=place[part.query_index]))
                whole[id(found[-1])] = hit
        return tuple(found)

    def load(hit: Hit) -> Template:
        template = candidates.load(whole[id(hit)])
        if (template.position[keep] < 0).all():
            raise TemplateError(f"it has no coordinates for this part in {template.file}")
        part = restricted(template.hit, keep, query)  # loading may have realigned it
        return replace(
            template, hit=replace(part, query_index=place[part.query_index]), position=template.position[keep]
        )

    hits, first, last = parts(candidates.hits), *map(query.label, np.flatnonzero(keep)[[0, -1]])
    if not hits:
        raise InputError(f"{query.name}: no hit covers residues {first} to {last}; search with that part alone")
    lenders = [whole[id(hit)] for hit in hits]
    ligands = [each for each in candidates.ligands if _is_held(each, candidates, lenders, keep)]
    chains = np.unique([*query.chain[keep], *(ligand.chain for ligand in ligands)])
    part = replace(
        query,
        **{
            name: _letters_at(getattr(query, name), keep) for name in ("sequence", "consensus", "ss_pred", "insertions")
        },  # type: ignore[arg-type]
        chain=np.searchsorted(chains, query.chain[keep]),
        numbers=query.numbers[keep],
        chain_ids=tuple(query.chain_ids[chain] for chain in chains),
    )
    renumbered = (
        replace(each, chain=int(chains.searchsorted(each.chain)), residue=int(np.append(place, -1)[each.residue]))
        for each in ligands
    )
    notes = candidates.notes
    if left_out := len(candidates.ligands) - len(ligands):
        notes += (f"{left_out} hetero groups are left out, since they do not touch the residues that are modelled.",)
    profile, named = parts(candidates.profile_hits), set(map(id, candidates.required))
    required = tuple(hit for hit in hits if id(whole[id(hit)]) in named)
    return replace(
        candidates,
        query=part,
        hits=hits,
        load=load,
        ligands=(*renumbered,),
        profile_hits=profile,
        required=required,
        notes=notes,
    )


def _is_held(ligand: Ligand, candidates: Candidates, hits: Sequence[Hit], keep: np.ndarray) -> bool:
    lender = next((hit for hit in hits if ligand.origin.is_in(hit)), None)
    if lender is None or ligand.residue >= 0:
        return lender is not None and bool(keep[ligand.residue])
    template = candidates.load(lender)
    atoms = template.chain.xyz[template.position[keep & (template.position >= 0)]].reshape(-1, 1, 3)
    return bool((np.square(atoms - ligand.xyz).sum(2) < _LIGAND_REACH**2).any())


def _letters_at(text: str, chosen: np.ndarray) -> str:
    return text and letters(codes(text)[chosen])
