"""Many jobs from many clients on loopback, beside `hhmodel build --jobs` on the same inputs.

python benchmarks/server_load.py BENCH/full/dev/*.hhr --templates BENCH/full/structures
"""

import argparse
import os
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from serving import HHMODEL, connect, fetch, serving, submit

from hhmodel.formats.text import query_beside

POLL_SECONDS = 0.5  # as the page does


def copy_inputs(sources: list[Path], count: int, folder: Path) -> list[Path]:
    paths = []
    for number, source in enumerate(islice(cycle(sources), count)):
        for file in filter(None, (query_beside(source), source)):
            copy = shutil.copy(file, folder / f"{number}-{file.name}")
        paths.append(copy)
    return paths


def client(address: str, server: psutil.Process, paths: list[Path]) -> list[tuple[float, bool, list[float], float]]:
    """Submit all, then collect. For each job: when it ended, whether with a model, its polls, and the MB in use."""
    rows = []
    with connect(address) as http:
        for job in [submit(http, path) for path in paths]:
            model, waits = fetch(http, job, POLL_SECONDS)
            memory = sum(process.memory_info().rss for process in (server, *server.children())) / 1e6
            rows.append((time.perf_counter(), model is not None, waits, memory))
    return rows


def cpu_seconds(server: psutil.Process) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in (server, *server.children()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("inputs", nargs="+", type=Path)
    parser.add_argument("--templates", required=True)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--clients", type=int, default=20)
    parser.add_argument("--jobs", default="2")
    given = parser.parse_args()
    common = ["--templates", given.templates, "--jobs", given.jobs]

    with TemporaryDirectory() as folder:
        paths = copy_inputs(given.inputs, given.count, Path(folder))
        with serving(*common) as (address, server):
            client(address, server, paths[: 2 * int(given.jobs)])  # a running server is warm
            start, before = time.perf_counter(), cpu_seconds(server)
            with ThreadPoolExecutor(given.clients) as pool:
                shares = [paths[number :: given.clients] for number in range(given.clients)]
                rows = sorted(row for rows in pool.map(partial(client, address, server), shares) for row in rows)
            served, served_cpu = time.perf_counter() - start, cpu_seconds(server) - before
        start, before = time.perf_counter(), sum(os.times()[2:4])
        subprocess.run([*HHMODEL, "build", *paths, *common, "-o", f"{folder}/models"], check=True)
        built, built_cpu = time.perf_counter() - start, sum(os.times()[2:4]) - before

    _, has_model, waits, memory = zip(*rows, strict=True)
    median, tail = 1000 * np.percentile(np.concatenate(waits), [50, 95])
    print(f"{sum(has_model)} of {given.count} jobs from {given.clients} clients gave a model")
    print(f"status replies: median {median:.0f} ms, 95th percentile {tail:.0f} ms, of {sum(map(len, waits))}")
    print(f"server {served:.1f} s, build --jobs {given.jobs} {built:.1f} s: {built / served:.0%} of its throughput")
    print(f"in CPU time, {served_cpu:.1f} s and {built_cpu:.1f} s: {built_cpu / served_cpu:.0%}")
    fifths = ", ".join(f"{np.median(part):.0f}" for part in np.array_split(memory, 5))
    print(f"MB of server and workers, in each fifth of the jobs: {fifths}")


if __name__ == "__main__":
    main()
