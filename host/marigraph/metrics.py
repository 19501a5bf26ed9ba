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
    """Compare two series, pair by pair. A pair that lacks either value is left out.

    Raises:
        InputError: If they differ in length.
    """
    observations = np.asarray(observed, float)
    predictions = np.asarray(predicted, float)
    if observations.shape != predictions.shape:
        raise InputError(
            f"There are {observations.size} observations for {predictions.size} predictions: give them in pairs."
        )
    is_pair = np.isfinite(observations) & np.isfinite(predictions)
    observations = observations[is_pair]
    predictions = predictions[is_pair]
    if not observations.size:
        return Scores(0, *[np.nan] * 8)
    errors = np.abs(predictions - observations)
    mean = observations.mean()
    anomalies = _anomalies(observations)
    predicted_anomalies = _anomalies(predictions)
    squared_error = errors @ errors
    observed_variation = anomalies @ anomalies
    predicted_variation = predicted_anomalies @ predicted_anomalies
    rmse = float(np.sqrt(squared_error / observations.size))
    is_nonzero = observations != 0
    return Scores(
        n=observations.size,
        r=_ratio(anomalies @ predicted_anomalies, np.sqrt(observed_variation * predicted_variation)),
        willmott=1 - _ratio(squared_error, np.sum((np.abs(predictions - mean) + np.abs(anomalies)) ** 2)),
        nash_sutcliffe=1 - _ratio(squared_error, observed_variation),
        legates_mccabe=1 - _ratio(errors.sum(), np.abs(anomalies).sum()),
        rmse=rmse,
        mae=float(errors.mean()),
        rrmse=100 * _ratio(rmse, abs(mean)),
        mape=100 * _ratio(np.sum(errors[is_nonzero] / np.abs(observations[is_nonzero])), is_nonzero.sum()),
    )


def _anomalies(values: np.ndarray) -> np.ndarray:
    # Shifting first makes a constant's anomalies exactly zero, not rounding noise.
    shifted: np.ndarray = values - values[0]
    shifted -= shifted.mean()
    return shifted


def _ratio(numerator: float, denominator: float) -> float:
    return float(numerator / denominator) if denominator else np.nan
