"""Environ, log and the named settings of a MODELLER script, for the native builder."""

import copy as copying
import os
import re
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from hhmodel import __version__
from hhmodel.automodel import trees
from hhmodel.automodel.unsupported import Inert, Names, Strict, accept, no_effect, refuse
from hhmodel.formats.rsr import Group

DEFAULT_RAND_SEED = -8123
_SWITCHED_OFF = "dynamic_lennard dynamic_coulomb dynamic_modeller dynamic_access covalent_cys"


class Values(defaultdict):
    """A number for each restraint group, as `physical.Values`."""

    def __init__(self, default: float = 1.0, **by_name: float) -> None:
        super().__init__(lambda: default, {getattr(physical, name): value for name, value in by_name.items()})


class EnergyData(Inert):
    """`env.edat`: how MODELLER computes non-bonded terms. The builder has its own."""

    def __init__(self, copy: Any = None, **settings: Any) -> None:
        usual = dict.fromkeys(_SWITCHED_OFF.split(), False) | {"dynamic_sphere": True, "nonbonded_sel_atoms": 1}
        super().__init__("env.edat", **usual, contact_shell=4.0, update_dynamic=0.39, radii_factor=0.82)
        for name, value in settings.items():
            setattr(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "density" and value is not None:
            refuse("env.edat.density")
        super().__setattr__(name, value)


class IOData(Names):
    """`env.io`: where coordinate files are, and which of their atoms are read."""

    def __init__(self, copy: Any = None, **settings: Any) -> None:
        always = {"convert_modres": True, "hybrid36": True, "two_char_chain": True}
        super().__init__("env.io", atom_files_directory=[], hetatm=False, water=False, hydrogen=False, **always)
        vars(self).update({name: copying.copy(value) for name, value in vars(copy or self).items()})
        for name, value in settings.items():
            setattr(self, name, value)


class _Library(Strict):
    """`env.libs.topology` or `.parameters`. The builder's own stand for MODELLER's standard ones, with heavy atoms."""

    def __init__(self, known_as: str, standard: str) -> None:
        self._known_as, self._standard = known_as, standard

    def read(self, file: str | os.PathLike) -> None:
        """Accept the standard library, and refuse any other."""
        if not re.fullmatch(self._standard, os.path.basename(file)):
            refuse(f"{self._known_as}.read({os.fspath(file)!r})")

    append = read

    def clear(self) -> None:
        """The builder's own stay."""


class Environ(Strict):
    """The settings that a script's other objects start from."""

    _known_as = "env"

    def __init__(
        self, rand_seed: int = DEFAULT_RAND_SEED, restyp_lib_file: str | None = None, copy: "Environ | None" = None
    ) -> None:
        if restyp_lib_file and not re.fullmatch(r"\$[({]LIB[)}]/restyp\.lib", restyp_lib_file):
            refuse("Environ(restyp_lib_file=...)")
        self.rand_seed, self.io, self.edat = rand_seed, IOData(), EnergyData()
        topology = _Library("env.libs.topology", r"top(_heav)?\.lib")
        self.libs = Names("env.libs", topology=topology, parameters=_Library("env.libs.parameters", r"par\.lib"))
        self.schedule_scale: Values | None = None
        self.patch_default = True
        if copy:
            vars(self).update(vars(copy), io=IOData(copy.io))

    def copy(self) -> "Environ":
        """An Environ whose settings can be changed without changing this one's."""
        return Environ(copy=self)

    def dendrogram(self, matrix_file: str | os.PathLike, cluster_cut: float = -1.0) -> None:
        """Print the tree of the distances that `Alignment.id_table` wrote."""
        print(trees.tree_text(*trees.read_matrix(matrix_file), cluster_cut))

    def system(self, command: str) -> int:
        """Run the script's shell command, and return its exit status."""
        sys.stdout.flush()
        return subprocess.run(command, shell=True).returncode


class Log(Strict):
    """0: the backend and warnings; 1: also tables and scores; 2: also the templates."""

    _known_as = "log"
    detail = 1

    def none(self) -> None:
        """Print only what must be said."""
        self.detail = 0

    def minimal(self) -> None:
        """Also print results."""
        self.detail = 1

    def verbose(self) -> None:
        """Also print what they were made from."""
        self.detail = 2

    very_verbose = verbose

    def level(self, output: int = 1, notes: int = 0, warnings: int = 0, errors: int = 1, memory: int = 0) -> None:
        """Choose by MODELLER's switches."""
        self.detail = 2 if notes else int(bool(output))

    def write(self, text: str) -> None:
        """Print the script's own text."""
        sys.stdout.write(text)

    def flush(self) -> None:
        """As a file does."""
        sys.stdout.flush()

    def result(self, text: str) -> None:
        """Print a table or a score, unless the script asked for silence."""
        if self.detail:
            print(text)


def several(value: Any) -> list:
    """MODELLER takes one item, several or None."""
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value] * (value is not None)


def harmless_class(name: str, keywords: str = "") -> type:
    """A class that scripts make and pass on, and that changes nothing here."""

    def __init__(self: Any, *arguments: Any, **given: Any) -> None:
        accept(name, given, keywords)
        no_effect(name)

    return type(name.rpartition(".")[2], (Strict,), {"__init__": __init__, "_known_as": name})


def _choices(module: str, names: str) -> Names:
    return Names(module, **{name: f"{module}.{name}" for name in names.split()})


log = Log()
refine = _choices("refine", "very_fast fast slow very_slow slow_large")
randomize = _choices("randomize", "xyz dihedrals")
generate = _choices("generate", "transfer_xyz generate_xyz read_xyz")
physical: Any = Names("physical", Values=Values, values=Values, **Group.__members__)
# Scripts compare version_info to learn which names they may use, and those of release 10 are served.
info = Names(
    "info",
    version=f"hhmodel {__version__}",
    version_info=(10, 0),
    jobname="(stdin)",
    time_mark=lambda: log.result(f"CPU time so far [seconds]: {time.process_time():.2f}"),
)
