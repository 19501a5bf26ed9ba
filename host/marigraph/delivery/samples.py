"""The levels that warning centres get: a gauge's own records, and the means of whole minutes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from marigraph.store import means, records
from marigraph.store.columns import Column, Table, select_rows
from marigraph.store.database import FOREVER, Database
from marigraph_core.protocol.entries import INTERVAL_S
from marigraph_core.quality import Reason
from marigraph_core.units import MILLIMETRES_PER_METRE, SECONDS_PER_DAY, SECONDS_PER_MINUTE

TIME_TOLERANCE_S = 0.01


@dataclass(frozen=True)
class LevelSource:
    """One station's levels in the store. Periods run from `since` until before `until`.

    Attributes:
        db: The store.
        station: The station's id.
        include_simulated: Whether to give the levels of a gauge that read a simulator.
    """

    db: Database
    station: int
    include_simulated: bool

    def days(self, since: float, until: float) -> list[int]:
        """Return the start of each UTC day that has a record in the period."""
        days = []
        while (time := records.oldest_time(self.db, self.station, since)) is not None and time < until:
            days.append(int(time // SECONDS_PER_DAY * SECONDS_PER_DAY))
            since = days[-1] + SECONDS_PER_DAY
        return days

    def time_of_record_before(self, until: float) -> float | None:
        """Return the time of the last record before `until`, or None."""
        return records.newest_time(self.db, self.station, until)

    def record_levels(self, since: float, until: float) -> Table:
        """Return the period's 5-second records that have a level, with no time twice."""
        table = self._sea_levels(since, until)
        table = select_rows(table, table["interval_s"] == INTERVAL_S)
        return select_rows(table, np.diff(table["time"], prepend=-FOREVER) > 0)

    def minute_levels(self, since: float, until: float) -> Table:
        """Return the mean of each minute that has a level and lies wholly in the period, stamped with its start."""
        start = -(-since // SECONDS_PER_MINUTE) * SECONDS_PER_MINUTE
        end = until // SECONDS_PER_MINUTE * SECONDS_PER_MINUTE
        return means.combine(means.as_means(self._sea_levels(start, end)), SECONDS_PER_MINUTE)

    def _sea_levels(self, since: float, until: float) -> Table:
        table = records.read(self.db, self.station, since, until)
        usable = ~np.isnan(means.as_means(table)["level"]) & (table["interval_s"] <= SECONDS_PER_MINUTE)
        # A level during maintenance may be a technician's hand, which must not reach a warning centre as a wave.
        usable &= table["reason"] != Reason.MAINTENANCE
        if not self.include_simulated:
            usable &= ~np.isin(table["run"], [run.key for run in records.simulated_runs(self.db, self.station)])
        return select_rows(table, usable)


def complete_until(db: Database, station: int) -> float:
    """Return the time before which the station's levels are complete. A gauge's present minute is still to end."""
    newest = records.newest_time(db, station)
    if newest is None or not records.newest_is_from_gauge(db, station):
        return FOREVER
    return newest + INTERVAL_S


def millimetres(levels: Column) -> NDArray[np.int32]:
    """Round levels in metres to whole millimetres."""
    return np.rint(levels * MILLIMETRES_PER_METRE).astype(np.int32)


def regular_stretches(times: Column, interval_s: float, labels: Column | None = None) -> list[slice]:
    """Split rows wherever they are not `interval_s` apart, and wherever `labels` changes."""
    is_break = np.abs(np.diff(times) - interval_s) > TIME_TOLERANCE_S
    if labels is not None:
        is_break |= labels[1:] != labels[:-1]
    starts = [0, *(np.flatnonzero(is_break) + 1).tolist()] if len(times) else []
    return [slice(start, end) for start, end in zip(starts, [*starts[1:], len(times)], strict=False)]
