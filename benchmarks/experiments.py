"""What each part of the method contributes, as mean GDT-HA over the dev targets by the TMscore program.

    python benchmarks/experiments.py [EXPERIMENT ...] [--sets full dense] [--every N] [--networks DIR]

steps       Meier and Söding's six steps, and the joint network
posteriors  searches as the HHpred website gives them: no Confidence lines, and Sum_probs=0.0
unrelated   two good templates, alone and with two unrelated ones forced in, under each restraint rule
alignment   the first hit as a PIR alignment, against --select first on the search
"""

import re
import shutil
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np
from dev_set import SETS, DevSet, load, make_parser, print_table, read_table

from hhmodel.formats.pir import pir_text
from hhmodel.inputs import read_candidates
from hhmodel.options import Options
from hhmodel.records import Candidates, Query, Template
from hhmodel.templates.export import alignment_entries
from hhmodel.templates.library import Library
from hhmodel.templates.selection import choose
from hhmodel.training.families import sequence_partner

RULES = ("gaussian", "mixture", "joint")
# --select, --restraints, and the mean GDT-HA that Meier and Söding report on their own 1,000 queries
STEPS = (
    ("first", "gaussian", 0.443),
    ("best", "gaussian", 0.447),
    ("best", "mixture", 0.450),
    ("simple", "gaussian", 0.462),
    ("greedy", "gaussian", 0.480),
    ("greedy", "mixture", 0.492),
    ("greedy", "joint", ""),
)


@dataclass(frozen=True)
class Lab:
    """Builds and scores the models of one set; each choice of inputs and options only once."""

    dev: DevSet
    scratch: Path
    common: list[str]  # options of every build
    built: dict[tuple, Path] = field(default_factory=dict)

    def folder(self) -> Path:
        return Path(mkdtemp(dir=self.scratch))

    def models(self, inputs: Sequence[Path], select: str = "greedy", rule: str = "joint") -> Path:
        """An empty `select` uses all the templates of an alignment."""
        key = (*inputs, select, rule)
        if key not in self.built:
            self.built[key] = self.folder()
            options = ["--restraints", rule, *(["--select", select] if select else []), *self.common]
            subprocess.run(self.dev.build_command(inputs, self.built[key], *options), stdout=subprocess.DEVNULL)
        return self.built[key]

    def gdt_ha(self, inputs: Sequence[Path], select: str = "greedy", rule: str = "joint") -> float:
        """The mean. A model that failed counts zero."""
        models = self.models(inputs, select, rule)

        def one(target: str) -> float:
            if not (models / f"{target}.pdb").exists():
                return 0.0
            text = subprocess.check_output(["TMscore", f"{target}.pdb", self.dev.native(target)], cwd=models, text=True)
            return float(re.findall(r"GDT-HA-score= *([\d.]+)", text)[0])

        with ThreadPoolExecutor(2) as pool:
            return float(np.mean(list(pool.map(one, [path.stem for path in inputs]))))

    def read(self, search: Path) -> Candidates:
        return read_candidates(search, Options(templates=(self.dev.structures,)))

    def write_alignment(self, folder: Path, query: Query, templates: Sequence[Template]) -> Path:
        path = folder / f"{query.name}.pir"
        path.write_text(pir_text(alignment_entries(query, templates, Library([self.dev.structures]))))
        return path


def steps(lab: Lab) -> list[tuple]:
    rows = [(select, rule, lab.gdt_ha(lab.dev.searches, select, rule), paper) for select, rule, paper in STEPS]
    return [("--select", "--restraints", "GDT-HA", "published"), *rows]


def posteriors(lab: Lab) -> list[tuple]:
    folder = lab.folder()
    for search in lab.dev.searches:
        text = re.sub(r"(?m)^Confidence.*\n", "", search.read_text())
        (folder / search.name).write_text(re.sub(r"Sum_probs=\S+", "Sum_probs=0.0", text))
        shutil.copy(search.with_suffix(".fasta"), folder)
    rows = []
    for rule in ("mixture", "joint"):
        whole, bare = (lab.gdt_ha(inputs, rule=rule) for inputs in (lab.dev.searches, sorted(folder.glob("*.hhr"))))
        rows.append((rule, whole, bare, f"{bare - whole:+.4f}"))
    return [("--restraints", "with Confidence lines", "without", "change"), *rows]


def unrelated(lab: Lab) -> list[tuple]:
    """The unrelated ones are first hits of other targets, of about the query's length, aligned to it by sequence."""
    dev = lab.dev
    everything = read_table(dev.tools / f"{dev.name}-dev-targets.tsv")
    good_folder, mixed_folder = lab.folder(), lab.folder()
    for search in dev.searches:
        candidates = lab.read(search)
        query, found = candidates.query, {hit.name for hit in candidates.hits}
        good = choose(candidates, Options()).templates[:2]
        strangers = []
        for row in sorted(everything, key=lambda row: abs(int(row["length"]) - len(query.sequence))):
            if row["first_hit"] not in found and len(strangers) < 2:
                other = lab.read(search.with_stem(row["target"]))
                template = other.load(other.hits[0])
                strangers.append(replace(template, position=sequence_partner(query.sequence, template.chain.sequence)))
        lab.write_alignment(good_folder, query, good)
        lab.write_alignment(mixed_folder, query, [*good, *strangers])
    rows = []
    for rule in RULES:
        alone, mixed = (lab.gdt_ha(sorted(folder.iterdir()), "", rule) for folder in (good_folder, mixed_folder))
        rows.append((rule, alone, mixed, f"{mixed - alone:+.4f}"))
    return [("--restraints", "two good templates", "and two unrelated", "change"), *rows]


def alignment(lab: Lab) -> list[tuple]:
    folder = lab.folder()
    problems = (choose(lab.read(search), Options(select="first")) for search in lab.dev.searches)
    alignments = [lab.write_alignment(folder, problem.query, problem.templates) for problem in problems]
    searched, aligned = lab.gdt_ha(lab.dev.searches, "first"), lab.gdt_ha(alignments, "")
    return [("--select first", "first hit as PIR", "change"), (searched, aligned, f"{aligned - searched:+.4f}")]


EXPERIMENTS = {experiment.__name__: experiment for experiment in (steps, posteriors, unrelated, alignment)}


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("experiments", nargs="*", metavar="EXPERIMENT", help="default: all")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--networks", metavar="DIR")
    given = parser.parse_args()
    if unknown := set(given.experiments) - set(EXPERIMENTS):
        parser.error(f"no experiment is called {unknown.pop()}")
    common = ["--jobs", given.jobs, *(["--networks", given.networks] if given.networks else [])]
    for name in given.sets:
        with TemporaryDirectory() as scratch:
            lab = Lab(load(name, given), Path(scratch), common)
            for experiment in given.experiments or EXPERIMENTS:
                print(f"{experiment}: {name}, {len(lab.dev.rows)} targets\n")
                print_table(EXPERIMENTS[experiment](lab))


if __name__ == "__main__":
    main()
