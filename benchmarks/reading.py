"""CPU time of the readers and writers, on the example and on inputs enlarged from it.

python benchmarks/reading.py
"""

import gzip
import re
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import gemmi
import numpy as np

from hhmodel.data import EXAMPLE
from hhmodel.formats.hhr import read_searches
from hhmodel.formats.model import pdb_text
from hhmodel.formats.modelcif import cif_text
from hhmodel.formats.structure import read_chain
from hhmodel.inputs import read_candidates
from hhmodel.options import Options
from hhmodel.records import Model, Problem
from hhmodel.templates.library import Library

OPTIONS = Options(templates=(EXAMPLE / "templates",))


def measure(what: str, job: Callable[[], object], repeats: int = 3) -> None:
    """Print the best of a few runs."""
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        job()
        seconds.append(time.process_time() - start)
    print(f"| {what} | {1000 * min(seconds):.1f} ms |", flush=True)


def read_example() -> Problem:
    candidates = read_candidates(EXAMPLE / "query.hhr", OPTIONS)
    templates = tuple(map(candidates.load, candidates.hits))
    return Problem(candidates.query, templates, np.ones(len(templates)), np.ones(len(templates)))


def write_large_search(path: Path, posteriors: bool) -> None:
    head, mark, alignments = (EXAMPLE / "query.hhr").read_text().partition("\nNo 1\n")
    alignments = mark + (alignments if posteriors else re.sub(r"(?m)^Confidence.*\n", "", alignments))
    path.write_text(head + alignments * (20_000_000 // len(alignments)))


def write_large_structure(path: Path) -> None:
    structure = gemmi.read_structure(str(EXAMPLE / "native.pdb.gz"))
    for number in range(123):
        copy = structure[0][0].clone()
        copy.name = f"B{number}"
        structure[0].add_chain(copy)
    structure.setup_entities()
    path.write_bytes(gzip.compress(structure.make_mmcif_document().as_string().encode(), 1))


def main(scratch: Path) -> None:
    print("| Step | CPU time |\n|---|---|")
    measure("The example: search and six templates", read_example)
    problem = read_example()
    xyz = read_chain(EXAMPLE / "native.pdb.gz").xyz.astype(float)
    model = Model(problem.query, xyz, 0.0, confidence=np.full(len(xyz), 80.0))
    measure("Its model as PDB", lambda: pdb_text(model, problem))
    measure("Its model as ModelCIF", lambda: cif_text(model, problem, OPTIONS))

    for posteriors, what in (True, "A 20 MB .hhr"), (False, "The same without Confidence lines"):
        write_large_search(scratch / "large.hhr", posteriors)
        measure(what, lambda: read_searches(scratch / "large.hhr"), 1)
    write_large_structure(scratch / "large.cif.gz")
    measure("One chain of an mmCIF with 300,000 atoms", lambda: read_chain(scratch / "large.cif.gz", "B60"))

    for number in range(200_000):
        (scratch / f"x{number}.cif").touch()
    library = Library([scratch])
    measure("Finding one of 200,000 files", lambda: library.find_local("x77"), 1)
    measure("The first name that is not among them", lambda: library.find_local("1abc_A"), 1)
    measure("Each further one", lambda: library.find_local("2abc_A"), 1)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(folder))
