from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from hhmodel import pipeline
from hhmodel.data import EXAMPLE
from hhmodel.formats.rows import hit_from_rows, merge_rows
from hhmodel.formats.structure import read_chain
from hhmodel.options import make_options
from hhmodel.records import Candidates, Query, Template


@pytest.fixture(scope="session")
def native():
    return read_chain(EXAMPLE / "native.pdb.gz")


@pytest.fixture(scope="session")
def part(native):
    """Residues first:end of the example's native, as a file of their own would give them."""

    def cut(first, end, **changes):
        span = slice(first, end)
        chain = replace(
            native, sequence=native.sequence[span], xyz=native.xyz[span].copy(), bfactor=native.bfactor[span]
        )
        return replace(chain, **changes)

    return cut


@pytest.fixture(scope="session")
def modelled():
    """Builds chains joined by "/" on templates, each a chain and the query position where it starts, without gaps."""

    def build(sequence, *templates, paths=None, ligands=(), **options):
        lengths = [len(chain) for chain in sequence.split("/")]
        sequence, index = sequence.replace("/", ""), np.arange(sum(lengths))
        query = Query("q", sequence, np.arange(len(lengths)).repeat(lengths), index + 1, tuple("ABC"[: len(lengths)]))
        made = []
        for number, (chain, first) in enumerate(templates, 1):
            position = np.where((index >= first) & (index < first + len(chain.sequence)), index - first, -1)
            hit = hit_from_rows(number, f"t{number}", *merge_rows(sequence, [(chain.sequence, position)]))
            made.append(Template(hit, chain, position, Path(paths or f"t{number}"), "ABC"[number - 1]))
        hits = tuple(each.hit for each in made)
        candidates = Candidates(query, hits, lambda hit: made[hit.number - 1], True, ligands)
        return pipeline.model_candidates(candidates, make_options(**options), "q")

    return build
