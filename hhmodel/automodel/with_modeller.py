"""What a script's model classes are where MODELLER is installed: its own, with the plug-in and our options."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from hhmodel.automodel import script
from hhmodel.backends.modeller.plugin import Plugin
from hhmodel.errors import InputError, printable
from hhmodel.options import make_options
from hhmodel.records import Problem


class ScriptPlugin(Plugin):
    """The plug-in, with its problem read from what the script gives."""

    def __init__(self, env: Any, *arguments: Any, **keywords: Any) -> None:
        options = make_options(**{"backend": "modeller"} | script.take_options(keywords))
        if options.backend != "modeller":
            raise InputError(
                f"backend={options.backend!r} needs our Environ and Selection in place of MODELLER's: "
                "import from hhmodel.automodel.native, or set HHMODEL_BACKEND"
            )
        super().__init__(env, *arguments, **keywords)
        self.hhmodel_options = options

    @classmethod
    def from_hhr(cls, env: Any, hhr: str | os.PathLike, **keywords: Any) -> Self:
        """Choose templates from a search, and write them and their alignment for MODELLER into <query>.hhmodel/."""
        problem = script.read_search(env, hhr, keywords)
        for note in problem.notes:
            print(f"hhmodel: {printable(note)}")
        return cls.from_problem(env, problem, **keywords)

    def hhmodel_request(self) -> Problem:
        if self.hhmodel_problem:
            return self.hhmodel_problem
        if isinstance(self.alnfile, str | os.PathLike):
            return script.read_alignment(self, Path(self.alnfile), self.hhmodel_options)
        with TemporaryDirectory(prefix="hhmodel-") as folder:  # from 10.0 it may be an Alignment
            self.alnfile.write(file=(path := f"{folder}/alignment.ali"), alignment_format="PIR")
            return script.read_alignment(self, Path(path), self.hhmodel_options)
