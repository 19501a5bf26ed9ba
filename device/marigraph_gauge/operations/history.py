"""The sentences of a station's history."""

import json
from collections.abc import Iterator
from datetime import datetime
from textwrap import shorten
from typing import Literal

from pydantic import Field

from marigraph_core.protocol.commands import AddNote
from marigraph_core.protocol.entries import MAX_TEXT_LENGTH, HistoryEntry, Number, ProtocolModel, Text, Time
from marigraph_core.protocol.messages import Step


class HistoryItem(ProtocolModel):
    """The content of a history entry, before the gauge gives it a key, a time and an author."""

    name: Literal["history"] = "history"
    category: Text
    summary: Text
    happened: Time | None = None
    details: dict[Text, bool | Number | Text] = Field(default_factory=dict)
    bench_marks: dict[Text, Number] = Field(default_factory=dict)


def maintenance(minutes: int) -> HistoryItem:
    """Describe the start of maintenance, or its end if `minutes` is 0."""
    summary = f"Maintenance began, for up to {minutes} min." if minutes else "Maintenance was ended."
    return HistoryItem(category="maintenance", summary=summary, details={"minutes": minutes})


def step_settled(step: Step, by_calibration: bool) -> HistoryItem:
    """Describe the settling of a step."""
    since = f", seen since {_minute(step.since)}," if step.since else ""
    how = "by a new sensor_height" if by_calibration else "with sensor_height unchanged"
    summary = f"The step of {step.size:+.3f} m{since} was settled {how}."
    return HistoryItem(category="step_settled", summary=summary, details={"size": step.size})


def height_change(old: float, new: float, mistyped_since: datetime | None, by_hand: bool) -> HistoryItem:
    """Describe a change of the sensor's height.

    Args:
        old: The height before, in metres.
        new: The height after.
        mistyped_since: From when earlier records are corrected. None if the sensor moved.
        by_hand: The configuration was edited, and no reason was given.
    """
    change = f"sensor_height went from {old:.3f} m to {new:.3f} m ({new - old:+.3f} m)"
    details: dict[str, bool | float | str] = {"old_height": old, "new_height": new}
    if mistyped_since:
        summary = f"The height was mistyped: {change}, and levels from {_minute(mistyped_since)} on are corrected."
        return HistoryItem(category="height_correction", summary=summary, details=details)
    cause = "The configuration was edited, which counts as a move" if by_hand else "The sensor is new or has moved"
    return HistoryItem(category="move", summary=f"{cause}: {change}.", details=details)


def staff_check(difference: float, readings: int, happened: datetime | None) -> HistoryItem:
    """Describe a comparison with the staff. `difference` is the gauge's level less the staff's, in metres."""
    count = "1 reading" if readings == 1 else f"{readings} readings"
    summary = f"Staff check: the gauge less the staff is {difference:+.3f} m, from {count}."
    details: dict[str, bool | float | str] = {"difference": round(difference, 4), "readings": readings}
    return HistoryItem(category="staff_check", summary=summary, happened=happened, details=details)


def from_note(note: AddNote) -> Iterator[HistoryItem]:
    """Describe the equipment and the levelling in a note. A note with neither is a visit."""
    if note.serial_numbers:
        listing = ", ".join(f"{part} {number}" for part, number in note.serial_numbers.items())
        summary = _fit(f"Serial numbers: {listing}.")
        yield HistoryItem(category="equipment", summary=summary, happened=note.happened, details=note.serial_numbers)
    if note.bench_marks:
        listing = ", ".join(f"{name} {height:.4f} m" for name, height in note.bench_marks.items())
        summary = _fit(f"Levelling, with heights above the datum: {listing}.")
        yield HistoryItem(category="levelling", summary=summary, happened=note.happened, bench_marks=note.bench_marks)
    if not (note.serial_numbers or note.bench_marks):
        yield HistoryItem(category="visit", summary="The station was visited.", happened=note.happened)


def remote_command(name: str, ok: bool, result: str) -> HistoryItem:
    """Describe a command that came over MQTT, with its result."""
    summary = _fit(f'The remote command "{name}" {"was done" if ok else "failed"}. {result}')
    return HistoryItem(category="command", summary=summary, details={"command": name, "ok": ok})


def settings_undone(keys: list[str]) -> HistoryItem:
    """Describe the undoing of a remote change of settings."""
    summary = _fit(f"The remote change of {', '.join(keys)} was undone, because no command arrived after it.")
    return HistoryItem(category="command", summary=summary, details={"command": "set", "ok": False})


def describe(entry: HistoryEntry) -> str:
    """Return an entry as one line for a terminal."""
    time = entry.happened or entry.time
    parts = [_minute(time) if time else "(no date)", entry.summary]
    if entry.note:
        parts.append(json.dumps(entry.note, ensure_ascii=False))
    if entry.author:
        parts.append(f"({entry.author})")
    return "  ".join(parts)


def _fit(text: str) -> str:
    return shorten(text, MAX_TEXT_LENGTH, placeholder=" ...")


def _minute(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"
