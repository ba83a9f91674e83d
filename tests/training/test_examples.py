import gzip
import shutil
from dataclasses import replace

import numpy as np
import pytest

from hhmodel.chemistry import CA
from hhmodel.data import EXAMPLE
from hhmodel.errors import InputError
from hhmodel.formats.structure import read_chain
from hhmodel.templates.tm_score import trace
from hhmodel.training.examples import examples_from_searches, near_identical_examples, split


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("searches")
    structures = shutil.copytree(EXAMPLE / "templates", folder / "structures")
    shutil.copy(EXAMPLE / "native.pdb.gz", structures / "own.pdb.gz")
    search = (EXAMPLE / "query.hhr").read_bytes()
    (folder / "own.hhr").write_bytes(search)
    (folder / "own.HHR.gz").write_bytes(gzip.compress(search))
    (folder / "orphan.hhr").write_bytes(search)
    (folder / "broken.hhr").write_text("nothing")
    skipped = []
    return examples_from_searches(folder, structures, skipped.append), skipped


def test_searches_give_examples_that_share_their_chains(loaded):
    (one, other), skipped = loaded
    assert np.array_equal(one.native, read_chain(EXAMPLE / "native.pdb.gz").xyz, equal_nan=True)
    assert one.templates[0].hit.number == 1
    assert sorted(template.hit.number for template in one.templates) == [hit.number for hit in one.profile_hits]
    assert one.templates[0].chain is other.templates[0].chain
    assert ["broken.hhr" in skipped[0], "orphan.hhr" in skipped[1], len(skipped)] == [True, True, 2]


def test_near_identical_copies_are_close_but_not_the_same(loaded):
    example = loaded[0][0]
    made = near_identical_examples([example], 40)
    copies = [each.templates[0] for each in made]
    rmsd = [np.sqrt(np.nanmean(np.square(trace(copy) - example.native[:, CA]).sum(axis=1))) for copy in copies]
    assert min(rmsd) > 0.03 and np.median(rmsd) < 0.3 and max(rmsd) < 1.5
    assert min(copy.hit.identity for copy in copies) > 0.75 and max(copy.hit.identity for copy in copies) == 1
    assert {len(each.templates) > 3 for each in made} == {True, False}


def relatives(example, name, others, **scores):
    hit = replace(example.profile_hits[0], **{"identity": 0.4, "probability": 1.0} | scores)
    hits = tuple(replace(hit, name=other) for other in others)
    return replace(example, query=replace(example.query, name=name), family=name, profile_hits=hits)


def test_relatives_stay_on_one_side_and_a_giant_family_is_trained_on(loaded):
    example = loaded[0][0]
    pairs = [relatives(example, f"{side}{n}", [f"template{n}"]) for n in range(200) for side in "ab"]
    giant = [relatives(example, f"g{n}", [f"G{n + 1}"]) for n in range(100)]
    train, held_out = split(pairs + giant, 0.1)
    held = {each.family for each in held_out}
    assert len(held) == 50 and len(train) == 450
    assert held == {side + name[1:] for name in held for side in "ab"}


@pytest.mark.parametrize("scores", [{"identity": 0.2}, {"probability": 0.5}])
def test_only_close_and_confident_hits_join_families(loaded, scores):
    example = loaded[0][0]
    assert list(map(len, split([relatives(example, name, ["x"], **scores) for name in "ab"]))) == [1, 1]
    with pytest.raises(InputError, match="one family"):
        split([relatives(example, name, ["x"]) for name in "ab"])
