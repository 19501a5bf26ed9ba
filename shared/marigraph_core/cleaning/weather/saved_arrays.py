"""Arrays as the plain numbers of a snapshot, and back."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from marigraph_core.cleaning.samples import Floats


def to_plain(values: ArrayLike) -> Any:
    """Return nested lists of floats, with None for NaN, which JSON lacks."""
    array = np.asarray(values, float)
    plain = array.astype(object)
    plain[np.isnan(array)] = None
    return plain.tolist()


def from_plain(plain: Any, shape: tuple[int, ...]) -> Floats:
    """Undo `to_plain`. Raise ValueError or TypeError if it does not have this shape."""
    return np.array(plain, dtype=float).reshape(shape)
