"""A saved forecaster: one NumPy archive of plain arrays, named `part/field`."""

import dataclasses
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from marigraph.forecast.record import Array
from marigraph_core.errors import InputError
from marigraph_core.files import whole_file

# The arrays mean nothing without the features and layers that they weigh: a change to those needs a new version.
FORMAT, VERSION = "marigraph-forecaster", 1
LARGEST = 500_000_000  # bytes unpacked; a real one holds under 20 MB

Parts = dict[str, dict[str, Array]]
Part = TypeVar("Part")


def write(path: Path, parts: Mapping[str, Mapping[str, Any]]) -> None:
    with whole_file(path) as scratch, scratch.open("wb") as file:
        np.savez(file, allow_pickle=False, format=FORMAT, version=VERSION, **flat(parts))


def read(path: Path) -> Parts:
    try:
        arrays = unpacked(path)
        if arrays.pop("format").item() != FORMAT:
            raise damaged(path)
        version = int(arrays.pop("version"))
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror or error}): give a saved forecaster.") from error
    except (zipfile.BadZipFile, AttributeError, EOFError, KeyError, TypeError, ValueError) as error:
        raise damaged(path) from error
    if version > VERSION:
        raise InputError(f"{path} was saved by a later Marigraph (format {version}): upgrade, or fit again.")
    return nested(arrays)


def unpacked(path: Path) -> dict[str, Array]:
    """Every array of an archive. One that is too large, or holds a pickle, is a ValueError."""
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > LARGEST:
            raise ValueError("too large")
    with np.load(path, allow_pickle=False) as archive:
        return dict(archive)


def flat(parts: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    return {f"{part}/{name}": value for part, values in parts.items() for name, value in values.items()}


def nested(arrays: Mapping[str, Array]) -> Parts:
    parts: Parts = {}
    for key, array in arrays.items():
        part, _, name = key.partition("/")
        parts.setdefault(part, {})[name] = array
    return parts


def damaged(path: Path) -> InputError:
    return InputError(f"{path} is not a saved forecaster, or is damaged: fit again.")


def fields(part: Any) -> dict[str, Any]:
    return {field.name: getattr(part, field.name) for field in dataclasses.fields(part) if field.init}


def plain(arrays: Mapping[str, Array]) -> dict[str, Any]:
    return {name: array if array.ndim else array.item() for name, array in arrays.items()}


def build(kind: type[Part], arrays: Mapping[str, Array]) -> Part:
    """The dataclass whose `fields` were saved."""
    return kind(**plain(arrays))
