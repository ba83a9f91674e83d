"""How kernels are compiled.

Arithmetic is strict. A kernel that another one calls exists in several copies, each optimised by itself, and which
one runs depends on what was compiled or loaded first. With fast math they would round differently, and one seed would
no longer give one model.
"""

import logging
from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeVar, cast

import numba
import numba.core.event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from hhmodel.restraints.kernel_cache import folder_for

Function = TypeVar("Function", bound=Callable)

_KERNEL: dict[str, Any] = {"nogil": True}
_INNER: dict[str, Any] = {"forceinline": True, "_nrt": False, "no_cfunc_wrapper": True}
_folder_for = cache(folder_for)


def _compile(function: Function, fastmath: Any, options: dict[str, Any]) -> Function:
    return cast(Function, numba.njit(fastmath=fastmath, error_model="numpy", **options)(function))


class _Cache(FunctionCache):
    """Before it loads anything, Numba readies its whole compiler, and imports SciPy for it. That takes longer than
    building a model. Code that is already compiled needs only the runtime; for any other, the compiler readies itself.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh = partial(rtsys.initialize, target_context)  # under Numba's lock for compiling
        try:
            return super().load_overload(sig, target_context)
        finally:
            del target_context.refresh


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and let other threads run meanwhile."""
    settings: Any = numba.config
    # Numba settles a function's folder as it wraps it. The setting is put back for the user's own functions.
    usual, settings.CACHE_DIR = settings.CACHE_DIR, _folder_for(function.__module__)
    try:
        compiled: Any = _compile(function, False, _KERNEL)
        compiled._cache = _Cache(function)
        return compiled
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
