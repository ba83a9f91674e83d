import re

import numpy as np
import pytest

import hhmodel
from hhmodel.data import EXAMPLE
from hhmodel.errors import InputError
from hhmodel.formats.structure import read_structure
from hhmodel.records import Query
from hhmodel.templates.cutting import in_ranges

QUERY = Query("q", "A" * 20, np.arange(20) // 10, np.arange(1, 21), ("A", "B"))


@pytest.mark.parametrize(
    ("ranges", "numbers"),
    [(["3-5"], [3, 4, 5]), (["19-"], [19, 20]), (["9..11"], [9, 10, 11]), (["A:1-2", "B:12-12"], [1, 2, 12])],
)
def test_ranges(ranges, numbers):
    assert QUERY.numbers[in_ranges(QUERY, ranges)].tolist() == numbers


@pytest.mark.parametrize("ranges", [["5"], ["5-3"], ["1-21"], ["C:1-5"], ["B:1-5"], ["1-2", "5-6"], ["one-two"]])
def test_a_wrong_range_is_refused(ranges):
    with pytest.raises(InputError, match="--range"):
        in_ranges(QUERY, ranges)


def test_a_domain_keeps_its_numbers_and_its_shape(tmp_path):
    result = hhmodel.build(EXAMPLE / "query.hhr", EXAMPLE / "templates", tmp_path / "a.pdb", range="150-310")
    model, native = read_structure(tmp_path / "a.pdb"), read_structure(EXAMPLE / "native.pdb.gz").polymer
    assert model.number.tolist() == list(range(150, 311)) and model.polymer.sequence == native.sequence[149:310]
    ours, true = (np.linalg.norm(ca[:, None] - ca, axis=2) for ca in (model.polymer.xyz[:, 1], native.xyz[149:310, 1]))
    assert np.median(np.abs(ours - true)) < 1
    assert all(150 <= row["first"] < row["last"] <= 310 for row in result.report["templates"])


def test_trimming_leaves_out_only_the_ends_without_a_template():
    result = hhmodel.build(EXAMPLE / "query.hhr", EXAMPLE / "templates", hits="5", trim=True)
    (row,), numbers = result.report["templates"], result.model.query.numbers
    assert numbers.tolist() == list(range(row["first"], row["last"] + 1)) and row["first"] > 1
    assert re.match(rf"--trim leaves out A 1-{row['first'] - 1}\b", result.report["notes"][-1])
