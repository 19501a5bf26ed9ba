"""Array types, and the checks of the values that the methods are given."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from marigraph_core.errors import InputError

Floats = NDArray[np.float64]
Float32s = NDArray[np.float32]
Rows = NDArray[np.intp]


def checked_array(values: ArrayLike, at_least: int = 1, dimensions: tuple[int, ...] = (1,)) -> Floats:
    """Return `values` as floats. Raise InputError if they are too few, incomplete or of the wrong shape."""
    try:
        array = np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise InputError("These values are not all numbers: pass only numeric columns.") from None
    if array.ndim not in dimensions:
        wanted = "one series" if dimensions == (1,) else "a table with a row for each sample"
        raise InputError(f"These values have the shape {array.shape}: pass {wanted}.")
    if len(array) < at_least or not array.size:
        raise InputError(f"There are {len(array)} samples, and this needs at least {at_least}.")
    if not np.isfinite(array).all():
        raise InputError("Some values are missing: fill them first, with `fill_gaps`.")
    return array


def as_sequences(features: ArrayLike) -> Float32s:
    """Return features as (row, lag, feature). The columns of a plain table count as lags of one feature."""
    array = np.asarray(features, np.float32)
    if array.ndim not in (2, 3) or not array.size or not np.isfinite(array).all():
        raise InputError("Features should be shaped (row, lag, feature), with no value missing.")
    return np.atleast_3d(array)
