"""WMO BUFR edition 4 messages of 1-minute levels, in the sequences 3 06 011 and 3 06 013."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pybufrkit.encoder import Encoder

from marigraph.delivery import samples
from marigraph.delivery.details import CODE_LENGTH, DeliveryDetails
from marigraph.delivery.samples import LevelSource
from marigraph.store.columns import Column, Table
from marigraph.store.queues import Period
from marigraph.store.stations import StationRow
from marigraph_core.files import whole_file
from marigraph_core.protocol.entries import INTERVAL_S
from marigraph_core.quality import Flag, Reason
from marigraph_core.units import MILLIMETRES_PER_METRE, SECONDS_PER_DAY, SECONDS_PER_MINUTE

DESCRIPTORS = [306011, 306013]
EDITION = 4
MASTER_TABLE_VERSION = 29
SURFACE_DATA_AT_SEA = 1  # Table A.
TIDE_GAUGE = 30  # Common code table C-13.
MAX_VALUES = 255  # The replication factor has eight bits.
LOWEST_LEVEL_M = -10.0
HIGHEST_LEVEL_M = 22.766

# Code table 0 22 120, the automated check of the level.
CHECK_GOOD = 0
CHECK_ABOVE_LIMIT = 1
CHECK_BELOW_LIMIT = 2
CHECK_RATE_OF_CHANGE = 3
CHECK_FLAT = 4
CHECK_QUALITY_PARAMETER = 8
CHECK_NOT_DONE = 11
_CHECK_OF_REASON = {
    Reason.AT_LEAST: CHECK_ABOVE_LIMIT,
    Reason.AT_MOST: CHECK_BELOW_LIMIT,
    Reason.DRY: CHECK_BELOW_LIMIT,
    Reason.SPIKE: CHECK_RATE_OF_CHANGE,
    Reason.STEP: CHECK_RATE_OF_CHANGE,
    Reason.FLAT: CHECK_FLAT,
    Reason.STUCK: CHECK_FLAT,
}
NO_MANUAL_CHECK = 7  # Code table 0 22 121.
SINGLE_SENSOR = 0  # Code table 0 08 015.
ROUTINE_OPERATION = 0  # Code table 0 08 032.


class Sender(NamedTuple):
    """The station that a message is from."""

    code: str
    centre: int
    latitude: float
    longitude: float

    @classmethod
    def of(cls, station: StationRow, details: DeliveryDetails) -> "Sender":
        """Describe a station. Raise InputError if its position is not known."""
        return cls(details.station_code(station.name), details.centre, *details.position(station))


def encode(sender: Sender, minutes: Table) -> Iterator[bytes]:
    """Yield the messages for these minute means.

    One check applies to all the levels of a message, so a new message starts at each gap and each change of quality.
    """
    checks = _checks(minutes)
    for stretch in samples.regular_stretches(minutes["time"], SECONDS_PER_MINUTE, checks):
        for start in range(stretch.start, stretch.stop, MAX_VALUES):
            levels = minutes["level"][start : min(start + MAX_VALUES, stretch.stop)]
            yield _message(sender, minutes["time"][start], levels, int(checks[start]))


def write_bulletins(source: LevelSource, folder: Path, sender: Sender, changed: Period, complete_until: float) -> None:
    """Write a file of the complete minutes that a period of new records touches, or one file for each day of them.

    A file's name holds the station's code and its first and last minute, so doing this twice changes nothing.
    """
    since: float = changed.since // SECONDS_PER_MINUTE * SECONDS_PER_MINUTE
    until = min(-(-changed.until // SECONDS_PER_MINUTE) * SECONDS_PER_MINUTE, complete_until)
    # The last minute before an outage is known to be complete only when the next record comes.
    previous = source.time_of_record_before(since)
    if previous is not None and previous % SECONDS_PER_MINUTE + INTERVAL_S < SECONDS_PER_MINUTE:
        since = previous // SECONDS_PER_MINUTE * SECONDS_PER_MINUTE
    for day in source.days(since, until):
        minutes = source.minute_levels(max(since, day), min(until, day + SECONDS_PER_DAY))
        if len(minutes["time"]):
            first, last = (f"{datetime.fromtimestamp(time, UTC):%Y%m%dT%H%M}" for time in minutes["time"][[0, -1]])
            folder.mkdir(parents=True, exist_ok=True)
            with whole_file(folder / f"{sender.code}_{first}_{last}.bufr") as scratch:
                scratch.write_bytes(b"".join(encode(sender, minutes)))


def _checks(minutes: Table) -> Column:
    is_suspect = minutes["flag"] == Flag.SUSPECT
    checks = np.full(len(is_suspect), float(CHECK_GOOD))
    checks[minutes["flag"] == Flag.NOT_EVALUATED] = CHECK_NOT_DONE
    checks[is_suspect] = CHECK_QUALITY_PARAMETER
    for reason, check in _CHECK_OF_REASON.items():
        checks[is_suspect & (minutes["reason"] == reason)] = check
    checks[minutes["level"] > HIGHEST_LEVEL_M] = CHECK_ABOVE_LIMIT
    checks[minutes["level"] < LOWEST_LEVEL_M] = CHECK_BELOW_LIMIT
    return checks


@cache
def _encoder() -> Encoder:
    return Encoder(compiled_template_cache_max=1)


def _message(sender: Sender, start: float, levels: Column, check: int) -> bytes:
    moment = list(datetime.fromtimestamp(start, UTC).timetuple()[:6])
    # None is BUFR's missing value.
    station = [sender.latitude, sender.longitude, sender.code.ljust(CODE_LENGTH), None, *moment]
    sensor = [None, SINGLE_SENSOR, ROUTINE_OPERATION, SECONDS_PER_MINUTE, SECONDS_PER_MINUTE, None]
    # The short increment is added before every value, the first too, so the time is first moved back by one.
    series: list[float | None] = [*moment, check, NO_MANUAL_CHECK, -1, 1, len(levels)]
    for level in (samples.millimetres(levels) / MILLIMETRES_PER_METRE).tolist():
        residual = None
        series += [level if LOWEST_LEVEL_M <= level <= HIGHEST_LEVEL_M else None, residual]

    # The encoder fills in each section's length, which is given as 0.
    origin = [0, 0, sender.centre, 0, 0, False, "0000000"]
    category = [SURFACE_DATA_AT_SEA, TIDE_GAUGE, 0, MASTER_TABLE_VERSION, 0]
    sections = [
        ["BUFR", 0, EDITION],
        [*origin, *category, *moment, ""],
        [0, "00000000", 1, True, False, "000000", DESCRIPTORS],
        [0, "00000000", [station + sensor + series]],
        ["7777"],
    ]
    message: bytes = _encoder().process(sections, wire_template_data=False).serialized_bytes
    return message
