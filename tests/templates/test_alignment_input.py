import gzip
import tarfile

import gemmi
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hhmodel.data import EXAMPLE
from hhmodel.errors import InputError
from hhmodel.formats.structure import read_chain
from hhmodel.inputs import read_candidates
from hhmodel.inputs.alignment import candidates_from_alignment, read_entries
from hhmodel.options import Options
from hhmodel.templates.library import Library

NATIVE = read_chain(EXAMPLE / "native.pdb.gz")
A, B = NATIVE.sequence[:20], NATIVE.sequence[20:35]  # MKNNGGARVVVIGAGFVGAS, YVFALMNQGIADEIV
PIR = f"""\
C; two chains, each with a metal, and a water
>P1;known
structureX:two.pdb:FIRST:A:LAST:B:a name:a source: 2.0:-1.00
{A}--./{B}.w*

>P1;target
sequence:::::::::
--{A[2:]}GG./{B[:5]}W{B[6:]}.w*
"""


def hetero(name, atom, chain, number, x):
    return f"HETATM 9000 {atom:<4} {name:>3} {chain}{number:4}    {x:8.3f}   0.000   0.000  1.00  0.00"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("templates")
    atoms = gzip.decompress((EXAMPLE / "native.pdb.gz").read_bytes()).decode().splitlines()[1:-1]
    lines = [line[:21] + "AB"[int(line[22:26]) > 20] + line[22:] for line in atoms if int(line[22:26]) <= 35]
    lines += [hetero("ZN", "ZN", "A", 401, 1), hetero("CA", "CA", "B", 402, 2), hetero("HOH", " O", "B", 501, 3)]
    (folder / "two.pdb").write_text("\n".join(lines))
    return folder


def read(folder, text, **options):
    (path := folder / "input.ali").write_bytes(text.encode())
    return read_candidates(path, Options(templates=(folder, EXAMPLE / "templates"), **options))


def positions(candidates):
    return [candidates.load(hit).position.tolist() for hit in candidates.hits]


def test_chains_ligands_and_numbers(folder):
    candidates = read(folder, PIR)
    query = candidates.query
    assert (query.chain_ids, query.chain.tolist()) == (("A", "B"), [0] * 20 + [1] * 15)
    assert query.numbers.tolist() == [*range(1, 21), *range(22, 37)]
    assert positions(candidates) == [[*range(2, 20), -1, -1, *range(20, 35)]]
    ligands = [(each.name, each.elements, each.chain, each.number, each.xyz[0, 0]) for each in candidates.ligands]
    assert ligands == [("ZN", ("Zn",), 0, 21, 1), ("CA", ("Ca",), 1, 37, 2), ("HOH", ("O",), 1, 38, 3)]
    assert candidates.user_chosen and not candidates.notes
    with pytest.raises(InputError, match=r"env\.io\.hetatm"):
        candidates_from_alignment(folder / "input.ali", Options(templates=(folder,)), hetatm=False)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("\n", "  \n\n"),
        ("C; two", "\ufeffC; twö"),
        (">P1;", " >p1; "),
        ("GAGF", "GA GF\n"),
        ("FIRST:A:LAST:B", "FIRST:@:END:"),
        ("FIRST:A:LAST:B", "   1 :A:+38  : "),
        ("FIRST:A:LAST:B", ".:.:.:."),
        ("FIRST:A:LAST:B", "100:Q:200:Q"),
        ("FIRST:A:LAST:B:a name:a source: 2.0:-1.00", ""),
        ("two.pdb", "/somewhere/else/TWO"),
        ("sequence:::::::::", " : : : : : : : : : "),
        ("sequence:::::::::", "sequence"),
        ("./", "z/"),
    ],
)
def test_sloppy_forms(folder, old, new):
    clean, sloppy = read(folder, PIR), read(folder, PIR.replace(old, new))
    assert (positions(sloppy), sloppy.query.sequence) == (positions(clean), clean.query.sequence)


def pir(template, target, place="two::::"):
    return f">P1;known\nstructure:{place}::::\n{template}*\n>P1;target\nsequence:::::::::\n{target}*\n"


def test_rows_that_differ_harmlessly_from_the_file(folder):
    assert positions(read(folder, pir(A.lower(), A.lower()))) == [list(range(20))]
    assert positions(read(folder, pir("", B, "two:FIRST:B:LAST:B"))) == [list(range(15))]
    tagged = read(folder, pir("HHH" + A, "AAA" + A))
    assert positions(tagged) == [[-1] * 3 + list(range(20))]
    assert "3 residues of known have no coordinates" in tagged.notes[0]
    swapped = read(folder, pir(f"{B}/{A}", f"{B}/{A}"))
    template = swapped.load(swapped.hits[0])
    np.testing.assert_array_equal(template.chain.xyz[template.position], NATIVE.xyz[[*range(20, 35), *range(20)]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (pir("-" + A[:7] + "W" + A[8:], "G" + A), r"known: residue 8 \(column 9\) is W, but two.pdb has R \(ARG 8 of"),
        (pir("W" + A[1:], A), "residue 1 .* is W, but two.pdb has M"),
        (pir("W" * 20, A), "is not that of two.pdb"),
        (pir(A, A[:5] + "G" + A[5:]), "20 columns and target 21, and they are out of step from about column [56]"),
        (pir(A, B), "20 columns and target 15, and they are not aligned"),
        (pir(A, A).replace("*\n>", "*\n", 1), "must start with '>P1;'"),
        (pir(A, A, "absent::::"), "entry known: .*no file"),
        (pir(A + "-", "-" * 20 + "G"), "no residue of known is aligned"),
        (pir(A + "-", A + "."), "column 21: no template has a '.'"),
        (pir(A + "...", A + "..."), "no more ligands"),
        (pir(A + "q", A + "q"), "'q' is not understood"),
        (pir(A, A[:9] + "a" + A[10:]), "'a' is not understood"),
        (pir(A, A)[:-5], r"does not end in '\*'"),
        (pir(A, A) + pir(A, A).replace("target", "other"), "any of target, other .*--target"),
        (pir(A, A).replace("structure", "sequence"), "--target"),
        (f">P1;known\n{A}\n{A}*\n>P1;target\n{A}\n{A}*\n", "lacks its line of fields"),
    ],
)
def test_mistakes_are_named(folder, text, message):
    with pytest.raises(InputError, match=message):
        read(folder, text)


def test_aligned_fasta(folder):
    known = read_chain(EXAMPLE / "templates" / "1ez4_A.pdb.gz").sequence[:30]
    text = f">1EZ4_A a template\n{known.lower()}..\n>mine\n--{known[2:]}WW\n"
    assert positions(read(folder, text)) == [[*range(2, 30), -1, -1]]
    text += f">relative\n{known}AA\n"
    with pytest.raises(InputError, match="any of mine, relative"):
        read(folder, text)
    candidates = read(folder, text, target="MINE")
    assert "relative" in candidates.notes[0] and len(candidates.profile_hits) == 2
    (query := folder / "query.fa").write_text(f">x\n{known}AA\n")
    assert read(folder, text, query=query).query.name == "relative"


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, len(PIR)), st.integers(0, 9), st.text("AW:*/.-w+1@>\né", max_size=3))))
def test_any_edit_gives_a_true_mapping_or_a_clear_error(folder, edits):
    text = PIR
    for start, length, new in edits[:3]:
        text = text[:start] + new + text[start + (length if length > 6 else len(new)) :]
    try:
        candidates = read(folder, text)
    except InputError as error:
        assert "\n" not in str(error)
        return
    for hit in candidates.hits:
        template = candidates.load(hit)
        pairs = zip(template.position[hit.query_index], hit.template_index, strict=True)
        assert all(hit.template_sequence[j] in (template.chain.sequence[i], "X") for i, j in pairs if i >= 0)


@pytest.mark.parametrize(
    "run", ["t0967-single", "ns3-single", "t1001-multi", "cd40-multi", "gabarap-twochain", "p53-zinc-dimer"]
)
def test_real_runs_give_the_residues_that_modeller_built(shared, run):
    folder = shared / "data" / "modeller-runs" / run
    (path,) = [*folder.glob("*.ali.gz"), *folder.glob("*.pir.gz")]
    candidates = read_candidates(path, Options(templates=(folder,)))
    start = gemmi.read_pdb_string(gzip.decompress(next(folder.glob("*.ini.gz")).read_bytes()), max_line_length=72)
    names = gemmi.expand_one_letter_sequence(candidates.query.sequence, gemmi.ResidueKind.AA)
    ours = dict(zip(candidates.query.numbers, names, strict=True)) | {x.number: x.name for x in candidates.ligands}
    assert ours == {residue.seqid.num: residue.name for chain in start[0] for residue in chain}
    for hit in candidates.hits:
        assert np.flatnonzero(candidates.load(hit).position >= 0).tolist() == hit.query_index.tolist()


def test_every_homstrad_residue_has_coordinates(shared, tmp_path):
    with tarfile.open(shared / "data" / "homstrad" / "families.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    paths, structures = list(tmp_path.rglob("*.ali")), next(tmp_path.rglob("structures"))
    assert len(paths) == 80
    for path in paths:
        codes = [entry.code for entry in read_entries(path, Library([structures]))]
        candidates = candidates_from_alignment(path, Options(templates=(structures,), target=codes[0]), codes)
        assert len(candidates.hits) == len(codes) and not candidates.notes
