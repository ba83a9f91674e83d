"""How kernels are compiled.

Arithmetic is strict. A kernel that another one calls exists in several copies, each optimised by itself, and which
one runs depends on what was compiled or loaded first. With fast math they would round differently, and one seed would
no longer give one model.
"""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numba
import numba.core.event

from hhmodel.restraints.kernel_cache import folder_for

Function = TypeVar("Function", bound=Callable)

_KERNEL: dict[str, Any] = {"cache": True, "nogil": True}
_INNER: dict[str, Any] = {"forceinline": True, "_nrt": False, "no_cfunc_wrapper": True}
_folder_for = cache(folder_for)


def _compile(function: Function, fastmath: Any, options: dict[str, Any]) -> Function:
    return cast(Function, numba.njit(fastmath=fastmath, error_model="numpy", **options)(function))


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and let other threads run meanwhile."""
    settings: Any = numba.config
    # Numba settles a function's folder as it wraps it. The setting is put back for the user's own functions.
    usual, settings.CACHE_DIR = settings.CACHE_DIR, _folder_for(function.__module__)
    try:
        return _compile(function, False, _KERNEL)
    finally:
        settings.CACHE_DIR = usual


def inner(function: Function) -> Function:
    """A piece of a kernel's inner loop. It may neither make nor return an array.

    It is inlined and counts no references to the arrays that it reads, which would cost more than its arithmetic.
    """
    return _compile(function, False, _INNER)


def inner_sum(function: Function) -> Function:
    """An `inner` loop that may add in any order, and so be vectorised. Only for kernels that no kernel calls."""
    return _compile(function, {"nsz", "contract", "reassoc"}, _INNER)


class _CompileNotice(numba.core.event.Listener):
    """Numba sends this event only for a kernel that is not in its cache."""

    @staticmethod
    @cache
    def _say_once() -> None:
        logging.getLogger("hhmodel").warning("Compiling for this machine. That happens once, and takes up to a minute.")

    def on_start(self, event: numba.core.event.Event) -> None:
        if event.data["dispatcher"].py_func.__module__.startswith("hhmodel."):
            self._say_once()

    def on_end(self, event: numba.core.event.Event) -> None:
        pass


numba.core.event.register("numba:compile", _CompileNotice())
