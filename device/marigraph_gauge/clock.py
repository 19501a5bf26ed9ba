"""True time from monotonic time. A Pi has no clock, so nothing is dated until a source vouches for one."""

from dataclasses import dataclass
from datetime import UTC, datetime

from marigraph_gauge.sensors.readings import Moment

# Differences smaller than these are the noise of reading each source.
TOLERANCE = {"system": 0.5, "assumed": 0.5, "host": 3.0}
DRIFT = 1e-4  # the most that a crystal runs fast or slow
HOLDOVER_AFTER = 7 * 3600  # the host is asked every six hours
# Outside these Unix times a source is plainly wrong. "system" may go far back, since the simulator plays old events.
EARLIEST = {"system": -5e9, "assumed": 1.6e9, "host": 1.6e9}  # 1811 and 2020
LATEST = 7e9  # 2191


@dataclass(frozen=True)
class Setting:
    source: str
    offset: float
    dates_from: int | None  # earlier records take their time from it too, from this seq on


@dataclass
class Clock:
    """The clock of one boot. It is saved with the log, since monotonic time outlives the daemon."""

    boot: str
    doubted_from: int  # the first entry whose time a later source may overturn
    offset: float | None = None  # Unix time less monotonic time
    source: str = "unset"  # "system" is NTP; "assumed" is trust_clock
    set_at: float = 0.0
    confirmed_at: float = 0.0

    def read_system(self, moment: Moment, trust_clock: bool, seq: int) -> Setting | None:
        if not (moment.synchronised or trust_clock):
            return None
        source = "system" if moment.synchronised else "assumed"
        return self.confirm(source, moment.wall - moment.monotonic, moment.monotonic, seq)

    def confirm(self, source: str, offset: float, now: float, seq: int) -> Setting | None:
        """Take a source's word for the time, as of entry `seq`. Return a Setting if that changes the clock."""
        if not EARLIEST[source] < now + offset < LATEST:
            return None
        step = 0.0 if self.offset is None else offset - self.offset
        setting = None
        if self.offset is None or abs(step) > TOLERANCE[source]:
            # A step that drift cannot explain shows that the earlier time was false all along. NTP's word is
            # not overturned so, nor a time that has been borne out: one bad server must not move a year of records.
            was_false = self.offset is None or (
                self.source != "system" and abs(step) > TOLERANCE[self.source] + DRIFT * (now - self.set_at)
            )
            self.offset, self.set_at = round(offset, 3), now
            setting = Setting(source, self.offset, self.doubted_from if was_false else None)
        if source == "system" or (setting and setting.dates_from is None):
            self.doubted_from = seq
        self.source, self.confirmed_at = source, now
        return setting

    def date(self, monotonic: float) -> datetime | None:
        return None if self.offset is None else datetime.fromtimestamp(round(monotonic + self.offset, 3), UTC)

    def state(self, now: float) -> str:
        return "holdover" if self.offset is not None and now - self.confirmed_at > HOLDOVER_AFTER else self.source
