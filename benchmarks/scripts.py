"""What MODELLER scripts get: the accuracy of align2d and AutoModel, how DOPE ranks, and what AutoModel costs.

python benchmarks/scripts.py align2d | dope MODELS | cost
"""

import contextlib
import io
import re
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from dev_set import DevSet, load, make_parser, print_table, read_table

import hhmodel
from hhmodel.assessment.dope import dope
from hhmodel.automodel.native import Alignment, AutoModel, Environ, Model
from hhmodel.chemistry import residue_types
from hhmodel.data import EXAMPLE
from hhmodel.formats.hhr import read_searches
from hhmodel.formats.structure import read_chain, read_structure


def align2d(dev: DevSet) -> None:
    """Each target's first hit, aligned anew from the sequence alone, written as PIR, and built from that file."""
    env, scores = Environ(), []
    env.io.atom_files_directory = [dev.structures]
    for target, search in zip(dev.targets, dev.searches, strict=True):
        entry, chain = read_searches(search)[0].hits[0].name.split("_")
        with contextlib.redirect_stdout(io.StringIO()):
            aln = Alignment(env)
            aln.append_model(Model(env, entry, model_segment=(f"FIRST:{chain}", f"LAST:{chain}")), "template", entry)
            aln.append(search.with_suffix(".fasta"), alignment_format="FASTA")
            aln[1].code = target
            aln.align2d()
            aln.write("pair.ali")
            AutoModel(env, "pair.ali", "template", target, root_name="model").make()
        said = subprocess.check_output(["TMscore", "model.B99990001.pdb", dev.native(target)], text=True)
        scores.append(float(re.findall(r"GDT-HA-score= *(\S+)", said)[0]))
    print_table([("Targets", "gdt_ha"), (len(scores), float(np.mean(scores)))])


def dope_ranks(dev: DevSet, models: Path, published: Path) -> None:
    """Models are scored over the atoms that their natives have, since every further atom lowers the score."""
    wins = []
    for target in dev.targets:
        model, native = read_chain(models / f"{target}.pdb"), read_structure(dev.native(target))
        own, types = model.xyz[native.number[native.rows] - 1], residue_types(native.polymer.sequence)
        best = dope(types, native.polymer.xyz).energy.sum()
        same_atoms = dope(types, np.where(np.isnan(native.polymer.xyz), np.nan, own)).energy.sum()
        wins.append((best < same_atoms, best < dope(residue_types(model.sequence), model.xyz).energy.sum()))
    rows = read_table(published / "scores.tsv")
    chains = [read_structure(published / row["file"]).polymer for row in rows]
    ours = np.array([dope(residue_types(chain.sequence), chain.xyz).energy.mean() for chain in chains])
    theirs = np.array([float(row["dope"]) / int(row["residues"]) for row in rows])
    heading = "Native lower, same atoms", "Native lower, whole model", "r with MODELLER", "Lowest ratio", "Highest"
    figures = *np.mean(wins, 0), np.corrcoef(ours, theirs)[0, 1], min(ours / theirs), max(ours / theirs)
    print_table([heading, [float(each) for each in figures]])


def cost() -> None:
    """CPU time of AutoModel over that of `hhmodel.build`, with their files, on chains that lie apart. Best of three."""
    rows: list = [("Residues", "build, s", "AutoModel, s", "Ratio")]
    model = Model(Environ(), EXAMPLE / "templates/1a5z_A.pdb.gz")
    aln = Alignment(Environ())
    aln.append_model(model, "t")
    aln.append(EXAMPLE / "query.fasta", alignment_format="FASTA")
    aln.align2d()
    template, target = (entry.row for entry in aln.pir_entries())
    for copies in (1, 7):
        with open("t.pdb", "w") as file:
            for name in "ABCDEFG"[:copies]:
                model.rename_segments(name)
                model.topology().move(np.eye(3), np.array([80.0, 0, 0]))
                model.write(text := io.StringIO())
                file.write(text.getvalue().rpartition("END")[0])
        first, second = ("/".join([row] * copies) for row in (template, target))
        Path("a.ali").write_text(f">P1;t\nstructureX:t:FIRST:@:END:::::\n{first}*\n>P1;q\nsequence:\n{second}*\n")
        ways = (
            lambda: hhmodel.build("a.ali", ".", "built.pdb"),
            lambda: AutoModel(Environ(), "a.ali", "t", "q").make(),
        )
        seconds = np.zeros((3, 2))
        for index in np.ndindex(seconds.shape):
            start = time.process_time()
            with contextlib.redirect_stdout(io.StringIO()):
                ways[index[1]]()
            seconds[index] = time.process_time() - start
        built, scripted = seconds.min(0).tolist()
        rows.append((copies * len(aln[1]), built, scripted, scripted / built))
    print_table(rows)


if __name__ == "__main__":
    parser = make_parser(__doc__)
    parser.add_argument("what", choices=["align2d", "dope", "cost"])
    parser.add_argument("models", type=Path, nargs="?", default=Path(), help="for dope: `full` dev models")
    given = parser.parse_args()
    dev, models, published = load("full", given), given.models.resolve(), given.shared.resolve() / "data/modeller-dope"
    with TemporaryDirectory() as folder, contextlib.chdir(folder):
        {"align2d": lambda: align2d(dev), "dope": lambda: dope_ranks(dev, models, published), "cost": cost}[
            given.what
        ]()
