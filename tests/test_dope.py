"""DOPE against the formula, against all pairs counted plainly, and against scores that MODELLER gave."""

import csv

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from hhmodel.assessment import dope
from hhmodel.chemistry import HAS_ATOM, residue_types
from hhmodel.data import EXAMPLE
from hhmodel.formats.structure import read_chain, read_structure
from hhmodel.records import Chain
from hhmodel.training.dope import derive, sphere_shares

NATIVE = read_chain(EXAMPLE / "native.pdb.gz")
TYPES = residue_types(NATIVE.sequence)


def ball(rng, count, radius):
    points = rng.normal(size=(count, 3))
    return points / np.linalg.norm(points, axis=1)[:, None] * radius * rng.random((count, 1)) ** (1 / 3)


def test_the_reference_state_is_that_of_random_points_in_a_sphere():
    counts = np.histogram(pdist(ball(np.random.default_rng(0), 3000, 12.0)), dope.FINE_BINS, (0, dope.CUTOFF))[0]
    assert counts / counts.sum() == pytest.approx(sphere_shares(12.0), abs=5e-4)


def test_atoms_scattered_at_random_have_no_energy():
    rng, types = np.random.default_rng(0), np.arange(20).repeat(12)
    sequence = "".join("ACDEFGHIKLMNPQRSTVWY"[kind] for kind in types)
    clouds = (
        np.where(HAS_ATOM[types, :, None], ball(rng, 240 * 14, 14.0).reshape(-1, 14, 3), np.nan) for _ in range(40)
    )
    energy = derive([Chain(sequence, xyz, np.zeros(240), 1.0, False) for xyz in clouds])
    assert np.abs(np.median(energy[:, 60:], axis=0)).max() < 0.08


def test_every_pair_of_atoms_in_two_residues_counts_once():
    present = ~np.isnan(NATIVE.xyz[..., 0])
    near = pdist(NATIVE.xyz[present]) < dope.CUTOFF
    expected = np.count_nonzero(near & (pdist(np.nonzero(present)[0][:, None]) > 0))
    assert dope.KINDS == 158 and dope.dope(TYPES, NATIVE.xyz).pairs.sum() / 2 == pytest.approx(expected, abs=3)


def test_the_score_ignores_the_frame_and_a_selection_splits_it():
    whole = dope.dope(TYPES, NATIVE.xyz).energy.sum()
    turned = Rotation.random(random_state=0).apply(NATIVE.xyz.reshape(-1, 3)).reshape(-1, 14, 3) + 50
    assert dope.dope(TYPES, turned).energy.sum() == pytest.approx(whole, abs=1)
    first = np.arange(len(TYPES))[:, None].repeat(14, 1) < 100
    rest = dope.dope(TYPES[100:], NATIVE.xyz[100:]).energy.sum()
    assert dope.dope(TYPES, NATIVE.xyz, first).energy.sum() + rest == pytest.approx(whole, abs=1)


@pytest.mark.parametrize("high_resolution", [False, True])
def test_a_shaken_native_scores_worse(high_resolution):
    noise = np.random.default_rng(0).normal(size=NATIVE.xyz.shape)
    scores = [dope.dope(TYPES, NATIVE.xyz + size * noise, None, high_resolution).energy.sum() for size in (0, 0.3, 1)]
    assert scores == sorted(scores) and abs(dope.z_score(TYPES, scores[0])) < 3 < dope.z_score(TYPES, scores[2])


def test_scores_follow_modellers(shared):
    folder = shared / "data/modeller-dope"
    ours, theirs = [], []
    for row in csv.DictReader((folder / "scores.tsv").read_text().splitlines(), delimiter="\t"):
        chain = read_structure(folder / row["file"]).polymer
        ours.append(dope.dope(residue_types(chain.sequence), chain.xyz).energy.mean())
        theirs.append(float(row["dope"]) / int(row["residues"]))
    assert np.corrcoef(ours, theirs)[0, 1] >= 0.9 and ours == pytest.approx(theirs, rel=0.15)
