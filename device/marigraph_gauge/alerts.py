"""The cleaner's alert as operators see it: an event with an id and an onset, which outlives restarts and lost state."""

import logging
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime

from marigraph_core.cleaning import parameters
from marigraph_core.protocol.entries import AlertEntry
from marigraph_core.protocol.messages import Alert
from marigraph_core.quality import RAISED_ABOVE, Reason
from marigraph_core.units import SECONDS_PER_DAY, SECONDS_PER_MINUTE
from marigraph_gauge.clock import Clock
from marigraph_gauge.log.log import Log
from marigraph_gauge.recorder import Recorder, rounded

logger = logging.getLogger(__name__)

# A cleaner that starts during a tsunami may take the waves for the normal sea. So an orphaned event ends only after
# the departure has stayed small for as long as any alert needs: under a share of its peak, or a fixed height.
ORPHAN_CALM_S = parameters.LONGEST_CALM_S
ORPHAN_CALM_M = parameters.CALM_RANGE_M
ORPHAN_CALM_SHARE_OF_PEAK = 0.25
ORPHAN_MAX_WATCH_S = SECONDS_PER_DAY  # A sea that is still as rough after this long is the station's normal one.
MAX_RETAINED_AGE_S = 2 * SECONDS_PER_DAY  # The waves of an older alert on the broker have died down.
MAX_UPDATE_GAP_S = SECONDS_PER_MINUTE


@dataclass
class AlertEvent:
    """The alert that is raised, or else the last one."""

    id: str | None = None
    raised: bool = False
    onset: float | None = None  # Unix time
    peak: float | None = None
    highest_alert: int = 0
    trigger: str | None = None
    threshold: float | None = None  # what the wave passed at the onset, in metres
    threshold_term: str | None = None
    simulated: bool = False
    orphaned: bool = False  # the state of the cleaner that raised it has been lost
    watched_s: float = 0.0  # how long an armed cleaner has seen the water since then
    calm_s: float = 0.0  # how long it has been calm without a break

    @classmethod
    def begin(cls, simulated: bool) -> "AlertEvent":
        """Return a raised event with a new id."""
        return cls(id=secrets.token_hex(6), raised=True, simulated=simulated)

    @property
    def onset_time(self) -> datetime | None:
        """The onset in UTC."""
        return None if self.onset is None else datetime.fromtimestamp(self.onset, UTC)


class AlertTracker:
    """Follows the recorder's alert, and logs when each event begins and ends. Times named `now` are monotonic."""

    def __init__(self, station: str, recorder: Recorder, clock: Clock, log: Log, now: float) -> None:
        self.event = AlertEvent()
        self._station = station
        self._recorder = recorder
        self._clock = clock
        self._log = log
        self._updated_at = now
        self._earlier_event_id: str | None = None
        self._retained: Alert | None = None

    @property
    def is_real_alert(self) -> bool:
        """Whether an alert is raised by real water, and not by a simulator."""
        return self.event.raised and not self.event.simulated

    def resume(self, event: AlertEvent) -> None:
        """Go on with an event from an earlier run. Call this after the recorder has resumed."""
        self.event = event
        self._earlier_event_id = event.id
        if event.raised and self._recorder.alert.level <= RAISED_ABOVE:
            event.orphaned = True

    def note_retained(self, alert: Alert) -> None:
        """Take the alert that the broker retains for this station. It may tell of an event that the card has lost."""
        if alert.raised and alert.event:
            self._retained = alert

    def redate_onset(self) -> None:
        """The boot's time was wrong, so date the onset again, unless an earlier boot may have dated it."""
        if self.event.raised and self.event.id != self._earlier_event_id:
            self.event.onset = None

    def update(self, now: float) -> None:
        """Bring the event up to date with the cleaner."""
        elapsed_s = min(now - self._updated_at, MAX_UPDATE_GAP_S)
        self._updated_at = now
        self._adopt_retained(now)
        if self.event.orphaned:
            self._watch_orphan(elapsed_s)

        state = self._recorder.alert
        cleaner_raised = state.level > RAISED_ABOVE
        was_raised = self.event.raised
        if cleaner_raised and not was_raised:
            self.event = AlertEvent.begin(simulated=bool(self._recorder.simulated))
        event = self.event
        event.raised = cleaner_raised or event.orphaned
        if cleaner_raised:
            onset = self._recorder.date(state.onset)
            if event.onset is None and onset:
                event.onset = onset.timestamp()
            event.peak = max(event.peak or 0.0, rounded(state.peak, 3) or 0.0, key=abs) or None
            event.highest_alert = max(event.highest_alert, state.level)
            if event.trigger is None:
                event.trigger = state.trigger
                event.threshold = rounded(state.threshold, 3)
                event.threshold_term = state.threshold_term
        if event.raised != was_raised:
            self._log_change(now)

    def message(self, now: float) -> Alert:
        """Return the alert's present state, to publish."""
        event = self.event
        state = self._recorder.alert
        held = self._recorder.in_maintenance(now)
        direction = None
        if event.peak:
            direction = "rise" if event.peak > 0 else "fall"
        return Alert(
            station=self._station,
            time=self._clock.date(now),
            alert=max(state.level, RAISED_ABOVE + 1) if event.raised else state.level,
            raised=event.raised,
            armed=state.armed and not held,
            held=held,
            event=event.id,
            onset=event.onset_time,
            departure=rounded(state.departure, 3),
            peak=event.peak,
            direction=direction,
            bound=Reason(state.bound).label,
            trigger=event.trigger,
            threshold=event.threshold,
            threshold_term=event.threshold_term,
            since_trigger=rounded(state.since_trigger, 1),
            smallest_wave=rounded(state.smallest_wave, 3),
            simulated=event.simulated if event.raised else bool(self._recorder.simulated),
        )

    def _adopt_retained(self, now: float) -> None:
        alert = self._retained
        if alert is None or self._recorder.simulated is None:
            return
        self._retained = None
        if self.event.raised or alert.simulated != self._recorder.simulated:
            return
        onset = alert.onset.timestamp() if alert.onset else None
        is_later_event = onset is not None and self.event.onset is not None and onset > self.event.onset
        if alert.event == self.event.id or not (self.event.id is None or is_later_event):
            return
        time = self._clock.date(now)
        if time and alert.time and not -MAX_UPDATE_GAP_S <= (time - alert.time).total_seconds() <= MAX_RETAINED_AGE_S:
            return
        logger.warning("The broker holds the raised alert %s, which this card does not know. It stands.", alert.event)
        as_published = alert.model_dump(
            include={"raised", "peak", "trigger", "threshold", "threshold_term", "simulated"}
        )
        self.resume(AlertEvent(id=alert.event, onset=onset, highest_alert=alert.alert, **as_published))

    def _watch_orphan(self, elapsed_s: float) -> None:
        event = self.event
        state = self._recorder.alert
        departure = rounded(state.departure, 3)
        if state.armed and departure is not None:
            calm_limit_m = max(ORPHAN_CALM_M, ORPHAN_CALM_SHARE_OF_PEAK * abs(event.peak or 0.0))
            event.watched_s += elapsed_s
            event.calm_s = event.calm_s + elapsed_s if abs(departure) < calm_limit_m else 0.0
        simulator_is_gone = event.simulated and self._recorder.simulated is False
        if event.calm_s >= ORPHAN_CALM_S or event.watched_s >= ORPHAN_MAX_WATCH_S or simulator_is_gone:
            event.orphaned = False

    def _log_change(self, now: float) -> None:
        event = self.event
        logger.warning("The alert %s is %s.", event.id, "raised" if event.raised else "over")
        self._log.append(
            AlertEntry,
            time=self._clock.date(now),
            monotonic=round(now, 3),
            event=event.id,
            raised=event.raised,
            onset=event.onset_time,
            highest_alert=event.highest_alert,
            peak=event.peak,
            trigger=event.trigger,
            threshold=event.threshold,
            threshold_term=event.threshold_term,
            held=self._recorder.in_maintenance(now),
            simulated=event.simulated,
        )
