"""Loops and side chains put back into the dev natives by `hhmodel complete`, beside ProMod3.

    python benchmarks/completion.py [--no-peer]

The benchmark's gaps.py cuts the cases and scores them. Each program runs on one core. CPU seconds are per file:
hhmodel's include its start, and ProMod3's are those that its own script prints.
"""

import os
import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from dev_set import make_parser, print_table
from serving import HHMODEL


def cpu_seconds(command: list) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main(tools: Path, work: Path, with_peer: bool) -> None:
    gaps, cases = [sys.executable, "-B", tools / "gaps.py"], work / "cases"
    subprocess.run([*gaps, "make", cases], check=True)
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    for kind in "loops", "backbones":
        files = sorted((cases / kind).glob("*.pdb"))
        cpu_seconds([*HHMODEL, "complete", files[0], "-o", work / f"{kind}.pdb"])  # compiles, if that is still to do
        seconds = cpu_seconds([*HHMODEL, "complete", *files, "-o", work / "hhmodel" / kind, "--jobs", "1"])
        print(f"hhmodel, {kind}: {seconds / len(files):.2f} CPU seconds per file", flush=True)
    if with_peer:
        subprocess.run([tools / "gaps_promod3.py", cases, work / "ProMod3"], check=True)
    rows = []
    for name in ["hhmodel", "ProMod3"][: 1 + with_peer]:
        heading, figures = subprocess.check_output([*gaps, "score", work / name, cases], text=True).splitlines()
        rows.append([name, *figures.split()])
    print_table([["", *heading.split()], *rows])


if __name__ == "__main__":
    parser = make_parser(__doc__)
    parser.add_argument("--no-peer", action="store_true", help="leave out ProMod3, which takes two minutes")
    given = parser.parse_args()
    with TemporaryDirectory() as folder:
        main(given.shared.resolve() / "benchmark", Path(folder), not given.no_peer)
