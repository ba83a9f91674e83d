import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from hhmodel.backends.native.images import Images
from hhmodel.complexes.symmetry import distinct_images, group_name, point_group
from hhmodel.geometry.site import site_fit
from hhmodel.geometry.touching import compose, moved, touching
from hhmodel.records import Ligand


def operators_of(name, centre=(0, 0, 0)):
    rotations = Rotation.create_group(name).as_matrix()
    rotations = rotations[np.argsort(-np.trace(rotations, axis1=1, axis2=2), kind="stable")]
    return np.concatenate([rotations, (centre - rotations @ centre)[..., None]], axis=2)


@pytest.mark.parametrize("name", ["C2", "C3", "C7", "D2", "D3", "D6", "T", "O", "I"])
def test_a_noisy_assembly_gives_its_exact_group(name):
    rng = np.random.default_rng(1)
    centre = rng.normal(0, 50, 3)
    unit = [centre + rng.normal(0, 8, (count, 3)) + [40, 25, 11] for count in (60, 35)]
    chains = [(kind, moved(ca, operator)) for operator in operators_of(name, centre) for kind, ca in enumerate(unit)]
    kinds, traces = [kind for kind, _ in chains], [ca + rng.normal(0, 0.5, ca.shape) for _, ca in chains]
    traces[2][:9] = np.nan
    operators, onto = point_group(traces, kinds)
    assert group_name(operators) == name
    for a in operators[:5]:
        for b in operators:
            assert np.abs(operators - compose(a, b)).sum((1, 2)).min() < 1e-6
    for operator, image in zip(operators, onto[:, 1], strict=True):
        assert np.abs(moved(unit[1], operator) - chains[image][1]).max() < 1


def test_a_receptor_pair_around_one_hormone_and_a_filament_have_no_symmetry():
    ca = np.random.default_rng(2).normal(15, 8, (50, 3))
    assert len(point_group([ca, moved(ca, operators_of("C2")[1]), ca[:30] - 15], [0, 0, 1])[0]) == 1
    assert len(point_group([ca + np.array([30 * step, 0, 0]) for step in range(3)], [0, 0, 0])[0]) == 1


def test_a_ligand_on_an_axis_is_shared_by_the_chains_around_it():
    def copies(*xyz):
        return len(
            distinct_images(Ligand("ZN", ("ZN",), ("Zn",), np.array([xyz], float), None, 0, 1), operators_of("D3"))
        )

    assert (copies(0.2, 0, 8), copies(9, 4, 8), copies(0, 0, 0)) == (2, 6, 1)


def test_the_folded_gradient_is_that_of_the_symmetric_energy():
    rng, operators = np.random.default_rng(3), operators_of("C3", np.array([1.0, 2, 3]))
    images = Images(np.arange(4, 12), np.tile(np.arange(4), 2), np.repeat([1, 2], 4), operators, None, None)
    xyz, target = rng.normal(0, 5, (2, 12, 3))

    def energy(xyz):
        images.place(xyz)
        return np.square(xyz - target).sum() / 2

    energy(xyz)
    out = np.c_[xyz - target, np.zeros(12)]
    images.fold(out)
    step = np.zeros_like(xyz)
    step[:4] = 1e-5 * rng.normal(size=(4, 3))
    assert energy(xyz + step) - energy(xyz - step) == pytest.approx(2 * (out[:, :3] * step).sum())


def test_touching_finds_what_comparing_all_pairs_does():
    a, b = np.random.default_rng(4).normal(0, 6, (2, 300, 3))
    a[::7] = b[::9] = np.nan
    distances = np.linalg.norm(a[:, None] - b, axis=2)
    i, j, found = touching(a, b, 5)
    assert len(i) > 1024 and np.array_equal([i, j], np.nonzero(distances < 5)) and np.allclose(found, distances[i, j])


def test_a_ligand_follows_its_own_domain_and_not_the_larger_one():
    rng = np.random.default_rng(5)
    theirs = np.concatenate([rng.normal(0, 5, (40, 3)), rng.normal(30, 7, (200, 3))])
    hinge, ligand = np.c_[Rotation.from_rotvec([0.5, 0, 0]).as_matrix(), [3, 0, 0]], rng.normal(0, 1.5, (10, 3))
    ours = np.concatenate([moved(theirs[:40], hinge), theirs[40:]])
    assert np.abs(moved(ligand, site_fit(theirs, ours, ligand)) - moved(ligand, hinge)).max() < 0.05
