"""From an upload to a job's folder and its request, or to a quick refusal.

A folder holds input/NAME, and perhaps query/NAME and templates/*. A request is JSON: the names of the input and the
query, whether to search, and the options that the client chose.
"""

import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from hhmodel.data import EXAMPLE
from hhmodel.errors import InputError, TooLargeError
from hhmodel.formats.fasta import parse_fasta
from hhmodel.formats.pir import parse_pir
from hhmodel.formats.text import read_bytes, read_text
from hhmodel.inputs.hhsuite import parse_search_input
from hhmodel.inputs.kinds import kind_of
from hhmodel.inputs.sequences import read_sequences
from hhmodel.options import Options, make_options
from hhmodel.server.settings import MEGABYTE, Limits, Settings

SEARCH_FILE = "search.hhr"
_LONGEST_NAME = 200  # bytes


class Upload(NamedTuple):
    name: str
    content: BinaryIO


def receive(
    folder: Path,
    source: Upload,
    query: Upload | None,
    templates: Sequence[Upload],
    choices: dict[str, Any],
    search: bool,
    settings: Settings,
) -> dict[str, Any]:
    """Store and check an upload. Only text is parsed here: coordinates are left to a worker, which may crash."""
    limits = settings.limits
    _check_choices(choices, limits)
    if len(templates) > limits.template_files:
        raise TooLargeError(f"{len(templates)} template files are beyond the limit of {limits.template_files}")
    source_file = _store(source, folder / "input")
    query_file = _store(query, folder / "query") if query else None
    template_files = [_store(template, folder / "templates") for template in templates]
    _check_unpacked_size([source_file, *filter(None, [query_file]), *template_files], limits)

    text = read_text(source_file)
    search, residues = _inspect(text, source_file, search)
    check_residues(residues, limits.residues)
    if query_file:
        read_sequences(query_file)
    if search and not settings.options.db:
        raise InputError("this server has no database to search; send an .hhr from HHpred or HH-suite, or an alignment")
    if not templates and text.strip() == read_text(EXAMPLE / "query.hhr").strip():
        shutil.copytree(EXAMPLE / "templates", folder / "templates", copy_function=shutil.copyfile)
        (folder / "templates").chmod(0o700)  # an install may be read-only, and a job must not be
        query_file = query_file or _copy(EXAMPLE / "query.fasta", folder / "query")
    return {"input": source_file.name, "query": query_file and query_file.name, "search": search, "options": choices}


def derive(folder: Path, parent: Path, request: dict[str, Any], hits: str, settings: Settings) -> dict[str, Any]:
    """The parent job again with other hits, and without a second search."""
    choices = request["options"] | {"hits": hits, "select": None, "exclude": None}
    if not _check_choices(choices, settings.limits).hits:
        raise InputError("name at least one hit to rebuild from")
    for part in ("input", "query", "templates"):
        if (parent / part).is_dir():
            shutil.copytree(parent / part, folder / part)
    if not (request["search"] and (parent / SEARCH_FILE).is_file()):
        return request | {"options": choices}
    source = folder / "input" / request["input"]
    sequence = parse_search_input(read_text(source), source).sequence
    source.unlink()
    _copy(parent / SEARCH_FILE, folder / "input")
    (folder / "query").mkdir(exist_ok=True)
    (folder / "query" / "query.fasta").write_text(sequence)
    return {"input": SEARCH_FILE, "query": "query.fasta", "search": False, "options": choices}


def options_for(folder: Path, request: dict[str, Any], server: Options) -> Options:
    """The client's choices with the operator's folders. No path in it comes from the client."""
    own = (folder / "templates",) if (folder / "templates").is_dir() else ()
    return replace(
        make_options(**request["options"]),
        templates=own + server.templates,
        query=folder / "query" / request["query"] if request["query"] else None,
        networks=server.networks,
        confined=True,
        db=server.db if request["search"] else None,
        sequence_db=server.sequence_db if request["search"] else None,
    )


def check_residues(residues: int, limit: int) -> None:
    if residues > limit:
        raise TooLargeError(f"a query of {residues} residues is beyond this server's limit of {limit}")


def _check_choices(choices: dict[str, Any], limits: Limits) -> Options:
    options = make_options(**choices)
    if options.models > limits.models:
        raise TooLargeError(f"{options.models} models are beyond this server's limit of {limits.models}")
    return options


def _store(upload: Upload, folder: Path) -> Path:
    """Under the last part of its name, in letters, digits and ._-"""
    name = re.sub(r"[^\w.-]", "_", re.split(r"[/\\]", upload.name)[-1]).lstrip(".") or "input"
    if len(name.encode()) > _LONGEST_NAME:
        raise InputError(f"{name[:40]}...: a file's name has at most {_LONGEST_NAME} bytes")
    folder.mkdir(exist_ok=True)
    if (path := folder / name).exists():
        raise InputError(f"two templates are called {name}")
    with path.open("wb") as file:
        shutil.copyfileobj(upload.content, file)
    return path


def _copy(path: Path, folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    return Path(shutil.copyfile(path, folder / path.name))


def _check_unpacked_size(paths: list[Path], limits: Limits) -> None:
    left = limits.unpacked_mb * MEGABYTE
    for path in paths:
        try:
            left -= len(read_bytes(path, left))
        except TooLargeError:
            raise TooLargeError(f"unpacked, the upload is beyond the limit of {limits.unpacked_mb} MB") from None


def _inspect(text: str, path: Path, search: bool) -> tuple[bool, int]:
    """Whether the input is to be searched, and the least length that its query can have."""
    kind = kind_of(text, path)
    if kind == "result":
        return False, min(int(found[1]) for found in re.finditer(r"\nMatch_columns +(\d{1,9})", text))
    if kind == "pir":
        targets = [entry.row for entry in parse_pir(text, path) if not entry.is_structure]
        return False, min((sum(map(str.isupper, row)) for row in targets), default=0)
    if not search and kind == "fasta":
        records = parse_fasta(text, path)
        if len(records) > 1 and len({len(record.row) for record in records}) == 1:
            return False, min(len(record.sequence) for record in records)
    return True, len(parse_search_input(text, path).sequence)
