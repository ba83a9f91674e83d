"""With --templates, nothing reaches for the network, and no dependency leaves a trace in the user's home."""

import os
import shutil
import subprocess
import sys

import pytest

from hhmodel.data import EXAMPLE
from hhmodel.restraints import kernel_cache

PROGRAMS = {
    "python": "import hhmodel; hhmodel.build('a.hhr', {folder!r}, 'a.cif', select='first')",
    "workers": "import hhmodel; assert hhmodel.build_many(['a.hhr'], {folder!r}, select='first')[0].model",
    "command": "from hhmodel.cli.main import app; app(['build', 'a.hhr', '-t', {folder!r}, '--select', 'first'])",
    "script": "from hhmodel.automodel import *; AutoModel.from_hhr(Environ(), 'a.hhr', templates={folder!r}).make(2)",
    "training": "import hhmodel.training.run",
}


@pytest.mark.parametrize("way_in", PROGRAMS)
def test_no_call_home(way_in, tmp_path, needs):
    needs(shutil.which("strace"), "strace")
    (home := tmp_path / "home").mkdir()
    shutil.copy(EXAMPLE / "query.hhr", tmp_path / "a.hhr")
    # ONNX Runtime keeps quiet where it sees the variables of a CI service, so the run gets few.
    environment = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    environment |= {"HOME": str(home), "NUMBA_CACHE_DIR": str(kernel_cache._root()), "MPLCONFIGDIR": str(tmp_path)}
    watch = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect,sendto,sendmsg", "-o", "calls"]
    program = PROGRAMS[way_in].format(folder=str(EXAMPLE / "templates"))
    subprocess.run([*watch, sys.executable, "-c", program], cwd=tmp_path, env=environment, check=True)
    assert "AF_INET" not in (tmp_path / "calls").read_text()
    assert [path for path in home.rglob("*") if path.is_file()] == []
