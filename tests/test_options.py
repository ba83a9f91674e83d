from pathlib import Path

import numpy as np
import pytest

from hhmodel.errors import InputError
from hhmodel.options import Options, make_options


def test_values_as_people_give_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    typed = make_options(templates=".", hits=" 7, 1-3,2", exclude=["2UVO,1abc_A", "x"], select="First", query=None)
    assert typed == Options(templates=(Path.cwd(),), hits=(7, 1, 2, 3), exclude=("2UVO", "1abc_A", "x"), select="first")
    assert make_options(hits=np.array([1, 3]), seed=np.int64(4)) == Options(hits=(1, 3), seed=4)
    assert make_options(hits=2) == Options(hits=(2,))
    assert make_options() == Options()


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"hits": "0"}, "--hits"),
        ({"hits": "3-1"}, "--hits"),
        ({"hits": "1-999999999999"}, "--hits"),
        ({"hits": "2UVO"}, "--hits"),
        ({"models": 0}, "--models"),
        ({"models": 1.5}, "--models"),
        ({"seed": -1}, "--seed"),
        ({"backend": "rosetta"}, "native, mtmg, modeller"),
        ({"template": "."}, "no option 'template'"),
        ({"templates": "no such folder"}, "no such folder"),
        ({"sequence_db": "uniref"}, "also give --db"),
    ],
)
def test_wrong_values_are_named(values, cause):
    with pytest.raises(InputError, match=cause):
        make_options(**values)
