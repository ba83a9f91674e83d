"""What an `automodel` script asks for, in our terms. Both routes, MODELLER's and ours, read it here."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import numpy as np

from hhmodel import pipeline
from hhmodel.automodel.script_files import library, template_folders
from hhmodel.chemistry import residue_types
from hhmodel.errors import InputError
from hhmodel.formats.pir import Entry
from hhmodel.formats.structure import read_structure
from hhmodel.inputs import alignment, read_candidates
from hhmodel.options import Backend, Options, make_options
from hhmodel.records import Problem, Query

_BUILD_OPTIONS = {"backend", "restraints", "networks", "select", "seed"}
_SEARCH_OPTIONS = {"templates", "query", "target", "hits", "exclude"}


def take_options(keywords: dict[str, Any]) -> dict[str, Any]:
    """Remove from a constructor's keywords those that are options of `hhmodel build`, and return them."""
    return {name: keywords.pop(name) for name in _BUILD_OPTIONS & set(keywords)}


def read_file(env: Any, path: Path) -> list[Entry]:
    """The entries of an alignment file."""
    return alignment.read_entries(path, library(env.io))


def read_entries(job: Any, entries: Sequence[Entry], options: Options, path: Path) -> Problem:
    """The target and the knowns of an AutoModel. `path` stands for the entries in messages."""
    io, options = job.env.io, replace(options, templates=template_folders(job.env.io), target=job.sequence)
    entries = [replace(each, file=os.path.expandvars(each.file)) for each in entries]
    switches = bool(io.hetatm), bool(io.water)
    candidates = alignment.candidates_from_entries(entries, path, options, library(io), job.knowns, *switches)
    return pipeline.choose(candidates, options)


def read_start(path: Path, query: Query) -> np.ndarray:
    """(L, 14, 3) coordinates of an inifile, which has the query's residues."""
    found = read_structure(path).polymer
    if len(found.sequence) != len(query.sequence):
        raise InputError(f"{path}: has {len(found.sequence)} amino acids, but {query.name} has {len(query.sequence)}")
    for i in np.flatnonzero(residue_types(found.sequence) != residue_types(query.sequence))[:1]:
        raise InputError(f"{path}: amino acid {i + 1} is {found.sequence[i]}, but {query.name} has {query.sequence[i]}")
    return found.xyz.astype(np.float64)


def read_search(env: Any, hhr: str | os.PathLike, keywords: dict[str, Any]) -> Problem:
    """The templates chosen for `from_hhr`. Options that only reading needs are removed from its keywords."""
    reading = {name: keywords.pop(name) for name in _SEARCH_OPTIONS & set(keywords)}
    if given := {"alnfile", "knowns", "sequence"} & set(keywords):
        raise InputError(f"from_hhr takes no {given.pop()}: the search supplies it; choose with hits= or exclude=")
    options = make_options(**{"templates": template_folders(env.io)} | reading | take_options(dict(keywords)))
    candidates = read_candidates(Path(hhr).expanduser(), options)
    return pipeline.choose(candidates, options)


def backend_override() -> str | None:
    """The backend that the environment names."""
    backend = os.environ.get("HHMODEL_BACKEND", "").strip().lower()
    if backend and backend not in get_args(Backend):
        raise InputError(f"HHMODEL_BACKEND is one of {', '.join(get_args(Backend))}, not {backend!r}")
    return backend or None
