"""A batch on a real Dask scheduler with two worker processes, one of them killed midway, against a local run.

python benchmarks/cluster.py BENCH/dense/dev/*.hhr --templates BENCH/dense/structures
"""

import argparse
import json
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from distributed import Client
from serving import HHMODEL


def start_dask(stack: ExitStack, folder: Path, *arguments: str) -> subprocess.Popen:
    addresses = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
    words = [sys.executable, "-m", "dask", *arguments, *addresses, "--scheduler-file", str(folder / "scheduler.json")]
    process = stack.enter_context(subprocess.Popen(words, stderr=subprocess.DEVNULL))
    stack.callback(process.kill)
    return process


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("inputs", nargs="+")
    parser.add_argument("--templates", required=True)
    given = parser.parse_args()
    build = [*HHMODEL, "build", *given.inputs, "--templates", given.templates, "-o"]

    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        subprocess.run([*build, folder / "local", "--jobs", "2"], check=True)

        start_dask(stack, folder, "scheduler", "--port", "0")
        workers = [start_dask(stack, folder, "worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
        with Client(scheduler_file=str(folder / "scheduler.json")) as client:
            client.wait_for_workers(2)
        address = json.loads((folder / "scheduler.json").read_text())["address"]
        start = time.perf_counter()
        batch = subprocess.Popen([*build, folder / "cluster", "--scheduler", address])
        while (done := len(list(folder.glob("cluster/*.json")))) < len(given.inputs) // 2 and batch.poll() is None:
            time.sleep(0.1)
        workers[0].kill()
        batch.wait()
        seconds = time.perf_counter() - start

        local, cluster = (
            {path.name: path.read_bytes() for path in folder.glob(f"{name}/*.pdb")} for name in ("local", "cluster")
        )
    same = sum(cluster.get(name) == model for name, model in local.items())
    print(f"A worker was killed after {done} models, and the batch took {seconds:.1f} s.")
    print(f"{same} of {len(given.inputs)} models are byte for byte those of the local run.")
    sys.exit(same != len(given.inputs))


if __name__ == "__main__":
    main()
