"""Options that are alike in every command."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import click

from marigraph.cli._show import print_notes, progress
from marigraph.plotting import check_suffix
from marigraph_core.commands import ANY_NUMBER, INPUT_FILE, INPUT_FILE_OR_FOLDER, MOMENT, OUTPUT_FILE, Moment
from marigraph_core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


def _start_of(_: click.Context, __: click.Parameter, moment: Moment | None) -> datetime | None:
    return moment.start() if moment else None


# The names are those of the arguments of `marigraph.formats.read`.
READER_OPTIONS: dict[str, dict[str, Any]] = {
    "since": {"type": MOMENT, "callback": _start_of, "help": "Use the levels from this time on: 2024-03-01, in UTC."},
    "until": {"type": MOMENT, "callback": _start_of, "help": "Use the levels before this time."},
    "corrections": {"type": INPUT_FILE, "help": "A list of corrections to apply, as marigraph review writes."},
    "unit": {"type": click.Choice(["m", "cm", "mm", "ft", "in"]), "help": "Of the levels, if the files do not say."},
    "timezone": {"metavar": "ZONE", "help": "Of the files' times, if they do not say: UTC, +10:00, Europe/Rome."},
    "date_order": {"type": click.Choice(["dmy", "mdy", "ymd"]), "help": "Of dates such as 03/11/11."},
    "column": {"metavar": "NAME", "help": "The column of levels, if several could be."},
    "sheet": {"metavar": "NAME", "help": "The sheet of a workbook, if several hold levels."},
    "missing": {"type": ANY_NUMBER, "multiple": True, "metavar": "CODE", "help": "A number that means no value."},
    "sensor_height": {"type": float, "metavar": "METRES", "help": "Above datum, for a file of distances to the water."},
    "weather": {"type": INPUT_FILE, "multiple": True, "help": "Weather to join on, such as a WeatherLink export."},
    "weather_units": {"metavar": "UNITS", "help": "Of the weather, if its file does not say: C,hPa,km/h."},
    "weather_timezone": {"metavar": "ZONE", "help": "Of the --weather file, if it differs from --timezone."},
}


@dataclass(frozen=True)
class Source:
    """The files that a command was given, and how to read them. False if there are none."""

    files: tuple[Path, ...]
    options: dict[str, Any]

    def __bool__(self) -> bool:
        return bool(self.files)

    @property
    def since(self) -> datetime | None:
        """--since, for a command that can take its levels from the store instead."""
        return self.options.get("since")

    @property
    def until(self) -> datetime | None:
        """--until, which is left out of the period."""
        return self.options.get("until")

    def read(self, as_given: bool = False, **more_options: Any) -> pd.DataFrame:
        """Read the files, and note on stderr whatever had to be put right."""
        from marigraph.formats import notes, read

        with progress("Reading"):
            table = read(self.files, as_given=as_given, **self.options | more_options)
        print_notes(notes(table))
        return table

    def read_other(self, path: Path) -> pd.DataFrame:
        """Read another gauge's file or folder for the same period, without this gauge's corrections or weather."""
        shared = {name: self.options.get(name) for name in ("since", "until", "timezone", "date_order")}
        return Source((path,), shared | {"missing": self.options.get("missing", ())}).read()

    def read_stations(self, paths: Iterable[Path]) -> dict[str, pd.DataFrame]:
        """Read other gauges' files for the same period, by name. Files that state the same station are joined."""
        import pandas as pd

        tables: dict[str, list[pd.DataFrame]] = {}
        for path in paths:
            table = self.read_other(path)
            tables.setdefault(table.attrs.get("station") or str(path), []).append(table)
        stations = {name: pd.concat(parts).sort_index() for name, parts in tables.items()}
        for name, table in stations.items():
            table.attrs = tables[name][0].attrs
        return stations


@overload
def reads_levels(command: Command, /) -> Command: ...
@overload
def reads_levels(*, required: bool) -> Decorator: ...
def reads_levels(command: Command | None = None, /, *, required: bool = True) -> Command:
    """Add FILE... and the reader's options, and hand them to the command as one argument, `source`."""
    if command is None:
        return functools.partial(_with_source, required=required)
    return _with_source(command, required)


def _with_source(command: Command, required: bool) -> Command:
    @functools.wraps(command)
    def run(*context: Any, files: tuple[Path, ...], **given: Any) -> Any:
        options = {name: given.pop(name) for name in READER_OPTIONS}
        if files:
            from marigraph.formats.paths import list_files

            files = tuple(list_files(files))
        return command(*context, source=Source(files, options), **given)

    # Click lists these in reverse, so putting ours in front shows the command's own options first.
    vars(run)["__click_params__"] = [
        *(click.Option([f"--{name.replace('_', '-')}"], **how) for name, how in reversed(READER_OPTIONS.items())),
        *getattr(command, "__click_params__", []),
    ]
    metavar = "FILE..." if required else "[FILE...]"
    return click.argument("files", metavar=metavar, nargs=-1, required=required, type=INPUT_FILE_OR_FOLDER)(run)


def _drawable(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
    if path:
        check_suffix(path)
    return path


def _zone(_: click.Context, __: click.Parameter, name: str) -> tzinfo:
    from marigraph_core.times import parse_zone

    return parse_zone(name)


json_option: Decorator = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
plot_option: Decorator = click.option(
    "--plot", type=OUTPUT_FILE, callback=_drawable, help="Draw the result in a .png, .svg or .pdf file."
)
local_option: Decorator = click.option(
    "--local", "zone", metavar="ZONE", default="UTC", callback=_zone, help="Show times in: +10:00, Europe/Rome."
)
latitude_option: Decorator = click.option(
    "--latitude", type=click.FloatRange(-90, 90), help="Of the station, in degrees north, if the files do not say."
)
scheduler_option: Decorator = click.option(
    "--scheduler", metavar="ADDRESS", help="Send the work to this Dask scheduler, such as tcp://192.0.2.1:8786."
)
jobs_option: Decorator = click.option(
    "-j", "--jobs", type=click.IntRange(1, 1024), help="Workers to use on this machine.  [default: one for each core]"
)


def output_option(text: str = "The file to write: .csv or .nc.", *, required: bool = False) -> Decorator:
    """Return the option -o, with `text` as its help."""
    return click.option("-o", "--output", type=OUTPUT_FILE, required=required, help=text)


def station_latitude(latitude: float | None, table: pd.DataFrame) -> float:
    """The latitude that was given, or else the one that the files state."""
    if latitude is None:
        latitude = table.attrs.get("latitude")
    if latitude is None or math.isnan(latitude):
        raise InputError("The files do not state the station's latitude: give --latitude, in degrees north.")
    return float(latitude)
