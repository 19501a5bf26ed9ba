"""The query parameters that several routes share."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import Path, Query
from pydantic import AfterValidator

from marigraph.store.reader import Store
from marigraph_core.errors import InputError
from marigraph_core.units import SECONDS_PER_DAY

FIRST_YEAR = 1700
LAST_YEAR = 2199
MAX_POINTS = 5000
MAX_LIMIT = 10_000
MAX_ID = 2**53  # This is the largest whole number that JavaScript holds exactly.


def _check_time(time: datetime) -> datetime:
    if not FIRST_YEAR <= time.year <= LAST_YEAR:
        raise ValueError(f"give a time in the years {FIRST_YEAR} to {LAST_YEAR}")
    return time if time.tzinfo else time.replace(tzinfo=UTC)


QueryTime = Annotated[datetime, AfterValidator(_check_time)]
Since = Annotated[QueryTime | None, Query(description="By default a day before `until`. UTC unless it names a zone.")]
Until = Annotated[QueryTime | None, Query(description="Left out of the period. By default just after the last record.")]
Points = Annotated[int, Query(ge=2, le=MAX_POINTS)]
Limit = Annotated[int, Query(ge=1, le=MAX_LIMIT)]
PathId = Annotated[int, Path(ge=1, le=MAX_ID)]


def resolve_period(store: Store, name: str, since: datetime | None, until: datetime | None) -> tuple[float, float]:
    """Return the start and end that a request asks for, in Unix seconds, with the defaults filled in.

    Raises:
        InputError: If `since` is not before `until`.
    """
    end = until.timestamp() if until else _just_after_last_record(store, name)
    start = since.timestamp() if since else end - SECONDS_PER_DAY
    if start < end:
        return start, end
    if until:
        raise InputError("since must be before until.")
    return start, start + SECONDS_PER_DAY


def _just_after_last_record(store: Store, name: str) -> float:
    last: float = store.about(name)["last"] or store.station(name).now
    return last + 1
