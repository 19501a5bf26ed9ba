"""The rate of sea-level rise, from monthly or annual means."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

import numpy as np
import pandas as pd

from marigraph.means import Levels
from marigraph.trends.arrays import Floats, decimal_years
from marigraph.trends.model import LEVEL_COLUMN, MONTHS_PER_YEAR, RATE_COLUMN, MeanLevelModel
from marigraph.trends.regression import Z95, Regression
from marigraph.trends.screening import Sampling, screen_means, split_by_sampling
from marigraph.trends.steps import clear_of_steps, find_steps
from marigraph_core.errors import InputError
from marigraph_core.units import MILLIMETRES_PER_METRE

FEWEST_MONTHLY_MEANS = 60
FEWEST_ANNUAL_MEANS = 10
FEWEST_SPARE_MEANS = 5  # The noise is estimated from the means beyond one for each coefficient.
LONG_TERM_YEARS = 30  # In a shorter record, El Niño can outweigh the long-term rise.
ACCELERATION_SPAN_YEARS = 50
ACCELERATION_MEASURED_YEARS = 35
FEWEST_MONTHS_IN_A_YEAR = 11  # This is the PSMSL's rule for an annual mean.
LEAST_STEP_M = 0.1  # The sea itself makes smaller ones.
CONTROLLED_DATUMS = ("RLR",)  # The PSMSL has tied every year of these records to one bench mark.
STATION_ATTRIBUTES = ("station", "datum", "bench_mark", "latitude", "longitude")


class Rate(NamedTuple):
    """A rate in mm a year, with half the width of its 95% interval."""

    rate: float
    ci95: float


class Projection(NamedTuple):
    """The mean level of one year in metres, if the straight line goes on."""

    year: float
    level: float
    ci95: float  # The half-width of the line's own interval.
    year_ci95: float  # The half-width for that one year's mean, which also scatters about the line.


class _Origin(NamedTuple):
    """The line at the middle of the record, where its level does not depend on its rate. Metres."""

    year: float
    level: float
    ci95: float


@dataclass(frozen=True)
class Trend:
    """A station's long-term change of mean sea level.

    Attributes:
        relative: The rise of the sea against the land that the gauge stands on.
        relative_ar1: The same by NOAA's method, which assumes a short memory and no nodal tide.
        relative_without_steps: The same as `relative`, had no step been fitted.
        acceleration: In mm/yr², or None if the record is too short.
        seasonal_cycle: Metres by month. A month that was never measured is NaN.
        nodal_amplitude: Of the 18.6-year tide in mean sea level, in metres.
        autocorrelation: Of the noise, from one mean to the next.
        means: What was fitted, on the latest datum, as `level` and `deseasoned`.
        annual: The means by calendar year.
        steps: The metres by which the level jumped and stayed, by time.
        named_steps: The times of those steps that the user gave, and that are therefore exact.
        outliers: The times of the means that were left out for being far from their neighbours.
        notes: What the user should know about this record.
    """

    relative: Rate
    relative_ar1: Rate
    relative_without_steps: Rate
    acceleration: Rate | None
    seasonal_cycle: "pd.Series[float]" = field(repr=False)
    nodal_amplitude: float
    autocorrelation: float
    means: pd.DataFrame = field(repr=False)
    annual: "pd.Series[float]" = field(repr=False)
    steps: "pd.Series[float]"
    named_steps: tuple[pd.Timestamp, ...]
    outliers: pd.DatetimeIndex = field(repr=False)
    notes: list[str]
    _origin: _Origin = field(repr=False)

    @property
    def years(self) -> tuple[float, float]:
        """The decimal years of the first and the last mean."""
        first, last = decimal_years(self.means.index[[0, -1]])
        return float(first), float(last)

    @property
    def last_year(self) -> int:
        """The calendar year of the last mean."""
        return int(self.means.index[-1].year)

    def absolute(self, land_rate: float, land_sigma: float) -> Rate:
        """Return the rise of the sea against the Earth's centre.

        Args:
            land_rate: The land's uplift, in mm a year.
            land_sigma: Its standard error, in mm a year.

        Raises:
            InputError: Either is not finite, or the error is negative.
        """
        if not (math.isfinite(land_rate) and 0 <= land_sigma < math.inf):
            raise InputError("The land's motion is a rate, then a standard error that is not negative, in mm/yr.")
        return Rate(self.relative.rate + land_rate, math.hypot(self.relative.ci95, Z95 * land_sigma))

    def line(self, years: Floats) -> Floats:
        """Return the fitted straight line at decimal `years`, in metres on the latest datum."""
        rise = self.relative.rate / MILLIMETRES_PER_METRE * (years - self._origin.year)
        return np.asarray(self._origin.level + rise)

    def line_ci95(self, year: float) -> float:
        """Return half the width of the line's 95% interval at a decimal `year`, in metres."""
        rise_ci95 = self.relative.ci95 / MILLIMETRES_PER_METRE * (year - self._origin.year)
        return math.hypot(self._origin.ci95, rise_ci95)

    def project(self, year: float) -> Projection:
        """Extrapolate the line to the middle of a calendar `year`. This is not a climate projection."""
        middle = year + 0.5
        ci95 = self.line_ci95(middle)
        scatter = (self.annual - self.line(self.annual.index.to_numpy(float) + 0.5)).std(ddof=2)
        return Projection(year, float(self.line(np.array(middle))), ci95, math.hypot(ci95, Z95 * scatter))


def fit_trend(
    levels: Levels, *, datum_steps: Sequence[datetime | str] = (), controlled_datum: bool | None = None
) -> Trend:
    """Fit the rate of sea-level rise, after taking out gross faults.

    Args:
        levels: Metres by time: hourly or closer levels, or daily, monthly or annual means.
        datum_steps: Times at which the level is known to have stepped. The size of each step is fitted.
        controlled_datum: Whether levelling has kept the record on one datum. If not, any other steps that are found
            are fitted too. By default only the PSMSL's RLR records count as controlled.

    Raises:
        InputError: The record is too short or never changes, or a step lies outside it.
    """
    parts = split_by_sampling(levels)
    if isinstance(levels, pd.Series):
        refuse_filtered_levels(str(levels.name))
    if controlled_datum is None:
        controlled_datum = levels.attrs.get("datum") in CONTROLLED_DATUMS
    means, outliers, notes = screen_means(parts)
    _refuse_unusable_means(means, parts)

    plain = MeanLevelModel(means, is_annual=Sampling.ANNUAL in parts)
    model = _with_named_steps(plain, datum_steps)
    named_steps = model.step_times
    rows = find_steps(model.row_numbers, model.design, np.asarray(model.levels, np.float64), LEAST_STEP_M)
    found_times = list(model.times[rows])
    if not controlled_datum:
        model = model.with_steps(found_times, clear_of_steps(rows, len(model.levels)))
    elif found_times:
        notes.append(
            f"The level changes quickly near {' and '.join(f'{time:%Y-%m}' for time in found_times)}. The datum is "
            "controlled, so no step is fitted: if an earthquake moved the land, give its date in `datum_steps`."
        )

    fit = model.fit()
    ar1_fit = model.fit_as_noaa_does()
    seasons, step_sizes, nodal = model.split(fit)
    steps = pd.Series(step_sizes, pd.DatetimeIndex(model.step_times, tz="UTC", name="time"), name="step")
    table = pd.DataFrame({"level": model.levels - model.step_columns @ step_sizes})
    table["deseasoned"] = table["level"] - model.season_columns @ seasons
    table.attrs = {name: levels.attrs[name] for name in STATION_ATTRIBUTES if name in levels.attrs}
    without_steps = _rate(plain.fit() if len(steps) else fit)
    return Trend(
        relative=_rate(fit),
        relative_ar1=_rate(ar1_fit),
        relative_without_steps=without_steps,
        acceleration=_acceleration(model),
        seasonal_cycle=_seasonal_cycle(model, seasons),
        nodal_amplitude=float(np.hypot(*nodal)),
        autocorrelation=fit.autocorrelation,
        means=table,
        annual=_annual_means(model, table["deseasoned"]),
        steps=steps,
        named_steps=named_steps,
        outliers=outliers,
        notes=notes + _step_notes(steps, named_steps, without_steps) + _coverage_notes(model),
        # Noise that is slower than the record is part of its mean level, so AR(1) noise gives that level's interval.
        _origin=_Origin(model.origin_year, float(fit.solution[LEVEL_COLUMN]), ar1_fit.ci95(LEVEL_COLUMN)),
    )


def refuse_filtered_levels(column: str | None) -> None:
    """Raise InputError if `column` names levels from which the weather's effect has been taken out."""
    if "filtered" in (column or "").lower():
        raise InputError("level_filtered lacks real water, so it has no true trend or floods: use the plain level.")


def _refuse_unusable_means(means: "pd.Series[float]", parts: dict[Sampling, pd.DataFrame]) -> None:
    is_annual = Sampling.ANNUAL in parts
    fewest = FEWEST_ANNUAL_MEANS if is_annual else FEWEST_MONTHLY_MEANS
    if len(means) < fewest:
        kind = "annual" if is_annual else "monthly"
        rule = ", each from half a month or more of sound levels by day and night" if Sampling.SUBDAILY in parts else ""
        raise InputError(
            f"The record is too short for a trend: it has {len(means)} {kind} means, and needs {fewest}{rule}."
        )
    if means.nunique() == 1:
        raise InputError(f"Every mean is {means.iloc[0]:g} m, so there is no trend: check the gauge.")


def _with_named_steps(model: MeanLevelModel, named: Sequence[datetime | str]) -> MeanLevelModel:
    """Add the steps, and leave out each mean that holds levels from both sides of one."""
    if not len(named):
        return model
    try:
        times = sorted({pd.to_datetime(time, utc=True, format="ISO8601") for time in np.atleast_1d(np.array(named))})
    except ValueError:
        raise InputError("Give each of `datum_steps` as a date, such as 2011-03-11.") from None
    period = "M8[Y]" if model.is_annual else "M8[M]"
    periods = model.times.to_numpy("M8[s]").astype(period)
    kept = np.ones(len(periods), bool)
    for time in times:
        instant = time.to_datetime64()
        if instant.astype(period) != instant:
            kept &= periods != instant.astype(period)
    model = model.with_steps(times, kept)
    means_between_steps = np.diff([0, *model.times.searchsorted(times), len(model.times)])
    if not means_between_steps.all():
        time = times[min(int(means_between_steps.argmin()), len(times) - 1)]
        raise InputError(f"The step of {time:%Y-%m-%d} needs means of its own on each side: correct `datum_steps`.")
    if len(model.levels) < model.design.shape[1] + FEWEST_SPARE_MEANS:
        raise InputError("The record is too short for so many steps: give fewer `datum_steps`.")
    return model


def _rate(fit: Regression, column: int = RATE_COLUMN) -> Rate:
    rate = MILLIMETRES_PER_METRE * float(fit.solution[column])
    return Rate(rate, MILLIMETRES_PER_METRE * fit.ci95(column))


def _acceleration(model: MeanLevelModel) -> Rate | None:
    if model.measured_years < ACCELERATION_MEASURED_YEARS or np.ptp(model.years) < ACCELERATION_SPAN_YEARS:
        return None
    return _rate(model.fit(with_acceleration=True), column=-1)


def _seasonal_cycle(model: MeanLevelModel, seasons: Floats) -> "pd.Series[float]":
    cycle = np.full(MONTHS_PER_YEAR, np.nan)
    if not model.is_annual:
        cycle[model.months - 1] = np.append(seasons, -seasons.sum())
    return pd.Series(cycle, pd.RangeIndex(1, MONTHS_PER_YEAR + 1, name="month"))


def _annual_means(model: MeanLevelModel, deseasoned: "pd.Series[float]") -> "pd.Series[float]":
    by_year = deseasoned.groupby(model.times.year.rename("year"))
    is_complete = by_year.count() >= min(len(model.months), FEWEST_MONTHS_IN_A_YEAR)
    return by_year.mean()[is_complete].rename("level")


def _step_notes(steps: "pd.Series[float]", named: tuple[pd.Timestamp, ...], without_steps: Rate) -> list[str]:
    notes = []
    for time, size in zip(steps.index, steps, strict=True):
        if time in named:
            when = f"on {time:%Y-%m-%d}"
        else:
            when = f"near {time:%Y-%m}, as after a change of datum or an earthquake"
        notes.append(f"The level steps by {size:+.2f} m {when}: earlier levels are moved to match.")
    if notes:
        notes.append(f"With no step, the rate would be {without_steps.rate:.2f} ± {without_steps.ci95:.2f} mm/yr.")
    return notes


def _coverage_notes(model: MeanLevelModel) -> list[str]:
    notes = []
    if model.measured_years < LONG_TERM_YEARS:
        notes.append(f"With under {LONG_TERM_YEARS} years, the rate describes these years, and not the long term.")
    if not model.is_annual and len(model.months) < MONTHS_PER_YEAR:
        notes.append(f"Only {len(model.months)} months of the year were ever measured, and mean levels are of those.")
    return notes
