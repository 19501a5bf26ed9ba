"""Compiling plain loops with Numba on a host. The gauge interprets the same loops, and never imports this."""

import dataclasses
import hashlib
import inspect
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np


def run_compiled(loop: Callable[..., None], state: Any, *arrays: Any) -> None:
    """Do what `loop(state, *arrays)` does.

    `state` is a dataclass of floats, ints, lists of floats and other such dataclasses. The loop works on a
    numpy record with the same names, which is then copied back.
    """
    records = np.array([dataclasses.astuple(state)], _layout(state))
    _compile(loop)(records[0], *arrays)
    _copy_back(records[0], state)


@cache
def _compile(loop: Callable[..., None]) -> Callable[..., None]:
    package = sys.modules[loop.__module__].__package__
    modules = {sys.modules[name] for name in list(sys.modules) if name.startswith(f"{package}.")}
    for module in modules:
        for function in vars(module).values():
            if inspect.isfunction(function) and function.__module__ == module.__name__:
                numba.extending.register_jitable(no_cfunc_wrapper=True, error_model="numpy", _nrt=False)(function)
    # Numba's cache watches only the file of `entry`, but its key includes what `entry` closes over.
    sources = sorted([*Path(inspect.getfile(loop)).parent.rglob("*.py"), Path(__file__).with_name("quality.py")])
    edition = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()

    def entry(*arguments: Any) -> str:
        loop(*arguments)
        return edition

    compiled: Callable[..., None]
    try:
        compiled = numba.njit(cache=True)(entry)
    except RuntimeError:  # neither the install folder nor the user's cache folder can be written
        compiled = numba.njit(entry)
    return compiled


def _layout(value: Any) -> np.dtype[Any]:
    if dataclasses.is_dataclass(value):
        parts = [(part, getattr(value, part.name)) for part in dataclasses.fields(value)]
        kinds = [(part.name, part.type if part.type in (int, float) else _layout(held)) for part, held in parts]
        return np.dtype(kinds, align=True)
    return np.dtype((float, (len(value),)))


def _copy_back(record: Any, state: Any) -> None:
    for name in record.dtype.names:
        if record.dtype[name].names:
            _copy_back(record[name], getattr(state, name))
        else:
            setattr(state, name, record[name].tolist())
