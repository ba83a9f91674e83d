"""Wall time and peak memory of every feature, at a small and a large size, and of the cases of scale.

    python benchmarks/features.py [ROW ...] [--bench BENCH] [--shared ../shared]

Inputs are made from the bundled example; `rewrite` takes real MODELLER runs from --shared, and `search` and `train`
the unpacked benchmark from --bench. `train` runs only if it is named. Each figure is the fastest of --repeats new
processes, start-up included; rows for Python and HTTP time one call to a warm one. Memory is the largest process's.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from serving import HHMODEL, connect, fetch, serving, submit
from synthetic import bury_in_ribosome, write_alignment, write_search, write_structure

Figure = tuple[float, float]  # seconds, MB

# A process inherits the peak memory of its parent, so a bare interpreter starts what is measured.
_METER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6)
sys.exit(status != 0)
"""
_PYTHON = """
import time, hhmodel
for _ in range(2):
    start = time.perf_counter()
    hhmodel.{job.command}({job.input!r}, **{job.options!r}, output="model.pdb")
open("seconds", "w").write(str(time.perf_counter() - start))
"""
_AUTOMODEL = """
from modeller import *
from modeller.automodel import *
env = Environ()
env.io.atom_files_directory = ["templates"]
AutoModel(env, alnfile="query.ali", knowns="template", sequence="query").make()
"""


@dataclass(frozen=True)
class Setup:
    folder: Path  # empty, and the working directory of what is measured
    bench: Path
    shared: Path
    repeats: int

    def measure(self, *words: object) -> Figure:
        meter = [sys.executable, "-S", "-c", _METER, *map(str, words)]
        runs = [subprocess.check_output(meter, cwd=self.folder, text=True).split()[-2:] for _ in range(self.repeats)]
        return min((float(seconds), float(memory)) for seconds, memory in runs)

    def build(self, *arguments: object) -> Figure:
        return self.measure(*HHMODEL, "build", *arguments, "--templates", "templates")


def command(setup: Setup, length: int, *options: str, megabytes: float = 0) -> Figure:
    return setup.build(write_search(setup.folder, length, megabytes), *options)


@dataclass(frozen=True)
class Job:
    """One request, which each interface can make."""

    command: str
    input: str
    options: dict[str, str]


def from_search(folder: Path, length: int) -> Job:
    return Job("build", write_search(folder, length).name, {"templates": "templates"})


def from_sequence(folder: Path, length: int) -> Job:
    write_search(folder, length)
    return Job("build", "query.fasta", {"templates": "templates"})


def completion(folder: Path, length: int) -> Job:
    write_structure(folder, length)
    return Job("complete", "structure.pdb", {"loop": "A:98-105"})


def mutant(folder: Path, length: int) -> Job:
    return Job("mutate", "structure.pdb", {"mutations": f"A:{write_structure(folder, length)[9]}10W"})


def shell(write: Callable[[Path, int], Job], setup: Setup, length: int) -> Figure:
    job = write(setup.folder, length)
    words = [value if name == "mutations" else f"--{name}={value}" for name, value in job.options.items()]
    return setup.measure(*HHMODEL, job.command, job.input, *words, "-o", "model.pdb")


def python(write: Callable[[Path, int], Job], setup: Setup, length: int) -> Figure:
    _, memory = setup.measure(sys.executable, "-c", _PYTHON.format(job=write(setup.folder, length)))
    return float((setup.folder / "seconds").read_text()), memory


def http(write: Callable[[Path, int], Job], setup: Setup, length: int) -> Figure:
    job = write(setup.folder, length)
    request = ("jobs", {}) if job.command == "build" else (job.command, job.options)
    with (
        serving("--templates", setup.folder / "templates", "--jobs", 1) as (address, server),
        connect(address) as client,
    ):
        seconds = []
        for _ in range(setup.repeats + 1):
            start = time.perf_counter()
            model, _ = fetch(client, submit(client, setup.folder / job.input, *request), 0.05)
            seconds.append(time.perf_counter() - start)
            assert model
        statuses = [Path(f"/proc/{process.pid}/status").read_text() for process in (server, *server.children())]
    return min(seconds), max(int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) for status in statuses) * 1024 / 1e6


def hits(setup: Setup, megabytes: float) -> Figure:
    return setup.measure(*HHMODEL, "hits", write_search(setup.folder, 200, megabytes))


def rewrite(setup: Setup, run: str) -> Figure:
    folder = setup.shared / "data" / "modeller-runs" / run
    rsr, ini, alignment = (next(folder.glob(pattern)) for pattern in ("*.rsr.gz", "*.ini.gz", "*.[ap][li][ir].gz"))
    return setup.measure(
        *HHMODEL, "rewrite", rsr, "--ini", ini, "--alignment", alignment, "-t", folder, "-o", "new.rsr"
    )


def automodel(setup: Setup, length: int) -> Figure:
    write_alignment(setup.folder, length)
    (setup.folder / "script.py").write_text(_AUTOMODEL)
    return setup.measure(*HHMODEL, "run", "script.py")


def alignment(setup: Setup, length: int) -> Figure:
    return setup.build(write_alignment(setup.folder, length))


def index(setup: Setup, count: int) -> Figure:
    (setup.folder / "templates").mkdir()
    for path in sorted(setup.bench.glob("full/structures/*"))[:count]:
        (setup.folder / "templates" / path.name).symlink_to(path)
    return replace(setup, repeats=1).measure(*HHMODEL, "index", "templates")


def search(setup: Setup, pick: Callable) -> Figure:
    full = setup.bench / "full"
    (setup.folder / "templates").symlink_to(full / "structures")
    query = pick(sorted(full.glob("dev/*.fasta")), key=lambda path: path.stat().st_size)
    return setup.build(query, "--db", full / "hhdb" / "library")


def train(setup: Setup, count: int) -> Figure:
    (setup.folder / "searches").mkdir()
    for path in sorted(setup.bench.glob("full/train/*.hhr"))[:count]:
        shutil.copy(path, setup.folder / "searches")
    options = ["--hhr", "searches", "--structures", setup.bench / "full" / "structures", "-o", "networks"]
    return replace(setup, repeats=1).measure(*HHMODEL, "train", *options, "--minutes", 1)


def chains(setup: Setup, count: int) -> Figure:
    return setup.build(write_alignment(setup.folder, 200, count))


def ribosome(setup: Setup, buried: bool) -> Figure:
    path = write_search(setup.folder, 200)
    if buried:
        bury_in_ribosome(setup.folder)
    return setup.build(path)


def folder(setup: Setup, files: int) -> Figure:
    path = write_search(setup.folder, 200)
    (setup.folder / "templates" / "1guz_A.pdb").unlink()  # a hit without a file makes for the longest look
    for number in range(files - 5):
        (setup.folder / "templates" / f"{number:06x}.cif.gz").touch()
    return setup.build(path)


def batch(setup: Setup, count: int) -> Figure:
    path = write_search(setup.folder, 30)
    inputs = [shutil.copy(path, setup.folder / f"{number}.hhr").name for number in range(count)]
    return replace(setup, repeats=1).build(*inputs, "--jobs", 2)


LENGTHS = {"200 residues": 200, "2,000 residues": 2000}
JOBS = [
    ("build", "From an `.hhr`", from_search),
    ("sequence", "From a sequence and six files", from_sequence),
    ("complete", "A loop of eight", completion),
    ("mutate", "One mutant", mutant),
]
INTERFACES = [("", "command", shell), ("-python", "Python", python), ("-http", "HTTP", http)]
ROWS: dict[str, tuple[str, Callable[..., Figure], dict[str, object]]] = {
    "help": (
        "`--help`",
        lambda setup, words: setup.measure(*HHMODEL, *words, "--help"),
        {"top": [], "build": ["build"]},
    ),
    "hits": ("`hits`", hits, {"6 hits": 0, "20 MB": 20}),
    **{
        name + suffix: (f"{title}, {interface}", partial(call, write), LENGTHS)
        for name, title, write in JOBS
        for suffix, interface, call in INTERFACES
    },
    "index": ("`index`", index, {"20 chains": 20, "400 chains": 400}),
    "cif": ("`build -o model.cif`", lambda setup, length: command(setup, length, "-o", "model.cif"), LENGTHS),
    "mtmg": ("`build --backend mtmg`", lambda setup, length: command(setup, length, "--backend", "mtmg"), LENGTHS),
    "alignment": ("`build` from a PIR file", alignment, LENGTHS),
    "automodel": ("`run`, `AutoModel` on that file", automodel, LENGTHS),
    "rewrite": ("`rewrite`", rewrite, {"t0967-single": "t0967-single", "cd40-multi": "cd40-multi"}),
    "search": ("`build --db`, 4,027 profiles", search, {"shortest dev target": min, "longest dev target": max}),
    "train": ("`train --minutes 1`", train, {"50 searches": 50, "500 searches": 500}),
    "length": ("`build`, extreme lengths", command, {"30 residues": 30, "5,000 residues": 5000}),
    "chains": ("`build`, chains of 200", chains, {"1 chain": 1, "10 chains": 10}),
    "hhr": (
        "`build`, size of .hhr",
        lambda setup, size: command(setup, 200, megabytes=size),
        {"6 hits": 0, "20 MB": 20},
    ),
    "ribosome": ("`build`, template's file", ribosome, {"1 chain": False, "250,000 atoms": True}),
    "folder": ("`build`, template folder", folder, {"5 files": 5, "200,000 files": 200_000}),
    "batch": ("`build --jobs 2`, 30 residues", batch, {"20 inputs": 20, "2,000 inputs": 2000}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--bench", type=Path, default=Path.home() / "bench")
    parser.add_argument("--shared", type=Path, default=Path(__file__).absolute().parents[2] / "shared")
    parser.add_argument("--repeats", type=int, default=2, help="with 1, build something first, or compiling is timed")
    parser.add_argument("--small", action="store_true", help="leave out the large size")
    given = parser.parse_args()
    if unknown := set(given.rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(unknown)}")
    setup = partial(Setup, bench=given.bench.absolute(), shared=given.shared.absolute(), repeats=given.repeats)

    print("| Row | Feature | Small | s | MB | Large | s | MB |\n|---|---|---|--:|--:|---|--:|--:|")
    for name in given.rows or [name for name in ROWS if name != "train"]:
        title, run, sizes = ROWS[name]
        cells = [name, title]
        for label, size in list(sizes.items())[: 1 if given.small else 2]:
            with TemporaryDirectory() as scratch, TemporaryDirectory() as os.environ["HHMODEL_CACHE"]:
                seconds, memory = run(setup(Path(scratch)), size)
            cells += [label, f"{seconds:.2f}", f"{memory:.0f}"]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
