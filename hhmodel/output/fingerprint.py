"""What went into a model, so that a batch can tell whether it is out of date."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from hhmodel import __version__
from hhmodel.formats.text import query_beside
from hhmodel.options import Options
from hhmodel.search.files import coordinate_files
from hhmodel.templates.library import Library


@dataclass(frozen=True)
class Consulted:
    """The templates that a run asked for. No other can have had any part in its result."""

    names: tuple[str, ...] = ()  # of the hits that it tried, with or without success
    files: tuple[str, ...] = ()  # that it read
    state: str = ""  # see `template_state`


def input_files(source: Path, options: Options) -> list[Path]:
    """The files that a run reads before it knows its templates."""
    networks = sorted(options.networks.iterdir()) if options.networks else []
    partners = [each for path in options.partners for each in (path, query_beside(path))]
    named = [*partners, *(path for path, _ in options.template_files), *networks]
    return [path for path in (source, options.query or query_beside(source), *named) if path and path.is_file()]


def fingerprint(source: Path, options: Options, request: str = "") -> str:
    """Changes with the release, the options, the content of the input and its query, or a database."""
    databases = [_stamp(f"{prefix}_cs219.ffindex") for prefix in (options.db, options.sequence_db) if prefix]
    contents = [file_digest(path) for path in input_files(source, options)]
    return digest(repr((__version__, options, request, databases, contents)).encode())


def searched_folders(options: Options) -> str:
    """Changes with any coordinate file in the template folders, all of which a built-in search looks at."""
    return "" if options.db else digest(repr([coordinate_files(folder) for folder in options.templates]).encode())


def template_state(names: tuple[str, ...], files: tuple[str, ...], options: Options) -> str:
    """Changes when one of these files does, or when a name leads to a new file or a changed one."""
    library = Library([path for path in options.templates if path.is_dir()], download=False)
    return digest(repr([_stamp(path) for path in (*map(library.find_local, names), *files)]).encode())


def _stamp(path: str | Path | None) -> tuple[str, int, int] | None:
    if not (path and os.path.isfile(path)):
        return None
    status = os.stat(path)
    return os.path.basename(path), status.st_size, status.st_mtime_ns


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
