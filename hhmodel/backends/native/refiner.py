"""A second look at the built atoms: a graph network says where each residue should be, and how its side chain turns.

The joint network sees only templates. The refiner sees the model, with its packing and its hydrogen bonds, and moves it
in several rounds. training/refiner_network.py defines it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hhmodel.backends.native.scene import HINTS, Scene, advance, describe, make_scene, set_up
from hhmodel.chemistry import O
from hhmodel.data import DATA
from hhmodel.guide import Guide
from hhmodel.restraints.confidence import expected_lddt
from hhmodel.restraints.runtime import run_network

FOLDER = DATA / "builder"
ROUNDS, STATE, CONTEXT = 6, 128, 79


class Hints(NamedTuple):
    """What the joint network made of each residue's templates. All zero where it was not asked."""

    facts: np.ndarray  # (L, 22) float32
    chi_prior: np.ndarray  # (L, 4, 3, 6) float32 ln of Prediction.chi
    context: np.ndarray  # (L, 79) float32 the query's features, and the templates' as far as they are trusted

    @property
    def firmness(self) -> np.ndarray:
        """(L,) the expected lDDT, back from the scale that it has among the facts."""
        return (self.facts[:, 1] + 2) / 3


def no_hints(count: int) -> Hints:
    """For residues that no template speaks of."""
    return Hints(*(np.zeros((count, *shape), np.float32) for shape in ((HINTS,), (4, 3, 6), (CONTEXT,))))


def hints_from(guide: Guide, ca: np.ndarray) -> Hints:
    """The hints for a draft with this trace (L, 3)."""
    evidence, prediction = guide.evidence, guide.prediction
    (expected, partners), (realised, _) = expected_lddt(prediction), expected_lddt(prediction, ca)
    share = np.exp(prediction.trust - prediction.trust.max(0))
    share /= share.sum(0)
    same, has_chi = evidence.template_types == evidence.types, ~np.isnan(evidence.chi[..., 0])
    support = [
        (share * each).sum(0)
        for each in (evidence.aligned, evidence.position >= 0, same, has_chi, evidence.reliability)
    ]
    weights, centres = prediction.basin_weights[..., None], prediction.basin_centres
    columns = [
        *(np.ones(len(ca)), 3 * expected - 2, partners / 40, 8 * (realised - expected), *support, prediction.cis),
        *((weights * np.cos(centres)).sum(1), (weights * np.sin(centres)).sum(1), prediction.basin_weights),
        (weights * np.log(prediction.basin_sharpness)).sum((1, 2)) / 2 - 3,
    ]
    context = np.c_[evidence.query_features, np.einsum("kl,klf->lf", share, evidence.template_features)]
    return Hints(
        *(each.astype(np.float32) for each in (np.column_stack(columns), np.log(prediction.chi + 1e-4), context))
    )


def draft_scene(xyz: np.ndarray, types: np.ndarray, chain: np.ndarray, hints: Hints, drafted: np.ndarray) -> Scene:
    """The scene of a model (L, 14, 3) whose `drafted` residues were built from the joint network's restraints."""
    return make_scene(xyz, types, chain, np.zeros_like(drafted), drafted, drafted, hints.firmness)


@dataclass(frozen=True)
class Opinion:
    """What the refiner expects of n residues."""

    residues: np.ndarray  # (n,) int64 their places in the scene
    places: np.ndarray  # (n, 4, 3) Å of N, CA, C and O. They are means: where it is unsure, the bonds are too short.
    mean_error: np.ndarray  # (n,) Å, of the CA's place
    typical_error: np.ndarray  # (n,) Å, the geometric mean of the same
    basin_weights: np.ndarray  # these four as in the joint network's Prediction
    basin_centres: np.ndarray
    basin_sharpness: np.ndarray
    cis: np.ndarray
    chi: np.ndarray  # (n, 4, 3, 24) probability of each bin of each χ, given the well of the χ before

    def __getitem__(self, rows: np.ndarray | slice) -> "Opinion":
        return Opinion(*(column[rows] for column in vars(self).values()))


def consult(scene: Scene, hints: Hints | None = None) -> Opinion:
    """Run the rounds. They leave the scene's active residues as the last one wants them."""
    setting = set_up(scene)
    active = setting.active
    hints = Hints(*(each[active] for each in hints)) if hints else no_hints(len(active))
    state = np.zeros((len(active), STATE), np.float32)
    for number in range(ROUNDS):
        view = describe(scene, setting)
        inputs = view._asdict() | hints._asdict() | {"state": state, "types": scene.types[active]}
        out = run_network(FOLDER, f"round{number}", **inputs)
        state, places = out["next_state"], scene.xyz[active, : O + 1] + out["moves"] @ view.axes
        advance(scene, setting, places, out["chi_logits"])
    return Opinion(
        residues=active,
        places=places,
        mean_error=np.exp(out["log_errors"][:, 0]),
        typical_error=np.exp(out["log_errors"][:, 1]),
        basin_weights=np.exp(out["basin_logits"]),
        basin_centres=out["basin_centres"],
        basin_sharpness=out["basin_sharpness"],
        cis=1 / (1 + np.exp(-out["cis_logit"].astype(float))),
        chi=np.exp(out["chi_logits"]),
    )
