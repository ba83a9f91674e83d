"""How kernels are compiled.

Arithmetic is strict. A kernel that another one calls exists in several copies, each optimised by itself, and which
one runs depends on what was compiled or loaded first. With fast math they would round differently, and one seed would
no longer give one model.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable)

_KERNEL: dict[str, Any] = {"cache": True, "nogil": True}
_INNER: dict[str, Any] = {"forceinline": True, "_nrt": False, "no_cfunc_wrapper": True}


def _compile(function: Function, fastmath: Any, options: dict[str, Any]) -> Function:
    return cast(Function, numba.njit(fastmath=fastmath, error_model="numpy", **options)(function))


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and let other threads run meanwhile."""
    return _compile(function, False, _KERNEL)


def inner(function: Function) -> Function:
    """A piece of a kernel's inner loop. It may neither make nor return an array.

    It is inlined and counts no references to the arrays that it reads, which would cost more than its arithmetic.
    """
    return _compile(function, False, _INNER)


def inner_sum(function: Function) -> Function:
    """An `inner` loop that may add in any order, and so be vectorised. Only for kernels that no kernel calls."""
    return _compile(function, {"nsz", "contract", "reassoc"}, _INNER)
