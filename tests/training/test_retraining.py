import pytest
import torch

from hhmodel.training.examples import untracked
from hhmodel.training.optimising import Muon
from hhmodel.training.parts import made_in_parts
from hhmodel.training.retrain import run_steps


def test_cases_do_not_depend_on_where_a_run_was_stopped(tmp_path):
    def make(number, rng):
        return number, rng.random()

    whole = made_in_parts(make, 250, tmp_path, untracked, "")
    assert [number for number, _ in whole] == list(range(250))
    assert len({value for _, value in whole}) == 250

    def only_the_lost(number, rng):
        assert 100 <= number < 200
        return make(number, rng)

    (tmp_path / "100.pickle").unlink()
    assert made_in_parts(only_the_lost, 250, tmp_path, untracked, "") == whole


@pytest.mark.parametrize("shape", [(16, 24), (24, 16)])
def test_muon_takes_the_steps_of_pytorchs(shape):
    torch.manual_seed(0)
    start = torch.randn(2, *shape)
    ours, theirs = ([torch.nn.Parameter(each.clone()) for each in start] for _ in range(2))
    optimisers = Muon(ours, 0.1), torch.optim.Muon(theirs, 0.1, 0.1, 0.9, adjust_lr_fn="match_rms_adamw")
    optimisers[0].param_groups[0]["lr"] = 0.1
    for gradients in torch.randn(3, 2, *shape):
        for a, b, gradient in zip(ours, theirs, gradients, strict=True):
            a.grad, b.grad = gradient.clone(), gradient.clone()
        for optimiser in optimisers:
            optimiser.step()
    moved, wanted = (torch.stack(each).detach() - start for each in (ours, theirs))
    assert (moved - wanted).norm() < 0.05 * wanted.norm()  # PyTorch's rounds to bfloat16


def test_retraining_goes_on_after_the_last_finished_step(tmp_path):
    ran = []

    def fails_once():
        ran.append("b")
        if ran.count("b") == 1:
            raise KeyboardInterrupt

    steps = {"a": lambda: ran.append("a"), "b": fails_once, "c": lambda: ran.append("c"), "d": lambda: ran.append("d")}
    with pytest.raises(KeyboardInterrupt):
        run_steps(steps, tmp_path)
    run_steps(steps, tmp_path, ["d", "a"])
    run_steps(steps, tmp_path)
    assert ran == ["a", "b", "d", "b", "c"]
    with pytest.raises(SystemExit, match="no step e; choose among a, b, c, d"):
        run_steps(steps, tmp_path, ["e"])
