"""Assemblies and ligands on the benchmark of complexes, beside ProMod3 on the first hit.

    python benchmarks/complexes.py [--only PART ...] [--every N] [--out DIR]

Parts: `build` the dev targets with --assembly auto --ligands auto, in one process; `score` them, beside the stored
ProMod3 rows; time the `peer` on the same targets; and build a `cage` of 24 ferritin chains in a new process.
Times are CPU seconds on one thread. With --out, the models stay there, so that `score` can be run alone later.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from dev_set import print_table, read_table

import hhmodel

PARTS = ("build", "score", "peer", "cage")
CAGE = "train/2fg8_A.hhr"


def build(bench: Path, targets: list[str], out: Path) -> float:
    def one(target: str) -> None:
        searches = sorted(bench.glob(f"dev/{target}_?.hhr")) or [bench / "dev" / f"{target}.hhr"]
        (out / f"{target}.json").unlink(missing_ok=True)
        (out / f"{target}.pdb").unlink(missing_ok=True)
        wanted = {"assembly": "auto", "ligands": "auto", "complex": len(searches) > 1}
        hhmodel.build(searches, bench / "structures", out / f"{target}.pdb", **wanted)

    one(targets[0])  # loads the compiled code
    start = time.process_time()
    for target in targets:
        one(target)
    seconds = (time.process_time() - start) / len(targets)
    print(f"hhmodel: {seconds:.2f} s per target\n")
    return seconds


def interface_confidence(report: dict) -> float:
    """Over all interfaces between chains, by their size. A monomer has none, and so no confidence in any."""
    between = [each for each in report["models"][0]["interfaces"] if len(set(each["chains"])) > 1]
    contacts = sum(each["contacts"] for each in between)
    return sum(each["confidence"] * each["contacts"] for each in between) / contacts if contacts else np.nan


def score(bench: Path, tools: Path, table: Path, out: Path) -> None:
    command = [sys.executable, "-B", tools / "score.py", out, bench / "natives", table]
    (out / "scores.tsv").write_bytes(subprocess.check_output(command))
    *rows, ours = read_table(out / "scores.tsv")
    peer = [row for row in read_table(tools / "dev-baseline.tsv") if row["target"] in {each["target"] for each in rows}]
    means = [(name, float(ours[name]), np.nanmean([float(row[name]) for row in peer])) for name in list(ours)[1:]]
    print_table([(f"{len(rows)} targets", "hhmodel", "ProMod3"), *means])
    # A true monomer that is built as an oligomer has no right interface.
    reports = [json.loads((out / f"{row['target']}.json").read_text()) for row in rows]
    pairs = np.array([[interface_confidence(each) for each in reports], [float(row["interface_lddt"]) for row in rows]])
    built = pairs[:, ~np.isnan(pairs[0])]
    for label, (said, true) in (
        ("oligomers", built[:, ~np.isnan(built[1])]),
        ("false oligomers too", np.nan_to_num(built)),
    ):
        print(
            f"Interface confidence against interface_lddt, {len(said)} {label}: "
            f"Pearson {np.corrcoef(said, true)[0, 1]:.2f}, bias {np.mean(said - 100 * true):+.1f}"
        )


def measured(*command: object) -> tuple[float, float]:
    """CPU seconds and peak MB of a command."""
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bench", type=Path, default=Path.home() / "complexes", help="the unpacked benchmark")
    parser.add_argument("--shared", type=Path, default=Path(__file__).parents[2] / "shared")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="use every N-th target")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, metavar="PART")
    parser.add_argument("--out", type=Path, metavar="DIR")
    given = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    bench, tools = given.bench.resolve(), given.shared.resolve() / "complexes"
    heading, *lines = (tools / "dev-targets.tsv").read_text().splitlines(keepends=True)
    with TemporaryDirectory() as scratch:
        out = given.out or Path(scratch)
        out.mkdir(parents=True, exist_ok=True)
        (table := out / "targets.tsv").write_text("".join([heading, *lines[:: given.every]]))
        targets = [row["target"] for row in read_table(table)]
        ours = build(bench, targets, out) if "build" in given.only else np.nan
        if "score" in given.only:
            score(bench, tools, table, out)
        if "peer" in given.only:
            peer = ["/usr/bin/python3", "-B", tools / "baseline.py", bench / "dev", table]
            theirs = measured(*peer, "--structures", bench / "structures", "--out", out / "peer")[0] / len(targets)
            print(f"ProMod3: {theirs:.2f} s per target, {theirs / ours:.1f} times as long")
        if "cage" in given.only:
            command = [sys.executable, "-m", "hhmodel", "build", bench / CAGE, "--templates", bench / "structures"]
            seconds, memory = measured(
                *command, "--assembly", "A24", "--ligands", "auto", "-o", Path(scratch, "cage.pdb")
            )
            print(f"A 24-mer, in a new process: {seconds:.1f} s, {memory:.0f} MB")


if __name__ == "__main__":
    main()
