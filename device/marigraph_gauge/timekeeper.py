"""Writing the clock's adjustments to the log, so that readers can date the records that came before them."""

import logging
from dataclasses import dataclass, field

from marigraph_core.protocol.entries import MAX_SEQ, ClockEntry, Span
from marigraph_gauge.clock import Adjustment, Clock
from marigraph_gauge.log.log import Log

logger = logging.getLogger(__name__)

MAX_EARLIER_RUNS = 999  # A clock entry can name this many beside its own.


@dataclass
class DisputedBoot:
    """An earlier boot that ended while two times were in dispute. A later boot's time can decide between them."""

    runs: list[int]
    ended_at: float  # the last monotonic time at which it is known to have run
    accepted_offset: float
    candidate_offset: float
    applied_offset: float  # the one by which its records are dated now

    def likeliest_offset(self, now: float) -> float:
        """Return the offset that best fits a start of the next boot before the Unix time `now`.

        The candidate wins if the accepted time would have the boot end in the future, or would make the power cut more
        than twice as long.
        """
        accepted_gap_s = now - (self.ended_at + self.accepted_offset)
        candidate_gap_s = now - (self.ended_at + self.candidate_offset)
        if candidate_gap_s >= 0 and (accepted_gap_s < 0 or accepted_gap_s > 2 * candidate_gap_s):
            return self.candidate_offset
        return self.accepted_offset


@dataclass
class TimekeeperState:
    """What one run leaves for the next."""

    clock: Clock
    earlier_runs: list[int] = field(default_factory=list)  # of the clock's boot
    disputed_boot: DisputedBoot | None = None

    def for_next_run(self, run: int, boot: str) -> "TimekeeperState":
        """Return the state with which the next run starts.

        Args:
            run: The run that saved this state.
            boot: The id of the boot in which the next run starts.
        """
        runs = [*self.earlier_runs, run][-MAX_EARLIER_RUNS:]
        if boot == self.clock.boot:
            return TimekeeperState(self.clock, runs, self.disputed_boot)
        disputed: DisputedBoot | None
        accepted = self.clock.accepted
        candidate = self.clock.candidate
        if accepted and candidate and candidate.sources and not accepted.is_established:
            disputed = DisputedBoot(runs, candidate.until, accepted.offset, candidate.offset, accepted.offset)
        elif self.clock.confirmed_offset is None:
            disputed = self.disputed_boot  # That boot never learned the time, so it could not decide.
        else:
            disputed = None
        return TimekeeperState(Clock(boot), [], disputed)


class Timekeeper:
    """Owns the clock of a run, and its entries in the log."""

    def __init__(self, state: TimekeeperState, log: Log) -> None:
        self.state = state
        self.clock = state.clock
        self._log = log

    def log_adjustment(self, adjustment: Adjustment, now: float) -> None:
        """Append the clock entry for an adjustment that was made at the monotonic time `now`."""
        spans = []
        if adjustment.whole_boot:
            spans = [*_whole_runs(self.state.earlier_runs), self._log.span]
        time = self.clock.date(now)
        self._log.append(ClockEntry, time=time, source=adjustment.source, offset=adjustment.offset, spans=spans)
        logger.info("The clock is set (%s): it is %s.", adjustment.source, time)
        if adjustment.whole_boot and adjustment.source != "assumed":
            self._decide_disputed_boot(adjustment, now)

    def _decide_disputed_boot(self, adjustment: Adjustment, now: float) -> None:
        boot = self.state.disputed_boot
        if boot is None:
            return
        offset = boot.likeliest_offset(now + adjustment.offset)
        if offset != boot.applied_offset:
            logger.warning("The records of the boot before were %+.0f s out.", boot.applied_offset - offset)
            boot.applied_offset = offset
            spans = _whole_runs(boot.runs)
            self._log.append(
                ClockEntry, time=self.clock.date(now), source=adjustment.source, offset=offset, spans=spans
            )


def _whole_runs(runs: list[int]) -> list[Span]:
    return [Span(run=run, first=0, last=MAX_SEQ) for run in runs]
