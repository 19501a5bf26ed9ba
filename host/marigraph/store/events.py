"""Events: groups of wave alarms that one wave could explain."""

import json
from dataclasses import dataclass
from typing import NamedTuple

from marigraph.store import alarms
from marigraph.store.alarms import Alarm, Severity, UnknownAlarmError
from marigraph.store.database import Database, fetch_value

LARGEST_ID = 2**63 - 1


class Earthquake(NamedTuple):
    """An earthquake as a catalogue lists it. `time` is in Unix seconds."""

    id: str
    time: float
    latitude: float
    longitude: float
    depth_km: float | None
    magnitude: float
    place: str


@dataclass
class WaveEvent:
    """One wave, as the network saw it."""

    id: int
    alarms: list[Alarm]  # In the order of their onsets.
    earthquake: Earthquake | None  # The likely source.

    @property
    def worst(self) -> Alarm:
        """The alarm that names the event: the largest, open or not, unless it has been dismissed."""
        valid = [alarm for alarm in self.alarms if alarm.state != "dismissed"] or self.alarms
        return max(valid, key=lambda alarm: (alarm.severity == "tsunami", alarm.level, alarm.amplitude))

    @property
    def stations(self) -> list[str]:
        """The names of its stations, in the order in which their alerts began."""
        return list(dict.fromkeys(alarm.station for alarm in self.alarms if alarm.station))

    @property
    def title(self) -> str:
        """A headline, such as "TSUNAMI ALERT at coquimbo and 3 more stations"."""
        return self.worst.title + and_more_stations(len(self.stations) - 1)

    @property
    def onset(self) -> float:
        """When its first alert began."""
        return self.alarms[0].onset

    @property
    def is_open(self) -> bool:
        """Whether any of its alarms is open."""
        return any(alarm.is_open for alarm in self.alarms)

    @property
    def severity(self) -> Severity:
        """The severity of its worst alarm."""
        return self.worst.severity

    @property
    def confirmed(self) -> bool:
        """Whether gauges confirm one another."""
        return any(alarm.confirmed for alarm in self.alarms if alarm.state != "dismissed")

    @property
    def exercise(self) -> bool:
        """Whether it comes from a drill or from simulated gauges. These never share an event with real alerts."""
        return self.alarms[0].exercise

    @property
    def drill(self) -> int | None:
        """The id of the drill that played it, if one did."""
        return self.alarms[0].drill


def and_more_stations(count: int) -> str:
    """Return the end of a headline that names one station and leaves out `count` others."""
    if count == 0:
        return ""
    if count == 1:
        return " and 1 more station"
    return f" and {count} more stations"


def add(db: Database) -> int:
    """Start an event, and return its id."""
    return db.execute("INSERT INTO events DEFAULT VALUES").lastrowid or 0


def merge(db: Database, event: int, into: int) -> None:
    """Move an event's alarms and notifications to another event. Its id then leads to that one."""
    db.execute("UPDATE alarms SET event = ?2 WHERE event = ?1", (event, into))
    db.execute("UPDATE notifications SET event = ?2 WHERE event = ?1", (event, into))
    db.execute("UPDATE events SET merged_into = ?2, has_news = FALSE WHERE id = ?1 OR merged_into = ?1", (event, into))


def get(db: Database, event: int) -> WaveEvent:
    """Return the event with this id, or the one into which it was merged.

    Raises:
        UnknownAlarmError: There is no such event.
    """
    found = None
    if 0 < event <= LARGEST_ID:
        found = fetch_value(db, "SELECT coalesce(merged_into, id) FROM events WHERE id = ?", event)
    if found is None:
        raise UnknownAlarmError(f"There is no event {event}: marigraph alarms lists them.")
    return WaveEvent(found, alarms.of_event(db, found), get_earthquake(db, found))


def newest(db: Database, limit: int) -> list[WaveEvent]:
    """Return the newest events, newest first."""
    rows = db.execute("SELECT id FROM events WHERE merged_into IS NULL ORDER BY id DESC LIMIT ?", (limit,))
    return [get(db, event) for (event,) in rows.fetchall()]


def get_earthquake(db: Database, event: int | None) -> Earthquake | None:
    """Return the event's likely source, if it has one."""
    text = fetch_value(db, "SELECT earthquake FROM events WHERE id = ?", event)
    return Earthquake(**json.loads(text)) if text else None


def set_earthquake(db: Database, event: int, earthquake: Earthquake) -> None:
    """Save the event's likely source."""
    db.execute("UPDATE events SET earthquake = ? WHERE id = ?", (json.dumps(earthquake._asdict()), event))


def set_has_news(db: Database, event: int, has_news: bool) -> None:
    """Save whether some channel has yet to hear of a change of the event."""
    db.execute("UPDATE events SET has_news = ? WHERE id = ?", (has_news, event))


def with_news(db: Database) -> list[int]:
    """Return the ids of the events of which some channel has yet to hear a change."""
    return [event for (event,) in db.execute("SELECT id FROM events WHERE has_news")]
