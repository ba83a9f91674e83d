"""MODELLER's LoopModel: each model, or a given structure, gets new conformations for some stretches."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hhmodel import pipeline
from hhmodel.automodel import script, settings, starts
from hhmodel.automodel.addressing import Addressed, Selection
from hhmodel.automodel.comparative import ALIGNMENT, AutoModel
from hhmodel.automodel.environment import autosched, log, refine
from hhmodel.automodel.outputs import Output, print_table
from hhmodel.automodel.unsupported import Names
from hhmodel.chemistry import CA
from hhmodel.errors import InputError
from hhmodel.guide import make_guide, precedence
from hhmodel.records import Model, Start
from hhmodel.templates.library import Library

_OPTIMISER = {"md_level": refine.slow, "library_schedule": autosched.loop, "max_var_iterations": 200}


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
        if bool(inimodel) == bool(alnfile) or (inimodel and (csrfile or inifile)):
            raise InputError("LoopModel takes either inimodel, or alnfile and knowns with any csrfile and inifile")
        usual = deviation, library_schedule, csrfile, inifile, assess_methods, root_name
        super().__init__(env, alnfile, knowns, sequence, *usual, **options)
        self.inimodel = inimodel
        self.loop = Names(
            "loop", starting_model=1, ending_model=1, assess_methods=loop_assess_methods, outputs=[], **_OPTIMISER
        )

    def select_loop_atoms(self) -> Selection:
        """Override to name the loops. By default they are the stretches of 5 to 15 residues around alignment gaps."""
        selection = Selection(self.loops(ALIGNMENT, minlength=5, maxlength=15, insertion_ext=2, deletion_ext=1))
        if not len(selection):
            raise InputError("no gap in the alignment makes a loop of 5 to 15 residues; override select_loop_atoms")
        return selection

    def user_after_single_loop_model(self) -> None:
        """Override to act on each loop model just before it is written."""

    def get_loop_model_filename(self, root_name: str, id1: int, id2: int, file_ext: str) -> str:
        return f"{root_name}.BL{id1:04d}{id2:04d}{file_ext}"

    def read_alignment(self) -> Any:
        """What `loops` takes."""
        return ALIGNMENT

    def loops(
        self,
        aln: Any,
        minlength: int,
        maxlength: int,
        insertion_ext: int,
        deletion_ext: int,
        include_termini: bool = True,
    ) -> list[Addressed]:
        """Stretches around residues that no template covers, and around deletions that every template has."""
        position = np.array([template.position for template in self._problem.templates])
        found = []
        for chain in self.chains:
            residues = [each for each in chain.residues if not each.hetatm]
            part = position[:, [each.place for each in residues]]
            paired = (part[:, 1:] >= 0) & (part[:, :-1] >= 0)
            deleted = np.flatnonzero(paired.any(0) & ~(paired & (np.diff(part) == 1)).any(0))
            loose = np.zeros(len(residues), bool)
            for i in np.flatnonzero((part < 0).all(0)):
                loose[max(i - insertion_ext, 0) : i + insertion_ext + 1] = True
            for i in deleted:
                loose[max(i + 1 - deletion_ext, 0) : i + 1 + deletion_ext] = True
            for first, end in np.flatnonzero(np.diff(loose, prepend=False, append=False)).reshape(-1, 2):
                if minlength <= end - first <= maxlength and (include_termini or 0 < first < end < len(residues)):
                    found.append(Addressed(residues[first:end]))
        return found

    def make(self, exit_stage: int = 0) -> None:
        self.loop.outputs = []
        if self.inimodel:
            self._refine_given()
        else:
            super().make(exit_stage)
        if log.detail and self.loop.outputs:
            print_table(self.loop.outputs)

    def _without_effect(self) -> list[str]:
        changed = [f"loop.{name}" for name, value in _OPTIMISER.items() if getattr(self.loop, name) != value]
        return super()._without_effect() + changed

    def _assessments(self) -> list:
        return super()._assessments() + settings.several(self.loop.assess_methods)

    def _refine_given(self) -> None:
        self._begin()
        path = Path(self.inimodel or "").expanduser()
        path = path if path.is_file() else Library(script.template_folders(self.env)).find(str(path))
        candidates = starts.own_template(path, self.sequence, self.env.io)
        self._prepare(problem := pipeline.choose(candidates, self.hhmodel_options))
        guide = make_guide(problem, self.hhmodel_options)
        given = starts.read_start(path, problem.query)
        self._labels().model = model = self._initial(guide, given)
        self._ask_script()
        self._after_model(model, Output(num=1, failure=None))

    def _after_model(self, model: Model, output: Output) -> None:
        if output["failure"]:
            return
        movable = self._mask(self.select_loop_atoms(), "select_loop_atoms")
        if movable is None or not (problem := precedence.withdrawn(self._problem, movable[:, CA])):
            raise InputError("select_loop_atoms selects all that the templates cover; leave some to hold the loops")
        # Left in, the templates would draw the loops back to the conformation that they have.
        problem = replace(problem, start=Start(model.xyz, movable, movable[:, CA]))
        numbers = self._numbers(self.loop.starting_model, self.loop.ending_model)
        built = self._build(problem, numbers, 1000 * output["num"])
        for number, each in zip(numbers, built, strict=True):
            name = self.get_loop_model_filename(self.root_name, number, output["num"], self.pdb_ext)
            hook = self.user_after_single_loop_model
            self.loop.outputs.append(
                self._finish(each, name, self.loop.assess_methods, hook, num=output["num"], loopnum=number)
            )
