"""Files of what a station's page shows, written as `marigraph export` writes them."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Literal, get_args

import anyio.to_thread
import pandas as pd
from fastapi import APIRouter, HTTPException
from starlette.responses import StreamingResponse

from marigraph.store.exports import PLACE_FACTS, Every
from marigraph.store.reader import Store
from marigraph.store.waves import predict_tide
from marigraph.web.context import Host, WebContext
from marigraph.web.parameters import Since, Until, resolve_period
from marigraph_core.errors import InputError, MarigraphError

MAX_ROWS = 600_000  # This is a month of records, a year of minutes, or 68 years of hours.
MAX_WAITING_DOWNLOADS = 8
BLOCK_BYTES = 2**18
MEDIA_TYPES = {".csv": "text/csv", ".nc": "application/x-netcdf"}

router = APIRouter(prefix="/api/stations/{name}", default_response_class=StreamingResponse)


@router.get("/export")
async def export(
    host: Host,
    name: str,
    since: Since = None,
    until: Until = None,
    every: Every | None = None,
    format: Literal["csv", "nc"] = "csv",
) -> StreamingResponse:
    """Records, or means with their lowest and highest levels, with the tide. By default the finest that fits."""

    def write() -> StreamingResponse:
        start, end = resolve_period(host.store, name, since, until)
        resolution = _finest_that_fits(host.store, name, start, end, [every] if every else get_args(Every))
        tables = (_add_tide(host.store, name, table) for table in host.store.export(name, start, end, resolution))
        file_name = f"{name}_{datetime.fromtimestamp(start, UTC):%Y%m%dT%H%M%SZ}_{resolution}s.{format}"
        return _file_response(tables, file_name)

    return await _run_in_turn(host, write)


@router.get("/forecast.csv")
async def forecast_table(host: Host, name: str) -> StreamingResponse:
    """The hours of the last forecast."""

    def write() -> StreamingResponse:
        forecast = host.store.forecast(name)
        if not forecast:
            raise InputError(f"{name} has no forecast yet.")
        table = pd.DataFrame(forecast["hours"]).assign(issued=forecast["issued"])
        return _file_response([table], f"{name}_forecast.csv")

    return await _run_in_turn(host, write)


async def _run_in_turn(host: WebContext, write: Callable[[], StreamingResponse]) -> StreamingResponse:
    """A download waits for those before it without holding a thread, so the page's other requests go on."""
    if host.pending_downloads > MAX_WAITING_DOWNLOADS:
        raise HTTPException(429, "Too many downloads are waiting: try again in a moment.", {"Retry-After": "5"})
    host.pending_downloads += 1
    try:
        return await anyio.to_thread.run_sync(write, limiter=host.download_limiter)
    finally:
        host.pending_downloads -= 1


def _finest_that_fits(store: Store, name: str, since: float, until: float, choices: Iterable[Every]) -> Every:
    for every in choices:
        if store.count_rows(name, since, until, every, MAX_ROWS + 1) <= MAX_ROWS:
            return every
    raise InputError(f"A download holds at most {MAX_ROWS:,} rows: ask for less, or use marigraph export.")


def _add_tide(store: Store, name: str, table: pd.DataFrame) -> pd.DataFrame:
    if len(table):
        tide = predict_tide(store, name, table.index.to_numpy("M8[ms]").astype(float) / 1000)
        if tide is not None:
            table["tide"] = tide.round(4)
    return table


def _file_response(tables: Iterable[pd.DataFrame], file_name: str) -> StreamingResponse:
    """The file is whole before its first byte is sent, so a failure cannot pass for a short download."""
    from marigraph.formats import write  # This imports pyarrow, which the host need not load until now.

    try:
        with tempfile.TemporaryDirectory(prefix="marigraph-") as folder:
            path = Path(folder, file_name)
            write(tables, path, facts=PLACE_FACTS)
            file = path.open("rb")  # An open file stays readable after its folder is deleted.
    except OSError as error:
        raise MarigraphError(f"The host cannot write the download ({error.strerror}): free some space.") from error
    headers = {
        "Content-Disposition": f'attachment; filename="{file_name}"',
        "Content-Length": str(os.fstat(file.fileno()).st_size),
    }
    return StreamingResponse(_read_blocks(file), headers=headers, media_type=MEDIA_TYPES[path.suffix])


def _read_blocks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        yield from iter(lambda: file.read(BLOCK_BYTES), b"")
