"""How well the query keeps a patch of a template: an interface, or a ligand's site."""

from dataclasses import dataclass

import numpy as np

from hhmodel.formats.reliability import pair_scores
from hhmodel.formats.rows import codes, is_letter, is_upper
from hhmodel.records import Query, Template


@dataclass(frozen=True)
class Conservation:
    """A template's n residues, each compared with the query's residue that it is aligned to."""

    partner: np.ndarray  # (n,) int64 query position, or -1
    letter: np.ndarray  # (n,) ASCII of the query's residue there; X if none
    same: np.ndarray  # (n,) bool
    similarity: np.ndarray  # (n,) bits; 0 if unaligned
    reliability: np.ndarray  # (n,) of the alignment; 0 if unaligned
    invariant: np.ndarray  # (n,) how little the query's profile varies there, less the mean; 0 if unaligned or unknown


def conservation(template: Template, query: Query) -> Conservation:
    sequence, own = query.sequence, codes(template.chain.sequence)
    aligned = np.flatnonzero(template.position >= 0)
    partner = np.full(len(own), -1)
    partner[template.position[aligned]] = aligned
    letter = codes(sequence + "X")[partner]
    reliability = np.zeros(len(sequence) + 1)
    reliability[template.hit.query_index] = template.hit.reliability
    consensus = codes(query.consensus.ljust(len(sequence)))  # upper case where conserved, lower case where fairly so
    invariant = (is_upper(consensus) * 1.0 + is_letter(consensus)) / 2
    invariant = np.append(invariant - invariant[aligned].mean(), 0)
    matched = partner >= 0
    return Conservation(
        partner,
        letter,
        matched & (letter == own),
        matched * pair_scores(letter, own),
        reliability[partner],
        invariant[partner],
    )
