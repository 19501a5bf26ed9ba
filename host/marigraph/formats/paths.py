"""The files that a user names: one by one, by their folder, or by a pattern."""

import os
import re
from collections.abc import Iterable
from fnmatch import fnmatch
from pathlib import Path

from marigraph_core.errors import InputError

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def list_files(paths: Paths) -> list[Path]:
    """Return the files, with each folder or pattern such as `dover/*.txt` replaced by its files in order of name.

    Hidden files and the folders inside a folder are left out.

    Raises:
        InputError: If a folder or a pattern gives no file.
    """
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    return [file for path in given for file in _files_of(Path(path))]


def _files_of(path: Path) -> list[Path]:
    try:
        if path.is_dir():
            found = list(path.iterdir())
        elif re.search(r"[*?[]", path.name) and not path.exists():
            found = [each for each in path.parent.iterdir() if fnmatch(each.name, path.name)]
        else:
            return [path]
        files = sorted(each for each in found if each.is_file() and not each.name.startswith("."))
    except OSError as error:
        raise unreadable(path, error) from error
    if not files:
        raise InputError(f"There is no file in {path}: check the name.")
    return files


def unreadable(path: Path, error: OSError) -> InputError:
    """Return the error for a file or a folder that the system will not open."""
    return InputError(f"Cannot read {path} ({error.strerror}): check its name and permissions.")
