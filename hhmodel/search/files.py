"""The coordinate files of a folder, and how a saved search says which of them a hit is from."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from hhmodel.errors import InputError, TooLargeError
from hhmodel.formats.ids import split_name
from hhmodel.formats.text import stem
from hhmodel.options import Options
from hhmodel.templates.library import is_structure_name

MAX_FILES = 5_000_000  # of any kind, in a folder and below it; the wwPDB's whole archive has about 3 million
_DESCRIPTION = re.compile(r"file=(\S+) chain=(\S*)")


def coordinate_files(folder: Path) -> dict[str, tuple[int, int]]:
    """The size and time of change of each coordinate file in and below the folder, by its path from there.

    Hidden files and folders are left out.
    """
    found, waiting, visited, seen = {}, [""], {os.path.realpath(folder)}, 0
    while waiting:
        below = waiting.pop()
        try:
            entries = sorted(os.scandir(folder / below), key=lambda entry: entry.name)
        except OSError as error:
            if not below:
                raise InputError(f"{folder}: cannot be listed ({error.strerror})") from None
            continue
        if (seen := seen + len(entries)) > MAX_FILES:
            raise TooLargeError(f"{folder}: holds more than the limit of {MAX_FILES} files; name a folder inside it")
        for entry in (entry for entry in entries if not entry.name.startswith(".")):
            with suppress(OSError):  # a link that leads nowhere
                if entry.is_file() and is_structure_name(entry.name):
                    found[below + entry.name] = entry.stat().st_size, entry.stat().st_mtime_ns
                elif entry.is_dir() and (real := os.path.realpath(entry)) not in visited:
                    visited.add(real)
                    waiting.append(f"{below}{entry.name}/")
    return found


def hit_name(path: Path, chain_id: str) -> str:
    """1ABC_A for a wwPDB entry's file, as in any search; otherwise the file's stem and the chain."""
    entry, own_chain = split_name(name := stem(path))
    if entry and not own_chain:
        name = entry.upper()
    name = name if own_chain == chain_id or not chain_id else f"{name}_{chain_id}"
    return re.sub(r"[^\w.+-]", "_", name, flags=re.ASCII)


def describe(path: Path, chain_id: str, options: Options) -> str:
    """A hit's description, which `described_source` reads: its chain, and as little of its path as finds the file."""
    tails = (Path(*path.parts[-count:]) for count in range(1, len(path.parts)))
    tail = next((tail for tail in tails if next(_meant(tail, options), None) == path), Path(path.name))
    return f"file={quote(os.fsencode(tail.as_posix()))} chain={quote(chain_id)}"


def described_source(description: str, options: Options) -> tuple[Path, str] | None:
    """The file and chain of a hit from hhmodel's own search, if the file is among the templates."""
    if not (found := _DESCRIPTION.fullmatch(description)):
        return None
    file, chain_id = (os.fsdecode(unquote_to_bytes(part)) for part in found.groups())
    path = next(_meant(Path(file), options), None)
    return (path, chain_id) if path else None


def _meant(tail: Path, options: Options) -> Iterator[Path]:
    """The named files, and then the files in the folders, whose paths end like this. None lies anywhere else."""
    if tail.anchor or not tail.parts or ".." in tail.parts:
        return
    yield from (path for path, _ in options.template_files if path.parts[-len(tail.parts) :] == tail.parts)
    for shared in range(len(tail.parts)):
        for folder in options.templates:
            path = folder.joinpath(*tail.parts[shared:])
            if folder.parts[len(folder.parts) - shared :] == tail.parts[:shared] and os.path.isfile(path):
                yield path
