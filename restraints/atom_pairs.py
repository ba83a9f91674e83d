"""The atom pairs of the published method: MODELLER's four kinds, and what each template says about them."""

from dataclasses import dataclass

import numpy as np

from hhmodel.restraints.evidence import CA, CB, SLOTS, Evidence, N, O
from hhmodel.restraints.joint_pairs import distinct
from hhmodel.restraints.neighbours import close_pairs

KINDS = ("ca_ca", "n_o", "sc_mc", "sc_sc")
CA_CA, N_O, SC_MC, SC_SC = range(4)
CUTOFF = np.array([15.0, 11.0, 5.5, 5.0])  # Å: a pair is restrained if one template has it this close
REACH = np.array([28.0, 19.0, 11.0, 10.0], np.float32)  # Å: a template that has it farther apart says nothing


@dataclass(frozen=True)
class Terms:
    """T combinations of an atom pair and a template that has both atoms."""

    pair: np.ndarray  # (T,) row of the atom pairs, never falling
    row: np.ndarray  # (T,) of the evidence
    template: np.ndarray  # (T,)
    kind: np.ndarray  # (T,) index into KINDS
    distance: np.ndarray  # (T,) float32 Å in the template
    reliability: np.ndarray  # (T,) float32 probability that both residues are rightly aligned: the paper's pp


def pair_kinds(atoms: np.ndarray) -> np.ndarray:
    """Index into KINDS of each pair (P, 2). CB is side chain; main-chain pairs other than CA-CA count as N-O."""
    a, b = (atoms % SLOTS).T
    side_chains = (a >= CB).astype(np.int64) + (b >= CB)
    return np.where((a == CA) & (b == CA), CA_CA, N_O + side_chains)


def aligned_atoms(evidence: Evidence) -> np.ndarray:
    """The templates' coordinates (K, 14 L, 3), NaN outside their alignments."""
    xyz = np.where(evidence.aligned[:, :, None, None], evidence.xyz, np.float32(np.nan))
    return xyz.reshape(len(xyz), -1, 3)


def choose_pairs(evidence: Evidence, cutoffs: np.ndarray = CUTOFF) -> np.ndarray:
    """Atom pairs (P, 2), sorted: SC-MC one or two residues apart, the other kinds at least two."""
    count = len(evidence.types) * SLOTS
    residue, slot = np.divmod(np.arange(count), SLOTS)
    place = residue + 3 * evidence.chain[residue]  # along the sequence; no two chains are neighbours
    keys = []
    aligned = aligned_atoms(evidence)
    for row, part in evidence.places:
        xyz = aligned[row]
        present = ~np.isnan(xyz[:, 0]) & (residue >= part.start) & (residue < part.stop)
        for kind, members in ((CA_CA, slot == CA), (N_O, (slot == N) | (slot == O)), (SC_SC, slot >= CB)):
            index = np.flatnonzero(members & present)
            a, b = index[close_pairs(xyz[index], cutoffs[kind]).T]
            wanted = place[b] - place[a] >= 2
            keys.append((a * count + b)[wanted & (slot[a] != slot[b]) if kind == N_O else wanted])
        side = np.flatnonzero((slot >= CB) & present)[:, None]
        main = side - slot[side] + (SLOTS * np.array([[-2], [-1], [1], [2]]) + np.arange(CB)).ravel()
        inside = main.clip(0, count - 1)
        near = (inside == main) & (abs(place[inside] - place[side]) <= 2)
        near &= _lengths(xyz[inside] - xyz[side]) < cutoffs[SC_MC]
        keys.append((np.minimum(side, main) * count + np.maximum(side, main))[near])
    return np.stack(np.divmod(distinct(np.concatenate(keys)), count), axis=1)


def pair_distances(xyz: np.ndarray, atoms: np.ndarray) -> np.ndarray:
    """Distances (..., P) of the pairs in flat coordinates (..., 14 L, 3)."""
    return _lengths(xyz.take(atoms[:, 0], axis=-2) - xyz.take(atoms[:, 1], axis=-2))


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(vectors[..., 0] ** 2 + vectors[..., 1] ** 2 + vectors[..., 2] ** 2)


def template_terms(evidence: Evidence, atoms: np.ndarray) -> Terms:
    """One term for each pair (P, 2) and each template that aligns both atoms and has them within REACH."""
    kinds = pair_kinds(atoms)
    distances = np.ascontiguousarray(pair_distances(aligned_atoms(evidence), atoms).T)
    together = np.transpose(evidence.together(*(atoms // SLOTS).T))
    flat = np.flatnonzero((distances < REACH[kinds, None]) & (distances > 0.5) & together)
    pair, row = np.divmod(flat, len(evidence.xyz))
    i, j = (row * len(evidence.types) + (column // SLOTS)[pair] for column in atoms.T)
    diagonal = (evidence.position - np.arange(len(evidence.types))).ravel()
    p_i, p_j = evidence.reliability.take(i), evidence.reliability.take(j)
    # Residues on one diagonal are right or wrong together.
    reliability = np.where(diagonal[i] == diagonal[j], np.minimum(p_i, p_j), p_i * p_j)
    return Terms(pair, row, evidence.owner.take(i), kinds[pair], distances.take(flat), reliability)
