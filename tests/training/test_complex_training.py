import shutil

import numpy as np
import pytest
from scipy.special import expit, softmax

from hhmodel.formats.structure import read_chain
from hhmodel.training.complex_weights import (
    Question,
    fit_ligands,
    fit_states,
    ligand_question,
    placed_offers,
    state_question,
)
from hhmodel.training.complexes import cases_from_searches

PAIR = ("Q", "1out_A"), ("T", "9out_A")


@pytest.mark.parametrize("fit", [fit_states, fit_ligands])
def test_the_fit_recovers_the_weights_that_made_the_answers(fit):
    rng, weights = np.random.default_rng(0), np.array([1.5, -0.7])
    questions = []
    for features in rng.normal(size=(1500, 4, 2)):
        scores = features @ weights
        right = rng.multinomial(1, softmax(scores)) > 0 if fit is fit_states else rng.random(4) < expit(scores)
        questions.append(Question("", [{"a": a, "b": b} for a, b in features], right))
    assert list(fit(questions).values()) == pytest.approx(weights, abs=0.15)


@pytest.fixture(scope="module")
def case(tmp_path_factory, shared):
    """Trout haemoglobin's α chain as a query, with a copy of its entry under another name as its one hit."""
    folder = tmp_path_factory.mktemp("cases")
    for name in ("1out", "9out"):
        shutil.copy(shared / "data/structures-wild/1out.cif.gz", folder / f"{name}.cif.gz")
    sequence = read_chain(folder / "1out.cif.gz", "A").sequence
    rows = "".join(f"{side} {name:<14} {1:4} {sequence} {len(sequence):4} ({len(sequence)})\n" for side, name in PAIR)
    scores = f"Probab=100.00  E-value=1e-50  Score=300.00  Aligned_cols={len(sequence)}  Identities=100%"
    heading = f"Query         1out_A\nMatch_columns {len(sequence)}\n\n No Hit\n\nNo 1\n>9out_A\n"
    (folder / "1out_A.hhr").write_text(f"{heading}{scores}\n\n{rows}\nDone!\n")
    (found,) = cases_from_searches([folder], folder, on_skip=pytest.fail)
    return found


def test_a_copy_of_the_query_is_the_right_answer(case):
    assert case.native.counts == (2,) and not case.whole  # the β chains were not searched
    assert state_question(case).right.tolist() == [True, False, False]
    assert ligand_question(case, *placed_offers(case)).right.tolist() == [True]  # the haem
