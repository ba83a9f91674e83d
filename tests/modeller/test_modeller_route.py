"""The MODELLER route, against a stand-in that replays recorded runs, and against MODELLER for those who ask."""

import gzip
import os
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import hhmodel
from hhmodel import pipeline
from hhmodel.backends.modeller.rewrite import rewrite_run
from hhmodel.chemistry import CA
from hhmodel.cli.main import app
from hhmodel.data import EXAMPLE
from hhmodel.errors import InputError, MissingProgramError
from hhmodel.formats.coordinates import parse_structure
from hhmodel.formats.rsr import read_restraints
from hhmodel.formats.structure import read_chain, read_structure
from hhmodel.geometry.superposition import tm_fit
from hhmodel.inputs import read_candidates
from hhmodel.options import Options, make_options
from hhmodel.pipeline import choose
from hhmodel.templates.export import write_job


def star_import():
    names = {}
    exec("from modeller import *\nfrom modeller.automodel import *\nfrom hhmodel.automodel import *", names)
    return names


def job_for(standin, run, model_class=None, **keywords):
    standin.replay(run)
    names = star_import()
    env = names["Environ"]()
    env.io.atom_files_directory, env.io.hetatm = [str(run.folder)], True
    return (model_class or names["AutoModel"])(env, run.alignment, run.knowns, run.sequence, **keywords)


def test_modellers_own_names_are_never_shadowed(standin):
    names = star_import()
    assert (names["Environ"], names["Selection"], names["log"]) == (standin.Environ, standin.Selection, standin.log)
    for name in ("AutoModel", "automodel", "LoopModel"):
        assert getattr(standin.automodel, name) in names[name].__bases__
        assert pickle.loads(pickle.dumps(names[name])) is names[name]  # as parallel jobs send it


def test_releases_before_10_have_only_lower_case_names(standin, monkeypatch):
    monkeypatch.delattr(standin.automodel, "AutoModel")
    monkeypatch.setattr(standin.automodel, "__all__", ["automodel"])
    names = star_import()
    assert names["AutoModel"] is names["automodel"] is not standin.automodel.automodel


def test_the_user_can_choose_our_builder(standin, monkeypatch):
    monkeypatch.setenv("HHMODEL_BACKEND", "native")
    assert star_import()["Environ"] is not standin.Environ


def test_modeller_reads_our_restraints_and_starts_from_our_model(standin, real_run, capsys):
    job = job_for(standin, real_run)
    job.make()
    assert job.calls == ["homcsr", "special_patches", "special_restraints", "rd_restraints", "single_model"]
    assert "the backend is MODELLER" in capsys.readouterr().out
    options = make_options(templates=real_run.folder)
    assert job.restraints_read == rewrite_run(real_run.rsr, real_run.ini, real_run.alignment, options)[0].content
    assert job.deviation == 0.5

    before, after = gzip.decompress(real_run.ini.read_bytes()).decode(), Path(job.inifile).read_text()
    assert before != after
    for old, new in zip(before.splitlines(), after.splitlines(), strict=True):
        assert (old[:30], old[54:]) == (new[:30], new[54:])
    start = read_structure(Path(job.inifile))
    joined = start.chain_id[start.rows][1:] == start.chain_id[start.rows][:-1]
    xyz = start.polymer.xyz
    assert np.linalg.norm(xyz[1:, 0] - xyz[:-1, 2], axis=1)[joined] == pytest.approx(1.33, abs=0.15)


def test_stages_and_the_users_own_files(standin, small_run):
    original_ini, original_rsr = small_run.ini.read_text(), small_run.rsr.read_bytes()
    job_for(standin, small_run).make(exit_stage=2)
    assert Path("part.ini").read_text() == original_ini and not Path("part.rsr").exists()
    job_for(standin, small_run).make(exit_stage=1)
    assert Path("part.rsr").read_bytes() != original_rsr and not list(Path().glob("*.pdb"))

    job = job_for(standin, small_run, csrfile=str(small_run.rsr), inifile="mine.pdb", deviation=4.0)
    job.make()
    assert job.restraints_read == original_rsr
    assert Path("part.ini").read_text() == original_ini and job.deviation == 4.0


def selecting(standin):
    return type("Partial", (star_import()["AutoModel"],), {"select_atoms": lambda self: standin.Selection()})


def test_unselected_atoms_stay_on_a_lone_template(standin, small_run):
    job = job_for(standin, small_run, selecting(standin))
    job.make()
    assert Path("part.ini").read_text() == small_run.ini.read_text()
    assert job.restraints_read != small_run.rsr.read_bytes()


@pytest.mark.parametrize("real_run", ["t1001-multi"], indirect=True)
@pytest.mark.parametrize("way", ["select_atoms", "mmCIF", "rewrite"])
def test_our_splines_pull_on_every_start(standin, real_run, way):
    """MODELLER's own start, an average of the templates, lies outside many of their wells."""
    if way == "rewrite":
        words = ["rewrite", real_run.rsr, "--ini", real_run.ini, "--alignment", real_run.alignment, "-o", "new.rsr"]
        assert CliRunner().invoke(app, list(map(str, words))).exit_code == 0
        csrfile, start = "new.rsr", "new.start.ini"
    else:
        job = job_for(standin, real_run, selecting(standin) if way == "select_atoms" else None)
        job.output_model_format = "MMCIF" if way == "mmCIF" else "PDB"
        job.make(exit_stage=1)
        csrfile, start = job.csrfile, job.inifile
        assert ("_atom_site.Cartn_x" in Path(start).read_text()) == (way == "mmCIF")
    splines = [each for each in read_restraints(Path(csrfile)).restraints if each.group == 9]
    first, last = np.array([each.parameters[1:3] for each in splines]).T

    def outside(path):
        xyz = np.array([each.atom.pos.tolist() for each in parse_structure(Path(path))[0][0].all()])
        d = np.linalg.norm(np.subtract(*xyz[np.array([each.atoms for each in splines]).T - 1]), axis=1)
        return np.mean((d < first) | (d > last))

    assert outside(start) < outside(real_run.ini) / 2


@pytest.mark.parametrize("fault", ["import _modeller", "raise ImportError('libmodeller.so')", "raise OSError('key')"])
def test_a_broken_modeller_is_not_reported_as_absent(fresh_import, monkeypatch, small_run, capsys, fault):
    Path("modeller.py").write_text(fault)
    monkeypatch.syspath_prepend(Path.cwd())
    with pytest.raises(MissingProgramError, match="installed, but does not start"):
        hhmodel.build(small_run.alignment, backend="modeller")
    exec("from hhmodel.automodel import *", {})
    assert "does not start" in capsys.readouterr().err


def test_another_backend_cannot_be_had_with_modellers_objects(standin, small_run):
    with pytest.raises(InputError, match="HHMODEL_BACKEND"):
        job_for(standin, small_run, backend="native")


def test_backend_modeller_reads_the_models_back_and_leaves_no_files(standin, small_run):
    standin.replay(small_run)
    result = hhmodel.build(small_run.alignment, backend="modeller", models=2)
    assert sorted(model.energy for model in result.models) == [101, 102]
    assert standin.state.jobs[0].restraints_read.count(b"R   10") > 500
    start = pipeline.model_problem(replace(result.problem, quick=True), Options(), "").model
    assert result.model.xyz == pytest.approx(start.xyz, abs=1e-3, nan_ok=True)
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("real_run", "ligands", "disulfides"),
    [("p53-zinc-dimer", ["ZN", "ZN"], ()), ("ns3-single", [], ((67, 115),))],
    indirect=["real_run"],
)
def test_backend_modeller_keeps_chains_ligands_and_disulfides(standin, real_run, ligands, disulfides):
    standin.replay(real_run)
    model = hhmodel.build(real_run.alignment, backend="modeller").model
    assert ([ligand.name for ligand in model.ligands], model.disulfides) == (ligands, disulfides)
    for ligand in model.ligands:
        assert np.count_nonzero(np.linalg.norm(model.xyz - ligand.xyz[0], axis=2) < 2.6) == 4


def test_from_hhr_writes_a_job_and_keeps_the_posteriors(standin):
    names = star_import()
    env = names["Environ"]()
    env.io.atom_files_directory = f"missing{os.pathsep}{EXAMPLE / 'templates'}"
    job = names["AutoModel"].from_hhr(env, EXAMPLE / "query.hhr", hits=[1, 2])
    assert len(job.knowns) == 2 and all(each.hit.has_posteriors for each in job.hhmodel_problem.templates)
    assert_job_says(job.hhmodel_problem, Path(job.alnfile))


def test_the_job_written_for_modeller_is_the_problem(real_run):
    options = make_options(templates=real_run.folder)
    problem = choose(read_candidates(real_run.alignment, options), options)
    assert_job_says(problem, Path(write_job(problem, "job")[0]))


def assert_job_says(problem, alignment):
    again = read_candidates(alignment, make_options(templates="."))
    assert again.query.sequence == problem.query.sequence and not again.notes
    assert np.array_equal(again.query.chain, problem.query.chain)
    for hit, template in zip(again.hits, problem.templates, strict=True):
        read, covered = again.load(hit), template.position >= 0
        assert np.array_equal(read.position >= 0, covered)
        xyz = template.chain.xyz[template.position[covered]]
        assert read.chain.xyz[read.position[covered]] == pytest.approx(xyz, abs=1e-3, nan_ok=True)
    for read, ligand in zip(again.ligands, problem.ligands, strict=True):
        assert read.xyz == pytest.approx(ligand.xyz)
        assert replace(read, xyz=None, origin=None) == replace(ligand, xyz=None, origin=None)


def test_without_modeller_the_user_is_told_how_to_get_it(no_modeller, small_run, monkeypatch):
    with pytest.raises(MissingProgramError, match=r"salilab\.org/modeller"):
        hhmodel.build(small_run.alignment, backend="modeller")
    monkeypatch.setenv("HHMODEL_BACKEND", "modeller")
    with pytest.raises(MissingProgramError):
        exec("from hhmodel.automodel import *", {})


@pytest.mark.skipif(not os.environ.get("HHMODEL_TEST_MODELLER"), reason="set HHMODEL_TEST_MODELLER=1 if you have it")
def test_modeller_itself_builds_the_example():
    names = star_import()
    env = names.get("Environ", names["environ"])()
    env.io.atom_files_directory = [str(EXAMPLE / "templates")]
    job = names["AutoModel"].from_hhr(env, EXAMPLE / "query.hhr")
    job.make()
    assert job.outputs[0]["failure"] is None
    ours = hhmodel.build(EXAMPLE / "query.hhr", EXAMPLE / "templates").model.xyz[:, CA]
    through_command = hhmodel.build(EXAMPLE / "query.hhr", EXAMPLE / "templates", backend="modeller").model.xyz
    for xyz in (read_chain(Path(job.outputs[0]["name"])).xyz, through_command):
        assert tm_fit(xyz[:, CA].astype(float), ours.astype(float), len(ours), True)[0] > 0.9
