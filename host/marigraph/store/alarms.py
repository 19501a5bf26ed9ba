"""The alarms, and the log of their changes. `service.alarms.register` holds the rules for changing them."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any, Literal, NamedTuple

from marigraph.store.database import Database
from marigraph_core.errors import InputError

HOST_ID = 0  # Stands in place of a station's id, for what concerns the host itself.
BY_HOST = "host"  # Stands in place of a person's name.

WAVE = "wave"
THRESHOLD = "threshold"
FORECAST = "forecast"
WATER_KINDS = (WAVE, THRESHOLD, FORECAST)  # Every other kind is a fault of a gauge or of the host.
LATCHING_KINDS = (WAVE, THRESHOLD)  # These stand after their end, until someone has acknowledged them.

REJECT_LEAD_S = 180  # The water moves for a while before an alarm is raised.
REJECT_TAIL_S = 5  # A rejected period leaves out its end, so it must reach past the last record.

State = Literal["active", "acknowledged", "dismissed", "ended"]
Severity = Literal["tsunami", "warning", "notice"]
Action = Literal["raised", "worsened", "escalated", "acknowledged", "dismissed", "ended"]
SEVERITIES_WORST_FIRST: tuple[Severity, ...] = ("tsunami", "warning", "notice")


class UnknownAlarmError(InputError):
    """The store has no alarm, event, drill or CAP message with this id."""


@dataclass(kw_only=True, slots=True)
class Alarm:
    """Something that people should know of. Times are Unix seconds."""

    station: str | None  # None for the host itself.
    id: int = 0
    station_id: int
    kind: str
    key: str = ""  # The gauge's id for its alert, the threshold's name, or the part at fault.
    state: State = "active"
    severity: Severity
    title: str
    text: str  # Whole sentences. They hold no clock times, so that a page can show times in its reader's zone.

    # By the gauge's clock, for the alarms about the water.
    onset: float  # For a forecast alarm, the time of the predicted crossing.
    last_seen: float  # When its cause was last known to hold.
    cleared: float | None = None  # When its source said that the cause had gone.
    end: float | None = None  # None while it is open.

    # By the host's clock.
    raised_at: float = 0.0
    changed_at: float = 0.0
    changed_by: str = BY_HOST
    reason: str | None = None  # Why it was dismissed or ended.

    acknowledged: bool = False
    revision: int = 1  # Grows each time that it worsens.
    tier: int = 1  # Recipients up to this tier are notified.
    waiting_since: float = 0.0  # Since when this tier has had it without acknowledging it.
    exercise: bool = False
    drill: int | None = None
    out_of_contact: bool = False  # The host learned of it only afterwards.
    ends_at_once: bool = False  # As in `Problem`.

    # For waves only.
    event: int | None = None
    level: int = 0  # The highest alert level so far, from 0 to 10.
    reference_level: int = 0  # The level from which a rise is measured.
    peak: float | None = None  # The largest departure from the expected level, in metres, with its sign.
    at_least: bool = False  # The water went off the sensor's scale.
    trigger: str | None = None
    smallest_wave: float | None = None  # What the gauge could detect before this alert, in metres.
    maintenance: bool = False
    agreeing: int = 0  # The number of neighbours that have an alert at the same time.
    agreement: str | None = None  # Such as "3 of 4 neighbours", or "this gauge only".
    confirmed: bool = False

    @property
    def is_open(self) -> bool:
        """Whether it has neither ended nor been dismissed."""
        return self.end is None

    @property
    def needs_acknowledgement(self) -> bool:
        """Whether it waits for a person."""
        return not self.acknowledged

    @property
    def sound(self) -> Literal["siren", "chime"] | None:
        """What a page should play for it now."""
        if self.acknowledged or self.severity == "notice":
            return None
        if self.severity == "tsunami" and self.is_open:
            return "siren"
        return "chime"

    @property
    def period(self) -> tuple[float, float] | None:
        """The start and end of the levels to reject if it is false. None if no stored levels raised it."""
        if self.kind not in LATCHING_KINDS or self.drill:
            return None
        # A gauge goes on repeating an alert that has been dismissed, but nobody has called those later levels false.
        until = self.last_seen if self.end is None else min(self.last_seen, self.end)
        return self.onset - REJECT_LEAD_S, until + REJECT_TAIL_S

    @property
    def amplitude(self) -> float:
        """The size of `peak` in metres, or 0 if there is none."""
        return abs(self.peak or 0)

    @property
    def rank(self) -> tuple[bool, bool, int, bool, int, float, int]:
        """A key that sorts the alarm that matters most to the front."""
        severity = SEVERITIES_WORST_FIRST.index(self.severity)
        return self.exercise, not self.is_open, severity, self.acknowledged, -self.level, -self.amplitude, self.id


class AlarmChange(NamedTuple):
    """One step in an alarm's life. `time` is by the host's clock."""

    id: int
    alarm: int
    time: float
    action: Action
    by: str
    note: str | None


_FIELDS = [field.name for field in fields(Alarm)]
_BOOLEAN_FIELDS = [field.name for field in fields(Alarm) if field.type is bool]
_WRITTEN_FIELDS = [name for name in _FIELDS if name not in ("station", "id")]
_WRITTEN_COLUMNS = ", ".join(f'"{name}"' for name in _WRITTEN_FIELDS)
_PLACEHOLDERS = ", ".join("?" for _ in _WRITTEN_FIELDS)
_SELECT = f"SELECT (SELECT name FROM stations WHERE stations.id = station_id), id, {_WRITTEN_COLUMNS} FROM alarms"
_STANDING = '("end" IS NULL OR NOT acknowledged)'  # This must match the index of standing alarms.


def insert(db: Database, alarm: Alarm) -> None:
    """Store a new alarm, and give it its id."""
    cursor = db.execute(f"INSERT INTO alarms ({_WRITTEN_COLUMNS}) VALUES ({_PLACEHOLDERS})", _values(alarm))
    alarm.id = cursor.lastrowid or 0


def update(db: Database, alarm: Alarm) -> None:
    """Store the fields of an alarm that was read in this transaction."""
    db.execute(f"UPDATE alarms SET ({_WRITTEN_COLUMNS}) = ({_PLACEHOLDERS}) WHERE id = ?", [*_values(alarm), alarm.id])


def get(db: Database, alarm_id: int) -> Alarm:
    """Return the alarm with this id, or raise UnknownAlarmError."""
    found = with_ids(db, [alarm_id])
    if not found:
        raise UnknownAlarmError(f"There is no alarm {alarm_id}: marigraph alarms lists them.")
    return found[0]


def with_ids(db: Database, ids: Iterable[int]) -> list[Alarm]:
    """Return those of these alarms that exist, oldest first."""
    return _select(db, "WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id", json.dumps(list(ids)))


def standing(db: Database) -> list[Alarm]:
    """Return the alarms that are open or unacknowledged, worst first."""
    return sorted(_select(db, f"WHERE {_STANDING}"), key=lambda alarm: alarm.rank)


def open_of_kind(db: Database, kind: str) -> list[Alarm]:
    """Return the open alarms of one kind."""
    return _select(db, f'WHERE {_STANDING} AND "end" IS NULL AND kind = ?', kind)


def unacknowledged(db: Database, waiting_before: float) -> list[Alarm]:
    """Return the alarms that have waited for an acknowledgement since before this time."""
    return _select(db, f"WHERE {_STANDING} AND NOT acknowledged AND waiting_since <= ?", waiting_before)


def ended_unacknowledged(db: Database, changed_before: float) -> list[Alarm]:
    """Return the alarms that ended before this time and that still wait for an acknowledgement."""
    return _select(db, f'WHERE {_STANDING} AND "end" IS NOT NULL AND changed_at < ?', changed_before)


def decided(db: Database, closed_after: float) -> list[tuple[Alarm, AlarmChange]]:
    """Return the gauges' alarms that a person has acknowledged or dismissed, each with that change, worst first.

    An alarm is left out if it has worsened since, has been followed by another of the same cause, or was closed before
    `closed_after`.
    """
    conditions = """
        WHERE acknowledged AND station_id != ? AND drill IS NULL AND ("end" IS NULL OR changed_at > ?) AND NOT EXISTS (
            SELECT 1 FROM alarms AS later WHERE later.station_id = alarms.station_id AND later.kind = alarms.kind
                AND (later.key = alarms.key OR later.kind = 'wave') AND later.drill IS NULL AND later.id > alarms.id
        )
    """
    found = []
    for alarm in sorted(_select(db, conditions, HOST_ID, closed_after), key=lambda alarm: alarm.rank):
        changes = [change for change in changes_of(db, alarm.id) if change.by != BY_HOST or change.action == "worsened"]
        if changes and changes[-1].action != "worsened":
            found.append((alarm, changes[-1]))
    return found


def uncleared_faults(db: Database) -> list[Alarm]:
    """Return the faults whose cause has not gone, even those that have been dismissed."""
    return _select(db, "WHERE cleared IS NULL AND kind NOT IN (?, ?, ?)", *WATER_KINDS)


def newest(
    db: Database, *, station_id: int | None = None, kind: str | None = None, key: str | None = None, limit: int
) -> list[Alarm]:
    """Return the newest alarms that match every filter that is given, newest first."""
    filters = {"station_id": station_id, "kind": kind, "key": key}
    given = {column: value for column, value in filters.items() if value is not None}
    conditions = "".join(f" AND {column} = ?" for column in given)
    return _select(db, f"WHERE TRUE {conditions} ORDER BY id DESC LIMIT ?", *given.values(), limit)


def waves_seen_between(db: Database, since: float, until: float) -> list[Alarm]:
    """Return the wave alarms, of all stations, that were going on at some time in the period."""
    return _select(db, "WHERE kind = 'wave' AND last_seen >= ? AND onset <= ?", since, until)


def candidate_waves(db: Database, station_id: int, key: str, since: float, until: float) -> list[Alarm]:
    """Return the station's wave alarms that have this key or that touch the period, newest first."""
    conditions = """
        WHERE station_id = ?1 AND kind = 'wave' AND (
            (key = ?2 AND key != '') OR (max(last_seen, coalesce(cleared, last_seen)) >= ?3 AND onset <= ?4)
        ) ORDER BY id DESC
    """
    return _select(db, conditions, station_id, key, since, until)


def of_event(db: Database, event: int) -> list[Alarm]:
    """Return an event's alarms, in the order of their onsets."""
    return _select(db, "WHERE event = ? ORDER BY onset, id", event)


def log_change(db: Database, alarm_id: int, time: float, action: Action, by: str, note: str | None) -> None:
    """Add to the log of changes."""
    db.execute("INSERT INTO alarm_changes VALUES (NULL, ?, ?, ?, ?, ?)", (alarm_id, time, action, by, note))


def changes_after(db: Database, change_id: int) -> list[AlarmChange]:
    """Return the changes of all alarms that came after this one, oldest first."""
    rows = db.execute("SELECT * FROM alarm_changes WHERE id > ? ORDER BY id", (change_id,))
    return [AlarmChange(*row) for row in rows]


def changes_of(db: Database, alarm_id: int) -> list[AlarmChange]:
    """Return one alarm's changes, oldest first."""
    rows = db.execute("SELECT * FROM alarm_changes WHERE alarm = ? ORDER BY id", (alarm_id,))
    return [AlarmChange(*row) for row in rows]


def changes_of_event(db: Database, event: int) -> list[AlarmChange]:
    """Return the changes of an event's alarms, oldest first."""
    query = "SELECT * FROM alarm_changes WHERE alarm IN (SELECT id FROM alarms WHERE event = ?) ORDER BY id"
    return [AlarmChange(*row) for row in db.execute(query, (event,))]


def _values(alarm: Alarm) -> list[Any]:
    return [getattr(alarm, name) for name in _WRITTEN_FIELDS]


def _select(db: Database, conditions: str, *parameters: Any) -> list[Alarm]:
    found = []
    for row in db.execute(f"{_SELECT} {conditions}", parameters):
        values = dict(zip(_FIELDS, row, strict=True))
        for name in _BOOLEAN_FIELDS:
            values[name] = bool(values[name])
        found.append(Alarm(**values))
    return found
