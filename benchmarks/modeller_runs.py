"""Check the MODELLER plug-in and the native builder on six real MODELLER runs.

    python benchmarks/modeller_runs.py ../shared [--restraints mixture] [RUN ...]

Columns: the largest difference from a logged group energy (kcal/mol); the wall time of one `hhmodel rewrite` process;
the share of template distance restraints replaced; the largest error of a spline read back (-ln odds); then, for
MODELLER's model, ours from the alignment and ours from the rewritten csrfile: clashes per 1,000 atoms, faults (chain
breaks and inverted centres), and for ours the longest zinc bond (Å) and the largest change in one from the template.
"""

import argparse
import contextlib
import csv
import gzip
import io
import runpy
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gemmi
import numpy as np

import hhmodel
from hhmodel.automodel.native import AutoModel, Environ
from hhmodel.backends.modeller.energy import energies_at, group_energies
from hhmodel.backends.modeller.rewrite import rewrite_run
from hhmodel.backends.modeller.splines import SCALE
from hhmodel.formats.pir import parse_pir
from hhmodel.formats.rsr import DISTANCE, SPLINE, read_restraints
from hhmodel.formats.text import read_text
from hhmodel.options import make_options
from hhmodel.restraints.curves import exact_energy

ZINC_BOND = 2.6  # Å; an atom this close to zinc in MODELLER's initial model is bound to it
SAMPLES = 200  # distances for each spline


def coordinates(path: Path) -> np.ndarray:
    lines = [line for line in read_text(path).splitlines() if line.startswith(("ATOM", "HETATM"))]
    return np.array([[float(line[start : start + 8]) for start in (30, 38, 46)] for line in lines])


def energy_error(run: Path) -> float:
    with gzip.open(run / "energies.tsv.gz", "rt") as table:
        logged = {int(row["group"]): float(row["energy"]) for row in csv.DictReader(table, delimiter="\t")}
    del logged[5]  # soft spheres are not in the file
    ours = group_energies(read_restraints(next(run.glob("*.rsr.gz"))).restraints, coordinates(next(run.glob("*.B9*"))))
    return max(abs(ours.get(group, 0) - energy) for group, energy in logged.items())


def spline_error(original: Path, written: Path, mixtures: Any) -> float:
    """At random distances on the knots' range, and a tenth of it beyond each end."""
    old = read_restraints(original).lines
    new = read_restraints(written)
    splines = [each for each in new.restraints if new.lines[each.line - 1] != old[each.line - 1]]
    assert all((each.form, each.feature) == (SPLINE, DISTANCE) for each in splines)
    first, last = np.array([each.parameters[1:3] for each in splines]).T
    sizes = np.array([each.modality for each in splines])
    batches = [(rows := np.flatnonzero(sizes == size), [splines[row] for row in rows]) for size in np.unique(sizes)]
    worst, random = 0.0, np.random.default_rng(0)
    for _ in range(SAMPLES):
        d = (first + (last - first) * random.uniform(-0.1, 1.1, len(first))).clip(1.0)
        exact = exact_energy(mixtures, d)
        for rows, batch in batches:
            worst = max(worst, np.abs(energies_at(batch, d[rows, None]) / SCALE - exact[rows]).max())
    return worst


def soundness(path: Path, scorer: dict[str, Any], ini: Path | None = None) -> str:
    """By the benchmark's scorer, over all chains. With the .ini, also the zinc bonds."""
    structure = gemmi.read_pdb_string(read_text(path))
    chains, count = [], 0
    for chain in structure[0]:
        residues = [residue for residue in chain if residue.het_flag == "A"]
        named = [(r.name, {a.name: np.array(a.pos.tolist()) for a in r if a.name != "OXT"}) for r in residues]
        chains.append(dict(enumerate(named, count)))
        count += len(named) + 1
    clashes = scorer["clashes"]({number: residue for chain in chains for number, residue in chain.items()})
    faults = sum(scorer["backbone_checks"](chain)["broken"] for chain in chains)
    bonds = zinc_bonds(structure, ini) if ini else []
    zinc = f" Zn {len(bonds)} bonds ≤{max(b for b, _ in bonds):.2f} ±{max(c for _, c in bonds):.2f}" if bonds else ""
    return f"{clashes:.1f} / {faults}{zinc}"


def zinc_bonds(model: gemmi.Structure, ini: Path) -> list[tuple[float, float]]:
    """The length of each, and its change."""
    initial = gemmi.read_pdb_string(read_text(ini))
    before, after = ({str(each): each.atom.pos for each in structure[0].all()} for structure in (initial, model))
    pairs = [(z, a) for z in before if "/ZN " in z for a in before if 0 < before[z].dist(before[a]) < ZINC_BOND]
    return [(length := after[z].dist(after[a]), abs(length - before[z].dist(before[a]))) for z, a in pairs]


def check(run: Path, rule: str, scorer: dict[str, Any]) -> list[str]:
    rsr, ini, alignment = (next(run.glob(pattern)) for pattern in ("*.rsr.gz", "*.ini.gz", "*.[ap][li][ir].gz"))
    command = ["rewrite", rsr, "--ini", ini, "--alignment", alignment, "-t", run, "--restraints", rule, "-o", "new.rsr"]
    new = rewrite_run(rsr, ini, alignment, make_options(templates=run, restraints=rule)).restraints
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "hhmodel", *command], check=True, capture_output=True)
    seconds = time.perf_counter() - start

    hhmodel.build(alignment, run, "aligned.pdb", restraints=rule)
    env = Environ()
    env.io.atom_files_directory, env.io.hetatm = [run], True
    *knowns, target = (entry.code for entry in parse_pir(read_text(alignment), alignment))
    job = AutoModel(env, alignment, knowns, target, csrfile="new.rsr", restraints=rule)
    with contextlib.redirect_stdout(io.StringIO()):
        job.make()
    return [
        run.name,
        f"{energy_error(run):.2f}" if (run / "energies.tsv.gz").exists() else "",
        f"{seconds:.1f}",
        f"{new.replaced / new.found:.1%}",
        f"{spline_error(rsr, Path('new.rsr'), new.mixtures):.3f}",
        "".join(soundness(path, scorer) for path in run.glob("*.B9*")),
        soundness(Path("aligned.pdb"), scorer, ini),
        soundness(Path(job.outputs[0]["name"]), scorer, ini),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=lambda text: Path(text).absolute())
    parser.add_argument("runs", nargs="*")
    parser.add_argument("--restraints", default="joint")
    arguments = parser.parse_intermixed_args()
    scorer = runpy.run_path(str(arguments.shared / "benchmark/score.py"))
    print(
        "| Run | Energy | Seconds | Replaced | Spline | MODELLER | From alignment | From csrfile |\n" + "|---" * 8 + "|"
    )
    for run in sorted((arguments.shared / "data/modeller-runs").glob("*/")):
        if run.name in arguments.runs or not arguments.runs:
            with TemporaryDirectory() as folder, contextlib.chdir(folder):
                print("|", " | ".join(check(run, arguments.restraints, scorer)), "|", flush=True)


if __name__ == "__main__":
    main()
