import gzip
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hhmodel.data import EXAMPLE
from hhmodel.errors import InputError, TooLargeError
from hhmodel.formats.hhr import parse_searches, pick_search, read_searches
from hhmodel.formats.rows import hit_from_rows, merge_rows, without_posteriors
from hhmodel.formats.text import read_bytes, read_text

HHR = EXAMPLE / "query.hhr"
TEXT = HHR.read_text()

# Inserts on both sides, a block with no query residue, and a profile column in which the query has no residue
AWKWARD = """\
Query         q some protein
Match_columns 14

 No Hit                             Prob E-value P-value  Score    SS Cols Query HMM  Template HMM
  7 1abc_A x                        99.0   1E-20   1E-25   80.0   4.5    8    2-9  1080-1107(2050)

No 7
>1abc_A Some protein
Probab=99.00  E-value=1e-20  Score=80.00  Aligned_cols=8  Identities=50%  Similarity=0.5  Sum_probs=5.0

Q ss_pred             HHH..EE
Q q                 3 ACD..Ef    7 (13)
Q Consensus         2 acd..e.    5 (14)
                      |+.  -
T Consensus        10 acd..~.   13 (40)
T 1abc_A           11 ACNgkQ.   16 (42)
Confidence            987  1

Q q                 8 ---    7 (13)
Q Consensus         6 ---    5 (14)

T Consensus        14 ~~~   16 (40)
T 1abc_A           17 PPP   19 (42)
Confidence

Q q                 8 G-HI   10 (13)
Q Consensus         6 g~hi    9 (14)
                      |.|=
T Consensus        17 g~hw   20 (40)
T 1abc_A           20 GSHW   23 (42)
Confidence            5432
"""


def summary(search):
    return search.sequence, [(hit.name, hit.query_index.tolist(), hit.reliability.tolist()) for hit in search.hits]


def test_positions_come_from_the_sequence_lines():
    (search,) = parse_searches(AWKWARD, HHR)
    (hit,) = search.hits
    assert (search.sequence, search.ss_pred) == ("  ACDEFGHI   ", "  HHHEE      ")
    assert (hit.template_sequence, hit.template_start) == ("ACNGKQPPPGSHW", 10)
    assert hit.query_index.tolist() == [2, 3, 4, 5, 7, 8, 9]
    assert hit.template_index.tolist() == [0, 1, 2, 5, 9, 11, 12]
    assert hit.reliability == pytest.approx([0.95, 0.85, 0.75, 0.15, 0.55, 0.35, 0.25])
    assert (hit.match, hit.consensus) == ("|+.-||=", "acd~ghw")
    assert (hit.number, hit.probability, hit.ss_score, hit.description) == (7, 0.99, 4.5, "Some protein")


def test_five_digit_positions_do_not_shift_the_confidence():
    text = re.sub(r"(?m)^Q q +(\d+) (\S+) +(\d+) \(13\)", lambda m: _far(*m.groups()), AWKWARD)
    (hit,) = parse_searches(text, HHR)[0].hits
    assert hit.query_index[0] == 12002
    assert hit.reliability == pytest.approx([0.95, 0.85, 0.75, 0.15, 0.55, 0.35, 0.25])


def _far(start, row, end):
    return f"Q {'q':<14} {int(start) + 12000} {row} {int(end) + 12000} (20000)"


def test_identity_and_similarity_agree_with_hh_suite():
    printed = re.findall(r"Identities=(\d+)%  Similarity=(\S+)", TEXT)
    (search,) = parse_searches(re.sub(r"Similarity=\S+", "", TEXT), HHR)
    for hit, (identity, similarity) in zip(search.hits, printed, strict=True):
        assert 100 * hit.identity == pytest.approx(int(identity), abs=0.51)
        assert hit.similarity == pytest.approx(float(similarity), abs=0.02)


def test_the_website_download_gets_estimates():
    text = re.sub(r"Sum_probs=\S+", "Sum_probs=0.0", re.sub(r"(?m)^Confidence.*\n", "", TEXT))
    for hit, real in zip(parse_searches(text, HHR)[0].hits, read_searches(HHR)[0].hits, strict=True):
        assert real.has_posteriors and not hit.has_posteriors
        assert hit.sum_probs == pytest.approx(real.sum_probs, rel=0.1)
        assert np.corrcoef(hit.reliability, real.reliability)[0, 1] > 0.4


@pytest.mark.parametrize("name", ["hhblits-2013-uniprot20", "hhsearch300-pdb70", "openfold-6kwc"])
def test_estimates_explain_most_of_the_posteriors_of_other_databases(shared, name):
    (search,) = read_searches(shared / "data" / "hhr-wild" / f"{name}.hhr.gz")
    real = np.concatenate([hit.reliability for hit in search.hits])
    estimated = np.concatenate([without_posteriors(hit, search.sequence).reliability for hit in search.hits])
    assert np.mean((estimated - real) ** 2) < 0.4 * real.var()


def test_a_bare_alignment_is_trusted_where_it_matches():
    sequence = read_searches(HHR)[0].hits[0].template_sequence[:120]
    hit = hit_from_rows(1, "t", sequence, sequence[:60] + "---" + sequence[:62:-1])
    assert hit.reliability[5:50].min() > 0.9 > 0.85 > hit.reliability[62:].mean()


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b"\r"),
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: re.sub(rb" +\n", b"\n", data).rstrip(),
        lambda data: data.replace(b"\n", b"  \n"),
        lambda data: data.replace(b"\n", b"\n\n"),
        lambda data: b"- 12:00 INFO: Searching\n" + data.replace(b">1ez4_A", b">1ez4_A Schl\xfcssel") + b"Done!\n\0",
    ],
)
def test_files_as_people_save_them(change, tmp_path):
    (path := tmp_path / "my séarch.hhr.gz").write_bytes(gzip.compress(change(HHR.read_bytes())))
    assert summary(read_searches(path)[0]) == summary(read_searches(HHR)[0])


def test_a_cut_file_never_gives_a_shortened_alignment():
    whole = {hit.number: hit.query_index.tolist() for hit in read_searches(HHR)[0].hits}
    for end in range(TEXT.index("No 2"), TEXT.index("No 3"), 13):
        (search,) = parse_searches(TEXT[:end], HHR)
        assert all(hit.query_index.tolist() == whole[hit.number] for hit in search.hits)
        assert search.notes


def test_damage_within_the_file_is_reported_with_its_line():
    lines = TEXT.split("\n")
    number = next(i for i, line in enumerate(lines) if line.startswith("T 1a5z_A"))
    lines[number] = lines[number][:30] + lines[number][31:]
    with pytest.raises(InputError, match=f"line {number + 1}: hit 2"):
        parse_searches("\n".join(lines), HHR)


def test_several_results_need_a_target():
    searches = parse_searches(TEXT + "\0" + AWKWARD, HHR)
    assert [pick_search(searches, target).name for target in ("Q", "1")] == ["q", "1ldn_A"]
    with pytest.raises(InputError, match=r"1ldn_A, q.*--target"):
        pick_search(searches, None)


def test_limits(tmp_path):
    (path := tmp_path / "bomb.gz").write_bytes(gzip.compress(b"A" * 3 * 2**20))
    with pytest.raises(TooLargeError, match="limit of 2 MB"):
        read_bytes(path, 2 * 2**20)
    with pytest.raises(TooLargeError, match="limit"):
        parse_searches(AWKWARD.replace("(13)", "(999999999)"), HHR)
    with pytest.raises(TooLargeError, match="50000 alignments"):
        parse_searches(AWKWARD + "\nNo 1" * 50_000, HHR)
    with pytest.raises(TooLargeError, match="its queries"):
        parse_searches(AWKWARD.replace("(13)", "(40000)") * 251, HHR)


def test_every_real_dialect(shared):
    folder = shared / "data" / "hhr-wild"
    paths = [*folder.glob("*.gz"), *folder.glob("*/query.hhr.gz")]
    assert len(paths) == 20
    for path in paths:
        text = read_text(path)
        hits = [hit for search in read_searches(path) for hit in search.hits]
        assert [hit.number for hit in hits] == [int(number) for number in re.findall(r"(?m)^No (\d+)", text)]
        columns = np.array(re.findall(r"Aligned_cols=(\d+)", text), int)
        assert np.array([len(hit.query_index) for hit in hits]) == pytest.approx(columns, rel=0.05)
        assert all(np.isfinite([hit.ss_score, hit.evalue]).all() and hit.sum_probs > 0 for hit in hits)


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, len(AWKWARD)), st.integers(0, 30), st.text("QT 09-.aA(\n>é\0", max_size=4))))
def test_any_edit_gives_consistent_hits_or_a_clear_error(edits):
    text = AWKWARD
    for start, length, new in edits[:3]:
        text = text[:start] + new + text[start + length :]
    try:
        searches = parse_searches(text, HHR)
    except InputError as error:
        assert "\n" not in str(error)
        return
    for search in searches:
        for hit in search.hits:
            assert all(search.sequence[i].isupper() for i in hit.query_index)
            assert hit.template_index[-1] == len(hit.template_sequence) - 1
            assert hit.reliability.shape == hit.query_index.shape
            assert ((hit.reliability > 0) & (hit.reliability < 1)).all()


@pytest.mark.parametrize("seed", range(5))
def test_merged_rows_keep_every_pairwise_alignment(seed):
    random = np.random.default_rng(seed)
    query, *sequences = ("".join(random.choice(list("ACDEFGHIK"), size)) for size in (30, 40, 25, 50))
    positions = np.full((3, 30), -1)
    for position, sequence in zip(positions, sequences, strict=True):
        position[np.sort(random.permutation(30)[:15])] = np.sort(random.permutation(len(sequence))[:15])
    query_row, *rows = merge_rows(query, list(zip(sequences, positions, strict=True)))
    assert query_row.replace("-", "") == query
    for row, sequence, position in zip(rows, sequences, positions, strict=True):
        hit, aligned = hit_from_rows(1, "t", query_row, row), position[position >= 0]
        assert hit.query_index.tolist() == np.flatnonzero(position >= 0).tolist()
        assert hit.template_index.tolist() == (aligned - aligned[0]).tolist()
        assert hit.template_sequence == sequence[aligned[0] : aligned[-1] + 1]
