"""The measures of skill that the sea-level forecasting papers report."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from marigraph_core.errors import InputError

# Each measure's heading in a table, its factor from metres, and its format.
SHOWN = {
    "rmse": ("RMSE (mm)", 1000, ".1f"),
    "mae": ("MAE (mm)", 1000, ".1f"),
    "r": ("r", 1, ".4f"),
    "willmott": ("d", 1, ".4f"),
    "nash_sutcliffe": ("NS", 1, ".4f"),
    "legates_mccabe": ("LM", 1, ".4f"),
    "rrmse": ("RRMSE (%)", 1, ".2f"),
    "mape": ("MAPE (%)", 1, ".2f"),
}


class Scores(NamedTuple):
    """A measure that the values leave undefined, such as r for a constant, is NaN."""

    n: int
    r: float  # Pearson's correlation
    willmott: float  # index of agreement, d (1981)
    nash_sutcliffe: float
    legates_mccabe: float
    rmse: float  # in the unit of the values
    mae: float
    rrmse: float  # per cent of the observed mean; like MAPE, it depends on the datum
    mape: float  # per cent, over the observations that are not zero


def scores(observed: ArrayLike, predicted: ArrayLike) -> Scores:
    """Compare two series, pair by pair. A pair that lacks either value is left out."""
    seen, said = np.asarray(observed, float), np.asarray(predicted, float)
    if seen.shape != said.shape:
        raise InputError(f"There are {seen.size} observations for {said.size} predictions: give them in pairs.")
    both = np.isfinite(seen) & np.isfinite(said)
    seen, said = seen[both], said[both]
    if not seen.size:
        return Scores(0, *[np.nan] * 8)
    error, mean = np.abs(said - seen), seen.mean()
    anomaly, said_anomaly = _anomaly(seen), _anomaly(said)
    squares = error @ error
    rmse = float(np.sqrt(squares / seen.size))
    nonzero = seen != 0
    return Scores(
        n=seen.size,
        r=_ratio(anomaly @ said_anomaly, np.sqrt((anomaly @ anomaly) * (said_anomaly @ said_anomaly))),
        willmott=1 - _ratio(squares, np.sum((np.abs(said - mean) + np.abs(anomaly)) ** 2)),
        nash_sutcliffe=1 - _ratio(squares, anomaly @ anomaly),
        legates_mccabe=1 - _ratio(error.sum(), np.abs(anomaly).sum()),
        rmse=rmse,
        mae=float(error.mean()),
        rrmse=100 * _ratio(rmse, abs(mean)),
        mape=100 * _ratio(np.sum(error[nonzero] / np.abs(seen[nonzero])), nonzero.sum()),
    )


def _anomaly(values: np.ndarray) -> np.ndarray:
    # Shifting first makes a constant's anomalies exactly zero, not rounding noise.
    shifted: np.ndarray = values - values[0]
    shifted -= shifted.mean()
    return shifted


def _ratio(top: float, bottom: float) -> float:
    return float(top / bottom) if bottom else np.nan
