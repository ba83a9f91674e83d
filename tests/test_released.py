"""What earlier releases wrote still opens, and the programs of their manual still run."""

import io
import json
import re
import subprocess
import sys
import tarfile
import tomllib
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement

import hhmodel
from hhmodel.data import EXAMPLE
from hhmodel.formats.structure import read_chain
from hhmodel.geometry.superposition import tm_fit

ROOT = Path(__file__).parents[1]
FIRST_RELEASE = "dfe9aa0"
STORED = Path(__file__).parent / "released"  # written by that commit, from the example


@pytest.fixture(scope="module")
def first_release(tmp_path_factory, needs):
    words = ["git", "archive", FIRST_RELEASE, "data/networks", "docs", "README.md"]
    done = subprocess.run(words, cwd=ROOT, capture_output=True)
    needs(not done.returncode, "the project's git history")
    folder = tmp_path_factory.mktemp("first release")
    with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.mark.parametrize("rule", ["joint", "mixture"])
def test_a_network_folder_of_format_1_builds_the_same_kind_of_model(first_release, rule):
    folder = first_release / "data/networks"
    result = hhmodel.build(EXAMPLE / "query.hhr", EXAMPLE / "templates", networks=folder, restraints=rule)
    native = read_chain(EXAMPLE / "native.pdb.gz").xyz[:, 1].astype(float)
    assert tm_fit(np.ascontiguousarray(result.model.xyz[:, 1]), native, len(native), True)[0] > 0.88
    assert 78 < result.model.confidence.mean() < 95


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/modeller.md"])
def test_the_first_manuals_python_examples_run_unchanged(first_release, page, tmp_path):
    blocks = re.findall(r"^```python\n(.*?)^```", (first_release / page).read_text(), re.MULTILINE | re.DOTALL)
    assert blocks
    subprocess.run([sys.executable, "-c", "\n".join(blocks)], cwd=tmp_path, check=True)


def test_a_report_of_format_1_keeps_its_keys_and_its_files_can_be_rebuilt(tmp_path):
    with tarfile.open(STORED / "report-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    old = json.loads((tmp_path / "query.json").read_text())
    hhmodel.build(EXAMPLE / "query.hhr", EXAMPLE / "templates", tmp_path, select="first")
    new = json.loads((tmp_path / "query.json").read_text())
    for before, now in ((old, new), (old["models"][0], new["models"][0]), (old["templates"][0], new["templates"][0])):
        assert {key: type(value) for key, value in before.items()} == {key: type(now[key]) for key in before}


def test_an_intel_mac_gets_a_numba_that_has_wheels_for_it():
    wanted = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    mac = {"sys_platform": "darwin", "platform_machine": "x86_64"}
    limits = [
        each.specifier for each in wanted if each.name == "numba" and (not each.marker or each.marker.evaluate(mac))
    ]
    assert all("0.62.1" in limit for limit in limits) and not all("0.63.0" in limit for limit in limits)
