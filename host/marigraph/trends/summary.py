"""A station's trend, land motion and floods together, as `marigraph trend` reports them."""

from dataclasses import dataclass
from typing import Any

from marigraph.means import Levels
from marigraph.trends.extremes import Extremes, fit_extremes
from marigraph.trends.land import LandMotion
from marigraph.trends.trend import Rate, Trend
from marigraph_core.errors import InputError

DECIMALS = 4


@dataclass(frozen=True)
class TrendSummary:
    """What is known of the long term, in the record's last year and in one later year."""

    trend: Trend
    land: LandMotion | None
    extremes: Extremes | None  # None if the levels cannot give any.
    later_year: int
    flood_level: float | None  # In metres. None if there are no extremes.
    notes: list[str]

    @property
    def years(self) -> tuple[int, int]:
        """The record's last year, and the later year."""
        return self.trend.last_year, self.later_year

    @property
    def absolute(self) -> Rate | None:
        """The rise of the sea against the Earth's centre, if the land's motion is known."""
        return self.trend.absolute(*self.land.up) if self.land else None

    def as_dict(self) -> dict[str, Any]:
        """Return plain values, for JSON."""
        trend = self.trend
        land = None
        if self.land:
            land = {"site": self.land.site} | _rounded(self.land.up._asdict())
        rates = {
            "relative": trend.relative,
            "relative_ar1": trend.relative_ar1,
            "relative_without_steps": trend.relative_without_steps,
            "absolute": self.absolute,
            "acceleration": trend.acceleration,
        }
        return {
            **{name: _rounded(rate._asdict()) if rate else None for name, rate in rates.items()},
            "land": land,
            "first": trend.means.index[0],
            "last": trend.means.index[-1],
            "means": len(trend.means),
            "autocorrelation": round(trend.autocorrelation, 3),
            "seasonal_cycle": trend.seasonal_cycle.round(DECIMALS).tolist(),
            "nodal_amplitude": round(trend.nodal_amplitude, DECIMALS),
            "steps": trend.steps.round(3).reset_index().to_dict("records"),
            "now": self._year_as_dict(trend.last_year),
            "extrapolation": self._year_as_dict(self.later_year),
            "flood_level": self.flood_level,
            **self._extremes_as_dict(),
            "notes": self.notes,
        }

    def _year_as_dict(self, year: int) -> dict[str, Any]:
        values: dict[str, Any] = _rounded(self.trend.project(year)._asdict())
        if self.extremes and self.flood_level is not None:
            values["return_levels"] = self.extremes.return_levels(year).round(3).reset_index().to_dict("records")
            values["flood_days"] = _rounded(self.extremes.flood_days(year, self.flood_level)._asdict(), 2)
        return values

    def _extremes_as_dict(self) -> dict[str, Any]:
        if not self.extremes:
            return {"extremes": None, "peaks": []}
        threshold = self.extremes.threshold
        fit = {
            "distribution": self.extremes.distribution,
            "shape": self.extremes.shape,
            "threshold": None if threshold is None else round(threshold, DECIMALS),
            "years": round(self.extremes.years, 2),
        }
        return {"extremes": fit, "peaks": self.extremes.peaks.round(DECIMALS).reset_index().to_dict("records")}


def summarise(
    levels: Levels,
    trend: Trend,
    *,
    land: LandMotion | None = None,
    year: int | None = None,
    flood_level: float | None = None,
    threshold: float | None = None,
    annual_maxima: bool = False,
) -> TrendSummary:
    """Add floods and land motion to a trend. Floods are left out, with a note, unless the levels can give them.

    Args:
        levels: The record, in metres by time.
        trend: Its trend.
        land: The motion of the land under the gauge.
        year: The year to extrapolate to. For a record that ends in the 2020s, the default is 2040.
        flood_level: Days above this are counted, in metres. The default is the level of the shortest return period.
        threshold: As for `fit_extremes`.
        annual_maxima: As for `fit_extremes`.

    Raises:
        InputError: `year` is not after the record, or an argument asks for floods that the levels cannot give.
    """
    year = year or trend.last_year // 10 * 10 + 20
    if year <= trend.last_year:
        raise InputError(f"The record runs to {trend.last_year}: give a `year` after that.")
    notes = [*trend.notes, f"Figures for {year} are an extrapolation of the straight line, not a climate projection."]
    try:
        extremes = fit_extremes(levels, trend, threshold=threshold, annual_maxima=annual_maxima)
    except InputError as error:
        if flood_level is not None or threshold is not None or annual_maxima:
            raise
        return TrendSummary(trend, land, None, year, None, [*notes, str(error)])
    if flood_level is None:
        flood_level = round(float(extremes.return_levels(trend.last_year)["level"].iloc[0]), 2)
    return TrendSummary(trend, land, extremes, year, flood_level, notes + extremes.notes)


def _rounded(values: dict[str, float], decimals: int = DECIMALS) -> dict[str, float]:
    return {name: round(value, decimals) for name, value in values.items()}
