from dataclasses import replace

import numpy as np
import pytest

import hhmodel
from hhmodel import pipeline
from hhmodel.assessment.ranking import assess
from hhmodel.cli.screen import findings
from hhmodel.guide import make_guide
from hhmodel.records import Label, Ligand, Origin


@pytest.fixture(scope="module")
def built(modelled, part):
    """With a zinc on the side chain of Asp 38, and a water far from all."""
    chain = part(0, 100)
    away = chain.xyz[37, 6] - chain.xyz[37, 5]
    zinc = Ligand("ZN", ("ZN",), ("Zn",), chain.xyz[37, 6:7] + 1.6 * away, Origin(1, "t1", Label("A", 200)), 0, 101)
    water = replace(zinc, name="HOH", atom_names=("O",), elements=("O",), xyz=zinc.xyz + 40, number=102)
    return modelled(chain.sequence, (chain, 0), ligands=(zinc, water))


def reported(built, **changes):
    model = assess(replace(built.model, **changes), make_guide(built.problem, built.options))
    return pipeline.result_of([model], built.problem, built.options, "q")


def test_bonds_and_coordination_are_no_clashes(built):
    assert not built.report["models"][0]["flaws"]
    assert all(atom.residue < 100 for clash in built.model.assessment.validation.clashes for atom in clash.atoms)


def test_an_overlap_with_a_water_is_a_flaw_and_costs_that_residue_its_confidence(built):
    zinc, water = built.model.ligands
    on_valine = built.model.xyz[8, 5:6] + 1.9 * (built.model.xyz[8, 5] - built.model.xyz[8, 4]) / 1.53
    result = reported(built, ligands=(zinc, replace(water, xyz=on_valine)))
    assert ["A 9 VAL CG1", "A 102 HOH O"] in [
        each["atoms"] for each in result.report["models"][0]["validation"]["worst_clashes"]
    ]
    assert "A 102 HOH O" in result.report["models"][0]["flaws"][0]
    assert result.model.confidence[8] < 50 < 80 < built.model.confidence[8]


@pytest.mark.parametrize(("turn", "key"), [(180, "other_cis_peptides"), (70, "twisted_peptides")])
def test_a_turned_peptide_and_the_distances_that_it_breaks_are_listed(built, turn, key):
    from scipy.spatial.transform import Rotation

    xyz = built.model.xyz.copy()
    axis = xyz[50, 0] - xyz[49, 2]
    rotation = Rotation.from_rotvec(np.radians(turn) * axis / np.linalg.norm(axis)).as_matrix()
    xyz[50:] = (xyz[50:] - xyz[50, 0]) @ rotation.T + xyz[50, 0]
    report = reported(built, xyz=xyz).report
    checked = report["models"][0]["validation"]
    assert checked[key] == ["A 51"] and checked["missed_restraints"] > 50
    assert not built.report["models"][0]["validation"]["missed_restraints"]
    assert any(line.startswith("Validation: ") and f"{checked['clashes']} clashes" in line for line in findings(report))


def test_a_mirror_image_is_full_of_ramachandran_outliers(built):
    outliers = [
        len(each.model.assessment.validation.rama_outliers) for each in (built, reported(built, xyz=-built.model.xyz))
    ]
    assert outliers[0] <= 3 and outliers[1] > 25


@pytest.mark.parametrize("name", ["ov2.pir", "g48v.pir"])
def test_real_overlaps_are_relieved_or_reported(shared, name):
    from scipy.spatial import KDTree

    result = hhmodel.build(shared / "data/faults/clashes" / name, shared / "data/faults/clashes")
    model, xyz = result.model, result.model.flat_xyz()
    present = np.flatnonzero(~np.isnan(xyz[:, 0]))
    i, j = present[KDTree(xyz[present]).query_pairs(2.1, output_type="ndarray")].T // 14
    far = (i < len(model.xyz)) & ((j - i > 1) | (j >= len(model.xyz))) & ~np.isin(i, model.disulfides)
    assert (model.confidence[i[far]] < 50).all()
    assert result.report["models"][0]["flaws"] or not far.any()
