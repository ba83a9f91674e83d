"""The base of all errors that users can act on. It lives here because restraints/ imports nothing else of ours."""

import re

# ONNX Runtime, C++, the system, the loader of shared libraries and Python's threads each say it in their own way.
_NO_MEMORY = re.compile(
    r"failed to allocate|bad_alloc|cannot allocate memory|failed to map segment|can't start new thread", re.IGNORECASE
)


class HHModelError(Exception):
    """Anything that a front end shows as one line, without a traceback."""


class NetworkError(HHModelError, ValueError):
    """A folder of networks cannot be used."""


def is_out_of_memory(error: BaseException | None) -> bool:
    """Whether this error, or one that led to it, means that memory ran out."""
    if error is None:
        return False
    return isinstance(error, MemoryError) or bool(_NO_MEMORY.search(str(error))) or is_out_of_memory(error.__cause__)
