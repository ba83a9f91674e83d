"""Make every table and network that ships again, from the benchmarks' training searches and libraries.

    python -m hhmodel.training.retrain BENCH COMPLEXES [--fine-tune] [--minutes 100] [--only STEP ...] [--work DIR]

It rewrites the files in data/. Run again after an interruption, it goes on where it stopped.
"""

import argparse
import pickle
import subprocess
import sys
from collections.abc import Callable, Collection
from functools import cache, partial
from pathlib import Path

from hhmodel.data import ASSESSOR, NETWORKS
from hhmodel.files import write_atomically
from hhmodel.training.assessor import make_cases, train_assessor
from hhmodel.training.complexes import pair_examples
from hhmodel.training.examples import Example, examples_from_searches, split
from hhmodel.training.joint import train_joint
from hhmodel.training.published import train_published
from hhmodel.training.refiner import STEPS, make_drafts, train_refiner
from hhmodel.training.run import Display, best_device, prepare, report, summary

SETS = ("full", "dense")
PAIR_REPEATS = 3  # there are few examples of two chains, beside thousands of one
ASSESSOR_CASES = 4000


def steps_of(
    bench: Path, complexes: Path, work: Path, fine_tune: bool, minutes: float, refiner_steps: int
) -> dict[str, Callable[[], object]]:
    """The steps by name. Each may need those before it."""
    display, device, library = Display(), best_device(), bench / "full" / "structures"
    entries, entry_searches = complexes / "structures", sorted(complexes.glob("train*"))

    def script(name: str, *arguments: Path | str) -> Callable[[], object]:
        """In a process of its own, so that it reads the tables of the steps before it."""
        return partial(subprocess.run, [sys.executable, "-m", f"hhmodel.training.{name}", *arguments], check=True)

    def read(name: str) -> None:
        found = examples_from_searches(bench / name / "train", bench / name / "structures", display.say, display.track)
        write_atomically(work / f"{name}.pickle", pickle.dumps(found))

    def searched() -> list[Example]:
        return [each for name in SETS for each in pickle.loads((work / f"{name}.pickle").read_bytes())]

    @cache
    def examples() -> tuple[list[Example], list[Example]]:
        hits = work / "hits"  # absent if the aligner's step was left out
        aligned = examples_from_searches(hits, library, display.say, display.track) if hits.exists() else []
        train, held_out = prepare(searched() + aligned)
        return train + PAIR_REPEATS * pair_examples(entry_searches[:1], entries), held_out

    def drafts() -> list:
        return make_drafts(split(searched())[0], work / "drafts", display.track)

    def refiner() -> None:
        libraries = [bench / name / "structures" for name in SETS]
        train_refiner(drafts(), libraries, work, refiner_steps, fine_tune, track=display.track, say=display.say)

    def networks() -> None:
        (train, held_out), start = examples(), NETWORKS if fine_tune else None
        train_published(train, NETWORKS, start, device=device, track=display.track)
        with display.bar("Fitting the joint network") as show:
            train_joint(train, held_out, NETWORKS, minutes, start, device, show)
        print(*summary({"held_out": report(held_out, NETWORKS, work)}), sep="\n")

    def assessor() -> None:
        cases = make_cases(examples()[0], ASSESSOR_CASES // (1 + fine_tune), None, work / "assessor", display.track)
        with display.bar("Fitting the assessor") as show:
            train_assessor(cases, ASSESSOR, fine_tune, show)

    return {
        "reliability": script("reliability", *(bench / name / "train" for name in SETS)),
        "potential": script("potential", library),
        "dope": script("dope", library),
        "tables": script("tables", library),
        **{name: partial(read, name) for name in SETS},
        "drafts": drafts,  # by the networks as they were: the refiner has to serve any folder of them
        "refiner": refiner,
        "aligner": script("aligner", bench / "full" / "train", library, work / "aligner", "--hits", work / "hits"),
        "networks": networks,
        "complexes": script("complex_weights", entries, *entry_searches),
        "assessor": assessor,
        "interfaces": script("interface_weights", entries, *entry_searches),
    }


def run_steps(steps: dict[str, Callable[[], object]], work: Path, only: Collection[str] = ()) -> None:
    """A step that has finished leaves a file in `work`, and is not run again."""
    if unknown := set(only) - set(steps):
        sys.exit(f"There is no step {min(unknown)}; choose among {', '.join(steps)}")
    work.mkdir(parents=True, exist_ok=True)
    for name, step in steps.items():
        if name in (only or steps) and not (done := work / f"{name}.done").exists():
            print(f"Step: {name}", file=sys.stderr)
            step()
            done.touch()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bench", type=Path, help="the folder that holds the unpacked sets, full/ and dense/")
    parser.add_argument("complexes", type=Path, help="the unpacked benchmark of complexes")
    parser.add_argument("--fine-tune", action="store_true", help="start the networks from data/, all but the aligner")
    parser.add_argument("--minutes", type=float, default=100, help="time to spend on the joint network")
    parser.add_argument("--refiner-steps", type=int, default=STEPS)
    parser.add_argument("--only", nargs="+", default=(), metavar="STEP")
    parser.add_argument("--work", type=Path, default=Path("build/training"), help="for checkpoints and plots")
    given = parser.parse_args()
    chosen = steps_of(given.bench, given.complexes, given.work, given.fine_tune, given.minutes, given.refiner_steps)
    run_steps(chosen, given.work, given.only)
