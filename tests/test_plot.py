from dataclasses import replace

import numpy as np
import pytest

import hhmodel
from hhmodel.data import EXAMPLE
from hhmodel.errors import InputError, MissingProgramError
from hhmodel.plot import draw, plot


@pytest.fixture(scope="module")
def results():
    return {
        name: hhmodel.build(EXAMPLE / "query.hhr", EXAMPLE / "templates", backend=name) for name in ("native", "mtmg")
    }


def panels(result):
    return {axes.get_label(): axes for axes in draw(result).axes}


def test_the_native_backend_shows_coverage_and_tree_weights(results):
    problem, drawn = results["native"].problem, panels(results["native"])
    covered = ~drawn["templates"].images[0].get_array().mask
    assert np.array_equal(covered, [template.position >= 0 for template in problem.templates])
    assert [bar.get_width() for bar in drawn["weights"].patches] == pytest.approx(problem.weights)
    assert "annealing" not in drawn


def test_mtmg_shows_its_own_weights_the_spread_and_the_annealing(results):
    sampling, drawn = results["mtmg"].model.sampling, panels(results["mtmg"])
    assert [bar.get_width() for bar in drawn["weights"].patches] == pytest.approx(sampling.template_weights)
    np.testing.assert_array_equal(drawn["spread"].lines[0].get_ydata(), sampling.spread)
    assert list(drawn["annealing"].lines[1].get_ydata()) == [step.energy for step in sampling.annealing]


@pytest.mark.parametrize(("name", "start"), [("a.PNG", b"\x89PNG"), ("a.svg", b"<?xml"), ("new/a.pdf", b"%PDF")])
def test_the_suffix_gives_the_format_and_names_stay_text(results, tmp_path, name, start):
    problem = results["native"].problem
    odd = replace(problem, query=replace(problem.query, name="$\\frac{$ <b>\x1b"))
    plot(replace(results["native"], problem=odd), tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


def test_refusals_name_the_remedy(results, tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"\.png, \.svg or \.pdf"):
        plot(results["native"], tmp_path / "a.bmp")
    monkeypatch.setattr("hhmodel.plot.find_spec", lambda name: None)
    with pytest.raises(MissingProgramError, match="pip install matplotlib"):
        plot(results["native"], tmp_path / "a.png")
    assert not list(tmp_path.iterdir())
