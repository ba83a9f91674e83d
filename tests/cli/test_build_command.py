import json
import os
import resource
import shutil
import signal
import subprocess
import sys

import psutil
import pytest

from hhmodel.data import EXAMPLE

TEMPLATES = ("--templates", EXAMPLE / "templates")


def imported(command, *arguments, **settings):
    done = command(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}, **settings)
    assert done.returncode == 0, done.stderr[-2000:]
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_help_imports_nothing_heavy(command):
    modules = imported(command, "build", "--help")
    assert "typer" in modules
    assert not modules & {"numpy", "rich", "fastapi", "gemmi"}


def test_a_default_build_writes_two_files_and_imports_only_what_it_needs(command, tmp_path):
    modules = imported(command, "build", EXAMPLE / "query.hhr", *TEMPLATES, cwd=tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.json", "model.pdb"]
    assert "numba" in modules
    assert not modules & {"torch", "matplotlib", "distributed", "fastapi", "modelcif", "Bio", "rich"}
    # Once the kernels are compiled, nothing readies Numba's compiler, which would import SciPy.
    again = imported(command, "build", EXAMPLE / "query.hhr", *TEMPLATES, cwd=tmp_path)
    assert not again & {"scipy.linalg", "pydantic"}


def test_real_improbable_hits_are_labelled_on_screen_and_plotted(command, shared, tmp_path):
    case = shared / "data" / "hhr-wild" / "case-weak-hits"
    done = command("build", case / "query.hhr.gz", "--templates", case, "-o", tmp_path, "--plot", tmp_path / "a.png")
    assert "UNRELIABLE model" in done.stdout, done.stderr
    assert "UNRELIABLE MODEL" in (tmp_path / "query.pdb").read_text()
    assert json.loads((tmp_path / "query.json").read_text())["unreliable"]
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.hhr"], "absent.hhr"),
        ([EXAMPLE / "query.hhr", "--models", "0"], "--models"),
        ([EXAMPLE / "query.hhr", "--plot", "plot.doc"], ".png"),
    ],
)
def test_a_mistake_gives_one_line_and_no_file(command, arguments, cause, tmp_path):
    done = command("build", *arguments, *TEMPLATES, cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n"), cause in done.stderr) == (1, 1, True), done.stderr
    assert not any(tmp_path.iterdir())


def test_a_write_that_fails_midway_leaves_nothing(command, tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    done = command("build", EXAMPLE / "query.hhr", *TEMPLATES, cwd=tmp_path, preexec_fn=limit_files)
    assert done.returncode == 1
    assert done.stderr.endswith("File too large\n")
    assert "Traceback" not in done.stderr
    assert not any(tmp_path.iterdir())


def test_ctrl_c_ends_a_batch_cleanly_and_a_rerun_goes_on(command, tmp_path, until):
    inputs = [shutil.copy(EXAMPLE / "query.hhr", tmp_path / f"{number}.hhr") for number in range(9)]
    out = tmp_path / "out"
    options = [*TEMPLATES, "--select", "first", "-o", out]
    batch = psutil.Popen([sys.executable, "-m", "hhmodel", "build", *inputs, *options], stderr=subprocess.PIPE)
    until((out / "0.json").exists)
    (worker,) = batch.children()
    batch.send_signal(signal.SIGINT)
    assert b"Traceback" not in batch.communicate()[1]
    assert batch.returncode == 130
    assert not worker.is_running()
    assert {path.suffix for path in out.iterdir()} == {".pdb", ".json"}

    done = command("build", inputs[0], tmp_path / "absent.hhr", *options)
    assert "0 built, 1 skipped as already finished, 1 failed" in done.stdout
    assert done.returncode == 1
