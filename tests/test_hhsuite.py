import subprocess

import pytest

from hhmodel.data import EXAMPLE
from hhmodel.errors import HHModelError, InputError, MissingProgramError
from hhmodel.formats.hhr import read_searches
from hhmodel.inputs.hhsuite import check_installation, parse_search_input, search
from hhmodel.inputs.sequences import read_sequences
from hhmodel.options import Options

QUERY = read_sequences(EXAMPLE / "query.fasta")[0].sequence[:60]
MUTANT = QUERY[:20] + "WWWWWWWWWW" + QUERY[30:]
FORMS = {
    "as Windows saves it": f"\ufeff>q\r\n{QUERY[:30].lower()}\r\n\r\n{QUERY[30:]}*\r\n",
    "a3m": f">q\n{QUERY}\n>h\n{MUTANT[:9]}ggg{MUTANT[9:]}\n",
    "aligned FASTA": f">q\n{QUERY[:9]}---{QUERY[9:]}\n>h\n{MUTANT[:9]}GGG{MUTANT[9:]}\n",
}


def searched(text, options, folder):
    (folder / "-odd name; $x").write_text(text)
    hhr, query = search(folder / "-odd name; $x", options, folder)
    assert read_sequences(query)[0].sequence == QUERY
    result = read_searches(hhr)[0]
    assert len(result.sequence) == len(QUERY)
    assert result.hits[0].probability > 0.9
    return hhr.read_text()


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_input_finds_the_family(form, database, tmp_path):
    assert f"out of {FORMS[form].count('>')}\n" in searched(FORMS[form], Options(db=database), tmp_path)


def test_a_profile_is_searched_as_it_is(database, tmp_path):
    words = ["hhmake", "-i", "stdin", "-o", "stdout", "-v", "0"]
    profile = subprocess.check_output(words, input=FORMS["a3m"], text=True)
    assert "out of 2\n" in searched(profile, Options(db=database), tmp_path)
    with pytest.raises(InputError, match="cut short"):
        parse_search_input(profile[:2000], tmp_path)


def test_hhblits_adds_homologs_first(database, tmp_path):
    assert "out of 1\n" not in searched(QUERY, Options(db=database, sequence_db=database), tmp_path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [(">dna\n" + "ACGT" * 20, "nucleotide"), (">a\nMKV\n>b\nMKVL\n", "not aligned"), (">a\nMKV/MKV", "one chain")],
)
def test_what_cannot_be_searched(text, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        parse_search_input(text, tmp_path)


def test_what_is_missing_or_broken_is_named(database, tmp_path, monkeypatch):
    with pytest.raises(MissingProgramError, match=f"did you mean {database}"):
        check_installation(Options(db=database.parent))
    (tmp_path / "half_cs219.ffindex").touch()
    with pytest.raises(HHModelError, match=r"hhsearch failed.*half_cs219\.ffdata"):
        search(EXAMPLE / "query.fasta", Options(db=tmp_path / "half"), tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(MissingProgramError, match="apt install hhsuite"):
        check_installation(Options(db=database))


@pytest.mark.parametrize("name", ["aa_seq", "ss_1", "x_consensus", "Consensus", "a_name_of_more_than_14_letters"])
def test_a_query_keeps_any_name(name, database, tmp_path):
    for homologs in ("", f">ss_2\n{MUTANT}\n")[: 1 if name == "Consensus" else 2]:
        text = searched(f">{name} of mine\n{QUERY}\n{homologs}", Options(db=database), tmp_path)
        assert f"out of {1 + bool(homologs)}\n" in text
        assert read_searches(tmp_path / "search.hhr")[0].name == name
