import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from hhmodel.backends.native import loop_search, minimise
from hhmodel.backends.native.refiner import consult
from hhmodel.backends.native.scene import NEIGHBOURS, describe, join_scenes, make_scene, set_up
from hhmodel.backends.native.sketches import sketch_stretch
from hhmodel.chemistry import CA, CB, O, residue_types
from hhmodel.geometry.angles import backbone_torsions, chi_angles, ideal_cb


def bare_scene(native, xyz=None, rows=slice(None)):
    xyz = (native.xyz if xyz is None else xyz)[rows].copy()
    xyz[:, CB:] = np.nan
    every = np.ones(len(xyz), bool)
    return make_scene(xyz, residue_types(native.sequence[rows]), np.zeros(len(xyz), np.int64), ~every, every)


def test_neighbours_are_the_nearest_by_cb_and_two_on_each_side(native):
    scene = bare_scene(native)
    cb, index = ideal_cb(scene.xyz), np.arange(len(scene.xyz))
    apart = np.linalg.norm(cb[:, None] - cb, axis=2) * (abs(index[:, None] - index) > 2)
    np.fill_diagonal(apart, np.inf)
    found = np.take_along_axis(apart, describe(scene, set_up(scene)).neighbours, 1)
    np.testing.assert_allclose(found, np.sort(apart)[:, :NEIGHBOURS], atol=1e-3)


def test_the_refiner_does_not_depend_on_the_frame(native):
    moved = native.xyz @ Rotation.random(random_state=0).as_matrix() + [30, -7, 12]
    views = [describe(scene, set_up(scene)) for scene in (bare_scene(native), bare_scene(native, moved))]
    same = (views[0].neighbours == views[1].neighbours).all(1)
    assert same.mean() > 0.98
    np.testing.assert_allclose(views[0].edges[same], views[1].edges[same], atol=2e-3)
    np.testing.assert_allclose(views[0].geometry, views[1].geometry, atol=2e-3)


def test_structures_of_one_scene_do_not_see_each_other(native):
    alone = consult(bare_scene(native, rows=slice(20, 32))).chi
    together = consult(join_scenes([bare_scene(native, rows=slice(0, 40)), bare_scene(native, rows=slice(20, 32))])).chi
    np.testing.assert_allclose(together[40:], alone, atol=1e-4)


def test_chi1_follows_from_the_backbone(native):
    """Each amino acid's commonest well alone would be right for about 60 %."""
    chi = chi_angles(native.xyz, residue_types(native.sequence))[:, 0]
    wells = consult(bare_scene(native)).chi[:, 0, 0].reshape(-1, 3, 8).sum(-1).argmax(1)
    known = ~np.isnan(chi)
    assert np.mean(wells[known] == chi[known] % (2 * np.pi) // (2 * np.pi / 3)) > 0.75


@pytest.mark.parametrize(("left", "right"), [(True, True), (True, False), (False, True)])
def test_a_sketch_with_the_true_torsions_is_the_true_loop(native, left, right):
    xyz = native.xyz.copy()
    true = backbone_torsions(xyz)[60 - left : 64 + right]
    xyz[60:64] = np.nan
    sketch_stretch(xyz, 60, 64, left, right, np.array([true, true + 1] if left != right else [true + 1, true]))
    assert np.linalg.norm(xyz[60:64, : O + 1] - native.xyz[60:64, : O + 1], axis=2).max() < 1


def test_the_search_finds_cut_stretches_and_knows_how_well(native):
    types, rng, errors = residue_types(native.sequence), np.random.default_rng(0), []
    for first in range(20, 300, 35):
        loose = np.isin(np.arange(len(types)), range(first, first + 6))
        xyz = np.where(loose[:, None, None], np.nan, native.xyz)
        opinion = loop_search.search(xyz, types, 0 * types, loose, np.zeros((0, 3)), 8, rng)
        off = np.linalg.norm(opinion.places[:, CA] - native.xyz[loose, CA], axis=1)
        errors.append((off.mean(), opinion.mean_error.mean()))
    true, expected = np.mean(errors, 0)
    assert true < 1.2
    assert true / 2 < expected < 2 * true


def test_the_preconditioner_solves_its_tree_of_springs():
    rng = np.random.default_rng(0)
    parent = np.array([rng.integers(-1, atom) for atom in range(30)])
    free = np.sort(rng.choice(30, 20, replace=False))
    stiffness = np.eye(30)
    for atom in free[parent[free] >= 0]:
        bond = np.eye(30)[atom] - np.eye(30)[parent[atom]]
        stiffness += 6 * np.outer(bond, bond)
    forces = rng.normal(size=(20, 3))
    moves = forces.ravel().copy()
    minimise._solve(*minimise._factorise(free, parent, 6.0), moves)
    np.testing.assert_allclose(stiffness[np.ix_(free, free)] @ moves.reshape(-1, 3), forces, atol=1e-10)
