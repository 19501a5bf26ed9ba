"""Choosing a table's columns: the times, the levels, and what else we have a name for."""

import re
from pathlib import Path

from marigraph.formats.headings import FACTS, OWN_COUNTS, OWN_NUMBERS, TIME_PARTS, Heading, heading
from marigraph.formats.hints import Hints, listed, quoted
from marigraph.formats.times import has_clock, has_date
from marigraph.formats.units import WEATHER
from marigraph_core.errors import InputError

Sample = dict[int, list[str]]  # the first cells of each column that are not empty


def time_columns(path: Path, headings: list[Heading], sample: Sample) -> list[Heading]:
    """One of dates and times, one of each, or one for each of year, month and so on."""
    timed = [each for each in headings if each.role == "time"]
    parts = {each.role: each for each in reversed(headings) if each.role in TIME_PARTS}
    for each in headings:
        if each.name in ("min", "mm") and "hour" in parts and each.index == parts["hour"].index + 1:
            parts["minute"] = each
        elif each.name == "mm" and "year" in parts and each.index == parts["year"].index + 1:
            parts["month"] = each
    dates = [each for each in timed if any(map(has_date, sample[each.index]))]
    if not dates and "year" in parts:
        chosen = [parts[name] for name in TIME_PARTS if name in parts]
        if list(map(parts.get, TIME_PARTS[: len(chosen)])) != chosen or timed:
            raise InputError(f"{path} has only parts of a time: give it one column of dates and times, named time.")
        return chosen
    unknown = [each for each in headings if not each.role or each.role in ("datum", "hour")]
    dates = dates or [each for each in unknown if any(map(has_date, sample[each.index])) and _is_spelled(each, sample)]
    if not dates and len(timed) == 1:
        return timed  # reading it will name the line that is at fault
    if len(dates) > 1:
        dates = [each for each in dates if each.zone == "UTC"] or [each for each in dates if each.bare] or dates
    if len(dates) != 1:
        names = f"times in {_names(dates)}" if dates else "no column of dates"
        raise InputError(f"{path} has {names}: give it one column of dates and times, named time.")
    if any(":" in cell for cell in sample[dates[0].index] if not re.search(r"[ T]0?0:00(:00)?$", cell)):
        return dates
    clocks = [each for each in [*timed, *unknown] if any(map(has_clock, sample[each.index]))]
    # A column that is named as a time of day but does not read as one must not be passed over.
    others = [each for each in headings if each.role in ("time", "hour") and each not in dates]
    return [*dates, *(clocks or [each for each in others if not any(map(has_date, sample[each.index]))])[:1]]


def _is_spelled(column: Heading, sample: Sample) -> bool:
    """Under an unknown heading, a bare number is not taken for a time."""
    return not sample[column.index][0].replace(".", "", 1).isdigit()


def level_columns(
    path: Path, headings: list[Heading], sample: Sample, known: tuple[int, ...], hints: Hints
) -> list[Heading]:
    """The column of levels or distances. Any after the first fill its gaps."""
    if hints.column and not (known and len(headings) == 1):
        asked = heading(0, hints.column)
        chosen = [each for each in headings if each.text.lower() == hints.column.strip().lower()]
        chosen = chosen or [each for each in headings if each.name == asked.name]
        if len(chosen) != 1:
            raise InputError(f"{path} has no one column named {quoted(hints.column)}: choose from {_names(headings)}.")
        return chosen
    if known:
        return [each for index in known for each in headings if each.index == index]
    numeric = [
        each for each in headings if not each.role and any(re.search(r"\d", cell) for cell in sample[each.index])
    ]
    for chosen in (
        [each for each in headings if each.name == "level" and each.role == "level"],
        [each for each in headings if each.role == "level"],
        [each for each in headings if each.role in ("distance", "range_mm")],
        [each for each in headings if each.role == "prediction"],
        numeric if len(headings) == 1 else [],
    ):
        if len(chosen) > 1:
            raise InputError(f"{path} may have its levels in {_names(chosen, 'or')}: choose with --column.")
        if chosen:
            return chosen
    if any(each.role in WEATHER for each in headings):
        raise InputError(f"{path} has weather but no column of levels: give it with --weather, or give --column.")
    raise InputError(f"{path} has no column that is named as a level: choose from {_names(headings)} with --column.")


def other_columns(headings: list[Heading], is_ours: bool) -> dict[str, Heading]:
    """By our names. In another's file, a column named `flag` or `alert` may mean anything."""
    roles = [*WEATHER, *FACTS, *([*OWN_NUMBERS, *OWN_COUNTS, "reason"] if is_ours else [])]
    chosen: dict[str, Heading] = {}
    for each in headings:
        if each.role in roles and (each.role not in chosen or (each.bare and not chosen[each.role].bare)):
            chosen[each.role] = each
    return chosen


def _names(headings: list[Heading], word: str = "and") -> str:
    return listed([quoted(each.text) for each in headings[:12]], word)
