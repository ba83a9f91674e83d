"""What a run gives: models with their report, as objects or as text."""

import os
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

from hhmodel.assessment.report import remarks
from hhmodel.errors import InputError
from hhmodel.options import ModelFormat, Options, model_format
from hhmodel.output.fingerprint import Consulted, template_state
from hhmodel.output.places import Rendered, destination, save
from hhmodel.records import Model, Problem


@dataclass(frozen=True)
class Result:
    """The models of one input, best first."""

    models: tuple[Model, ...]
    problem: Problem
    report: dict[str, Any]
    options: Options
    search: str | None = None  # the text of the .hhr, if the input was searched

    @property
    def model(self) -> Model:
        """The best one."""
        return self.models[0]

    def text(self, format: str = "pdb", rank: int = 1) -> str:
        """One model as "pdb" or as ModelCIF ("cif"). Rank 1 is the best."""
        if not isinstance(rank, Integral) or not 1 <= rank <= len(self.models):
            raise InputError(f"rank is a whole number from 1, the best model, to {len(self.models)}, not {rank!r}")
        model = self.models[rank - 1]
        if model_format(format) == "cif":
            from hhmodel.formats.modelcif import cif_text

            return cif_text(model, self.problem, self.options, remarks(self.report))
        from hhmodel.formats.model import pdb_text

        return pdb_text(model, self.problem, remarks(self.report))

    def render(self, format: ModelFormat) -> Rendered:
        """All that is to be written, as text."""
        texts = tuple(self.text(format, rank) for rank in range(1, len(self.models) + 1))
        return Rendered(texts, self.report, self.search, self.consulted())

    def consulted(self) -> Consulted:
        """The template files that had a part in this result, as they are now."""
        read = (*self.problem.templates, *self.problem.passed_over)
        names = tuple(dict.fromkeys([*(each.hit.name for each in read), *(each.name for each in self.problem.skipped)]))
        files = tuple(dict.fromkeys(str(each.path.absolute()) for each in read))
        return Consulted(names, files, template_state(names, files, self.options))

    def save(self, output: str | os.PathLike) -> list[Path]:
        """Write the models and the report, as `-o` does, and return the models' files."""
        place = destination(Path(self.report["input"]), Path(output).expanduser())
        return save(self.render(place.format), place)
