"""Training cases for the joint network: a problem's inputs, with the right answers."""

from functools import partial

import numpy as np

from hhmodel.chemistry import CA, SLOTS
from hhmodel.geometry.angles import backbone_torsions
from hhmodel.guide.equivalence import own_slots
from hhmodel.guide.evidence import gather_evidence
from hhmodel.records import Problem
from hhmodel.restraints import joint_inputs
from hhmodel.restraints.joint import prepare
from hhmodel.restraints.joint_pairs import squared_distances

Case = tuple[dict[str, np.ndarray], dict[str, np.ndarray]]  # inputs and answers
PAIRS_PER_RESIDUE = 5  # residue pairs that one case keeps: the trunk is the larger cost, and neighbours say the same


def make_case(problem: Problem, native: np.ndarray, rng: np.random.Generator) -> Case:
    evidence = gather_evidence(problem)
    sketched, neighbours, atoms = prepare(evidence)
    native, chi = own_slots(problem.query.sequence, native)
    flat, length = native.reshape(-1, 3), len(native)

    keys = atoms[:, 0] // SLOTS * length + atoms[:, 1] // SLOTS
    share = PAIRS_PER_RESIDUE * length / (1 + (atoms % SLOTS == CA).all(1).sum())
    atoms = atoms[rng.random(9973)[keys % 9973] < share]  # all atom pairs of a residue pair, or none
    true = np.linalg.norm(flat[atoms[:, 0]] - flat[atoms[:, 1]], axis=1)
    atoms, true = atoms[true > 1], true[true > 1]

    own = joint_inputs.neighbour_distances(partial(squared_distances, flat[..., None].copy()), neighbours)
    theirs = joint_inputs.neighbour_distances(sketched.squared_distances, neighbours)
    error = joint_inputs.disagreement(theirs, own)[..., 0].transpose(0, 2, 1)
    known = (sketched.prior.T > 0) & ~np.isnan(native[:, CA, :1])
    answers = {
        "log_distance": np.log(true),
        "error": np.where(known[..., None], error, np.float32("nan")),
        "torsions": backbone_torsions(native).astype(np.float32),
        "chi_bins": joint_inputs.chi_bins(chi, evidence.types),
    }
    inputs = joint_inputs.residue_inputs(evidence, sketched, neighbours)
    return inputs | joint_inputs.pair_inputs(evidence, sketched, atoms), answers
