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

    first[2].model.write_text(model[:1000])
    second = build(inputs, tmp_path / "out")
    assert [(outcome.reused, outcome.error) for outcome in second[::2]] == [(True, None), (False, None)]
    assert first[2].model.read_text() == model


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
