"""MODELLER's LoopModel: each model, or a given structure, gets new conformations for some stretches."""

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from hhmodel.automodel import coordinates, script_files
from hhmodel.automodel.comparative import AutoModel
from hhmodel.automodel.environment import log, refine, several
from hhmodel.automodel.inimodel import own_problem
from hhmodel.automodel.optimizers import autosched
from hhmodel.automodel.outputs import Output, table
from hhmodel.automodel.selections import Selection
from hhmodel.automodel.unsupported import Names, no_effect
from hhmodel.chemistry import CA
from hhmodel.errors import InputError
from hhmodel.guide import make_guide, precedence
from hhmodel.records import Model, Start

_OPTIMISER = {"md_level": refine.slow, "library_schedule": autosched.loop, "max_var_iterations": 200}
_SERIES = 10_000  # seeds between the loop models of one model and of the next


class LoopModel(AutoModel):
    """AutoModel, then `loop.starting_model` to `loop.ending_model` loop models of each result or of `inimodel`."""

    def __init__(
        self,
        env: Any,
        sequence: str,
        alnfile: str | os.PathLike | None = None,
        knowns: str | Sequence[str] | None = None,
        inimodel: str | os.PathLike | None = None,
        deviation: float | None = None,
        library_schedule: Any = None,
        csrfile: str | os.PathLike | None = None,
        inifile: str | os.PathLike | None = None,
        assess_methods: Any = None,
        loop_assess_methods: Any = None,
        root_name: str | None = None,
        **options: Any,
    ) -> None:
        if not (inimodel or alnfile) or (inimodel and (csrfile or inifile)):
            raise InputError("LoopModel takes either inimodel, or alnfile and knowns with any csrfile and inifile")
        if inimodel and alnfile:
            no_effect("alnfile beside inimodel")
        usual = deviation, library_schedule, csrfile, inifile, assess_methods, root_name
        super().__init__(env, alnfile, knowns, sequence, *usual, **options)
        self.inimodel = inimodel
        own = {"starting_model": 1, "ending_model": 1, "assess_methods": loop_assess_methods, "outputs": []}
        self.loop = Names("loop", env=env, **own, **_OPTIMISER)

    def select_loop_atoms(self) -> Selection:
        """Override to name the loops. By default they are the stretches of 5 to 15 residues around alignment gaps."""
        selection = Selection(self.loops(None, minlength=5, maxlength=15, insertion_ext=2, deletion_ext=1))
        if not len(selection):
            raise InputError("no gap in the alignment makes a loop of 5 to 15 residues; override select_loop_atoms")
        return selection

    def user_after_single_loop_model(self) -> None:
        """Override to act on each loop model just before it is written."""

    def get_loop_model_filename(self, root_name: str, id1: int, id2: int, file_ext: str) -> str:
        """Override to name the loop models otherwise."""
        return script_files.default_name(root_name, ".BL", id1, id2, file_ext)

    def make(self, exit_stage: int = 0) -> None:
        """Build the models, or read `inimodel`, and then the loop models."""
        self.loop.outputs = []
        if self.inimodel:
            self._refine_given()
        else:
            super().make(exit_stage)
        if self.loop.outputs:
            log.result(table(self.loop.outputs, "loop models"))

    def _without_effect(self) -> list[str]:
        changed = [f"loop.{name}" for name, value in _OPTIMISER.items() if getattr(self.loop, name) != value]
        return super()._without_effect() + changed

    def _assessments(self) -> list:
        return super()._assessments() + several(self.loop.assess_methods)

    def _loop_names(self, num: int) -> dict[int, str]:
        numbers = self._numbers(self.loop.starting_model, self.loop.ending_model)
        return {number: self.get_loop_model_filename(self.root_name, number, num, self.pdb_ext) for number in numbers}

    def _to_write(self, names: list[str], numbers: range) -> list[str]:
        return super()._to_write(
            [*names, *(name for num in numbers for name in self._loop_names(num).values())], numbers
        )

    def _refine_given(self) -> None:
        self._begin()
        path = script_files.atom_file(self.env.io, self.inimodel or "")
        script_files.check_not_among(self._to_write([], range(1, 2)), [path])
        problem = own_problem(coordinates.read(path, self.env.io), path.name)
        self._prepare(replace(problem, query=replace(problem.query, name=self.sequence)))
        self._ask_script()
        self._after_model(self._mirror.moved(self._initial), Output(num=1, failure=None))

    def _after_model(self, model: Model, output: Output) -> None:
        if output["failure"]:
            return
        movable = self._mask(self.select_loop_atoms(), "select_loop_atoms")
        # Left in, the templates would draw the loops back to the conformation that they have.
        if movable is None or not (problem := precedence.withdrawn(self._problem, movable[:, CA])):
            raise InputError("select_loop_atoms selects all that the templates cover; leave some to hold the loops")
        problem, names = (
            replace(problem, start=Start(model.xyz, movable, movable[:, CA])),
            self._loop_names(output["num"]),
        )
        numbers, guide = range(min(names), max(names) + 1), make_guide(problem, self.hhmodel_options)
        # A thorough search ends at the same loop every time. Scripts ask for several to choose among, so after
        # number 1 each comes from the builder's quick search, whose few starts differ from seed to seed.
        best, series = range(numbers.start, min(numbers.stop, 2)), _SERIES * output["num"]
        others = self._build(replace(problem, quick=True), numbers[len(best) :], series, guide)
        for number, each in zip(numbers, chain(self._build(problem, best, series, guide), others), strict=True):
            hook, labels = self.user_after_single_loop_model, {"num": output["num"], "loopnum": number}
            self.loop.outputs.append(self._finish(each, names[number], self.loop.assess_methods, hook, **labels))


class DOPELoopModel(LoopModel):
    """In MODELLER, loops are optimised under DOPE. Here they are LoopModel's."""

    def _without_effect(self) -> list[str]:
        return [*super()._without_effect(), "DOPE as the loops' potential"]


class DOPEHRLoopModel(DOPELoopModel):
    """The same for DOPE-HR."""
