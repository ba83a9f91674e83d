"""Make many training cases on all cores, and keep them, so that an interrupted run goes on where it stopped."""

import multiprocessing
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np

from hhmodel.files import write_atomically
from hhmodel.restraints.runtime import thread_count
from hhmodel.training.examples import Track

Made = TypeVar("Made")
_PER_FILE = 100
_makers: list[Callable] = []  # forked workers inherit it, and with it gigabytes of examples that need no pickling


def _make_part(part: tuple[Path, range]) -> None:
    path, numbers = part
    write_atomically(path, pickle.dumps([_makers[-1](number, np.random.default_rng(number)) for number in numbers]))


def made_in_parts(
    make: Callable[[int, np.random.Generator], Made], count: int, folder: Path, track: Track, label: str
) -> list[Made]:
    """What `make` gives for each number below `count`, with a random generator of its own."""
    parts = [
        (folder / f"{first}.pickle", range(first, min(first + _PER_FILE, count)))
        for first in range(0, count, _PER_FILE)
    ]
    if missing := [part for part in parts if not part[0].exists()]:
        _makers.append(make)
        with multiprocessing.get_context("fork").Pool(thread_count()) as pool:
            finished = pool.imap_unordered(_make_part, missing)
            for _ in track(missing, label):
                next(finished)
        _makers.pop()
    return [each for path, _ in parts for each in pickle.loads(path.read_bytes())]
