import os
import shutil
import subprocess
import sys
from pathlib import Path

from hhmodel.restraints import kernel_cache

ROOT = Path(__file__).parents[2]
OUTER = """
from hhmodel.helper import number
from hhmodel.restraints.compiled import kernel
@kernel
def outer(): return number()
"""


def test_compiled_code_stays_out_of_the_install_and_follows_every_source(tmp_path):
    install = tmp_path / "site" / "hhmodel"
    shutil.copytree(ROOT / "restraints", install / "restraints", ignore=shutil.ignore_patterns("__pycache__"))
    (install / "__init__.py").touch()
    (install / "outer.py").write_text(OUTER)
    places = {"HOME": tmp_path, "XDG_CACHE_HOME": tmp_path / "cache", "NUMBA_CACHE_DIR": "", "PYTHONPATH": ""}
    environment = os.environ | {name: str(value) for name, value in places.items()}

    def run(number):
        helper = f"from hhmodel.restraints.compiled import inner\n@inner\ndef number(): return {number}\n"
        (install / "helper.py").write_text(helper)
        words = [sys.executable, "-Bc", "from hhmodel.outer import outer; print(outer())"]
        done = subprocess.run(words, cwd=install.parent, env=environment, capture_output=True, text=True)
        return done.stdout.strip(), "Compiling" in done.stderr

    assert [run(1), run(1), run(2)] == [("1", True), ("1", False), ("2", True)]
    assert not list(install.rglob("*.nb?"))
    assert list(tmp_path.rglob("hhmodel/kernels/**/*.nbi"))


def test_there_is_a_private_folder_where_nothing_else_can_be_written(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(os, "access", lambda path, mode: False)
    folder = kernel_cache._root.__wrapped__()
    assert (folder.parent, folder.stat().st_mode & 0o777) == (tmp_path, 0o700)
