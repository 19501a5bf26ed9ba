"""True time from monotonic time. A Pi has no clock, so nothing is dated until a source vouches for one.

Monotonic time does not step. So when a source does, by more than drift explains, either the new time is false or the
old one was all along, and the boot keeps a single timeline. The new time is a rival: it changes nothing until it
prevails, and then every record of the boot is dated again.
"""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from marigraph_gauge.sensors.readings import Moment

# Differences smaller than these are the noise of reading each source.
NOISE = {"system": 0.5, "assumed": 0.5, "host": 3.0}
SLACK = 5.0  # a leap second, or what a crystal gains in the hours before the kernel misses NTP
DRIFT = 1e-4  # the most that a crystal runs fast or slow
HOST_PERIOD = 6 * 3600.0
HOLDOVER_AFTER = HOST_PERIOD + 3600
# Outside these Unix times a source is plainly wrong. "system" may go far back, since the simulator plays old events.
EARLIEST = {"system": -5e9, "assumed": 1.6e9, "host": 1.6e9}  # 1811 and 2020
LATEST = 7e9  # 2191


@dataclass(frozen=True)
class Setting:
    source: str
    offset: float
    whole_boot: bool  # earlier records take their time from it too


@dataclass
class Word:
    """A time, who has vouched for it, and for how long. `trust_clock` vouches for nothing."""

    offset: float  # Unix time less monotonic time
    since: float
    until: float
    sources: list[str] = field(default_factory=list)

    def explains(self, offset: float, now: float) -> bool:
        return abs(offset - self.offset) <= SLACK + DRIFT * (now - self.until)

    def hear(self, source: str, now: float) -> None:
        if source != "assumed":
            self.until, self.sources = now, sorted({*self.sources, source})

    @property
    def weight(self) -> tuple[int, float]:
        """Two sources outweigh one. After that, the longer wins: a bad server must not move a year of records."""
        return len(self.sources), self.until - self.since


@dataclass
class Clock:
    """The clock of one boot. It is saved with the log, since monotonic time outlives the daemon."""

    boot: str
    earlier_runs: list[int] = field(default_factory=list)  # of this boot
    word: Word | None = None
    rival: Word | None = None
    source: str = "unset"  # "system" is NTP; "assumed" is trust_clock
    confirmed_at: float = 0.0
    latest: float = EARLIEST["system"]  # the last time that a record was given

    @property
    def offset(self) -> float | None:
        return self.word.offset if self.word else None

    @property
    def vouched_offset(self) -> float | None:
        """Only this can tell how long the power was off: a Pi's own date goes on from where it stopped."""
        return self.word.offset if self.word and self.word.sources else None

    def read_system(self, moment: Moment, trust_clock: bool) -> Setting | None:
        if not (moment.synchronised or trust_clock):
            return None
        source = "system" if moment.synchronised else "assumed"
        return self.confirm(source, moment.wall - moment.monotonic, moment.monotonic)

    def confirm(self, source: str, offset: float, now: float) -> Setting | None:
        """Hear a source tell the time. Return a Setting if that changes the clock."""
        if not EARLIEST[source] < now + offset < LATEST:
            return None
        offset, word, rival = round(offset, 3), self.word, self.rival
        if rival and now - rival.until > HOLDOVER_AFTER:
            rival = self.rival = None
        if word and word.explains(offset, now):
            # A rival does not turn into drift by waiting.
            step = abs(offset - word.offset)
            if not rival or step <= max(SLACK, abs(offset - rival.offset)):
                return self._agree(word, source, offset, now)

        if not (rival and rival.explains(offset, now)):
            rival = self.rival = Word(offset, now, now)
        rival.offset = offset
        rival.hear(source, now)
        if word and rival.weight < word.weight:
            return None
        self.word, self.rival, self.latest = rival, None, EARLIEST["system"]
        self.source, self.confirmed_at = source, now
        return Setting(source, offset, whole_boot=True)

    def _agree(self, word: Word, source: str, offset: float, now: float) -> Setting | None:
        word.hear(source, now)
        if self.rival:  # this source may have taken it back
            self.rival.sources = [other for other in self.rival.sources if other != source]
            self.rival = self.rival if self.rival.sources else None
        if source == "host" and self.source == "system" and now - self.confirmed_at < 60:
            return None  # NTP is the finer of the two
        self.source, self.confirmed_at = source, now
        if abs(offset - word.offset) <= NOISE[source]:
            return None
        word.offset = offset
        return Setting(source, offset, whole_boot=False)

    def date(self, monotonic: float) -> datetime | None:
        return datetime.fromtimestamp(round(monotonic + self.word.offset, 3), UTC) if self.word else None

    def stamp(self, monotonic: float) -> datetime | None:
        """For each record in turn. While a clock that had gained goes over the same times again, there is none."""
        if not (time := self.date(monotonic)) or time.timestamp() <= self.latest:
            return None
        self.latest = time.timestamp()
        return time

    def asking_period(self, now: float) -> float | None:
        """How often to ask a host the time, if at all."""
        if self.rival:
            return 600.0
        if self.confirmed_at != now:  # the system has not just vouched for it
            return HOST_PERIOD if self.source == "host" and now - self.confirmed_at < HOST_PERIOD else 30.0
        return HOST_PERIOD if self.word and self.word.sources == ["system"] else None  # for a second opinion

    def state(self, now: float) -> str:
        if self.rival:
            return "disputed"
        return "holdover" if self.word and now - self.confirmed_at > HOLDOVER_AFTER else self.source
