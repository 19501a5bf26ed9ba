"""True time from monotonic time. A Pi has no clock, so nothing is dated until a source vouches for one."""

from dataclasses import dataclass
from datetime import UTC, datetime

from marigraph_gauge.sensors.readings import Moment

# Differences smaller than these are the noise of reading each source.
TOLERANCE = {"system": 0.5, "assumed": 0.5, "host": 3.0}
DRIFT = 1e-4  # the most that a crystal runs fast or slow
HOLDOVER_AFTER = 7 * 3600  # the host is asked every six hours


@dataclass
class Clock:
    """The clock of one boot. It is saved with the log, since monotonic time outlives the daemon."""

    boot: str
    first_seq: int  # the first entry of this boot
    offset: float | None = None  # Unix time less monotonic time
    source: str = "unset"  # "system" is NTP; "assumed" is trust_clock
    set_at: float = 0.0
    confirmed_at: float = 0.0

    def read_system(self, moment: Moment, trust_clock: bool) -> "Setting | None":
        if not (moment.synchronised or trust_clock):
            return None
        source = "system" if moment.synchronised else "assumed"
        return self.confirm(source, moment.wall - moment.monotonic, moment.monotonic)

    def confirm(self, source: str, offset: float, now: float) -> "Setting | None":
        """Take a source's word for the time. Return a Setting if that changes the clock."""
        earlier, earlier_source = self.offset, self.source
        self.source, self.confirmed_at = source, now
        if earlier is not None and abs(offset - earlier) <= TOLERANCE[source]:
            return None
        # A step that drift cannot explain shows that the earlier time was false all along. NTP's word is
        # not overturned so: one bad server must not move a year of records.
        was_false = earlier is None or (
            earlier_source != "system"
            and abs(offset - earlier) > TOLERANCE[earlier_source] + DRIFT * (now - self.set_at)
        )
        self.offset, self.set_at = round(offset, 3), now
        return Setting(source, self.offset, was_false)

    def date(self, monotonic: float) -> datetime | None:
        return None if self.offset is None else datetime.fromtimestamp(round(monotonic + self.offset, 3), UTC)

    def state(self, now: float) -> str:
        return "holdover" if self.offset is not None and now - self.confirmed_at > HOLDOVER_AFTER else self.source


@dataclass(frozen=True)
class Setting:
    source: str
    offset: float
    dates_this_boot: bool  # whether the records so far take their time from it too
