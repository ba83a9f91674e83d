"""From chosen templates to the arrays that networks and builders read."""

import numpy as np

from hhmodel.chemistry import CA, residue_types
from hhmodel.geometry.angles import backbone_torsions
from hhmodel.geometry.peptides import LONGEST_CA_STEP, with_backbone
from hhmodel.records import Problem, Query
from hhmodel.restraints.evidence import Evidence
from hhmodel.templates.equivalence import thread, with_cb
from hhmodel.templates.features import alignment_features, chain_features, hit_features, query_features

# Searches align locally and stop early; the template often goes on in step with the query.
LONGEST_EXTENSION = 30


def extend_ends(position: np.ndarray, ca: np.ndarray, query: Query) -> np.ndarray:
    """Continue an alignment without gaps at both ends of each query chain, until either chain ends or breaks."""
    extended = position.copy()
    aligned = np.flatnonzero(position >= 0)
    if not len(aligned):
        return extended
    piece = np.r_[0, np.cumsum(np.square(ca[1:] - ca[:-1]).sum(1) > LONGEST_CA_STEP**2)]
    free = np.ones(len(ca), bool)
    free[position[aligned]] = False
    changes = np.flatnonzero(np.diff(query.chain[aligned]))
    for ends, direction in ((aligned[[0, *changes + 1]], -1), (aligned[[*changes, -1]], 1)):
        for end in ends.tolist():
            anchor = int(position[end])
            for step in range(direction, direction * (LONGEST_EXTENSION + 1), direction):
                i, j = end + step, anchor + step
                if not (0 <= i < len(position) and 0 <= j < len(ca) and free[j]):
                    break
                if query.chain[i] != query.chain[end] or piece[j] != piece[anchor]:
                    break
                extended[i], free[j] = j, False
    return extended


def gather_evidence(problem: Problem) -> Evidence:
    query, templates = problem.query, problem.templates
    types = residue_types(query.sequence)
    aligned = np.array([t.position >= 0 for t in templates])
    position = np.array([extend_ends(t.position, t.chain.xyz[:, CA], query) for t in templates])

    # All chains are joined, so that each step below is one array operation whatever their number.
    starts = np.r_[0, np.cumsum([len(t.chain.sequence) for t in templates])]
    joined = with_cb(np.concatenate([with_backbone(t.chain.xyz) for t in templates]))
    joined_types = residue_types("".join(t.chain.sequence for t in templates))
    joined_torsions = backbone_torsions(joined)
    covered = position >= 0
    rows = (position + starts[:-1, None])[covered]

    def on_query(values: np.ndarray, absent: float) -> np.ndarray:
        spread = np.full(position.shape + values.shape[1:], absent, np.int64 if values.dtype == int else np.float32)
        spread[covered] = values
        return spread

    threaded, chi = thread(types[np.nonzero(covered)[1]], joined_types[rows], joined[rows])
    reliability = np.zeros(position.shape, np.float32)
    for k, template in enumerate(templates):
        reliability[k, template.hit.query_index] = template.hit.reliability
    reliability *= aligned
    template_types = on_query(joined_types[rows], 20)

    partner = np.full(len(joined), -1)
    partner[rows] = np.broadcast_to(types, position.shape)[covered]
    described, profile = query_features(query, problem.profile_hits or tuple(t.hit for t in templates))
    per_hit = np.array([hit_features(t, len(types)) for t in templates], np.float32)
    features = (
        on_query(chain_features(templates, starts, joined, joined_types, partner)[rows], 0),
        alignment_features(problem, position, aligned, reliability, template_types, profile),
        np.broadcast_to(per_hit[:, None], (*position.shape, per_hit.shape[1])),
    )
    return Evidence(
        types=types,
        chain=query.chain,
        xyz=on_query(threaded, np.nan),
        position=position,
        aligned=aligned,
        reliability=reliability,
        similarity=np.array([t.hit.similarity for t in templates]),
        probability=np.nan_to_num([t.hit.probability for t in templates], nan=1.0),
        weights=problem.weights,
        template_types=template_types,
        torsions=on_query(joined_torsions[rows], np.nan),
        chi=on_query(chi, np.nan),
        query_features=described,
        template_features=np.concatenate(features, axis=2),
    )
