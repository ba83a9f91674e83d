"""What the joint network is told about the query, each hit and each template residue.

Stored networks depend on the meaning and order of these columns: a change needs a new network format version.
Every feature is about unit size, and 0 where the input does not have it.
"""

import math
from collections.abc import Sequence

import numpy as np

from hhmodel.chemistry import AMINO_ACIDS, CA, CB, N, O, residue_types
from hhmodel.records import Hit, Problem, Query, Template
from hhmodel.restraints.compiled import kernel
from hhmodel.restraints.neighbours import grid_pairs
from hhmodel.restraints.vectors import distance, dot, point, sub

# Kyte & Doolittle (1982) hydropathy and Zamyatnin (1972) volumes, in the order of AMINO_ACIDS; last: no residue
_TENTHS = (18, 25, -35, -35, 28, -4, -32, 45, -39, 38, 19, -35, -16, -35, -45, -8, -7, 42, -9, -13, 0)
_CUBIC = (89, 109, 111, 138, 190, 60, 153, 167, 169, 167, 163, 114, 113, 144, 173, 89, 116, 140, 228, 194, 140)
_HYDROPATHY, _VOLUME = np.array(_TENTHS) / 30, np.array(_CUBIC) / 40
_UNLIKENESS = np.hypot(_HYDROPATHY[:, None] - _HYDROPATHY, _VOLUME[:, None] - _VOLUME).astype(np.float32) / 2
_PROFILE_HITS = 200
_SHELL = 10.0  # Å between CB atoms of spatial neighbours


def _letters(text: str, length: int) -> np.ndarray:
    return np.frombuffer(text.ljust(length).encode("ascii", "replace"), np.uint8)


def _byte_table(values: dict[str, float], other: float) -> np.ndarray:
    return np.array([values.get(chr(byte), other) for byte in range(256)])


_CONSENSUS_TYPE = _byte_table({a: t for t, letter in enumerate(AMINO_ACIDS) for a in letter + letter.lower()}, 20)
_CONSERVATION = _byte_table(dict.fromkeys(AMINO_ACIDS, 1) | dict.fromkeys(AMINO_ACIDS.lower(), 0.4) | {" ": 0}, -0.3)
_COLUMN_SCORE = _byte_table({"=": -1.5, "-": -1, ".": -0.3, "+": 0.5, "|": 1.5}, 0)


def query_features(query: Query, hits: tuple[Hit, ...]) -> tuple[np.ndarray, np.ndarray]:
    """(L, Q) features, and the (L, 21) amino-acid profile that the hits' sequences make."""
    types, length = residue_types(query.sequence), len(query.sequence)
    counts, gaps = np.zeros((length, 21)), np.zeros((length, 2))
    counts[np.arange(length), types] = 1
    for hit in hits[:_PROFILE_HITS]:
        # Improbable hits say nothing, and near copies of the query nothing new.
        weight = (1 if math.isnan(hit.probability) else hit.probability**2) * min(1, 2.1 - 2 * hit.identity)
        if weight > 0.02:
            counts[hit.query_index, residue_types(hit.template_sequence)[hit.template_index]] += weight
            for column, index in enumerate((hit.query_index, hit.template_index)):
                gaps[hit.query_index[:-1][index[1:] - index[:-1] > 1], column] += weight
    depth = counts.sum(1, keepdims=True)
    profile = counts / depth
    consensus, ss = _letters(query.consensus, length), _letters(query.ss_pred, length)
    index = np.arange(length)
    from_ends = np.c_[
        index - np.searchsorted(query.chain, query.chain),
        np.searchsorted(query.chain, query.chain, "right") - 1 - index,
    ]
    columns = [
        2 * profile[:, :20],
        np.log(depth) / 2,
        -(profile * np.log(profile + 1e-9)).sum(1),
        profile @ _HYDROPATHY,
        profile @ _VOLUME - 3.5,
        3 * gaps / depth,
        _CONSERVATION[consensus],
        _CONSENSUS_TYPE[consensus] == types,
        _HYDROPATHY[_CONSENSUS_TYPE[consensus]],
        *((ss == ord(state)) + 0.5 * (ss == ord(state.lower())) for state in "HEC"),
        np.exp(-from_ends / 2),
        np.exp(-from_ends / 12),
    ]
    return np.column_stack(columns).astype(np.float32), profile


def hit_features(template: Template, query_chain: np.ndarray) -> list[float]:
    """A template's scores. One that covers several of the query's chains is described by its mean over them."""
    hit, chain = template.hit, template.chain
    sizes = np.bincount(query_chain)[np.unique(query_chain[hit.query_index])]
    columns, chains = max(len(hit.query_index), 1), max(len(sizes), 1)
    optional = [
        hit.probability,
        math.log(1.001 - min(hit.probability, 1)) / 4,
        math.log1p(max(hit.score, 0) / chains) / 3,
        hit.score / columns,
        hit.ss_score / columns * 8,
        min(chain.resolution, 5) - 2,
    ]
    return [
        *(0 if math.isnan(value) else value for value in optional),
        math.isnan(hit.score),
        math.isnan(chain.resolution),
        hit.has_posteriors,
        3 * hit.identity - 1,
        2 * hit.similarity - 1,
        math.log(columns / chains / 150),
        columns / max(sizes.sum(), 1),
        columns / len(chain.sequence),
        3 * float(hit.reliability.sum()) / columns - 2,
    ]


def along_query(
    templates: Sequence[Template], owner: np.ndarray, values: Sequence[np.ndarray], blank: np.generic
) -> np.ndarray:
    """(K, L) the value of each aligned pair, given each template's (A,) values and the (K, L) owner of each place."""
    spread = np.full((len(templates), owner.shape[1]), blank)
    for row, template, own in zip(spread, templates, values, strict=True):
        row[template.hit.query_index] = own
    return np.take_along_axis(spread, owner, 0)


def alignment_features(
    problem: Problem,
    owner: np.ndarray,
    position: np.ndarray,
    aligned: np.ndarray,
    reliability: np.ndarray,
    template_types: np.ndarray,
    profile: np.ndarray,
) -> np.ndarray:
    """(K, L, ·) features of each aligned pair and of the gaps around it."""
    types, index = residue_types(problem.query.sequence), np.arange(position.shape[1])
    hits, blank = [template.hit for template in problem.templates], np.uint8(ord(" "))
    match = along_query(problem.templates, owner, [_letters(h.match, len(h.query_index)) for h in hits], blank)
    consensus = along_query(problem.templates, owner, [_letters(h.consensus, len(h.query_index)) for h in hits], blank)
    covered = position >= 0
    # How many template residues are skipped after each query residue, and how far each is from the next gap
    skipped = np.zeros(position.shape)
    following = covered[:, 1:] & covered[:, :-1] & (owner[:, 1:] == owner[:, :-1])
    skipped[:, :-1] = np.log(np.where(following, np.maximum(np.diff(position), 1), 1))
    gap_before = np.maximum.accumulate(np.where(~covered | (np.roll(skipped, 1, 1) > 0), index, -1), 1)
    gap_after = np.minimum.accumulate(np.where(~covered | (skipped > 0), index, len(index))[:, ::-1], 1)[:, ::-1]
    aligned_before = np.maximum.accumulate(np.where(aligned, index, -99), 1)
    aligned_after = np.minimum.accumulate(np.where(aligned, index, len(index) + 99)[:, ::-1], 1)[:, ::-1]
    consensus_type = _CONSENSUS_TYPE[consensus]
    columns = [
        aligned,
        covered,
        reliability,
        -np.log(1.03 - reliability) / 2,
        template_types == types,
        _UNLIKENESS[types, template_types] * covered,
        np.sqrt(profile[index, template_types]),
        _COLUMN_SCORE[match],
        _CONSERVATION[consensus],
        consensus_type == types,
        _UNLIKENESS[types, consensus_type] * (consensus_type < 20),
        skipped,
        np.exp((gap_before - index) / 5),
        np.exp((index - gap_after) / 5),
        np.log1p(np.minimum(index - aligned_before, 40)) / 2,
        np.log1p(np.minimum(aligned_after - index, 40)) / 2,
    ]
    return np.array(columns, np.float32).transpose(1, 2, 0)


def _mobility(template: Template) -> np.ndarray:
    """B-factors as z-scores. Low pLDDT means what high B does, on a scale that is the same for every model."""
    b = np.nan_to_num(template.chain.bfactor)
    if template.chain.predicted:
        return np.clip((88 - b) / 10, -1, 4)
    return np.clip((b - b.mean()) / (b.std() + 1), -2, 4)


def chain_features(
    templates: tuple[Template, ...], starts: np.ndarray, xyz: np.ndarray, types: np.ndarray, partner: np.ndarray
) -> np.ndarray:
    """(n, ·) features of the joined template chains; partner is the query's type at each residue, or -1."""
    matched = partner >= 0
    shared = np.c_[
        matched,
        partner == types,
        _UNLIKENESS[partner, types] * matched,
        (_VOLUME[partner] - _VOLUME[types]) * matched,
        _HYDROPATHY[partner] * matched,
    ]
    backbone = xyz[:, : CB + 1].astype(np.float64)
    from_end = np.concatenate([np.minimum(np.arange(n), np.arange(n)[::-1]) for n in np.diff(starts)])
    return np.c_[
        _surroundings(backbone, starts, shared),
        np.concatenate([_mobility(template) for template in templates]),
        np.exp(-from_end / 3),
        np.isnan(xyz[:, N, 0]),
    ]


@kernel
def _surroundings(backbone: np.ndarray, starts: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """Per residue: burial, burial on the side chain's side, hydrogen bonds of N and O, and neighbours' `shared`."""
    found = np.zeros((len(backbone), 4 + shared.shape[1]))
    for chain in range(len(starts) - 1):
        first = starts[chain]
        centres = np.empty((starts[chain + 1] - first, 3))
        for i in range(len(centres)):
            for axis in range(3):
                centres[i, axis] = backbone[first + i, CA if math.isnan(backbone[first + i, CB, 0]) else CB, axis]
        pairs = grid_pairs(centres, _SHELL)
        flat = backbone.reshape(-1, 3)
        for p in range(2 * len(pairs)):
            a, b = pairs[p // 2, p % 2], pairs[p // 2, 1 - p % 2]
            i, j = first + a, first + b
            step = sub(point(centres, b), point(centres, a))
            nearness = 1 - dot(step, step) / _SHELL**2
            found[i, 0] += nearness / 6
            if dot(step, sub(point(centres, a), point(flat, 5 * i + CA))) > 0:
                found[i, 1] += nearness / 2
            if abs(i - j) > 2 and distance(point(flat, 5 * i + N), point(flat, 5 * j + O)) < 3.4:
                found[i, 2] = found[j, 3] = 1
            for column in range(shared.shape[1]):
                found[i, 4 + column] += nearness * shared[j, column]
    for i in range(len(found)):
        for column in range(4, found.shape[1]):
            found[i, column] /= 3 * found[i, 0] + 0.3
    return found
