"""A saved forecaster: one NumPy archive of plain arrays, named `part/field`."""

import dataclasses
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

import numpy as np

from marigraph.forecast.hours import Array
from marigraph.forecast.migration import from_version_1
from marigraph_core.errors import InputError
from marigraph_core.files import whole_file

# The arrays mean nothing without the features and layers that they weigh, so a change to those needs a new version.
FORMAT = "marigraph-forecaster"
VERSION = 2
_LARGEST_BYTES = 500_000_000  # unpacked; a real one holds under 20 MB

Parts = dict[str, dict[str, Array]]
Part = TypeVar("Part")


def write(path: Path, parts: Mapping[str, Mapping[str, Any]]) -> None:
    """Save the parts, whole or not at all."""
    with whole_file(path) as scratch, scratch.open("wb") as file:
        np.savez(file, allow_pickle=False, format=FORMAT, version=VERSION, **flatten(parts))


def read(path: Path, prefixes: tuple[str, ...] = ("",)) -> Parts:
    """Return the saved parts in this version's form. Only the arrays whose names start with a prefix are read.

    Raises:
        InputError: If the file cannot be read, is no saved forecaster, or is of a later version.
    """
    try:
        arrays = read_arrays(path, ("format", "version", *prefixes))
        if arrays.pop("format").item() != FORMAT:
            raise damaged(path)
        version = int(arrays.pop("version"))
        if version == 1:
            arrays = from_version_1(arrays)
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror or error}): give a saved forecaster.") from error
    except (zipfile.BadZipFile, AttributeError, EOFError, LookupError, TypeError, ValueError) as error:
        raise damaged(path) from error
    if version > VERSION:
        raise InputError(f"{path} was saved by a later Marigraph (format {version}): upgrade, or fit again.")
    return nest(arrays)


def read_arrays(path: Path, prefixes: tuple[str, ...] = ("",)) -> dict[str, Array]:
    """Return an archive's arrays. Raise ValueError if it is too large, or holds a pickle."""
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > _LARGEST_BYTES:
            raise ValueError("too large")
    with np.load(path, allow_pickle=False) as archive:
        return {name: archive[name] for name in archive if name.startswith(prefixes)}


def damaged(path: Path) -> InputError:
    """Return the error for a file that is no whole forecaster."""
    return InputError(f"{path} is not a saved forecaster, or is damaged: fit again.")


def flatten(parts: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """Join the names of parts and of their fields."""
    return {f"{part}/{name}": value for part, values in parts.items() for name, value in values.items()}


def nest(arrays: Mapping[str, Array]) -> Parts:
    """Undo `flatten`."""
    parts: Parts = {}
    for key, array in arrays.items():
        part, _, name = key.partition("/")
        parts.setdefault(part, {})[name] = array
    return parts


def to_fields(instance: Any) -> dict[str, Any]:
    """Return the fields of a dataclass of arrays, numbers and more such dataclasses."""
    fields: dict[str, Any] = {}
    for field in dataclasses.fields(instance):
        value = getattr(instance, field.name)
        if dataclasses.is_dataclass(value):
            fields |= flatten({field.name: to_fields(value)})
        elif field.init:
            fields[field.name] = value
    return fields


def from_fields(kind: type[Part], arrays: Mapping[str, Array]) -> Part:
    """Undo `to_fields`."""
    values: dict[str, Any] = {}
    for name, part in nest(arrays).items():
        if "" not in part:
            values[name] = from_fields(get_type_hints(kind)[name], part)
        else:
            values[name] = part[""] if part[""].ndim else part[""].item()
    return kind(**values)
