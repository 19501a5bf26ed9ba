"""The names of classes, as people type them."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from marigraph.text import listed, quoted
from marigraph.wetlands.bands import plain
from marigraph_core.errors import InputError

MOST_CLASSES = 100
# In order of preference.
CLASS_COLUMNS = "class classname landcover label cover category classid classcode classvalue lc".split()
WETLAND = r"^(?!no[nt]?\b|non).*(mangrove|wetland|marsh|swamp)"


def find_column(path: Path, columns: Sequence[str], given: str | None, usual: Sequence[str]) -> int | None:
    names = [plain(column) for column in columns]
    found = next((name for name in ([plain(given)] if given else usual) if name in names), None)
    if found is None and given:
        raise InputError(f"{path} has no column {quoted(given)}: choose {choices(columns)}.")
    if found is not None and names.count(found) > 1:
        raise InputError(f"{path} has two columns named {quoted(columns[names.index(found)])}: remove one.")
    return None if found is None else names.index(found)


def class_column(path: Path, columns: Sequence[str], given: str | None) -> int:
    if not columns:
        raise InputError(f"{path} has no attributes: add a column named class.")
    if (found := find_column(path, columns, given, CLASS_COLUMNS)) is None:
        raise InputError(f"{path} has no column named class: give --class-column, as {choices(columns)}.")
    return found


def choices(names: Sequence[str]) -> str:
    return listed([quoted(name) for name in names[:20] if name], "or")


def tidy(label: Any) -> str:
    """A label as text, and empty if there is none. The number 1.0 is the class 1."""
    text = " ".join(unicodedata.normalize("NFKC", "" if label is None or label != label else str(label)).split())
    text = "".join(filter(str.isprintable, text)).rstrip(".,; ")
    return str(int(match[1])) if (match := re.fullmatch(r"([-+]?\d{1,18})([.,]0+)?", text)) else text


def count_classes(path: Path, labels: Iterable[Any], names: Mapping[str, str]) -> tuple[list[str], NDArray[np.int64]]:
    """The classes, and each label's place among them (-1 if it is empty). Letter case makes no difference."""
    texts, which = np.unique(np.array([tidy(label) for label in labels], object), return_inverse=True)
    renamed = {tidy(old).casefold(): tidy(new) for old, new in names.items()}
    if unknown := set(renamed) - {text.casefold() for text in texts}:
        raise InputError(f"{path} has no class {quoted(min(unknown))} to name: choose {choices(list(texts))}.")
    classes: dict[str, str] = {}
    for text in sorted({*texts} - {""}, key=lambda text: (len(text) if text.isdigit() else 99, text.casefold(), text)):
        name = renamed.get(text.casefold()) or text
        classes.setdefault(name.casefold(), name)
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise InputError(
            f"{path} has {len(classes):,} class{'es' * (len(classes) != 1)}, and a forest takes 2 to {MOST_CLASSES}: "
            "label other cover too, such as water, or check --class-column."
        )
    order = list(classes)
    places = [order.index((renamed.get(text.casefold()) or text).casefold()) if text else -1 for text in texts]
    return list(classes.values()), np.array(places)[which]


def wetland_classes(classes: Sequence[str], given: Sequence[str]) -> list[str]:
    """Those that were named, or else those whose names say so."""
    if not given:
        return [name for name in classes if re.search(WETLAND, name.replace("_", " "), re.IGNORECASE)]
    wanted = {tidy(name).casefold() for name in given}
    if unknown := wanted - {name.casefold() for name in classes}:
        raise InputError(f"There is no class {quoted(min(unknown))}: give --wetland as {choices(classes)}.")
    return [name for name in classes if name.casefold() in wanted]
