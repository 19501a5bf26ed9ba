"""The order of a review's checks. Each works on the record as the checks before it would correct it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from marigraph.corrections import adjustments
from marigraph.means import Levels
from marigraph.review import comparison
from marigraph.review.clock import ClockCheck, check_clock
from marigraph.review.datum import LEAST_DAYS, check_datum
from marigraph.review.faults import check_excursions, check_tide_shape
from marigraph.review.findings import Finding, Review
from marigraph.review.residuals import (
    DayGrid,
    Floats,
    TimedLevels,
    as_floats,
    fit_steady_tide,
    main_constituents,
    predict,
    row_means,
    time_index,
    timestamp,
    unix_times,
)
from marigraph.tides import Tide
from marigraph_core.errors import InputError
from marigraph_core.units import HOURS_PER_DAY, SECONDS_PER_DAY, SECONDS_PER_YEAR

SHORTEST_RECORD_DAYS = 15  # a spring-neap cycle
LONGEST_RECORD_YEARS = 300
MOST_CLOCK_PASSES = 3
LEAST_SHARE_TO_REFIT = 0.65
CLOSE_UP_S = SECONDS_PER_DAY  # on each side of a finding's start
SECOND_SENSOR = "the second sensor"


def review_record(
    levels: Levels,
    latitude: float | None = None,
    *,
    neighbours: Mapping[str, Levels] | Iterable[Levels] = (),
    second_sensor: Levels | None = None,
) -> Review:
    """Look for clock errors, summer time, datum shifts, drift and long faults in a whole record.

    Args:
        levels: Metres, indexed by time, an hour apart or closer. A table's `flag`, `reason` and `pressure` are used.
        latitude: Degrees north. The default is the one in `levels.attrs`.
        neighbours: The levels of other stations that feel the same weather, by name or in a list. Their datums and
            intervals do not matter.
        second_sensor: The levels of another sensor at the same station, on any datum.

    Raises:
        InputError: If there is no latitude, or the levels are too few or too far apart.
    """
    table = _as_table(levels)
    latitude = table.attrs.get("latitude") if latitude is None else latitude
    if latitude is None:
        raise InputError("The levels do not state the station's latitude: give `latitude`, in degrees north.")
    recorded = TimedLevels.of(table)
    recorded_hourly = _hourly(recorded)
    grid = DayGrid.around(recorded_hourly)
    notes = []

    clock, samples, tide = _settle_clock(recorded, recorded_hourly, grid, latitude)
    hourly = grid.place(samples.hourly() if clock.findings else recorded_hourly)
    hourly_tide = predict(tide, grid.hours)
    faults = check_tide_shape(grid, hourly, hourly_tide)
    hourly[faults.is_faulty] = np.nan
    clock = replace(clock, daily_lags_s=np.where(faults.is_faulty.any(axis=1), np.nan, clock.daily_lags_s))
    if not clock.is_sensitive:
        notes.append("The tide is too small beside the weather to show any but large and long clock errors.")
    residuals = row_means(hourly - hourly_tide)

    references = _neighbour_references(neighbours, grid, latitude, residuals, notes)
    sensor_hourly = None
    if second_sensor is not None:
        sensor_hourly = grid.place(TimedLevels.of(_as_table(second_sensor)).hourly())
        sensor = comparison.sensor_reference(SECOND_SENSOR, hourly - hourly_tide, hourly - sensor_hourly)
        if np.isfinite(sensor.predictors).sum() < comparison.LEAST_SHARED_DAYS:
            raise InputError("The second sensor shares too few days with these levels: give one of the same period.")
        references.append(sensor)
    names = [reference.name for reference in references]
    if not references:
        notes.append("With no neighbour or second sensor, only a sudden or large datum shift can be told from the sea.")
    if weather := comparison.weather_reference(grid, table):
        references.append(weather)
    compared = comparison.compare(residuals, references)
    datum = check_datum(_without(samples, faults.findings), tide, grid, residuals, compared, references)
    excursions = check_excursions(grid, _unexplained(datum.anomalies, datum.changes), compared.sigmas)

    in_true_time = [*faults.findings, *datum.findings, *excursions]
    findings = [*clock.findings, *(_in_recorded_time(finding, clock.findings) for finding in in_true_time)]
    findings.sort(key=lambda finding: finding.since)
    hours = time_index(grid.hours.ravel())
    hourly_table = pd.DataFrame({"level": grid.place(recorded_hourly).ravel(), "tide": hourly_tide.ravel()}, hours)
    hourly_table["residual"] = hourly_table["level"] - hourly_table["tide"]
    daily = {"lag_s": clock.daily_lags_s, "residual": residuals, "anomaly": datum.anomalies, "changes": datum.changes}
    span = slice(recorded_hourly.index[0], recorded_hourly.index[-1])
    return Review(
        findings=findings,
        notes=notes,
        hourly=hourly_table[span],
        daily=pd.DataFrame(daily, time_index(grid.hours.mean(axis=1))),
        close_ups=[_close_up(recorded, tide, finding) for finding in findings],
        references=names,
        second_sensor=None if sensor_hourly is None else pd.Series(sensor_hourly.ravel(), hours)[span],
        metadata=dict(table.attrs) | {"latitude": latitude},
    )


def _as_table(levels: Levels) -> pd.DataFrame:
    table = levels.to_frame("level") if isinstance(levels, pd.Series) else levels
    if "level" not in table or not isinstance(table.index, pd.DatetimeIndex):
        raise InputError("Levels must be a Series, or a DataFrame with a column named level, indexed by time.")
    return table


def _hourly(samples: TimedLevels) -> "pd.Series[float]":
    if len(samples.times) and np.ptp(samples.times) > LONGEST_RECORD_YEARS * SECONDS_PER_YEAR:
        raise InputError(f"The levels span more than {LONGEST_RECORD_YEARS} years: look for a wrong date.")
    hourly = samples.hourly()
    if hourly.count() < SHORTEST_RECORD_DAYS * HOURS_PER_DAY:
        raise InputError(
            f"{hourly.count():,} hours have a level, which is too few for a review: "
            f"give at least {SHORTEST_RECORD_DAYS} days of levels, and a year if you can."
        )
    return hourly


def _settle_clock(
    recorded: TimedLevels, hourly: "pd.Series[float]", grid: DayGrid, latitude: float
) -> tuple[ClockCheck, TimedLevels, Tide]:
    """Return the clock's errors, the samples at their true times, and their tide.

    The errors spoil the tide by which they are found. Its minor constituents suffer most, so the first search does
    without them. The tide is then fitted again, without the errors, until they stay the same.
    """
    levels = grid.place(hourly)
    tide = fit_steady_tide(hourly, latitude)
    clock = check_clock(recorded, grid, levels, main_constituents(tide), latitude)
    for _ in range(MOST_CLOCK_PASSES):
        sizes = [finding.size for finding in clock.findings]
        if sizes:
            tide = fit_steady_tide(_for_refit(recorded, clock.findings).hourly(), latitude)
        clock = check_clock(recorded, grid, levels, tide, latitude)
        if sizes == [finding.size for finding in clock.findings]:
            break
    return clock, _at_true_times(recorded, clock.findings), tide


def _time_corrections_s(recorded: TimedLevels, clock_errors: list[Finding]) -> Floats:
    return adjustments(recorded.times, [line for error in clock_errors for line in error.corrections()]).time_s


def _at_true_times(recorded: TimedLevels, clock_errors: list[Finding]) -> TimedLevels:
    return TimedLevels(recorded.times + _time_corrections_s(recorded, clock_errors), recorded.levels).sorted()


def _for_refit(recorded: TimedLevels, clock_errors: list[Finding]) -> TimedLevels:
    """Leave the periods in error out if the rest will do, since a fit would bear out even a wrong correction."""
    is_right = _time_corrections_s(recorded, clock_errors) == 0
    if is_right.mean() >= LEAST_SHARE_TO_REFIT:
        return TimedLevels(recorded.times[is_right], recorded.levels[is_right])
    return _at_true_times(recorded, clock_errors)


def _neighbour_references(
    neighbours: Mapping[str, Levels] | Iterable[Levels],
    grid: DayGrid,
    latitude: float,
    residuals: Floats,
    notes: list[str],
) -> list[comparison.Reference]:
    """Return the neighbours that are of use, and add a note for each of the others."""
    if not isinstance(neighbours, Mapping):
        neighbours = {
            str(levels.attrs.get("station") or f"neighbour {number}"): levels
            for number, levels in enumerate(neighbours, 1)
        }
    references = []
    for name, levels in neighbours.items():
        try:
            hourly = _hourly(TimedLevels.of(_as_table(levels)))
            tide = fit_steady_tide(hourly, levels.attrs.get("latitude", latitude))
        except InputError as error:
            notes.append(f"Left out {name}. {error}")
            continue
        reference = comparison.neighbour_reference(name, grid, hourly - predict(tide, unix_times(hourly.index)))
        if comparison.explained_share(residuals, reference) >= comparison.LEAST_EXPLAINED_SHARE:
            references.append(reference)
        else:
            notes.append(f"Left out {name}, which shares too few days, or too little weather, with this station.")
    return references


def _close_up(recorded: TimedLevels, tide: Tide, finding: Finding) -> pd.DataFrame:
    start = finding.since.timestamp()
    near = recorded.between(start - CLOSE_UP_S, start + CLOSE_UP_S)
    return pd.DataFrame({"level": near.levels, "tide": predict(tide, near.times)}, time_index(near.times))


def _without(samples: TimedLevels, faults: list[Finding]) -> TimedLevels:
    rejected = adjustments(samples.times, [line for fault in faults for line in fault.corrections()]).rejected
    return TimedLevels(samples.times[~rejected], samples.levels[~rejected])


def _unexplained(anomalies: Floats, changes: Floats) -> Floats:
    """Take away the changes, and the slow variation of the sea. The day of a step is part old and part new."""
    left = pd.Series(anomalies - changes)
    left -= left.rolling(comparison.HIGH_PASS_DAYS, min_periods=LEAST_DAYS, center=True).median()
    steps = pd.Series(changes).ffill().diff().abs().rolling(3, min_periods=1, center=True).max()
    return as_floats(left.mask(left.abs() <= steps))


def _in_recorded_time(finding: Finding, clock_errors: list[Finding]) -> Finding:
    """Corrections are listed in the record's own times, which a clock error has moved."""

    def recorded(true_time: pd.Timestamp) -> pd.Timestamp:
        for error in clock_errors:
            moved = timestamp(true_time.timestamp() + error.size)
            if error.since <= moved <= error.until:
                return moved
        return true_time

    since = recorded(finding.since)
    return replace(finding, since=since, until=max(recorded(finding.until), since + pd.Timedelta(seconds=1)))
