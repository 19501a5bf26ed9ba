"""Files in, one series out."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import pandas as pd

from marigraph.corrections import Correction, apply_corrections
from marigraph.formats.joining import ReadFile, concatenate, join_weather, put_in_order
from marigraph.formats.opening import read_file
from marigraph.formats.options import ReadOptions
from marigraph.formats.paths import Paths, list_files
from marigraph.formats.period import Time, select_period
from marigraph.formats.series import FileSeries, as_table
from marigraph.formats.units import WEATHER_KINDS
from marigraph_core.errors import InputError

Corrections = str | os.PathLike[str] | Iterable[Correction]


def read(
    paths: Paths,
    *,
    as_given: bool = False,
    since: Time | None = None,
    until: Time | None = None,
    corrections: Corrections | None = None,
    unit: str | None = None,
    timezone: str | None = None,
    date_order: str | None = None,
    column: str | None = None,
    station: str | None = None,
    sheet: str | None = None,
    missing: float | Iterable[float] = (),
    sensor_height: float | None = None,
    weather: Paths | None = None,
    weather_units: str | None = None,
    weather_timezone: str | None = None,
) -> pd.DataFrame:
    """Read files of levels as one series. Each file's format is known by its content.

    Args:
        paths: The files of one station: a file, a folder, a pattern such as "dover/*.txt", or a list of these.
        as_given: Keep every row in the files' order, with repeated and undated ones.
        since: The first time to keep: ISO 8601 text, a date or a datetime, in UTC unless it states a zone.
        until: The time before which to stop.
        corrections: A list of corrections to apply, or its file; see `marigraph.corrections`.
        unit: Of the levels, if the files do not say: "m", "cm", "mm", "ft" or "in".
        timezone: Of the times, if the files do not say: "UTC", "+10:00" or "Europe/Rome".
        date_order: "dmy", "mdy" or "ymd", for dates such as 03/11/11.
        column: The column or sensor that holds the levels, if several could.
        station: The station to take from a file that holds several.
        sheet: The sheet to take from a workbook in which several hold levels.
        missing: Numbers that mean "no value".
        sensor_height: Metres above the datum, for a file of distances down to the water.
        weather: Files whose readings are joined to the levels.
        weather_units: Such as "F,mph", if the weather's file does not say.
        weather_timezone: The zone of the weather's files, if it is not `timezone`.

    Returns:
        `level` in metres, with any flags and weather in our units, indexed by UTC time, in order and with no repeats.
        `.attrs` holds the `station`, `datum`, `bench_mark`, `latitude` and `longitude` that the files state, `notes`
        on what was put right, and the counts of `unsorted`, `repeated` and `undated` rows.

    Raises:
        InputError: If a file cannot be read, or needs one of these arguments, which the message then names.
    """
    weather_paths = list_files(weather or ())
    options = ReadOptions(
        unit=unit,
        timezone=timezone,
        date_order=date_order,
        column=column,
        station=station,
        sheet=sheet,
        missing=_codes(missing),
        sensor_height=sensor_height,
        weather_units=None if weather_paths else weather_units,
    )
    table = _read_series(list_files(paths), options, as_given, corrections)
    table = select_period(table, since, until)
    if weather_paths:
        weather_options = replace(
            options,
            timezone=weather_timezone or timezone,
            column=None,
            weather_units=weather_units,
            weather_only=True,
            timezone_argument="weather_timezone",
        )
        join_weather(table, _read_series(weather_paths, weather_options), weather_paths[0])
    return table


def read_weather(
    paths: Paths,
    *,
    timezone: str | None = None,
    date_order: str | None = None,
    units: str | None = None,
    missing: float | Iterable[float] = (),
) -> pd.DataFrame:
    """Read files of weather, such as WeatherLink exports or a forecast, as `read` does files of levels.

    `units` is `read`'s `weather_units`. The result is in °C, hPa, m/s and degrees.
    """
    options = ReadOptions(
        timezone=timezone,
        date_order=date_order,
        missing=_codes(missing),
        weather_units=units,
        weather_only=True,
        units_argument="units",
    )
    return _read_series(list_files(paths), options)


def notes(table: pd.DataFrame) -> list[str]:
    """Return what reading had to put right, in sentences."""
    return list(table.attrs.get("notes", ()))


def _codes(missing: float | Iterable[float]) -> tuple[float, ...]:
    return tuple(map(float, missing if isinstance(missing, Iterable) else [missing]))


def _read_series(
    paths: list[Path], options: ReadOptions, as_given: bool = False, corrections: Corrections | None = None
) -> pd.DataFrame:
    if not paths:
        raise InputError("There are no files to read: name at least one.")
    files = []
    unit_sources = {}
    for path in paths:
        series = read_file(path, options)
        files.append(ReadFile(path, _weather_table(path, series) if options.weather_only else as_table(path, series)))
        unit_sources[series.unit_source] = (path, series.unit)
    if not options.weather_only:
        _check_unit(options.level_unit, unit_sources)
    if not as_given and len(files) > 1:
        # Otherwise the order in which a shell lists the files would count as rows out of order.
        files.sort(key=lambda file: pd.Timestamp(file.table.index.min()).value)
    table = concatenate(files, compare_names=not options.weather_only)
    if corrections is not None:
        table = apply_corrections(table, corrections)
    table = put_in_order(table, files, as_given)
    if table.empty:
        raise InputError(f"{paths[0]} has no row with a time: export it again, with its times.")
    return table


def _weather_table(path: Path, series: FileSeries) -> pd.DataFrame:
    series.columns = {name: values for name, values in series.columns.items() if name in WEATHER_KINDS}
    table = as_table(path, series)
    if table.columns.empty:
        raise InputError(f"{path} holds no weather: give it columns such as pressure and wind_speed.")
    return table


def _check_unit(given_unit: str | None, sources: dict[str, tuple[Path, str | None]]) -> None:
    """The user's unit is for files that state none, and must not reach a file in metres on the way."""
    if given_unit is None:
        return
    if list(sources) == ["file"] and sources["file"][1] != given_unit:
        path, stated_unit = sources["file"]
        raise InputError(f"{path} states its unit, {stated_unit}: leave out `unit`.")
    if given_unit != "m" and {"name", "option"} <= set(sources):
        raise InputError(
            f"`unit` would apply to {sources['name'][0]} too, whose column named level should be metres: "
            f"first convert {sources['option'][0]} by itself."
        )
