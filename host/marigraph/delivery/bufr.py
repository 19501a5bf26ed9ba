"""WMO BUFR edition 4 messages of 1-minute levels, in the sequences 3 06 011 and 3 06 013."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import eccodes
import numpy as np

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
MASTER_TABLE_VERSION = 29
SURFACE_DATA_AT_SEA = 1  # Table A.
TIDE_GAUGE = 30  # Common code table C-13.
MAX_VALUES = 255  # The replication factor has eight bits.
TEMPLATES_KEPT = 8  # A whole day needs two, and a short fault a few more.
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


class _Templates:
    """ecCodes' handles, by the number of levels that they hold. Making one takes far longer than filling it."""

    def __init__(self, sender: Sender) -> None:
        self._sender = sender
        self._handles: dict[int, int] = {}  # The one that was used last comes last.

    def holding(self, count: int) -> int:
        """Return a handle for `count` levels, in which all that describes the sender is set."""
        self._handles[count] = self._handles.pop(count) if count in self._handles else _new_handle(self._sender, count)
        if len(self._handles) > TEMPLATES_KEPT:
            eccodes.codes_release(self._handles.pop(next(iter(self._handles))))
        return self._handles[count]

    def close(self) -> None:
        """Free their memory."""
        for handle in self._handles.values():
            eccodes.codes_release(handle)


def encode(sender: Sender, days: Iterable[Table]) -> Iterator[bytes]:
    """Yield the messages for the minute means of each day.

    One check applies to all the levels of a message, so a new message starts at each gap and each change of quality.
    """
    with closing(_Templates(sender)) as templates:
        for minutes in days:
            checks = _checks(minutes)
            for stretch in samples.regular_stretches(minutes["time"], SECONDS_PER_MINUTE, checks):
                for start in range(stretch.start, stretch.stop, MAX_VALUES):
                    levels = minutes["level"][start : min(start + MAX_VALUES, stretch.stop)]
                    yield _message(templates.holding(len(levels)), minutes["time"][start], levels, int(checks[start]))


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
                scratch.write_bytes(b"".join(encode(sender, [minutes])))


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


def _new_handle(sender: Sender, count: int) -> int:
    """Whatever neither this nor `_message` sets stays missing, such as the residual and the type of sensor."""
    header = {
        "bufrHeaderCentre": sender.centre,
        "bufrHeaderSubCentre": 0,
        "dataCategory": SURFACE_DATA_AT_SEA,
        "internationalDataSubCategory": TIDE_GAUGE,
        "dataSubCategory": 0,
        "masterTablesVersionNumber": MASTER_TABLE_VERSION,
        "localTablesVersionNumber": 0,
    }
    data = {
        "latitude": float(sender.latitude),
        "longitude": float(sender.longitude),
        "tideStationIdentification": sender.code.ljust(CODE_LENGTH),
        "significantQualifierForSensor": SINGLE_SENSOR,
        "statusOfOperation": ROUTINE_OPERATION,
        "samplingIntervalTime": SECONDS_PER_MINUTE,
        "sampleAveragingPeriod": SECONDS_PER_MINUTE,
        "tideStationManualWaterLevelCheck": NO_MANUAL_CHECK,
        # The short increment is added before every value, the first too, so the time is first moved back by one.
        "#1#timeIncrement": -1,
        "#2#timeIncrement": 1,
    }
    handle: int = eccodes.codes_bufr_new_from_samples("BUFR4")
    eccodes.codes_set_array(handle, "inputDelayedDescriptorReplicationFactor", [count])
    for key, code in header.items():
        eccodes.codes_set(handle, key, code)
    eccodes.codes_set_array(handle, "unexpandedDescriptors", DESCRIPTORS)
    for key, value in data.items():
        eccodes.codes_set(handle, key, value)
    return handle


def _message(handle: int, start: float, levels: Column, check: int) -> bytes:
    moment = datetime.fromtimestamp(start, UTC)
    for unit in ("year", "month", "day", "hour", "minute", "second"):
        for key in (f"typical{unit.title()}", f"#1#{unit}", f"#2#{unit}"):
            eccodes.codes_set(handle, key, getattr(moment, unit))
    eccodes.codes_set(handle, "tideStationAutomatedWaterLevelCheck", check)
    rounded = samples.millimetres(levels) / MILLIMETRES_PER_METRE
    in_range = (levels >= LOWEST_LEVEL_M) & (levels <= HIGHEST_LEVEL_M)
    values = np.where(in_range, rounded, eccodes.CODES_MISSING_DOUBLE)
    eccodes.codes_set_array(handle, "tidalElevationWithRespectToLocalChartDatum", values)
    eccodes.codes_set(handle, "pack", 1)
    return bytes(eccodes.codes_get_message(handle))
