from dataclasses import replace

import pytest

from hhmodel.backends.mtmg.choice import choose
from hhmodel.data import EXAMPLE
from hhmodel.errors import InputError, TemplateError
from hhmodel.inputs import read_candidates


def offering(candidates, templates, **changes):
    by_number = {template.hit.number: template for template in templates}
    hits = tuple(template.hit for template in templates)
    return replace(candidates, hits=hits, load=lambda hit: by_number[hit.number], **changes)


def numbers(records):
    return [getattr(record, "hit", record).number for record in records]


def test_select_first_and_hits_limit_what_is_given(candidates, options):
    assert sorted(numbers(choose(candidates, options).templates)) == [1, 2, 3, 4, 5, 6]
    assert numbers(choose(candidates, replace(options, select="first")).templates) == [1]
    some = replace(options, hits=(2, 5))
    assert sorted(numbers(choose(read_candidates(EXAMPLE / "query.hhr", some), some).templates)) == [2, 5]


@pytest.mark.parametrize("user_chosen", [False, True])
def test_the_heaviest_leads_and_an_inconsistent_template_is_reported(candidates, options, piece, user_chosen):
    given = [piece(20, 200, 1), piece(0, 250, 2, noise=9), piece(0, 316, 3)]
    problem = choose(offering(candidates, given, user_chosen=user_chosen), options)
    assert numbers(problem.templates) == [3, 1]
    assert numbers(problem.skipped) == [2]
    assert "does not superpose" in problem.skipped[0].reason


def test_a_late_hit_is_read_only_if_it_is_probable_and_covers_more(candidates, options, piece):
    given = [piece(0, 150, number) for number in range(1, 30)] + [piece(150, 316, 30), piece(150, 316, 31)]
    given[29] = replace(given[29], hit=replace(given[29].hit, probability=0.2))
    assert sorted(numbers(choose(offering(candidates, given), options).templates)) == [*range(1, 25), 31]


def test_no_usable_template_names_the_cause(candidates, options):
    def load(hit):
        raise TemplateError("its file is missing")

    with pytest.raises(InputError, match="its file is missing"):
        choose(replace(candidates, load=load), options)
