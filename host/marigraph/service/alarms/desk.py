"""The duty desk's view of the alarms, for pages and commands. It works on the store alone, in any thread or process.

The running host notices what is changed here within a fraction of a second, and notifies people of it.
"""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from marigraph.service.alarms.drills import is_real_wave_open
from marigraph.service.alarms.register import AlarmRegister
from marigraph.store import alarms, cap_messages, corrections, drills, events, notifications
from marigraph.store.alarms import WATER_KINDS, WAVE, Alarm, AlarmChange
from marigraph.store.cap_messages import CapMessage
from marigraph.store.database import Database, durable_transaction, opened, snapshot
from marigraph.store.drills import Drill
from marigraph.store.events import WaveEvent
from marigraph.store.notifications import Notification
from marigraph.store.stations import find_station, get_station
from marigraph.text import printable
from marigraph_core.errors import InputError, MarigraphError
from marigraph_core.units import SECONDS_PER_HOUR

LONGEST_NAME = 100
LONGEST_REASON = 500

DRILL_HEIGHT_M = 1.0
DRILL_DURATION_S = 900  # Long enough for an unacknowledged alarm to be escalated.
DRILL_PERIOD_S = 240
DRILL_SPACING_S = 30  # Between the wave's arrivals, so that the desk sees the event grow.
LOWEST_DRILL_M = 0.05
HIGHEST_DRILL_M = 30
SHORTEST_DRILL_S = 10
LONGEST_DRILL_S = 6 * SECONDS_PER_HOUR
DRILL_START_TIMEOUT_S = 15.0
DRILL_POLL_PERIOD_S = 0.2


class AlarmDesk:
    """Reads and changes the alarms of the store in `folder`.

    An unknown id raises `UnknownAlarmError`, and an unknown station `UnknownStationError`.
    """

    def __init__(self, folder: Path, clock: Callable[[], float] = time.time) -> None:
        self._folder = folder
        self._clock = clock

    def standing(self) -> list[Alarm]:
        """Return the open alarms, and the waves and thresholds that ended unacknowledged. The worst is first."""
        with snapshot(self._folder) as db:
            return alarms.standing(db)

    def alarms(self, station: str | None = None, kind: str | None = None, limit: int = 100) -> list[Alarm]:
        """Return the newest alarms in any state, newest first."""
        with snapshot(self._folder) as db:
            station_id = None if station is None else find_station(db, station)
            return alarms.newest(db, station_id=station_id, kind=kind, limit=limit)

    def alarm(self, alarm_id: int) -> Alarm:
        """Return one alarm."""
        with snapshot(self._folder) as db:
            return alarms.get(db, alarm_id)

    def changes(self, alarm_id: int) -> list[AlarmChange]:
        """Return who changed an alarm and when, oldest first."""
        with snapshot(self._folder) as db:
            return alarms.changes_of(db, alarms.get(db, alarm_id).id)

    def events(self, limit: int = 50) -> list[WaveEvent]:
        """Return the newest events, newest first."""
        with snapshot(self._folder) as db:
            return events.newest(db, limit)

    def event(self, event_id: int) -> WaveEvent:
        """Return one event, or the event into which it has been merged."""
        with snapshot(self._folder) as db:
            return events.get(db, event_id)

    def notifications(self, station: str | None = None, limit: int = 100) -> list[Notification]:
        """Return the newest notifications with their deliveries, newest first."""
        with snapshot(self._folder) as db:
            return notifications.newest(db, None if station is None else find_station(db, station), limit)

    def cap_messages(self, limit: int = 100) -> list[CapMessage]:
        """Return the newest CAP messages, newest first."""
        with snapshot(self._folder) as db:
            return cap_messages.newest(db, limit)

    def cap_message(self, message_id: int) -> CapMessage:
        """Return one CAP message."""
        with snapshot(self._folder) as db:
            return cap_messages.get(db, message_id)

    def drill(self, drill_id: int) -> Drill:
        """Return one drill."""
        with snapshot(self._folder) as db:
            return drills.get(db, drill_id)

    def acknowledge(self, ids: Sequence[int], by: str, revisions: Mapping[int, int] | None = None) -> list[Alarm]:
        """Acknowledge alarms, and return those that this has changed.

        Args:
            ids: The alarms.
            by: The person's name.
            revisions: By id, the `revision` that the person saw. An alarm that has worsened since stays active.
        """
        name = _checked_text(by, "your name", LONGEST_NAME)
        changed = []
        with self._writing() as db:
            for alarm_id in ids:
                alarm = alarms.get(db, alarm_id)
                seen_revision = (revisions or {}).get(alarm_id, alarm.revision)
                if not alarm.acknowledged and seen_revision == alarm.revision:
                    AlarmRegister(db, self._clock).acknowledge(alarm, name)
                    changed.append(alarm)
        return changed

    def dismiss(self, alarm_id: int, by: str, reason: str, reject: bool = False, revision: int | None = None) -> Alarm:
        """Close an alarm as false. A later wave at its station raises a new one.

        Args:
            alarm_id: The alarm. It may have been dismissed already, so that its levels can be rejected afterwards.
            by: The person's name.
            reason: Why it is false. Those who were notified of the alarm are sent this.
            reject: Also reject the levels of `Alarm.period`, by a correction that can be undone.
            revision: The alarm's `revision` that the person saw. Without it, an open alarm that has worsened must
                first be acknowledged, which shows that someone has seen it as it is now.

        Raises:
            InputError: There is no reason, there are no levels to reject, or the alarm has worsened unseen.
        """
        name = _checked_text(by, "your name", LONGEST_NAME)
        reason = _checked_text(reason, "the reason why it is false", LONGEST_REASON)
        with self._writing() as db:
            alarm = alarms.get(db, alarm_id)
            _check_seen(alarm, revision)
            if reject:
                _reject_period(db, alarm, f"Alarm {alarm.id}, dismissed by {name}: {reason}")
            if alarm.state != "dismissed":
                AlarmRegister(db, self._clock).dismiss(alarm, self._time_of(db, alarm), name, reason)
        return alarm

    def start_drill(
        self, stations: Sequence[str], by: str, height: float = DRILL_HEIGHT_M, duration_s: float = DRILL_DURATION_S
    ) -> Drill:
        """Have the running host play a wave across stations.

        Args:
            stations: Their names, in the order in which the wave reaches them.
            by: The person's name.
            height: From the tide to a crest, in metres.
            duration_s: How long the drill lasts.

        Raises:
            InputError: A number is out of range, a real wave alarm is open, or another drill is running.
        """
        names = list(dict.fromkeys(stations))
        if not names:
            raise InputError("A drill needs at least one station: name one.")
        if not LOWEST_DRILL_M <= height <= HIGHEST_DRILL_M:
            raise InputError(f"A drill's wave is {LOWEST_DRILL_M} to {HIGHEST_DRILL_M} m high: give another `height`.")
        if not SHORTEST_DRILL_S <= duration_s <= LONGEST_DRILL_S:
            raise InputError("A drill lasts from 10 seconds to 6 hours: give another duration.")
        spacing_s = min(DRILL_SPACING_S, duration_s / 2 / len(names))
        delays_s = {name: index * spacing_s for index, name in enumerate(names)}
        period_s = min(DRILL_PERIOD_S, duration_s / 2)
        name = _checked_text(by, "your name", LONGEST_NAME)
        with self._writing() as db:
            for station in names:
                find_station(db, station)
            if is_real_wave_open(db):
                raise InputError("A real wave alarm is open, so no drill can start: wait until it has ended.")
            if running := drills.running(db):
                raise InputError(f"{running.by} is running a drill: wait for its end, or end it with `stop`.")
            return drills.add(db, Drill(0, self._clock(), height, period_s, duration_s, delays_s, name))

    def wait_until_played(self, drill: Drill, timeout_s: float = DRILL_START_TIMEOUT_S) -> None:
        """Wait for the drill's first alarm.

        Raises:
            MarigraphError: None came, so the host is not running. The drill is withdrawn, or it would start later.
        """
        deadline = time.monotonic() + timeout_s
        while not any(alarm.drill == drill.id for alarm in self.alarms(kind=WAVE)):
            if time.monotonic() > deadline:
                self.stop_drill()
                raise MarigraphError("The host did not play the drill: check that marigraph serve is running.")
            time.sleep(DRILL_POLL_PERIOD_S)

    def stop_drill(self) -> Drill | None:
        """End the drill that is running, and return it. Return None if there is none."""
        with self._writing() as db:
            drill = drills.running(db)
            if drill:
                drills.stop(db, drill.id, self._clock())
        return drill

    def _time_of(self, db: Database, alarm: Alarm) -> float:
        """The present time, by the clock that dates the alarm."""
        if alarm.kind not in WATER_KINDS or alarm.drill:
            return self._clock()
        return self._clock() + (get_station(db, alarm.station_id).ahead or 0)

    @contextmanager
    def _writing(self) -> Iterator[Database]:
        with opened(self._folder, "rw") as db, durable_transaction(db):
            yield db


def _check_seen(alarm: Alarm, revision: int | None) -> None:
    if revision not in (None, alarm.revision):
        raise InputError(f"Alarm {alarm.id} has become worse since you saw it: look at it again.")
    if revision is None and alarm.revision > 1 and alarm.is_open and not alarm.acknowledged:
        now = printable(f"{alarm.title}. {alarm.text}")
        raise InputError(f"Alarm {alarm.id} has become worse, so acknowledge it before you dismiss it. {now}")


def _reject_period(db: Database, alarm: Alarm, note: str) -> None:
    if alarm.period is None:
        raise InputError(f"No stored levels raised alarm {alarm.id}, so there are none to reject: leave out `reject`.")
    since, until = alarm.period
    corrections.add(db, alarm.station_id, "reject", since, until, note=note)


def _checked_text(text: str, meaning: str, longest: int) -> str:
    cleaned = printable(text).strip()
    if not 0 < len(cleaned) <= longest:
        raise InputError(f"Give {meaning}, in at most {longest} characters.")
    return cleaned
