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

    env: Any  # MODELLER's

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
        """The problem of `from_hhr`, or else that of the script's alignment."""
        if self.hhmodel_problem:
            return self.hhmodel_problem
        with TemporaryDirectory(prefix="hhmodel-") as folder:
            if isinstance(self.alnfile, str | os.PathLike):
                path = Path(self.alnfile)
            else:  # from 10.0 it may be an Alignment
                self.alnfile.write(file=str(path := Path(folder, "alignment.ali")), alignment_format="PIR")
            return script.read_entries(self, script.read_file(self.env, path), self.hhmodel_options, path)
