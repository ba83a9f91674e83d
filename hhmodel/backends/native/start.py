"""The starting backbone: at each residue the most trusted template, as long as the chain stays in one piece."""

import numpy as np

from hhmodel.chemistry import CA, CB, SLOTS
from hhmodel.geometry.superposition import superpose_templates
from hhmodel.restraints.compiled import kernel
from hhmodel.restraints.evidence import Evidence
from hhmodel.restraints.vectors import distance, point

# Costs beside -ln of a template's share: of changing template, of each Å of tear, and of a residue left to be grown
# One switch is cheap, a tear is not, and a template with under e⁻⁴ of the trust is worse than none.
SWITCH, SWITCH_PER_ANGSTROM, GAP = 1.0, 1.5, 4.0
_SMALLEST_DOMAIN = 15  # residues; a smaller piece that no superposition can place is grown from its restraints


def starting_backbone(evidence: Evidence, trust: np.ndarray, usable: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(L, 14, 3) backbone atoms, NaN where they must be grown; and the (L,) group of each residue, or -1.

    Groups share too few residues to be superposed, so each is in a frame of its own.
    """
    share = trust - trust.max(0)
    share -= np.log(np.exp(share).sum(0))
    # A template is fitted by the part of it that counts, so that a stray domain or a wrong stretch does not tilt it.
    covered = (evidence.position >= 0) & (usable | evidence.aligned.all(0) & usable.any())
    counted = np.exp(share) * covered
    backbones = np.where(covered[..., None, None], evidence.xyz[:, :, : CB + 1], np.nan).astype(float)
    groups = _superpose(backbones, evidence, counted)

    order = np.argsort(-counted.sum(1), kind="stable")
    backbones, cost = backbones[order], np.where(covered, -share, 1e3)[order].astype(float)
    path = _cheapest_path(np.ascontiguousarray(backbones[:, :, CA]), cost, evidence.chain)
    group = np.where(path >= 0, groups[evidence.owner[order[path], np.arange(len(path))]], -1)
    sizes = np.bincount(group + 1)
    for chain in np.unique(evidence.chain):
        own = (evidence.chain == chain) & (group >= 0)
        largest = sizes[group[own] + 1].max(initial=0)
        group[own & (sizes[group + 1] < min(_SMALLEST_DOMAIN, largest))] = -1
    xyz = np.full((len(path), SLOTS, 3), np.nan)
    kept = np.flatnonzero(group >= 0)
    xyz[kept, : CB + 1] = backbones[path[kept], kept]
    return xyz, group


def _superpose(backbones: np.ndarray, evidence: Evidence, counted: np.ndarray) -> np.ndarray:
    """Fit the templates in (K, L, 5, 3) on each other, in place, those that count most first; return their groups."""
    order = np.argsort([-counted[place].sum() for place in evidence.places], kind="stable")
    places = [evidence.places[k] for k in order]
    traces = np.full((len(order), len(evidence.types), 3), np.nan)
    for trace, (row, part) in zip(traces, places, strict=True):
        trace[part] = backbones[row, part, CA]
    rotations, shifts, groups = superpose_templates(traces)
    for place, rotation, shift in zip(places, rotations, shifts, strict=True):
        backbones[place] = (backbones[place].reshape(-1, 3) @ rotation.T + shift).reshape(-1, CB + 1, 3)
    return groups[np.argsort(order)]


@kernel
def _cheapest_path(ca: np.ndarray, cost: np.ndarray, chain: np.ndarray) -> np.ndarray:
    """Viterbi over the templates, with one more state for none. A switch costs what it tears the chain apart."""
    count, length = cost.shape
    totals, came_from = np.zeros((length + 1, count + 1)), np.zeros((length, count + 1), np.int64)
    for i in range(length):
        joined = i > 0 and chain[i] == chain[i - 1]
        for k in range(count + 1):
            totals[i + 1, k] = np.inf
            for before in range(count + 1):
                total = totals[i, before] + (GAP if k == count else cost[k, i])
                if joined and max(k, before) < count:
                    tear = abs(distance(point(ca[k], i), point(ca[before], i - 1)) - 3.8)
                    if k != before:
                        apart = distance(point(ca[k], i), point(ca[before], i))
                        tear = max(
                            tear, apart if apart < 99 else distance(point(ca[k], i - 1), point(ca[before], i - 1))
                        )
                        total += SWITCH
                    total += SWITCH_PER_ANGSTROM * (tear if tear < 5 else 5)
                elif joined and k != before:
                    total += SWITCH
                if total < totals[i + 1, k]:
                    totals[i + 1, k], came_from[i, k] = total, before
    path, k = np.empty(length, np.int64), 0
    for last in range(count + 1):
        k = last if totals[length, last] < totals[length, k] else k
    for i in range(length - 1, -1, -1):
        path[i], k = (-1 if k == count else k), came_from[i, k]
    return path
