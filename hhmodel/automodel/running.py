"""Running a MODELLER script as it is: for its duration, `import modeller` gives ours."""

import os
import re
import runpy
import sys
import sysconfig
import traceback
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import hhmodel.restraints
from hhmodel.automodel import routes, script_files, unsupported
from hhmodel.automodel.environment import info, log
from hhmodel.automodel.modules import stand_ins
from hhmodel.errors import HHModelError, InputError

_PYTHON_2 = "this is Python 2, and hhmodel runs Python 3"
_OLD_SYNTAX = re.compile(
    r"""^\s*(.*:\s*)?(print|exec)\b\s*[^\s(=.]|except\b.*,\s*\w+\s*:|raise\s+\w+\s*,|<>|`|\b0\d+\b"""
)
_OLD_NAMES = {"xrange": "range", "raw_input": "input", "cmp": "sort(key=...)", "unicode": "str", "file": "open"}
_LIBRARIES = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]
_NOT_THE_SCRIPT = (
    "<",
    *(folder + os.sep for folder in (*_LIBRARIES, hhmodel.__path__[0], *hhmodel.restraints.__path__)),
)


class ScriptFailed(Exception):
    """The script's own code raised an error. The message is the traceback that Python would print."""


def run_script(path: Path, arguments: Sequence[str] = ()) -> dict[str, Any]:
    """Run it as `python path arguments` would, and return its variables. Our errors gain the line that caused them."""
    if not path.is_file():
        raise InputError(f"{path}: no such script")
    for state in (unsupported.SAID, script_files.READ, script_files.WRITTEN):
        state.clear()
    log.minimal()
    info.jobname, argv = path.stem, [str(path.absolute()), *arguments]
    try:
        with (
            chdir(Path.cwd()),
            _modeller_served(),
            _replaced(sys, argv=argv, path=[str(path.resolve().parent), *sys.path]),
        ):
            # Scripts for MODELLER's own interpreter may use these without an import.
            return runpy.run_path(argv[0], routes.public(sys.modules["modeller"]), "__main__")
    except Exception as error:
        raise _explained(error) from error


@contextmanager
def _replaced(module: ModuleType, **values: Any) -> Iterator[None]:
    usual = {name: vars(module)[name] for name in values if name in vars(module)}
    vars(module).update(values)
    try:
        yield
    finally:
        for name in values:
            delattr(module, name)
        vars(module).update(usual)


@contextmanager
def _modeller_served() -> Iterator[None]:
    if found := routes.installed_modeller():
        with _replaced(found[1], **routes.plugged_classes(found[1])):
            yield
        return
    ours = stand_ins()
    displaced = {name: sys.modules.pop(name) for name in list(sys.modules) if name.split(".")[0] == "modeller"}
    sys.modules.update(ours)
    try:
        yield
    finally:
        for name in ours:
            sys.modules.pop(name, None)
        sys.modules.update(displaced)


def _explained(error: Exception) -> Exception:
    """One line for what we refuse and for Python 2; Python's own traceback for the script's other mistakes."""
    if isinstance(error, SyntaxError):
        is_old = (
            isinstance(error, TabError) or "Missing parentheses" in error.msg or _OLD_SYNTAX.search(error.text or "")
        )
        cause = f"{_PYTHON_2}: {error.msg}" if is_old else error.msg
        return InputError(f"{os.path.relpath(error.filename or '?')}, line {error.lineno}: {cause}")
    frames = traceback.extract_tb(error.__traceback__)
    own = [k for k, frame in enumerate(frames) if not frame.filename.startswith(_NOT_THE_SCRIPT)]
    if not own:
        return error
    place = f"{os.path.relpath(frames[own[-1]].filename)}, line {frames[own[-1]].lineno}"
    if isinstance(error, HHModelError):
        return type(error)(f"{place}: {error}")
    if isinstance(error, ImportError) and (error.name or "").split(".")[0] == "modeller":
        return unsupported.UnsupportedError(
            f"{place}: {str(error).split(' (')[0]}: that is not supported without MODELLER"
        )
    if isinstance(error, NameError) and error.name in _OLD_NAMES:
        return InputError(f"{place}: {_PYTHON_2}: write {_OLD_NAMES[error.name]} for {error.name}")
    shown = traceback.format_list(frames[own[0] :]) + traceback.format_exception_only(error)
    return ScriptFailed("".join(["Traceback (most recent call last):\n", *shown]).rstrip())
