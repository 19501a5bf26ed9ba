"""Numba's compiler, for the few loops that visit every pixel, row or frequency."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def compiled(function: Function) -> Function:
    """Compile a function on first use. It releases the GIL, so that threads can share the cores."""
    return _compile(function)


def compiled_with_fast_sums(function: Function) -> Function:
    """Compile a function whose sums may be reordered, which lets its loops use vector instructions."""
    return _compile(function, fastmath={"reassoc", "contract"})


def _compile(function: Function, **options: Any) -> Function:
    try:
        return cast(Function, numba.njit(function, cache=True, nogil=True, error_model="numpy", **options))
    except RuntimeError:  # A service may have no folder in which it can cache compiled code.
        return cast(Function, numba.njit(function, nogil=True, error_model="numpy", **options))
