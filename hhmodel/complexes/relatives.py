"""The entries behind the probable hits, and which of their chains stands for which of the query's sequences."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from hhmodel.errors import TemplateError
from hhmodel.formats.assemblies import Entry, read_entry
from hhmodel.formats.ids import split_name
from hhmodel.formats.rows import hit_from_rows
from hhmodel.records import PROBABLE, Candidates, Chain, Hit, Template
from hhmodel.templates.mapping import locate, mismatches, positions

MOST_ENTRIES, MOST_SEARCHED = 16, 100  # that are read for each sequence; and to find what is asked for by name
LONGEST_PEPTIDE = 30  # residues; so short a chain is matched by its place in a complex, as no search finds it
_IN_GROOVE = 0.9  # reliability of such a match: the groove sets the register, not the likeness of the letters
_SAME_PROTEIN = 0.9  # identity of two chains of one entry that count as copies
_RELATED = 22.0  # bits of a pairwise alignment; unrelated chains of 200 residues reach that once in a hundred times


@dataclass(frozen=True)
class Relatives:
    """One entry, as it relates to the query's sequences."""

    entry: Entry
    name: str  # its id, or else its best hit's name
    chains: dict[str, Chain]  # all its protein chains
    templates: dict[int, dict[str, Template]]  # by sequence: the chains that can stand for it, the hit's own first


def entry_name(hit: Hit) -> str:
    return split_name(hit.name)[0] or hit.name


def probable_hits(candidates: Candidates) -> list[Hit]:
    """Those that the user chose count as probable."""
    return [hit for hit in candidates.hits if candidates.user_chosen or not hit.probability < PROBABLE]


def find_relatives(
    sequences: Sequence[Candidates], read: Callable[[Path], Entry] = read_entry, most: int = MOST_ENTRIES
) -> list[Relatives]:
    """The entries of each sequence's best probable hits, and those that hits of several sequences share."""
    by_entry: dict[str, list[tuple[int, Hit]]] = defaultdict(list)
    for kind, candidates in enumerate(sequences):
        for hit in probable_hits(candidates):
            by_entry[entry_name(hit)].append((kind, hit))
    shared = sorted(by_entry, key=lambda name: -len({kind for kind, _ in by_entry[name]}))
    found, counts = [], np.zeros(len(sequences), int)
    for name in shared:
        kinds = sorted({kind for kind, _ in by_entry[name]})
        # Beyond the shared entries, a few of each sequence's own may still hold a partner that the search missed.
        room = most if len(kinds) == len(sequences) else most // 2
        if counts[kinds].min() < room and (relatives := _relate(name, by_entry[name], sequences, read)):
            found.append(relatives)
            counts[kinds] += 1
    return found


def _relate(
    name: str, hits: list[tuple[int, Hit]], sequences: Sequence[Candidates], read: Callable[[Path], Entry]
) -> Relatives | None:
    own: dict[tuple[int, str], Template] = {}  # the first hit of each sequence on each chain
    for kind, hit in hits:
        if len(sequences) == 1 and own:
            break
        try:
            template = sequences[kind].load(hit)
            if not own:
                entry = read(template.path)
        except TemplateError:
            continue
        if template.path == entry.path:
            own.setdefault((kind, template.chain_id), template)
    if not own:
        return None
    structure = entry.structure
    chains = {chain_id: structure.part(structure.members(chain_id)) for chain_id in structure.chain_ids()}
    proteins = _proteins(chains, structure.full_sequences)
    offers: dict[tuple[int, int], Template] = {}  # by sequence and protein
    for (kind, chain_id), template in own.items():
        offers.setdefault((kind, next((n for n, ids in enumerate(proteins) if chain_id in ids), -1)), template)
    offers = {pair: template for pair, template in offers.items() if pair[1] >= 0}
    for kind, candidates in enumerate(sequences if len(sequences) > 1 and len(proteins) > 1 else ()):
        for protein, (chain_id, *_) in enumerate(proteins):
            if (kind, protein) not in offers and (new := _unlisted_hit(candidates, chains[chain_id], name, chain_id)):
                unmapped = Template(new, chains[chain_id], np.full(len(candidates.query.sequence), -1), entry.path, "")
                if mapped := _on_chain(unmapped, chain_id, chains[chain_id], entry):
                    offers[kind, protein] = mapped
    templates = {}
    for kind, protein in _assign(offers, len(sequences)).items():
        first = offers[kind, protein]
        others = (_on_chain(first, each, chains[each], entry) for each in proteins[protein] if each != first.chain_id)
        templates[kind] = {template.chain_id: template for template in (first, *others) if template}
    return Relatives(entry, name, chains, templates) if templates else None


def _words(sequence: str) -> set[str]:
    return {sequence[k : k + 5] for k in range(max(len(sequence) - 4, 1))}


def _alike(a: set[str], b: set[str]) -> bool:
    """Whether two sequences' words are as like as those of copies, one of which may lack some stretches."""
    return len(a & b) >= _SAME_PROTEIN**5 * max(min(len(a), len(b)), max(len(a), len(b)) / 2)


def _proteins(chains: dict[str, Chain], full_sequences: dict[str, str]) -> list[list[str]]:
    """The chains, grouped into copies of one protein."""
    groups: list[tuple[set[str], list[str]]] = []
    words_of = cache(_words)
    for chain_id, chain in chains.items():
        words = words_of(full_sequences.get(chain_id) or chain.sequence)
        if group := next((ids for known, ids in groups if known is words or _alike(known, words)), None):
            group.append(chain_id)
        else:
            groups.append((words, [chain_id]))
    return [ids for _, ids in groups]


def _on_chain(template: Template, chain_id: str, chain: Chain, entry: Entry) -> Template | None:
    """The template's alignment on another chain with that sequence."""
    hit = template.hit
    if template.chain_id and chain.sequence == template.chain.sequence:
        return replace(template, chain=chain, chain_id=chain_id)
    modified = entry.structure.modified[entry.structure.members(chain_id)]
    index = locate(hit.template_sequence, chain, modified, hit.template_start)
    found = np.count_nonzero(index[hit.template_index] >= 0)
    if not found or len(mismatches(hit.template_sequence, chain, index)) > (1 - _SAME_PROTEIN) * len(index):
        return None
    return replace(template, chain=chain, position=positions(hit, index, len(template.position)), chain_id=chain_id)


def _unlisted_hit(candidates: Candidates, chain: Chain, entry: str, chain_id: str) -> Hit | None:
    """An alignment to a chain that the search does not list: databases keep one chain of many alike.

    The alignment of a listed twin serves best. Failing that, the two sequences are aligned.
    """
    sequence, name = candidates.query.sequence, f"{entry}_{chain_id}"
    if len(sequence) <= LONGEST_PEPTIDE:
        return _peptide_hit(sequence, chain.sequence, name)
    words = _words(chain.sequence)
    for hit in candidates.hits:
        if hit.probability < PROBABLE:
            break
        middle = len(hit.template_sequence) // 2
        if hit.template_sequence[middle : middle + 5] in words and _alike(words, _words(hit.template_sequence)):
            return replace(hit, name=name)
    aligner = _aligner("local")
    texts = [_standard(each) for each in (sequence, chain.sequence)]
    if aligner.score(*texts) / 2 < _RELATED:
        return None
    return _hit(aligner.align(*texts)[0], sequence, chain.sequence, name)


def _peptide_hit(sequence: str, bound: str, name: str) -> Hit | None:
    """A peptide on a bound one of about its length. Their ends are matched, since those are what most grooves hold."""
    if not len(sequence) / 2 <= len(bound) <= min(2 * len(sequence), LONGEST_PEPTIDE + 5):
        return None
    aligner, texts = _aligner("local"), [_standard(each) for each in (sequence, bound)]
    if aligner.score(*texts) / 2 >= _RELATED / 2:
        alignment = _aligner("global").align(*texts)[0]
        return _hit(alignment, sequence, bound, name)
    rows = sequence, bound
    if len(sequence) != len(bound):  # the middle stays unaligned, so that it is free to bulge or to stretch
        end = max(min(len(sequence), len(bound)) // 2 - 1, 1)
        rows = (
            sequence[:-end] + "-" * (len(bound) - 2 * end) + sequence[-end:],
            bound[:end] + "-" * (len(sequence) - 2 * end) + bound[end:],
        )
    hit = hit_from_rows(0, name, *rows)
    reliability = np.full(len(hit.query_index), _IN_GROOVE, np.float32)
    return replace(hit, reliability=reliability, sum_probs=float(reliability.sum()))


def _standard(sequence: str) -> str:
    return sequence.translate(str.maketrans("UOJ", "CKL"))


@cache
def _aligner(mode: str) -> Any:
    """BLAST's usual scoring, in half bits."""
    from Bio.Align import PairwiseAligner, substitution_matrices

    aligner = PairwiseAligner(mode=mode, substitution_matrix=substitution_matrices.load("BLOSUM62"))
    aligner.open_gap_score, aligner.extend_gap_score = -12, -1
    if mode == "global":
        aligner.end_gap_score = 0
    return aligner


def _hit(alignment: Any, sequence: str, template: str, name: str) -> Hit:
    (first, start), (last, end) = alignment.coordinates.T[[0, -1]]
    rows = (
        sequence[:first] + "-" * start + alignment[0] + sequence[last:] + "-" * (len(template) - end),
        "-" * first + template[:start] + alignment[1] + "-" * (len(sequence) - last) + template[end:],
    )
    return hit_from_rows(0, name, *rows)


def _assign(offers: dict[tuple[int, int], Template], count: int) -> dict[int, int]:
    """A protein for each sequence that has an offer. Each protein serves once, unless a sequence would go without.

    So a light chain takes the entry's light chain, although it aligns to the heavy one too.
    """

    def merit(pair: tuple[int, int]) -> float:
        hit = offers[pair].hit
        return max(hit.similarity, 0) * len(hit.query_index) + 0.1 * float(hit.reliability.sum()) + 1

    ranked, chosen = sorted(offers, key=merit, reverse=True), dict[int, int]()
    for kind, protein in ranked:
        if kind not in chosen and protein not in chosen.values():
            chosen[kind] = protein
    for a in chosen:  # the best pair may have forced a poor one
        for b in chosen:
            if a < b and (a, chosen[b]) in offers and (b, chosen[a]) in offers:
                crossed = merit((a, chosen[b])) + merit((b, chosen[a]))
                if crossed > merit((a, chosen[a])) + merit((b, chosen[b])):
                    chosen[a], chosen[b] = chosen[b], chosen[a]
    for kind, protein in ranked if len(chosen) < count else ():
        chosen.setdefault(kind, protein)
    return dict(sorted(chosen.items()))
