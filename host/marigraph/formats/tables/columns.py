"""Choosing a table's columns: the times, the levels, and whatever else we have a name for."""

import re
from pathlib import Path

from marigraph.formats.dates import TIME_PARTS
from marigraph.formats.options import MOST_NAMES_IN_MESSAGE
from marigraph.formats.series import METADATA
from marigraph.formats.tables.headings import OWN_NAMES, Heading, parse_heading
from marigraph.formats.units import WEATHER_KINDS
from marigraph.text import listed, quoted
from marigraph_core.errors import InputError
from marigraph_core.times import has_date, has_time_of_day

CellSample = dict[int, list[str]]  # by column, its first cells that are not empty

MIDNIGHT = r"[ T]0?0:00(:00)?$"  # a spreadsheet may write this after a date that has no time of day
_TIME_CURE = "give it one column of dates and times, named time"


def time_columns(path: Path, headings: list[Heading], sample: CellSample) -> list[Heading]:
    """Return one column of dates and times, or one of each, or one for each of year, month and so on."""
    named_as_time = [heading for heading in headings if heading.role == "time"]
    dates = [heading for heading in named_as_time if any(map(has_date, sample[heading.index]))]
    if not dates and any(heading.role == "year" for heading in headings):
        parts = _part_columns(headings)
        if named_as_time or list(parts) != list(TIME_PARTS[: len(parts)]):
            raise InputError(f"{path} has only parts of a time: {_TIME_CURE}.")
        return list(parts.values())

    unknown = [heading for heading in headings if heading.role in ("", "datum", "hour")]  # Datum is German for date
    dates = dates or [heading for heading in unknown if _has_spelled_dates(sample[heading.index])]
    if not dates and len(named_as_time) == 1:
        return named_as_time  # reading it will name the line that is at fault
    date = _best_date_column(path, dates)
    if any(":" in cell and not re.search(MIDNIGHT, cell) for cell in sample[date.index]):
        return [date]
    times_of_day = [heading for heading in named_as_time + unknown if any(map(has_time_of_day, sample[heading.index]))]
    # A column that is named as a time of day must not be passed over just because it does not read as one.
    named_as_time_of_day = [
        heading
        for heading in headings
        if heading.role in ("time", "hour") and not any(map(has_date, sample[heading.index]))
    ]
    return [date, *(times_of_day or named_as_time_of_day)[:1]]


def level_column(path: Path, headings: list[Heading], sample: CellSample) -> Heading:
    """Return the one column that is named as a level or a distance to the water."""
    preferences = [
        [heading for heading in headings if heading.name == "level"],
        [heading for heading in headings if heading.role == "level"],
        [heading for heading in headings if heading.role in ("distance", "range_mm")],
        [heading for heading in headings if heading.role == "prediction"],
    ]
    if (
        len(headings) == 1
        and not headings[0].role
        and any(re.search(r"\d", cell) for cell in sample[headings[0].index])
    ):
        preferences.append(headings)
    for candidates in filter(None, preferences):
        if len(candidates) > 1:
            raise InputError(f"{path} may have its levels in {_names(candidates, 'or')}: choose with `column`.")
        return candidates[0]
    if not headings:
        raise InputError(f"{path} has only times: give it a column of levels.")
    if any(heading.role in WEATHER_KINDS for heading in headings):
        raise InputError(f"{path} has weather but no column of levels: give it with `weather`, or give `column`.")
    raise InputError(f"{path} has no column that is named as a level: choose from {_names(headings)} with `column`.")


def named_column(path: Path, headings: list[Heading], wanted: str) -> Heading:
    """Return the column that the user names, with or without its unit."""
    matches = [heading for heading in headings if heading.text.lower() == wanted.strip().lower()]
    matches = matches or [heading for heading in headings if heading.name == parse_heading(0, wanted).name]
    if len(matches) != 1:
        raise InputError(f"{path} has no one column named {quoted(wanted)}: choose from {_names(headings)}.")
    return matches[0]


def other_columns(headings: list[Heading], is_own_table: bool) -> dict[str, Heading]:
    """Return the weather and the metadata by our names. In another's table, `flag` or `alert` may mean anything."""
    roles = [*WEATHER_KINDS, *METADATA, "station_id", "sensor", *(OWN_NAMES if is_own_table else ())]
    chosen: dict[str, Heading] = {}
    for heading in sorted(headings, key=lambda heading: not heading.is_own_name):
        if heading.role in roles:
            chosen.setdefault(heading.role, heading)
    if station_id := chosen.pop("station_id", None):
        chosen.setdefault("station", station_id)
    return dict(sorted(chosen.items(), key=lambda item: item[1].index))


def _part_columns(headings: list[Heading]) -> dict[str, Heading]:
    parts = {heading.role: heading for heading in reversed(headings) if heading.role in TIME_PARTS}
    for heading in headings:  # "mm" is the month after a year, and the minute after an hour
        if heading.name in ("min", "mm") and "hour" in parts and heading.index == parts["hour"].index + 1:
            parts["minute"] = heading
        elif heading.name == "mm" and heading.index == parts["year"].index + 1:
            parts["month"] = heading
    return {name: parts[name] for name in TIME_PARTS if name in parts}


def _has_spelled_dates(cells: list[str]) -> bool:
    """Under an unknown heading, a bare number is not taken for a time."""
    return any(map(has_date, cells)) and not cells[0].replace(".", "", 1).isdigit()


def _best_date_column(path: Path, dates: list[Heading]) -> Heading:
    dates = [heading for heading in dates if heading.zone == "UTC"] or dates
    dates = [heading for heading in dates if heading.name == "time"] or dates
    if len(dates) != 1:
        found = f"times in {_names(dates)}" if dates else "no column of dates"
        raise InputError(f"{path} has {found}: {_TIME_CURE}.")
    return dates[0]


def _names(headings: list[Heading], conjunction: str = "and") -> str:
    return listed([quoted(heading.text) for heading in headings[:MOST_NAMES_IN_MESSAGE]], conjunction)
