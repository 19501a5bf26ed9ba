"""The rate of sea-level rise, from monthly means."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from marigraph.means import Levels
from marigraph.trends import red_noise
from marigraph.trends.red_noise import Z95, Floats
from marigraph.trends.screening import ANNUAL, CLOSE, by_sampling, screened_means
from marigraph.trends.steps import LEAST_IN_MONTHS, find_steps
from marigraph_core.errors import InputError

FEWEST_YEARS = 5
SETTLED_YEARS = 30  # in less, El Niño and the 18.6-year tide can outweigh the long-term rise
ACCELERATION_YEARS = 50
FEWEST_MONTHS = 11  # for an annual mean: the PSMSL's rule
YEAR = 365.2425 * 86_400
FACTS = ("station", "datum", "bench_mark", "latitude", "longitude")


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
    means: pd.DataFrame  # what was fitted, on the latest datum: `level`, and `deseasoned`
    annual: "pd.Series[float]"  # means by calendar year
    steps: "pd.Series[float]"  # metres by which the level jumped and stayed, by time; empty in a sound record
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
        if not (math.isfinite(land_rate) and 0 <= land_sigma < math.inf):
            raise InputError("The land's motion is a rate, then a standard error that is not negative, in mm/yr.")
        return Rate(self.relative.rate + land_rate, math.hypot(self.relative.ci95, Z95 * land_sigma))

    def line(self, years: Floats) -> Floats:
        """Mean sea level on the gauge's latest datum, at decimal years."""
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


def fit_trend(levels: Levels) -> Trend:
    """From hourly or closer levels, or daily, monthly or annual means. Gross faults and steps are allowed for."""
    kinds = by_sampling(levels)
    is_annual = ANNUAL in kinds
    means, notes = screened_means(kinds)
    per_year = 1 if is_annual else 12
    if len(means) < (fewest := 2 * FEWEST_YEARS if is_annual else 12 * FEWEST_YEARS):
        rule = ", each from half a month or more of sound levels by day and night" * (CLOSE in kinds)
        raise InputError(
            f"The record is too short for a trend: it has {len(means)} {'annual' if is_annual else 'monthly'} means, "
            f"and needs {fewest}{rule}."
        )
    if np.ptp(means["level"]) == 0:
        raise InputError(f"Every mean is {means['level'].iloc[0]:g} m, so there is no trend: check the gauge.")

    times, values = pd.DatetimeIndex(means.index), means["level"].to_numpy(float)
    years, month = decimal_years(times), times.month.to_numpy() * (not is_annual)
    counts = times.year.to_numpy(np.int64) * per_year + month
    origin, seen = float(years.mean()), np.unique(month)
    # Each month has its own level, and they sum to zero, so the first column is the year's mean.
    seasons = (month[:, None] == seen[:-1]).astype(float) - (month[:, None] == seen[-1])
    design = np.column_stack([np.ones(len(means)), years - origin, seasons])
    found = find_steps(counts, design, values, LEAST_IN_MONTHS)
    design = np.column_stack([design, found.columns])[found.kept]
    step_times = times[found.rows]
    times, values, years, counts = times[found.kept], values[found.kept], years[found.kept], counts[found.kept]
    fit = red_noise.fit(counts, design, values)
    cycle, sizes = np.split(fit.solution[2:], [len(seen) - 1])
    steps = pd.Series(sizes, step_times, name="step").sort_index()
    notes += [
        f"The level steps by {size:+.2f} m near {time:%Y-%m}, as after a change of datum or an earthquake: "
        "the rate leaves that out, and earlier levels are moved to match."
        for time, size in steps.items()
    ]

    acceleration, measured_years = None, len(values) / per_year
    if measured_years >= 0.7 * ACCELERATION_YEARS and years[-1] - years[0] >= ACCELERATION_YEARS:
        curved = red_noise.fit(counts, np.column_stack([design, (years - origin) ** 2 / 2]), values)
        acceleration = _in_millimetres(curved, -1)
    if measured_years < SETTLED_YEARS:
        notes.append(f"With under {SETTLED_YEARS} years, the rate describes these years, and not the long term.")
    if not is_annual and len(seen) < 12:
        notes.append(f"Only {len(seen)} months of the year were ever measured, and mean levels are of those.")

    level = values - found.columns[found.kept] @ sizes
    means = pd.DataFrame({"level": level, "deseasoned": level - seasons[found.kept] @ cycle}, times)
    means.attrs = {name: levels.attrs[name] for name in FACTS if name in levels.attrs}
    by_month = pd.Series([*cycle, -cycle.sum()], seen).reindex(range(1, 13)).rename_axis("month")
    by_year = means["deseasoned"].groupby(times.year.rename("year"))
    annual = by_year.mean()[by_year.count() >= min(len(seen), FEWEST_MONTHS)].rename("level")
    relative = _in_millimetres(fit, 1)
    if not is_annual and len(annual) >= 2 * FEWEST_YEARS:
        # A sea that also wanders over decades has more memory than one AR(1) coefficient can hold.
        calendar = annual.index.to_numpy(np.int64)
        slow = red_noise.fit(calendar, np.column_stack([np.ones(len(annual)), calendar - origin]), annual.to_numpy())
        if (wider := _in_millimetres(slow, 1).ci95) > 1.5 * relative.ci95:
            notes.append(f"From annual means, which allow for slower swings, the interval is ± {wider:.2f} mm/yr.")
    return Trend(relative, acceleration, by_month, means, annual, steps, notes, fit, origin)


def decimal_years(times: pd.Index) -> Floats:
    return np.asarray(1970 + pd.DatetimeIndex(times).to_numpy("M8[s]").astype(np.int64) / YEAR)


def _in_millimetres(fit: red_noise.Fit, column: int) -> Rate:
    return Rate(1000 * float(fit.solution[column]), 1000 * fit.ci95(np.eye(len(fit.solution))[column]))
