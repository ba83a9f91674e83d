import pytest

from hhmodel.errors import InputError, TemplateError
from hhmodel.formats.ids import split_name
from hhmodel.templates.library import Library
from hhmodel.templates.names import is_named


@pytest.mark.parametrize(
    ("name", "entry", "chain"),
    [
        ("1ABC_A", "1abc", "A"),
        ("1abcA", "1abc", "A"),
        ("1abc", "1abc", None),
        ("6YDW_Bj", "6ydw", "Bj"),
        ("7XYZ_AAA", "7xyz", "AAA"),
        ("1abc:B|PDBID|CHAIN", "1abc", "B"),
        ("pdb|1ABC|A", "1abc", "A"),
        ("pdb_00001abc_A", "1abc", "A"),
        ("d1ea0a1", "1ea0", "A"),
        ("d1nz0a_", "1nz0", "A"),
        ("d1abc.1", "1abc", None),
        ("e5ftcA2", "5ftc", "A"),
        ("e6ydwBj12", "6ydw", "Bj"),
        ("e1bcp11", "1bcp", "1"),
        ("1abcA02", "1abc", "A"),
        ("CATH_1abcA01", "1abc", "A"),
        ("cath|4_3_0|1abcA01/2-150", "1abc", "A"),
        ("1a5z_A/1-309", "1a5z", "A"),
        ("PDB|1a5z|1A5Z|B/22-333", "1a5z", "B"),
        ("PDB_00001ABC_A", "1abc", "A"),
        ("pdb_1000axyz", "pdb_1000axyz", None),
        ("PDB_1000AXYZ_Bj", "pdb_1000axyz", "Bj"),
        ("PF03676.14", None, None),
        ("UniRef100_A0A0I9Y0J6", None, None),
        ("AF-P12345-F1", None, None),
    ],
)
def test_names(name, entry, chain):
    assert split_name(name) == (entry, chain)


def test_what_users_type_to_exclude_a_hit():
    names = ["2UVO_A", "2UVO_B", "d2uvoa1", "2UVX_A", "mine"]
    matches = {typed: [name for name in names if is_named(name, typed)] for typed in ("2uvo", "2uvo_b", "MINE", "2UV")}
    assert matches == {"2uvo": names[:3], "2uvo_b": ["2UVO_B"], "MINE": ["mine"], "2UV": []}


def touch(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    return path


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("1ABC_A", "1abc.cif"),
        ("1abc_A", "1ABC.PDB.GZ"),
        ("1abc_A", "1abcA.atm"),
        ("1abcA", "1abc_A.pdb"),
        ("1ABC_A", "ab/pdb1abc.ent.gz"),
        ("e1abcA1", "ab/1abc.cif.gz"),
        ("d1abca_", "ab/d1abca_.ent"),
        ("My.Model", "my.model.pdb"),
        ("sp|P1|X", "sp_P1_X.pdb"),
        ("below/model.pdb", "below/model.pdb.gz"),
        ("../atom_files/model.pdb", "model.pdb"),
        ("C:\\data\\model.pdb", "model.pdb"),
        ("no_ending", "no_ending"),
        ("model.pdb", "model.pdb.bz2"),
        ("1a5z_A/1-309", "1a5z.cif"),
        ("mine/5-60", "mine.pdb"),
        ("CATH_1abcA01", "1abcA01.pdb"),
        ("1abc_A", "ab/pdb_00001abc/structures/pdb_00001abc.cif.gz"),
        ("PDB_1000AXYZ_A", "xy/pdb_1000axyz/structures/pdb_1000axyz.cif.gz"),
        ("AF-P12345-F1", "AF-P12345-F1-model_v4.cif.gz"),
        ("AF-P12345-F1-model_v4.cif.gz_A", "AF-P12345-F1-model_v6.pdb"),
    ],
)
def test_files_are_found(name, file, tmp_path):
    path = touch(tmp_path / file)
    assert Library([tmp_path]).find(name).samefile(path)


def test_a_chain_file_comes_before_the_entry_and_new_files_are_seen(tmp_path):
    library = Library([tmp_path])
    with pytest.raises(TemplateError, match="no coordinate file for 1abc"):
        library.find("1abc_A")
    entry, chain = touch(tmp_path / "1abc.cif"), touch(tmp_path / "1abc_A.pdb")
    assert (library.find("1abc_A"), library.find("1abc_B")) == (chain, entry)


def test_no_name_leads_out_of_the_folder(tmp_path):
    outside = touch(tmp_path / "outside.pdb")
    touch(tmp_path / "inside" / "below" / "other.pdb")
    names = [
        str(outside),
        "../outside.pdb",
        "../outside",
        "..\\outside",
        "below/../../outside.pdb",
        "..",
        ".",
        "\0",
        "",
    ]
    for name in [*names, "x" * 5000]:
        with pytest.raises(TemplateError):
            Library([tmp_path / "inside"]).find(name)
    with pytest.raises(InputError, match="not a folder"):
        Library([outside])


def test_the_first_folder_wins_in_any_letter_case(tmp_path):
    first, _ = touch(tmp_path / "a" / "1ABC.PDB"), touch(tmp_path / "b" / "1abc.pdb")
    library = Library([tmp_path / "a", tmp_path / "b"])
    assert library.find("1abc_A") == library.find("1abc.pdb") == first


def test_a_file_that_is_spelt_out_comes_before_other_copies_of_its_entry(tmp_path):
    _, named = touch(tmp_path / "a" / "1abc.cif"), touch(tmp_path / "b" / "1abc.pdb")
    assert Library([tmp_path / "a", tmp_path / "b"]).find("1abc.pdb") == named


def test_single_files_come_before_the_folders(tmp_path):
    single, _ = touch(tmp_path / "elsewhere" / "1ABC.cif"), touch(tmp_path / "1abc.pdb")
    library = Library([tmp_path], files=[single])
    assert library.find("1abc_A") == library.find_named("1abc.cif") == single
