"""The benchmark's dev targets, as accuracy.py and experiments.py use them."""

import argparse
import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from serving import HHMODEL

SETS = ("full", "dense")


@dataclass(frozen=True)
class DevSet:
    name: str
    bench: Path  # where the benchmark was unpacked
    tools: Path  # the benchmark's own folder, with its scorer and its peer
    rows: list[dict[str, str]]  # of the table of targets

    @property
    def targets(self) -> list[str]:
        return [row["target"] for row in self.rows]

    @property
    def structures(self) -> Path:
        return self.bench / self.name / "structures"

    @property
    def searches(self) -> list[Path]:
        return [self.bench / self.name / "dev" / f"{target}.hhr" for target in self.targets]

    def native(self, target: str) -> Path:
        return self.bench / "natives" / f"{target}.pdb"

    def build_command(self, inputs: Sequence[Path], output: Path, *options: str) -> list[str]:
        return list(map(str, [*HHMODEL, "build", *inputs, "--templates", self.structures, "-o", output, *options]))


def read_table(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))


def make_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bench", type=Path, default=Path.home() / "bench", help="the unpacked benchmark")
    parser.add_argument("--shared", type=Path, default=Path(__file__).parents[2] / "shared")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="use every N-th target")
    parser.add_argument("--jobs", default="2", metavar="N", help="processes that build, where time is not measured")
    return parser


def load(name: str, given: argparse.Namespace) -> DevSet:
    tools = given.shared.resolve() / "benchmark"
    return DevSet(name, given.bench.resolve(), tools, read_table(tools / f"{name}-dev-targets.tsv")[:: given.every])


def print_table(rows: Sequence[Sequence[object]]) -> None:
    """As Markdown, the first row being the heading."""
    lines = ["| " + " | ".join(f"{x:.3f}" if isinstance(x, float) else str(x) for x in row) + " |" for row in rows]
    print(lines[0], "|---" * len(rows[0]) + "|", *lines[1:], "", sep="\n", flush=True)
