"""Errors that users can act on. Their message is one line: file, place, cause, remedy."""

from hhmodel.restraints.errors import HHModelError as HHModelError


class InputError(HHModelError, ValueError):
    """A file or an option is wrong, or beyond a stated limit."""


class TemplateError(HHModelError):
    """One template cannot be used. A search goes on without it."""


class MissingProgramError(HHModelError):
    """An outside program, database or optional package is absent."""
