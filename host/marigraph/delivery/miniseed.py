"""miniSEED 2 of whole millimetres, and an archive of it in SeisComP's SDS layout."""

import os
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from pymseed import DataEncoding, MiniSEEDError, MS3Record, MS3TraceList

from marigraph.delivery import samples
from marigraph.delivery.channels import CHANNELS, Channel
from marigraph.delivery.samples import LevelSource
from marigraph.store.columns import Table
from marigraph.store.queues import Period
from marigraph_core.files import whole_file
from marigraph_core.units import MILLISECONDS_PER_SECOND, NANOSECONDS_PER_SECOND, SECONDS_PER_DAY

RECORD_BYTES = 512  # SeedLink carries no other size.
FORMAT_VERSION = 2
MAX_COUNT = 2**28 - 1  # Steim 2 has 30 bits for the difference between two samples.
LISTED_PERIOD_S = 2 * SECONDS_PER_DAY  # For a longer period it is quicker to list the files than to try each day.


class StreamId(NamedTuple):
    """The codes of one channel of one station. The location code is always empty."""

    network: str
    station: str
    channel: Channel


def encode(stream: StreamId, table: Table) -> bytes:
    """Return the levels as miniSEED records. A missing sample starts a new record, which readers see as a gap."""
    source_id = f"FDSN:{stream.network}_{stream.station}__{'_'.join(stream.channel.code)}"
    interval_s = stream.channel.interval_s
    counts = samples.millimetres(table["level"]).clip(-MAX_COUNT, MAX_COUNT)
    encoded: list[bytes] = []
    for rows in samples.regular_stretches(table["time"], interval_s):
        start_ms = round(table["time"][rows.start] * MILLISECONDS_PER_SECOND)
        start_ns = start_ms * (NANOSECONDS_PER_SECOND // MILLISECONDS_PER_SECOND)
        traces = MS3TraceList()
        traces.add_data(source_id, counts[rows], "i", -interval_s, starttime=start_ns)  # A negative rate is a period.
        encoded += traces.generate(
            max_record_length=RECORD_BYTES, encoding=DataEncoding.STEIM2, format_version=FORMAT_VERSION
        )
    return b"".join(encoded)


def update_archive(
    source: LevelSource, folder: Path, network: str, code: str, changed: Period, complete_until: float
) -> None:
    """Make the archive's day files agree with the store, after the records of a period have changed.

    New samples are appended, so that a program that follows the files sees each of them once. Any other change
    replaces its day's file whole. Doing this twice changes nothing.

    Args:
        source: The station's levels.
        folder: The root of the archive.
        network: The network's code.
        code: The station's code.
        changed: The period whose records have changed.
        complete_until: Nothing is written beyond this time.
    """
    # The last minute before an outage is known to be complete only when the next record comes.
    previous = source.time_of_record_before(changed.since)
    days = source.days(changed.since if previous is None else previous, changed.until)
    for channel in CHANNELS:
        stream = StreamId(network, code, channel)
        for day in sorted({*days, *_archived_days(folder, stream, changed)}):
            path = day_file(folder, stream, day)
            end = min(day + SECONDS_PER_DAY, complete_until)
            last_sample = _time_of_last_sample(path)
            # A sample covers its whole interval. The queue holds whole seconds, but a time may have a fraction.
            if last_sample is not None and changed.since >= (last_sample + channel.interval_s) // 1:
                _append(path, encode(stream, channel.read(source, last_sample + samples.TIME_TOLERANCE_S, end)))
            else:
                _replace(path, encode(stream, channel.read(source, day, end)))


def day_file(folder: Path, stream: StreamId, day: int) -> Path:
    """Return the file of the day that starts at this Unix time."""
    date = datetime.fromtimestamp(day, UTC)
    network, station, channel = stream
    name = f"{network}.{station}..{channel.code}.D.{date:%Y.%j}"
    return folder / f"{date:%Y}" / network / station / f"{channel.code}.D" / name


def _archived_days(folder: Path, stream: StreamId, period: Period) -> list[int]:
    """Return the days of the period that have a file. Their records may since have been moved or removed."""
    first_day = period.since // SECONDS_PER_DAY * SECONDS_PER_DAY
    if period.until - period.since <= LISTED_PERIOD_S:
        days = range(first_day, period.until, SECONDS_PER_DAY)
        return [day for day in days if day_file(folder, stream, day).exists()]
    paths = folder.glob(f"*/{stream.network}/{stream.station}/{stream.channel.code}.D/{stream.network}.*.D.????.???")
    starts = (datetime.strptime(path.name[-len("2026.001") :] + "Z", "%Y.%j%z").timestamp() for path in paths)
    return [int(start) for start in starts if first_day <= start < period.until]


def _replace(path: Path, content: bytes) -> None:
    if not content:
        path.unlink(missing_ok=True)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with whole_file(path) as scratch:
        scratch.write_bytes(content)


def _append(path: Path, content: bytes) -> None:
    if content:
        with path.open("ab") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())  # The period is about to leave the queue.


def _time_of_last_sample(path: Path) -> float | None:
    """Return None if there is no file, or if a crash has torn its end."""
    size = path.stat().st_size if path.exists() else 0
    if size == 0 or size % RECORD_BYTES:
        return None
    with path.open("rb") as file:
        file.seek(-RECORD_BYTES, os.SEEK_END)
        try:
            return float(MS3Record.parse(file.read()).endtime_seconds)
        except MiniSEEDError:
            return None
