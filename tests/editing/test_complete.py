import io
import json
from itertools import pairwise

import gemmi
import numpy as np
import openmm
import pytest
from openmm import app, unit

from hhmodel.data import EXAMPLE
from hhmodel.editing.api import complete, complete_many
from hhmodel.editing.plan import new_labels
from hhmodel.errors import InputError, OutputError
from hhmodel.formats.text import read_text
from hhmodel.records import Label

GAP = range(56, 60)  # residues 155 to 158, VFAP


def changes(result):
    return result.report["models"][0]["changes"]


def peptide_lengths(structure):
    chain = list(structure[0][0].get_polymer().first_conformer())
    return np.array([a["C"][0].pos.dist(b["N"][0].pos) for a, b in pairwise(chain)])


@pytest.mark.parametrize("kind", ["pdb", "cif"])
def test_a_gap_is_filled_and_all_else_is_kept(crystal, saved, atoms, kind):
    given = crystal(without=[1, 2, *GAP])
    del given[0][0]["107"][0][8:]  # the end of Arg
    result = complete(saved(given, f"x.{kind}"))
    for written in "pdb", "cif":
        structure = gemmi.read_structure_string(result.text(written))
        before, after = atoms(given), atoms(structure)
        assert all(after[key] == value for key, value in before.items() if not 153 <= int(key[1].strip("A")) <= 160)
        assert {key[:4] for key in after} == {key[:4] for key in atoms(crystal(without=[1, 2]))} | {
            ("X", "174", "ALA", "OXT")
        }
        assert (structure.cell.parameters, structure.spacegroup_hm) == (given.cell.parameters, "P 1 21 1")
        assert structure.entities[0].full_sequence == given.entities[0].full_sequence
        assert peptide_lengths(structure) == pytest.approx(1.33, abs=0.06)
    (built,) = changes(result)["built"]
    assert (built["chain"], built["first"], built["last"], built["sequence"]) == ("X", "155", "158", "VFAP")
    assert 0 < built["confidence"] < 100 and changes(result)["added_atoms"]["ARG X 107"] == ["CZ", "NH1", "NH2"]


def test_ends_loops_and_ensembles(crystal, saved, atoms):
    given = crystal(without=[1, 2, 74, 75])
    result = complete(saved(given), ends=True, loop="x:150-157", models=2)
    built = [(row["first"], row["last"]) for row in changes(result)["built"]]
    assert built == [("101", "102"), ("150", "151"), ("153", "157"), ("173", "174")]
    assert any("HIS X 152" in note for note in result.report["notes"])  # it holds the zinc
    first, second = (atoms(result.text(rank=rank)) for rank in (1, 2))
    loop, histidine = ("X", "155", "VAL", "CA", "\0"), ("X", "152", "HIS", "NE2", "\0")
    assert len({first[loop], second[loop], atoms(given)[loop]}) == 3 and first[histidine] == atoms(given)[histidine]


def test_a_gap_needs_a_sequence(crystal, saved, tmp_path):
    path = saved(crystal(without=GAP, listed=False))
    with pytest.raises(InputError, match=r"between LYS X 154 and LYS X 159.*--query"):
        complete(path)
    sequence = gemmi.one_letter_code(crystal().entities[0].full_sequence)
    (query := tmp_path / "q.fa").write_text(f">other\n{'WHY' * 20}\n>mine\nGG{sequence.lower()}\n")
    result = complete(path, query=query)
    assert (
        changes(result)["built"][0]["sequence"] == "VFAP" and "other in q.fa fits no chain." in result.report["notes"]
    )
    assert gemmi.one_letter_code(gemmi.read_pdb_string(result.text()).entities[0].full_sequence) == "GG" + sequence


def test_a_ter_at_a_gap_does_not_end_the_chain(crystal, tmp_path):
    lines = crystal(without=GAP).make_pdb_string().splitlines()
    lines.insert(next(n for n, line in enumerate(lines) if " N   LYS X 159" in line), "TER")
    (path := tmp_path / "x.pdb").write_text("\r\n".join(lines))
    text = complete(path).text()
    assert text.count("\nTER") == 1 and len(peptide_lengths(gemmi.read_pdb_string(text))) == 74


def test_a_gap_that_cannot_be_spanned_stays_open(crystal, saved):
    given = crystal(without=[56])
    for residue in given[0][0][55:]:
        for atom in residue:
            atom.pos += gemmi.Position(40, 0, 0)
    result = complete(saved(given))
    assert not changes(result)["built"] and any("stays open" in note for note in result.report["notes"])


def test_new_residues_displace_waters_and_keep_clear_of_ligands(crystal, saved, atoms):
    free = atoms(complete(saved(crystal(without=GAP))).text())
    ca, ring = (np.array(free["X", "156", "PHE", name, "\0"][:3]) for name in ("CA", "CZ"))
    wet = complete(saved(crystal(without=GAP, groups=[("HOH", 402, [("O", "O", ca)])])))
    assert changes(wet)["displaced_waters"] == ["HOH X 402"]
    assert [key[1] for key in atoms(wet.text()) if key[2] == "HOH"] == ["401"]
    blocked = atoms(complete(saved(crystal(without=GAP, groups=[("UNL", 302, [("C1", "C", ring)])]))).text())
    assert min(np.linalg.norm(value[:3] - ring) for key, value in blocked.items() if key[1] == "156") > 2.8


def test_numbers_that_fit():
    def between(before, after, count, *taken):
        ends = [each and Label("A", *each) for each in (before, after)]
        labels = new_labels(*ends, count, {*filter(None, ends), *(Label("A", n) for n in taken)})
        return " ".join(f"{label.number}{label.insertion}" for label in labels)

    assert between((10,), (14,), 3) == "11 12 13"
    assert between((10,), (12,), 3) == "11 11A 11B"
    assert between((10, "A"), (11,), 2) == "10B 10C"
    assert between((1106,), (219,), 2) == "1107 1108"
    assert between(None, (2,), 3) == "-1 0 1"
    assert between((10,), None, 3, 12) == "11 11A 11B"
    assert between((10,), (11,), 27, 250).split()[::26] == ["301", "327"]


def test_a_batch_and_no_file_lost(crystal, saved, tmp_path):
    good, bad = saved(crystal(without=GAP), "good.cif"), saved(crystal(without=GAP, listed=False), "bad.pdb")
    failed, done = complete_many([bad, good], tmp_path / "out")
    assert "--query" in failed.error and done.model == tmp_path / "out" / "good.pdb"
    assert json.loads(done.model.with_suffix(".json").read_text())["edit"]["command"] == "complete"
    assert complete_many([good], tmp_path / "out")[0].reused
    with pytest.raises(OutputError, match="an input"):
        complete(good, good)


WHOLE = "1a8o 1gbt 1out 2ofg 3jqh AF-A amber charmm colabfold"
REFUSED = "6wqa"  # it has gaps, and no sequence


def test_every_wild_file(shared, atoms):
    paths = sorted((shared / "data" / "structures-wild").glob("*.gz"))
    assert len(paths) == 16
    for path in paths:
        if path.name.startswith(REFUSED):
            with pytest.raises(InputError, match="--query"):
                complete(path)
            continue
        result = complete(path)
        before, found = atoms(result.given.structure), changes(result)
        moved = {name.split()[-1] for name in found["backbone_moved"] + found["repacked"] + found["displaced_waters"]}
        moved |= {row[end] for row in found["built"] for end in ("first", "last")}
        for kind in "pdb", "cif":
            structure = gemmi.read_structure_string(result.text(kind))
            after = atoms(structure)
            assert all(after[key] == value for key, value in before.items() if key[1] not in moved), path.name
            assert (len(after) == len(before)) == path.name.startswith(tuple(WHOLE.split())), path.name
            assert len(structure) == len(result.given.whole) and not found["breaks"]


def test_openmm_minimises_completed_trypsin(shared):
    result = complete(shared / "data" / "structures-wild" / "1gbt.cif.gz", loop="A:145-149")
    assert gemmi.read_pdb_string(result.text())[0]["A"]["195"][0].name == "SER"
    file = app.PDBFile(io.StringIO(result.text()))
    protein, field = app.Modeller(file.topology, file.positions), app.ForceField("amber14-all.xml")
    protein.delete([each for each in file.topology.residues() if "N" not in {atom.name for atom in each.atoms()}])
    platform = openmm.Platform.getPlatformByName("CPU")
    platform.setPropertyDefaultValue("Threads", "1")
    protein.addHydrogens(platform=platform)
    system = field.createSystem(protein.topology)
    context = openmm.Context(system, openmm.VerletIntegrator(0.001), platform)
    context.setPositions(protein.positions)
    openmm.LocalEnergyMinimizer.minimize(context, maxIterations=30)
    assert sum(a.name == b.name == "SG" for a, b in protein.topology.bonds()) == 6
    assert context.getState(getEnergy=True).getPotentialEnergy() < 0 * unit.kilojoule_per_mole


def test_anisotropy_charges_segments_and_alternatives_are_kept(crystal, saved):
    given = crystal(without=GAP)
    for residue in given[0][0]:
        residue.segment = "PROA"
        for atom in residue:
            atom.aniso = gemmi.SMat33f(0.3, 0.2, 0.1, 0, 0, 0.05)
    given[0][0]["301"][0][0].charge = 2
    serine = given[0][0]["141"][0]
    serine["OG"][0].altloc = "A"
    serine.add_atom(serine["OG"][0].clone()).altloc = "B"
    lines = [
        {
            line[:6] + line[11:].rstrip()
            for line in text.splitlines()
            if line.startswith(("ATOM", "HETATM", "ANISOU")) and not 153 <= int(line[22:26]) <= 160
        }
        for text in (given.make_pdb_string(), complete(saved(given)).text())
    ]
    assert lines[0] <= lines[1] and len(lines[1] - lines[0]) == 1  # OXT


def test_relatives_guide_a_gap(saved, atoms, tmp_path, language_model):
    structure = gemmi.read_pdb_string(read_text(EXAMPLE / "native.pdb.gz"))
    native = atoms(structure)
    (folder := tmp_path / "relatives").mkdir()
    path = saved(structure, "relatives/own.pdb")
    assert "No relative" in complete(path, loop="A:145-156", templates=folder).report["notes"][0]

    def error(**options):
        result = complete(path, loop="A:145-156", **options)
        built = atoms(result.text())
        assert all(built[key] == value for key, value in native.items() if key[3] == "CA" and int(key[1]) < 143)
        keys = [key for key in native if key[3] == "CA" and 145 <= int(key[1]) <= 156]
        return np.sqrt(np.mean([np.square(np.subtract(built[key][:3], native[key][:3])).sum() for key in keys]))

    assert error(templates=EXAMPLE / "templates") < min(1.0, error())
