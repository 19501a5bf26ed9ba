"""Files of what the dashboard shows, written as `marigraph export` writes them."""

import os
import tempfile
import threading
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Literal

import pandas as pd
from fastapi import APIRouter, HTTPException
from starlette.responses import StreamingResponse

from marigraph.store.database import find_station, snapshot, value
from marigraph.store.exports import Every
from marigraph.store.reader import Store
from marigraph.web import series
from marigraph.web.overview import Host
from marigraph.web.periods import Since, Until, period
from marigraph_core.errors import InputError, MarigraphError

MOST_ROWS = 600_000  # a month of records, a year of minutes, or 68 years of hours
ROWS: dict[Every, str] = {"record": "shown WHERE", "minute": "means WHERE step = 60 AND", "hour": "hours WHERE"}
MEDIA = {"csv": "text/csv", "nc": "application/x-netcdf"}
PATIENCE = 1  # seconds to wait for another download to be written

router = APIRouter(prefix="/api/stations/{name}", default_response_class=StreamingResponse)
_writing = threading.Lock()  # NetCDF's library is not safe in threads, and pages must keep theirs


@router.get("/export")
def export(
    host: Host,
    name: str,
    since: Since = None,
    until: Until = None,
    every: Every | None = None,
    format: Literal["csv", "nc"] = "csv",
) -> StreamingResponse:
    """Records, or means with their lowest and highest levels, with the tide. By default the finest that fits."""
    start, end = period(host.store, name, since, until)
    choices = [every] if every else list(ROWS)
    if not (every := next((each for each in choices if _fits(host.store, name, start, end, each)), None)):
        raise InputError(f"A download holds at most {MOST_ROWS:,} rows: ask for less, or use marigraph export.")
    tables = (_with_tide(host.store, name, each) for each in host.store.export(name, start, end, every))
    return _send(tables, f"{name}_{datetime.fromtimestamp(start, UTC):%Y%m%dT%H%M%SZ}_{every}s.{format}")


@router.get("/forecast.csv")
def forecast_table(host: Host, name: str) -> StreamingResponse:
    """The hours of the last forecast."""
    if not (forecast := host.store.forecast(name)):
        raise InputError(f"{name} has no forecast yet.")
    return _send([pd.DataFrame(forecast["hours"]).assign(issued=forecast["issued"])], f"{name}_forecast.csv")


def _fits(store: Store, name: str, since: float, until: float, every: Every) -> bool:
    query = f"SELECT 1 FROM {ROWS[every]} station = ? AND time >= ? AND time < ? LIMIT 1 OFFSET ?"
    with snapshot(store.folder) as db:
        return not value(db, query, find_station(db, name), since, until, MOST_ROWS)


def _with_tide(store: Store, name: str, table: pd.DataFrame) -> pd.DataFrame:
    seconds = table.index.to_numpy("M8[ms]").astype(float) / 1000
    if len(table) and (tide := series.tide(store, name, seconds)) is not None:
        table["tide"] = tide.round(4)
    return table


def _send(tables: Iterable[pd.DataFrame], file_name: str) -> StreamingResponse:
    """The file is whole before its first byte is sent, so a failure cannot pass for a short download."""
    from marigraph.formats import write

    if not _writing.acquire(timeout=PATIENCE):
        raise HTTPException(429, "Another download is being written: try again in a moment.", {"Retry-After": "5"})
    try:
        with tempfile.TemporaryDirectory(prefix="marigraph-") as folder:
            write(tables, path := Path(folder, file_name))
            file = path.open("rb")  # it stays readable after its folder is gone
    except OSError as error:
        raise MarigraphError(f"The host cannot write the download ({error.strerror}): free some space.") from error
    finally:
        _writing.release()
    headers = {
        "Content-Disposition": f'attachment; filename="{file_name}"',
        "Content-Length": str(os.fstat(file.fileno()).st_size),
    }
    return StreamingResponse(_blocks(file), headers=headers, media_type=MEDIA[path.suffix[1:]])


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        yield from iter(lambda: file.read(1 << 18), b"")
