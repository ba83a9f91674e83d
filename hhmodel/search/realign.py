"""Improve an alignment that a search or a user made, with the aligner as a second opinion."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from hhmodel.records import Query, Template
from hhmodel.search.aligner import best_scores, make_hit, settled
from hhmodel.search.encoding import MAX_RESIDUES, Side, encode_query, encode_template

MARGIN = 30  # residues by which an alignment may grow at either end; beyond them may lie another repeat
SEARCH_TRUST, HAND_TRUST = 1.0, 0.3  # nats for a given pair of reliability 1, with and without a search's posteriors


def realigned(query: Query, template: Template) -> Template:
    """The template with a new alignment to each chain of the query that it covers. Its hit keeps name and scores."""
    old, chain = template.hit, template.chain
    given = old.query_index[template.position[old.query_index] >= 0]
    if max(np.bincount(query.chain).max(), len(chain.sequence)) > MAX_RESIDUES:
        return replace(template, notes=(*template.notes, f"{old.name} is not realigned: a chain is too long."))
    trust = np.zeros(len(query.sequence), np.float32)
    trust[old.query_index] = old.reliability * (SEARCH_TRUST if old.has_posteriors else HAND_TRUST)
    own, other = _encode_chains(query), encode_template(chain)
    parts = [given[query.chain[given] == part] for part in np.unique(query.chain[given])]
    # Where a template has a chain for each of the query's, neither may grow into its neighbour's residues.
    firsts = [*(template.position[part[0]] for part in parts[1:]), len(chain.sequence)]
    found, taken = [], 0
    for part, following in zip(parts, firsts, strict=True):
        low, high = np.searchsorted(query.chain, query.chain[part[0]] + np.arange(2))
        rows = slice(max(part[0] - MARGIN, low), min(part[-1] + 1 + MARGIN, high))
        paired = template.position[part]
        columns = slice(max(paired[0] - MARGIN, taken), min(paired[-1] + 1 + MARGIN, following))
        if paired[0] < taken or paired[-1] >= following or (np.diff(paired) < 1).any():
            return replace(template, notes=(*template.notes, f"{old.name} is not realigned: its chains change order."))
        a, b = own.cut(rows), other.cut(columns)
        scores = best_scores(a, b)
        scores[part - rows.start, paired - columns.start] += trust[part]
        posterior, i, j = settled(scores, a, b)
        if not len(i):
            return template
        found.append((rows.start + i, columns.start + j, posterior[i, j]))
        taken = columns.start + j[-1] + 1
    i, j, reliability = map(np.concatenate, zip(*found, strict=True))
    kept = {name: getattr(old, name) for name in ("probability", "evalue", "score", "ss_score")}
    hit = replace(
        make_hit(own, other, i, j, reliability), number=old.number, name=old.name, description=old.description, **kept
    )
    position = np.full(len(query.sequence), -1)
    position[i] = j
    return replace(template, hit=hit, position=position)


def _encode_chains(query: Query) -> Side:
    edges = np.flatnonzero(np.diff(query.chain, prepend=-1, append=-1))
    sides = [encode_query(query.sequence[start:end]) for start, end in pairwise(edges)]
    return Side(query.sequence, np.vstack([s.vectors for s in sides]), np.hstack([s.gaps for s in sides]), "")
