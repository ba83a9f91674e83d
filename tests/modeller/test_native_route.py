"""AutoModel on the native builder."""

from pathlib import Path

import gemmi
import numpy as np
import pytest
from small_jobs import PART, TEMPLATE, files, make, with_tail, xyz_of

import hhmodel
from hhmodel.assessment.dope import dope
from hhmodel.automodel.native import (
    Alignment,
    AutoModel,
    Environ,
    Selection,
    autosched,
    physical,
    refine,
)
from hhmodel.backends.modeller.terms import file_terms
from hhmodel.backends.modeller.topology import read_atoms
from hhmodel.chemistry import CA, residue_types
from hhmodel.data import EXAMPLE
from hhmodel.errors import OutputError
from hhmodel.formats.rsr import read_restraints
from hhmodel.formats.structure import read_chain, read_structure
from hhmodel.guide import make_guide
from hhmodel.inputs import read_candidates
from hhmodel.options import make_options


def test_a_script_runs_with_only_its_import_changed(no_modeller, small_run, capsys):
    script = f"""
from hhmodel.automodel import *
log.verbose()
env = environ()
env.io.atom_files_directory = {str(small_run.folder)!r}
a = automodel(env, alnfile={str(small_run.alignment)!r}, knowns=("1a5z_A",), sequence="part",
              assess_methods=(assess.DOPE, assess.GA341))
a.starting_model, a.ending_model = 1, 2
a.make()
log.minimal()
"""
    exec(script, names := {})
    assert files() == ["part.B99990001.pdb", "part.B99990002.pdb", "part.ini", "part.rsr"]
    first, second = names["a"].outputs
    assert (second["name"], second["num"], second["failure"]) == ("part.B99990002.pdb", 2, None)
    assert first["confidence"] == pytest.approx(read_chain(Path(first["name"])).bfactor.mean(), abs=0.01)
    assert first["pdfterms"][physical.ca_distance] < 0 == first["pdfterms"][physical.bond]
    assert xyz_of(first["name"]) == pytest.approx(hhmodel.build(small_run.alignment).model.xyz, abs=1e-3, nan_ok=True)

    said = capsys.readouterr().out
    assert "native builder, not MODELLER" in said and "assess.GA341: MODELLER's own" in said
    assert said.count("hhmodel's own table") == 1 and "own table" in Path(first["name"]).read_text()
    chain = read_chain(Path(first["name"]))
    assert first["DOPE score"] == pytest.approx(dope(residue_types(PART), chain.xyz).energy.sum(), abs=1)
    row = next(line for line in said.splitlines() if line.startswith(first["name"]))
    assert list(map(float, row.split()[1:3])) == pytest.approx([first["molpdf"], first["DOPE score"]], abs=1e-4)
    assert "GA341 score" not in first
    for ask in (first.__getitem__, first.get):
        with pytest.raises(KeyError, match="GA341 score is MODELLER's own"):
            ask("GA341 score")


def test_exit_stages_and_the_written_restraints():
    make(stage=2)
    assert files() == ["q.ini"]
    assert xyz_of("q.ini")[:, :4] == pytest.approx(TEMPLATE.xyz[:60, :4], abs=1e-3)
    assert make(stage=1, root_name="r").outputs == []
    assert files() == ["q.ini", "r.ini", "r.rsr"]

    # Read back as a csrfile, the .rsr gives the builder the curves that it would have had.
    options = make_options()
    problem = hhmodel.pipeline.choose(read_candidates(Path("job.ali"), options), options)
    flat = read_atoms(Path("r.ini"), problem.query, ()).flat
    read = file_terms(read_restraints(Path("r.rsr")).restraints, flat, "")[0].curves
    own = make_guide(problem, options).restraints.curves
    rows = {tuple(sorted(pair)): p for p, pair in enumerate(own.atoms.tolist())}
    assert len(read.atoms) == len(own.atoms)
    for p in range(0, len(read.atoms), 37):
        q = rows[tuple(sorted(read.atoms[p]))]
        assert (read.first[p], read.step[p]) == pytest.approx((own.first[q], own.step[q]))
        values = (each.values[each.offsets[k] : each.offsets[k + 1]] for each, k in ((read, p), (own, q)))
        assert next(values) == pytest.approx(next(values), abs=1e-4)


def test_a_model_depends_on_its_number_alone():
    tail = "GSAKDGEA"
    with_tail(AutoModel, tail, settings={"ending_model": 2})
    first, second = xyz_of(), xyz_of("q.B99990002.pdb")
    with_tail(AutoModel, tail, settings={"starting_model": 2, "ending_model": 2}, root_name="r")
    assert np.array_equal(second, xyz_of("r.B99990002.pdb"), equal_nan=True)
    assert np.abs(first - second)[-1, CA].max() > 0.1


def test_settings_of_modellers_optimiser_are_named_and_very_fast_is_honoured(capsys):
    class Quick(AutoModel):
        def make(self, exit_stage):
            self.very_fast()
            super().make(exit_stage)

    make(Quick, settings={"final_malign3d": True})
    assert "changes nothing" not in capsys.readouterr().out
    assert np.abs(xyz_of("q.B99990001_fit.pdb") - TEMPLATE.xyz[:60])[:, CA].mean() < 0.3
    quick = xyz_of()
    make(settings={"md_level": refine.slow, "library_schedule": autosched.slow})
    assert "library_schedule, md_level: only MODELLER" in capsys.readouterr().out
    assert not np.array_equal(quick, xyz_of(), equal_nan=True)


def test_max_molpdf_fails_a_model():
    (output,) = make(settings={"max_molpdf": -1e9}).outputs
    assert "max_molpdf" in str(output["failure"]) and not Path(output["name"]).exists()


def test_from_hhr_and_mmcif():
    env = Environ()
    env.io.atom_files_directory = [EXAMPLE / "templates"]
    job = AutoModel.from_hhr(env, EXAMPLE / "query.hhr", hits=[2], root_name="m")
    job.set_output_model_format("MMCIF")
    job.make()
    expected = hhmodel.build(EXAMPLE / "query.hhr", EXAMPLE / "templates", hits=[2]).model.xyz
    assert len(job.knowns) == 1 and xyz_of("m.B99990001.cif") == pytest.approx(expected, abs=1e-3, nan_ok=True)


def test_the_mtmg_backend(capsys):
    job = make(backend="mtmg")
    assert "mtmg builder" in capsys.readouterr().out
    expected = hhmodel.build("job.ali", backend="mtmg").model.xyz
    assert xyz_of(job.outputs[0]["name"]) == pytest.approx(expected, abs=1e-3, nan_ok=True)


def test_mtmg_weighs_the_templates_as_build_does():
    """The sampler has weights of its own, which take the place of the tree's."""
    env, hits = Environ(), {"hits": [1, 2], "backend": "mtmg"}
    env.io.atom_files_directory = [EXAMPLE / "templates"]
    (job := AutoModel.from_hhr(env, EXAMPLE / "query.hhr", **hits)).make()
    built = hhmodel.build(EXAMPLE / "query.hhr", EXAMPLE / "templates", **hits)
    texts = Path(job.outputs[0]["name"]).read_text(), built.text()
    ours, expected = ([line for line in text.splitlines() if "TEMPLATE" in line and "weight" in line] for text in texts)
    assert ours == expected and len(ours) == 2


def test_a_run_replaces_none_of_its_inputs(capsys):
    make()
    before = {path: path.read_bytes() for path in map(Path, ("q.ini", "q.rsr", "q.B99990001.pdb"))}
    with pytest.raises(OutputError, match="pdb: the run would write over this input"):
        make(inifile="q.B99990001.pdb")
    Path("again.ali").write_text(Path("job.ali").read_text().replace("structureX:t:", "structureX:q.B99990001.pdb:"))
    with pytest.raises(OutputError, match="set root_name"):
        AutoModel(Environ(), "again.ali", "t", "q").make()
    appending = type("Mine", (AutoModel,), {"special_restraints": lambda self, aln: self.restraints.append("q.rsr")})
    make(appending, stage=1, inifile="q.ini")
    assert "q.rsr is an input of this run" in capsys.readouterr().out
    assert all(path.read_bytes() == content for path, content in before.items())


def test_hooks_are_handed_the_alignment_and_their_changes_reach_the_file():
    class Mine(AutoModel):
        def special_patches(self, aln):
            self.seen = [(entry.code, len(entry)) for entry in aln]
            self.residues[3].num = "3A"

        def user_after_single_model(self):
            Selection(self).translate([100, 0, 0])

    assert make(Mine).seen == [("t", 60), ("q", 60)]
    structure = read_structure(Path("q.B99990001.pdb"))
    assert [structure.author_number(row) for row in range(2, 5)] == ["3", "3A", "5"]
    assert np.nanmean(structure.polymer.xyz - TEMPLATE.xyz[:60], (0, 1)) == pytest.approx([100, 0, 0], abs=0.3)
    (job := AutoModel(Environ(), Alignment(Environ(), file="job.ali"), "t", "q", root_name="r")).make()
    assert xyz_of(job.outputs[0]["name"]) == pytest.approx(structure.polymer.xyz - (100, 0, 0), abs=2e-3, nan_ok=True)


def test_rows_that_are_out_of_step_are_aligned_anew(no_language_model, capsys):
    make(target="GSGAGS" + PART)
    assert "t has 60 columns and q 66" in capsys.readouterr().out
    assert np.linalg.norm(xyz_of()[6:, CA] - TEMPLATE.xyz[:60, CA], axis=1).mean() < 0.5


def test_a_break_may_take_no_column(capsys):
    make(template=f"{PART[:30]}/{PART[30:]}")
    assert "anew" not in capsys.readouterr().out
    assert np.linalg.norm(xyz_of()[:, CA] - TEMPLATE.xyz[:60, CA], axis=1).max() < 1.5


@pytest.mark.parametrize("case", ["dna", "phosphoserine", "wrong-ligand"])
def test_a_scripts_atoms_are_those_of_the_file(shared, case):
    """With nucleotides, a modified residue and a haem, whose bonds must survive the change to MODELLER's order."""
    env, alignment = Environ(), next((shared / "data/faults" / case).glob("*.[ap][li][ir]"))
    env.io.atom_files_directory, env.io.hetatm = [alignment.parent], True
    entries = list(Alignment(env, file=alignment))
    knowns, (target,) = ([each.code for each in entries if each.is_structure == kind] for kind in (True, False))
    (job := AutoModel(env, alignment, knowns, target, root_name="m")).make(exit_stage=2)
    structure = gemmi.read_structure("m.ini", format=gemmi.CoorFormat.Pdb)
    written = {f"'{each.atom.name}:{each.residue.seqid}:{each.chain.name}'": each.atom for each in structure[0].all()}
    assert sorted(written) == sorted(map(str, job.atoms))
    for atom in job.atoms:
        assert written[str(atom)].pos.tolist() == pytest.approx((atom.x, atom.y, atom.z), abs=1e-3)
    places = {atom.serial: atom.pos for atom in written.values()}
    assert all(places[a].dist(places[b]) < 3 for a, others in structure.conect_map.items() for b in others)
