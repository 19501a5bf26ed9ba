"""Files in, one series out."""

import io
import os
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from marigraph.corrections import Correction, apply_corrections
from marigraph.formats.hints import Hints, quoted
from marigraph.formats.period import Time, select_period
from marigraph.formats.text_in import read_text
from marigraph.formats.units import WEATHER, find
from marigraph.formats.values import counted
from marigraph_core.errors import InputError

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

LARGEST_FILE = 4 * 10**9  # bytes: some five years of 5 s records with all their columns
NETCDF_MARKS = (b"\x89HDF", b"CDF\x01", b"CDF\x02", b"CDF\x05")
WEATHER_KEEPS = pd.Timedelta(hours=3)  # the longest that one reading of the weather stands for later levels
DISAGREEMENT = 0.03  # metres between two files' levels at the same times, past which they are not one series


def read(
    paths: Paths,
    *,
    as_given: bool = False,
    since: Time | None = None,
    until: Time | None = None,
    corrections: str | os.PathLike[str] | Iterable[Correction] | None = None,
    unit: str | None = None,
    timezone: str | None = None,
    date_order: str | None = None,
    column: str | None = None,
    missing: float | Iterable[float] = (),
    sensor_height: float | None = None,
    weather: Paths | None = None,
    weather_units: str | None = None,
    weather_timezone: str | None = None,
) -> pd.DataFrame:
    """Read files of levels as one table: indexed by UTC time, in order, with no repeats, and in our units.

    Each file is known by its content. The options settle what a file leaves unsaid, and are asked for by an
    InputError when needed. `as_given` keeps every row in the files' order, undated ones too. `weather` names
    files whose readings are joined to the levels. `.attrs` holds the station, datum, bench mark and position
    where they are stated, and the counts of `unsorted`, `repeated` and `undated` rows.
    """
    hints = Hints(unit, timezone, date_order, column, _codes(missing), sensor_height, weather_units)
    weather_files = _paths(weather or ())
    table = _series(_paths(paths), replace(hints, weather_units=None) if weather_files else hints, as_given)
    if corrections is not None:
        table = apply_corrections(table, corrections)
        table = table if as_given else table[~table.index.duplicated()].sort_index()
    table = select_period(table, since, until)
    if weather_files:
        hints = replace(hints, timezone=weather_timezone or timezone, column=None, weather_only=True)
        _join_weather(table, _series(weather_files, hints, as_given=False), weather_files[0])
    return table


def read_weather(
    paths: Paths,
    *,
    timezone: str | None = None,
    date_order: str | None = None,
    units: str | None = None,
    missing: float | Iterable[float] = (),
) -> pd.DataFrame:
    """Read files of weather, such as WeatherLink exports or a forecast, as `read` does files of levels."""
    hints = Hints(None, timezone, date_order, missing=_codes(missing), weather_units=units, weather_only=True)
    return _series(_paths(paths), hints, as_given=False)


def notes(table: pd.DataFrame) -> list[str]:
    """What reading had to put right, in sentences."""
    return list(table.attrs.get("notes", ()))


def _paths(paths: Paths) -> list[Path]:
    return [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def _codes(missing: float | Iterable[float]) -> tuple[float, ...]:
    return tuple(map(float, missing if isinstance(missing, Iterable) else [missing]))


def _one(path: Path, hints: Hints) -> pd.DataFrame:
    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size > LARGEST_FILE:
                raise InputError(f"{path} is over {LARGEST_FILE // 10**9} GB: give a shorter span of it.")
            if file.peek(4).startswith(NETCDF_MARKS):
                from marigraph.formats.netcdf_in import read_netcdf

                table = read_netcdf(path, hints)
            else:
                with io.TextIOWrapper(file, "utf-8-sig", errors="replace") as text:
                    table = read_text(path, text, hints)
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}): check its name and permissions.") from error
    if hints.weather_only:
        table = table[[name for name in table.columns if name in WEATHER]]
        if table.columns.empty:
            raise InputError(f"{path} holds no weather: give it columns such as pressure and wind_speed.")
    return table


def _series(paths: list[Path], hints: Hints, as_given: bool) -> pd.DataFrame:
    if not paths:
        raise InputError("There are no files to read: name at least one.")
    files = [(path, _one(path, hints)) for path in paths]
    facts = _shared_facts(files, hints)
    if not as_given:
        # The order in which a shell lists files is no fault of theirs.
        files.sort(key=lambda file: file[1].index.min() if file[1].index.notna().any() else pd.Timestamp(0, tz="UTC"))
    table = files[0][1]
    if len(files) > 1:
        for _, each in files:
            each.attrs = {}
        table = pd.concat([each for _, each in files], sort=False)
        if "flag" in table:
            table["flag"] = table["flag"].fillna(table["level"].isna() * 7 + 2).astype(np.int8)
    stamps = pd.DatetimeIndex(table.index).to_numpy("M8[ns]").view(np.int64)
    dated = np.flatnonzero(table.index.notna()) if table.index.hasnans else None
    steps = np.diff(stamps if dated is None else stamps[dated])
    counts = {
        "unsorted": int((steps < 0).sum()),
        "repeated": 0,
        "undated": 0 if dated is None else len(table) - len(dated),
    }
    if dated is not None or (steps <= 0).any():
        source = np.repeat(np.arange(len(files)), [len(each) for _, each in files])
        kept, counts["repeated"], differing = _in_order(table, stamps, source, [path for path, _ in files])
        if not as_given:
            table = table.take(kept)
        facts["notes"] += _order_notes(counts, differing, as_given)
    if table.empty:
        raise InputError(f"{paths[0]} has no row with a time: export it again, with its times.")
    facts.update(counts)
    table.attrs = facts
    return table


def _in_order(table: pd.DataFrame, stamps: Any, source: Any, paths: list[Path]) -> tuple[Any, int, int]:
    """The rows to keep, how many repeat a time, and how many of those differ. The first with a level is kept."""
    levels = table["level"].to_numpy(float) if "level" in table else np.zeros(len(table))
    order = np.lexsort((np.isnan(levels), stamps))[np.count_nonzero(table.index.isna()) :]
    repeats = np.flatnonzero(np.diff(stamps[order]) == 0) + 1
    later, earlier = order[repeats], order[repeats - 1]
    apart = np.abs(levels[later] - levels[earlier])
    across = np.flatnonzero((source[later] != source[earlier]) & np.isfinite(apart))
    if len(across) >= 10 and (by := np.median(apart[across])) > DISAGREEMENT:
        one, other = (paths[source[rows[across[0]]]] for rows in (earlier, later))
        raise InputError(
            f"{one} and {other} differ by {by:.2f} m at the same times: give files of one station, datum and time zone."
        )
    within = np.flatnonzero((source[later] == source[earlier]) & (apart > 0))
    if len(within) >= max(10, 0.4 * len(order)):
        raise InputError(
            f"{paths[source[later[within[0]]]]} has several levels for most of its times: "
            "give one sensor's rows, with their times to the second."
        )
    return np.delete(order, repeats), len(repeats), int((apart > 0).sum())


def _order_notes(counts: dict[str, int], differing: int, as_given: bool) -> list[str]:
    unsorted, repeated, undated = (counted(counts[name], "row") for name in ("unsorted", "repeated", "undated"))
    of_which = f" ({differing:,} with another level; the first stands)" if differing and not as_given else ""
    sentences = {
        "unsorted": f"{'Kept' if as_given else 'Sorted'} {unsorted} out of time order.",
        "repeated": f"{'Kept' if as_given else 'Left out'} {repeated} with a repeated time{of_which}.",
        "undated": f"{'Kept' if as_given else 'Left out'} {undated} with no time.",
    }
    return [sentence for name, sentence in sentences.items() if counts[name]]


def _shared_facts(files: list[tuple[Path, pd.DataFrame]], hints: Hints) -> dict[Any, Any]:
    """What the files state, provided that they are of one station, on one datum."""
    facts: dict[Any, Any] = {}
    for _, table in reversed(files):
        facts |= table.attrs
    said = [note for _, table in files for note in table.attrs["notes"]]
    facts["notes"] = said if len(said) <= 5 else [*said[:3], f"There are {len(said) - 3} more such notes."]
    facts["format"] = ", ".join(dict.fromkeys(table.attrs["format"] for _, table in files))
    for name in ("station", "datum", "bench_mark"):
        stated = [(path, str(value)) for path, table in files for value in np.atleast_1d(table.attrs.get(name, []))]
        if stated:
            (path, facts[name]), key = stated[0], _plain(stated[0][1])
            for other, value in stated if name != "bench_mark" and not hints.weather_only else ():
                if _plain(value) != key:
                    where = "also" if other == path else f"and {other} states"
                    raise InputError(
                        f"{path} states the {name} {quoted(facts[name])}, {where} {quoted(value)}: "
                        f"give levels of one {name} at a time."
                    )
    silent = [path for path, table in files if "datum" not in table.attrs]
    if silent and facts.get("datum") == "RLR":
        raise InputError(f"{silent[0]} is not on the PSMSL's RLR datum, as the other files are: give it separately.")
    if silent and "datum" in facts:
        facts["notes"].append(f"{silent[0]} states no datum: took it to be {quoted(facts['datum'])}, as in the others.")
    _check_unit(files, hints)
    facts.pop("unit_from", None)
    facts.pop("unit", None)
    return facts


def _plain(name: str) -> str:
    return re.sub(r"[\s_.]", "", unicodedata.normalize("NFKC", name)).casefold()


def _check_unit(files: list[tuple[Path, pd.DataFrame]], hints: Hints) -> None:
    """--unit is for files that state none, and must not reach a file in metres on the way."""
    unit = hints.unit and not hints.weather_only and find("length", hints.unit)
    origins = {table.attrs.get("unit_from"): (path, table.attrs.get("unit")) for path, table in files}
    if unit and list(origins) == ["file"] and origins["file"][1] != unit:
        raise InputError(f"{origins['file'][0]} states its unit, {origins['file'][1]}: leave out --unit.")
    if unit and unit != "m" and {"name", "option"} <= set(origins):
        raise InputError(
            f"--unit would apply to {origins['name'][0]} too, whose column named level should be metres: "
            f"first convert {origins['option'][0]} by itself."
        )


def _join_weather(table: pd.DataFrame, weather: pd.DataFrame, path: Path) -> None:
    """Each level gets the last reading at or before its time, so that nothing comes from the future."""
    stamps, joined = pd.DatetimeIndex(table.index).to_numpy("M8[ns]"), False
    for name in weather.columns:
        readings = weather[name].dropna()
        taken = pd.DatetimeIndex(readings.index).to_numpy("M8[ns]")
        last = np.searchsorted(taken, stamps, side="right") - 1
        keeps = WEATHER_KEEPS.to_timedelta64()
        if len(taken) > 1:
            keeps = min(keeps, max(2 * np.median(np.diff(taken)), np.timedelta64(15, "m")))
        fresh = (last >= 0) & (stamps - taken[last] <= keeps)
        table[name] = np.where(fresh, readings.to_numpy()[last], table.get(name, np.nan))
        joined |= bool(fresh.any())
    if not joined:
        first, end = weather.index[[0, -1]]
        raise InputError(
            f"The weather in {path} runs from {first:%Y-%m-%d} to {end:%Y-%m-%d}, when there are no levels: "
            "give weather of the same days."
        )
    table.attrs["notes"] += [f"Weather: {note}" for note in notes(weather)]
