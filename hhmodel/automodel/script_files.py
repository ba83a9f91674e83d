"""The files that a script names: finding them, and writing them without losing what it read."""

import gzip
import io
import itertools
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

from hhmodel.automodel.unsupported import Names, Strict, say
from hhmodel.errors import InputError, OutputError, TemplateError
from hhmodel.files import write_atomically
from hhmodel.formats.text import read_text
from hhmodel.templates.library import Library

READ: set[Path] = set()  # the files that this script has read and had not written itself, resolved
WRITTEN: set[Path] = set()


class NoSuchFile(InputError, FileNotFoundError):
    """A file is absent. Scripts catch that as an IOError."""


def path_of(name: str | os.PathLike) -> Path:
    """A name with ~, $VARIABLE and ${VARIABLE} filled in."""
    return Path(os.path.expandvars(os.fspath(name))).expanduser()


def source(name: str | os.PathLike) -> Path:
    """A file to read: that of this name, or else its gzipped form."""
    path = path_of(name)
    for each in (path, Path(f"{path}.gz")):
        if each.exists():
            return _noted(each)
    raise NoSuchFile(f"{path}: no such file")


def template_folders(io: Any) -> tuple[Path, ...]:
    """env.io.atom_files_directory, a list or an old script's "a:b". As in MODELLER, a folder need not exist."""
    named = io.atom_files_directory
    if isinstance(named, str | os.PathLike):
        named = os.fspath(named).split(os.pathsep)
    folders = (path_of(folder).absolute() for folder in (*named, "."))
    return tuple(dict.fromkeys(folder for folder in folders if folder.is_dir()))


def library(io: Any, files: Sequence[Path] = ()) -> Library:
    """The coordinate files that a script can name. None is downloaded."""
    return Library(template_folders(io), home=Path.cwd(), files=files)


def atom_file(io: Any, *names: str | os.PathLike) -> Path:
    """The coordinate file that the first of these names or codes stands for."""
    paths = [path_of(name) for name in names]
    try:
        return _noted(paths[0] if paths[0].is_file() else library(io).find(*map(str, paths)))
    except TemplateError:
        folders = ", ".join(map(os.path.relpath, template_folders(io)))
        raise NoSuchFile(f"no coordinate file for {paths[0]} in {folders}; see env.io.atom_files_directory") from None


def _noted(path: Path) -> Path:
    if path.resolve() not in WRITTEN:
        READ.add(path.resolve())
    return path


def write(file: Any, content: str | bytes) -> None:
    """Write to an open file or to a name, gzipped if that ends in .gz. A file that the script read is kept aside."""
    if hasattr(file, "write"):
        file.write(content)
        return
    path = path_of(file)
    data = content.encode(errors="replace") if isinstance(content, str) else content
    if path.resolve() in READ and path.is_file():
        names = (Path(f"{path}.orig{count if count > 1 else ''}") for count in itertools.count(1))
        original = path.read_bytes()
        kept = next(name for name in names if not name.exists() or name.read_bytes() == original)
        write_atomically(kept, original)
        say(f"the script writes over its input {path}, which is kept as {kept}")
    write_atomically(path, gzip.compress(data, 1) if path.suffix == ".gz" else data)
    READ.discard(path.resolve())
    WRITTEN.add(path.resolve())


def is_among(name: str | os.PathLike, inputs: Iterable[Path]) -> bool:
    """Whether a file is one of these, under any of its names."""
    return os.path.isfile(name) and any(each.is_file() and each.samefile(name) for each in inputs)


def check_not_among(names: Iterable[str], inputs: list[Path]) -> None:
    """Refuse, before any work, a run whose models would take the place of its own inputs."""
    for name in names:
        if is_among(name, inputs):
            raise OutputError(f"{name}: the run would write over this input; rename the file, or set root_name")


class File(Strict):
    """`modfile.File`: a file that several calls read from, or write to, in turn."""

    _known_as = "modfile.File"

    def __init__(self, filename: str | os.PathLike, mode: str = "r") -> None:
        self.name = filename
        self.unread: list | None = None  # the entries that `Alignment.read_one` has not handed out yet
        self._text = io.StringIO()
        if "r" in mode:
            source(filename)
        elif "a" in mode and path_of(filename).exists():
            self._text.write(read_text(path_of(filename)))

    def write(self, text: str) -> None:
        """Add text. The file on disk is whole after every call, since scripts seldom close it."""
        self._text.write(text)
        write(self.name, self._text.getvalue())

    def close(self, *details: Any) -> None:
        """Nothing is held open."""

    def __enter__(self) -> Self:
        return self

    __exit__ = close

    def __fspath__(self) -> str:
        return os.fspath(self.name)


def default_name(root_name: str = "undf", file_id: str = "X", id1: int = 1, id2: int = 1, file_ext: str = "") -> str:
    """MODELLER's pattern of names, as in target.B99990001.pdb."""
    return f"{root_name}{file_id}{id1:04d}{id2:04d}{file_ext}"


modfile = Names(
    "modfile",
    File=File,
    default=default_name,
    delete=lambda file: path_of(file).unlink(missing_ok=True),
    inquire=lambda file: path_of(file).exists(),
)
