"""The choices that every front end (command, Python, AutoModel, server) passes to the pipeline."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, fields
from numbers import Integral
from pathlib import Path
from typing import Any, Literal, get_args

from hhmodel.errors import InputError

Backend = Literal["native", "mtmg", "modeller"]
Selection = Literal["first", "best", "simple", "greedy"]
RestraintRule = Literal["gaussian", "mixture", "joint"]
ModelFormat = Literal["pdb", "cif"]

PATH_OPTIONS = ("templates", "template_files", "query", "networks", "db", "sequence_db", "partners")
MAX_MODELS = 1000
MAX_SEED = 2**31 - 1 - MAX_MODELS  # model n takes seed + n


@dataclass(frozen=True)
class Options:
    """Defaults are the most accurate choices."""

    templates: tuple[Path, ...] = ()  # folders of coordinate files; with none, they come from the wwPDB
    template_files: tuple[tuple[Path, str | None], ...] = ()  # structures that were named, each with a chain or None
    query: Path | None = None  # the full sequence
    target: str | None = None  # which entry of an alignment, or which result of an .hhr, to model
    backend: Backend = "native"
    select: Selection | None = None  # None: greedy, unless the user chose the templates
    restraints: RestraintRule = "joint"
    hits: tuple[int, ...] = ()
    exclude: tuple[str, ...] = ()
    models: int = 1
    seed: int = 0
    networks: Path | None = None  # a folder written by `hhmodel train`
    db: Path | None = None  # prefix of an HH-suite database of templates; the input is then searched against it
    sequence_db: Path | None = None  # prefix of a database such as UniRef30, for HHblits to make a profile first
    realign: bool = False  # improve the input's alignments with the built-in aligner
    range: tuple[str, ...] = ()  # model only these residues, as in 500-796 or B:1-120
    trim: bool = False  # leave out ends that no template covers
    like: str | None = None  # the hit, by name or number, whose conformation is to be built
    assembly: str | None = None  # auto, A4, A2B2 or 1abc:1; None: the chains as given
    ligands: tuple[str, ...] = ()  # ("auto",) or compounds' names
    complex: bool = False  # the input's records, or it and its partners, are the chains of one model
    partners: tuple[Path, ...] = ()  # the inputs after the first
    confined: bool = False  # the input is a stranger's, so no name in it may lead out of the template folders

    def __post_init__(self) -> None:
        _check_choice("backend", self.backend, get_args(Backend))
        _check_choice("restraints", self.restraints, get_args(RestraintRule))
        if self.select is not None:
            _check_choice("select", self.select, get_args(Selection))
        _check_range("models", self.models, 1, MAX_MODELS)
        _check_range("seed", self.seed, 0, MAX_SEED)
        if self.complex and self.range:
            raise InputError("--range numbers one sequence, and --complex has several; cut them before the search")
        if self.sequence_db and not self.db:
            raise InputError("--sequence-db only makes the profile: also give --db, the database of templates")


def make_options(**values: Any) -> Options:
    """Options from values as people give them: paths as text, lists as "1,3,7", and None for the default.

    Paths become absolute, so that they mean the same to a worker on another machine.
    """
    known = [field.name for field in fields(Options)]
    if unknown := sorted(set(values) - set(known)):
        raise InputError(f"there is no option {unknown[0]!r}; the options are {', '.join(known)}")
    given = {name: value for name, value in values.items() if value is not None}
    for name in {"query", "networks", "db", "sequence_db"} & set(given):
        given[name] = _absolute(given[name])
    for name in {"backend", "select", "restraints"} & set(given):
        given[name] = str(given[name]).strip().lower()
    for name in {"like", "assembly"} & set(given):
        given[name] = str(given[name]).strip()
    for name in {"models", "seed"} & set(given):
        given[name] = int(given[name]) if isinstance(given[name], Integral) else given[name]
    named = [_absolute(each) for each in _several(given.get("templates", ()))]
    given["templates"] = tuple(path for path in named if os.path.isdir(path))
    files = (_file_and_chain(path) for path in named if not os.path.isdir(path))
    given["template_files"] = tuple(dict.fromkeys([*given.get("template_files", ()), *files]))
    given["range"] = tuple(_words(given.get("range", ())))
    given["partners"] = tuple(_absolute(path) for path in _several(given.get("partners", ())))
    given["ligands"] = tuple(_words(given.get("ligands", ())))
    given["exclude"] = tuple(_words(given.get("exclude", ())))
    given["hits"] = tuple(dict.fromkeys(n for word in _words(given.get("hits", ())) for n in _hit_numbers(word)))
    options = Options(**given)
    if options.networks and not options.networks.is_dir():
        raise InputError(f"{options.networks}: no such folder")
    return options


def model_format(name: str) -> ModelFormat:
    """The format that people mean by a name such as PDB, cif or mmCIF."""
    known: dict[str, ModelFormat] = {"pdb": "pdb", "cif": "cif", "mmcif": "cif", "modelcif": "cif"}
    if (plain := str(name).strip().lower().removeprefix(".")) not in known:
        raise InputError(f"the format is pdb or cif, not {name!r}")
    return known[plain]


def _absolute(path: str | os.PathLike) -> Path:
    return Path(path).expanduser().absolute()


def _file_and_chain(path: Path) -> tuple[Path, str | None]:
    if os.path.isfile(path):
        return path, None
    file, _, chain = str(path).rpartition(":")
    if not (chain and os.path.isfile(file)):
        raise InputError(f"{path}: no such folder or file")
    return Path(file), chain


def _several(value: Any) -> list:
    return [value] if isinstance(value, str | os.PathLike | Integral) else list(value)


def _words(value: Any) -> list[str]:
    return [word for item in _several(value) for word in re.split(r"[\s,;]+", str(item)) if word]


def _hit_numbers(word: str) -> Iterable[int]:
    first, dash, last = word.partition("-")
    last = last if dash else first
    if not all(end.isdecimal() and len(end) <= 5 for end in (first, last)) or not 0 < int(first) <= int(last):
        raise InputError(f"--hits takes hit numbers, as in 1,3,7 or 1-5, not {word[:40]!r}; see `hhmodel hits`")
    return range(int(first), int(last) + 1)


def _check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"--{name} is one of {', '.join(choices)}, not {value!r}")


def _check_range(name: str, value: int, lowest: int, highest: int) -> None:
    if not isinstance(value, Integral) or not lowest <= value <= highest:
        raise InputError(f"--{name} is a whole number from {lowest} to {highest}, not {value!r}")
