import gzip
import random

import pytest

from hhmodel.errors import InputError
from hhmodel.formats.rsr import HEADER, Restraint, check_atoms, format_restraint, read_restraints, restraints_text

RECORDS = [
    Restraint(3, 1, 1, 9, (2, 16), (6.5, 2.25)),
    Restraint(10, 3, 1, 10, (1, 22), (1, 2, 3, 0.5, 0, 0, 4, -1234.5, 4)),
    Restraint(9, 1, 4, 25, (3, 5, 6, 7, 5, 6, 7, 123456), (1, -1.1, -0.7, 0.1, 0.2, 0.3), (0, 4, 4)),
]
TEXT = restraints_text(RECORDS) + "E    691  1566\n"


def read(tmp_path, content, name="my restraints é.rsr"):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_restraints(path)


def plain(file):
    return [each._replace(parameters=tuple(each.parameters), line=0) for each in file.restraints]


def test_what_is_written_is_read_back_even_where_numbers_outgrow_their_columns(tmp_path):
    file = read(tmp_path, TEXT)
    assert plain(file) == RECORDS
    assert [each.line for each in file.restraints] == [2, 3, 4]
    assert file.others == {"E": 5}


def test_real_files_are_written_again_byte_for_byte(shared):
    for run in ("t0967-single", "t1001-multi"):
        file = read_restraints(next((shared / "data/modeller-runs" / run).glob("*.rsr.gz")))
        assert len(file.restraints) == len(file.lines) - 1
        for each in file.restraints:
            assert format_restraint(each).encode() + b"\n" == file.lines[each.line - 1]


@pytest.mark.parametrize(
    "text",
    [
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        "\ufeff" + TEXT,
        TEXT.lower(),
        TEXT.replace("\n", "\n\n"),
        TEXT.replace("  ", "\t").rstrip(),
        TEXT.replace(HEADER, "# édité à la main"),
        TEXT.replace("   2   2   1     2    16", "   2   2   0     2    16"),
    ],
)
def test_files_as_people_save_them_read_alike_and_keep_their_bytes(tmp_path, text):
    file = read(tmp_path, text)
    assert plain(file) == RECORDS
    assert b"".join(file.lines) == text.encode()


def test_gzip(tmp_path):
    assert plain(read(tmp_path, gzip.compress(TEXT.encode()), "a.rsr.gz")) == RECORDS


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("R 3 1 1 9 2 2 1 2 16 6.5", "cut short"),
        ("R 3 1 1", "missing"),
        ("R 3 1 1 9 2 2 1 2 16 6,5 1,0", "not a number"),
        ("R 3 1 1 9 2 2 1 2 16 nan 1", "finite"),
        ("R 3 1 1 9 2 2 1 0 16 6.5 1", "from 1"),
        ("R 3 1 1 9 3 2 1 2 16 17 6.5 1", "takes 2 atoms"),
        ("R 4 2 1 9 2 3 1 2 16 1 6.5 1", "do not suit form 4"),
        ("R 10 2 1 9 2 8 1 2 16 1 2 3 0 0 0 1 1", "step above 0"),
        ("ATOM      1  N   MET A   1", "not a MODELLER restraint"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, cause):
    with pytest.raises(InputError, match=f"line 2: .*{cause}"):
        read(tmp_path, f"{HEADER}\n{line}\n")


def test_an_empty_file_and_atoms_beyond_the_model_are_refused(tmp_path):
    with pytest.raises(InputError, match="no restraints"):
        read(tmp_path, HEADER)
    with pytest.raises(InputError, match="line 4: there is no atom 123456"):
        check_atoms(read(tmp_path, TEXT), 100, "x.ini")


def test_damage_gives_restraints_or_one_line(tmp_path):
    rng, refused = random.Random(0), 0
    pieces = [b"", b" ", b"\n", b"-", b"0", b"9" * 30, b"9" * 5000, b"1e999", b"\xff", b"\0", b"R", b"."]
    for _ in range(1000):
        content = bytearray(TEXT.encode())
        for _ in range(rng.randint(1, 3)):
            start = rng.randrange(len(content))
            content[start : start + rng.choice([0, 1, 1, 5])] = rng.choice(pieces)
        try:
            file = read(tmp_path, bytes(content))
        except InputError as error:
            assert "\n" not in str(error) and len(str(error)) < 400
            refused += 1
        else:
            again = read(tmp_path, restraints_text(file.restraints) + "E 1 2")
            assert [each.atoms for each in again.restraints] == [each.atoms for each in file.restraints]
    assert 500 < refused < 1000
