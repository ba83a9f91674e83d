"""How well the query keeps a patch of a template: an interface, or a ligand's site."""

import math
from dataclasses import dataclass

import numpy as np

from hhmodel.formats.reliability import pair_scores
from hhmodel.formats.rows import codes, is_letter, is_upper
from hhmodel.records import Hit, Query, Template


@dataclass(frozen=True)
class Conservation:
    """A template's n residues, each compared with the query's residue that it is aligned to."""

    partner: np.ndarray  # (n,) int64 query position, or -1
    letter: np.ndarray  # (n,) ASCII of the query's residue there; X if none
    same: np.ndarray  # (n,) bool
    similarity: np.ndarray  # (n,) bits; 0 if unaligned
    reliability: np.ndarray  # (n,) of the alignment; 0 if unaligned
    invariant: np.ndarray  # (n,) how little the query's profile varies there, less the mean; 0 if unaligned or unknown


def closeness(template: Template) -> float:
    """Identity, up to 0.8, marked down for a hit that covers little: short hits are often identical by chance."""
    aligned = np.count_nonzero(template.position >= 0)
    return (
        min(template.hit.identity, 0.8) * aligned / (aligned + 20) * math.sqrt(aligned / len(template.chain.sequence))
    )


def doubt(hit: Hit) -> float:
    """From 0, for a certain homologue or one that the user gave, to 2 for a probability of a half."""
    return 0 if math.isnan(hit.probability) else math.log1p(100 * (1 - hit.probability)) / 2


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
