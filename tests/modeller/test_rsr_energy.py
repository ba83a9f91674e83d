import csv
import gzip

import numpy as np
import pytest
from scipy import stats
from scipy.interpolate import CubicSpline

from hhmodel.backends.modeller import splines
from hhmodel.backends.modeller.energy import energies, group_energies
from hhmodel.errors import InputError
from hhmodel.formats.rsr import RT, Restraint, format_restraint, read_restraints


def at(distance, form, modality, *parameters):
    return energies([Restraint(form, modality, 1, 27, (1, 2), parameters)], np.array([[0, 0, 0], [0, distance, 0.0]]))[
        0
    ]


@pytest.mark.parametrize("name", ["t0967-single", "ns3-single"])
def test_every_static_group_has_modellers_logged_energy(shared, name):
    run = shared / "data/modeller-runs" / name
    with gzip.open(next(run.glob("*.B9999*")), "rt") as model:
        xyz = np.array([[float(line[k : k + 8]) for k in (30, 38, 46)] for line in model if line.startswith("ATOM")])
    with gzip.open(run / "energies.tsv.gz", "rt") as table:
        rows = [row for row in csv.DictReader(table, delimiter="\t") if row["count"] != "0" and row["group"] != "5"]
    ours = group_energies(read_restraints(next(run.glob("*.rsr.gz"))).restraints, xyz)
    assert ours == pytest.approx({int(row["group"]): float(row["energy"]) for row in rows}, abs=0.2)


def test_bounds_act_on_one_side():
    assert [at(d, 1, 0, 5, 0.5) for d in (4, 6)] == pytest.approx([2 * RT, 0])
    assert [at(d, 2, 0, 5, 0.5) for d in (4, 6)] == pytest.approx([0, 2 * RT])


def test_multi_gaussian_is_the_normalised_density_and_stays_finite_far_out():
    density = 0.3 * stats.norm.pdf(5.5, 4, 1) + 0.9 * stats.norm.pdf(5.5, 7, 0.5)
    assert at(5.5, 4, 2, 0.3, 0.9, 4, 7, 1, 0.5) == pytest.approx(-RT * np.log(density))
    assert at(500, 4, 2, 1, 0, 4, 7, 1, 0.5) == pytest.approx(-RT * stats.norm.logpdf(500, 4, 1))


@pytest.mark.parametrize("knots", [2, 3, 17])
def test_splines_are_clamped_and_go_on_straight(knots):
    rng = np.random.default_rng(knots)
    x, y = 3 + 0.7 * np.arange(knots), rng.normal(size=knots)
    parameters = 1, x[0], x[-1], 0.7, -0.6, 0.8, *y
    reference = CubicSpline(x, y, bc_type=((1, -0.6), (1, 0.8)))
    for d in rng.uniform(x[0], x[-1], 20):
        assert at(d, 10, knots, *parameters) == pytest.approx(reference(d))
    assert at(1, 10, knots, *parameters) == pytest.approx(y[0] + 1.2)
    assert at(x[-1] + 5, 10, knots, *parameters) == pytest.approx(y[-1] + 4)


def test_a_dihedral_is_compared_the_short_way_round():
    trans = np.array([[1, 1, 0], [0, 0, 0], [0, 0, 1], [-1, -1, 1.0]])
    restraint = Restraint(3, 1, 3, 13, (1, 2, 3, 4), (-np.pi + 0.1, 0.1))
    assert energies([restraint], trans) == pytest.approx([RT / 2])


def test_what_cannot_be_evaluated_is_named():
    with pytest.raises(InputError, match="form 50"):
        at(3, 50, 1, 1)
    with pytest.raises(InputError, match="feature 7"):
        energies([Restraint(3, 1, 7, 32, (1,), (1, 1))], np.zeros((1, 3)))


def test_packed_splines_print_as_single_records_do():
    rng = np.random.default_rng(0)
    offsets = np.cumsum([0, 10, 1007, 12])
    parameters = (rng.normal(size=offsets[-1]) * 10.0 ** rng.integers(-3, 9, offsets[-1])).round(4) + 0.0
    packed = splines.Splines(np.array([9, 10, 26]), np.array([[1, 2], [99, 123456], [7, 8]]), offsets, parameters)
    records = [
        Restraint(10, end - start - 6, 1, group, tuple(atoms), parameters[start:end])
        for group, atoms, start, end in zip(packed.groups, packed.atoms, offsets, offsets[1:], strict=False)
    ]
    assert splines.text(packed).decode().splitlines() == [format_restraint(each) for each in records]
