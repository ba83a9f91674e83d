import io
from dataclasses import replace

import gemmi
import ihm.format
import modelcif.reader
import numpy as np
import pytest
from openmm import app

from hhmodel.chemistry import CA, C, N
from hhmodel.data import EXAMPLE
from hhmodel.formats.bonds import ligand_bonds
from hhmodel.formats.model import pdb_text
from hhmodel.formats.modelcif import cif_text
from hhmodel.formats.structure import read_chain, read_structure
from hhmodel.inputs import read_candidates
from hhmodel.options import Options
from hhmodel.records import Label, Ligand, Model, Origin, Problem

WRITERS = {"pdb": pdb_text, "cif": lambda model, problem, remarks=(): cif_text(model, problem, Options(), remarks)}

ORIGIN = Origin(1, "t", Label("A", 1))


@pytest.fixture(scope="module")
def problem():
    candidates = read_candidates(EXAMPLE / "query.hhr", Options(templates=(EXAMPLE / "templates",)))
    templates = tuple(map(candidates.load, candidates.hits[:2]))
    return Problem(candidates.query, templates, np.array([0.6, 0.4]), np.array([0.9, 0.8]))


@pytest.fixture(scope="module")
def model(problem):
    xyz = read_chain(EXAMPLE / "native.pdb.gz").xyz.astype(float)
    return Model(problem.query, xyz, 0.0, confidence=np.linspace(40, 95, len(xyz)))


@pytest.fixture(scope="module")
def complex_(model):
    """Two chains with rare letters, a disulfide between them, a metal, a ligand and two waters."""
    sequence = "XUBZ" + model.query.sequence[4:]
    xyz = model.xyz.copy()
    xyz[1, 5] = xyz[1, 4] + 1
    cysteines = [i for i, letter in enumerate(sequence) if letter == "C"]
    chain = (np.arange(len(sequence)) >= cysteines[1]).astype(np.int64)
    numbers = np.arange(1, len(sequence) + 1) + chain
    query = replace(model.query, sequence=sequence, chain=chain, numbers=numbers, chain_ids=("A", "B"))
    ligands = (
        Ligand("ZN", ("ZN",), ("Zn",), np.ones((1, 3)), ORIGIN, 0, cysteines[1] + 1),
        Ligand("ACT", ("C", "O", "C1'"), ("C", "O", "C"), np.eye(3), ORIGIN, 1, 318),
        *(Ligand("HOH", ("O",), ("O",), np.full((1, 3), n), ORIGIN, 1, n) for n in (319, 320)),
    )
    return replace(model, query=query, xyz=xyz, ligands=ligands, disulfides=(tuple(cysteines[:2]),))


@pytest.mark.parametrize("kind", WRITERS)
def test_a_model_reads_back_as_a_prediction(kind, model, problem, tmp_path):
    (path := tmp_path / f"model.{kind}").write_text(WRITERS[kind](model, problem))
    chain = read_chain(path)
    assert chain.sequence == model.query.sequence
    np.testing.assert_allclose(chain.xyz, model.xyz, atol=1e-3)
    np.testing.assert_allclose(chain.bfactor, model.confidence, atol=0.006)
    assert chain.predicted


@pytest.mark.parametrize("kind", WRITERS)
def test_chains_ligands_disulfides_and_rare_letters(kind, complex_, problem):
    structure = gemmi.read_structure_string(WRITERS[kind](complex_, problem))
    first, second = structure[0]
    assert [residue.name for residue in first[:4]] == ["UNK", "SEC", "ASX", "GLX"]
    assert first[1]["SE"][0].pos.dist(first[1]["CB"][0].pos) == pytest.approx(1.96, abs=0.01)
    assert (first[-1].name, first[-1][0].element.name, first[-1].het_flag) == ("ZN", "Zn", "H")
    tail = [(residue.name, residue.seqid.num) for residue in second[-3:]]
    assert tail == [("ACT", 318), ("HOH", 319), ("HOH", 320)]
    for chain in (first, second):
        last = chain.get_polymer()[-1]
        assert sum(atom.name == "OXT" for residue in chain for atom in residue) == 1
        carbon, extra = last["C"][0].pos, last["OXT"][0].pos
        assert carbon.dist(extra) == pytest.approx(1.25, abs=0.01)
        assert np.degrees(gemmi.calculate_angle(last["O"][0].pos, carbon, extra)) == pytest.approx(120, abs=6)
    (bond,) = [each for each in structure.connections if each.type == gemmi.ConnectionType.Disulf]
    ends = [(end.chain_name, end.res_id.seqid.num) for end in (bond.partner1, bond.partner2)]
    assert ends == list(zip("AB", complex_.query.numbers[list(complex_.disulfides[0])], strict=True))


def test_pdb_columns_hold_for_large_numbers_and_any_remark(model, problem, tmp_path):
    query = replace(model.query, name="é\nATOM", numbers=model.query.numbers + 9900)
    text = pdb_text(replace(model, query=query, xyz=model.xyz - 1500), problem, ["a\nEND " * 40])
    assert text.isascii()
    assert {len(line) for line in text.splitlines()} == {80}
    (path := tmp_path / "far.pdb").write_text(text)
    structure = read_structure(path)
    assert structure.number.tolist() == query.numbers.tolist()
    np.testing.assert_allclose(structure.polymer.xyz, model.xyz - 1500, atol=0.011)


def test_modelcif_records_templates_alignments_and_quality(model, problem):
    text = cif_text(replace(model, seed=7), problem, Options(seed=5), ["UNRELIABLE MODEL"])
    (system,) = modelcif.reader.read(io.StringIO(text))
    assert "UNRELIABLE MODEL" in system.model_details
    assert [template.references[0].accession for template in system.templates] == ["1EZ4", "1A5Z"]
    for alignment, template in zip(system.alignments, problem.templates, strict=True):
        (pair,) = alignment.pairs
        covered = np.flatnonzero(template.position >= 0)
        rows = zip(pair.target.gapped_sequence, pair.template.gapped_sequence, strict=True)
        expected = [(model.query.sequence[i], template.chain.sequence[template.position[i]]) for i in covered]
        assert [column for column in rows if "-" not in column] == expected
        move = pair.template.template.transformation
        moved = template.chain.xyz[template.position[covered], CA] @ np.transpose(move.rot_matrix) + move.tr_vector
        assert np.median(np.linalg.norm(moved - model.xyz[covered, CA], axis=1)) < 2
    values = [metric.value for metric in system.model_groups[0][0].qa_metrics]
    assert sorted(values) == pytest.approx(sorted([*model.confidence, model.confidence.mean()]), abs=0.006)
    (used,) = system.protocols[0].steps[0].software
    assert {parameter.name: parameter.value for parameter in used.parameters}["seed"] == 7
    (target,) = gemmi.cif.read_string(text).sole_block().find_values("_ma_target_entity.origin")
    assert target == "?" and ihm.format.CifWriter._line_wrap


@pytest.mark.parametrize("kind", WRITERS)
def test_sequence_insertion_codes_and_bonds(kind, model, problem):
    numbers = np.r_[1, 1, 1, 2 : len(model.xyz) - 1]
    query = replace(model.query, numbers=numbers, insertions=" AB".ljust(len(numbers)))
    ce, nz = model.xyz[1, 7:9]  # of Lys 1A
    step = (nz - ce) / np.linalg.norm(nz - ce)
    ligands = (
        Ligand("UNL", ("C1", "O1"), ("C", "O"), nz + np.outer([1.4, 2.8], step), ORIGIN, 0, 400, "C"),
        Ligand("ZN", ("ZN",), ("Zn",), nz + np.outer([4.9], step), ORIGIN, 0, 401),
    )
    model, first = replace(model, query=query, ligands=ligands), 14 * len(numbers)
    assert ligand_bonds(model).tolist() == [[14 + 8, first], [first, first + 1], [first + 1, first + 2]]
    text = WRITERS[kind](model, problem)
    structure = gemmi.read_structure_string(text)
    assert gemmi.one_letter_code(structure.entities[0].full_sequence) == query.sequence
    assert [str(residue.seqid) for residue in structure[0][0]][:4] == ["1", "1A", "1B", "2"]
    assert [(bond.type.name, str(bond.partner1), str(bond.partner2)) for bond in structure.connections] == [
        ("Covale", "A/LYS 1A/NZ", "A/UNL 400C/C1"),
        ("MetalC", "A/UNL 400C/O1", "A/ZN 401/ZN"),
    ]
    topology = {"pdb": app.PDBFile, "cif": app.PDBxFile}[kind](io.StringIO(text)).topology
    assert {("C1", "NZ"), ("C1", "O1")} <= {tuple(sorted(end.name for end in bond)) for bond in topology.bonds()}


@pytest.mark.parametrize("kind", WRITERS)
def test_a_cyclic_chain_is_closed_and_may_have_no_name(kind, model, problem):
    xyz = model.xyz.copy()
    xyz[-1] += xyz[0, N] - xyz[-1, C] + 0.77
    text = WRITERS[kind](replace(model, xyz=xyz, query=replace(model.query, chain_ids=("",))), problem)
    (bond,) = gemmi.read_structure_string(text).connections
    assert (bond.partner1.atom_name, bond.partner2.atom_name, "OXT" in text) == ("C", "N", False)
