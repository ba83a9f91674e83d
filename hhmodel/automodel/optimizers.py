"""MODELLER's optimisers and schedules. Each hands the selected atoms to the builder, which has its own schedule."""

from typing import Any

from hhmodel.automodel.environment import harmless_class
from hhmodel.automodel.unsupported import Names, Strict, accept, in_both_cases

_TUNING = """output min_atom_shift max_iterations residue_span_range edat libs schedule_scale actions cap_atom_shift
    md_time_step init_velocities temperature md_return equilibrate guide_factor guide_time friction max_atom_shift"""


class Optimizer(Strict):
    """ConjugateGradients, QuasiNewton and MolecularDynamics alike."""

    def __init__(self, **tuning: Any) -> None:
        accept(type(self).__name__, tuning, _TUNING)

    def optimize(self, atmsel: Any, **tuning: Any) -> tuple[Names, Names]:
        """Relax the selected atoms. MODELLER returns its force field's energy, so any use of the values fails."""
        accept("optimize", tuning, _TUNING)
        atmsel.get_model().relax(atmsel.indices())
        return Names("the value of optimize()"), Names("the terms of optimize()")


class Schedule(Strict):
    """One of `autosched`, or a script's own. It has one step here."""

    def __init__(self, *steps: Any) -> None:
        pass

    def make_for_model(self, mdl: Any) -> list[Optimizer]:
        """The steps to optimise with."""
        return [Optimizer()]

    def __mul__(self, scale: Any) -> "Schedule":
        return self


_NAMES = "ConjugateGradients", "QuasiNewton", "MolecularDynamics"
OPTIMIZERS = in_both_cases(**{name: type(name, (Optimizer,), {}) for name in _NAMES})
actions = Names("actions", **in_both_cases(Trace=harmless_class("actions.Trace", "skip output")))
autosched = Names("autosched", **{name: Schedule() for name in "slow normal fast very_fast fastest loop".split()})  # noqa: SIM905
