"""Drills. A drill is a made-up wave that is kept here alone, and never among the records."""

import json
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from marigraph.store.alarms import UnknownAlarmError
from marigraph.store.database import Database


class Drill(NamedTuple):
    """A sine wave that reaches each station in turn. Times are Unix seconds by the host's clock."""

    id: int
    started: float
    height: float  # From the tide to a crest, in metres.
    period_s: float
    duration_s: float
    delays_s: dict[str, float]  # From the start until the wave reaches each station.
    by: str
    stopped: float | None = None

    @property
    def end(self) -> float:
        """When it was stopped, or else when it is due to end."""
        return self.stopped or self.started + self.duration_s

    def departure(self, station: str, times: ArrayLike) -> NDArray[np.float64]:
        """Return the wave's height above the tide at a station, in metres."""
        seconds = np.asarray(times, float)
        elapsed = seconds - self.started - self.delays_s[station]
        wave = self.height * np.sin(2 * np.pi * elapsed / self.period_s)
        return np.where((elapsed > 0) & (seconds <= self.end), wave, 0.0)


def add(db: Database, drill: Drill) -> Drill:
    """Store a new drill, and return it with its id."""
    row = (drill.started, drill.height, drill.period_s, drill.duration_s, json.dumps(drill.delays_s), drill.by)
    cursor = db.execute("INSERT INTO drills VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL)", row)
    return drill._replace(id=cursor.lastrowid or 0)


def stop(db: Database, drill: int, time: float) -> None:
    """Mark a drill as over."""
    db.execute("UPDATE drills SET stopped = ? WHERE id = ?", (time, drill))


def get(db: Database, drill: int) -> Drill:
    """Return the drill with this id, or raise UnknownAlarmError."""
    found = _select(db, "id = ?", drill)
    if not found:
        raise UnknownAlarmError(f"There is no drill {drill}.")
    return found


def running(db: Database) -> Drill | None:
    """Return the drill that has not been stopped, if there is one."""
    return _select(db, "stopped IS NULL")


def _select(db: Database, condition: str, *parameters: int) -> Drill | None:
    row = db.execute(f"SELECT * FROM drills WHERE {condition}", parameters).fetchone()
    if row is None:
        return None
    values = dict(zip(Drill._fields, row, strict=True))
    values["delays_s"] = json.loads(values["delays_s"])
    return Drill(**values)
