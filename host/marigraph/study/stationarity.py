"""The augmented Dickey-Fuller test for a unit root."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial.polynomial import polyval
from numpy.typing import ArrayLike
from scipy.special import ndtr

from marigraph.study.arrays import Floats, checked_array
from marigraph_core.errors import InputError

BLOCK_ROWS = 1024  # rows of the regression held at a time
MAX_LAGS = 1000

# MacKinnon (1994): the p-value is the normal distribution at a polynomial of the statistic. Keyed by `trend`:
# the least statistic served, where the two polynomials meet, the greatest, and the polynomials.
P_VALUES = {
    False: (-18.83, -1.61, 2.74, (2.1659, 1.4412, 0.038269), (1.7339, 0.93202, -0.12745, -0.010368)),
    True: (-16.18, -2.89, 0.70, (3.2512, 1.6047, 0.049588), (2.5261, 0.61654, -0.37956, -0.060285)),
}
# MacKinnon (2010): critical values as polynomials of one over the number of observations.
CRITICAL: dict[bool, dict[str, tuple[float, ...]]] = {
    False: {
        "1%": (-3.43035, -6.5393, -16.786, -79.433),
        "5%": (-2.86154, -2.8903, -4.234, -40.040),
        "10%": (-2.56677, -1.5384, -2.809),
    },
    True: {
        "1%": (-3.95877, -9.0531, -28.428, -134.155),
        "5%": (-3.41049, -4.3904, -9.036, -45.374),
        "10%": (-3.12705, -2.5856, -3.925, -22.380),
    },
}


@dataclass(frozen=True)
class DickeyFuller:
    """The result of the test. `critical` holds the critical values at 1%, 5% and 10%."""

    statistic: float
    p_value: float
    lags: int
    observations: int
    critical: dict[str, float]

    @property
    def stationary(self) -> bool:
        """Whether a unit root is rejected at 5%."""
        return self.statistic < self.critical["5%"]


def adf(series: ArrayLike, lags: int | None = None, *, trend: bool = False) -> DickeyFuller:
    """Test an evenly spaced series for a unit root.

    Args:
        series: At least 8 values, with none missing.
        lags: The number of lagged differences. By default it is the one with the least AIC.
        trend: Test about a line, and not about a constant.

    Raises:
        InputError: If the series has no noise, or is too short for `lags`.
    """
    values = checked_array(series, at_least=8)
    if np.ptp(values) == 0:
        raise InputError("This series never changes, so there is nothing to test.")
    values = (values - values.mean()) / values.std()
    fixed = 2 + trend  # the constant, any trend, and the lagged level
    max_lags = min(len(values) // 2 - fixed, MAX_LAGS)
    if lags is None:
        schwert_lags = math.ceil(12 * (len(values) / 100) ** 0.25)
        lags = _least_aic(values, min(schwert_lags, max_lags), fixed)
    elif not 0 <= lags <= max_lags:
        raise InputError(f"This series allows `lags` from 0 to {max_lags}.")
    rows = len(values) - 1 - lags
    size = fixed + lags
    factor = _r_factor(values, lags, fixed)
    if np.abs(factor.diagonal()).min() < 1e-9 * math.sqrt(rows):
        raise InputError("This series follows exactly from its own past, so the test does not apply.")
    level = np.linalg.inv(factor[:size, :size])[fixed - 1]
    residual_std = abs(factor[size, size]) / math.sqrt(rows - size)
    statistic = float(level @ factor[:size, size] / (residual_std * np.linalg.norm(level)))
    critical = {name: float(polyval(1 / rows, terms)) for name, terms in CRITICAL[trend].items()}
    return DickeyFuller(statistic, _p_value(statistic, trend), lags, rows, critical)


def _least_aic(values: Floats, max_lags: int, fixed: int) -> int:
    """The regressions are nested, so one factorisation gives the residual of every one."""
    rows = len(values) - 1 - max_lags
    residuals = np.cumsum(_r_factor(values, max_lags, fixed)[::-1, -1] ** 2)[::-1][fixed:]
    return int(np.argmin(rows * np.log(residuals + 1e-300) + 2 * np.arange(len(residuals))))


def _r_factor(values: Floats, lags: int, fixed: int) -> Floats:
    """R of the QR factors of [constant, trend, level, earlier changes, change], built a block of rows at a time."""
    changes = sliding_window_view(np.diff(values), lags + 1)
    level = values[lags:-1]
    leading = np.column_stack([np.ones(len(level)), *[np.linspace(-1, 1, len(level))] * (fixed - 2), level])
    factor = np.zeros((fixed + lags + 1, fixed + lags + 1))
    for start in range(0, len(level), BLOCK_ROWS):
        part = slice(start, start + BLOCK_ROWS)
        block = np.hstack([leading[part], changes[part, :-1][:, ::-1], changes[part, -1:]])
        factor = np.asarray(np.linalg.qr(np.vstack([factor, block]), mode="r"))
    return factor


def _p_value(statistic: float, trend: bool) -> float:
    least, joint, greatest, small, large = P_VALUES[trend]
    if not least <= statistic <= greatest:
        return float(statistic > greatest)
    return float(ndtr(polyval(statistic, small if statistic <= joint else large)))
