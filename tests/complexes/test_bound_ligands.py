import json

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from typer.testing import CliRunner

import hhmodel
from hhmodel import pipeline
from hhmodel.chemistry import ATOM_NAMES, CA, residue_types
from hhmodel.cli.main import app
from hhmodel.complexes.offer import offer
from hhmodel.complexes.problem import assemble
from hhmodel.data import EXAMPLE
from hhmodel.errors import InputError
from hhmodel.formats.header import Glance, glance
from hhmodel.formats.structure import read_chain
from hhmodel.geometry.superposition import tm_fit
from hhmodel.inputs import read_candidates
from hhmodel.options import make_options

HHR, TEMPLATES = EXAMPLE / "query.hhr", EXAMPLE / "templates"


def problem_for(path=HHR, templates=TEMPLATES, **values):
    options = make_options(templates=templates, **values)
    return assemble([read_candidates(path, options)], options, pipeline.choose)


def self_alignment(path, folder, change=lambda sequence: sequence):
    """An alignment of a file's chain A, as changed, to itself."""
    sequence = read_chain(path, "A").sequence
    name = path.name.partition(".")[0]
    (alignment := folder / "own.fasta").write_text(f">query\n{change(sequence)}\n>{name}_A\n{sequence}\n")
    return alignment


def test_auto_takes_the_cofactor_once_and_says_why_it_leaves_the_rest():
    result = hhmodel.build(HHR, TEMPLATES, ligands="auto")
    model, found = result.models[0], result.report["ligands"]
    (cofactor,) = (each for each in model.ligands if each.name in ("NAD", "NAI"))
    assert {each.name for each in model.ligands} <= {"NAD", "NAI", "FBP"} and model.query.chain_ids == ("A",)
    reasons = {each["name"]: each["reason"] for each in found["left_out"]}
    assert "buffer" in reasons["SO4"] and "phasing" in reasons["CD"] and "by name" in reasons["OXM"]
    # The Rossmann fold's GxGxxG and the aspartate that holds the adenosine's ribose
    placed = next(each for each in found["placed"] if each["name"] == cofactor.name)
    assert {"GLY A 15", "ASP A 38"} <= set(placed["contacts"]) and placed["confidence"] > 0.5
    atoms = model.xyz.reshape(-1, 3)
    assert 2.3 < cdist(atoms[~np.isnan(atoms[:, 0])], cofactor.xyz).min() < 3.2
    assert cdist(model.xyz[37, 6:8], cofactor.xyz).min() < 3.3


def test_a_name_asks_for_that_compound_alone_or_fails_with_the_choices():
    assert [each.name for each in problem_for(ligands="oxm,NAD").ligands] in (["OXM", "NAD"], ["NAD", "OXM"])
    assert {"OXM", "NAD"} <= {each.name for each in problem_for(ligands="auto,OXM,NAD").ligands}
    with pytest.raises(InputError, match=r"--ligands HEM: no probable hit has it .* choices are .*NAD"):
        problem_for(ligands="HEM")
    with pytest.raises(InputError, match="--ligands NAI: its site is taken by NAD"):
        problem_for(ligands="NAD,NAI")


def test_a_metal_keeps_its_coordination_and_goes_when_its_site_does(shared, tmp_path):
    trypsin = shared / "data/structures-wild/1gbt.cif.gz"
    model = hhmodel.build(self_alignment(trypsin, tmp_path), trypsin.parent, ligands="auto").models[0]
    (calcium,) = model.ligands
    away = np.linalg.norm(model.xyz - calcium.xyz[0], axis=2)
    donors = np.argwhere(away < 2.7)
    names = [ATOM_NAMES[residue_types(model.query.sequence)[i]][slot] for i, slot in donors]
    assert calcium.name == "CA" and len(names) >= 4 and all(name[0] == "O" for name in names)
    assert np.nanmin(away) > 2.0

    def without_site(sequence):
        return "".join("W" if near else letter for letter, near in zip(sequence, (away < 5).any(1), strict=True))

    assert not problem_for(self_alignment(trypsin, tmp_path, without_site), trypsin.parent, ligands="auto").ligands


def test_dna_comes_as_polymers_that_stay_paired(shared, tmp_path):
    (file,) = (each for each in (shared / "data/faults/dna").iterdir() if ".pdb" in each.name or ".cif" in each.name)
    alignment = self_alignment(file, tmp_path)
    result = hhmodel.build(alignment, file.parent, ligands="dna")
    model, given = result.models[0], result.problem.ligands
    assert len(model.query.chain_ids) == 4 and all(each.polymer and each.name[0] == "D" for each in model.ligands)
    _, rotation, shift = tm_fit(read_chain(file, "A").xyz[:, CA].astype(float), model.xyz[:, CA].copy(), 300, False)
    ours, theirs = (np.concatenate([each.xyz for each in ligands]) for ligands in (model.ligands, given))
    assert np.sqrt(np.square(theirs @ rotation.T + shift - ours).sum(1).mean()) < 1
    with pytest.raises(InputError, match="choices are DNA"):
        problem_for(alignment, file.parent, ligands="RNA")


@pytest.mark.parametrize("others", [0, 1])
def test_an_alignments_own_ligand_is_copied_with_its_chain(tetrameric, tmp_path, others):
    """It makes no difference if another entry from the same file comes first."""
    sequence = read_chain(tetrameric / "6ldh.pdb").sequence
    entries = [f">P1;query\nsequence:query::::::::\n{sequence}.*\n"]
    for code, end in [("6ldh_A", "-")] * others + [("6ldhA", ".")]:
        entries.append(f">P1;{code}\nstructureX:6ldh:FIRST:A:LAST:A::::\n{sequence}{end}*\n")
    (path := tmp_path / "own.pir").write_text("".join(entries))
    model = hhmodel.build(path, tetrameric, assembly="A2").models[0]
    assert [(each.name, each.chain) for each in model.ligands] == [("SO4", 0), ("SO4", 1)]


def test_a_plain_build_says_what_its_leading_template_offers(tetrameric, dogfish):
    def line(**values):
        options = make_options(templates=tetrameric, **values)
        return offer(pipeline.choose(read_candidates(HHR, options), options))

    assert (
        line(hits=[n for n, h in hit_numbers() if h == "1ez4_A"]) == "The template 1ez4_A binds NAD: add --ligands auto"
    )
    assert (
        line(hits=[n for n, h in hit_numbers() if h == "6ldh_A"])
        == "The template 6ldh_A is a tetramer: add --assembly auto"
    )


def hit_numbers():
    return [(hit.number, hit.name) for hit in read_candidates(HHR, make_options(templates=TEMPLATES)).hits]


def test_hits_shows_states_and_ligands_where_it_has_coordinates(tetrameric):
    def run(*words):
        return CliRunner().invoke(app, ["hits", str(HHR), "-t", str(tetrameric), *words], catch_exceptions=False).stdout

    rows = {row["name"]: (row["state"], row["ligands"]) for row in json.loads(run("--json"))}
    assert rows["6ldh_A"] == ("A4", []) and rows["1a5z_A"] == (None, ["FBP", "NAD", "OXM"])
    assert "State   Ligands" in run() and "FBP,NAD,OXM" in run()


def test_a_glance_at_real_headers(shared, tmp_path):
    wild = shared / "data/structures-wild"
    assert glance(wild / "1out.cif.gz", "B") == Glance((2, 2), {"HEM": 1})
    assert glance(wild / "3jqh.cif.gz", "A").counts == (24,)
    (tmp_path / "cut.cif.gz").write_bytes((wild / "1out.cif.gz").read_bytes()[:300])
    assert glance(tmp_path / "cut.cif.gz", "A") == glance(tmp_path / "absent.pdb", "A") == Glance((), {})
