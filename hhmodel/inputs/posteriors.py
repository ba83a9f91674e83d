"""What a search knows about the templates of an alignment that was made from it, perhaps edited by hand."""

from dataclasses import replace

import numpy as np

from hhmodel.chemistry import SLOTS
from hhmodel.errors import InputError
from hhmodel.formats.hhr import Search
from hhmodel.formats.rows import codes, letters
from hhmodel.records import Candidates, Chain, Hit, Query, Template
from hhmodel.templates.mapping import MIN_IDENTITY, MIN_RESIDUES, locate, mismatches

_SAME_PROTEIN = 0.95  # identity between a hit and a template's chain
_TRIED = 5  # hits for each template: those that put the most equal letters under the same query residues


def with_search(candidates: Candidates, search: Search) -> Candidates:
    """Give each template the scores of its hit, and the posteriors of the pairs that both align in the same way."""
    query = candidates.query
    maps = [index for chain in np.unique(query.chain) if (index := _on_chain(search, query, chain)) is not None]
    if not maps:
        raise InputError(f"{search.source}: its query is not {query.name}, the target of the alignment")
    templates, unmatched = {}, []
    for hit in candidates.hits:
        template = original = candidates.load(hit)
        for index in maps:
            template = _with_best_hit(template, search, index)
        templates[hit.number] = template
        unmatched += [hit.name] if template is original else []
    if len(unmatched) == len(templates):
        raise InputError(f"{search.source}: none of its hits aligns a template as the alignment does")
    notes = [f"{name} is not a hit of {search.source.name}; its reliability is estimated." for name in unmatched]
    if not any(hit.has_posteriors for hit in search.hits):
        notes.append(f"{search.source.name} has no Confidence lines; reliability is estimated from its alignments.")
    profile = {"consensus": search.consensus, "ss_pred": search.ss_pred}
    for name, text in profile.items():
        row = np.full(len(query.sequence) + 1, ord(" "), np.uint8)
        for index in maps:
            row[index[: len(text)]] = codes(text)
        profile[name] = letters(row[:-1])
    return replace(
        candidates,
        query=replace(query, consensus=profile["consensus"], ss_pred=profile["ss_pred"]),
        hits=tuple(template.hit for template in templates.values()),
        load=lambda hit: templates[hit.number],
        notes=(*candidates.notes, *notes),
    )


def _on_chain(search: Search, query: Query, chain: int) -> np.ndarray | None:
    """The query position of each searched residue, or -1; None if this chain is another protein."""
    members = np.flatnonzero(query.chain == chain)
    sequence = letters(codes(query.sequence)[members])
    unbroken = Chain(sequence, np.zeros((len(members), SLOTS, 3), np.float32), np.zeros(len(members)), np.nan, False)
    searched = search.sequence.replace(" ", "X")
    index = np.where(codes(searched) == ord("X"), -1, _locate(searched, unbroken, 0))
    return np.where(index >= 0, members[index], -1) if _matches(searched, unbroken, index, MIN_IDENTITY) else None


def _locate(sequence: str, chain: Chain, expected: int) -> np.ndarray:
    return locate(sequence, chain, np.zeros(len(chain.sequence), bool), expected)


def _matches(sequence: str, chain: Chain, index: np.ndarray, identity: float) -> bool:
    """Whether they agree where they were matched, and were matched over half of the shorter one."""
    found, shorter = np.count_nonzero(index >= 0), min(len(sequence.replace("X", "")), len(chain.sequence))
    return bool(found - len(mismatches(sequence, chain, index)) >= max(identity * found, shorter / 2, MIN_RESIDUES))


def _with_best_hit(template: Template, search: Search, on_query: np.ndarray) -> Template:
    own, chain = template.hit, template.chain
    position = np.append(template.position, -1)[on_query]  # in the template's chain, of each searched residue
    below = np.append(codes(chain.sequence), 0)[position]

    def equal_letters(hit: Hit) -> int:
        return int(np.count_nonzero(below[hit.query_index] == codes(hit.template_sequence)[hit.template_index]))

    best, shared = None, np.zeros(0, np.int64)
    for hit in sorted(search.hits, key=equal_letters, reverse=True)[:_TRIED]:
        wanted = position[hit.query_index]
        index = _locate(hit.template_sequence, chain, int(wanted[wanted >= 0].min(initial=len(chain.sequence))))
        same = np.flatnonzero((wanted >= 0) & (wanted == index[hit.template_index]))
        if len(same) > len(shared) and _matches(hit.template_sequence, chain, index, _SAME_PROTEIN):
            best, shared = hit, same
    if best is None:
        return template
    pairs = np.searchsorted(own.query_index, on_query[best.query_index[shared]])
    reliability = own.reliability.copy()
    reliability[pairs] = best.reliability[shared]

    def merged(old: str, new: str) -> str:
        row = codes(old.ljust(len(reliability))).copy()
        row[pairs] = codes(new.ljust(len(best.query_index)))[shared]
        return letters(row) if new else old

    hit = replace(
        own,
        reliability=reliability,
        has_posteriors=best.has_posteriors,
        match=merged(own.match, best.match),
        consensus=merged(own.consensus, best.consensus),
        probability=best.probability,
        evalue=best.evalue,
        score=best.score,
        ss_score=best.ss_score,
        sum_probs=float(reliability.sum()),
    )
    return replace(template, hit=hit)
