"""MODELLER scripts on the native builder."""

from pathlib import Path

import gemmi
import numpy as np
import pytest

import hhmodel
from hhmodel.automodel.native import (
    AllHModel,
    AutoModel,
    Environ,
    LoopModel,
    Selection,
    assess,
    autosched,
    features,
    forms,
    physical,
    refine,
    secondary_structure,
)
from hhmodel.automodel.unsupported import UnsupportedError
from hhmodel.backends.modeller.rewrite import rewrite_run
from hhmodel.backends.modeller.terms import file_terms, native_terms
from hhmodel.backends.modeller.topology import read_atoms
from hhmodel.chemistry import CA, C, N, O
from hhmodel.data import EXAMPLE
from hhmodel.errors import InputError
from hhmodel.formats.rsr import Restraint, read_restraints, restraints_text
from hhmodel.formats.structure import read_chain, read_structure
from hhmodel.geometry.angles import backbone_torsions
from hhmodel.guide import make_guide
from hhmodel.inputs import read_candidates
from hhmodel.options import make_options
from hhmodel.restraints.curves import knot_distances

TEMPLATE = read_chain(EXAMPLE / "templates/1a5z_A.pdb.gz")
PART = TEMPLATE.sequence[:60]


def make(model_class=AutoModel, template=PART, target=PART, stage=0, settings=None, **keywords):
    """Run a job on the template's first 60 residues."""
    structure = gemmi.read_structure(str(EXAMPLE / "templates/1a5z_A.pdb.gz"))
    del structure[0][0][60:]
    structure.write_pdb("t.atm")
    Path("job.ali").write_text(f">P1;t\nstructureX:t:FIRST:A:+60:A::::\n{template}*\n>P1;q\nsequence:\n{target}*\n")
    env = Environ()
    env.io.atom_files_directory = [".", "../nowhere"]
    job = model_class(env, alnfile="job.ali", knowns="t", sequence="q", **keywords)
    for name, value in (settings or {}).items():
        setattr(job, name, value)
    job.make(exit_stage=stage)
    return job


def with_tail(model_class, tail, **keywords):
    return make(model_class, PART + "-" * len(tail), PART + tail, **keywords)


def xyz_of(name="q.B99990001.pdb"):
    return read_chain(Path(name)).xyz


def files():
    return sorted(path.name for path in Path().iterdir() if path.name not in ("job.ali", "t.atm"))


def assert_joined(xyz):
    assert np.linalg.norm(xyz[1:, N] - xyz[:-1, C], axis=1) == pytest.approx(1.33, abs=0.1)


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
    assert "native builder, not MODELLER" in said and "assess.DOPE, assess.GA341" in said and "'confidence'" in said
    assert not any("DOPE" in key or "GA341" in key for key in first)
    with pytest.raises(KeyError, match=r"rank models by output\[.confidence"):
        first["DOPE score"]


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


def test_distance_restraints_are_met_and_written():
    class Tied(AutoModel):
        def special_restraints(self, aln):
            def between(a, b):
                return features.Distance(self.atoms[f"CA:{a}:A"], self.residues[f"{b}:"].atoms["CA"])

            self.restraints.add(forms.Gaussian(physical.xy_distance, between(62, 70), mean=10.0, stdev=0.1))
            self.restraints.add(forms.upper_bound(physical.ca_distance, between(66, 72), mean=7.0, stdev=0.1))
            self.restraints.add(forms.LowerBound(physical.xy_distance, between(61, 65), mean=11.0, stdev=0.1))

    job = with_tail(Tied, "GSAKDGEAGSGA")
    ca = xyz_of()[:, CA]
    gaussian, upper, lower = (np.linalg.norm(ca[a - 1] - ca[b - 1]) for a, b in ((62, 70), (66, 72), (61, 65)))
    assert gaussian == pytest.approx(10, abs=0.3) and upper < 7.3 and lower > 10.7
    assert 0 <= job.outputs[0]["pdfterms"][physical.xy_distance] < 5
    lines = [line for line in Path("q.ini").read_text().splitlines() if line.startswith("ATOM")]
    written = read_restraints(Path("q.rsr")).restraints[-3]
    assert [lines[atom - 1][12:26].split() for atom in written.atoms] == [
        ["CA", "SER", "A", "62"],
        ["CA", "SER", "A", "70"],
    ]


def test_secondary_structure():
    class Helix(AutoModel):
        def special_restraints(self, aln):
            self.restraints.add(secondary_structure.Alpha(self.residue_range("64:A", "75:A")))

    class Hairpin(AutoModel):
        def special_restraints(self, aln):
            self.restraints.add(secondary_structure.strand(self.residue_range("63:A", "68:A")))
            self.restraints.add(secondary_structure.strand(self.residue_range("71:A", "76:A")))
            self.restraints.add(secondary_structure.Sheet(self.atoms["N:64:A"], self.atoms["O:75:A"], sheet_h_bonds=-5))

    with_tail(Helix, "GSGTSNSTSGSTNSTS")
    xyz = xyz_of()
    assert np.linalg.norm(xyz[63:71, O] - xyz[67:75, N], axis=1).max() < 3.4
    assert np.degrees(backbone_torsions(xyz)[64:74, 0]) == pytest.approx(-63, abs=15)
    with_tail(Hairpin, "GSATVKAENGKATVEA")
    xyz = xyz_of()
    ladder = [(64, 75), (75, 64), (66, 73), (73, 66), (68, 71)]
    lengths = [np.linalg.norm(xyz[n - 1, N] - xyz[o - 1, O]) for n, o in ladder]
    assert np.median(lengths) < 3.3 and max(lengths) < 4
    assert_joined(xyz)


def tying(first, second, mean):
    def special_restraints(self, aln):
        distance = features.Distance(self.atoms[f"CA:{first}:A"], self.atoms[f"CA:{second}:A"])
        self.restraints.add(forms.Gaussian(physical.xy_distance, distance, mean, 0.1))

    return type("Tied", (AutoModel,), {"special_restraints": special_restraints})


def test_a_restraint_wins_over_the_template_and_only_nearby(capsys):
    assert np.linalg.norm(TEMPLATE.xyz[34, CA] - TEMPLATE.xyz[39, CA]) < 9
    make(tying(35, 40, 13.0))
    xyz = xyz_of()
    assert np.linalg.norm(xyz[34, CA] - xyz[39, CA]) == pytest.approx(13, abs=0.5)
    assert np.linalg.norm(xyz[:20, CA] - TEMPLATE.xyz[:20, CA], axis=1).mean() < 1
    assert_joined(xyz)
    said = capsys.readouterr().out
    assert "leave the templates" in said and "far from meeting" not in said


def test_a_restraint_that_cannot_be_met_is_named(capsys):
    make(tying(10, 50, 300.0))
    assert "far from meeting 1 of your restraints; the first is on 'CA:10:A' 'CA:50:A'" in capsys.readouterr().out


def test_a_parallel_ladder():
    job = make(stage=2)
    sheet = secondary_structure.Sheet(job.atoms["O:2:A"], job.atoms["N:30:A"], 3)
    pairs = [[str(job.atoms[atom - 1]) for atom in each.atoms] for each in sheet.records]
    assert pairs == [["'O:2:A'", "'N:30:A'"], ["'N:4:A'", "'O:30:A'"], ["'O:4:A'", "'N:32:A'"]]


def test_patches_join_cysteines_and_relabel_chains():
    class Patched(AutoModel):
        def special_patches(self, aln):
            self.rename_segments(segment_ids=["H", "L"], renumber_residues=[101, 1])
            self.patch(residue_type="DISU", residues=(self.residues["32:L"], self.residues["39:L"]))

    make(Patched, f"{PART[:30]}/{PART[30:]}{'-' * 10}", f"{PART[:30]}/{PART[30:]}GCAKDGSACA")
    structure = gemmi.read_structure("q.B99990001.pdb")
    assert [(chain.name, chain[0].seqid.num, len(chain)) for chain in structure[0]] == [("H", 101, 30), ("L", 1, 40)]
    first, second = (structure[0]["L"][number][0]["SG"][0].pos for number in ("32", "39"))
    assert first.dist(second) == pytest.approx(2.04, abs=0.2)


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


def test_a_csrfile_replaces_the_template_restraints(small_run, capsys):
    """MODELLER's own Gaussians, all stretched by a tenth, give a model that is larger than the template."""
    records = read_restraints(small_run.rsr).restraints
    stretched = [each._replace(parameters=(1.1 * each.parameters[0], 0.3)) for each in records]
    Path("mine.rsr").write_text(restraints_text(stretched))
    make(csrfile="mine.rsr")
    assert "stand for 1 of its restraints" in capsys.readouterr().out and "q.rsr" not in files()
    assert xyz_of()[:, CA].std(0).mean() > 1.03 * TEMPLATE.xyz[:60, CA].std(0).mean()
    with pytest.raises(InputError, match="not this model's"):
        make(target="W" + PART[1:], csrfile="mine.rsr")


def test_records_become_terms_in_units_of_rt():
    block = Restraint(3, 1, 1, 9, (1, 2), (10, 0.5))
    terms = native_terms([block, Restraint(2, 0, 1, 27, (1, 3), (8, 0.2))], np.array([1, 15, 29]), "")
    assert terms.curves.atoms.tolist() == [[1, 15]]
    assert terms.curves.values == pytest.approx(((knot_distances(terms.curves) - 10) / 0.5) ** 2 / 2, abs=1e-3)
    assert [each.tolist() for each in vars(terms.distances).values()] == [[[1, 29]], [0], [8], [0.2]]
    with pytest.raises(InputError, match=r"x\.rsr, line 7: .* form 3 on feature 2"):
        native_terms([Restraint(3, 0, 2, 2, (1, 2, 3), (2, 0.1), line=7)], np.arange(3), "x.rsr")


def test_real_runs_build_from_their_rewritten_files(real_run):
    options = make_options(templates=real_run.folder)
    Path("new.rsr").write_bytes(rewrite_run(real_run.rsr, real_run.ini, real_run.alignment, options)[0].content)
    env = Environ()
    env.io.atom_files_directory, env.io.hetatm = [real_run.folder], True
    job = AutoModel(env, real_run.alignment, real_run.knowns, real_run.sequence, csrfile="new.rsr")
    job.make()
    model, ini = (read_structure(path) for path in (Path(job.outputs[0]["name"]), real_run.ini))
    for chain in model.chain_ids():
        assert_joined(model.part(model.members(chain)).xyz)
    for zinc in model.hetero["xyz"]:
        assert np.count_nonzero(np.linalg.norm(model.polymer.xyz - zinc, axis=2) < 2.6) == 4
    assert len(model.hetero) == len(ini.hetero)

    candidates = read_candidates(real_run.alignment, options)
    ours, modellers = (
        read_atoms(path, candidates.query, candidates.ligands) for path in (Path(job.inifile), real_run.ini)
    )
    assert np.array_equal(ours.flat, modellers.flat)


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


def overriding(**hooks):
    return lambda: make(type("Mine", (AutoModel,), hooks))


@pytest.mark.parametrize(
    ("use", "name"),
    [
        (lambda: setattr(Environ().edat, "dynamic_lennard", True), "env.edat.dynamic_lennard"),
        (lambda: setattr(Environ().io, "hetatom", True), "env.io.hetatom"),
        (lambda: Environ().libs.topology.read(file="top.lib"), "env.libs.topology"),
        (lambda: AllHModel(Environ()), "AllHModel"),
        (lambda: exec("class Mine(base): pass", {"base": AllHModel}), "AllHModel"),
        (lambda: forms.Cosine, "forms.Cosine"),
        (lambda: AutoModel(Environ(), "a.ali", "t", "q").use_parallel_job(None), "AutoModel.use_parallel_job"),
        (lambda: make(settings={"write_intermediates": True}), "write_intermediates"),
        (overriding(special_patches=lambda self, aln: setattr(self.atoms[0], "biso", 1)), "Atom.biso"),
        (overriding(default_patches=lambda self, aln: None), "default_patches"),
        (overriding(special_patches=lambda self, aln: self.patch("ACE", self.residues[:1])), "ACE"),
        (overriding(special_patches=lambda self, aln: aln[0]), "aln"),
        (overriding(special_restraints=lambda self, aln: self.restraints.symmetry), "restraints.symmetry"),
    ],
)
def test_what_is_not_supported_fails_by_name(use, name):
    with pytest.raises(UnsupportedError, match=name):
        use()
    assert not list(Path().glob("*.pdb"))
