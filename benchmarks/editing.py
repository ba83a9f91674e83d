"""Time `hhmodel mutate` on twenty random mutants of a structure, and count the overlaps of buried Trp and Pro.

python benchmarks/editing.py ../shared/data/structures-wild/amber-lysozyme.pdb.gz
"""

import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from hhmodel.chemistry import AMINO_ACIDS, CA
from hhmodel.editing.api import mutate
from hhmodel.editing.given import read_given


def main(path: Path) -> None:
    given, rng = read_given(path), np.random.default_rng(0)
    sequence, ca = given.table.polymer.sequence, given.table.polymer.xyz[:, CA]

    def spelt(member: int, letter: str) -> str:
        chain, number, insertion = given.label(member)
        return f"{chain}:{sequence[member]}{number}{insertion}{letter}"

    buried = np.argsort(-(np.linalg.norm(ca[:, None] - ca, axis=2) < 10).sum(1))[: len(ca) // 3]
    for letter in "WP":
        results = mutate(path, [spelt(member, letter) for member in rng.choice(buried, 15, replace=False)])
        changes = [result.report["models"][0]["changes"] for result in results]
        strain = np.mean([each["strain"] for each in changes])
        print(
            f"{len(results)} buried residues to {letter}: mean strain {strain:.1f} Å,",
            f"{sum(bool(each['backbone_moved']) for each in changes)} with a moved backbone,",
            f"{sum(bool(result.report['warnings']) for result in results)} with a warning",
        )

    members = rng.choice(len(ca), 20, replace=False)
    mutants = [spelt(member, rng.choice(sorted(set(AMINO_ACIDS) - {sequence[member]}))) for member in members]
    with TemporaryDirectory() as folder:
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "hhmodel", "mutate", path, *mutants, "-o", folder], check=True)
        wall, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"20 mutants of {len(ca)} residues: {usage.ru_utime + usage.ru_stime:.2f} s of CPU, {wall:.2f} s in all")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
