"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable)

# Absent atoms are NaN, so the flags that assume finite numbers stay off.
_OPTIONS: dict[str, Any] = {"fastmath": {"nsz", "arcp", "contract", "afn", "reassoc"}, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and let other threads run meanwhile."""
    return cast(Function, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))


def inner(function: Function) -> Function:
    """A piece of a kernel's inner loop. It may neither make nor return an array.

    It is inlined and counts no references to the arrays that it reads, which would cost more than its arithmetic.
    """
    options: dict[str, Any] = _OPTIONS | {"_nrt": False, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(forceinline=True, **options)(function))
