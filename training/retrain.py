"""Make every table and network that ships again, from the benchmark's training searches and libraries.

    python -m hhmodel.training.retrain BENCH [--minutes 78] [--report DIR]

It rewrites the files in data/tables and data/networks. Run again after an interruption, it repeats the quick steps
and takes up the joint network where it stopped.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from hhmodel.data import NETWORKS
from hhmodel.training.examples import examples_from_searches
from hhmodel.training.joint import train_joint
from hhmodel.training.published import train_published
from hhmodel.training.run import Display, best_device, prepare, report, summary

SETS = ("full", "dense")


def retrain(bench: Path, minutes: float, report_folder: Path) -> None:
    display, device = Display(), best_device()
    # The tables come first, and in processes of their own, because the networks' inputs are computed with them.
    scripts = {
        "reliability": [bench / name / "train" for name in SETS],
        "potential": [bench / "full" / "structures"],
        "dope": [bench / "full" / "structures"],
        "tables": [bench / "full" / "structures"],
    }
    for script in display.track(list(scripts), "Deriving tables"):
        subprocess.run([sys.executable, "-m", f"hhmodel.training.{script}", *scripts[script]], check=True)

    examples = []
    for name in SETS:
        folder = bench / name
        examples += examples_from_searches(folder / "train", folder / "structures", display.say, display.track)
    train, held_out = prepare(examples)
    train_published(train, NETWORKS, device=device, track=display.track)
    with display.bar("Fitting the joint network") as show:
        train_joint(train, held_out, NETWORKS, minutes, device=device, progress=show)
    report_folder.mkdir(parents=True, exist_ok=True)
    print(*summary({"held_out": report(held_out, NETWORKS, report_folder)}), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bench", type=Path, help="the folder that holds the unpacked sets, full/ and dense/")
    parser.add_argument("--minutes", type=float, default=78, help="time to spend on the joint network")
    parser.add_argument("--report", type=Path, default=Path("build/training"), help="where the plots go")
    given = parser.parse_args()
    retrain(given.bench, given.minutes, given.report)
