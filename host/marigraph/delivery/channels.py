"""The seismological channels of a tide gauge. In the FDSN's codes T is tide, and V and U are bands of sample rate."""

from collections.abc import Callable
from typing import NamedTuple

from marigraph.delivery.samples import LevelSource
from marigraph.store.columns import Table
from marigraph_core.protocol.entries import INTERVAL_S
from marigraph_core.units import SECONDS_PER_MINUTE


class Channel(NamedTuple):
    """A series at one sampling interval."""

    code: str
    interval_s: int
    description: str
    read: Callable[[LevelSource, float, float], Table]  # takes `since` and `until`


RECORDS = Channel("VTZ", INTERVAL_S, "Sea level, mean of the 5 seconds from each time", LevelSource.record_levels)
MINUTES = Channel("UTZ", SECONDS_PER_MINUTE, "Sea level, mean of the minute from each time", LevelSource.minute_levels)
CHANNELS = (RECORDS, MINUTES)
