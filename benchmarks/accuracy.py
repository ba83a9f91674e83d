"""Accuracy, geometry, speed and memory on one set of dev targets, beside ProMod3.

    python benchmarks/accuracy.py full [--only PART ...] [--every N] [--out DIR] [-- options of hhmodel build]

Parts: `build` the models; `score` them with the benchmark's scorer, beside its stored ProMod3 rows; count faults of
`topology`; time a `batch` in one process and `single` processes, for hhmodel and ProMod3, each held to one core.
With --out, models and scores.tsv stay there, so that `score` and `topology` can be run alone later.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from dev_set import SETS, DevSet, load, make_parser, print_table, read_table
from features import Setup

from hhmodel.chemistry import CA, residue_types
from hhmodel.formats.structure import read_chain
from hhmodel.geometry.topology import is_knotted, threaded_rings

PARTS = ("build", "score", "topology", "batch", "single")


def score(dev: DevSet, models: Path) -> None:
    targets, scores = models / "targets.tsv", models / "scores.tsv"
    targets.write_text("".join("\t".join(row) + "\n" for row in (dev.rows[0], *(row.values() for row in dev.rows))))
    scores.write_bytes(
        subprocess.check_output([sys.executable, "-B", dev.tools / "score.py", models, dev.bench / "natives", targets])
    )
    ours = read_table(scores)[-1]
    peer = [row for row in read_table(dev.tools / f"{dev.name}-dev-promod3.tsv") if row["target"] in dev.targets]
    means = [(name, float(ours[name]), np.nanmean([float(row[name]) for row in peer])) for name in list(ours)[1:]]
    print_table([(f"{dev.name}, {len(peer)} targets", "hhmodel", "ProMod3"), *means])


def topology(dev: DevSet, models: Path) -> None:
    threaded, knotted = [], []
    built = [target for target in dev.targets if (models / f"{target}.pdb").exists()]
    for target in built:
        model = read_chain(models / f"{target}.pdb")
        types = residue_types(model.sequence)
        threaded += [target] * len(threaded_rings(model.xyz, types, np.zeros_like(types)))
        if is_knotted(model.xyz[:, CA]):
            used = json.loads((models / f"{target}.json").read_text())["templates"]
            chains = (read_chain(dev.structures / template["file"], template["chain"]) for template in used)
            knotted += [] if any(is_knotted(chain.xyz[:, CA]) for chain in chains) else [target]
    print(f"Threaded rings in {len(built)} models: {len(threaded)}", *threaded)
    print(f"Knots that the templates lack: {len(knotted)}", *knotted, "\n")


def speed(dev: DevSet, groups: list[list[Path]], options: list[str], label: str) -> None:
    """One new process for each group of searches. The two programs take turns, so that both meet the same load."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    ours, theirs = [], []
    with TemporaryDirectory() as name:
        folder = Path(name)
        measure = Setup(folder, dev.bench, dev.tools.parent, repeats=1).measure
        measure(*dev.build_command(dev.searches[:1], folder / "warm", *options))  # fills the cache of compiled code
        peer = ["/usr/bin/python3", "-B", dev.tools / "promod3_peer.py", "--structures", dev.structures]
        for group in groups:
            ours.append(measure(*dev.build_command(group, folder / "ours", *options)))
            theirs.append(measure(*peer, "--out", folder / "theirs", *group))
    os.sched_setaffinity(0, cores)
    seconds, memory = np.sum([ours, theirs], axis=1)[:, 0], np.max([ours, theirs], axis=1)[:, 1]
    print_table(
        [
            (f"{label}, {dev.name}, {len(dev.rows)} targets", "hhmodel", "ProMod3"),
            ("seconds per model", *seconds / len(dev.rows)),
            ("peak memory, MB", *map(round, memory)),
            (f"{label} ratio", f"{seconds[1] / seconds[0]:.1f}", 1),
        ]
    )


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("set", choices=SETS)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, metavar="PART")
    parser.add_argument("--out", type=Path, metavar="DIR")
    end = [*sys.argv, "--"].index("--")
    given, options = parser.parse_args(sys.argv[1:end]), sys.argv[end + 1 :]
    dev = load(given.set, given)
    with TemporaryDirectory() as scratch:
        models = given.out or Path(scratch)
        if "build" in given.only:  # a target that fails scores zero
            subprocess.run(dev.build_command(dev.searches, models, "--force", "--jobs", given.jobs, *options))
        if "score" in given.only:
            score(dev, models)
        if "topology" in given.only:
            topology(dev, models)
    if "batch" in given.only:
        speed(dev, [dev.searches], options, "batch")
    if "single" in given.only:
        speed(dev, [[search] for search in dev.searches], options, "single")


if __name__ == "__main__":
    main()
