import numpy as np
import pytest

from hhmodel.backends.native import energy
from hhmodel.backends.native.stereochemistry import phi_psi_atoms
from hhmodel.geometry.angles import dihedrals

ATOMS = 56


def some_atoms(rng, width):
    return np.array([rng.choice(ATOMS, width, replace=False) for _ in range(30)])


def springs(rng):
    terms = energy.springs(some_atoms(rng, 2), rng.uniform(2, 4, 30), rng.uniform(4, 5, 30), 3.0, 0.7)
    terms.index[::2, 2:], terms.values[::2, 4:] = (5, 30), (1.0, 4.0)
    knots = np.sin(np.arange(40, dtype=np.float32) / 3)
    return lambda xyz, out: energy.add_springs(xyz, terms.index, terms.values, knots, out)


def angles(rng):
    terms = energy.angles(some_atoms(rng, 3), 2.0, 5.0)
    return lambda xyz, out: energy.add_angles(xyz, terms.index, terms.values, out)


def volumes(rng):
    terms = energy.volumes(some_atoms(rng, 4), 2.5, 0.01)
    return lambda xyz, out: energy.add_volumes(xyz, terms.index, terms.values, out)


def torsions(rng):
    terms = energy.torsions(some_atoms(rng, 4), rng.uniform(-3, 3, 30), 4.0, 0.2)
    return lambda xyz, out: energy.add_torsions(xyz, terms.index, terms.values, out)


def phi_psi(rng):
    maps = rng.random((4, 12, 12), np.float32)
    return lambda xyz, out: energy.add_phi_psi(xyz, phi_psi_atoms(np.zeros(4, int)), maps, out)


def evaluate(add, xyz):
    out = np.zeros((len(xyz), 4))
    add(xyz, out)
    return out[:, 3].sum(), out[:, :3]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", [springs, angles, volumes, torsions, phi_psi])
def test_gradients_match_finite_differences(kind, seed):
    rng = np.random.default_rng(seed)
    add, xyz = kind(rng), rng.normal(0, 2, (ATOMS, 3))
    step = 2e-3 if kind is springs else 1e-6  # springs are summed in single precision
    moves = step * np.eye(xyz.size).reshape(-1, *xyz.shape)
    numeric = [(evaluate(add, xyz + move)[0] - evaluate(add, xyz - move)[0]) / (2 * step) for move in moves]
    analytic = evaluate(add, xyz)[1].ravel()
    assert np.abs(analytic).max() > 0.3
    np.testing.assert_allclose(analytic, numeric, rtol=2e-3, atol=0.01 if kind is springs else 1e-4)


@pytest.mark.parametrize(("d", "expected"), [(2.5, 0.5), (3.5, 0), (4.5, 0.5), (7, 10)])
def test_a_spring_is_flat_then_harmonic_then_linear(d, expected):
    terms = energy.springs(np.array([[0, 1]]), 3, 4, 4.0, 1.0)
    out = np.zeros((2, 4))
    energy.add_springs(np.array([[0, 0, 0], [d, 0, 0]], float), terms.index, terms.values, np.zeros(1, "f"), out)
    assert out[:, 3].sum() == pytest.approx(expected, abs=1e-5)


def test_a_torsion_is_measured_the_short_way_round():
    xyz, atoms = np.array([[1, 0, 0], [0, 0, 0], [0, 0, 1], [-1, -0.1, 1]], float), np.arange(4)[None]
    assert dihedrals(xyz, atoms)[0] == pytest.approx(np.arctan(0.1) - np.pi)
    terms = energy.torsions(atoms, np.pi, 2.0)
    total, _ = evaluate(lambda xyz, out: energy.add_torsions(xyz, terms.index, terms.values, out), xyz)
    assert total == pytest.approx(np.arctan(0.1) ** 2, rel=1e-4)
