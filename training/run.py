"""One training run, from examples to a folder for --networks. Run again, it goes on where it stopped."""

import hashlib
import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from rich.console import Console
from rich.progress import Progress

from hhmodel import __version__
from hhmodel.errors import InputError, printable
from hhmodel.files import write_atomically
from hhmodel.restraints.runtime import FORMAT, MANIFEST, read_manifest, thread_count
from hhmodel.training import published
from hhmodel.training.evaluation import evaluate, figures, plot_calibration, plot_mixtures
from hhmodel.training.examples import Example, near_identical_examples, split
from hhmodel.training.joint import train_joint

RECORD = "training.json"
NEAR_IDENTICAL = 1 / 12  # examples of that kind added for each one given
HELD_OUT_SHARE, SMALL_HELD_OUT_SHARE, SMALL = 0.05, 0.15, 3000  # a small set needs a larger share to be judged by
MOST_EVALUATED = 300


class Display:
    """Progress bars on a terminal; in a log, a line for each stage and then every half minute."""

    def __init__(self) -> None:
        self.console = Console(stderr=True)

    def say(self, line: str) -> None:
        self.console.out(printable(line), highlight=False)

    def track(self, sequence: Sequence, label: str) -> Iterator:
        with self.bar(label) as show:
            for done, item in enumerate(sequence, 1):
                yield item
                show(done / len(sequence))

    @contextmanager
    def bar(self, label: str) -> Iterator[Callable[[float], None]]:
        """Gives a function to call with the share that is done."""
        if self.console.is_terminal:
            with Progress(console=self.console, refresh_per_second=2) as progress:
                task = progress.add_task(label, total=1)
                yield lambda share: progress.update(task, completed=share)
            return
        self.say(label)
        said = time.monotonic()

        def show(share: float) -> None:
            nonlocal said
            if time.monotonic() - said > 30:
                self.say(f"{label}: {share:.0%}")
                said = time.monotonic()

        yield show


def check_output(folder: Path) -> None:
    """Nothing is ever written over, but for an earlier start of the same run."""
    if folder.exists() and not (folder / RECORD).is_file() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: already holds something else; give a new or empty folder with -o")


def prepare(examples: Sequence[Example]) -> tuple[list[Example], list[Example]]:
    """What to train on, with near-identical templates added, and what to hold out."""
    train, held_out = split(examples, SMALL_HELD_OUT_SHARE if len(examples) < SMALL else HELD_OUT_SHARE)
    train += near_identical_examples(train, round(NEAR_IDENTICAL * len(train)))
    return train, held_out[:: 1 + (len(held_out) - 1) // MOST_EVALUATED]


def best_device() -> str:
    torch.set_num_threads(thread_count())
    return "cuda" if torch.cuda.is_available() else "cpu"


def run_training(
    examples: Sequence[Example], folder: Path, start_from: Path | None, minutes: float, display: Display
) -> dict[str, Any]:
    """Train every network, or fine-tune those in `start_from`. Returns the record that it leaves in the folder."""
    check_output(folder)
    train, held_out = prepare(examples)
    record = _open_record(folder, examples, start_from, minutes)
    done = read_manifest(folder)["networks"] if (folder / MANIFEST).exists() else {}
    device = best_device()
    display.say(f"Training on {len(train)} examples and holding out {len(held_out)}; device: {device}")
    if done:
        display.say(f"Resuming: {len(done)} of {len(published.NETWORKS) + 1} networks were finished before")
    if names := [name for name in published.NETWORKS if name not in done]:
        steps = max(min(published.STEPS, round(published.STEPS * minutes / 4)), 20)
        published.train_published(train, folder, start_from, names, steps, device, display.track)
    if "joint" not in done:
        with display.bar("Fitting the joint network") as show:
            train_joint(train, held_out, folder, minutes, start_from, device, show)

    display.say("Evaluating on the held-out families")
    record["examples"] = {"training": len(train), "held_out": len(held_out)}
    record["held_out_families"] = sorted({example.family for example in held_out})
    record["held_out"] = report(held_out, folder, folder)
    if start_from:
        record["held_out_before"] = figures(evaluate(held_out, start_from))
    write_atomically(folder / RECORD, json.dumps(record, indent=2) + "\n")
    return record


def report(held_out: Sequence[Example], networks: Path, folder: Path) -> dict[str, dict[str, float]]:
    """Draw calibration.png and mixtures.png in the folder, and return the held-out figures."""
    evaluation = evaluate(held_out, networks)
    plot_calibration(evaluation, folder / "calibration.png")
    plot_mixtures(evaluation, folder / "mixtures.png")
    return figures(evaluation)


def _open_record(folder: Path, examples: Sequence[Example], start_from: Path | None, minutes: float) -> dict[str, Any]:
    """Mark the folder as this run's, or make sure that it already is."""
    data, start = hashlib.sha256(), hashlib.sha256()
    for example in examples:
        data.update(example.native.tobytes())
        for template in example.templates:
            data.update(template.position.tobytes())
    for weights in sorted(start_from.glob("*.safetensors")) if start_from else ():
        start.update(weights.read_bytes())
    run = {"data": data.hexdigest()[:16], "start": start.hexdigest()[:16] if start_from else None, "minutes": minutes}
    record = {"format": FORMAT, "hhmodel": __version__, "run": run}
    path = folder / RECORD
    if not path.exists():
        write_atomically(path, json.dumps(record, indent=2) + "\n")
        return record
    try:
        same = json.loads(path.read_bytes())["run"] == run
    except (ValueError, KeyError, TypeError):
        same = False
    if not same:
        raise InputError(
            f"{folder}: holds a run with other data or options; repeat those, or give a new folder with -o"
        )
    return record


def summary(record: dict[str, Any]) -> list[str]:
    """The held-out figures as a table."""
    before = record.get("held_out_before", {})
    lines = [f"{'Held out':<16}{'pairs':>8}{'log likelihood':>16}{'before':>8}{'inside 90 %':>13}"]
    for name, row in record["held_out"].items():
        if name != "tm_score":
            was = f"{before[name]['log_likelihood']:.3f}" if before else "-"
            lines.append(f"{name:<16}{row['cases']:>8}{row['log_likelihood']:>16.3f}{was:>8}{row['inside_90']:>13.1%}")
    was = f" (before: {before['tm_score']['rms_error']:.3f})" if before else ""
    return [*lines, f"RMS error of predicted TM-scores: {record['held_out']['tm_score']['rms_error']:.3f}{was}"]
