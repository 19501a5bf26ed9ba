"""The names of classes, as people type them."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from marigraph.text import listed, quoted
from marigraph.wetlands.bands import normalise_name
from marigraph_core.errors import InputError

MAX_CLASSES = 100
MAX_LISTED = 20  # names in a message
# The first of these names that a file has is its column of classes.
CLASS_COLUMNS = "class classname landcover label cover category classid classcode classvalue lc".split()
WETLAND_PATTERN = r"^(?!no[nt]?\b|non).*(mangrove|wetland|marsh|swamp)"


def find_column(path: Path, columns: Sequence[str], given: str | None, usual: Sequence[str]) -> int | None:
    """Return the position of the column `given`, or else of the first of the `usual` names that is present."""
    names = [normalise_name(column) for column in columns]
    wanted = [normalise_name(given)] if given else usual
    found = next((name for name in wanted if name in names), None)
    if found is None and given:
        raise InputError(f"{path} has no column {quoted(given)}: choose {choices(columns)}.")
    if found is not None and names.count(found) > 1:
        raise InputError(f"{path} has two columns named {quoted(columns[names.index(found)])}: remove one.")
    return None if found is None else names.index(found)


def class_column(path: Path, columns: Sequence[str], given: str | None) -> int:
    """Return the position of the column of classes."""
    if not columns:
        raise InputError(f"{path} has no attributes: add a column named class.")
    found = find_column(path, columns, given, CLASS_COLUMNS)
    if found is None:
        raise InputError(f"{path} has no column named class: give `class_column`, as {choices(columns)}.")
    return found


def choices(names: Sequence[str]) -> str:
    """List names for a message."""
    return listed([quoted(name) for name in names[:MAX_LISTED] if name], "or")


def normalise_label(label: Any) -> str:
    """Return a label as text, which is empty if there is no label. The number 1.0 becomes "1"."""
    if label is None or label != label:  # Only NaN differs from itself.
        return ""
    text = " ".join(unicodedata.normalize("NFKC", str(label)).split())
    text = "".join(filter(str.isprintable, text)).rstrip(".,; ")
    whole_number = re.fullmatch(r"([-+]?\d{1,18})([.,]0+)?", text)
    return str(int(whole_number[1])) if whole_number else text


def _natural_order(text: str) -> tuple[float, str, str]:
    """Sort numbers first, by their size, and then words."""
    return len(text) if text.isdigit() else np.inf, text.casefold(), text


def encode_labels(path: Path, labels: Iterable[Any], names: Mapping[str, str]) -> tuple[list[str], NDArray[np.int64]]:
    """Return the classes, and each label's position among them (-1 if it is empty). Letter case is ignored."""
    texts, text_of_label = np.unique(
        np.array([normalise_label(label) for label in labels], object), return_inverse=True
    )
    renamed = {normalise_label(old).casefold(): normalise_label(new) for old, new in names.items()}
    if unknown := set(renamed) - {text.casefold() for text in texts}:
        raise InputError(f"{path} has no class {quoted(min(unknown))} to name: choose {choices(list(texts))}.")
    classes: dict[str, str] = {}
    for text in sorted({*texts} - {""}, key=_natural_order):
        name = renamed.get(text.casefold()) or text
        classes.setdefault(name.casefold(), name)
    if not 2 <= len(classes) <= MAX_CLASSES:
        noun = "class" if len(classes) == 1 else "classes"
        raise InputError(
            f"{path} has {len(classes):,} {noun}, and a forest takes 2 to {MAX_CLASSES}: "
            "label other cover too, such as water, or check `class_column`."
        )
    order = list(classes)
    places = [order.index((renamed.get(text.casefold()) or text).casefold()) if text else -1 for text in texts]
    return list(classes.values()), np.array(places)[text_of_label]


def wetland_classes(classes: Sequence[str], given: Sequence[str]) -> list[str]:
    """Return the classes in `given`, or else those with names such as mangrove or marsh."""
    if not given:
        return [name for name in classes if re.search(WETLAND_PATTERN, name.replace("_", " "), re.IGNORECASE)]
    wanted = {normalise_label(name).casefold() for name in given}
    if unknown := wanted - {name.casefold() for name in classes}:
        raise InputError(f"There is no class {quoted(min(unknown))}: give `wetland` as {choices(classes)}.")
    return [name for name in classes if name.casefold() in wanted]
