import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import hhmodel
from hhmodel.errors import InputError
from hhmodel.formats.structure import read_chain
from hhmodel.geometry.superposition import tm_fit
from hhmodel.records import Label, Ligand, Origin


def rmsd(xyz, other):
    ours, theirs = (np.ascontiguousarray(each[:, 1], float) for each in (xyz, other))
    _, rotation, shift = tm_fit(ours, theirs, len(ours), True)
    return np.sqrt(np.square(ours @ rotation.T + shift - theirs).sum(1).mean())


@pytest.fixture(scope="module")
def forms(part):
    """The example's first domain, and the same with its last 50 residues swung out on a hinge."""
    closed, opened = part(5, 148), part(5, 148)
    hinge = closed.xyz[92, 1]
    axis = np.cross(closed.xyz[:92, 1].mean(0) - hinge, closed.xyz[93:, 1].mean(0) - hinge)
    opened.xyz[93:] = (opened.xyz[93:] - hinge) @ Rotation.from_rotvec(
        0.6 * axis / np.linalg.norm(axis)
    ).as_matrix().T + hinge
    return closed, opened


@pytest.mark.parametrize(("like", "built"), [("t1", 0), ("T2", 1), ("3", 1)])
def test_one_state_is_built_whole_and_the_other_is_named(modelled, forms, like, built):
    closed, opened = forms
    result = modelled(closed.sequence, (closed, 0), (opened, 0), (opened, 0), like=like)
    assert rmsd(result.model.xyz, forms[built].xyz) < 0.8 and rmsd(result.model.xyz, forms[1 - built].xyz) > 2
    (found,) = result.report["states"]
    assert sorted(found["states"][0]["hits"]) == [["t1"], ["t2", "t3"]][built]
    assert "2 states" in result.report["notes"][0]


def test_by_default_there_is_no_blend(modelled, forms):
    result = modelled(forms[0].sequence, *((form, 0) for form in forms))
    built = int(result.report["states"][0]["states"][0]["like"][1]) - 1
    assert rmsd(result.model.xyz, forms[built].xyz) < 0.8
    with pytest.raises(InputError, match="--like 1abc: no hit"):
        modelled(forms[0].sequence, (forms[0], 0), like="1abc")


@pytest.mark.parametrize("lender", [0, 1])
def test_a_ligand_brings_its_own_state(modelled, forms, lender):
    origin = Origin(lender + 1, f"t{lender + 1}", Label("A", 200))
    zinc = Ligand("ZN", ("ZN",), ("Zn",), forms[lender].xyz[0, :1] + 30.0, origin, 0, 200)
    result = modelled(forms[0].sequence, *((form, 0) for form in forms), ligands=(zinc,))
    assert rmsd(result.model.xyz, forms[lender].xyz) < 0.8


@pytest.mark.parametrize(("name", "like", "state"), [("ret.pir", None, "1u19"), ("rho.fasta", "3cap", "3cap")])
def test_rhodopsin(shared, name, like, state):
    case = shared / "data/faults/two-states"
    result = hhmodel.build(case / name, case, like=like)
    assert result.report["states"][0]["states"][0]["hits"] == [state]
    assert rmsd(result.model.xyz, read_chain(case / f"{state}.pdb.gz", "A").xyz[:326]) < 1
