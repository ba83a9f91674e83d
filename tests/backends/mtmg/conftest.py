import pytest

from hhmodel.data import EXAMPLE
from hhmodel.inputs import read_candidates
from hhmodel.options import Options


@pytest.fixture(scope="session")
def options():
    return Options(templates=(EXAMPLE / "templates",), backend="mtmg")


@pytest.fixture(scope="session")
def candidates(options):
    return read_candidates(EXAMPLE / "query.hhr", options)


@pytest.fixture(scope="session")
def templates(candidates):
    return [candidates.load(hit) for hit in candidates.hits]
