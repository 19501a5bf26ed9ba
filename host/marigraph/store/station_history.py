"""A station's history: what people did at the gauge, and the corrections that were made on the host."""

from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from marigraph.store import corrections
from marigraph.store.corrections import StoredCorrection
from marigraph.store.database import FOREVER, Database, fetch_value
from marigraph_core.protocol.entries import HistoryEntry, SettingsEntry, Setup

# A gauge logs a change of settings and its explanation within this many entries of each other.
EXPLAINED_WITHIN_ENTRIES = 5

_ENTRIES = """
    SELECT entries.run, json FROM runs CROSS JOIN entries ON entries.run = runs.id
    WHERE station = ? AND kind = ? ORDER BY time, seq
"""


class HistoryEvent(NamedTuple):
    """One thing that happened to a station."""

    time: float | None  # Unix seconds; None while the gauge has had no date
    category: str  # the gauge's category, or "settings", "correction" or "correction_undone"
    summary: str  # a sentence with every figure
    author: str | None = None
    note: str | None = None


class Levelling(NamedTuple):
    """The heights of the bench marks, in metres above the datum of the corrected levels."""

    time: float | None
    heights: dict[str, float]


def list_events(db: Database, station: int) -> list[HistoryEvent]:
    """Return the whole history, oldest first. Events with no date come last."""
    logged = _logged_entries(db, station)
    events = [HistoryEvent(time, each.category, each.summary, each.author, each.note) for time, each in logged]
    events += _unexplained_changes(db, station, [entry for _, entry in logged])
    for each in corrections.list_corrections(db, station):
        summary = f"Correction {each.id}: {describe_correction(each)}."
        events.append(HistoryEvent(each.made, "correction", summary, note=each.note))
        if each.undone is not None:
            events.append(HistoryEvent(each.undone, "correction_undone", f"Correction {each.id} was undone."))
    return sorted(events, key=lambda event: FOREVER if event.time is None else event.time)


def last_levelling(db: Database, station: int, until: float = FOREVER) -> Levelling | None:
    """Return the last levelling before `until`, or None if there has been none."""
    dated = [(time, entry) for time, entry in _logged_entries(db, station) if entry.bench_marks and time is not None]
    found = max((each for each in dated if each[0] < until), key=lambda each: each[0], default=None)
    if found is None:
        return None
    time, entry = found
    shift_m = float(corrections.datum_shift(db, station, np.array([time]))[0])
    return Levelling(time, {name: round(height + shift_m, 4) for name, height in entry.bench_marks.items()})


def describe_correction(correction: StoredCorrection) -> str:
    """Say in words what a correction does."""
    amount = correction.value or 0
    if correction.datum:
        action = f"{amount:+g} m is added to put the levels on the datum {correction.datum}"
    else:
        action = {
            "reject": "the levels are rejected",
            "restore": "the rejected levels are restored",
            "shift": f"{amount:+g} m is added to the levels",
            "drift": f"an amount that grows from 0 to {amount:+g} m is added to the levels",
            "time": f"{amount:+.10g} s is added to the times",
            "fixed": f"the sonar is taken to have assumed {amount:g} °C",
        }.get(correction.kind, f"the sonar's compensation is taken to have been {correction.kind}")
    start = "" if correction.since <= -FOREVER else f" from {format_time(correction.since)}"
    end = "" if correction.until >= FOREVER else f" until {format_time(correction.until)}"
    return action + start + end


def format_time(seconds: float | None) -> str:
    """Write a Unix time in ISO 8601, to the second."""
    return "undated" if seconds is None else f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"


def _logged_entries(db: Database, station: int) -> list[tuple[float | None, HistoryEntry]]:
    """Return each history entry with the time at which it happened."""
    clock = "SELECT offset FROM clocks WHERE run = ? AND ? BETWEEN first AND last ORDER BY seq DESC LIMIT 1"
    found: list[tuple[float | None, HistoryEntry]] = []
    for run, text in db.execute(_ENTRIES, (station, "history")).fetchall():
        entry = HistoryEntry.model_validate_json(text)
        offset = fetch_value(db, clock, run, entry.seq)
        if entry.happened:
            found.append((entry.happened.timestamp(), entry))
        elif offset is not None and entry.monotonic is not None:
            found.append((entry.monotonic + offset, entry))
        else:
            found.append((entry.time.timestamp() if entry.time else None, entry))
    return found


def _unexplained_changes(db: Database, station: int, logged: list[HistoryEntry]) -> list[HistoryEvent]:
    """A gauge of release 0.1.0 logs no history, and an edit of gauge.toml has none. Their settings show the change."""
    entries = [SettingsEntry.model_validate_json(text) for _, text in db.execute(_ENTRIES, (station, "settings"))]
    events = []
    previous = None
    for entry in sorted(entries, key=lambda entry: entry.seq):
        is_explained = any(
            each.run == entry.run and abs(each.seq - entry.seq) <= EXPLAINED_WITHIN_ENTRIES for each in logged
        )
        if previous is not None and previous != entry.setup and not is_explained:
            time = entry.time.timestamp() if entry.time else None
            events.append(HistoryEvent(time, "settings", _describe_change(previous, entry.setup)))
        previous = entry.setup
    return events


def _describe_change(old: Setup, new: Setup) -> str:
    changes = []
    for name, value in new:
        before = getattr(old, name)
        if value != before:
            changes.append(
                f"{name} from {'none' if before is None else before} to {'none' if value is None else value}"
            )
    return f"The gauge's settings changed: {'; '.join(changes)}."
