"""Array types, and two small calculations that several modules share."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from marigraph_core.units import SECONDS_PER_YEAR

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]

MAD_TO_SIGMA = 1.4826  # For a normal distribution, the standard deviation over the median absolute deviation.


def robust_sigma(residuals: Floats) -> float:
    """Return the standard deviation of `residuals` about zero, from their median size. NaNs are ignored."""
    known = residuals[np.isfinite(residuals)]
    return MAD_TO_SIGMA * float(np.median(np.abs(known))) if len(known) else np.inf


def decimal_years(times: pd.Index) -> Floats:
    """Return times as years of equal length, such as 2020.5."""
    return np.asarray(1970 + pd.DatetimeIndex(times).to_numpy("M8[s]").astype(np.int64) / SECONDS_PER_YEAR)
