"""What people were sent, and whether it reached each channel."""

import json
from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import Literal, NamedTuple

from marigraph.store.alarms import HOST_ID
from marigraph.store.database import Database, fetch_value

LOG_CHANNEL = ""  # The host's own log, which takes everything and cannot fail.

DeliveryState = Literal["pending", "delivered", "superseded", "abandoned", "left_to_other_host"]


class Priority(IntEnum):
    """The order of sending. Stores keep the numbers."""

    WAVE = 0
    THRESHOLD = 1
    ROUTINE = 2
    EXERCISE = 3


class Draft(NamedTuple):
    """A notification that is about to be stored."""

    station: int
    kind: str
    title: str
    body: str
    priority: Priority

    last_change: int = 0  # The id of the newest change of an alarm that it reports.

    # What it says of an event. The next notification about that event is compared with this.
    event: int | None = None
    level: int = 0
    grade: int = 0


class Delivery(NamedTuple):
    """How far one notification has got with one channel."""

    channel: str  # A label with no secret in it.
    state: DeliveryState
    attempts: int
    time: float | None  # Of the last attempt.


class Notification(NamedTuple):
    """A notification as it was written, at `time` by the host's clock."""

    id: int
    time: float
    kind: str
    title: str
    body: str
    deliveries: list[Delivery]

    @property
    def undelivered(self) -> bool:
        """Whether some channel has not had it."""
        return any(delivery.state in ("pending", "abandoned") for delivery in self.deliveries)


class PendingNotification(NamedTuple):
    """A notification that waits for one channel."""

    id: int
    time: float
    title: str
    body: str
    priority: int
    kind: str
    key: str  # The `key` of its alarm, unless it is about an event.
    event: int | None
    reports_open_wave: bool
    stations: list[int]  # Those of its event, or else its own.


class EventReport(NamedTuple):
    """What an earlier notification said of an event."""

    time: float
    last_change: int
    level: int
    grade: int


def add(db: Database, draft: Draft, time: float, channels: Mapping[str, str]) -> None:
    """Store a notification, and queue it for `channels`, which maps each channel's key to its label."""
    columns = ", ".join(Draft._fields)
    placeholders = ", ".join("?" for _ in Draft._fields)
    cursor = db.execute(f"INSERT INTO notifications (time, {columns}) VALUES (?, {placeholders})", (time, *draft))
    for key, label in channels.items():
        state = "delivered" if key == LOG_CHANNEL else "pending"
        db.execute("INSERT INTO deliveries VALUES (?, ?, ?, ?, 0, NULL)", (cursor.lastrowid, key, label, state))


def newest(db: Database, station: int | None, limit: int) -> list[Notification]:
    """Return the newest notifications, of one station and its events or else of all, newest first."""
    concerns_station = "station = :station OR event IN (SELECT event FROM alarms WHERE station_id = :station)"
    condition = "TRUE" if station is None else concerns_station
    query = f"SELECT id, time, kind, title, body FROM notifications WHERE {condition} ORDER BY id DESC LIMIT :limit"
    deliveries = "SELECT label, state, attempts, time FROM deliveries WHERE notification = ? AND channel != ?"
    found = []
    for number, time, kind, title, body in db.execute(query, {"station": station, "limit": limit}).fetchall():
        rows = db.execute(deliveries, (number, LOG_CHANNEL))
        found.append(Notification(number, time, kind, title, body, [Delivery(*row) for row in rows]))
    return found


def reports_of_event(db: Database, event: int, channel: str) -> list[EventReport]:
    """Return what has been queued for a channel about an event, oldest first."""
    query = """
        SELECT notifications.time, last_change, level, grade
        FROM notifications CROSS JOIN deliveries ON notification = id WHERE event = ? AND channel = ? ORDER BY id
    """
    return [EventReport(*row) for row in db.execute(query, (event, channel))]


def pending(db: Database, channel: str, *, of_host_only: bool) -> list[PendingNotification]:
    """Return what waits for a channel, oldest first."""
    query = """
        SELECT notification, notifications.time, notifications.title, body, priority, notifications.kind,
            coalesce(alarms.key, ''), notifications.event, coalesce(notifications.level, 0) > 0,
            iif(notifications.event IS NULL, json_array(station), (
                SELECT json_group_array(DISTINCT station_id) FROM alarms WHERE event = notifications.event
            ))
        FROM deliveries CROSS JOIN notifications ON notifications.id = notification
            LEFT JOIN alarm_changes ON alarm_changes.id = last_change AND notifications.event IS NULL
            LEFT JOIN alarms ON alarms.id = alarm
        WHERE channel = ? AND deliveries.state = 'pending' AND (NOT ? OR station = ?) ORDER BY notification
    """
    rows = db.execute(query, (channel, of_host_only, HOST_ID))
    return [PendingNotification._make([*fields, json.loads(stations)]) for *fields, stations in rows]


def has_pending_wave(db: Database, channel: str) -> bool:
    """Return whether a notification about a real wave waits for a channel."""
    query = """
        SELECT 1 FROM deliveries CROSS JOIN notifications ON id = notification
        WHERE channel = ? AND state = 'pending' AND priority = ? LIMIT 1
    """
    return bool(fetch_value(db, query, channel, Priority.WAVE))


def count_pending(db: Database) -> int:
    """Return the number of deliveries that wait, over all channels."""
    return int(fetch_value(db, "SELECT count(*) FROM deliveries WHERE state = 'pending'"))


def count_failures(db: Database, channel: str) -> int:
    """Return the most attempts that have failed for any notification that waits for the channel."""
    query = "SELECT max(attempts) FROM deliveries WHERE channel = ? AND state = 'pending'"
    return int(fetch_value(db, query, channel) or 0)


def record_attempt(db: Database, channel: str, ids: Iterable[int], time: float, delivered: bool) -> None:
    """Count one attempt to send these notifications to a channel."""
    update = """
        UPDATE deliveries SET attempts = attempts + 1, time = ?, state = iif(?, 'delivered', state)
        WHERE notification = ? AND channel = ?
    """
    db.executemany(update, [(time, delivered, number, channel) for number in ids])


def supersede(db: Database, channel: str, ids: Iterable[int]) -> None:
    """Give up on these notifications, because the channel is being sent later news of the same subjects."""
    update = "UPDATE deliveries SET state = 'superseded' WHERE notification = ? AND channel = ?"
    db.executemany(update, [(number, channel) for number in ids])


def abandon(db: Database, written_before: float, channels_in_use: Iterable[str]) -> None:
    """Give up on what has waited too long, and on the channels that are no longer configured."""
    update = """
        UPDATE deliveries SET state = 'abandoned' WHERE state = 'pending' AND (
            (SELECT time FROM notifications WHERE id = notification) < ?
            OR channel NOT IN (SELECT value FROM json_each(?))
        )
    """
    db.execute(update, (written_before, json.dumps(list(channels_in_use))))


def leave_to_other_host(db: Database, written_until: float) -> None:
    """Drop from a standby's queues what the host on duty has sent. The standby's own faults stay."""
    update = """
        UPDATE deliveries SET state = 'left_to_other_host' WHERE state = 'pending'
            AND EXISTS (SELECT 1 FROM notifications WHERE id = notification AND time <= ? AND station != ?)
    """
    db.execute(update, (written_until, HOST_ID))
