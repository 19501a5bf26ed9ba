"""Daily mean residuals, less all that the weather, the neighbours and a second sensor explain."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from marigraph.review.residuals import DayGrid, Floats, robust_sigma, row_means
from marigraph_core.units import SECONDS_PER_HOUR

NEIGHBOUR_DELAYS_H = (0, -6, 6)  # a surge takes hours to travel along a coast
HIGH_PASS_DAYS = 61  # regressions use only faster changes, so that a datum shift cannot bias them
STORMINESS_DAYS = 61
LEAST_SHARED_DAYS = 10
LEAST_DAYS_PER_COEFFICIENT = 5
OUTLIER_SIGMAS = 4
SMALLEST_SIGMA_M = 0.001
LEAST_EXPLAINED_SHARE = 0.1  # of the variance, for a neighbour to be of any use


class Basis(IntEnum):
    """What a day's level is compared with, from the weakest to the strongest."""

    ALONE = 0  # the tide, and perhaps the weather
    NEIGHBOURS = 1
    SECOND_SENSOR = 2


@dataclass(frozen=True)
class Reference:
    """Something that explains a part of the station's daily residuals."""

    name: str
    predictors: Floats  # one row a day. For another gauge, the first column is its own daily residual
    basis: Basis


@dataclass(frozen=True)
class Comparison:
    """One value for each day."""

    anomalies: Floats  # metres
    sigmas: Floats  # their scatter from day to day, by the season and the references that the day has
    bases: NDArray[np.int64]  # each a `Basis`


def neighbour_reference(name: str, grid: DayGrid, residuals: "pd.Series[float]") -> Reference:
    """Return a neighbour's daily mean residuals, at a few delays."""
    columns = [row_means(grid.place(residuals, delay_h * SECONDS_PER_HOUR)) for delay_h in NEIGHBOUR_DELAYS_H]
    return Reference(name, np.column_stack(columns), Basis.NEIGHBOURS)


def sensor_reference(name: str, own_residuals: Floats, differences: Floats) -> Reference:
    """Return a second sensor's daily residuals, from the hourly `differences`, so that both are of the same hours."""
    return Reference(name, (row_means(own_residuals) - row_means(differences))[:, None], Basis.SECOND_SENSOR)


def weather_reference(grid: DayGrid, table: pd.DataFrame) -> Reference | None:
    """Return the daily pressure, if the table has it. The wind's effect is too local for a linear term."""
    if "pressure" not in table or table["pressure"].isna().all():
        return None
    daily = table["pressure"].groupby(pd.DatetimeIndex(table.index).floor("D").to_numpy("M8[s]")).mean()
    return Reference("pressure", daily.reindex(grid.midnights.astype("M8[s]")).to_numpy(float)[:, None], Basis.ALONE)


def explained_share(residuals: Floats, reference: Reference) -> float:
    """Return the share of the residuals' variance that one reference explains, or 0 if they share too few days."""
    shared = np.isfinite(residuals) & np.isfinite(reference.predictors).all(axis=1)
    coefficients = _regression(residuals, [reference])
    if coefficients is None:
        return 0.0
    fast = _high_passed(np.where(shared, residuals, np.nan))
    left = _high_passed(residuals - _centred(reference.predictors) @ coefficients)
    return 1 - (robust_sigma(left) / max(robust_sigma(fast), SMALLEST_SIGMA_M)) ** 2


def compare(residuals: Floats, references: list[Reference]) -> Comparison:
    """Take from each day's residual what the references that it has explain. A second sensor overrules the others."""
    anomalies = residuals.copy()
    sigmas = np.full(len(residuals), _daily_sigma(residuals))
    bases = np.full(len(residuals), Basis.ALONE.value)
    available = np.array([np.isfinite(each.predictors).all(axis=1) for each in references]).T
    for pattern in np.unique(available, axis=0) if references else ():
        present = [reference for reference, is_present in zip(references, pattern, strict=True) if is_present]
        present = [reference for reference in present if reference.basis == Basis.SECOND_SENSOR] or present
        coefficients = _regression(residuals, present)
        if coefficients is None:
            continue
        left = residuals - np.hstack([_centred(reference.predictors) for reference in present]) @ coefficients
        days = (available == pattern).all(axis=1)
        anomalies[days] = left[days]
        sigmas[days] = _daily_sigma(left)
        bases[days] = max(reference.basis for reference in present)
    return Comparison(anomalies, sigmas * _storminess(anomalies / sigmas), bases)


def _centred(predictors: Floats) -> Floats:
    return np.asarray(predictors - pd.DataFrame(predictors).median().to_numpy())


def _high_passed(values: Floats) -> Floats:
    slow = pd.DataFrame(values).rolling(HIGH_PASS_DAYS, min_periods=1, center=True).median().to_numpy()
    return np.asarray(values - slow.reshape(values.shape))


def _daily_sigma(values: Floats) -> float:
    return float(np.fmax(robust_sigma(_high_passed(values)), SMALLEST_SIGMA_M))


def _regression(residuals: Floats, references: list[Reference]) -> Floats | None:
    """Return the coefficients of the references' predictors, or None if there are too few days to find them."""
    if not references:
        return None
    predictors = np.hstack([reference.predictors for reference in references])
    shared = np.isfinite(residuals) & np.isfinite(predictors).all(axis=1)
    if shared.sum() < max(LEAST_SHARED_DAYS, LEAST_DAYS_PER_COEFFICIENT * predictors.shape[1]):
        return None
    if references[0].basis == Basis.SECOND_SENSOR:
        return np.ones(1)  # it sees the same water
    fast = _high_passed(np.where(shared[:, None], np.column_stack([residuals, predictors]), np.nan))[shared]
    is_usual = np.ones(len(fast), bool)
    for _ in range(3):
        coefficients = np.linalg.lstsq(fast[is_usual, 1:], fast[is_usual, 0], rcond=None)[0]
        errors = fast[:, 0] - fast[:, 1:] @ coefficients
        is_usual = np.abs(errors) <= OUTLIER_SIGMAS * max(robust_sigma(errors), SMALLEST_SIGMA_M)
    return np.asarray(coefficients, float)


def _storminess(standardised: Floats) -> Floats:
    """Return how rough each day's season is, beside the whole record, from the changes between days."""
    changes = pd.Series(np.abs(np.diff(standardised, prepend=np.nan)))
    local = changes.rolling(STORMINESS_DAYS, min_periods=LEAST_SHARED_DAYS, center=True).median()
    return np.asarray((local / max(changes.median(), 1e-9)).fillna(1).clip(0.7, 3).to_numpy())
