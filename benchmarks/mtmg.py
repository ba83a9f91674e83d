"""The MTMG backend on one set of dev targets.

    python benchmarks/mtmg.py dense [--only PART ...] [--every N]

Parts: `steps` scores CA traces, from the published method to ours, and sums up their annealing; `potential` ranks each
native among resampled copies of itself; `models` builds, times and scores full-atom models of both backends.
"""

import re
import subprocess
import time
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from accuracy import score
from dev_set import SETS, DevSet, load, make_parser, print_table, read_table

from hhmodel.backends.mtmg.annealing import UNFIXED, resample
from hhmodel.backends.mtmg.choice import choose
from hhmodel.backends.mtmg.potential import CLASSES, energy, energy_table, pair_energy
from hhmodel.backends.mtmg.recipe import PUBLISHED, TUNED, Recipe
from hhmodel.backends.mtmg.sampler import sample
from hhmodel.chemistry import CA, residue_types
from hhmodel.formats.structure import read_chain
from hhmodel.inputs import read_candidates
from hhmodel.options import Options

PARTS = ("steps", "potential", "models")
COPIES = 20
WEIGHTS = replace(PUBLISHED, terms=TUNED.terms, exponential=True)
CLOUD = replace(TUNED, draws=PUBLISHED.draws, width=PUBLISHED.width, pull=PUBLISHED.pull)
STEPS = {
    "First hit alone": (TUNED, "first"),
    "As published": (PUBLISHED, None),
    "+ exponential weights": (WEIGHTS, None),
    "+ reliabilities, outliers, TM-score 0.5": (CLOUD, None),
    "+ best of 30 narrow draws": (TUNED, None),
}


def gdt(ca: np.ndarray, native: Path) -> list[float]:
    """GDT-TS and GDT-HA of a trace, by the TMscore program."""
    with TemporaryDirectory() as folder:
        rows = (f"ATOM  {k:5d}  CA  ALA A{k:4d}    {x:8.3f}{y:8.3f}{z:8.3f}\n" for k, (x, y, z) in enumerate(ca, 1))
        Path(folder, "trace.pdb").write_text("".join(rows))
        text = subprocess.check_output(["TMscore", "trace.pdb", native], cwd=folder, text=True)
    return [float(value) for value in re.findall(r"GDT-(?:TS|HA)-score= *([\d.]+)", text)]


def steps(dev: DevSet) -> None:
    options, measured = Options(templates=(dev.structures,)), []
    for target, search in zip(dev.targets, dev.searches, strict=True):
        candidates, rows = read_candidates(search, options), []
        for recipe, select in STEPS.values():
            problem = choose(candidates, replace(options, select=select), recipe)
            sampled = sample(problem.query, problem.templates, recipe, np.random.default_rng(0))
            first, last = sampled.steps[0], sampled.steps[-1]
            scores = gdt(sampled.ca, dev.native(target))
            rows.append([*scores, len(problem.templates), last.energy - first.energy, first.clashes, last.clashes])
        measured.append(rows)
    heading = f"CA traces, {dev.name}", "GDT-TS", "GDT-HA", "Templates", "Energy change", "CA clashes before", "after"
    print_table([heading, *((name, *row) for name, row in zip(STEPS, np.mean(measured, axis=0), strict=True))])


def potential(dev: DevSet) -> None:
    """Each copy is one published resampling of the native. A target with no unfixed residue has no copy to rank."""
    options = Options(templates=(dev.structures,))
    wins: dict[str, list[np.ndarray]] = {"That of its templates": [], "1 Å throughout": []}
    for target, search in zip(dev.targets, dev.searches, strict=True):
        problem, native = choose(read_candidates(search, options), options), read_chain(dev.native(target))
        ca, types, chain = native.xyz[:, CA].astype(float), residue_types(native.sequence), problem.query.chain
        rng = np.random.default_rng(0)
        spreads = sample(problem.query, problem.templates, TUNED, rng).cloud.spread, np.ones(len(ca))
        for rows, spread in zip(wins.values(), spreads, strict=True):
            if (spread > UNFIXED).any():
                copies = [resample(ca, ca, spread, types, chain, PUBLISHED, rng) for _ in range(COPIES)]
                energies = np.array([[f(each, types, chain) for f in (energy, far_energy)] for each in (ca, *copies)])
                rows.append(energies[0] < energies[1:].min(0))
    heading = f"Spread, {dev.name}", "Targets", f"Native below all {COPIES} copies", "By pairs five or more apart alone"
    print_table([heading, *((name, len(rows), *np.sum(rows, axis=0)) for name, rows in wins.items())])


def far_energy(ca: np.ndarray, types: np.ndarray, chain: np.ndarray) -> float:
    """Without the terms between near neighbours, which make the ranking easy."""
    table, total = energy_table(), energy(ca, types, chain)
    for apart in range(1, CLASSES):
        for i, d in enumerate(np.linalg.norm(ca[apart:] - ca[:-apart], axis=1)):
            total -= pair_energy(table, types, chain, i, i + apart, d)
    return total


def models(dev: DevSet) -> None:
    from hhmodel import pipeline
    from hhmodel.backends.mtmg.build import build_one
    from hhmodel.formats.model import pdb_text
    from hhmodel.guide import make_guide

    def model_text(search: Path, options: Options, recipe: Recipe | None) -> str:
        if recipe is None:
            return pipeline.run(search, options).text()
        problem = choose(read_candidates(search, options), options, recipe)
        guide = make_guide(problem, options)
        return pdb_text(pipeline.rank([build_one(problem, guide, 0, recipe)], guide)[0], problem)

    native = Options(templates=(dev.structures,))
    mtmg = replace(native, backend="mtmg")
    first = replace(mtmg, select="first")
    variants = {
        "native": (native, None),
        "mtmg": (mtmg, None),
        "mtmg --select first": (first, None),
        "mtmg as published": (mtmg, PUBLISHED),
    }
    columns = ("gdt_ts", "gdt_ha", "lddt", "clashes", "rama_out", "bad_geometry", "broken")
    table: list[tuple] = [(f"Models, {dev.name}", *columns, "CPU seconds")]
    for name, variant in variants.items():
        model_text(dev.searches[0], *variant)  # loads the compiled code
        with TemporaryDirectory() as folder:
            start = time.process_time()
            for search in dev.searches:
                Path(folder, f"{search.stem}.pdb").write_text(model_text(search, *variant))
            seconds = (time.process_time() - start) / len(dev.rows)
            with redirect_stdout(None):
                score(dev, Path(folder))
            means = read_table(Path(folder, "scores.tsv"))[-1]
        table.append((name, *(float(means[column]) for column in columns), seconds))
    print_table(table)


if __name__ == "__main__":
    parser = make_parser(__doc__)
    parser.add_argument("set", choices=SETS)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, metavar="PART")
    given = parser.parse_args()
    for part in steps, potential, models:
        if part.__name__ in given.only:
            part(load(given.set, given))
