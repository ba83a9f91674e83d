import filecmp
import json
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import hhmodel
from hhmodel import pipeline
from hhmodel.assessment.report import make_report
from hhmodel.data import EXAMPLE
from hhmodel.errors import InputError
from hhmodel.formats.structure import read_chain
from hhmodel.geometry.superposition import tm_fit
from hhmodel.guide import make_guide
from hhmodel.inputs.sequences import read_sequences

HHR, TEMPLATES = EXAMPLE / "query.hhr", EXAMPLE / "templates"


@pytest.fixture(scope="module")
def result():
    return hhmodel.build(str(HHR), str(TEMPLATES), models=2, seed=3)


def test_the_example_is_close_to_its_native(result):
    native = read_chain(EXAMPLE / "native.pdb.gz")
    assert native.sequence == result.model.query.sequence
    ca = [np.ascontiguousarray(xyz[:, 1], float) for xyz in (result.model.xyz, native.xyz)]
    assert tm_fit(*ca, len(native.sequence), True)[0] > 0.88
    assert not result.report["unreliable"]
    assert "UNRELIABLE MODEL" not in result.text()


def test_models_differ_are_ranked_and_come_back_from_their_seed(result):
    best, other = result.models
    assert best.confidence.mean() >= other.confidence.mean()
    assert np.nanmax(abs(best.xyz - other.xyz)) > 0.1
    alone = hhmodel.build(HHR, TEMPLATES, seed=result.report["models"][1]["seed"])
    np.testing.assert_array_equal(alone.model.xyz, other.xyz)


def test_saved_files_hold_the_models_and_strict_json(result, tmp_path):
    files = result.save(tmp_path / "best.cif")
    assert [file.name for file in files] == ["best.cif", "best.rank2.cif"]
    for file, model in zip(files, result.models, strict=True):
        chain = read_chain(file)
        np.testing.assert_allclose(chain.xyz, model.xyz, atol=1e-3)
        np.testing.assert_allclose(chain.bfactor, model.confidence, atol=0.06)
    report = json.loads((tmp_path / "best.json").read_text(), parse_constant=pytest.fail)
    assert [row["name"] for row in report["templates"]] == [template.hit.name for template in result.problem.templates]


def test_only_long_stretches_without_a_template_are_unreliable(result):
    position = np.arange(316)
    position[:6] = position[50:62] = position[100:113] = position[-5:] = -1
    template = replace(result.problem.templates[0], position=position)
    chance = np.where(np.arange(316) // 10 == 10, 0, -1)  # an improbable hit on ten residues of the long gap
    guess = replace(template, position=chance, hit=replace(template.hit, probability=0.3))
    problem = replace(result.problem, templates=(template, guess), weights=np.ones(2), predicted_tm=np.ones(2))
    report = make_report(
        "q", problem, pipeline.rank(result.models, make_guide(problem, result.options)), result.options, {}
    )
    assert [(row["first"], row["last"]) for row in report["unreliable_stretches"]] == [(1, 6), (101, 113)]
    assert report["coverage"] == pytest.approx(1 - 26 / 316, abs=1e-4)
    assert "UNRELIABLE RESIDUES A 101-113" in replace(result, report=report).text()


def test_improbable_hits_are_labelled_in_both_formats(tmp_path):
    (tmp_path / "weak.hhr").write_text(re.sub(r"Probab=\S+", "Probab=12.00", HHR.read_text()))
    result = hhmodel.build(tmp_path / "weak.hhr", TEMPLATES, select="first")
    assert result.report["unreliable"]
    assert "12.0%" in result.report["warnings"][0]
    assert "UNRELIABLE MODEL" in result.text("pdb")
    assert "UNRELIABLE MODEL" in result.text("cif")


def test_a_search_is_kept_even_if_no_model_comes_of_it(database, tmp_path):
    (tmp_path / "mine.fasta").write_text(read_sequences(EXAMPLE / "query.fasta")[0].sequence[:60])
    with pytest.raises(hhmodel.HHModelError, match="template"):
        hhmodel.build(tmp_path / "mine.fasta", templates=tmp_path, output=tmp_path / "out", db=database)
    assert "1ez4_A" in (tmp_path / "out" / "mine.hhr").read_text()


def test_the_model_does_not_depend_on_the_number_of_threads(command, tmp_path):
    for jobs in (1, 2):
        arguments = [EXAMPLE / "query.hhr", "-t", EXAMPLE / "templates", "-o", tmp_path / f"{jobs}.pdb"]
        assert command("build", *arguments, "--jobs", jobs).returncode == 0
    assert filecmp.cmp(tmp_path / "1.pdb", tmp_path / "2.pdb", shallow=False)


def test_formats_go_by_their_usual_names_and_nothing_is_guessed(result):
    assert result.text("CIF") == result.text("mmcif") == result.text("cif") != result.text("PDB")
    for arguments in ({"format": "mol2"}, {"rank": 0}, {"rank": -1}, {"rank": 3}, {"rank": 1.5}):
        with pytest.raises(InputError):
            result.text(**arguments)
    with pytest.raises(InputError, match="pdb or cif"):
        hhmodel.build_many([HHR], TEMPLATES, format="xyz")


def test_running_out_of_memory_in_a_network_is_not_called_our_fault():
    program = """
import resource, numpy, psutil
from hhmodel.errors import one_line
from hhmodel.restraints.runtime import run_network
features = numpy.zeros((20_000_000, 3), "float32")
run_network(None, "mixture_n_o", features=features[:2])
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**27, -1))
try:
    run_network(None, "mixture_n_o", features=features)
except Exception as error:
    print(one_line(error))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.stdout.startswith("out of memory"), done.stderr) == (True, "")
