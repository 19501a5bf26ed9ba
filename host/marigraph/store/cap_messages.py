"""The messages that the host has issued in the Common Alerting Protocol."""

from typing import NamedTuple

from marigraph.store.alarms import UnknownAlarmError
from marigraph.store.database import Database
from marigraph.store.events import LARGEST_ID


class CapMessage(NamedTuple):
    """One CAP document, which never changes. `sent` is in Unix seconds."""

    id: int
    identifier: str
    sent: float
    alarm: int
    headline: str
    xml: str
    sender: str


def add(db: Database, message: CapMessage) -> None:
    """Store a message under a new id."""
    db.execute("INSERT INTO cap_messages VALUES (NULL, ?, ?, ?, ?, ?, ?)", message[1:])


def get(db: Database, message: int) -> CapMessage:
    """Return the message with this id, or raise UnknownAlarmError."""
    found = _select(db, "WHERE id = ?", message) if 0 < message <= LARGEST_ID else []
    if not found:
        raise UnknownAlarmError(f"There is no CAP message {message}.")
    return found[0]


def newest(db: Database, limit: int) -> list[CapMessage]:
    """Return the newest messages, newest first."""
    return _select(db, "ORDER BY id DESC LIMIT ?", limit)


def of_alarm(db: Database, alarm: int) -> list[CapMessage]:
    """Return the messages about one alarm, oldest first."""
    return _select(db, "WHERE alarm = ? ORDER BY id", alarm)


def after(db: Database, message: int) -> list[CapMessage]:
    """Return the messages that came after this one, oldest first."""
    return _select(db, "WHERE id > ? ORDER BY id", message)


def _select(db: Database, conditions: str, parameter: int) -> list[CapMessage]:
    return [CapMessage(*row) for row in db.execute(f"SELECT * FROM cap_messages {conditions}", (parameter,))]
