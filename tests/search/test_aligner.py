import random
from dataclasses import replace

import numpy as np
import pytest

from hhmodel.chemistry import AMINO_ACIDS, CA
from hhmodel.data import EXAMPLE
from hhmodel.errors import MissingProgramError, TooLargeError
from hhmodel.formats.hhr import read_searches
from hhmodel.formats.structure import read_chain
from hhmodel.geometry.superposition import tm_fit
from hhmodel.search import language_model as esm
from hhmodel.search.aligner import align, pair_posteriors
from hhmodel.search.shape import shape_features

NATIVE, RELATIVE = read_chain(EXAMPLE / "native.pdb.gz"), read_chain(EXAMPLE / "templates" / "1guz_A.pdb.gz")


def part(chain, kept):
    sequence = "".join(np.array(list(chain.sequence))[kept])
    return replace(chain, sequence=sequence, xyz=chain.xyz[kept], bfactor=chain.bfactor[kept])


def pairs(hit):
    return set(zip(hit.query_index.tolist(), (hit.template_start + hit.template_index).tolist(), strict=True))


def test_the_language_model_restores_hidden_residues(language_model, query):
    """Its own output layer, which the graph lacks, reads the embeddings. A wrong graph would get one in ten."""
    from safetensors.numpy import load_file
    from scipy.special import erf

    weights, hidden = load_file(language_model), np.arange(3, len(query), 8)
    tokens = np.r_[0, [4 + "LAGVSERTIDPKQNFYMHWC".index(letter) for letter in query], 2]
    masked = tokens.copy()
    masked[hidden] = 32
    x = esm.session().run(None, {"tokens": masked[None]})[0][0, hidden]
    x = x @ weights["lm_head.dense.weight"].T + weights["lm_head.dense.bias"]
    x = x * (1 + erf(x / 2**0.5)) / 2
    x = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True) * weights["lm_head.layer_norm.weight"]
    logits = (x + weights["lm_head.layer_norm.bias"]) @ weights["esm.embeddings.word_embeddings.weight"].T
    assert np.mean((logits + weights["lm_head.bias"]).argmax(1) == tokens[hidden]) > 0.35


def test_without_the_language_model_the_error_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setenv("HHMODEL_LANGUAGE_MODEL", str(tmp_path))
    with pytest.raises(MissingProgramError, match=r"no .*model\.safetensors; put"):
        esm.weights_file()
    (tmp_path / "model.safetensors").write_text("<html>")
    with pytest.raises(MissingProgramError, match="damaged"):
        esm.session.__wrapped__()


def test_shape_does_not_depend_on_the_frame_but_on_the_hand():
    ca = NATIVE.xyz[:, CA].astype(float)
    assert shape_features(ca[:, [1, 2, 0]] + 50) == pytest.approx(shape_features(ca), abs=1e-4)
    assert np.abs(shape_features(-ca) - shape_features(ca)).max() > 1
    assert np.isfinite(shape_features(ca[:1])).all()


def test_a_relative_is_aligned_as_well_as_hhblits_does_it(language_model, query):
    def tm(found):
        i, j = np.array(sorted(found)).T
        return tm_fit(RELATIVE.xyz[j, CA].astype(float), NATIVE.xyz[i, CA].astype(float), len(query), False)[0]

    theirs = next(hit for hit in read_searches(EXAMPLE / "query.hhr")[0].hits if hit.name == "1guz_A")
    ours = align(query, RELATIVE)[0]
    assert ours.probability > 0.95 and ours.evalue < 1e-10 and tm(pairs(ours)) > tm(pairs(theirs)) - 0.01
    assert len(pairs(ours) & pairs(theirs)) > 0.9 * len(pairs(theirs))
    bare = pair_posteriors(query, RELATIVE.sequence)
    assert bare.sum(1).max() < 1.001 and np.mean([bare[pair] for pair in pairs(ours)]) > 0.8


def test_a_shuffled_sequence_is_improbable(language_model, query):
    for seed in range(3):
        shuffled = "".join(random.Random(seed).sample(query, 150))
        assert all(hit.probability < 0.5 for hit in align(shuffled, RELATIVE))


@pytest.mark.parametrize("seed", range(3))
def test_a_near_identical_sequence_is_exact_around_missing_loops(language_model, query, seed):
    rng, tag = random.Random(seed), "MGSSHHHHHHSSG"
    kept = np.setdiff1d(
        np.arange(160), [start + k for start in (rng.randint(20, 50), rng.randint(80, 120)) for k in range(14)]
    )
    mutant = "".join(
        rng.choice(AMINO_ACIDS) if rng.random() < 0.04 and 3 < k < 155 else a for k, a in enumerate(query[:160])
    )
    assert pairs(align(tag + mutant, part(NATIVE, kept))[0]) == {(len(tag) + int(i), j) for j, i in enumerate(kept)}


def test_each_repeat_gets_a_hit_of_its_own(language_model, query):
    hits = [hit for hit in align(query[:140] * 4, part(RELATIVE, slice(140))) if hit.probability > 0.95]
    assert sorted((hit.query_index[10] // 140, hit.query_index[-10] // 140) for hit in hits) == [
        (k, k) for k in range(4)
    ]
    assert min(hit.reliability.mean() for hit in hits) > 0.7


def test_natural_repeats_are_each_found(language_model, shared):
    folder = shared / "data" / "hhr-wild" / "case-wga"  # four hevein domains of 43 residues, and hevein itself
    hits = align(read_chain(folder / "2uvo.pdb.gz").sequence, read_chain(folder / "4wp4.pdb.gz"))
    assert sorted(hit.query_index[15] // 43 for hit in hits if hit.probability > 0.5) == [0, 1, 2, 3]


def test_swapped_domains_are_both_found(language_model, query):
    hits = align(query[150:] + query[:150], NATIVE)[:2]
    assert [hit.probability > 0.95 and len(hit.query_index) >= 150 for hit in hits] == [True, True]
    assert sorted(hit.template_start for hit in hits) == [0, 150]


def test_a_domain_is_found_where_two_windows_overlap(language_model, query):
    filler = "".join(random.Random(0).choices("GSTPEKQ", k=900))
    hit = align(filler[:500] + query[:140] + filler[500:], part(RELATIVE, slice(135)))[0]
    alone = align(query[:140], part(RELATIVE, slice(135)))[0]
    assert hit.probability > 0.95 and len({(i - 500, j) for i, j in pairs(hit)} & pairs(alone)) > 120


def test_a_shared_tag_is_no_fold(language_model, query):
    tag, other = "MGSSHHHHHHSSGLVPRGSH", part(RELATIVE, slice(200, 300))
    tagged = replace(other, sequence=tag + other.sequence[20:])
    assert all(hit.probability < 0.5 for hit in align(tag + query[:100], tagged))
    assert pairs(align(tagged.sequence, tagged)[0]) == {(k, k) for k in range(100)}


def test_the_limits_of_length(language_model):
    assert all(hit.probability < 0.5 for hit in align("W", RELATIVE))
    with pytest.raises(TooLargeError, match="10000"):
        align("A" * 10_001, RELATIVE)
