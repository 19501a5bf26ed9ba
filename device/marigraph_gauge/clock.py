"""UTC from monotonic time. A Pi has no clock, so nothing is dated until a source has confirmed the time.

Monotonic time never steps. So when a source steps by more than drift explains, either its new time is wrong or the old
one was wrong all along. The new time becomes a candidate, which changes nothing until it has more support than the
accepted time. Then it is accepted, and every record of the boot is dated again.
"""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from marigraph_core.units import SECONDS_PER_DAY, SECONDS_PER_HOUR
from marigraph_gauge.sensors.readings import Instant

# The sources are "system" (NTP), "host", and "assumed" (trust_clock). A smaller difference is only noise.
SOURCE_NOISE_S = {"system": 0.5, "assumed": 0.5, "host": 3.0}
STEP_TOLERANCE_S = 5.0  # a leap second, or what a crystal gains in the hours before the kernel misses NTP
MAX_DRIFT_RATE = 1e-4  # the most that a crystal runs fast or slow
NTP_PREFERRED_FOR_S = 60.0
ASK_HOST_PERIOD_S = 6 * SECONDS_PER_HOUR
ASK_HOST_WHEN_DISPUTED_S = 600.0
ASK_HOST_WHEN_UNCONFIRMED_S = 30.0
HOLDOVER_AFTER_S = ASK_HOST_PERIOD_S + SECONDS_PER_HOUR
ESTABLISHED_AFTER_S = SECONDS_PER_DAY
# Outside these Unix times a source is plainly wrong. "system" may go far back, since the simulator plays old events.
EARLIEST_TIME = {"system": -5e9, "assumed": 1.6e9, "host": 1.6e9}  # the years 1811 and 2020
LATEST_TIME = 7e9  # the year 2191


@dataclass(frozen=True)
class Adjustment:
    """A change of the clock. `offset` is Unix time less monotonic time."""

    source: str
    offset: float
    whole_boot: bool  # the earlier records of this boot take their time from it too


@dataclass
class TimeEstimate:
    """An offset from monotonic to Unix time, with the sources that have confirmed it and for how long."""

    offset: float
    since: float  # in monotonic time, like `until`
    until: float
    sources: list[str] = field(default_factory=list)

    def agrees_with(self, offset: float, now: float) -> bool:
        """Return whether drift since the last confirmation explains the difference from another offset."""
        return abs(offset - self.offset) <= STEP_TOLERANCE_S + MAX_DRIFT_RATE * (now - self.until)

    def confirm(self, source: str, now: float) -> None:
        """Count a source's support. A time that is only assumed gives none."""
        if source != "assumed":
            self.until = now
            self.sources = sorted({*self.sources, source})

    @property
    def support(self) -> tuple[int, float]:
        """More sources win, and then the longer standing. So one bad server cannot move a year of records."""
        return len(self.sources), self.until - self.since

    @property
    def is_established(self) -> bool:
        """Whether two sources have confirmed it, or one has for a day."""
        return len(self.sources) > 1 or self.until - self.since >= ESTABLISHED_AFTER_S


@dataclass
class Clock:
    """The clock of one boot. It is saved with the log, because monotonic time runs on when the daemon restarts.

    Arguments named `now` or `monotonic` are monotonic times in seconds.
    """

    boot: str
    accepted: TimeEstimate | None = None
    candidate: TimeEstimate | None = None
    source: str = "unset"  # the one that last confirmed the accepted time
    confirmed_at: float = 0.0
    last_stamp: float = EARLIEST_TIME["system"]  # the Unix time of the newest dated record

    @property
    def offset(self) -> float | None:
        """Unix time less monotonic time, or None while the clock is unset."""
        return self.accepted.offset if self.accepted else None

    @property
    def confirmed_offset(self) -> float | None:
        """As `offset`, but None for a time that is only assumed.

        Only this can tell how long the power was off, because a Pi's own date goes on from where it stopped.
        """
        return self.accepted.offset if self.accepted and self.accepted.sources else None

    def read_system(self, moment: Instant, trust_clock: bool) -> Adjustment | None:
        """Take the system's time if NTP has set it, or if `trust_clock` is on."""
        if not (moment.synchronised or trust_clock):
            return None
        source = "system" if moment.synchronised else "assumed"
        return self.observe(source, moment.wall - moment.monotonic, moment.monotonic)

    def observe(self, source: str, offset: float, now: float) -> Adjustment | None:
        """Take the offset that a source reports, and return the adjustment if that changes the clock."""
        if not EARLIEST_TIME[source] < now + offset < LATEST_TIME:
            return None
        offset = round(offset, 3)
        if self.candidate and now - self.candidate.until > HOLDOVER_AFTER_S:
            self.candidate = None
        if self.accepted and self.accepted.agrees_with(offset, now) and not self._is_nearer_candidate(offset):
            return self._confirm_accepted(self.accepted, source, offset, now)
        return self._confirm_candidate(source, offset, now)

    def date(self, monotonic: float) -> datetime | None:
        """Return the time in UTC, or None while the clock is unset."""
        if self.accepted is None:
            return None
        return datetime.fromtimestamp(round(monotonic + self.accepted.offset, 3), UTC)

    def stamp(self, monotonic: float) -> datetime | None:
        """Date the next record. After the clock was put back, a record that would repeat a time gets None."""
        time = self.date(monotonic)
        if time is None or time.timestamp() <= self.last_stamp:
            return None
        self.last_stamp = time.timestamp()
        return time

    def ask_host_period(self, now: float) -> float | None:
        """Return the seconds between requests for a host's time, or None if none is needed."""
        if self.candidate:
            return ASK_HOST_WHEN_DISPUTED_S
        system_has_just_confirmed = self.confirmed_at == now
        if system_has_just_confirmed:
            wants_second_opinion = self.accepted is not None and self.accepted.sources == ["system"]
            return ASK_HOST_PERIOD_S if wants_second_opinion else None
        if self.source == "host" and now - self.confirmed_at < ASK_HOST_PERIOD_S:
            return ASK_HOST_PERIOD_S
        return ASK_HOST_WHEN_UNCONFIRMED_S

    def state(self, now: float) -> str:
        """Return the word that `status` gives for the clock."""
        if self.candidate:
            return "disputed"
        if self.accepted and now - self.confirmed_at > HOLDOVER_AFTER_S:
            return "holdover"
        return self.source

    def _is_nearer_candidate(self, offset: float) -> bool:
        """The allowance for drift grows with time. This keeps it from taking in a candidate that merely waits."""
        if self.accepted is None or self.candidate is None:
            return False
        return abs(offset - self.accepted.offset) > max(STEP_TOLERANCE_S, abs(offset - self.candidate.offset))

    def _confirm_accepted(self, accepted: TimeEstimate, source: str, offset: float, now: float) -> Adjustment | None:
        accepted.confirm(source, now)
        if self.candidate:
            self.candidate.sources = [other for other in self.candidate.sources if other != source]
            if not self.candidate.sources:
                self.candidate = None
        if source == "host" and self.source == "system" and now - self.confirmed_at < NTP_PREFERRED_FOR_S:
            return None  # NTP is the more precise of the two.
        self.source = source
        self.confirmed_at = now
        if abs(offset - accepted.offset) <= SOURCE_NOISE_S[source]:
            return None
        accepted.offset = offset
        return Adjustment(source, offset, whole_boot=False)

    def _confirm_candidate(self, source: str, offset: float, now: float) -> Adjustment | None:
        if self.candidate is None or not self.candidate.agrees_with(offset, now):
            self.candidate = TimeEstimate(offset, since=now, until=now)
        self.candidate.offset = offset
        self.candidate.confirm(source, now)
        if self.accepted and self.candidate.support < self.accepted.support:
            return None
        self.accepted = self.candidate
        self.candidate = None
        self.last_stamp = EARLIEST_TIME["system"]
        self.source = source
        self.confirmed_at = now
        return Adjustment(source, offset, whole_boot=True)
