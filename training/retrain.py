"""Make every table and network that ships again, from the benchmarks' training searches and libraries.

    python -m hhmodel.training.retrain BENCH COMPLEXES [--minutes 100] [--work DIR]

It rewrites the files in data/. Run again after an interruption, it goes on where it stopped.
"""

import argparse
import subprocess
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from hhmodel.data import ASSESSOR, NETWORKS
from hhmodel.training.assessor import make_cases, train_assessor
from hhmodel.training.complexes import pair_examples
from hhmodel.training.examples import Example, examples_from_searches
from hhmodel.training.joint import train_joint
from hhmodel.training.published import train_published
from hhmodel.training.refiner import train_refiner
from hhmodel.training.run import Display, best_device, prepare, report, summary

SETS = ("full", "dense")
PAIR_REPEATS = 3  # there are few examples of two chains, beside thousands of one
ASSESSOR_CASES = 4000


def retrain(bench: Path, complexes: Path, minutes: float, work: Path) -> None:
    """Each step needs those before it. One that has finished leaves a file in `work`, and is not run again."""
    display, device, library = Display(), best_device(), bench / "full" / "structures"
    libraries = [bench / name / "structures" for name in SETS]

    def script(name: str, *arguments: Path | str) -> Callable[[], object]:
        """In a process of its own, so that it reads the tables of the steps before it."""
        return partial(subprocess.run, [sys.executable, "-m", f"hhmodel.training.{name}", *arguments], check=True)

    @cache
    def examples() -> tuple[list[Example], list[Example]]:
        searches = [*((bench / name / "train", bench / name / "structures") for name in SETS), (work / "hits", library)]
        single = [each for both in searches for each in examples_from_searches(*both, display.say, display.track)]
        train, held_out = prepare(single)
        return train + PAIR_REPEATS * pair_examples([complexes / "train"], complexes / "structures"), held_out

    def networks() -> None:
        train, held_out = examples()
        train_published(train, NETWORKS, device=device, track=display.track)
        with display.bar("Fitting the joint network") as show:
            train_joint(train, held_out, NETWORKS, minutes, device=device, progress=show)
        print(*summary({"held_out": report(held_out, NETWORKS, work)}), sep="\n")

    def assessor() -> None:
        cases = make_cases(examples()[0], ASSESSOR_CASES, None, work / "assessor", display.track)
        with display.bar("Fitting the assessor") as show:
            train_assessor(cases, ASSESSOR, progress=show)

    steps = {
        "reliability": script("reliability", *(bench / name / "train" for name in SETS)),
        "potential": script("potential", library),
        "dope": script("dope", library),
        "tables": script("tables", library),
        "aligner": script("aligner", bench / "full" / "train", library, work / "aligner", "--hits", work / "hits"),
        "complexes": script("complex_weights", complexes / "structures", complexes / "train"),
        "networks": networks,
        "refiner": lambda: train_refiner(
            examples()[0], libraries, work / "refiner", track=display.track, say=display.say
        ),
        "assessor": assessor,
        "interfaces": script("interface_weights", complexes / "structures", complexes / "train"),
    }
    work.mkdir(parents=True, exist_ok=True)
    for name, step in steps.items():
        if not (done := work / f"{name}.done").exists():
            display.say(f"Step: {name}")
            step()
            done.touch()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bench", type=Path, help="the folder that holds the unpacked sets, full/ and dense/")
    parser.add_argument("complexes", type=Path, help="the unpacked benchmark of complexes")
    parser.add_argument("--minutes", type=float, default=100, help="time to spend on the joint network")
    parser.add_argument("--work", type=Path, default=Path("build/training"), help="for checkpoints and plots")
    given = parser.parse_args()
    retrain(given.bench, given.complexes, given.minutes, given.work)
