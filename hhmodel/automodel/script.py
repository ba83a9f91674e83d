"""What an `automodel` script asks for, in our terms. Both routes, MODELLER's and ours, read it here."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from hhmodel import pipeline
from hhmodel.errors import InputError
from hhmodel.inputs import read_candidates
from hhmodel.inputs.alignment import candidates_from_alignment
from hhmodel.options import Backend, Options, make_options
from hhmodel.records import Problem

_BUILD_OPTIONS = {"backend", "restraints", "networks", "select", "seed"}
_SEARCH_OPTIONS = {"templates", "query", "target", "hits", "exclude"}


def take_options(keywords: dict[str, Any]) -> dict[str, Any]:
    """Remove from a constructor's keywords those that are options of `hhmodel build`, and return them."""
    return {name: keywords.pop(name) for name in _BUILD_OPTIONS & set(keywords)}


def template_folders(env: Any) -> tuple[Path, ...]:
    """env.io.atom_files_directory, a list or an old script's "a:b". As in MODELLER, a folder need not exist."""
    named = env.io.atom_files_directory
    if isinstance(named, str | os.PathLike):
        named = os.fspath(named).split(os.pathsep)
    folders = (Path(os.path.expandvars(folder)).expanduser().absolute() for folder in (*named, "."))
    return tuple(dict.fromkeys(folder for folder in folders if folder.is_dir()))


def read_alignment(job: Any, path: Path, options: Options) -> Problem:
    """The target and the knowns of an AutoModel."""
    io = job.env.io
    options = replace(options, templates=template_folders(job.env), target=job.sequence)
    candidates = candidates_from_alignment(path, options, job.knowns, bool(io.hetatm), bool(io.water))
    return pipeline.choose(candidates, options)


def read_search(env: Any, hhr: str | os.PathLike, keywords: dict[str, Any]) -> Problem:
    """The templates chosen for `from_hhr`. Options that only reading needs are removed from its keywords."""
    reading = {name: keywords.pop(name) for name in _SEARCH_OPTIONS & set(keywords)}
    if given := {"alnfile", "knowns", "sequence"} & set(keywords):
        raise InputError(f"from_hhr takes no {given.pop()}: the search supplies it; choose with hits= or exclude=")
    options = make_options(**{"templates": template_folders(env)} | reading | take_options(dict(keywords)))
    candidates = read_candidates(Path(hhr).expanduser(), options)
    return pipeline.choose(candidates, options)


def backend_override() -> str | None:
    """The backend that the environment names."""
    backend = os.environ.get("HHMODEL_BACKEND", "").strip().lower()
    if backend and backend not in get_args(Backend):
        raise InputError(f"HHMODEL_BACKEND is one of {', '.join(get_args(Backend))}, not {backend!r}")
    return backend or None
