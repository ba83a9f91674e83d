"""Predict with the joint network."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hhmodel.restraints import joint_inputs, joint_pairs
from hhmodel.restraints.evidence import SLOTS, Evidence
from hhmodel.restraints.joint_pairs import Sketch
from hhmodel.restraints.runtime import run_network, thread_count
from hhmodel.restraints.terms import Mixtures

_BLOCK = 3072  # atom pairs at a time, so that their states fit the processor's cache
_TORSIONS = ("basin_logits", "basin_angles", "basin_sharpness", "cis_logit", "chi_logits")


@dataclass(frozen=True)
class Prediction:
    """What the joint network expects of the query's structure."""

    mixtures: Mixtures  # one term for each pair
    trust: np.ndarray  # (K, L) log weight of each template at each residue; compare only within one residue
    basin_weights: np.ndarray  # (L, B) shares of a mixture of von Mises densities over φ and ψ
    basin_centres: np.ndarray  # (L, B, 2) radians
    basin_sharpness: np.ndarray  # (L, B, 2) κ
    cis: np.ndarray  # (L,) probability that the peptide before the residue is cis
    chi: np.ndarray  # (L, 4, 3, 6) probability of each bin of each χ, given the well of the χ before (χ1: well 0)


def prepare(evidence: Evidence) -> tuple[Sketch, np.ndarray, np.ndarray]:
    """The sketched templates, each residue's neighbours, and the (A, 2) atom pairs that are worth restraining."""
    sketched = joint_pairs.sketch(evidence)
    pairs = joint_pairs.residue_pairs(sketched, evidence.chain)
    typical = joint_inputs.typical_distances(sketched, pairs, evidence.chain)
    atoms = [
        joint_pairs.backbone_pairs(pairs, typical, joint_inputs.has_cb(evidence.types)),
        joint_pairs.side_chain_pairs(evidence, sketched.prior),
    ]
    return sketched, joint_inputs.nearest(pairs, typical, len(evidence.types))[: evidence.unit], np.concatenate(atoms)


def predict(evidence: Evidence, networks: Path | None = None, atoms: np.ndarray | None = None) -> Prediction:
    """Mixtures for the network's own choice of pairs, or for those of (P, 2) atoms that some template aligns."""
    sketched, neighbours, own = prepare(evidence)
    if atoms is None:
        atoms, rows = own, np.arange(len(own))
    else:
        known = (~np.isnan(evidence.xyz[..., 0]) & evidence.aligned[..., None]).reshape(len(evidence.xyz), -1)
        apart = atoms[:, 0] // SLOTS != atoms[:, 1] // SLOTS
        both = known[:, atoms[:, 0]] & known[:, atoms[:, 1]] & evidence.together(*(atoms // SLOTS).T)
        rows = np.flatnonzero(both.any(0) & apart)
    inputs = joint_inputs.residue_inputs(evidence, sketched, neighbours)
    out = run_network(networks, "joint", **inputs)
    asked, mixtures = np.sort(atoms[rows], axis=1), np.empty((5, len(rows)), np.float32)
    order = np.argsort(asked[:, 0] // SLOTS, kind="stable")  # a block holds all atom pairs of its residue pairs

    def run_block(first: int) -> None:
        block = order[first : first + _BLOCK]
        pairs = joint_inputs.pair_inputs(evidence, sketched, asked[block])
        mixtures[:, block] = run_network(networks, "joint_pairs", **out, **pairs)["mixtures"].T

    with ThreadPoolExecutor(thread_count()) as pool:
        list((pool.map if thread_count() > 1 else map)(run_block, range(0, len(order), _BLOCK)))
    out = {name: value[evidence.source] for name, value in out.items() if name == "trust" or name in _TORSIONS}
    # A pair with a symmetric copy occurs twice, once from either end.
    power = np.where(asked[:, 1] // SLOTS < evidence.unit, 1, 0.5).astype(np.float32)
    return Prediction(
        mixtures=Mixtures(atoms, rows, power, *mixtures),
        trust=out["trust"].T + (sketched.prior == 0) * np.float32(joint_inputs.ABSENT),
        basin_weights=np.exp(out["basin_logits"]),
        basin_centres=np.arctan2(out["basin_angles"][..., 1], out["basin_angles"][..., 0]),
        basin_sharpness=out["basin_sharpness"],
        cis=1 / (1 + np.exp(-out["cis_logit"].astype(float))),
        chi=np.exp(out["chi_logits"]),
    )
