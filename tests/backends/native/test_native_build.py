from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import cKDTree

import hhmodel
from hhmodel.backends.native.build import build_one
from hhmodel.chemistry import CA, CB, HAS_ATOM, SLOTS, C, N, O, residue_types
from hhmodel.data import EXAMPLE
from hhmodel.formats.rows import hit_from_rows
from hhmodel.formats.structure import read_chain
from hhmodel.geometry.angles import backbone_torsions, chi_angles
from hhmodel.geometry.superposition import fit, tm_fit
from hhmodel.geometry.topology import is_knotted, threaded_rings
from hhmodel.guide import make_guide
from hhmodel.options import Options
from hhmodel.records import Problem, Query, Start, Template
from hhmodel.restraints.terms import Bounds


def rmsd(a, b):
    a, b = a.astype(float), b.astype(float)
    rotation, shift = fit(a, b, np.ones(len(a)))
    return np.sqrt(np.square(a @ rotation.T + shift - b).sum(1).mean())


def problem_for(sequence, *templates, chain=None):
    chain = np.zeros(len(sequence), np.int64) if chain is None else chain
    query = Query("query", sequence, chain, np.arange(len(sequence)) + 1, tuple("AB"[: chain[-1] + 1]))
    return Problem(query, templates, np.ones(len(templates)), np.ones(len(templates)))


def built(problem, seed=0, rule="joint", start=None):
    return build_one(replace(problem, start=start), make_guide(problem, Options(restraints=rule)), seed)


def aligned(sequence, chain, position):
    row = "".join(chain.sequence[j] if j >= 0 else "-" for j in position)
    return Template(hit_from_rows(1, "template", sequence, row), chain, np.array(position), Path("template.pdb"), "A")


def assert_sound(model, overlaps=0.01):
    """Every atom is there, the chain is whole, every CA is left-handed, and few atoms overlap."""
    xyz, types, chain = model.xyz, residue_types(model.query.sequence), model.query.chain
    assert (np.isfinite(xyz[..., 0]) == HAS_ATOM[types]).all()
    peptides = np.linalg.norm(xyz[:-1, C] - xyz[1:, N], axis=1)[chain[:-1] == chain[1:]]
    assert (np.abs(peptides - 1.33) < 0.15).all()
    sided = xyz[HAS_ATOM[types, CB]]
    assert (np.linalg.det(sided[:, [N, C, CB]] - sided[:, [CA]]) > 1).all()
    residue = np.nonzero(HAS_ATOM[types])[0]
    a, b = residue[cKDTree(xyz[HAS_ATOM[types]]).query_pairs(2.3, output_type="ndarray").T]
    assert (b - a > 1).sum() - len(model.disulfides) <= overlaps * len(residue)
    assert not len(threaded_rings(xyz, types, chain))
    assert not model.flaws


@pytest.mark.parametrize("rule", ["joint", "mixture", "gaussian"])
def test_the_example_is_sound_and_near_its_native(rule, native):
    model = hhmodel.build(EXAMPLE / "query.hhr", EXAMPLE / "templates", restraints=rule).model
    assert_sound(model, overlaps=0)
    assert not is_knotted(model.xyz[:, CA])
    assert tm_fit(model.xyz[:, CA].copy(), native.xyz[:, CA].astype(float), len(native.sequence), True)[0] > 0.9


@pytest.mark.parametrize("rule", ["joint", "mixture"])
@pytest.mark.parametrize("mutations", [{}, {40: "W"}, {120: "G"}, {200: "P"}])
def test_a_chain_or_its_point_mutant_comes_back(native, rule, mutations):
    sequence = "".join(mutations.get(i, letter) for i, letter in enumerate(native.sequence))
    model = built(problem_for(sequence, aligned(sequence, native, range(len(sequence)))), rule=rule)
    assert_sound(model)
    assert rmsd(model.xyz[:, CA], native.xyz[:, CA]) < 0.3
    types = residue_types(sequence)
    turned = (chi_angles(model.xyz, types) - chi_angles(native.xyz, types))[:, 0]
    assert np.mean(np.cos(turned[~np.isnan(turned)]) > 0.75) > 0.9
    cis = [np.abs(backbone_torsions(xyz)[1:, 2]) < 1 for xyz in (model.xyz, native.xyz)]
    assert (cis[0] == cis[1]).all()


def test_a_template_of_ca_alone_is_enough(native):
    trace = replace(native, xyz=np.where(np.arange(SLOTS)[:, None] == CA, native.xyz, np.float32("nan")))
    model = built(problem_for(native.sequence, aligned(native.sequence, trace, range(len(trace.xyz)))))
    assert_sound(model)
    assert rmsd(model.xyz[2:-2, : CB - 1].reshape(-1, 3), native.xyz[2:-2, : CB - 1].reshape(-1, 3)) < 0.5


@pytest.mark.parametrize("seed", range(8))
def test_random_insertions_deletions_and_tails_close(native, seed):
    rng = np.random.default_rng(seed)
    position = list(range(20, 170))
    for _ in range(4):
        at = rng.integers(5, len(position) - 15)
        position[at : at + rng.integers(0, 10)] = [-1] * rng.choice([0, 1, 3, 8, 45])
    position = [-1] * rng.choice([0, 2, 60]) + position + [-1] * rng.choice([0, 1, 40])
    sequence = "".join(native.sequence[j] if j >= 0 else rng.choice(list("ADEFGKLNPSTW")) for j in position)
    model = built(problem_for(sequence, aligned(sequence, native, position)), seed)
    assert_sound(model)
    assert not is_knotted(model.xyz[:, CA])


@pytest.mark.parametrize("length", [1, 2, 3, 4, 9])
def test_the_shortest_queries(native, length):
    sequence = native.sequence[50 : 50 + length]
    assert_sound(built(problem_for(sequence, aligned(sequence, native, range(50, 50 + length)))))


@pytest.mark.parametrize("linker", [-1, 0, 12])
def test_domains_that_share_no_template_are_joined(native, piece, linker):
    model = built(problem_for(native.sequence, piece(0, 146), piece(146 + linker, 316, 2)))
    assert_sound(model, overlaps=0.002)
    for domain in (slice(0, 140), slice(170, 316)):
        assert rmsd(model.xyz[domain, CA], native.xyz[domain, CA]) < 1.5


def test_a_chain_without_a_template_becomes_a_coil(native):
    sequence = native.sequence[:100] + "GSKDEAPTLNQRS" * 3
    template = aligned(sequence, native, [*range(100), *[-1] * 39])
    assert_sound(built(problem_for(sequence, template, chain=np.repeat([0, 1], [100, 39]))), overlaps=0)


def test_one_seed_gives_one_model(native):
    position = [*range(60), *[-1] * 9, *range(69, 120)]
    problem = problem_for(native.sequence[:120], aligned(native.sequence[:120], native, position))
    first, again, other = (built(problem, seed).xyz for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert np.nanmax(np.abs(first - other)) > 0.5


def test_only_the_movable_atoms_move(native):
    length = 120
    problem = problem_for(native.sequence[:length], aligned(native.sequence[:length], native, range(length)))
    given = built(problem).xyz
    loop = (np.arange(length) >= 80) & (np.arange(length) < 90)
    model = built(problem, 1, start=Start(given, loop[:, None].repeat(SLOTS, 1), loop))
    assert_sound(model)
    np.testing.assert_array_equal(model.xyz[~loop], given[~loop])
    assert np.nanmax(np.abs(model.xyz[loop] - given[loop])) > 0.01


def edited(native, sequence, start, withdrawn=None):
    """The model of a problem whose template is the structure itself."""
    problem = problem_for(sequence, aligned(sequence, native, range(len(sequence))))
    return built(replace(problem, withdrawn=withdrawn), start=start)


def test_missing_atoms_continue_the_given_ones(native):
    given, types = native.xyz.astype(float), residue_types(native.sequence)
    lysines = np.flatnonzero(types == residue_types("K"))
    given[lysines, 7:] = given[100, O] = np.nan
    model = edited(native, native.sequence, Start(given, np.zeros(given.shape[:2], bool)))
    assert_sound(model)
    known = ~np.isnan(given[..., 0])
    np.testing.assert_array_equal(model.xyz[known], given[known])
    assert np.linalg.norm(model.xyz[lysines, 7] - given[lysines, 6], axis=1) == pytest.approx(1.52, abs=0.06)
    assert np.linalg.norm(model.xyz[100, O] - native.xyz[100, O]) < 0.3


def test_the_neighbours_of_a_smaller_residue_stay_as_observed(native):
    at = native.sequence.index("L", 100)
    given = native.xyz.astype(float)
    given[at, CB + 1 :] = np.nan
    near = np.linalg.norm(given[:, CA] - given[at, CA], axis=1) < 9
    sequence = native.sequence[:at] + "A" + native.sequence[at + 1 :]
    model = edited(native, sequence, Start(given, near[:, None] & (np.arange(SLOTS) > CB)))
    np.testing.assert_array_equal(model.xyz, given)


def test_a_loop_keeps_clear_of_obstacles_in_its_old_place(native):
    loop, given = np.isin(np.arange(len(native.xyz)), range(82, 92)), native.xyz.astype(float)
    obstacles = given[85:89, CA].copy()
    given[loop] = np.nan
    start = Start(given, np.zeros(given.shape[:2], bool), loop, obstacles=obstacles, obstacle_elements=("C",) * 4)
    model = edited(native, native.sequence, start, loop)
    assert_sound(model)
    assert np.nanmin(np.linalg.norm(model.xyz[loop, :, None] - obstacles, axis=3)) > 2.8


@pytest.mark.parametrize("d", [6.0, 25.0])
def test_a_distance_bound_places_a_tail(native, d):
    sequence = native.sequence[:100] + "GSGSGSGSGSGS"
    cut = replace(native, sequence=sequence[:100], xyz=native.xyz[:100], bfactor=native.bfactor[:100])
    problem = problem_for(sequence, aligned(sequence, cut, [*range(100), *[-1] * 12]))
    guide = make_guide(problem, Options())
    bound = Bounds(SLOTS * np.array([[97, 111]]) + CA, np.array([d]), np.array([d + 1]), np.array([0.1]))
    xyz = build_one(problem, replace(guide, restraints=replace(guide.restraints, distances=bound)), 0).xyz
    assert d - 0.3 < np.linalg.norm(xyz[97, CA] - xyz[111, CA]) < d + 1.3


@pytest.mark.parametrize("rule", ["joint", "mixture"])
def test_one_template_serves_the_repeats_of_wheat_germ_agglutinin(shared, rule):
    case = shared / "data/hhr-wild/case-wga"
    model = hhmodel.build(case / "query.hhr.gz", case, exclude=["2UVO"], restraints=rule).model
    assert_sound(model)

    def bridges(xyz, longest):
        cysteines = np.flatnonzero(np.array(list(model.query.sequence)) == "C")
        return {tuple(cysteines[list(pair)]) for pair in cKDTree(xyz[cysteines, 5]).query_pairs(longest)}

    true = bridges(read_chain(case / "2uvo.pdb.gz", "A").xyz, 3.2)  # one is partly reduced in the crystal
    assert len(true) == 16
    assert len(true & bridges(model.xyz, 2.3)) >= 12


def test_a_break_between_fixed_atoms_is_reported(native):
    problem = problem_for(native.sequence[:60], aligned(native.sequence[:60], native, range(60)))
    given = built(problem).xyz
    given[30:] += 20
    model = built(problem, start=Start(given, np.zeros((60, SLOTS), bool)))
    assert model.flaws == ("the chain is broken after residue A 30",)
