"""What the assessor is told about each residue of a built model.

None of it depends on the joint network's inner states, so one assessor serves every folder of networks. Each column is
of about unit size.
"""

import numpy as np

from hhmodel.assessment.agreement import Agreement
from hhmodel.chemistry import CA
from hhmodel.geometry.angles import backbone_torsions
from hhmodel.guide import Guide
from hhmodel.records import Placement
from hhmodel.restraints.confidence import Expectation, expected_lddt
from hhmodel.restraints.joint_inputs import nearest

_LOCAL = 6  # residues apart, up to which the joint network restrains every pair
_LONGEST = 400  # residues; longer gaps, groups and queries are all alike, and the training data has few


def assessor_inputs(
    xyz: np.ndarray,
    guide: Guide,
    pairs: np.ndarray,
    d: np.ndarray,
    expected: Expectation,
    agreed: Agreement,
    placement: Placement,
) -> dict[str, np.ndarray]:
    """The inputs for a model (L, 14, 3), given its pairs of residues within 15 Å and their CA distances."""
    evidence = guide.evidence
    length, unit = len(xyz), slice(evidence.unit)
    torsions = np.nan_to_num(backbone_torsions(xyz)[:, :2])
    columns = [
        *_pair_columns(guide, pairs, d, expected),
        *_template_columns(guide, agreed),
        *_cover_columns(np.asarray(evidence.aligned.any(0)), evidence.chain, placement),
        evidence.query_features[:, 20:],
        np.cos(torsions),
        np.sin(torsions),
        _torsion_likelihood(guide, torsions),
        guide.prediction.basin_weights.max(1),
    ]
    neighbours = nearest(pairs, d, length)[unit]
    apart = np.linalg.norm(xyz[neighbours, CA] - xyz[unit, CA, None], axis=2)
    # Neighbours in the chain are the convolutions' business.
    nearness = np.exp(-apart / 5) * (np.abs(neighbours - np.arange(len(neighbours))[:, None]) > 2)
    return {
        "features": np.column_stack(columns).astype(np.float32)[unit],
        "types": evidence.types[unit],
        "neighbours": evidence.source[neighbours],
        "nearness": nearness.astype(np.float32),
    }


def _size(count: np.ndarray) -> np.ndarray:
    return np.log1p(np.minimum(count, _LONGEST)) / 2 - 1


def _pair_columns(guide: Guide, pairs: np.ndarray, d: np.ndarray, expected: Expectation) -> list[np.ndarray]:
    """Near in the chain, far, and between chains: the pairs expected, their share that is right, and the model's."""
    chain, length = guide.evidence.chain, len(guide.evidence.chain)

    def kinds(pairs: np.ndarray) -> np.ndarray:
        return np.where(chain[pairs[:, 0]] == chain[pairs[:, 1]], pairs[:, 1] - pairs[:, 0] > _LOCAL, 2)

    scored, right = expected.sums(length)
    lddt = (right + 2) / (scored + 3)
    columns = [np.log(lddt / (1 - lddt)), 4 * lddt - 3, 4 * expected_lddt(guide.prediction)[0] - 3]
    foreseen, built = kinds(expected.pairs), kinds(pairs)
    for kind in range(3):
        scored, right = expected.sums(length, foreseen == kind)
        counts = (np.bincount(pairs[(built == kind) & (d < reach)].ravel(), minlength=length) for reach in (8, 15))
        columns += [_size(scored), scored / 30, 3 * right / (scored + 0.5), *map(_size, counts)]
    return columns


def _template_columns(guide: Guide, agreed: Agreement) -> list[np.ndarray]:
    """The templates' features and their agreement with the model, weighted by the joint network's trust."""
    evidence, trust = guide.evidence, guide.prediction.trust
    share = np.exp(trust - trust.max(0)) * (evidence.position >= 0)
    share /= share.sum(0) + 1e-3
    sure = evidence.reliability * evidence.probability[evidence.owner]
    doubt = np.nan_to_num((90 - evidence.plddt) / 20)
    weighted = (agreed.lddt, agreed.lddt**3, agreed.known, share, ~np.isnan(evidence.plddt), doubt)
    return [
        np.einsum("kl,klf->lf", share, evidence.template_features),
        *(2 * (share * each).sum(0) for each in weighted),
        2 * sure.max(0),
        2 * (sure * agreed.lddt).max(0),
        2 * (sure * agreed.lddt**2).sum(0) / (sure.sum(0) + 0.1),
        _size(evidence.aligned.sum(0)),
        _size(4 * (sure * agreed.lddt**2 * evidence.weights[evidence.owner]).sum(0)),
    ]


def _cover_columns(covered: np.ndarray, chain: np.ndarray, placement: Placement) -> list[np.ndarray]:
    """How far the nearest covered residues are, and how much of the chain and the query is placed with this one."""
    index = np.arange(len(chain))
    first, end = np.searchsorted(chain, chain), np.searchsorted(chain, chain, "right")
    before = np.maximum.accumulate(np.where(covered, index, -1))
    after = np.minimum.accumulate(np.where(covered, index, len(chain))[::-1])[::-1]
    has_before, has_after = before >= first, after < end
    away = np.minimum(np.where(has_before, index - before, _LONGEST), np.where(has_after, after - index, _LONGEST))
    gap = np.minimum(after, end) - np.maximum(before, first - 1) - 1
    frame = np.append(placement.frame, -1)[placement.group] + 1
    with_frame = np.bincount(frame)[frame] * (frame > 0)
    key = chain * (frame.max() + 1) + frame
    in_chain = np.bincount(key)[key] * (frame > 0)
    chain_cover = np.bincount(chain, covered)[chain] / (end - first)
    sizes = (away, gap.clip(0), end - first, in_chain, with_frame - in_chain, end - first - in_chain)
    several = np.full(len(chain), float(chain[0] != chain[-1]))
    return [*map(_size, sizes), has_before ^ has_after, 2 * chain_cover - 1, in_chain / (end - first), several]


def _torsion_likelihood(guide: Guide, torsions: np.ndarray) -> np.ndarray:
    prediction = guide.prediction
    sharpness = prediction.basin_sharpness
    fit = (sharpness * (np.cos(torsions[:, None] - prediction.basin_centres) - 1) + np.log(sharpness) / 2).sum(2)
    return np.log((prediction.basin_weights * np.exp(fit)).sum(1) + 0.01) / 3
