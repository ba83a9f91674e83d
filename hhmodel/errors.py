"""Errors that users can act on. Their message is one line: file, place, cause, remedy."""

import os

from hhmodel.restraints.errors import HHModelError as HHModelError
from hhmodel.restraints.errors import is_out_of_memory


class InputError(HHModelError, ValueError):
    """A file or an option is wrong."""


class TooLargeError(InputError):
    """An input is beyond a stated limit of size."""


class TemplateError(HHModelError):
    """One template cannot be used. A search goes on without it."""


class MissingProgramError(HHModelError):
    """An outside program, database or optional package is absent."""


class OutputError(HHModelError):
    """A result cannot be written."""


def one_line(error: BaseException) -> str:
    """What to tell a user about an error. One that was not foreseen is named as our fault."""
    if isinstance(error, HHModelError):
        text = str(error)
    elif is_out_of_memory(error):
        text = "out of memory; use fewer templates or --jobs, model a part with --range, or give the run more"
    elif isinstance(error, OSError) and error.strerror:
        text = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    else:
        text = f"internal error, please report it with the input: {type(error).__name__}: {error}"
    return printable(text)


def debugging() -> bool:
    """Whether the user has asked for tracebacks."""
    return bool(os.environ.get("HHMODEL_DEBUG"))


def printable(text: str) -> str:
    """Names come from users' files: keep their line breaks and escape sequences away from terminals and headers."""
    return "".join(character if character.isprintable() else " " for character in text)
