"""The times that a request asks for."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import Query
from pydantic import AfterValidator

from marigraph.store.reader import Store
from marigraph_core.errors import InputError

DAY = 86_400


def _in_range(time: datetime) -> datetime:
    if not 1700 <= time.year < 2200:
        raise ValueError("give a time in the years 1700 to 2199")
    return time if time.tzinfo else time.replace(tzinfo=UTC)


Moment = Annotated[datetime, AfterValidator(_in_range)]
Since = Annotated[Moment | None, Query(description="By default a day before `until`. UTC unless it names a zone.")]
Until = Annotated[Moment | None, Query(description="Left out of the period. By default just after the last record.")]


def period(store: Store, name: str, since: datetime | None, until: datetime | None) -> tuple[float, float]:
    """In Unix seconds."""
    end = until.timestamp() if until else (store.about(name)["last"] or store.station(name).now) + 1
    start = since.timestamp() if since else end - DAY
    if until and start >= end:
        raise InputError("since must be before until.")
    return start, end if start < end else start + DAY
