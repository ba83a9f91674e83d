from collections import Counter
from dataclasses import replace

import gemmi
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

import hhmodel
from hhmodel import pipeline
from hhmodel.chemistry import CA
from hhmodel.complexes.findings import summary
from hhmodel.complexes.finishing import chains_of, finish
from hhmodel.complexes.naming import parse_assembly
from hhmodel.complexes.problem import assemble
from hhmodel.complexes.reading import read_chains
from hhmodel.complexes.request import AssemblyTooLarge
from hhmodel.complexes.symmetry import whole
from hhmodel.data import EXAMPLE
from hhmodel.errors import InputError
from hhmodel.formats.assemblies import read_entry
from hhmodel.formats.header import glance
from hhmodel.formats.structure import read_chain
from hhmodel.geometry.superposition import fit, tm_fit
from hhmodel.geometry.touching import compose, moved
from hhmodel.inputs import read_candidates
from hhmodel.options import make_options

HHR = EXAMPLE / "query.hhr"


def problem_for(templates, **values):
    options = make_options(templates=templates, **values)
    return assemble([read_candidates(HHR, options)], options, pipeline.choose)


@pytest.fixture(scope="module")
def tetramer(tetrameric, tmp_path_factory):
    path = tmp_path_factory.mktemp("tetramer") / "model.pdb"
    result = hhmodel.build(HHR, tetrameric, path, assembly="auto", ligands="auto")
    return result, path


def test_the_tetramer_is_exactly_symmetric_and_lies_as_its_template_does(tetramer, tetrameric):
    result, _ = tetramer
    model, assembly = result.models[0], result.report["assembly"]
    assert (assembly["state"], assembly["symmetry"], assembly["follows"]) == ("A4", "D2", ["6ldh:1"])
    assert model.query.chain_ids == tuple("ABCD") and model.query.numbers.tolist() == [*range(1, 317)] * 4
    chains = model.xyz.reshape(4, -1, 3)
    present = ~np.isnan(chains[0, :, 0])
    for chain in chains[1:]:
        move = np.column_stack(fit(chains[0], chain, present * 1.0))
        assert np.abs(moved(chains[0], move) - chain)[present].max() < 1e-3
    joined = next(each for each in result.problem.templates if each.hit.name == "6ldh_A")
    theirs = np.where(joined.position[:, None] >= 0, joined.chain.xyz[joined.position, CA], np.nan).astype(float)
    assert (joined.position.reshape(4, -1) >= 0).any(1).all()
    assert tm_fit(model.xyz[:, CA], theirs, 4 * 316, False)[0] > 0.85
    assert cdist(chains[0, present], chains[1:, present].reshape(-1, 3)).min() > 2.2
    assert len(result.problem.templates) == 6  # those without an assembly still inform the chain


def test_the_report_and_the_screen_say_what_was_built(tetramer):
    report = tetramer[0].report
    assert [each["state"] for each in report["assembly"]["alternatives"]].count("A1") == 1
    assert sum(each["support"] for each in (report["assembly"], *report["assembly"]["alternatives"])) < 1
    between = {tuple(each["chains"]) for each in report["models"][0]["interfaces"] if len(set(each["chains"])) > 1}
    assert between == {("A", "B"), ("A", "C"), ("A", "D")}
    lines = summary(report)
    assert lines[0].startswith("Assembly: tetramer A4, D2, after 6ldh:1, support ") and " 4 NA" in lines[1]


@pytest.mark.parametrize("kind", ["pdb", "cif"])
def test_gemmi_and_openmm_read_the_chains_and_the_ligands_bonds(tetramer, kind, tmp_path, needs):
    result, _ = tetramer
    (path := tmp_path / f"model.{kind}").write_text(result.render(kind).models[0])
    structure = gemmi.read_structure(str(path))
    structure.setup_entities()
    assert [len(chain.get_polymer()) for chain in structure[0]] == [316] * 4
    assert Counter(residue.name[:2] for chain in structure[0] for residue in chain.get_ligands())["NA"] == 4
    app = pytest.importorskip("openmm.app")
    topology = (app.PDBFile if kind == "pdb" else app.PDBxFile)(str(path)).topology
    bonds = Counter(a.residue for a, b in topology.bonds() if a.residue is b.residue and a.residue.name[:2] == "NA")
    assert list(bonds.values()) == [48] * 4  # 44 atoms and 5 rings


def test_a_bridge_to_one_copy_becomes_a_bridge_for_every_copy(tetramer):
    result, _ = tetramer
    model = replace(result.models[0], ligands=(), disulfides=((5, 316 + 9), (20, 30)))
    problem = replace(result.problem, symmetry=replace(result.problem.symmetry, ligand_operator=np.zeros(0, int)))
    i, j = np.transpose(whole(model, problem).disulfides)
    lengths = np.linalg.norm(model.xyz[i, CA] - model.xyz[j, CA], axis=1).round(3)
    assert sorted(Counter(lengths.tolist()).values()) == [4, 4]


def test_an_interface_that_other_templates_speak_against_loses_confidence(tetramer):
    result, _ = tetramer
    model = replace(result.models[0], ligands=())
    problem = replace(result.problem, symmetry=None)

    def confidences(support):
        interfaces = [each | {"support": support} for each in problem.findings["assembly"]["interfaces"]]
        finished = finish(model, replace(problem, findings={"assembly": {"interfaces": interfaces}}))
        between = (each for each in finished.assessment.placement.interfaces if len(set(chains_of(each, model))) == 2)
        return np.array([each.confidence for each in between])

    assert (confidences(0.05) < 0.2 * confidences(0.95)).all() and confidences(0.05).max() < 10


def test_a_part_or_a_named_assembly_can_be_asked_for(tetrameric):
    dimer = problem_for(tetrameric, assembly="a2").findings["assembly"]
    assert (dimer["state"], dimer["symmetry"], dimer["part_of"]) == ("A2", "C2", "A4")
    assert problem_for(tetrameric, assembly="6LDH:1").findings["assembly"]["state"] == "A4"
    assert len(problem_for(tetrameric, assembly="A1").query.chain_ids) == 1
    with pytest.raises(InputError, match=r"A3: no probable hit has such an assembly; they offer .*A4.* A2"):
        problem_for(tetrameric, assembly="A3")
    with pytest.raises(InputError, match=r"6ldh:2 is not an assembly .* 6ldh:1 \(A4\)"):
        problem_for(tetrameric, assembly="6ldh:2")


def test_other_backends_get_every_chain(tetrameric):
    problem = problem_for(tetrameric, assembly="A4", backend="mtmg")
    assert problem.symmetry is None and len(problem.query.chain_ids) == 4


def test_files_that_name_no_assembly_give_one_chain():
    findings = problem_for(EXAMPLE / "templates", assembly="auto").findings
    assert (findings["assembly"]["state"], findings["assembly"]["support"]) == ("A1", None)
    assert summary(findings)[0].startswith("Assembly: unknown, so the model is A1 as given.")


@pytest.mark.parametrize("text", ["", "4", "A0", "A2A2", "B2", "A2B2", "A-1", "tetramer", "A" + "9" * 30])
def test_a_malformed_assembly_is_refused(text):
    with pytest.raises(InputError, match="--assembly"):
        parse_assembly(text, 1)


def test_a_formula_counts_each_sequence():
    assert [parse_assembly(text, 2) for text in (" Auto", "AB", "b4a2")] == [None, (1, 1), (2, 4)]


def test_an_assembly_beyond_the_limits_is_refused_with_its_parts(templates_with, tetrameric):
    tetramer = read_entry(tetrameric / "6ldh.pdb").assemblies[0].operators
    turns = Rotation.from_rotvec(np.outer(np.arange(20), [0, 0, 2 * np.pi / 20])).as_matrix()
    ring = [compose(np.c_[turn, turn @ [0, 250, 0]], each) for turn in turns for each in tetramer]
    with pytest.raises(
        AssemblyTooLarge, match=r"6ldh:1 is an 80-mer .* limit of 62 chains.* --assembly .*A4"
    ) as caught:
        problem_for(templates_with(ring), assembly="6ldh:1")
    assert "A4" in caught.value.parts
    with pytest.raises(AssemblyTooLarge):
        problem_for(tetrameric, assembly="A999999")


def test_mmcif_gives_the_same_assembly_as_pdb(tetrameric, tmp_path):
    structure = gemmi.read_structure(str(tetrameric / "6ldh.pdb"))
    structure.setup_entities()
    structure.entities[0].full_sequence = [residue.name for residue in structure[0][0].get_polymer()]
    structure.make_mmcif_document().write_file(str(tmp_path / "6ldh.cif"))
    structure.write_pdb(str(tmp_path / "6ldh.pdb"))
    pdb, cif = (read_entry(tmp_path / f"6ldh.{kind}") for kind in ("pdb", "cif"))
    assert cif.assemblies[0].chain_ids == pdb.assemblies[0].chain_ids == ("A",) * 4
    assert np.allclose(cif.assemblies[0].operators, pdb.assemblies[0].operators)
    assert [glance(each.path, "A").counts for each in (pdb, cif)] == [(4,), (4,)]


def test_a_split_entry_that_kept_its_header_is_not_taken_for_a_smaller_oligomer(templates_with, tetrameric):
    two = read_entry(tetrameric / "6ldh.pdb").assemblies[0].operators[:2]
    assert read_entry(templates_with(two, chains="A, B") / "6ldh.pdb").assemblies[0].name == ""


def neighbour(dogfish, first, last):
    """Residues of the dogfish enzyme's neighbour across one axis, as chain B."""
    lines = [line for line in dogfish if line.startswith("ATOM") and first <= int(line[22:26]) <= last]
    return [f"{a[:21]}B{a[22:30]}{-float(a[30:38]):8.3f}{a[38:46]}{-float(a[46:54]):8.3f}{a[54:]}" for a in lines]


@pytest.mark.parametrize(("first", "last"), [(165, 185), (160, 240)], ids=["peptide", "domain"])
def test_a_partner_that_no_search_lists_is_found_in_a_hits_entry(templates_with, dogfish, tmp_path, first, last):
    folder = templates_with([np.eye(3, 4)], neighbour(dogfish, first, last), "A, B")
    bound = read_chain(folder / "6ldh.pdb", "B").sequence
    sequence = "".join("A" if k % 5 == 2 else letter for k, letter in enumerate(bound))
    (tmp_path / "partner.fasta").write_text(f">partner\n{sequence}\n")
    options = make_options(templates=folder, complex=True)

    def read_one(path, options):
        enzyme = read_candidates(HHR, options)
        query = replace(enzyme.query, sequence=sequence, consensus="", ss_pred="")
        query = replace(query, chain=query.chain[: len(sequence)], numbers=query.numbers[: len(sequence)])
        return enzyme if path == HHR else replace(enzyme, query=query, hits=(), profile_hits=())

    problem = assemble(read_chains([HHR, tmp_path / "partner.fasta"], options, read_one), options, pipeline.choose)
    assert problem.findings["assembly"]["state"] == "A1B1" and problem.findings["assembly"]["follows"] == ["6ldh:1"]
    assert problem.query.numbers.tolist() == [*range(1, 317), *range(1, len(sequence) + 1)]
    joined = next(each for each in problem.templates if each.hit.name == "6ldh_A")
    assert "".join(joined.chain.sequence[k] for k in joined.position[316:]) == bound


def test_a_chain_that_nothing_places_stands_apart_with_a_warning(tmp_path):
    (tmp_path / "peptide.fasta").write_text(">peptide\nSIINFEKL\n")
    result = hhmodel.build([HHR, tmp_path / "peptide.fasta"], EXAMPLE / "templates", complex=True)
    ca = result.models[0].xyz[:, CA]
    assert result.report["warnings"] and cdist(ca[:316], ca[316:]).min() > 10
    assert result.report["assembly"]["support"] is None


def test_the_records_of_a_query_file_are_the_chains(tetrameric, tmp_path):
    enzyme = (EXAMPLE / "query.fasta").read_text().partition("\n")[2]
    (fasta := tmp_path / "chains.fasta").write_text(f">one\n{enzyme}>two\n{enzyme.lower()}")
    options = make_options(templates=tetrameric, complex=True, query=fasta)
    assembly = assemble(read_chains([HHR], options, read_candidates), options, pipeline.choose).findings["assembly"]
    assert (assembly["state"], assembly["part_of"]) == ("A2", "A4")
    fasta.write_text(">one\nSIINFEKL\n")
    with pytest.raises(InputError, match="has no record for 1ldn_A"):
        read_chains([HHR], options, read_candidates)


def test_one_chain_is_no_complex():
    with pytest.raises(InputError, match="two chains or more"):
        hhmodel.build(HHR, EXAMPLE / "templates", complex=True)


def test_an_unlike_peptide_of_another_length_is_held_by_its_ends(templates_with, dogfish, tmp_path):
    folder = templates_with([np.eye(3, 4)], neighbour(dogfish, 170, 180), "A, B")
    (tmp_path / "peptide.fasta").write_text(">peptide\nWWPWWPWWP\n")
    options = make_options(templates=folder, complex=True)
    chains = read_chains([HHR, tmp_path / "peptide.fasta"], options, read_candidates)
    joined = next(each for each in assemble(chains, options, pipeline.choose).templates if each.hit.name == "6ldh_A")
    from_end = np.where(joined.position[316:] >= 0, len(joined.chain.sequence) - joined.position[316:], 0)
    assert from_end.tolist() == [len(read_chain(folder / "6ldh.pdb", "B").sequence) - k for k in range(3)] + [0] * 3 + [
        3,
        2,
        1,
    ]
