import numpy as np
import pytest
from scipy.spatial.distance import cdist

import hhmodel


@pytest.fixture(scope="module")
def two_chains(native):
    """The example's two domains, which pack against each other."""
    return f"{native.sequence[5:148]}/{native.sequence[150:310]}"


def gap(result):
    first, second = (result.model.xyz[result.model.query.chain == chain, 1] for chain in (0, 1))
    return cdist(first, second).min()


@pytest.mark.parametrize("backend", ["native", "mtmg"])
def test_chains_from_separate_files_are_named_and_kept_apart(modelled, part, two_chains, backend):
    result = modelled(two_chains, (part(5, 148), 0), (part(150, 310), 143), backend=backend)
    best, (warning,) = result.report["models"][0], result.report["warnings"][-1:]
    assert gap(result) > 19 and "no probable template places A 1-143 against B 144-303" in warning
    assert {group["frame"] for group in best["groups"]} == {1, 2}
    assert "no probable template places" in result.text("pdb") and "no probable template" in result.text("cif")


def test_chains_of_one_file_keep_their_interface_and_are_surer_for_it(modelled, part, two_chains):
    templates = (part(5, 148), 0), (part(150, 310), 143)
    result, loose = modelled(two_chains, *templates, paths="one file"), modelled(two_chains, *templates)
    best = result.report["models"][0]
    assert gap(result) < 6 and not result.report["warnings"]
    assert {group["frame"] for group in best["groups"]} == {1}
    assert min(each["confidence"] for each in best["interfaces"]) > 80
    assert best["confidence"] > loose.report["models"][0]["confidence"] + 4


def test_domains_that_share_no_template_are_named_and_their_interface_is_not_trusted(modelled, native, part):
    result = modelled(native.sequence, (part(0, 145), 0), (part(152, 316), 152))
    best = result.report["models"][0]
    assert "places A 1-145 against A 153-316" in result.report["warnings"][-1]
    across = [each for each in best["interfaces"] if len({best["groups"][n - 1]["frame"] for n in each["groups"]}) > 1]
    assert all(each["confidence"] < 30 for each in across)
    assert [(each["template"], each["first"]) for each in best["provenance"] if each["template"]] == [
        ("t1", 1),
        ("t2", 153),
    ]
    assert np.all(result.model.assessment.follows[146:151] == -1)


def test_real_chains_that_nothing_places(shared):
    case = shared / "data/faults/loose-chains"
    result = hhmodel.build(case / "mono.pir", case)
    assert "places A 1-142 against B 143-288" in result.report["warnings"][-1]
