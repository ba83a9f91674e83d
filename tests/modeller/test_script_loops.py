"""LoopModel, selections and starts on the native builder."""

from pathlib import Path

import gemmi
import numpy as np
import pytest
from small_jobs import PART, TEMPLATE, assert_joined, make, xyz_of

from hhmodel.automodel.native import (
    AutoModel,
    DOPELoopModel,
    Environ,
    LoopModel,
    Selection,
    assess,
)
from hhmodel.chemistry import CA
from hhmodel.data import EXAMPLE
from hhmodel.errors import InputError, OutputError
from hhmodel.formats.structure import read_structure


def test_unselected_atoms_stay_where_the_template_has_them():
    class Filling(AutoModel):
        def select_atoms(self):
            return Selection(self.residue_range("26:A", "33:A"))

    make(Filling, PART[:28] + "---" + PART[28:], PART[:28] + "GSG" + PART[28:])
    xyz = xyz_of()
    assert xyz[:25] == pytest.approx(TEMPLATE.xyz[:25], abs=1e-3, nan_ok=True)
    assert xyz[33:, :5] == pytest.approx(TEMPLATE.xyz[30:60, :5], abs=1e-3, nan_ok=True)
    assert_joined(xyz)


def test_selections_and_addresses():
    job = make(stage=2)
    whole, part = Selection(job), Selection(job.residue_range("2:A", 3))
    assert len(part) + len(whole - part) == len(job.atoms) and len(part.only_mainchain()) == 12
    assert [atom.residue.num for atom in (part & Selection(job.chains["A"])).only_atom_types("CA")] == ["2", "3", "4"]
    ca = job.atoms["CA:9:A"]
    assert (ca.x, ca.y, ca.z) == pytest.approx(TEMPLATE.xyz[8, CA], abs=1e-3)
    assert {atom.name for atom in Selection(ca).select_sphere(1.6)} <= {"N", "CA", "C", "CB"}
    for address in ("61:A", "9:B"):
        with pytest.raises(KeyError, match="they run from '1:A' to '60:A'"):
            job.residues[address]


def test_an_inifile_is_the_start():
    make(stage=2)
    structure = gemmi.read_structure("q.ini", format=gemmi.CoorFormat.Pdb)
    structure[0].transform_pos_and_adp(gemmi.Transform(gemmi.Mat33(), gemmi.Vec3(100, 0, 0)))
    structure.write_pdb("mine.pdb")
    make(inifile="mine.pdb")
    assert np.abs(xyz_of() - xyz_of("mine.pdb"))[:, CA].mean() < 0.5
    with pytest.raises(InputError, match="amino acid 1 is M, but q has W"):
        make(target="W" + PART[1:], inifile="mine.pdb")


def test_loop_models_of_each_model():
    class Loops(LoopModel):
        def make(self, exit_stage):
            self.loop.ending_model = 2
            super().make(exit_stage)

    job = make(Loops, PART[:28] + "----" + PART[28:], PART[:28] + "GSDG" + PART[28:])
    assert [(each["name"], each["num"], each["loopnum"]) for each in job.loop.outputs] == [
        ("q.BL00010001.pdb", 1, 1),
        ("q.BL00020001.pdb", 1, 2),
    ]
    model, first, second = map(xyz_of, ("q.B99990001.pdb", "q.BL00010001.pdb", "q.BL00020001.pdb"))
    assert np.flatnonzero(np.abs(first - model)[:, CA].max(1) > 0.002).tolist() == list(range(26, 34))
    assert np.abs(first - second)[:, CA].max() > 0.3
    assert_joined(first)


def test_loops_of_a_given_structure_keep_its_labels():
    structure = gemmi.read_structure(str(EXAMPLE / "templates/1a5z_A.pdb.gz"))
    chain = structure[0][0]
    del chain[60:]
    chain.name = "X"
    for number, residue in enumerate(chain, 501):
        residue.seqid = gemmi.SeqId(number, " ")
    structure.write_pdb("given.pdb")

    class Loop(LoopModel):
        def select_loop_atoms(self):
            return Selection(self.residue_range("525:X", "530:X"))

    Loop(Environ(), inimodel="given.pdb", sequence="q", loop_assess_methods=assess.DOPE).make()
    result = read_structure(Path("q.BL00010001.pdb"))
    assert result.chain_ids() == ["X"] and result.number[[0, -1]].tolist() == [501, 560]
    moved = np.abs(result.polymer.xyz - TEMPLATE.xyz[:60])[:, CA].max(1) > 0.002
    assert np.flatnonzero(moved).tolist() == list(range(24, 30))
    assert_joined(result.polymer.xyz)


def looping(first, last, base=LoopModel):
    return type("Loop", (base,), {"select_loop_atoms": lambda self: Selection(self.residue_range(first, last))})


@pytest.mark.parametrize(("first", "last", "tip"), [("1:A", "7:A", 0), ("54:A", "60:A", 59)])
def test_a_terminus_leaves_its_template(first, last, tip):
    """Two templates differ only in that end, so the same loop models must come of both."""
    make(stage=2)
    structure, tips = gemmi.read_structure("q.ini", format=gemmi.CoorFormat.Pdb), []
    for shift in (0, 1):
        for k in range(*((0, 7) if tip == 0 else (53, 60))):
            for atom in structure[0][0][k]:
                atom.pos += gemmi.Position(0.6 * shift * (7 - abs(k - tip)), 0, 0)
        structure.write_pdb("given.pdb")
        looping(first, last)(Environ(), inimodel="given.pdb", sequence="q").make()
        tips.append(xyz_of("q.BL00010001.pdb")[tip, CA])
    assert np.linalg.norm(tips[0] - tips[1]) < 1  # of 4.2 Å between the templates' tips


def test_an_inimodel_keeps_insertion_codes_and_has_each_chain_once():
    """As in the wwPDB's files, the ligands follow all the chains."""
    source = gemmi.read_structure(str(EXAMPLE / "templates/1a5z_A.pdb.gz"))[0][0]
    lines, numbers = [], [*(f"{n} " for n in range(1, 13)), "12A", "12B", "12C", *(f"{n} " for n in range(13, 28))]
    for k, residue in enumerate(source[:60]):
        label = "HL"[k // 30] + numbers[k % 30].rjust(5)
        lines += [("ATOM  ", atom.name, residue.name, label, atom.pos.tolist(), atom.name[0]) for atom in residue]
    centre = np.nanmean(TEMPLATE.xyz[:60], (0, 1))
    lines += [("HETATM", "ZN", "ZN", f"{name} 301 ", centre + 30 * side, "ZN") for name, side in (("H", 1), ("L", -1))]
    Path("given.pdb").write_text(
        "".join(
            f"{record}{n:5}  {atom:<3} {name:>3} {label}   {x:8.3f}{y:8.3f}{z:8.3f}  1.00 20.00          {element:>2}\n"
            for n, (record, atom, name, label, (x, y, z), element) in enumerate(lines, 1)
        )
    )
    env = Environ()
    env.io.hetatm = True
    looping("12:L", "13:L", DOPELoopModel)(env, inimodel="given", sequence="q").make()
    given, result = (read_structure(Path(name)) for name in ("given.pdb", "q.BL00010001.pdb"))
    assert b"".join(result.chain_id.tolist()) == b"H" * 31 + b"L" * 31
    assert sorted(map(result.label, range(62))) == sorted(map(given.label, range(62)))
    moved = np.abs(result.polymer.xyz - given.polymer.xyz)[:, CA].max(1) > 0.002
    assert [str(result.label(row)) for row in result.rows[moved]] == ["L 12", "L 12A", "L 12B", "L 12C", "L 13"]
    with pytest.raises(OutputError, match="over this input"):
        looping("12:L", "13:L")(env, inimodel="q.BL00010001.pdb", sequence="q").make()


def test_insertions_and_deletions_are_found():
    job = make(
        template=PART[:20] + "---" + PART[20:], target=PART[:20] + "GSG" + PART[20:40] + "--" + PART[42:], stage=2
    )
    (inserted,), (deleted,) = job.get_insertions(None, 1, 15, 1), job.get_deletions(None, 2)
    assert [[each.index for each in part] for part in (inserted, deleted)] == [[20, 21, 22, 23, 24], [42, 43, 44, 45]]
