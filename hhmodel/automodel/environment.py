"""Environ, log and the named settings of a MODELLER script, for the native builder."""

import copy as copying
from collections import defaultdict
from typing import Any

from hhmodel.automodel.unsupported import Names, Strict, refuse
from hhmodel.formats.rsr import Group

DEFAULT_RAND_SEED = -8123


class Values(defaultdict):
    """A number for each restraint group, as `physical.Values`."""

    def __init__(self, default: float = 1.0, **by_name: float) -> None:
        super().__init__(lambda: default, {getattr(physical, name): value for name, value in by_name.items()})


class Environ(Strict):
    _known_as = "env"

    def __init__(
        self, rand_seed: int = DEFAULT_RAND_SEED, restyp_lib_file: str | None = None, copy: "Environ | None" = None
    ) -> None:
        if restyp_lib_file:
            refuse("Environ(restyp_lib_file=...)")
        self.rand_seed = rand_seed
        self.io = Names("env.io", atom_files_directory=[], hetatm=False, water=False, **FIXED_IO)
        self.edat, self.libs = Names("env.edat"), Names("env.libs")
        self.schedule_scale: Values | None = None
        self.patch_default = True
        if copy:
            vars(self).update(vars(copy), io=copying.copy(copy.io))
            self.io.atom_files_directory = copying.copy(copy.io.atom_files_directory)

    def copy(self) -> "Environ":
        return Environ(copy=self)


FIXED_IO = {"hydrogen": False, "convert_modres": True}  # any other value is refused by make()


class Log(Strict):
    """0: the backend and warnings; 1: also the table of models; 2: also the templates."""

    _known_as = "log"
    detail = 1

    def none(self) -> None:
        self.detail = 0

    def minimal(self) -> None:
        self.detail = 1

    def verbose(self) -> None:
        self.detail = 2

    very_verbose = verbose

    def level(self, output: int = 1, notes: int = 0, warnings: int = 0, errors: int = 1, memory: int = 0) -> None:
        self.detail = 2 if notes else int(bool(output))


def _choices(module: str, names: str) -> Names:
    return Names(module, **{name: f"{module}.{name}" for name in names.split()})


log = Log()
refine = _choices("refine", "very_fast fast slow very_slow slow_large")
autosched = _choices("autosched", "slow normal fast very_fast fastest loop")
randomize = _choices("randomize", "xyz dihedrals")
assess = _choices("assess", "DOPE DOPEHR normalized_dope GA341")
physical: Any = Names("physical", Values=Values, values=Values, **Group.__members__)
