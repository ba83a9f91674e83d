import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

SHARED = Path(os.environ.get("HHMODEL_SHARED", Path(__file__).parents[2] / "shared"))


@pytest.fixture(scope="session")
def needs():
    """Skips a test whose data, model or program is absent. In CI, where all are provided, it fails instead."""

    def check(present, what):
        if not present:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")

    return check


@pytest.fixture(scope="session")
def shared(needs):
    """The folder of real data that lies beside the checkout."""
    needs(SHARED.is_dir(), "the real data in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def language_model(needs):
    """The file of ESM-2's weights, which is fetched if need be."""
    from hhmodel.errors import MissingProgramError
    from hhmodel.search.language_model import weights_file

    try:
        return weights_file()
    except MissingProgramError as error:
        needs(False, f"the language model: {error}")


@pytest.fixture(scope="session")
def command():
    """Runs `hhmodel` in a new process."""

    def run(*arguments, **settings):
        words = [sys.executable, "-m", "hhmodel", *map(str, arguments)]
        return subprocess.run(words, capture_output=True, text=True, **settings)

    return run


@pytest.fixture(scope="session")
def until():
    """Waits for a condition and returns its value. The limit is generous, for a first run compiles."""

    def wait(condition, seconds=240):
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert time.monotonic() < deadline, "gave up waiting"
            time.sleep(0.05)
        return value

    return wait


@pytest.fixture(scope="session")
def database(tmp_path_factory, needs):
    """The prefix of an HH-suite database of the example's templates."""
    from hhmodel.data import EXAMPLE
    from hhmodel.formats.structure import read_chain

    needs(shutil.which("hhsearch"), "HH-suite")
    prefix = tmp_path_factory.mktemp("hh suite") / "ldh"
    sequences = {path.name[:6]: read_chain(path).sequence for path in sorted((EXAMPLE / "templates").iterdir())}
    # Six entries all pass the prefilter, whatever their column states.
    parts = {
        "a3m": {name: f">{name}\n{sequence}\n" for name, sequence in sequences.items()},
        "cs219": {name: "A" * len(sequence) for name, sequence in sequences.items()},
    }
    parts["hhm"] = {
        name: subprocess.check_output(["hhmake", "-i", "stdin", "-o", "stdout", "-v", "0"], input=a3m, text=True)
        for name, a3m in parts["a3m"].items()
    }
    for part, entries in parts.items():
        data = index = ""
        for name, entry in entries.items():
            index += f"{name}\t{len(data)}\t{len(entry) + 1}\n"
            data += entry + "\0"
        Path(f"{prefix}_{part}.ffdata").write_text(data)
        Path(f"{prefix}_{part}.ffindex").write_text(index)
    return prefix


@pytest.fixture(scope="session")
def scheduler():
    """The address of a Dask scheduler on loopback, with one worker process."""
    from distributed import LocalCluster

    with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        yield cluster.scheduler_address


@pytest.fixture(scope="session", autouse=True)
def no_archive():
    """No test reaches for the wwPDB: without a mock of its own, it finds a closed port on loopback."""
    os.environ["HHMODEL_PDB_URL"] = os.environ["HHMODEL_AFDB_URL"] = "http://127.0.0.1:9"
