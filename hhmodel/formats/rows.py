"""Gapped rows of an alignment, as byte arrays, and the Hit that two of them make."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hhmodel.errors import TooLargeError
from hhmodel.formats.reliability import estimate_reliability, pair_scores
from hhmodel.records import Hit

MAX_RESIDUES = 40_000  # in a query; titin has 35,000


def codes(text: str) -> np.ndarray:
    """One byte for each character."""
    return np.frombuffer(text.encode("ascii", "replace"), np.uint8)


def is_upper(row: np.ndarray) -> np.ndarray:
    """Which bytes are the letters A to Z."""
    return (row >= ord("A")) & (row <= ord("Z"))


def is_letter(row: np.ndarray) -> np.ndarray:
    """Which bytes are letters of either case."""
    return is_upper(row & ~np.uint8(32))


def letters(row: np.ndarray) -> str:
    """The text of an array of bytes."""
    return row.tobytes().decode("ascii")


def check_length(length: int, place: object) -> None:
    """Refuse a query that is too long. The message starts with `place`."""
    if length > MAX_RESIDUES:
        raise TooLargeError(f"{place}: {length} residues are beyond the limit of {MAX_RESIDUES}; model it in parts")


def pair_up(number: int, name: str, query: np.ndarray, template: np.ndarray) -> tuple[Hit, np.ndarray]:
    """A hit without reliability or scores, and the columns of its pairs. Only upper-case letters pair."""
    columns = np.flatnonzero(is_upper(query) & is_upper(template))
    in_template = is_letter(template)
    template_index = np.cumsum(in_template)[columns] - 1
    first, last = (int(template_index[0]), int(template_index[-1])) if len(columns) else (0, -1)
    hit = Hit(
        number=number,
        name=name,
        description="",
        template_sequence=letters(template[in_template][first : last + 1]).upper(),
        template_start=first,
        query_index=np.cumsum(is_letter(query))[columns] - 1,
        template_index=template_index - first,
        reliability=np.zeros(0, np.float32),
        has_posteriors=False,
        identity=np.count_nonzero(query[columns] == template[columns]) / max(len(columns), 1),
    )
    return hit, columns


def with_estimates(hit: Hit, query: np.ndarray, template: np.ndarray) -> Hit:
    """Fill in what the input lacks, given the letters of the aligned pairs."""
    if np.isnan(hit.similarity):
        hit = replace(hit, similarity=float(pair_scores(query, template).sum()) / max(len(query), 1))
    if not hit.has_posteriors:
        hit = replace(hit, reliability=estimate_reliability(hit, query, template))
    if not hit.sum_probs > 0:
        hit = replace(hit, sum_probs=float(hit.reliability.sum()))
    return hit


def without_posteriors(hit: Hit, query_sequence: str) -> Hit:
    """The hit as it would be read from a file with no Confidence lines and no Sum_probs."""
    pair = codes(query_sequence)[hit.query_index], codes(hit.template_sequence)[hit.template_index]
    return with_estimates(replace(hit, has_posteriors=False, sum_probs=np.nan), *pair)


def hit_from_rows(number: int, name: str, query_row: str, template_row: str) -> Hit:
    """The hit that two gapped rows of equal length describe. Anything but a letter counts as a gap."""
    query, template = codes(query_row), codes(template_row)
    hit, columns = pair_up(number, name, query, template)
    return with_estimates(hit, query[columns], template[columns])


def merge_rows(query: str, templates: Sequence[tuple[str, np.ndarray]]) -> list[str]:
    """Gapped rows of the query and of each (sequence, rising index into it of each query residue or -1).

    A template runs from its first to its last aligned residue. Its inserts get columns of their own.
    """
    aligned = [np.flatnonzero(position >= 0) for _, position in templates]
    inserts = np.zeros((len(templates), len(query)), np.int64)  # in front of each query residue
    for counts, (_, position), where in zip(inserts, templates, aligned, strict=True):
        counts[where[1:]] = np.diff(position[where]) - 1
    column = np.cumsum(inserts.sum(axis=0) + 1) - 1
    rows = np.full((1 + len(templates), column[-1] + 1), ord("-"), np.uint8)
    rows[0, column] = codes(query)
    end = column.copy()  # where the next template's inserts end
    for row, counts, (sequence, position), where in zip(rows[1:], inserts, templates, aligned, strict=True):
        residues = np.arange(position[where[0]], position[where[-1]] + 1)
        following = where[np.searchsorted(position[where], residues)]
        distance = position[following] - residues
        row[np.where(distance, end[following] - distance, column[following])] = codes(sequence)[residues]
        end -= counts
    return [letters(row) for row in rows]
