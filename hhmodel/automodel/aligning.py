"""Blocks of entries joined into one alignment. The aligner, or a superposition, says which residues belong together."""

from collections.abc import Callable
from functools import cache
from itertools import combinations, pairwise, product

import numpy as np

from hhmodel.automodel import trees
from hhmodel.automodel.sequences import Sequence
from hhmodel.automodel.unsupported import say_once
from hhmodel.errors import TooLargeError
from hhmodel.formats.rows import codes, is_upper, letters
from hhmodel.geometry.structure_alignment import closeness
from hhmodel.records import Chain
from hhmodel.search.paths import best_path

Affinity = Callable[[Sequence, Sequence], np.ndarray]  # (n, m) from 0 to 1, for two entries of n and m residues

MAX_CELLS = 200_000_000  # columns of one block times those of the other, four bytes each
_MOST_PAIRS = 16  # of entries that speak for two blocks: the most alike, so that time grows in step with their number
_LEAST = 0.1  # affinity below which residues stay unaligned; half the aligner's own, since scripts expect few gaps
_SKIP = 0.002  # cost of a residue passed over: a ligand or a short domain is still worth 200 of them
_SAME_GROUP = 0.5  # affinity of two ligands or two waters, which can only be paired by their order


def by_sequence(first: Sequence, second: Sequence) -> np.ndarray:
    """The aligner's posteriors, chain by chain. It is shown the structure of an entry that has one."""
    if _has_structure(first) and not _has_structure(second):
        return by_sequence(second, first).T
    queries = [(places, text) for places, text in _chains(first) if text]
    if _has_structure(second):
        templates: list[tuple[np.ndarray, Chain | str]] = [each for each in second.traces if each[1].sequence]
    else:
        templates = [(places, text) for places, text in _chains(second) if text]
    affinity = _hetero_groups(first, second)
    posteriors = cache(lambda text, k: _posteriors(text, templates[k][1]))
    if len(queries) == len(templates):
        chosen = [(k, k) for k in range(len(queries))]
    else:
        chosen = _matching(
            {(i, k): posteriors(text, k) for i, (_, text) in enumerate(queries) for k in range(len(templates))}
        )
    for i, k in chosen:
        affinity[np.ix_(queries[i][0], templates[k][0])] = posteriors(queries[i][1], k)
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
    return [(each, letters(row[each])) for each in places]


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


def _matching(posteriors: dict[tuple[int, int], np.ndarray]) -> list[tuple[int, int]]:
    """Which chains to align, where their numbers differ: the best pairs that keep their order and use no part twice."""
    paths = {pair: best_path(matrix) for pair, matrix in posteriors.items()}

    def merit(
        pair: tuple[int, int],
    ) -> float:  # copies of a chain differ by a few residues, and then the first is meant
        return float(posteriors[pair][paths[pair]].sum()) * (1 - 0.05 * np.log1p(abs(pair[0] - pair[1])))

    def clash(a: tuple[int, int], b: tuple[int, int]) -> bool:
        shared = (a[side] == b[side] and np.isin(paths[a][side], paths[b][side]).mean() > 0.5 for side in (0, 1))
        return (a[0] - b[0]) * (a[1] - b[1]) < 0 or any(shared)

    chosen: list[tuple[int, int]] = []
    for pair in sorted(paths, key=merit, reverse=True):
        if merit(pair) > 0 and not any(clash(pair, other) for other in chosen):
            chosen.append(pair)
    return chosen


def _posteriors(query: str, template: Chain | str) -> np.ndarray:
    return _blosum_path(query, template if isinstance(template, str) else template.sequence)


def _blosum_path(query: str, template: str) -> np.ndarray:
    """1 along the best global alignment, with BLAST's gap costs and free ends."""
    from Bio.Align import PairwiseAligner, substitution_matrices

    matrix = substitution_matrices.load("BLOSUM62")
    aligner = PairwiseAligner(substitution_matrix=matrix, open_gap_score=-12, extend_gap_score=-1, end_gap_score=0)
    known = ("".join(letter if letter in matrix.alphabet else "X" for letter in text) for text in (query, template))
    pairs = aligner.align(*known)[0].indices
    path = np.zeros((len(query), len(template)), np.float32)
    path[tuple(pairs[:, (pairs >= 0).all(0)])] = 1
    return path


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
