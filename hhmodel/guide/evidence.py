"""From chosen templates to the arrays that networks and builders read."""

import numpy as np

from hhmodel.chemistry import CA, residue_types
from hhmodel.geometry.angles import backbone_torsions
from hhmodel.geometry.peptides import LONGEST_CA_STEP, with_backbone
from hhmodel.guide.equivalence import thread, with_cb
from hhmodel.guide.features import alignment_features, along_query, chain_features, hit_features, query_features
from hhmodel.records import Problem, Query, Template
from hhmodel.restraints.evidence import Evidence
from hhmodel.restraints.joint_pairs import LONGEST_TAIL

# Searches align locally and stop early; the template often goes on in step with the query.
LONGEST_EXTENSION = 30
MOST_OWN_ROWS = 32  # templates; the joint network was trained on no more, and its memory grows with their square


def extend_ends(template: Template, query: Query) -> np.ndarray:
    """Continue an alignment without gaps at both ends of each query chain, until either chain ends or breaks."""
    position, ca = template.position, template.chain.xyz[:, CA]
    extended, paired = position.copy(), np.zeros(len(position), bool)
    paired[template.hit.query_index] = True  # what the hit aligns and the template lacks was left out on purpose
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
                if not (0 <= i < len(position) and 0 <= j < len(ca) and free[j]) or paired[i]:
                    break
                if query.chain[i] != query.chain[end] or piece[j] != piece[anchor]:
                    break
                extended[i], free[j] = j, False
    return extended


def share_rows(position: np.ndarray, chain: np.ndarray) -> tuple[tuple[int, slice], ...]:
    """Each template's row and its part of it, given their (T, L) positions. The parts of a row make up all of it."""
    count, length = position.shape
    if count <= MOST_OWN_ROWS:
        return tuple((row, slice(0, length)) for row in range(count))
    rows: list[list[tuple[int, int, int]]] = []  # start, end and template
    for template, covered in enumerate(position >= 0):
        first, last = np.flatnonzero(covered)[[0, -1]] if covered.any() else (0, 0)
        start = int(max(first - LONGEST_TAIL, np.searchsorted(chain, chain[first])))
        end = int(min(last + 1 + LONGEST_TAIL, np.searchsorted(chain, chain[last], "right")))
        row = next((row for row in rows if all(end <= a or b <= start for a, b, _ in row)), None)
        if row is None:
            rows.append(row := [])
        row.append((start, end, template))
    places: dict[int, tuple[int, slice]] = {}
    for number, row in enumerate(map(sorted, rows)):
        edges = [0, *(start for start, _, _ in row[1:]), length]
        places |= {template: (number, slice(*edges[n : n + 2])) for n, (_, _, template) in enumerate(row)}
    return tuple(places[template] for template in range(count))


def gather_evidence(problem: Problem) -> Evidence:
    """The problem's templates laid along its query, with all that the networks are told about them."""
    query, templates = problem.query, problem.templates
    types = residue_types(query.sequence)
    position = np.array([extend_ends(t, query) for t in templates])
    if problem.withdrawn is not None:
        position[:, problem.withdrawn] = -1
    places = share_rows(position, query.chain)
    owner = np.empty((1 + max(row for row, _ in places), len(types)), np.int64)
    for template, place in enumerate(places):
        owner[place] = template
    position, aligned = (np.take_along_axis(each, owner, 0) for each in (position, problem.positions() >= 0))

    # All chains are joined, so that each step below is one array operation whatever their number.
    starts = np.r_[0, np.cumsum([len(t.chain.sequence) for t in templates])]
    joined = with_cb(np.concatenate([with_backbone(t.chain.xyz) for t in templates]))
    joined_types = residue_types("".join(t.chain.sequence for t in templates))
    joined_torsions = backbone_torsions(joined)
    covered = position >= 0
    rows = (position + starts[owner])[covered]

    def on_query(values: np.ndarray, absent: float) -> np.ndarray:
        spread = np.full(position.shape + values.shape[1:], absent, np.int64 if values.dtype == int else np.float32)
        spread[covered] = values
        return spread

    threaded, chi = thread(types[np.nonzero(covered)[1]], joined_types[rows], joined[rows])
    reliability = along_query(templates, owner, [t.hit.reliability for t in templates], np.float32(0)) * aligned
    template_types = on_query(joined_types[rows], 20)

    partner = np.full(len(joined), -1)
    partner[rows] = np.broadcast_to(types, position.shape)[covered]
    described, profile = query_features(query, problem.profile_hits or tuple(t.hit for t in templates))
    source = problem.symmetry.source if problem.symmetry else np.arange(len(types))
    described, profile = described[source], profile[source]
    plddt = np.concatenate([np.where(t.chain.predicted, t.chain.bfactor, np.nan) for t in templates])
    per_hit = np.array([hit_features(t, query.chain) for t in templates], np.float32)
    features = (
        on_query(chain_features(templates, starts, joined, joined_types, partner)[rows], 0),
        alignment_features(problem, owner, position, aligned, reliability, template_types, profile),
        per_hit[owner],
    )
    return Evidence(
        types=types,
        chain=query.chain,
        source=source,
        places=places,
        owner=owner,
        xyz=on_query(threaded, np.nan),
        position=position,
        aligned=aligned,
        reliability=reliability,
        plddt=on_query(plddt[rows], np.nan),
        similarity=np.array([t.hit.similarity for t in templates]),
        probability=np.nan_to_num([t.hit.probability for t in templates], nan=1.0),
        weights=problem.weights,
        template_types=template_types,
        torsions=on_query(joined_torsions[rows], np.nan),
        chi=on_query(chi, np.nan),
        query_features=described,
        template_features=np.concatenate(features, axis=2),
    )
