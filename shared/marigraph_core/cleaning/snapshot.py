"""The cleaner's state as plain numbers, lists and dictionaries, which JSON can hold. It is never a pickle."""

import dataclasses
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

State = TypeVar("State")


def to_plain(state: Any) -> Any:
    """Return a copy of a dataclass of numbers, arrays and other such dataclasses, in plain types."""
    if dataclasses.is_dataclass(state):
        return {part.name: to_plain(getattr(state, part.name)) for part in dataclasses.fields(state)}
    if isinstance(state, np.ndarray | np.generic):
        return state.tolist()
    return list(state) if isinstance(state, list) else state


def from_plain(kind: type[State], plain: dict[str, Any]) -> State:
    """Return the dataclass that `to_plain` was given.

    Raises:
        KeyError, TypeError, ValueError: A part is missing, or is of the wrong type or shape.
    """
    hints = get_type_hints(kind)
    parts = dataclasses.fields(kind)  # type: ignore[arg-type]
    return kind(**{part.name: _part(part, hints[part.name], plain[part.name]) for part in parts})


def _part(part: dataclasses.Field[Any], hint: Any, plain: Any) -> Any:
    if type(None) in get_args(hint):
        return None if plain is None else from_plain(get_args(hint)[0], plain)
    if dataclasses.is_dataclass(hint):
        return from_plain(hint, plain)  # type: ignore[arg-type]
    if hint in (int, float, bool):
        return hint(plain)
    if get_origin(hint) is list:
        return [float(value) for value in plain]
    # An array has the shape of its default, in which a length of zero stands for any length.
    shape = [length or -1 for length in part.default_factory().shape]  # type: ignore[operator]
    array = np.array(plain, float)
    return array if array.size == 0 and -1 in shape else array.reshape(shape)
