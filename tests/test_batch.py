import os
import shutil
import tempfile
from contextlib import closing
from functools import partial

import pytest

import hhmodel
from hhmodel.data import EXAMPLE
from hhmodel.workers import LocalWorker, WorkerDiedError


@pytest.fixture
def inputs(tmp_path):
    paths = [shutil.copy(EXAMPLE / "query.hhr", tmp_path / f"{name}.hhr") for name in ("a", "bad", "b é")]
    paths[1].write_text("not a search")
    return paths


def build(inputs, output, **options):
    return hhmodel.build_many(inputs, EXAMPLE / "templates", output, select="first", **options)


def test_a_bad_input_stops_no_other_and_a_rerun_skips_the_finished(inputs, tmp_path):
    first = build(inputs, tmp_path / "out", jobs=2)
    assert [outcome.error is None for outcome in first] == [True, False, True]
    assert "bad.hhr" in first[1].error
    model = first[0].model.read_text()
    assert first[2].model.read_text() == model

    first[2].model.unlink()
    second = build(inputs, tmp_path / "out")
    assert [(outcome.reused, outcome.error) for outcome in second[::2]] == [(True, None), (False, None)]
    assert first[2].model.read_text() == model


def test_a_model_that_the_user_edited_stays(inputs, tmp_path):
    (outcome,) = build(inputs[:1], tmp_path / "out")
    outcome.model.write_text("edited")
    assert "has been changed" in build(inputs[:1], tmp_path / "out", force=True)[0].error
    assert outcome.model.read_text() == "edited"


def test_a_template_that_is_added_to_a_divided_folder_or_edited_triggers_a_rebuild(inputs, tmp_path):
    def rerun():
        (outcome,) = hhmodel.build_many(inputs[:1], tmp_path / "pdb", tmp_path / "out", select="first")
        return outcome.reused, outcome.report["templates"][0]["name"]

    for folder in ("ez", "a5", "zz"):
        (tmp_path / "pdb" / folder).mkdir(parents=True)
    shutil.copy(EXAMPLE / "templates/1a5z_A.pdb.gz", tmp_path / "pdb/a5")
    assert rerun() == (False, "1a5z_A")
    (tmp_path / "pdb/zz/1zzz.pdb").write_text("no hit is called so")
    assert rerun() == (True, "1a5z_A")
    better = shutil.copyfile(EXAMPLE / "templates/1ez4_A.pdb.gz", tmp_path / "pdb/ez/1ez4_A.pdb.gz")
    assert rerun() == (False, "1ez4_A")
    better.write_bytes(b"damaged")
    assert rerun() == (False, "1a5z_A")


def test_partial_models_cut_files_and_warnings_are_named_and_counted(command, tmp_path):
    text = (EXAMPLE / "query.hhr").read_text()
    (tmp_path / "cut.hhr").write_text(text[:-700])
    (tmp_path / "part.hhr").write_text(text.replace("(316)", "(400)").replace("columns 316", "columns 400"))
    (tmp_path / "bad.hhr").write_text(">one\nACDEF\n>two\nACD")
    arguments = ["cut.hhr", "part.hhr", "bad.hhr", "-t", EXAMPLE / "templates", "--select", "first"]
    done = command("build", *arguments, cwd=tmp_path, env=os.environ | {"HHMODEL_DEBUG": "1"})
    assert "NOTE models/cut.pdb: cut.hhr is cut short" in done.stderr
    assert "NOTE models/part.pdb: Only residues" in done.stderr
    assert "1 failed" in done.stdout and "2 with notes" in done.stdout
    assert "in read_candidates" in done.stderr  # the worker's traceback


def test_a_cluster_gives_the_model_of_this_machine(inputs, tmp_path, scheduler):
    good, bad = build(inputs[:2], tmp_path / "out", scheduler=scheduler)
    assert good.model.read_text() == hhmodel.build(inputs[0], EXAMPLE / "templates", select="first").text()
    assert "bad.hhr" in bad.error


def test_inputs_never_share_an_output(tmp_path):
    with pytest.raises(hhmodel.HHModelError, match="both be written"):
        build(["one/q.hhr", "two/q.hhr.gz"], tmp_path)
    with pytest.raises(hhmodel.HHModelError, match="need a folder"):
        build(["a.hhr", "b.hhr"], tmp_path / "model.pdb")


def test_a_worker_has_one_thread_and_outlives_errors_and_crashes():
    with closing(LocalWorker()) as worker:
        run = partial(worker.run, check=lambda: None)
        assert run(partial(os.getenv, "NUMBA_NUM_THREADS")) == "1"
        process = run(os.getpid)
        with pytest.raises(hhmodel.HHModelError, match=r"internal error.*ValueError"):
            run(partial(int, "x"))
        assert run(os.getpid) == process
        litter = run(tempfile.mkdtemp)
        with pytest.raises(WorkerDiedError, match="exit status 3"):
            run(partial(os._exit, 3))
        assert run(os.getpid) != process
        assert not os.path.exists(litter)


def test_any_new_structure_in_a_searched_folder_triggers_a_rebuild(tmp_path, language_model):
    def rerun():
        (outcome,) = hhmodel.build_many([tmp_path / "q.fasta"], tmp_path / "pdb", tmp_path / "out")
        return outcome.reused, len(outcome.report["templates"])

    (tmp_path / "q.fasta").write_text((EXAMPLE / "query.fasta").read_text().splitlines()[1][:90])
    (tmp_path / "pdb").mkdir()
    shutil.copy(EXAMPLE / "templates/1a5z_A.pdb.gz", tmp_path / "pdb")
    assert [rerun(), rerun()] == [(False, 1), (True, 1)]
    shutil.copy(EXAMPLE / "templates/1ez4_A.pdb.gz", tmp_path / "pdb")
    assert rerun() == (False, 2)
