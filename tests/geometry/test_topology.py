import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from hhmodel.chemistry import ATOM_NAMES, C, N, residue_types
from hhmodel.geometry.topology import is_knotted, knot_determinant, threaded_rings

TURN = np.linspace(0, 2 * np.pi, 150, endpoint=False)


def torus_curve(p, q):
    radius = 20 + 10 * np.cos(q * TURN)
    return np.column_stack([radius * np.cos(p * TURN), radius * np.sin(p * TURN), 10 * np.sin(q * TURN)])


def figure_eight():
    curve = torus_curve(3, 2)
    curve[:, 2] = 10 * np.sin(4 * TURN)
    return curve


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("curve", "determinant"),
    [
        (torus_curve(1, 7), 1),
        (torus_curve(2, 3), 3),
        (figure_eight(), 5),
        (torus_curve(2, 5), 5),
        (torus_curve(2, 7), 7),
    ],
)
def test_determinants_of_tabulated_knots(curve, determinant, seed):
    rng = np.random.default_rng(seed)
    shaken = Rotation.random(random_state=rng).apply(curve) + rng.normal(size=curve.shape) * 0.3
    assert knot_determinant(np.roll(shaken, rng.integers(150), 0)) == determinant


def test_an_open_chain_is_knotted_until_its_end_is_pulled_out():
    trefoil = torus_curve(2, 3)[2:-1]
    assert is_knotted(trefoil)
    assert not is_knotted(trefoil[:80])
    trefoil[40:43] = np.nan
    assert is_knotted(trefoil)


@pytest.mark.parametrize("n", [0, 3, 3000])
def test_a_helix_or_a_line_has_no_knot(n):
    k = np.arange(n)
    assert not is_knotted(np.column_stack([2.3 * np.cos(1.745 * k), 2.3 * np.sin(1.745 * k), 1.5 * k]))
    assert not is_knotted(np.outer(k, [3.8, 0, 0]))


@pytest.mark.parametrize(
    ("letter", "ring"),
    [
        ("F", "CG CD1 CE1 CZ CE2 CD2"),
        ("Y", "CG CD1 CE1 CZ CE2 CD2"),
        ("H", "CG ND1 CE1 NE2 CD2"),
        ("W", "CG CD1 NE1 CE2 CD2"),
        ("W", "CD2 CE2 CZ2 CH2 CZ3 CE3"),
        ("P", "N CA CB CG CD"),
    ],
)
@pytest.mark.parametrize("bond", [[(1, 4), (1, 5)], [(1, C), (2, N)], [(1, 5), (2, 5)]], ids=["CB-SG", "C-N", "S-S"])
def test_a_bond_through_a_ring_is_found_and_one_beside_it_is_not(letter, ring, bond):
    types = residue_types(letter + "CC")
    slots = [ATOM_NAMES[types[0]].index(atom) for atom in ring.split()]
    angles = 2 * np.pi * np.arange(len(slots)) / len(slots)
    xyz = np.full((3, 14, 3), np.nan)
    xyz[0, slots] = 1.3 * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    for x, expected in (0.0, [[0, 1]]), (0.7, [[0, 1]]), (-0.7, [[0, 1]]), (1.6, []):
        xyz[bond[0]], xyz[bond[1]] = (x, 0, -0.8), (x, 0, 0.8)
        assert threaded_rings(xyz, types, np.array([0, 1, 1])).tolist() == expected
