"""A script's Alignment: its files, its entries, and aligning blocks and chains."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small_jobs import PART, TEMPLATE, make

from hhmodel.automodel import aligning
from hhmodel.automodel.alignment_files import rows
from hhmodel.automodel.native import Alignment, AutoModel, Environ, Model, SequenceDB, SequenceMismatchError, modfile
from hhmodel.data import EXAMPLE
from hhmodel.errors import InputError

ENV = Environ()
ENV.io.atom_files_directory = [EXAMPLE / "templates"]


def alignment_of(*texts):
    aln = Alignment(ENV)
    for k, text in enumerate(texts):
        aln.append_sequence(text)
        aln[k].code = f"s{k}"
    return aln


def test_a_model_is_written_as_its_observed_residues():
    aln = Alignment(ENV)
    aln.append_model(model := Model(ENV, file="1a5z_A"), align_codes="x", atom_files="1a5z_A.pdb")
    aln.write(file="x.seq")
    _, header, fields, *lines = Path("x.seq").read_text().splitlines()
    first, count = model.residues[0].num, len(TEMPLATE.sequence)
    assert (header, fields.split(":")[:6]) == (">P1;x", ["structureX", "1a5z_A.pdb", first, "A", f"+{count}", "A"])
    assert "".join(lines) == TEMPLATE.sequence + "*" and len(fields.split(":")) == 10
    assert Alignment(ENV, file="x.seq")["x"].residues[-1].num == model.residues[-1].num


@pytest.mark.parametrize("kind", ["PIR", "PAP", "FASTA"])
def test_each_format_is_read_back(kind):
    texts = [f"{PART}--{PART}/AC", f"{PART[:-1]}-KK{PART}/-C", "W" + "-" * 121 + "-AC"]
    Path("in.ali").write_text("".join(f">P1;s{k}\nsequence:::::::::\n{text}*\n" for k, text in enumerate(texts)))
    Alignment(ENV, file="in.ali").write(file="out.gz", alignment_format=kind)
    assert rows(list(Alignment(ENV, file="out", alignment_format=kind))) == texts
    if kind == "PAP":
        ruler, first, *_, stars = gzip.decompress(Path("out.gz").read_bytes()).decode().split("\n\n")[1].splitlines()
        assert ruler.index("120") + 2 == first.index("/") - 3 and stars.index("*") == len(first) - 1


def test_entries_are_chosen_by_code_and_read_one_at_a_time():
    alignment_of("AC-D", "A--D", "-CWD").write(file="three.ali")
    aln = Alignment(ENV, file="three.ali", align_codes=("s1", "s0"))
    assert rows(list(aln)) == ["A-D", "ACD"] and aln[0].get_sequence_identity(aln["s0"]) == 100
    assert [each.get_leading_gaps() for each in aln[0].residues] == [0, 1]
    assert aln[1].residues[1].get_aligned_residue(aln[0]) is None and aln.positions[2].get_residue(aln[0]).code == "D"
    with pytest.raises(KeyError, match="no entry is called s7; it has s0, s1, s2"):
        aln.append(file="three.ali", align_codes="s7")
    file, seen = modfile.File("three.ali", "r"), []
    while aln.read_one(file):
        seen.append((aln[0].code, len(aln), len(aln[0])))
    assert seen == [("s0", 1, 3), ("s1", 1, 2), ("s2", 1, 3)]


def test_writing_over_an_input_keeps_the_original():
    Path("a.ali").write_text(original := ">P1;a\nsequence:\nAC--D*\n")
    for _ in range(2):
        Alignment(ENV, file="a.ali").write(file="a.ali")
    assert [path.read_text() for path in Path().glob("a.ali.*")] == [original] and "ACD" in Path("a.ali").read_text()


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.text("ACD-", min_size=1, max_size=12).filter(lambda text: text.strip("-")), min_size=2, max_size=4))
def test_joining_keeps_each_block_and_follows_the_path(texts):
    *first, last = alignment_of(*texts)
    aligning.close_up(first)
    before = rows(first)
    aligning.join(first, [last], lambda a, b: np.equal.outer(list(a.letters), list(b.letters)).astype(np.float32))
    table = np.array([list(row) for row in rows([*first, last])])
    assert ["".join(row) for row in table[:-1, (table[:-1] != "-").any(0)]] == before and (table != "-").any(0).all()
    assert "".join(table[-1]).replace("-", "") == texts[-1].replace("-", "")
    shared = (table[-1] != "-") & (table[:-1] != "-").any(0)
    assert (table[:-1] == table[-1]).any(0)[shared].all()


@pytest.mark.parametrize(
    ("template", "target", "expected"),
    [
        ("{0}/{0}", "{0}/{0}", ["{0}/{0}", "{0}/{0}"]),
        ("{0}../{0}", "{0}.", ["{0}../{0}", "{0}.--{2}"]),
        ("{0}/{1}", "{1}", ["{0}/{1}", "{2}-{1}"]),
        ("{0}/{1}", "{0}{1}", ["{0}/{1}", "{0}-{1}"]),
        ("{0}/{0}", "{0}{0}", ["{0}/{0}", "{0}-{0}"]),
    ],
)
def test_chains_and_ligands_find_their_partners(either_aligner, template, target, expected):
    parts = PART, TEMPLATE.sequence[150:210], "-" * 60
    aln = alignment_of(template.format(*parts), target.format(*parts))
    aln.align2d()
    assert rows(list(aln)) == [row.format(*parts) for row in expected]


def test_edit_cuts_overhangs():
    aln = alignment_of("ACDEFGHIK", "---EFG---")
    aln.edit(overhang=1, edit_align_codes="s0", base_align_codes="rest", min_base_entries=1)
    assert rows(list(aln)) == ["DEFGH", "-EFG-"]


def test_check_names_a_wrong_residue():
    Path("a.ali").write_text(f">P1;t\nstructureX:1a5z_A:FIRST:A:+60:A::::\n{PART[:20]}W{PART[21:]}*\n")
    with pytest.raises(SequenceMismatchError, match="residue 21 of t is W"):
        Alignment(ENV, file="a.ali").check()


def test_auto_align_builds_from_bare_sequences(no_language_model, capsys):
    class Unaligned(AutoModel):
        def make(self, exit_stage):
            self.auto_align()
            super().make(exit_stage)

    make(Unaligned, template="", target=PART[5:])
    assert rows(list(Alignment(Environ(), file="job.ali.ali"))) == [PART, "-" * 5 + PART[5:]]
    assert Path("q.B99990001.pdb").exists() and capsys.readouterr().out.count("BLOSUM62") == 1


def test_modellers_own_binary_database_is_refused_with_the_remedy():
    Path("pdb.bin").write_bytes(b"\x89HDF\r\n\x1a\n" + bytes(100))
    with pytest.raises(InputError, match="read the PIR file instead"):
        SequenceDB(ENV, seq_database_file="pdb.bin", seq_database_format="BINARY")
