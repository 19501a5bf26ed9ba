"""Monthly and annual means for the Permanent Service for Mean Sea Level, in the layout of its own files.

A month has a mean if at most 15 of its days are missing, and a year if at least 11 of its months have one.
"""

from datetime import UTC, datetime

import numpy as np
import pandas as pd

from marigraph.delivery.monthly.month import MONTHS_PER_YEAR, StationMonth
from marigraph.store.station_history import format_time
from marigraph.text import printable
from marigraph_core import __version__
from marigraph_core.units import MILLIMETRES_PER_METRE

MISSING_CODE = -99999
LEAST_MONTHS_PER_YEAR = 11
MOST_MISSING_DAYS_PER_YEAR = 30  # A year that lacks this many is marked Y.


def monthly_text(data: StationMonth) -> str:
    """Return a line for each month: the decimal year, millimetres, missing days, and flags."""
    lines = []
    for start, level, missing_days in _months_on_one_datum(data).itertuples():
        decimal_year = start.year + (start.month - 0.5) / MONTHS_PER_YEAR
        lines.append(f"{decimal_year:11.4f};{_millimetres(level):6d};{int(missing_days):2d};000\n")
    return "".join(lines)


def annual_text(data: StationMonth) -> str:
    """Return a line for each year that has ended. Each month counts by its number of days with a mean."""
    months = _months_on_one_datum(data)
    starts = pd.DatetimeIndex(months.index)
    days_with_mean = np.where(months["level"].isna(), 0, starts.days_in_month - months["missing_days"])
    years_of_change = {datetime.fromtimestamp(change.since, UTC).year for change in data.datum_changes}
    last_year = data.month.year if data.month.number == MONTHS_PER_YEAR else data.month.year - 1
    lines = []
    for year in range(starts[0].year, last_year + 1):
        rows = (starts.year == year) & (days_with_mean > 0)
        level = np.nan
        if rows.sum() >= LEAST_MONTHS_PER_YEAR and year not in years_of_change:
            level = float(np.average(months["level"][rows], weights=days_with_mean[rows]))
        missing_days = pd.Timestamp(year, 12, 31).day_of_year - days_with_mean[rows].sum()
        is_incomplete = missing_days >= MOST_MISSING_DAYS_PER_YEAR and not np.isnan(level)
        lines.append(f"{year:5d};{_millimetres(level):6d};{'Y' if is_incomplete else 'N'};000\n")
    return "".join(lines)


def notes_text(data: StationMonth) -> str:
    """Return what the PSMSL asks for beside the means: the datum, the bench marks, the method, and all changes."""
    latitude, longitude = data.details.position(data.station)
    lines = [
        f"Station: {data.station.name}",
        f"Position: latitude {latitude:.5f}, longitude {longitude:.5f}",
        f"Datum: {data.facts.get('datum', 'not known')}",
        f"Primary bench mark: {data.facts.get('bench_mark', 'not known')}",
    ]
    if data.levelling:
        lines.append(f"Last levelling: {format_time(data.levelling.time)}")
        lines += [f"  The datum is {height:.4f} m below {name}" for name, height in data.levelling.heights.items()]
    else:
        lines.append("Last levelling: none is logged")
    lines += [
        "Method: hourly levels, daily means by Doodson's X0 filter, and the mean of those in each month (UTC).",
        "Gaps: one or two hours are interpolated. No prediction is ever used.",
        f"Software: Marigraph {__version__}",
        "History:",
        *(f"  {format_time(each.since)} The datum became {each.name}." for each in data.datum_changes),
        *(f"  {format_time(each.time)} {each.summary} {each.note or ''}".rstrip() for each in data.events),
    ]
    return "".join(f"{printable(line)}\n" for line in lines)


def _months_on_one_datum(data: StationMonth) -> pd.DataFrame:
    """The mean of a month in which the datum changed would be above neither datum."""
    months = data.monthly.copy()
    for change in data.datum_changes:
        moment = pd.Timestamp(change.since, unit="s", tz="UTC")
        start = moment.normalize().replace(day=1)
        if start < moment and start in months.index:
            months.loc[start, "level"] = np.nan
    return months


def _millimetres(level: float) -> int:
    return MISSING_CODE if np.isnan(level) else round(level * MILLIMETRES_PER_METRE)
