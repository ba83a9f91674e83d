"""Which atom pairs the joint network restrains, and their distances in every template."""

import math
from dataclasses import dataclass

import numpy as np

from hhmodel.restraints.compiled import kernel
from hhmodel.restraints.evidence import CA, CB, SLOTS, Evidence, N, O
from hhmodel.restraints.neighbours import close_pairs, grid_pairs
from hhmodel.restraints.vectors import add, distance, point, put, sub, times, unit

CA_CUTOFF, CB_CUTOFF, N_O_CUTOFF, SIDE_CHAIN_CUTOFF = 15.5, 11.5, 7.5, 5.5  # Å; the first three between CA atoms
_NEAR_IN_SEQUENCE = (1, 2, 3, 4, 5, 6)
# A few pairs at any distance hold the overall shape. Prime steps never line up with each other.
_FAR_IN_SEQUENCE = (13, 17, 23, 29, 37, 47, 61, 79, 101, 127, 163, 211)
_SURE_PLDDT = 90  # from here on, a predicted template's backbone is as good as a crystal's (Jumper et al. 2021)
_VOTERS = 3  # a residue's neighbours are those in its most trusted templates
_LONGEST_SKETCH, LONGEST_TAIL = 30, 10  # residues of a gap and of an overhang that get sketched coordinates


@dataclass(frozen=True)
class Sketch:
    """The templates with rough coordinates in their gaps, so that the network can say where a loop lies."""

    evidence: Evidence
    xyz: np.ndarray  # (K, L, 14, 3) float32
    by_atom: np.ndarray  # (14 L, 3, K) the same, laid out for distances
    prior: np.ndarray  # (K, L) float32 rough trust, before any network; 0 without coordinates
    diagonal: np.ndarray  # (L, K) place in the template less place in the query; NaN in a gap

    def squared_distances(self, atoms: np.ndarray) -> np.ndarray:
        """(P, K) Å² of each atom pair in each row; NaN unless one template has both atoms."""
        squared = squared_distances(self.by_atom, atoms)
        if (together := self.evidence.together(*(atoms // SLOTS).T)) is not True:
            squared[~np.transpose(together)] = np.nan
        return squared


def sketch(evidence: Evidence) -> Sketch:
    xyz = evidence.xyz.copy()
    for row, part in evidence.places:
        template = xyz[row, part]
        trace = template[:, CA].astype(np.float64)
        absent = np.isnan(trace[:, 0])
        _bridge(trace, evidence.chain[part])
        template[absent, : CB + 1] = trace[absent, None]
    overall = (
        np.sqrt(evidence.weights.clip(1e-3)) * (evidence.probability + 0.02) ** 2 * np.exp(3 * evidence.similarity)
    )
    local = (evidence.reliability + np.where(evidence.position >= 0, 0.15, 0.02)) ** 2
    local *= np.nan_to_num(evidence.plddt / _SURE_PLDDT, nan=1).clip(0.05, 1) ** 4
    prior = overall[evidence.owner] / overall.max() * local * ~np.isnan(xyz[:, :, CA, 0])
    by_atom = np.ascontiguousarray(xyz.reshape(len(xyz), -1, 3).transpose(1, 2, 0))
    diagonal = np.where(evidence.position >= 0, evidence.position - np.arange(len(evidence.types)), np.nan)
    return Sketch(evidence, xyz, by_atom, prior.astype(np.float32), np.ascontiguousarray(diagonal.T))


@kernel
def _bridge(ca: np.ndarray, chain: np.ndarray) -> None:
    """Fill each gap of a CA trace with an arc that bulges away from the centre, and each overhang with a ray."""
    centre, count = (0.0, 0.0, 0.0), 0
    for i in range(len(ca)):
        if not math.isnan(ca[i, 0]):
            centre, count = add(centre, point(ca, i), 1.0), count + 1
    centre = times(centre, 1 / max(count, 1))
    end = 0
    while end < len(ca):
        first = end
        while end < len(ca) and math.isnan(ca[end, 0]) and chain[end] == chain[first]:
            end += 1
        if end == first:
            end += 1
            continue
        has_left = first > 0 and chain[first - 1] == chain[first]
        has_right = end < len(ca) and chain[end] == chain[first]
        for i in range(first, end):
            if has_left and has_right and end - first <= _LONGEST_SKETCH:
                left, right, share = point(ca, first - 1), point(ca, end), (i - first + 1) / (end - first + 1)
                slack = max(2.6 * (end - first + 1) - distance(left, right), 0.0)
                on_line = add(left, sub(right, left), share)
                put(ca, i, add(on_line, unit(sub(on_line, centre)), 1.3 * math.sqrt(slack) * math.sin(math.pi * share)))
            elif has_left or has_right:
                anchor = first - 1 if has_left and (not has_right or i - first < end - i) else end
                if abs(i - anchor) <= LONGEST_TAIL:
                    outward = unit(sub(point(ca, anchor), centre))
                    put(ca, i, add(point(ca, anchor), outward, 2.5 * math.sqrt(abs(i - anchor))))


@kernel
def squared_distances(by_atom: np.ndarray, atoms: np.ndarray) -> np.ndarray:
    """(P, K) Å² of each atom pair in each template."""
    squared = np.zeros((len(atoms), by_atom.shape[2]), np.float32)
    for p in range(len(atoms)):
        a, b = atoms[p, 0], atoms[p, 1]
        for axis in range(3):
            for k in range(by_atom.shape[2]):
                step = by_atom[a, axis, k] - by_atom[b, axis, k]
                squared[p, k] += step * step
    return squared


@kernel
def _voted_keys(ca: np.ndarray, votes: np.ndarray, length: int) -> np.ndarray:
    pairs, count = grid_pairs(ca, CA_CUTOFF), 0
    keys = np.empty(len(pairs), np.int64)
    for p in range(len(pairs)):
        keys[count] = pairs[p, 0] * length + pairs[p, 1]
        count += votes[pairs[p, 0]] | votes[pairs[p, 1]]
    return keys[:count]


def distinct(keys: np.ndarray) -> np.ndarray:
    """np.unique, by sorting, which is many times faster for integers."""
    keys = np.sort(keys)
    return keys[np.diff(keys, prepend=-1) > 0]


def residue_pairs(sketched: Sketch, chain: np.ndarray) -> np.ndarray:
    """(P, 2) residues i < j, sorted."""
    prior, owner, length = sketched.prior, sketched.evidence.owner, len(chain)
    least = np.sort(prior, 0)[-min(_VOTERS, len(prior))]
    votes = prior >= np.maximum(least, 0.03 * prior.max(0) + 1e-12)
    keys = [
        _voted_keys(sketched.xyz[row, part, CA].astype(np.float64), votes[row, part], length)
        + part.start * (length + 1)
        for row, part in sketched.evidence.places
        if votes[row, part].any()
    ]
    for step in _NEAR_IN_SEQUENCE:
        keys.append(np.flatnonzero(chain[step:] == chain[:-step]) * (length + 1) + step)
    for step in _FAR_IN_SEQUENCE:
        together = owner[:, step:] == owner[:, :-step]
        keys.append(np.flatnonzero((prior[:, step:] * prior[:, :-step] * together).any(0)) * (length + 1) + step)
    pairs = np.stack(np.divmod(distinct(np.concatenate(keys)), length), 1)
    return pairs[: np.searchsorted(pairs[:, 0], sketched.evidence.unit)]  # pairs among copies repeat the unit's


def backbone_pairs(pairs: np.ndarray, typical: np.ndarray, has_cb: np.ndarray) -> np.ndarray:
    """(A, 2) CA-CA, CB-CB and N-O pairs, given each residue pair's typical CA distance."""
    apart = pairs[:, 1] - pairs[:, 0] > 1
    with_cb, near = (typical < CB_CUTOFF) & has_cb[pairs].all(1), apart & (typical < N_O_CUTOFF)
    kinds = ((apart, (CA, CA)), (with_cb, (CB, CB)), (near, (N, O)), (typical < N_O_CUTOFF, (O, O)), (near, (O, N)))
    return np.concatenate([SLOTS * pairs[chosen] + slots for chosen, slots in kinds])


def side_chain_pairs(evidence: Evidence, prior: np.ndarray) -> np.ndarray:
    """(A, 2) close pairs with an atom beyond CB, in the templates that lead somewhere."""
    lead = np.where(np.isnan(evidence.xyz[:, :, CB + 1, 0]), 0, prior)
    leads = (lead == lead.max(0)) & (lead > 0.05 * prior.max(0))
    total = SLOTS * lead.shape[1]
    keys = [np.zeros(0, np.int64)]
    least = 0.1 * min(leads.sum(), 200)  # residues at which a template must lead
    for row, part in evidence.places:
        if leads[row, part].sum() <= least:
            continue
        a, b = close_pairs(evidence.xyz[row, part].reshape(-1, 3), SIDE_CHAIN_CUTOFF).T + SLOTS * part.start
        keys.append((a * total + b)[((a % SLOTS > CB) | (b % SLOTS > CB)) & (a // SLOTS != b // SLOTS)])
    atoms = np.stack(np.divmod(distinct(np.concatenate(keys)), total), 1)
    return atoms[atoms[:, 0] < SLOTS * evidence.unit]
