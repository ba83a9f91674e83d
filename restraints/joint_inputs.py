"""The joint network's inputs, for training and for prediction alike.

Stored networks depend on their meaning and order: inputs may be added, under a new format version, but not changed.
"""

import math
from collections.abc import Callable

import numpy as np

from hhmodel.restraints.compiled import inner, inner_sum, kernel
from hhmodel.restraints.evidence import CA, CB, HALF_TURN, SLOTS, C, Evidence, N, O
from hhmodel.restraints.joint_pairs import Sketch, distinct
from hhmodel.restraints.vectors import Vector, cross, distance, dot, point, sub, unit

NEIGHBOURS = 20
CHI_BINS = 6  # per turn, or per half turn of a symmetric group
ABSENT = -30.0  # added to the attention logit of a template that lacks the atoms
_GLYCINE = 5
_ROLES = np.array([1, 0, 1, 1, 2, *[3] * 9])  # of each slot: CA, peptide, CB or side chain
_OTHER_CHAIN = 200  # the separation in sequence that stands for it


def has_cb(types: np.ndarray) -> np.ndarray:
    return types != _GLYCINE


def chi_bins(chi: np.ndarray, types: np.ndarray) -> np.ndarray:
    """Bin of each (..., L, 4) χ, or -1. Two bins make one well of a χ about a single bond."""
    turns = chi * np.where(HALF_TURN[types], 1 / np.pi, 0.5 / np.pi).astype(np.float32)
    return np.where(np.isnan(chi), -1, np.nan_to_num(turns * CHI_BINS + CHI_BINS).astype(np.int64) % CHI_BINS)


def _separation(pairs: np.ndarray, chain: np.ndarray) -> np.ndarray:
    i, j = pairs[..., 0], pairs[..., 1]
    return np.where(chain[i] == chain[j], np.minimum(np.abs(j - i), _OTHER_CHAIN), _OTHER_CHAIN)


def _log_distances(sketched: Sketch, atoms: np.ndarray, chain: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(P, K) ln d, with a random coil's where the template lacks an atom, and the logit that says so."""
    squared = sketched.squared_distances(atoms)
    absent = np.isnan(squared)
    coil = (3.8**2 * np.maximum(_separation(atoms // SLOTS, chain), 1) ** 1.2).astype(np.float32)
    return 0.5 * np.log(np.maximum(np.where(absent, coil[:, None], squared), 4)), absent * np.float32(ABSENT)


def typical_distances(sketched: Sketch, pairs: np.ndarray, chain: np.ndarray) -> np.ndarray:
    """(P,) CA distance of each residue pair, averaged over the templates by their rough trust."""
    logs, absent = _log_distances(sketched, SLOTS * pairs + CA, chain)
    prior = np.ascontiguousarray(sketched.prior.T)
    weight = prior[pairs[:, 0]] * prior[pairs[:, 1]] * (absent == 0) + np.float32(1e-18)
    return np.exp(np.einsum("pk,pk->p", weight, logs) / np.einsum("pk->p", weight))


@kernel
def nearest(pairs: np.ndarray, distances: np.ndarray, length: int) -> np.ndarray:
    """(L, NEIGHBOURS) each residue's closest partners, padded with itself."""
    found, away = np.empty((length, NEIGHBOURS), np.int64), np.full((length, NEIGHBOURS), 1e9)
    for i in range(length):
        found[i] = i
    for p in range(2 * len(pairs)):
        i, j, d = pairs[p // 2, p % 2], pairs[p // 2, 1 - p % 2], distances[p // 2]
        if d < away[i, -1]:
            slot = NEIGHBOURS - 1
            while slot > 0 and away[i, slot - 1] > d:
                found[i, slot], away[i, slot] = found[i, slot - 1], away[i, slot - 1]
                slot -= 1
            found[i, slot], away[i, slot] = j, d
    return found


@inner_sum
def _differences(a: np.ndarray, b: np.ndarray) -> tuple[np.float32, np.float32, np.float32]:
    one, zero = np.float32(1), np.float32(0)
    fine = middle = coarse = shared = np.float32(0.1)
    for m in range(len(a)):
        known = one if min(a[m], b[m]) > zero else zero
        off = abs(a[m] - b[m]) * known
        fine += min(off * np.float32(1 / 0.7), one)
        middle += min(off * np.float32(1 / 2), one)
        coarse += min(off * np.float32(1 / 6), one)
        shared += known
    return fine / shared, middle / shared, coarse / shared


@kernel
def disagreement(distances: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(L, 3, K, K') how far two structures differ around each residue, on scales of 0.7, 2 and 6 Å.

    Both arguments are (L, structures, NEIGHBOURS) distances to the neighbours, negative where unknown.
    """
    length, count, _ = distances.shape
    found = np.empty((length, 3, count, others.shape[1]), np.float32)
    for i in range(length):
        for k in range(count):
            for other in range(others.shape[1]):
                for scale, share in enumerate(_differences(distances[i, k], others[i, other])):
                    found[i, scale, k, other] = share
    return found


def neighbour_distances(squared_distances: Callable[[np.ndarray], np.ndarray], neighbours: np.ndarray) -> np.ndarray:
    """(L, K, NEIGHBOURS) CA distances, as `disagreement` takes them."""
    atoms = SLOTS * np.stack([np.arange(neighbours.size) // NEIGHBOURS, neighbours.ravel()], 1) + CA
    distances = np.fmax(np.sqrt(squared_distances(atoms)), -1)
    return np.ascontiguousarray(distances.reshape(*neighbours.shape, -1).transpose(0, 2, 1))


@inner
def _frame(atoms: np.ndarray, residue: int) -> tuple[Vector, Vector, Vector]:
    """A residue's own axes. They are NaN without N and C, and zero on a sketched residue."""
    origin = point(atoms, SLOTS * residue + CA)
    x = unit(sub(point(atoms, SLOTS * residue + C), origin))
    z = unit(cross(x, sub(point(atoms, SLOTS * residue + N), origin)))
    return x, cross(z, x), z


@kernel
def _directions(xyz: np.ndarray, owner: np.ndarray, weight: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """(P, 6) the way to the other residue in each one's own frame, in the template most trusted for both."""
    found = np.zeros((len(pairs), 6), np.float32)
    for p in range(len(pairs)):
        best, most = 0, -1.0
        for k in range(len(xyz)):
            both = weight[k, pairs[p, 0]] * weight[k, pairs[p, 1]]
            if both > most and owner[k, pairs[p, 0]] == owner[k, pairs[p, 1]]:
                best, most = k, both
        for end in range(2 if most >= 0 else 0):
            i, j = pairs[p, end], pairs[p, 1 - end]
            way = unit(sub(point(xyz[best], SLOTS * j + CA), point(xyz[best], SLOTS * i + CA)))
            for axis, along in enumerate(_frame(xyz[best], i)):
                found[p, 3 * end + axis] = 0 if math.isnan(dot(way, along)) else dot(way, along)
    return found


@kernel
def _edge_geometry(xyz: np.ndarray, owner: np.ndarray, weight: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """(L, NEIGHBOURS, 16) each neighbour as seen from the residue's own frame, averaged over the templates."""
    edges = np.zeros((len(neighbours), NEIGHBOURS, 16), np.float32)
    for i in range(len(neighbours)):
        best = 0.0
        for k in range(len(xyz)):
            best = max(best, weight[k, i])
        for k in range(len(xyz)):
            atoms = xyz[k]
            origin, (x, y, z) = point(atoms, SLOTS * i + CA), _frame(atoms, i)
            if math.isnan(z[0]) or weight[k, i] <= 0.05 * best:
                continue
            for m in range(NEIGHBOURS):
                j = SLOTS * neighbours[i, m]
                ca, oxygen, share = point(atoms, j + CA), point(atoms, j + O), weight[k, i] * weight[k, j // SLOTS]
                donated = distance(point(atoms, SLOTS * i + N), oxygen)
                accepted = distance(point(atoms, SLOTS * i + O), point(atoms, j + N))
                if share == 0 or owner[k, i] != owner[k, j // SLOTS] or math.isnan(donated + accepted):
                    continue
                side = ca if math.isnan(atoms[j + CB, 0]) else point(atoms, j + CB)
                for n, v in enumerate((sub(side, origin), sub(side, ca), sub(oxygen, ca))):
                    scale = share * (0.2 if n == 0 else 0.6)
                    edges[i, m, 3 * n] += scale * dot(v, x)
                    edges[i, m, 3 * n + 1] += scale * dot(v, y)
                    edges[i, m, 3 * n + 2] += scale * dot(v, z)
                edges[i, m, 9] += share * max(0.0, min(1.5, 4.5 - donated))
                edges[i, m, 10] += share * max(0.0, min(1.5, 4.5 - accepted))
                reach = distance(side, origin)
                for n in range(4):
                    edges[i, m, 11 + n] += share * max(0.0, 1 - abs(reach - 4 - 2 * n) / 2)
                edges[i, m, 15] += share
        for m in range(NEIGHBOURS):
            scale = 1 / (edges[i, m, 15] + 1e-30)
            for n in range(16):
                edges[i, m, n] *= scale
    return edges


def residue_inputs(evidence: Evidence, sketched: Sketch, neighbours: np.ndarray) -> dict[str, np.ndarray]:
    """Inputs for the n residues whose neighbours (n, NEIGHBOURS) are given: all, or a symmetric assembly's unit."""
    count, unit = len(evidence.position), slice(len(neighbours))
    torsions, prior, plddt = evidence.torsions[:, unit], sketched.prior[:, unit], evidence.plddt[:, unit].T
    angles = np.nan_to_num(np.stack([np.cos(torsions[..., :2]), np.sin(torsions[..., :2])], -1)).reshape(count, -1, 4)
    bins = chi_bins(evidence.chi[:, unit], evidence.types[unit])[..., None] == np.arange(CHI_BINS)
    weights = evidence.weights[evidence.owner[:, unit]]
    own = np.stack([np.abs(torsions[..., 2]) < 1, weights, np.log(prior + 1e-6) / 5, prior / (prior.sum(0) + 1e-9)], -1)
    # The network copies from the first columns: φ and ψ, the χ bins, then cis.
    columns = (angles, bins.reshape(*prior.shape, -1), own, evidence.template_features[:, unit])
    distances = neighbour_distances(sketched.squared_distances, neighbours)
    rows = np.broadcast_to(np.arange(len(neighbours))[:, None], neighbours.shape)
    separation = _separation(np.stack([rows, neighbours], -1), evidence.chain)
    flat, trusted = evidence.xyz.reshape(count, -1, 3), sketched.prior * (evidence.position >= 0)
    doubt = [~np.isnan(plddt), (90 - plddt) / 15, np.log((103 - plddt.clip(0, 100)) / 13)]
    return {
        "types": evidence.types[unit],
        "query": evidence.query_features[unit],
        "template_types": np.ascontiguousarray(evidence.template_types[:, unit].T),
        "templates": np.concatenate([column.transpose(1, 0, 2) for column in columns], 2, dtype=np.float32),
        "absent": np.ascontiguousarray((prior.T == 0) * np.float32(ABSENT)),
        "disagreement": disagreement(distances, distances),
        "neighbours": evidence.source[neighbours],
        "offsets": 8 + np.sign(neighbours - rows) * np.minimum(separation, 8),
        "edges": _edge_geometry(flat, evidence.owner, trusted, neighbours),
        # Since format 2
        "predicted": np.nan_to_num(np.stack(doubt, -1, dtype=np.float32)),
        "edge_across": (evidence.chain[neighbours] != evidence.chain[rows])[..., None].astype(np.float32),
    }


def pair_inputs(evidence: Evidence, sketched: Sketch, atoms: np.ndarray) -> dict[str, np.ndarray]:
    """Inputs for (A, 2) atom pairs, each with its lower index first, and for the residue pairs that they lie in."""
    length, residues = len(evidence.types), atoms // SLOTS
    keys = residues[:, 0] * length + residues[:, 1]
    pair_keys = distinct(keys)
    pairs = np.stack(np.divmod(pair_keys, length), 1)
    pair_logs, pair_absent = _log_distances(sketched, SLOTS * pairs + CA, evidence.chain)
    atom_logs, atom_absent = _log_distances(sketched, atoms, evidence.chain)
    slots = atoms % SLOTS
    return {
        "pairs": evidence.source[pairs],
        "separation": np.searchsorted(
            [2, 3, 4, 5, 6, 7, 9, 12, 17, 25, 50], _separation(pairs, evidence.chain), "right"
        ),
        "directions": _directions(
            sketched.xyz.reshape(len(sketched.xyz), -1, 3), evidence.owner, sketched.prior, pairs
        ),
        "pair_logs": pair_logs,
        "pair_absent": pair_absent,
        "same_diagonal": (sketched.diagonal[pairs[:, 0]] == sketched.diagonal[pairs[:, 1]]).astype(np.float32),
        "atom_pair": np.searchsorted(pair_keys, keys),
        "atom_kinds": SLOTS * evidence.types[residues] + slots,
        "atom_roles": 4 * evidence.source[residues] + _ROLES[slots],
        "atom_logs": atom_logs,
        "atom_absent": atom_absent,
        # Since format 2
        "across": (evidence.chain[pairs[:, :1]] != evidence.chain[pairs[:, 1:]]).astype(np.float32),
    }
