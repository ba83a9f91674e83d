"""MODELLER's own model classes, made to optimise our restraints from our starting model."""

import importlib
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from hhmodel import __version__
from hhmodel.backends.modeller.rewrite import rewrite
from hhmodel.backends.modeller.start import start_text
from hhmodel.backends.modeller.topology import read_atoms
from hhmodel.errors import MissingProgramError, printable
from hhmodel.files import write_atomically
from hhmodel.formats.rsr import read_restraints
from hhmodel.guide import Guide, make_guide
from hhmodel.options import Options
from hhmodel.records import Problem
from hhmodel.templates.export import file_code, write_job

# Å on each coordinate. Our wells are about this wide and exert no pull beyond, so MODELLER's 4 Å would lose them.
DEVIATION, _MODELLER_DEVIATION = 0.5, 4.0


class ModellerAbsentError(MissingProgramError):
    """MODELLER is not there at all, as against there and broken."""


def load_modeller() -> tuple[ModuleType, ModuleType]:
    """`modeller` and `modeller.automodel`. Raises MissingProgramError with the reason if they cannot be had."""
    try:
        return importlib.import_module("modeller"), importlib.import_module("modeller.automodel")
    except Exception as error:  # its licence check raises an error of its own, and its C library an ImportError
        if isinstance(error, ModuleNotFoundError) and error.name in ("modeller", "modeller.automodel"):
            raise ModellerAbsentError(
                "MODELLER is not installed for this Python. Get it and a licence key (free for academic use) at "
                "https://salilab.org/modeller/; PyPI's `modeller` is another program. The native backend needs neither"
            ) from error
        raise MissingProgramError(f"MODELLER is installed, but does not start: {printable(str(error))}") from error


def named(module: ModuleType, name: str) -> Any:
    """Releases before 10.0 have only the lower-case names."""
    return getattr(module, name, None) or getattr(module, name.lower())


class Plugin:
    """Stands before one of MODELLER's classes. Its attributes are prefixed, since scripts add their own."""

    # MODELLER warns of a typo when an attribute is set that the class lacks.
    hhmodel_base: Any = None
    hhmodel_options = Options()
    hhmodel_generate_method: Any = None
    hhmodel_given_inifile = False
    hhmodel_problem: Problem | None = None  # set where the alignment was written from it, to keep its posteriors
    hhmodel_guide: Guide | None = None
    # MODELLER's
    alnfile: Any
    inifile: str
    csrfile: str
    create_restraints: bool
    deviation: float

    def __init__(self, env: Any, *arguments: Any, **keywords: Any) -> None:
        self.hhmodel_base.__init__(self, env, *arguments, **keywords)
        self.hhmodel_generate_method = getattr(self, "generate_method", None)
        self.hhmodel_given_inifile = bool(keywords.get("inifile") or getattr(self, "my_inifile", None))
        if self.deviation == _MODELLER_DEVIATION and not keywords.get("deviation"):
            self.deviation = DEVIATION

    @classmethod
    def from_problem(cls, env: Any, problem: Problem, **keywords: Any) -> Self:
        """A job on this problem, whose templates and alignment are written for MODELLER into <query>.hhmodel/."""
        code = file_code(problem.query.name)
        alnfile, knowns = write_job(problem, code)
        job = cls(env, alnfile=alnfile, knowns=knowns, sequence=code, **keywords)
        job.hhmodel_problem = problem
        return job

    def make(self, exit_stage: int = 0) -> None:
        """MODELLER's own, after a line that says who builds."""
        print(f"hhmodel {__version__}: the backend is MODELLER. HHMODEL_BACKEND=native chooses ours instead.")
        self.hhmodel_base.make(self, exit_stage)

    def homcsr(self, exit_stage: int) -> None:
        """MODELLER writes its initial model and its restraints; we change both files before it reads them back."""
        self.hhmodel_base.homcsr(self, exit_stage)
        moves = self._hhmodel_may_move()
        if exit_stage == 2 or not (moves or self.create_restraints):
            return
        problem = self.hhmodel_request()
        guide = self.hhmodel_guide or make_guide(problem, self.hhmodel_options)
        ini, csrfile = Path(self.inifile), Path(self.csrfile)
        atoms = read_atoms(ini, problem.query, problem.ligands)
        if self.create_restraints:
            new = rewrite(read_restraints(csrfile), atoms, guide.evidence, self.hhmodel_options)
            write_atomically(csrfile, new.content)
            print(f"hhmodel: replaced {new.replaced} of {new.found} template distance restraints in {csrfile}")
        if moves:
            # Unselected atoms stay where the .ini has them, and a script expects that to be on its template.
            selects = getattr(type(self), "select_atoms", None) != getattr(self.hhmodel_base, "select_atoms", None)
            write_atomically(ini, start_text(atoms, problem, guide, self.hhmodel_options.seed, selects))
            print(f"hhmodel: put our own model into {ini}, so that MODELLER starts inside the restraints' wells")

    def hhmodel_request(self) -> Problem:
        """The problem that this job was handed."""
        assert self.hhmodel_problem is not None
        return self.hhmodel_problem

    def _hhmodel_may_move(self) -> bool:
        """Not if the script has a start of its own."""
        return not self.hhmodel_given_inifile and getattr(self, "generate_method", None) == self.hhmodel_generate_method


@cache
def plug_into(base: type, plugin: type[Plugin] = Plugin) -> type:
    """The subclass of AutoModel, LoopModel or the like that uses our restraints."""
    if issubclass(base, plugin):
        return base
    return type(base.__name__, (plugin, base), {"__module__": "hhmodel.automodel", "hhmodel_base": base})
