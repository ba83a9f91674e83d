from dataclasses import replace

import numpy as np
import pytest

from hhmodel.chemistry import CA
from hhmodel.data import EXAMPLE
from hhmodel.errors import InputError, TemplateError
from hhmodel.formats.structure import read_chain
from hhmodel.geometry.superposition import tm_fit
from hhmodel.inputs import read_candidates
from hhmodel.options import Options
from hhmodel.records import Label, Ligand, Origin
from hhmodel.templates.selection import GREED, choose, predicted_tm, weigh
from hhmodel.templates.tm_score import trace
from hhmodel.training.examples import without_posteriors


@pytest.fixture(scope="module")
def candidates():
    return read_candidates(EXAMPLE / "query.hhr", Options(templates=(EXAMPLE / "templates",)))


def cut(hit, first, end, **changes):
    """The part of a hit that lies on these query positions."""
    kept = (hit.query_index >= first) & (hit.query_index < end)
    arrays = {name: getattr(hit, name)[kept] for name in ("query_index", "template_index", "reliability")}
    return replace(hit, **arrays, match="", consensus="", score=hit.score * kept.mean(), **changes)


def names(problem):
    return [template.hit.name for template in problem.templates]


def watched(candidates, missing=()):
    asked = []

    def load(hit):
        asked.append(hit.number)
        if hit.number in missing:
            raise TemplateError("no such file")
        return candidates.load(hit)

    return replace(candidates, load=load), asked


def test_first_takes_the_top_usable_hit_and_reads_no_more(candidates):
    candidates, asked = watched(candidates, missing=[1])
    problem = choose(candidates, Options(select="first"))
    assert names(problem) == [candidates.hits[1].name]
    assert asked == [1, 2]
    assert [(each.number, each.reason) for each in problem.skipped] == [(1, "no such file")]
    assert problem.weights == pytest.approx([1])


def test_best_prefers_a_whole_template_to_a_fragment_above_it(candidates):
    hits = cut(candidates.hits[0], 0, 60), candidates.hits[1], cut(candidates.hits[2], 0, 60)
    candidates, asked = watched(replace(candidates, hits=hits))
    assert names(choose(candidates, Options(select="best"))) == [hits[1].name]
    assert 3 not in asked


def test_greedy_adds_the_uncovered_domain_where_simple_adds_a_like_one(candidates):
    a, b, c, d = candidates.hits[:4]
    hits = cut(a, 0, 200), cut(b, 0, 200), cut(c, 200, 400), cut(d, 0, 200, probability=0.05)
    candidates, asked = watched(replace(candidates, hits=hits))
    greedy = names(choose(candidates, Options(restraints="mixture")))
    assert greedy[1] == c.name and d.name not in greedy
    assert sorted(asked) == sorted(set(asked))
    assert c.name not in names(choose(candidates, Options(select="simple")))
    assert {a.name, b.name} <= set(names(choose(candidates, Options(select="simple"))))


@pytest.mark.parametrize("rule", GREED)
def test_greedy_stops_at_its_limit_without_reading_the_rest(candidates, rule):
    hit, template = candidates.hits[0], candidates.load(candidates.hits[0])
    hits = tuple(replace(hit, number=n, name=f"copy{n}") for n in range(60))
    candidates, asked = watched(replace(candidates, hits=hits, load=lambda hit: replace(template, hit=hit)))
    assert len(choose(candidates, Options(restraints=rule)).templates) == len(asked) == GREED[rule].limit


def test_a_second_hit_to_a_template_counts_only_elsewhere_on_the_query(candidates):
    hit = cut(candidates.hits[0], 0, 100)
    again, moved = replace(hit, number=2), replace(hit, number=3, query_index=hit.query_index + 150)
    problem = choose(replace(candidates, hits=(hit, again, moved)), Options())
    assert sorted(template.hit.number for template in problem.templates) == [1, 3]


def test_the_users_templates_are_all_used_unless_a_selection_is_asked_for(candidates):
    hits = cut(candidates.hits[0], 0, 30, probability=0.01), candidates.hits[1]
    chosen = replace(candidates, hits=hits, user_chosen=True)
    assert names(choose(chosen, Options())) == [hits[1].name, hits[0].name]
    assert names(choose(chosen, Options(select="best"))) == [hits[1].name]
    zinc = Ligand(
        "ZN", ("ZN",), ("Zn",), np.zeros((1, 3)), Origin(hits[0].number, hits[0].name, Label("A", 400)), 0, 400
    )
    assert hits[0].name in names(choose(replace(chosen, ligands=(zinc,)), Options(select="best")))


def test_no_usable_template_names_the_cause(candidates):
    with pytest.raises(InputError, match=r"no usable template.*no such file"):
        choose(watched(candidates, missing=range(100))[0], Options())


def test_a_template_given_twice_shares_its_weight(candidates):
    a, b = map(candidates.load, (candidates.hits[0], candidates.hits[4]))
    once, twice = weigh(candidates.query, [a, b]), weigh(candidates.query, [a, a, b])
    assert twice[0] == pytest.approx(twice[1])
    assert twice[0] < 0.6 * once[0]
    assert twice.sum() == pytest.approx(once.sum(), abs=0.1)


def test_templates_of_different_domains_keep_more_weight_than_those_of_one(candidates):
    a, b = candidates.hits[:2]
    apart, together = ([cut(a, 0, 150), cut(b, *span)] for span in ((149, 400), (0, 150)))
    weights = [weigh(candidates.query, list(map(candidates.load, hits))) for hits in (apart, together)]
    assert weights[0].sum() > weights[1].sum() + 0.2


@pytest.mark.parametrize("missing", ["nothing", "resolution", "ss_score", "posteriors", "scores"])
def test_predicted_tm_is_near_the_truth_whatever_is_missing(candidates, missing):
    query, native = candidates.query, read_chain(EXAMPLE / "native.pdb.gz").xyz[:, CA].astype(float)
    templates = [candidates.load(hit) for hit in candidates.hits if len(hit.query_index) > 200]
    if missing == "resolution":
        templates = [replace(each, chain=replace(each.chain, resolution=np.nan)) for each in templates]
    elif missing == "ss_score":
        templates = [replace(each, hit=replace(each.hit, ss_score=np.nan)) for each in templates]
    elif missing != "nothing":
        templates = [without_posteriors(each, query, scores=missing == "posteriors") for each in templates]
    true = [tm_fit(trace(each), native, len(native), True)[0] for each in templates]
    assert predicted_tm(query, templates)[0] == pytest.approx(true, abs=0.1)


@pytest.mark.parametrize("good", [1, 2])
def test_a_template_that_two_others_outvote_is_doubted(good):
    options = Options(templates=(EXAMPLE / "templates",))
    candidates = read_candidates(EXAMPLE / "query.hhr", options)
    given = [without_posteriors(candidates.load(hit), candidates.query, False) for hit in candidates.hits[: good + 1]]
    given[-1] = replace(given[-1], chain=replace(given[-1].chain, xyz=np.roll(given[-1].chain.xyz, 70, axis=0)))
    by_number = {template.hit.number: template for template in given}
    hits = tuple(template.hit for template in given)
    offered = replace(candidates, hits=hits, load=lambda hit: by_number[hit.number], user_chosen=True)
    chosen = sorted(choose(offered, options).templates, key=lambda template: template.hit.number)
    kept = [after.hit.reliability.sum() / before.reliability.sum() for before, after in zip(hits, chosen, strict=True)]
    assert kept == pytest.approx([1, 1, 0.2] if good == 2 else [1, 1])
