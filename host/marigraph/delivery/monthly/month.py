"""One calendar month of one station, as the report and the centres' files need it."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from marigraph.delivery.details import DeliveryDetails
from marigraph.means import monthly_means
from marigraph.store import datums, exports, means, records, station_history
from marigraph.store.columns import Column, Table
from marigraph.store.database import FOREVER, Database
from marigraph.store.stations import StationRow, get_station
from marigraph_core.errors import InputError
from marigraph_core.quality import Flag, Reason
from marigraph_core.units import SECONDS_PER_DAY, SECONDS_PER_HOUR, SECONDS_PER_MINUTE

MONTHS_PER_YEAR = 12
SHORTEST_LISTED_GAP_S = 10 * SECONDS_PER_MINUTE

# A suspect level with one of these reasons is known not to be the true height of the sea.
UNTRUE_REASONS = (
    Reason.STEP,
    Reason.MAINTENANCE,
    Reason.UNCORRECTED,
    Reason.IMPLAUSIBLE,
    Reason.AT_LEAST,
    Reason.AT_MOST,
    Reason.DRY,
)


class Month(NamedTuple):
    """A calendar month in UTC."""

    year: int
    number: int

    @classmethod
    def parse(cls, text: str | None) -> Self:
        """Read a month such as "2026-03". None stands for the last month that has ended.

        Raises:
            InputError: The text is no month, or the month has not ended.
        """
        now = datetime.now(UTC)
        if text is None:
            year, index = divmod(now.year * MONTHS_PER_YEAR + now.month - 2, MONTHS_PER_YEAR)
            return cls(year, index + 1)
        match = re.fullmatch(r"(1[89]\d\d|2\d\d\d)[-/.](0?[1-9]|1[0-2])", text.strip())
        if not match:
            raise InputError(f"{text!r} is not a month: write `month` like 2026-03.")
        month = cls(int(match[1]), int(match[2]))
        if month.until > now.timestamp():
            raise InputError(f"{month} has not ended yet: give an earlier `month`.")
        return month

    @property
    def since(self) -> int:
        """Its start, in Unix seconds."""
        return int(datetime(self.year, self.number, 1, tzinfo=UTC).timestamp())

    @property
    def until(self) -> int:
        """The start of the next month, in Unix seconds."""
        return Month(self.year + self.number // MONTHS_PER_YEAR, self.number % MONTHS_PER_YEAR + 1).since

    @property
    def days(self) -> int:
        """Its number of days."""
        return (self.until - self.since) // SECONDS_PER_DAY

    def __str__(self) -> str:
        return f"{self.year}-{self.number:02}"


class Gap(NamedTuple):
    """A period with no level, and the reason that most of its records give."""

    since: float
    until: float
    cause: str


@dataclass(frozen=True)
class StationMonth:
    """What is delivered for one station and month. Simulated levels count as rejected."""

    month: Month
    station: StationRow
    details: DeliveryDetails
    facts: dict[str, str]  # `datum` and `bench_mark`, where they are known
    datum_changes: list[datums.DatumChange]  # all but the first datum, up to the end of the month
    levelling: station_history.Levelling | None
    events: list[station_history.HistoryEvent]  # the whole history
    minutes: Table  # the month's minute means
    hourly_levels: Column  # one for each hour of the month; NaN where there is none that is true
    monthly: pd.DataFrame  # `level` and `missing_days` for each month of the record, up to this one

    @classmethod
    def read(cls, db: Database, station: int, month: Month, details: DeliveryDetails) -> Self:
        """Read it from the store, whose means must be up to date."""
        means.check_up_to_date(db, station, -FOREVER, month.until)
        simulated_runs = records.simulated_runs(db, station)
        minutes = means.read(db, station, SECONDS_PER_MINUTE, month.since, month.until)
        is_simulated = _overlaps(simulated_runs, minutes["time"], minutes["time"] + SECONDS_PER_MINUTE)
        minutes["level"][is_simulated] = np.nan
        minutes["flag"][is_simulated] = Flag.REJECTED
        # The daily filter reaches almost a day beyond the month.
        hours = means.read_hours(db, station, until=month.until + SECONDS_PER_DAY)
        is_untrue = _overlaps(simulated_runs, hours["time"] - means.HALF_HOUR_S, hours["time"] + means.HALF_HOUR_S)
        is_untrue |= np.isin(hours["reason"], UNTRUE_REASONS)
        levels = pd.Series(np.where(is_untrue, np.nan, hours["level_at_hour"]), means.as_times(hours["time"]))
        hours_of_month = means.as_times(np.arange(month.since, month.until, SECONDS_PER_HOUR, dtype=float))
        return cls(
            month=month,
            station=get_station(db, station),
            details=details,
            facts=exports.attributes(db, station, month.since, month.until),
            datum_changes=[each for each in datums.changes(db, station)[1:] if each.since < month.until],
            levelling=station_history.last_levelling(db, station, month.until),
            events=station_history.list_events(db, station),
            minutes=minutes,
            hourly_levels=np.asarray(levels.reindex(hours_of_month), np.float64),
            monthly=_monthly_means(levels, month),
        )

    @property
    def has_levels(self) -> bool:
        """Whether the month has any level at all."""
        return not np.isnan(self.minutes["level"]).all()

    @property
    def changes_datum(self) -> bool:
        """Whether the month's levels are above more than one datum."""
        return any(change.since > self.month.since for change in self.datum_changes)

    @property
    def missing_days(self) -> int:
        """The number of its days that have no daily mean."""
        return int(self.monthly["missing_days"].iloc[-1])

    def share_of_time(self, *flags: Flag) -> float:
        """Return the share of the month, from 0 to 1, that has a level with one of these flags."""
        chosen = np.isin(self.minutes["flag"], flags) & ~np.isnan(self.minutes["level"])
        return min(1.0, float(self.minutes["seconds"][chosen].sum()) / (self.month.until - self.month.since))

    def gaps(self) -> list[Gap]:
        """Return the month's gaps of ten minutes or more, in time order."""
        has_level = ~np.isnan(self.minutes["level"])
        starts = self.minutes["time"][has_level]
        # An imported level stands for its whole sampling interval.
        ends = starts + np.maximum(self.minutes["seconds"][has_level], SECONDS_PER_MINUTE)
        edges = zip([self.month.since, *ends.tolist()], [*starts.tolist(), self.month.until], strict=True)
        return [
            Gap(start, end, self._cause(start, end)) for start, end in edges if end - start >= SHORTEST_LISTED_GAP_S
        ]

    def _cause(self, since: float, until: float) -> str:
        rows = slice(*self.minutes["time"].searchsorted([since, until]))
        if rows.start == rows.stop:
            return "no records"
        reason = Reason(int(np.bincount(self.minutes["reason"][rows].astype(int)).argmax()))
        if reason == Reason.DRY:
            return "dry"
        if (self.minutes["flag"][rows] == Flag.REJECTED).any():
            return f"rejected ({reason.label})" if reason else "rejected"
        return "records with no level"


def _overlaps(simulated_runs: list[records.SimulatedRun], starts: Column, ends: Column) -> NDArray[np.bool_]:
    overlaps = np.zeros(len(starts), bool)
    for run in simulated_runs:
        overlaps |= (starts <= run.last) & (ends > run.first)
    return overlaps


def _monthly_means(hourly: "pd.Series[float]", month: Month) -> pd.DataFrame:
    """Return a row for every month from the first with a level until `month`, indexed by the months' starts."""
    hourly = hourly.dropna()
    last = pd.Timestamp(month.since, unit="s", tz="UTC")
    if hourly.empty:
        found = pd.DataFrame({"level": [np.nan], "missing_days": [np.nan]}, [last])
    else:
        every_hour = hourly.reindex(pd.date_range(hourly.index[0], hourly.index[-1], freq="h"))
        found = monthly_means(every_hour)[["level", "missing_days"]]
        found.index = pd.DatetimeIndex([time.normalize().replace(day=1) for time in found.index])
    months = pd.date_range(min(found.index[0], last), last, freq="MS")
    found = found.reindex(months)
    return found.fillna({"missing_days": pd.Series(months.days_in_month, months)})
