import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from hhmodel.cli.main import app
from hhmodel.data import EXAMPLE
from hhmodel.errors import OutputError
from hhmodel.formats.pir import parse_pir
from hhmodel.inputs import read_candidates
from hhmodel.inputs.entries import row_from_file
from hhmodel.options import Options
from hhmodel.templates.library import Library
from hhmodel.templates.selection import choose

HHR = EXAMPLE / "query.hhr"


def run(*arguments):
    return CliRunner().invoke(app, ["hits", *map(str, arguments)], catch_exceptions=False).stdout


def test_the_table_and_json_agree_with_the_files_own_table():
    table = re.findall(r"(?m)^ +(\d) (\w+) +(\S+) .* (\d+) +(\d+-\d+) +(\d+-\d+) *\(", HHR.read_text())
    shown = [line.split() for line in run(HHR).splitlines()[2:]]
    assert [(*words[:3], *words[5:]) for words in shown] == table
    rows = json.loads(run(HHR, "--json", "--exclude", "1EZ4"))
    assert [(row["name"], str(row["aligned"])) for row in rows] == [(row[1], row[3]) for row in table[1:]]


def test_no_hits(tmp_path):
    (path := tmp_path / "none.hhr").write_text(HHR.read_text().split("  1 1ez4_A")[0])
    assert (run(path), json.loads(run(path, "--json"))) == ("No hits.\n", [])


def test_listing_imports_nothing_heavy(monkeypatch, tmp_path):
    monkeypatch.setenv("HHMODEL_CACHE", str(tmp_path))  # with no coordinates to look at
    script = f"""
import sys
from hhmodel.cli.main import app
app(["hits", {str(HHR)!r}], standalone_mode=False)
print(sorted({{"numba", "gemmi", "scipy", "Bio", "onnxruntime"}} & set(sys.modules)))"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("\n[]\n")


@pytest.mark.parametrize("case", ["example", "wga"])
def test_a_pir_gives_the_same_templates_as_the_search(case, tmp_path, request):
    search, folder, numbers = HHR, EXAMPLE / "templates", (1, 2, 4, 6)
    if case == "wga":  # repeats, unobserved residues and a modified first residue
        folder = request.getfixturevalue("shared") / "data" / "hhr-wild" / "case-wga"
        search, numbers = folder / "query.hhr.gz", (4, 5, 7, 23, 34)
    run(search, "--pir", "--templates", folder, "--hits", ",".join(map(str, numbers)), "-o", path := tmp_path / "x.pir")

    def atoms(templates):
        """Leaves out each chain's first residue, which MODELLER does not read where it is pyroglutamate."""
        return sorted(
            (np.flatnonzero(each.position > 0).tolist(), each.chain.xyz[each.position.max()].tobytes())
            for each in templates
        )

    searched = read_candidates(search, Options(templates=(folder,), hits=numbers))
    aligned = read_candidates(path, Options(templates=(folder,)))
    assert (aligned.query.sequence, aligned.notes) == (searched.query.sequence, ())
    assert atoms(map(aligned.load, aligned.hits)) == atoms(choose(searched, Options()).templates)
    entries = parse_pir(path.read_text(), path)
    assert len({entry.code for entry in entries}) == len(numbers) + 1
    assert all(line.count(":") == 9 for line in path.read_text().splitlines() if ":" in line)
    # With the sequences left to the ranges, as MODELLER would read them, the rows come out the same.
    library = Library([folder])
    for entry in entries[:-1]:
        assert row_from_file(replace(entry, row=""), library) == entry.row.replace("-", "")


@pytest.mark.parametrize("name", ["query.hhr", "query.fasta", "templates/1ez4_A.pdb.gz"])
@pytest.mark.parametrize("words", [[], ["--pir"]])
def test_the_output_never_replaces_an_input(tmp_path, name, words):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    with pytest.raises(OutputError, match="is an input"):
        run(tmp_path / "query.hhr", "-t", tmp_path / "templates", "-o", tmp_path / name, *words)
    assert (tmp_path / name).read_bytes() == (EXAMPLE / name).read_bytes()
