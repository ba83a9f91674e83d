from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import hhmodel
from hhmodel.assessment.ranking import assess
from hhmodel.data import EXAMPLE
from hhmodel.formats.structure import read_chain
from hhmodel.geometry.lddt import ca_lddt
from hhmodel.guide import make_guide


@pytest.fixture(scope="module")
def example():
    return hhmodel.build(EXAMPLE / "query.hhr", EXAMPLE / "templates")


def true_lddt(result, native):
    return 100 * ca_lddt(result.model.xyz[:, 1], native.xyz[:, 1])


def test_lddt_is_that_of_its_definition(example, native):
    true, ours = (cdist(xyz[:, 1], xyz[:, 1]) for xyz in (native.xyz, example.model.xyz))
    scored = (true < 15) & (true > 0)
    lddt = sum(((np.abs(true - ours) < limit) & scored).sum(1) for limit in (0.5, 1, 2, 4)) / (4 * scored.sum(1))
    np.testing.assert_allclose(true_lddt(example, native), 100 * lddt, atol=0.5)


def test_confidence_follows_true_lddt_and_notices_damage(example, native):
    predicted, lddt = example.model.confidence, true_lddt(example, native)
    assert np.corrcoef(predicted, lddt)[0, 1] > 0.6
    assert abs(predicted.mean() - lddt.mean()) < 6
    xyz = example.model.xyz.copy()
    xyz[100:110] += 3
    damaged = assess(replace(example.model, xyz=xyz), make_guide(example.problem, example.options))
    assert (damaged.confidence < predicted - 15)[100:110].all()


def test_the_example_gives_no_warning(example):
    report = example.report
    assert (report["unreliable"], report["warnings"], report["notes"], report["states"]) == (False, [], [], [])


def test_a_template_for_one_third_says_little_of_the_rest(modelled, native, part):
    result = modelled(native.sequence, (part(0, 105), 0))
    error = result.model.confidence - true_lddt(result, native)
    assert abs(error[105:].mean()) < 8 and abs(error[:105].mean()) < 15
    assert result.report["unreliable"] and "cover only 33%" in result.report["warnings"][0]
    assert result.report["models"][0]["low_confidence"][-1]["last"] == 316


def test_a_long_coil_and_a_chain_without_a_template_get_no_confidence(modelled, native, part):
    result = modelled(f"{native.sequence[:60]}{native.sequence[100:] * 5}/{native.sequence[150:230]}", (part(0, 60), 0))
    assert result.model.confidence[100:-80].mean() < 45 and result.model.confidence[-80:].mean() < 50
    assert "no template covers chain B" in result.report["warnings"][1]


def test_a_bare_alignment_to_another_fold_is_unreliable(modelled, native, part):
    result = modelled(native.sequence[5:145], (part(170, 310), 0))
    assert result.report["unreliable"] and result.report["models"][0]["predicted_tm"] < 0.4
    assert "UNRELIABLE MODEL" in result.text()


def test_a_prediction_is_no_surer_than_its_plddt_and_gives_way_to_a_crystal(modelled, native, part):
    """Its last 25 residues stand off at a right angle, at pLDDT 35."""
    prediction = part(0, 150, predicted=True, resolution=np.nan, bfactor=np.where(np.arange(150) < 125, 93.0, 35.0))
    pivot = prediction.xyz[125, 1].copy()
    prediction.xyz[125:] = (prediction.xyz[125:] - pivot) @ np.array([[0, 0, 1], [0, 1, 0], [-1, 0, 0]]) + pivot
    alone = modelled(native.sequence[:150], (prediction, 0))
    assert (alone.model.confidence <= prediction.bfactor).all() and alone.model.confidence[20:100].mean() > 75

    sequence = "".join("A" if i % 4 == 0 and letter not in "GP" else letter for i, letter in enumerate(native.sequence))
    crystal = part(0, 150, sequence=sequence[:150])
    crystal.xyz[np.array([*crystal.sequence]) == "A", 5:] = np.nan
    both = modelled(native.sequence[:150], (prediction, 0), (crystal, 0))
    assert true_lddt(both, crystal)[130:].mean() > 85 and both.model.confidence[130:].mean() > 60
    assert both.report["models"][0]["provenance"][-1]["template"] == "t2"


@pytest.mark.parametrize("name", ["AF-A0A024L8A3-F1-model_v4.cif.gz", "colabfold-unrelaxed.pdb.gz"])
def test_real_predictions_as_their_own_templates(modelled, shared, name):
    chain = read_chain(shared / "data/structures-wild" / name)
    assert (modelled(chain.sequence, (chain, 0)).model.confidence <= chain.bfactor).all()


@pytest.mark.parametrize(("case", "folder"), [("third-covered/third.pir", EXAMPLE), ("unrelated/un.pir", None)])
def test_real_inputs_that_once_misled(shared, native, case, folder):
    path = shared / "data/faults" / case
    result = hhmodel.build(path, folder or path.parent)
    assert result.report["unreliable"]
    assert abs(np.mean(result.model.confidence - true_lddt(result, native))) < 8
