"""Which of too many matches go on to the next, slower step: the best, and the best of each part of the query."""

from collections.abc import Sequence

import numpy as np

from hhmodel.formats.rows import codes
from hhmodel.search.sequences import SequenceHit, search_sequences

SHORTLIST = 48  # chains that are encoded for a query of one domain where there is no index, at 0.1 s each
_CLEAR = 6  # chains that are aligned for their sequence alone, where there is an index
_DOMAIN = 400  # residues of a query that earn it as many matches again
_MOST_DOMAINS = 4
_NEAR_COPY, _MOST_COPIES = 0.9, 3  # identity, and how many such chains are enough: the wwPDB has hundreds of some
_EXAMINED = 3000  # hits by sequence


def allowance(count: int, length: int) -> int:
    """`count`, or more for a query that is long enough to have several domains."""
    return round(count * min(max(length / _DOMAIN, 1), _MOST_DOMAINS))


def spread(spans: Sequence[tuple[int, int]] | np.ndarray, count: int) -> list[int]:
    """The rising indices of `count` matches, given their (start, end) on the query, best first.

    Half are simply the best. The others are those with the fewest better rivals, or one large family would crowd out
    the templates of every other domain.
    """
    if len(spans) <= count:
        return list(range(len(spans)))
    depth, rivals = np.zeros(np.max(spans), np.int64), []
    for rank, (start, end) in enumerate(spans):
        rivals.append(-1 if rank < count // 2 else np.sort(depth[start:end])[(end - start) // 3])
        depth[start:end] += 1
    return sorted(np.argsort(rivals, kind="stable")[:count].tolist())


def shortlist(query: str, sequences: Sequence[str]) -> list[int]:
    """Indices of the sequences that are worth encoding for this query, by a search that needs no encodings."""
    return _varied(search_sequences(query, sequences, max_evalue=1000), query, sequences, SHORTLIST)


def clear_relatives(query: str, sequences: Sequence[str]) -> list[int]:
    """Indices of a few sequences that are plainly like the query. The language model may not know their family."""
    return _varied(search_sequences(query, sequences, 1, max_evalue=0.1, lax=False), query, sequences, _CLEAR)


def _varied(hits: list[SequenceHit], query: str, sequences: Sequence[str], count: int) -> list[int]:
    hits = hits[:_EXAMINED]
    rows: np.ndarray = np.zeros((len(hits), len(query)), np.uint8)
    kept: list[SequenceHit] = []
    for hit in hits:
        own = codes(sequences[hit.index])[hit.template_index]
        sample = slice(None, None, 1 + len(own) // 100)  # a hundred positions tell a near copy
        alike = (rows[: len(kept)].take(hit.query_index[sample], 1) == own[sample]).mean(1)
        if np.count_nonzero(alike >= _NEAR_COPY) < _MOST_COPIES:
            rows[len(kept), hit.query_index] = own
            kept.append(hit)
    spans = [(hit.query_index[0], hit.query_index[-1] + 1) for hit in kept]
    return [kept[row].index for row in spread(spans, allowance(count, len(query)))]
