import gzip
import re

import pytest

from hhmodel.data import EXAMPLE
from hhmodel.errors import InputError
from hhmodel.inputs import read_candidates
from hhmodel.options import Options

HHR = (EXAMPLE / "query.hhr").read_text()
SEQUENCE = (EXAMPLE / "query.fasta").read_text().split("\n")[1]


def read(folder, text=HHR, **options):
    (path := folder / "job.hhr").write_text(text)
    return read_candidates(path, Options(templates=(EXAMPLE / "templates",), **options))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("job.fasta", f"\ufeff>x é\r\n\r\n{SEQUENCE[:60].lower()}\r\n{SEQUENCE[60:]}*\r\n"),
        ("job.seq", f"  1 {SEQUENCE[:10]} {SEQUENCE[10:60]}\n 61 {SEQUENCE[60:]}"),
        ("job.a3m", f"#name\n>ss_pred\nCCHH\n>ss_conf\n9876\n>x\n{SEQUENCE}\n>y\n--ac{SEQUENCE[2:]}\n"),
        ("job.fa", f">other\nACDEF\n>1ldn_A\n{SEQUENCE}\n"),
        ("job.fasta", f">P1;x\nsequence:x::::::::\n{SEQUENCE}*\n"),
    ],
)
def test_the_sequence_beside_the_search(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    candidates = read(tmp_path)
    assert (candidates.query.sequence, candidates.notes) == (SEQUENCE, ())


def test_rare_letters_keep_their_place(tmp_path):
    sequence = SEQUENCE[:10] + "XUBZ" + SEQUENCE[14:]
    (tmp_path / "job.fasta").write_text(sequence)
    assert read(tmp_path).query.sequence == sequence


def test_without_a_sequence_nothing_is_invented(tmp_path):
    candidates = read(tmp_path, exclude=("1EZ4",))  # the only hit that shows residues 2 to 4
    assert candidates.query.sequence == SEQUENCE[1:]
    assert candidates.query.numbers.tolist() == list(range(2, 317))
    assert "2-316 of 316" in candidates.notes[0]
    assert candidates.query.numbers[candidates.hits[0].query_index[0]] == 7
    assert (len(candidates.hits), len(candidates.profile_hits)) == (5, 6)


def test_the_stretch_holds_the_first_hit_that_has_coordinates(shared):
    folder = shared / "data" / "hhr-wild" / "case-weak-hits"
    for exclude, first in ((), 7), (("2crb", "4zey", "3u8v", "1psm"), 56):
        candidates = read_candidates(folder / "query.hhr.gz", Options(templates=(folder,), exclude=exclude))
        assert candidates.query.numbers[0] == first


def test_hits_by_number(tmp_path):
    candidates = read(tmp_path, hits=(3, 1), exclude=("9xyz",))
    assert ([hit.number for hit in candidates.hits], candidates.user_chosen) == ([1, 3], True)
    assert "--exclude 9xyz matches no hit." in candidates.notes
    for options, message in ({"hits": (7,)}, "number 7"), ({"hits": (1,), "exclude": ("1ez4",)}, "leaves no template"):
        with pytest.raises(InputError, match=message):
            read(tmp_path, **options)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (HHR, "a search result, not a sequence"),
        (SEQUENCE[1:], "315 residues, and the search's query 316"),
        (SEQUENCE[:20] + "W" + SEQUENCE[21:], "residue 21 is W, but Y"),
        (">only a name", "no sequence"),
        (">x\nMK?L", r"line 2: '\?'"),
    ],
    ids=range(5),
)
def test_wrong_queries(tmp_path, query, message):
    (path := tmp_path / "q.txt").write_text(query)
    with pytest.raises(InputError, match=message):
        read(tmp_path, query=path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.hhr", b" \n", "empty"),
        ("x.hhr", HHR.encode("utf-16"), "UTF-8"),
        ("x.hhr", gzip.compress(HHR.encode(), mtime=0), "gzipped"),
        ("x.hhr.gz", gzip.compress(HHR.encode())[:500], "not a complete gzip"),
        ("x.hhr", re.split("\nNo 1", HHR)[0].encode(), "no alignments"),
        ("x.hhr", HHR[:1500].encode(), "cut short"),
        ("x.fasta", f">x\n{SEQUENCE}".encode(), "searches with it"),
        ("x.hhm", b"HHsearch 1.5\nNAME x\n>x\nMKL", "--db"),
        ("x.pdb", gzip.decompress((EXAMPLE / "native.pdb.gz").read_bytes()), "a structure, not a sequence"),
    ],
    ids=range(9),
)
def test_wrong_inputs(tmp_path, name, content, message):
    (path := tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_candidates(path, Options(templates=(tmp_path,)))


def test_a_missing_file_and_a_folder(tmp_path):
    for path in tmp_path / "absent.hhr", tmp_path:
        with pytest.raises(InputError, match="cannot be read"):
            read_candidates(path, Options(templates=(tmp_path,)))
