"""The refiner's exercises: loops to put back, side chains to pack, and drafts to correct."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hhmodel.backends.native.refiner import Hints, draft_scene, no_hints
from hhmodel.backends.native.scene import CHI_BINS, CHI_STEP, Scene, make_scene
from hhmodel.backends.native.side_chains import with_side_chains
from hhmodel.backends.native.sketches import common_torsions, sketch_stretch
from hhmodel.chemistry import CA, CB, SLOTS, C, N, O
from hhmodel.geometry.angles import LONGEST_PEPTIDE_BOND, backbone_torsions, chi_angles
from hhmodel.geometry.superposition import fit

LONGEST_LOOP = 18
_LENGTHS = np.repeat(np.arange(1, LONGEST_LOOP + 1), [3, 5, 7, 10, 10, 10, 10, 10, 9, 8, 8, 8, 4, 3, 2, 1, 1, 1])
_WINDOW = 14.0  # Å over which a draft's residue is superposed on the truth


class Answers(NamedTuple):
    """The truth about R residues. What is not known is NaN, or -1."""

    places: np.ndarray  # (R, 4, 3) float32 N, CA, C and O in the scene's frame
    ca: np.ndarray  # (R, 3) float32 in any one frame, for distances
    torsions: np.ndarray  # (R, 3) float32 φ, ψ and the preceding ω
    chi: np.ndarray  # (R, 4) int8 bins


class Case(NamedTuple):
    """One exercise."""

    scene: Scene
    hints: Hints  # of the active residues alone
    answers: Answers


@dataclass(frozen=True)
class Known:
    """A chain of the library."""

    types: np.ndarray  # (L,) int64
    xyz: np.ndarray  # (L, 14, 3) float32, or (L, 4, 3) if it has no side chains
    piece: np.ndarray  # (L,) int64 unbroken runs of whole residues
    irregular: np.ndarray  # (L,) bool outside long helices and strands
    answers: Answers

    @property
    def has_side_chains(self) -> bool:
        return self.xyz.shape[1] == SLOTS

    def all_slots(self) -> np.ndarray:
        """A copy of the atoms as (L, 14, 3)."""
        xyz = np.full((len(self.types), SLOTS, 3), np.nan, np.float32)
        xyz[:, : self.xyz.shape[1]] = self.xyz
        return xyz


def _answers(xyz: np.ndarray, types: np.ndarray) -> Answers:
    bins = np.floor(chi_angles(xyz, types) / CHI_STEP[types]) % CHI_BINS
    bins[np.logical_or.accumulate(np.isnan(bins), 1)] = -1
    return Answers(
        xyz[:, : O + 1].copy(), xyz[:, CA].copy(), backbone_torsions(xyz).astype(np.float32), bins.astype(np.int8)
    )


def known_chain(xyz: np.ndarray, types: np.ndarray) -> Known:
    """A chain (L, 14, 3) made ready for exercises. Residues that lack a backbone atom are left out."""
    whole = ~np.isnan(xyz[:, : O + 1, 0]).any(1)
    xyz, types = xyz[whole].astype(np.float32), types[whole]
    piece = np.r_[0, np.cumsum(np.linalg.norm(xyz[:-1, C] - xyz[1:, N], axis=1) > LONGEST_PEPTIDE_BOND)]
    answers = _answers(xyz, types)
    phi, psi = np.degrees(answers.torsions[:, :2].T)
    helix, strand = (abs(phi + 65) < 35) & (abs(psi + 40) < 30), (phi < -80) & (abs(psi - 140) < 40)
    regular = np.zeros(len(types), bool)
    for state, least in ((helix, 5), (strand, 3)):
        starts = np.convolve(state, np.ones(least), "valid") == least
        regular |= np.convolve(starts, np.ones(least)) > 0
    bare = np.isnan(xyz[:, CB + 1, 0]).all()
    return Known(types, answers.places if bare else xyz, piece, ~regular, answers)


def packing_case(chain: Known, most: int, rng: np.random.Generator) -> Case:
    """All of a chain's side chains, or those around one residue, but no more than `most`."""
    count = len(chain.types)
    apart = np.linalg.norm(chain.answers.ca - chain.answers.ca[rng.integers(count)], axis=1)
    unpacked = np.zeros(count, bool)
    if rng.random() < 0.88:
        unpacked[np.argsort(apart)[:most]] = True
    else:
        unpacked[rng.permutation(count)[: min(most, int(count * rng.uniform(0.15, 0.8)))]] = True
    xyz = chain.all_slots()
    xyz[unpacked, CB:] = np.nan
    scene = make_scene(xyz, chain.types, chain.piece, np.zeros(count, bool), unpacked)
    return Case(scene, no_hints(unpacked.sum()), chain.answers)


def loop_case(chain: Known, most: int, rng: np.random.Generator) -> Case | None:
    """A loop or an end of up to `most` residues, begun at random or near the truth. None if the draw does not fit."""
    count, piece = len(chain.types), chain.piece
    length = min(_LENGTHS[rng.integers(len(_LENGTHS))], most)
    if count < length + 20:
        return None
    if rng.random() < 0.05:
        first = int(rng.choice([0, count - length]))
    else:
        firsts = rng.integers(1, count - length, 3 ** rng.integers(3))
        first = int(firsts[chain.irregular[firsts[:, None] + np.arange(length)].sum(1).argmax()])
    end = first + length
    if piece[max(first - 1, 0)] != piece[min(end, count - 1)]:
        return None
    loose, xyz = np.zeros(count, bool), chain.all_slots()
    loose[first:end] = True
    rows = slice(max(first - 1, 0), end + 1)
    torsions = common_torsions(chain.types[rows], 16, rng)
    if rng.random() < 0.4:
        near = chain.answers.torsions[rows] + rng.normal(0, rng.uniform(0.03, 0.5), torsions.shape) * [1, 1, 0.2]
        kept = rng.random((len(near[0]), 1)) > 0.15 * rng.integers(3)
        torsions = np.where(kept & ~np.isnan(near), near, torsions)
    xyz[loose] = np.nan
    sketch_stretch(xyz, first, end, first > 0, end < count, torsions)
    scene = make_scene(xyz, chain.types, piece, loose, loose)
    return Case(scene, no_hints(length), chain.answers)


def again(case: Case, xyz: np.ndarray) -> Case:
    """A loop's case that begins where the network left it, as a second pass does."""
    xyz = xyz.copy()
    xyz[case.scene.loose, CB:] = np.nan
    return case._replace(scene=case.scene._replace(xyz=xyz))


@dataclass(frozen=True)
class Draft:
    """A backbone built from a training search, with its truth."""

    types: np.ndarray  # (L,) int64
    backbone: np.ndarray  # (L, 5, 3) float32
    chi: np.ndarray  # (L, 4) of each residue's likeliest rotamer by the joint network
    hints: Hints
    answers: Answers


def draft_answers(backbone: np.ndarray, native: np.ndarray, types: np.ndarray) -> Answers:
    """The truth, superposed anew about each residue: how whole domains swing is not for a local network to say."""
    answers = _answers(native.astype(np.float32), types)
    ours, theirs = backbone[:, CA].astype(float), native[:, CA].astype(float)
    known = ~np.isnan(theirs[:, 0])
    true = np.linalg.norm(theirs[:, None] - theirs, axis=2)
    nearness = np.nan_to_num(np.exp(-((true / _WINDOW) ** 2) / 2))
    agreement = np.nan_to_num(1 / (1 + (np.linalg.norm(ours[:, None] - ours, axis=2) - true) ** 2))
    right = ((nearness * agreement).sum(1) / (nearness.sum(1) + 1e-9)) ** 3  # wrong stretches do not steer the fit
    for i in np.flatnonzero(known):
        rotation, shift = fit(theirs, ours, nearness[i] * right)
        answers.places[i] = answers.places[i] @ rotation.T + shift
    return answers


def draft_case(draft: Draft, rng: np.random.Generator) -> Case:
    """The whole draft, shaken a little, with the side chains that the joint network expects."""
    count = len(draft.types)
    xyz = np.full((count, SLOTS, 3), np.nan)
    xyz[:, : CB + 1] = draft.backbone + rng.normal(0, 0.03, draft.backbone.shape)
    return Case(
        draft_scene(
            with_side_chains(xyz, draft.types, draft.chi),
            draft.types,
            np.zeros(count, np.int64),
            draft.hints,
            np.ones(count, bool),
        ),
        draft.hints,
        draft.answers,
    )
