"""Blocks of entries joined into one alignment. The aligner, or a superposition, says which residues belong together."""

import re
from collections.abc import Callable
from functools import cache
from itertools import combinations, pairwise, product

import numpy as np

from hhmodel.automodel import trees
from hhmodel.automodel.sequences import Sequence
from hhmodel.automodel.unsupported import SAID, say, say_once
from hhmodel.errors import MissingProgramError, TooLargeError
from hhmodel.formats.rows import codes, is_upper, letters
from hhmodel.geometry.structure_alignment import closeness
from hhmodel.search.paths import best_path

Affinity = Callable[[Sequence, Sequence], np.ndarray]  # (n, m) from 0 to 1, for two entries of n and m residues

MAX_CELLS = 200_000_000  # columns of one block times those of the other, four bytes each
_MOST_PAIRS = 16  # of entries that speak for two blocks: the most alike, so that time grows in step with their number
_LEAST = 0.1  # affinity below which residues stay unaligned; half the aligner's own, since scripts expect few gaps
_SKIP = 0.002  # cost of a residue passed over: a ligand or a short domain is still worth 200 of them
_NO_MODEL = "without the language model, sequences are aligned by BLOSUM62, which does worse below 40 % identity"
_SAME_GROUP = 0.5  # affinity of two ligands or two waters, which can only be paired by their order


def by_sequence(first: Sequence, second: Sequence) -> np.ndarray:
    """The aligner's posteriors, chain by chain. It is shown the structure of an entry that has one."""
    if _has_structure(first) and not _has_structure(second):
        return by_sequence(second, first).T
    affinity = _hetero_groups(first, second)
    if _NO_MODEL not in SAID:  # one try at fetching it is enough
        try:
            _add_posteriors(affinity, first, second)
            return affinity
        except MissingProgramError as error:
            say(str(error))
    say_once(_NO_MODEL)
    _add_blosum_path(affinity, first, second)
    return affinity


def by_structure(first: Sequence, second: Sequence) -> np.ndarray:
    """How close the residues come when the two structures are superposed."""
    affinity, traces = _hetero_groups(first, second), (first.ca(), second.ca())
    own, other = (np.flatnonzero(~np.isnan(trace[:, 0])) for trace in traces)
    affinity[np.ix_(own, other)] = closeness(traces[0][own], traces[1][other])
    return affinity


def _has_structure(entry: Sequence) -> bool:
    """Sequences are also aligned where a header names a file that the script does not have."""
    try:
        return entry.is_structure and bool(entry.traces)
    except FileNotFoundError:
        say_once(f"{entry.code} has no coordinate file, so it is aligned by its sequence alone")
        return False


def _chains(entry: Sequence) -> list[tuple[np.ndarray, str]]:
    """The places and letters of each chain's amino acids."""
    row = codes(entry.letters)
    places = (start + np.flatnonzero(is_upper(row[start:end])) for start, end in pairwise(entry.edges))
    return [(each, letters(row[each])) for each in places if len(each)]


def _hetero_groups(first: Sequence, second: Sequence) -> np.ndarray:
    """Of equally good pairings of ligands, the one with the earliest wins."""
    _check_size(len(first), len(second))
    affinity = np.zeros((len(first), len(second)), np.float32)
    for symbol in b".w":
        own, other = (np.flatnonzero(codes(entry.letters) == symbol) for entry in (first, second))
        affinity[np.ix_(own, other)] = _SAME_GROUP + 0.1 / (
            1 + np.abs(np.arange(len(own))[:, None] - np.arange(len(other)))
        )
    return affinity


def _check_size(first: int, second: int) -> None:
    if first * second > MAX_CELLS:
        raise TooLargeError(f"{first} residues are too many to align with {second}; align their chains one at a time")


def _add_posteriors(affinity: np.ndarray, first: Sequence, second: Sequence) -> None:
    """Chains are paired in their order if both have as many, and else by `_matching`."""
    from hhmodel.search.aligner import pair_posteriors

    queries = _chains(first)
    templates = [each for each in second.traces if each[1].sequence] if _has_structure(second) else _chains(second)
    posteriors = cache(lambda text, k: pair_posteriors(text, templates[k][1]))
    chosen = [(k, k) for k in range(len(queries))]
    if len(queries) != len(templates):
        pairs = product(range(len(queries)), range(len(templates)))
        chosen = _matching({(i, k): posteriors(queries[i][1], k) for i, k in pairs})
    for i, k in chosen:
        affinity[np.ix_(queries[i][0], templates[k][0])] = posteriors(queries[i][1], k)


def _matching(posteriors: dict[tuple[int, int], np.ndarray]) -> list[tuple[int, int]]:
    """The best pairs of chains that keep their order, each for residues that no better pair has taken.

    Left to itself, the path would hop from one copy of a chain to the next wherever the first lacks a residue.
    """

    def merit(pair: tuple[int, int], matrix: np.ndarray) -> float:
        # Copies of a chain differ by a few residues, and then the one at the same place is meant.
        return float(matrix[best_path(matrix)].sum()) * (1 - 0.05 * np.log1p(abs(pair[0] - pair[1])))

    merits = {pair: merit(pair, matrix) for pair, matrix in posteriors.items()}
    chosen: dict[tuple[int, int], tuple[np.ndarray, np.ndarray]] = {}
    for pair in sorted(merits, key=merits.__getitem__, reverse=True):
        if any((pair[0] - i) * (pair[1] - k) < 0 for i, k in chosen):
            continue
        left = posteriors[pair].copy()
        for (i, k), (rows, columns) in chosen.items():
            left[rows if i == pair[0] else []] = left[:, columns if k == pair[1] else []] = 0
        if merit(pair, left) > merits[pair] / 2:
            chosen[pair] = best_path(left)
    return list(chosen)


def _add_blosum_path(affinity: np.ndarray, first: Sequence, second: Sequence) -> None:
    """1 along the best global alignment of all their amino acids, with BLAST's gap costs and free ends."""
    from Bio.Align import PairwiseAligner, substitution_matrices

    matrix = substitution_matrices.load("BLOSUM62")
    aligner = PairwiseAligner(substitution_matrix=matrix, open_gap_score=-12, extend_gap_score=-1, end_gap_score=0)
    aligner.left_gap_score = -0.01  # of two copies, the first
    places = [np.flatnonzero(is_upper(codes(entry.letters))) for entry in (first, second)]
    texts = (re.sub("[JOU]", "X", re.sub("[.w]", "", entry.letters)) for entry in (first, second))
    if len(places[0]) and len(places[1]):
        pairs = aligner.align(*texts)[0].indices
        own, other = pairs[:, (pairs >= 0).all(0)]
        affinity[places[0][own], places[1][other]] = 1


def join(first: list[Sequence], second: list[Sequence], affinity: Affinity) -> float:
    """Align two blocks with each other, keeping each one's own alignment. Returns the affinity along the path."""
    widths = [close_up(block) for block in (first, second)]
    _check_size(*widths)
    total, count = np.zeros(widths, np.float32), np.zeros(widths, np.uint8)
    pairs = sorted(product(first, second), key=lambda pair: _distance(*pair))[:_MOST_PAIRS]
    for a, b in pairs:
        cells = np.ix_(a.columns, b.columns)
        total[cells] += affinity(a, b)
        count[cells] += 1
    total /= count.clip(1)
    own, other = best_path(total, _LEAST, _SKIP)
    # Between two pairs of the path, the first block's unpaired columns come first, then the second's.
    shifts = [
        np.append(0, other - np.arange(len(other)))[np.searchsorted(own, np.arange(widths[0]), "right")],
        np.append(own - np.arange(len(own)), widths[0] - len(own))[np.searchsorted(other, np.arange(widths[1]))],
    ]
    for block, shift in zip((first, second), shifts, strict=True):
        for entry in block:
            entry.columns = entry.columns + shift[entry.columns]
    return float(total[own, other].sum())


def join_all(entries: list[Sequence], affinity: Affinity) -> float:
    """Align the entries anew, the most alike first."""
    distances = np.zeros((len(entries), len(entries)))
    for (i, a), (k, b) in combinations(enumerate(entries), 2):
        distances[i, k] = _distance(a, b)
    blocks, score = [[entry] for entry in entries], 0.0
    for first, second in trees.merges(distances)[:, :2].astype(int):
        score += join(blocks[first], blocks[second], affinity)
        blocks.append(blocks[first] + blocks[second])
    return score


def close_up(entries: list[Sequence]) -> int:
    """Remove the columns in which none of these has a residue, and return how many are left."""
    used = np.unique(np.concatenate([np.zeros(0, np.int64), *(entry.columns for entry in entries)]))
    for entry in entries:
        entry.columns = np.searchsorted(used, entry.columns)
    return len(used)


def _distance(first: Sequence, second: Sequence) -> float:
    """A quick guess, from 0 to 1: the share of the shorter one's words of three letters that the other lacks."""
    own, other = first.words, second.words
    return 1 - len(own & other) / max(min(len(own), len(other)), 1)
