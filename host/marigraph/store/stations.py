"""The list of stations, and the last message on each of a station's topics."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from marigraph.store.database import Database, fetch_value
from marigraph_core.errors import InputError
from marigraph_core.protocol.topics import NAME_PATTERN


class UnknownStationError(InputError):
    """The store has no station of this name."""


class StationRow(NamedTuple):
    """What the store knows of a station besides its records."""

    id: int
    name: str
    latitude: float | None
    longitude: float | None
    heard: float | None  # when the gauge last spoke, in Unix seconds by the host's clock
    ahead: float | None  # the gauge's clock minus the host's, in seconds
    latest: float | None  # the time of the newest record that has reached the means
    revision: int  # the number of hourly means that have been written, which grows when history changes


_SELECT_ROWS = f"SELECT {', '.join(StationRow._fields)} FROM stations"


def add_station(db: Database, name: str) -> int:
    """Return the id of the station, which is added if it is new.

    Raises:
        InputError: The name would not be safe in a topic, a path or a URL.
    """
    if not re.fullmatch(NAME_PATTERN, name):
        raise InputError(f"{name!r} cannot name a station: use up to 64 letters, digits, dots, dashes and underscores.")
    db.execute("INSERT OR IGNORE INTO stations (name) VALUES (?)", (name,))
    return find_station(db, name)


def find_station(db: Database, name: str) -> int:
    """Return the id of the station.

    Raises:
        UnknownStationError: There is none of this name.
    """
    station: int | None = fetch_value(db, "SELECT id FROM stations WHERE name = ?", name)
    if station is None:
        known = ", ".join(name for (name,) in db.execute("SELECT name FROM stations ORDER BY name LIMIT 20"))
        raise UnknownStationError(f"The store has no station {name!r}: it holds {known or 'none yet'}.")
    return station


def get_station(db: Database, station: int) -> StationRow:
    """Return the row of the station with this id."""
    return StationRow(*db.execute(f"{_SELECT_ROWS} WHERE id = ?", (station,)).fetchone())


def list_stations(db: Database, after_id: int = 0) -> list[StationRow]:
    """Return the stations with an id above `after_id`, in the order in which they were added."""
    return [StationRow(*row) for row in db.execute(f"{_SELECT_ROWS} WHERE id > ? ORDER BY id", (after_id,))]


def set_position(db: Database, station: int, latitude: float, longitude: float | None) -> None:
    """Save the position, in degrees north and east."""
    db.execute("UPDATE stations SET latitude = ?, longitude = ? WHERE id = ?", (latitude, longitude, station))


def save_contacts(db: Database, contacts: Iterable[tuple[float | None, float | None, int]]) -> None:
    """Save `heard` and `ahead` for many stations. Each tuple holds those two and then the station's id."""
    db.executemany("UPDATE stations SET heard = ?, ahead = ? WHERE id = ?", contacts)


def last_message(db: Database, station: int, topic: str) -> str | None:
    """Return the JSON that was last saved for the topic, or None."""
    text: str | None = fetch_value(db, "SELECT json FROM messages WHERE station = ? AND topic = ?", station, topic)
    return text


def save_message(db: Database, station: int, topic: str, payload: bytes) -> None:
    """Replace the JSON that is saved for the topic."""
    db.execute(
        "INSERT INTO messages VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET json = excluded.json",
        (station, topic, payload.decode()),
    )


def delete_message(db: Database, station: int, topic: str) -> None:
    """Forget the JSON that is saved for the topic."""
    db.execute("DELETE FROM messages WHERE station = ? AND topic = ?", (station, topic))
