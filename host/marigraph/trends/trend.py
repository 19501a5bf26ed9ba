"""The rate of sea-level rise, from monthly means."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from marigraph.means import monthly_means
from marigraph.trends import red_noise
from marigraph.trends.red_noise import Z95, Floats
from marigraph_core.errors import InputError

FEWEST_YEARS = 5
SETTLED_YEARS = 30  # in less, El Niño and the 18.6-year tide can outweigh the long-term rise
ACCELERATION_YEARS = 50
FEWEST_MONTHS = 11  # for an annual mean: the PSMSL's rule
YEAR = 365.2425 * 86_400


class Rate(NamedTuple):
    """In mm a year, with half the width of its 95% interval."""

    rate: float
    ci95: float


class Projection(NamedTuple):
    """The mean level of one year, if the straight line goes on. Metres."""

    year: float
    level: float
    ci95: float  # of the line
    year_ci95: float  # of that one year's mean, which also scatters about the line


@dataclass(frozen=True)
class Trend:
    relative: Rate  # of the sea against the land that the gauge stands on
    acceleration: Rate | None  # mm a year, each year; None if the record is too short to carry it
    seasonal_cycle: "pd.Series[float]"  # metres, by month; NaN for a month that was never measured
    means: pd.DataFrame  # what was fitted: `level`, and `deseasoned`
    annual: "pd.Series[float]"  # means by calendar year
    notes: list[str]
    _fit: red_noise.Fit
    _origin: float

    @property
    def years(self) -> tuple[float, float]:
        first, last = decimal_years(self.means.index[[0, -1]])
        return float(first), float(last)

    @property
    def autocorrelation(self) -> float:
        return self._fit.autocorrelation

    def absolute(self, land_rate: float, land_sigma: float) -> Rate:
        """Against the Earth's centre, given the land's rise in mm a year and its standard error."""
        return Rate(self.relative.rate + land_rate, math.hypot(self.relative.ci95, Z95 * land_sigma))

    def line(self, years: Floats) -> Floats:
        """Mean sea level on the gauge's datum, at decimal years."""
        level, slope = self._fit.solution[:2]
        return np.asarray(level + slope * (years - self._origin))

    def project(self, year: float) -> Projection:
        """An extrapolation to the middle of `year`: it knows nothing of the climate."""
        combination = np.zeros(len(self._fit.solution))
        combination[:2] = 1, year + 0.5 - self._origin
        ci95 = self._fit.ci95(combination)
        scatter = (self.annual - self.line(self.annual.index.to_numpy(float) + 0.5)).std(ddof=2)
        level = float(self.line(np.array(year + 0.5)))
        return Projection(year, level, ci95, math.hypot(ci95, Z95 * scatter))


def fit_trend(levels: "pd.Series[float] | pd.DataFrame") -> Trend:
    """From levels at any sampling, annual means included."""
    table = levels.to_frame("level") if isinstance(levels, pd.Series) else levels
    if not isinstance(table.index, pd.DatetimeIndex) or "level" not in table:
        raise InputError("A trend needs a `level` column, indexed by time.")
    is_annual = len(table) > 1 and table.index.sort_values().to_series().diff().min() > pd.Timedelta(days=300)
    means = table.sort_index() if is_annual else monthly_means(table)
    # Where the harbour dried, the low waters are missing and the mean is too high.
    dry = means["reason"].isin(["dry"]) if "reason" in means else pd.Series(False, means.index)
    notes = [f"{dry.sum()} months in which the harbour dried are left out."] if dry.any() else []
    means = means.loc[means["level"].notna() & ~dry, ["level"]]
    times, values, measured = pd.DatetimeIndex(means.index), means["level"].to_numpy(float), len(means)
    measured_years = measured if is_annual else measured / 12
    if measured_years < (2 * FEWEST_YEARS if is_annual else FEWEST_YEARS):
        raise InputError(
            f"The record is too short for a trend: it has {measured} {'annual' if is_annual else 'monthly'} means, and "
            f"needs {2 * FEWEST_YEARS if is_annual else 12 * FEWEST_YEARS}{' (dry months do not count)' * bool(notes)}."
        )

    years, month = decimal_years(times), np.zeros(measured, int) if is_annual else times.month.to_numpy()
    steps = times.year.to_numpy(np.int64) * (1 if is_annual else 12) + month
    origin, seen = float(years.mean()), np.unique(month)
    # Each month has its own level, and they sum to zero, so the first column is the year's mean.
    seasons = (month[:, None] == seen[:-1]).astype(float) - (month[:, None] == seen[-1])
    design = np.column_stack([np.ones(measured), years - origin, seasons])
    fit = red_noise.fit(steps, design, values)

    acceleration = None
    if measured_years >= 0.7 * ACCELERATION_YEARS and years[-1] - years[0] >= ACCELERATION_YEARS:
        curved = red_noise.fit(steps, np.column_stack([design, (years - origin) ** 2 / 2]), values)
        acceleration = _in_millimetres(curved, -1)
    if measured_years < SETTLED_YEARS:
        notes.append(f"With under {SETTLED_YEARS} years, the rate describes these years, and not the long term.")

    cycle = pd.Series([*fit.solution[2:], -fit.solution[2:].sum()], seen).reindex(range(1, 13)).rename_axis("month")
    means = means.assign(deseasoned=values - seasons @ fit.solution[2:])
    by_year = means["deseasoned"].groupby(times.year.rename("year"))
    annual = by_year.mean()[by_year.count() >= (1 if is_annual else FEWEST_MONTHS)].rename("level")
    relative = _in_millimetres(fit, 1)
    if not is_annual and len(annual) >= 2 * FEWEST_YEARS:
        # A sea that wanders over years has more memory than monthly AR(1) errors can hold.
        calendar = annual.index.to_numpy(np.int64)
        slow = red_noise.fit(calendar, np.column_stack([np.ones(len(annual)), calendar - origin]), annual.to_numpy())
        if (wider := _in_millimetres(slow, 1).ci95) > 1.5 * relative.ci95:
            notes.append(f"From annual means, which allow for slower swings, the interval is ± {wider:.2f} mm/yr.")
    return Trend(relative, acceleration, cycle, means, annual, notes, fit, origin)


def decimal_years(times: pd.Index) -> Floats:
    return np.asarray(1970 + pd.DatetimeIndex(times).to_numpy("M8[s]").astype(np.int64) / YEAR)


def _in_millimetres(fit: red_noise.Fit, column: int) -> Rate:
    return Rate(1000 * float(fit.solution[column]), 1000 * fit.ci95(np.eye(len(fit.solution))[column]))
