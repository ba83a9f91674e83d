"""Align a sequence to a chain. The result is ordinary hits, with a probability and a reliability for each pair."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np

from hhmodel.formats.reliability import pair_scores
from hhmodel.formats.rows import codes, letters, with_estimates
from hhmodel.records import Chain, Hit
from hhmodel.search import encoding
from hhmodel.search.encoding import Side, encode_query, encode_template
from hhmodel.search.paths import best_path, log_sum, posteriors

CALIBRATION = "calibration.json"
MOST_PLACEMENTS = 40  # of one template on one query
LEAST = 0.2  # posterior from which a pair is worth aligning
_BAND = 15  # residues on either side of a path that count as the same placement; few repeats are shorter
# On held-out chains this blend scores 98 % of relatives above nearly all unrelated chains, and the network alone 95 %.
_BLEND_LEARNED, _BLEND_GONNET, _BLEND_SHIFT = 0.5, 0.6, 0.1
_GROWTH = 100  # query residues beyond the diagonal's reach that an alignment may still grow into
# On held-out relatives below 40 % identity, these two raise the share of true pairs found from 81 % to 84 %.
_TEMPER, _RELATED_BONUS = 0.85, 0.4  # a factor on each pair's score, and nats added to it
_RELATED = 15.0  # evidence, in nats, from which all of that bonus is given; few unrelated chains reach it
_ONE_PLACEMENT = 0.9  # if no pair's posterior reaches this, other placements are taking a share
_LEAST_FOLD = 32  # residues; a shorter match may be exact, and still says little of a fold
_FURTHER = 3.0  # evidence, in nats, from which a further placement is reported
_CLOSE, _SAME_BONUS = 0.5, 4.0  # above this identity, identical pairs gain up to so many nats
# His, FLAG, Strep, Myc and T7 tags with their linkers, and the sites of thrombin, TEV and 3C protease
_TAG = re.compile(
    "M?[GSRAKLE]{0,5}H{5,}[SG]{0,4}|DYKDDDDK|WSHPQFEK|EQKLISEEDL|MASMTGGQQMG|LVPRGSH?|ENLYFQ[GS]?|LEVLFQGP"
)
_MATCH_EDGES, _MATCH_SYMBOLS = np.array([-1.5, -0.5, 0.5, 1.5]) * math.log(2), "=-.+|"  # HH-suite's, set in bits


def align(query: str, chain: Chain, name: str = "") -> list[Hit]:
    """The alignments of an upper-case sequence to a chain, best first: one, or more where either has repeats.

    `template_start + template_index` counts the chain's residues. No language model is a MissingProgramError.
    """
    hits = placements(encode_query(query), encode_template(chain))
    return [replace(hit, number=number, name=name) for number, hit in enumerate(hits, 1)]


def pair_posteriors(query: str, template: Chain | str) -> np.ndarray:
    """(query, template residues) float32 probability that two residues are paired in a local alignment."""
    own, other = encode_query(query), encode_template(template)
    return settled(best_scores(own, other), own, other)[0]


def evidence(query: Side, template: Side) -> float:
    """How much the two look related, in nats: ln of the summed odds of all alignments, for each cell."""
    return _evidence(np.exp(_blended(query.vectors @ template.vectors.T, query, template)), query, template)


def best_scores(query: Side, template: Side) -> np.ndarray:
    """Each pair's score in nats: the network's, or else its blend with the letters' if that explains the two better.

    The language model does not know every family, and is confused by repeats. A purification tag scores
    nothing, since unrelated constructs share it.
    """
    learned = query.vectors @ template.vectors.T
    choices = learned, _blended(learned, query, template)
    for tag, scores in product(_TAG.finditer(query.sequence), choices):
        scores[tag.start() : tag.end()].clip(max=0, out=scores[tag.start() : tag.end()])
    return max(choices, key=lambda each: _evidence(np.exp(each), query, template))


def _blended(learned: np.ndarray, query: Side, template: Side) -> np.ndarray:
    present, column = np.unique(codes(template.sequence), return_inverse=True)
    by_letter = _BLEND_GONNET * math.log(2) * pair_scores(codes(query.sequence)[:, None], present) + _BLEND_SHIFT
    return _BLEND_LEARNED * learned + by_letter.astype(np.float32).take(column, 1)


def _evidence(odds: np.ndarray, query: Side, template: Side) -> float:
    return log_sum(odds, query.gaps, template.gaps) - math.log(odds.size)


def placements(query: Side, template: Side, most: int = MOST_PLACEMENTS) -> list[Hit]:
    """As `align`, for sides that are encoded. The hits have no name, and E-values for a search of one chain."""
    hits = (_rated(hit, query, template) for hit in unrated_placements(query, template, most))
    return sorted(hits, key=lambda hit: -hit.score)


def unrated_placements(query: Side, template: Side, most: int) -> Iterator[Hit]:
    """Each is sought away from those before it. They have a score in bits, but no probability or E-value."""
    scores = best_scores(query, template)
    odds, placed = np.exp(scores), 0
    for remaining in reversed(range(most)):
        logged, posterior, *_ = posteriors(odds, query.gaps, template.gaps)
        i, j = best_path(posterior, LEAST * posterior.max())
        if not len(i):
            return
        rows = slice(max(i[0] - j[0] - _GROWTH, 0), i[-1] + odds.shape[1] - j[-1] + _GROWTH)
        part, free = query.cut(rows), odds[rows] > 0
        band = _band(i - rows.start, j, free.shape)
        if posterior.max() < _ONE_PLACEMENT:
            free &= band
            logged = log_sum(odds[rows] * free, part.gaps, template.gaps)
        belief = min(max((logged - math.log(odds.size)) / _RELATED, 0), 1)
        posterior, i, j = settled(np.where(free, scores[rows], -np.inf), part, template, belief)
        if len(i):
            yield replace(make_hit(query, template, rows.start + i, j, posterior[i, j]), score=logged / math.log(2))
            band |= _band(i, j, free.shape)
        odds[rows] *= ~band
        placed += max(len(i), 2 * _BAND)
        # In a long run of repeats every shift fits. Covering the query twice over is enough.
        if not remaining or placed > 1.9 * len(odds) or _evidence(odds, query, template) < _FURTHER:
            return


def _band(i: np.ndarray, j: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Which cells lie near a path or its diagonal continuations."""
    rows = np.arange(shape[0])
    centre = (rows + np.interp(rows, i, j - i)).astype(np.int32)[:, None]
    return np.abs(np.arange(shape[1], dtype=np.int32) - centre) <= _BAND


def settled(scores: np.ndarray, query: Side, template: Side, belief: float = 1.0) -> tuple[np.ndarray, ...]:
    """The posteriors and their best path, for two chains that are taken to be related, as far as `belief` (0-1) goes.

    The network's scores must also tell whether they are, and so stop short where it does not know the family. It
    learned what superposes, too, and doubts floppy ends and loops even in a sequence that is nearly the same.
    """
    odds = np.exp(scores * np.float32(_TEMPER) + np.float32(_RELATED_BONUS * belief))
    posterior = posteriors(odds, query.gaps, template.gaps)[1]
    i, j = best_path(posterior, LEAST * posterior.max())
    own, other = codes(query.sequence), codes(template.sequence)
    closeness = (np.count_nonzero(own[i] == other[j]) / (len(i) + 4) - _CLOSE) / (1 - _CLOSE)
    if closeness > 0:
        same = np.exp(np.array([-0.25, 1]) * _SAME_BONUS * closeness).astype(np.float32)
        posterior = posteriors(odds * np.where(own[:, None] == other, same[1], same[0]), query.gaps, template.gaps)[1]
        i, j = best_path(posterior, LEAST * posterior.max())
    return posterior, i, j


def make_hit(query: Side, template: Side, i: np.ndarray, j: np.ndarray, reliability: np.ndarray) -> Hit:
    """A hit with no name and no score, for the pairs (i, j)."""
    own, other = codes(query.sequence)[i], codes(template.sequence)[j]
    scores = np.einsum("ak,ak->a", query.vectors[i], template.vectors[j])
    hit = Hit(
        number=0,
        name="",
        description="",
        template_sequence=template.sequence[j[0] : j[-1] + 1],
        template_start=int(j[0]),
        query_index=i,
        template_index=j - j[0],
        reliability=np.clip(reliability, 0.05, 0.95),  # the range of an .hhr's digits, which the networks know
        has_posteriors=True,
        match=letters(codes(_MATCH_SYMBOLS)[np.searchsorted(_MATCH_EDGES, scores)]),
        consensus=letters(codes(template.consensus)[j]),
        identity=float(np.mean(own == other)),
    )
    return with_estimates(hit, own, other)


def _rated(hit: Hit, query: Side, template: Side) -> Hit:
    """The hit with its probability of having the query's fold, and its E-value."""
    weights, (slope, offset) = calibration()
    probability = 0.5 + 0.5 * math.tanh(np.dot(weights, probability_features(hit, query, template)) / 2)
    probability *= min(len(hit.query_index) / min(_LEAST_FOLD, len(query.sequence)), 1) ** 2
    evalue = math.exp(min(offset - slope * hit_evidence(hit, query, template), 0))
    return replace(hit, probability=probability, evalue=evalue)


def hit_evidence(hit: Hit, query: Side, template: Side) -> float:
    """As `evidence`, for one placement."""
    return hit.score * math.log(2) - math.log(len(query.sequence) * len(template.sequence))


def probability_features(hit: Hit, query: Side, template: Side) -> list[float]:
    """What a hit's probability is a logistic function of."""
    own, other = query.vectors[hit.query_index], template.vectors[hit.template_start + hit.template_index]
    pairs = len(own)
    # Identities beyond chance speak for a family that the language model does not know.
    beyond_chance = min(max((hit.identity - 0.25) * pairs - 3, 0), 30) / 10
    # Two chains that it does not know look alike everywhere, and not along the alignment alone.
    contrast = float(np.einsum("ak,ak->", own, other) / pairs - own.mean(0) @ other.mean(0))
    found = math.asinh(hit_evidence(hit, query, template) / 4)
    return [1, found, beyond_chance, contrast, math.log(min(pairs, 150)), hit.reliability.mean()]


@cache
def calibration() -> tuple[list[float], list[float]]:
    """The weights of `probability_features`; and the slope and offset of ln P(an unrelated chain has more evidence)."""
    fitted = json.loads((encoding.FOLDER / CALIBRATION).read_text())
    return fitted["probability"], fitted["tail"]
