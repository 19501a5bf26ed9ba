"""The cleaner's alert as operators see it: an event with a name and an onset, which outlive a restart."""

import math
import secrets
from dataclasses import dataclass
from datetime import datetime

from marigraph_core.cleaning.samples import AlertState
from marigraph_core.protocol.messages import Alert
from marigraph_core.quality import RAISED_ABOVE, Reason
from marigraph_gauge.clock import Clock
from marigraph_gauge.recorder import number


@dataclass
class Event:
    """The present alert, or else the last one."""

    name: str | None = None
    raised: bool = False
    onset: str | None = None
    peak: float | None = None
    orphaned: bool = False  # the cleaner that raised it is lost, so only one that is armed can end it

    @classmethod
    def going_on(cls) -> "Event":
        return cls(secrets.token_hex(6), raised=True)

    def follow(self, state: AlertState, clock: Clock, base: float) -> bool:
        """Return whether an event began, ended or was dated."""
        before = self.raised, self.onset
        self.orphaned &= not state.armed
        raised = state.level > RAISED_ABOVE or self.orphaned
        if raised and not self.raised:
            self.name, self.onset, self.peak = secrets.token_hex(6), None, None
        self.raised = raised
        onset = clock.date(state.onset - base) if raised and math.isfinite(state.onset) else None
        if onset and self.onset is None:
            self.onset = onset.isoformat()
        if raised:
            self.peak = number(state.peak, 3) or self.peak
        return before != (self.raised, self.onset)

    def message(self, station: str, time: datetime | None, state: AlertState, held: bool) -> Alert:
        return Alert(
            station=station,
            time=time,
            alert=max(state.level, RAISED_ABOVE + 1) if self.raised else state.level,
            raised=self.raised,
            armed=state.armed and not held,
            held=held,
            event=self.name,
            onset=datetime.fromisoformat(self.onset) if self.onset else None,
            departure=number(state.departure, 3),
            peak=self.peak,
            direction=None if not self.peak else "rise" if self.peak > 0 else "fall",
            bound=Reason(state.bound).label,
        )
