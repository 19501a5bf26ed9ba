"""Reading a text table whose layout is known: choose the columns, parse them, and settle the units and the zone."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from marigraph.formats import dates, units, values
from marigraph.formats.options import UNIT_CURE, choose_name, name_key, not_stated
from marigraph.formats.series import METADATA, FileSeries
from marigraph.formats.tables import columns as choosing
from marigraph.formats.tables.headings import Heading
from marigraph.formats.tables.layout import TableLayout, split
from marigraph.formats.tables.rows import ChosenColumns, RowParser
from marigraph.formats.tables.text_file import TextFile
from marigraph.text import quoted
from marigraph_core.errors import InputError
from marigraph_core.quality import Flag
from marigraph_core.times import parse_zone
from marigraph_core.units import NANOSECONDS_PER_DAY

SAMPLE_LINES = 50


def read_table(file: TextFile, layout: TableLayout) -> FileSeries:
    """Read the table, or raise one InputError that names all that the user must still say about it."""
    return _TableReader(file, layout).read()


class _TableReader:
    def __init__(self, file: TextFile, layout: TableLayout) -> None:
        self._file = file
        self._path = file.path
        self._options = file.options
        self._layout = layout
        self._notes = list(layout.notes)
        self._unstated: dict[str, str] = {}  # what the file does not say, and the argument that would
        self._chosen = self._choose_columns()

    def read(self) -> FileSeries:
        unit, unit_source = self._level_unit()
        rows = RowParser(self._file, self._layout, self._chosen, unit or "")
        columns = self._columns(rows)
        times, is_local = rows.times.finish()
        # The allocator would keep the memory of the blocks, which is as much again as the joined columns need.
        pa.default_memory_pool().release_unused()
        texts = rows.texts
        wanted = self._rows_of_one_series(texts)
        if wanted is not None:
            columns = {name: column[wanted] for name, column in columns.items()}
            texts = {name: column.filter(wanted) for name, column in texts.items()}
            times = None if times is None else times[wanted]
            is_local = is_local[wanted]

        times = self._in_utc(times, is_local, rows.times.starts_with_year)
        for name in [name for name in columns if name in units.WEATHER_KINDS]:
            self._convert_weather(columns, self._chosen.others[name])
        sensor_height = self._sensor_height()
        if self._unstated or times is None:
            raise not_stated(self._path, self._unstated)
        metadata = self._metadata(texts, rows.used_columns)
        return FileSeries(self._layout.format, times, columns, unit, metadata, self._notes, unit_source, sensor_height)

    def _choose_columns(self) -> ChosenColumns:
        sample = self._sample()
        headings = self._layout.headings[: self._layout.width]
        times = choosing.time_columns(self._path, headings, sample)
        rest = [heading for heading in headings if heading not in times and (heading.text or sample[heading.index])]
        levels = [] if self._options.weather_only else self._level_columns(rest, sample)
        rest = [heading for heading in rest if heading not in levels]
        if any(heading.role == "station_id" for heading in rest):  # It tells apart stations that have no names.
            rest = [heading for heading in rest if heading.role != "station" or sample[heading.index]]
        return ChosenColumns(times, levels, choosing.other_columns(rest, self._is_own_table(levels)))

    def _sample(self) -> choosing.CellSample:
        layout = self._layout
        end = layout.start + SAMPLE_LINES
        rows = [split(line, layout.separator) for line in self._file.head.split("\n", end)[layout.start : end]]
        rows = [row for row in rows if len(row) == layout.width]
        sample = {index: [row[index] for row in rows if row[index]] for index in range(layout.width)}
        has_cells_without_heading = any(sample[index] for index in range(len(layout.headings), layout.width))
        has_headings_without_cells = any(heading.text for heading in layout.headings[layout.width :])
        if has_cells_without_heading or has_headings_without_cells:
            raise InputError(
                f"Line {layout.start + 1} of {self._path} has {layout.width} cells under {len(layout.headings)} "
                "headings: mend it, or if it has decimal commas, save the file with semicolons between cells."
            )
        return sample

    def _level_columns(self, headings: list[Heading], sample: choosing.CellSample) -> list[Heading]:
        known = [self._layout.headings[index] for index in self._layout.level_columns]
        # Where each row names its sensor, or there is no other column, the user's `column` chooses a sensor.
        chooses_sensor = bool(known) and (len(headings) == 1 or any(heading.role == "sensor" for heading in headings))
        if self._options.column and not chooses_sensor:
            column = choosing.named_column(self._path, headings, self._options.column)
            if known and column != known[0]:
                self._layout.flag_rule = None  # the agency's flags belong to another column
            return [column]
        if known:
            return known
        column = choosing.level_column(self._path, headings, sample)
        if column.role == "prediction":
            self._notes.append(f"{self._path} holds predictions, not measurements: read them as the level.")
        return [column]

    def _is_own_table(self, levels: list[Heading]) -> bool:
        """Tell whether the table follows Marigraph's own names."""
        return self._layout.trust_names and any(heading.name == "level" for heading in levels)

    def _level_unit(self) -> tuple[str | None, str]:
        """Return the unit of the levels, and its source as in `FileSeries`."""
        if not self._chosen.levels:
            return None, "file"
        column = self._chosen.levels[0]
        if stated := column.unit or self._layout.unit:
            return stated, "file"
        if column.is_own_name and (self._is_own_table([column]) or column.name.startswith("level_")):
            return self._options.level_unit or "m", "name"
        if not self._options.level_unit:
            self._unstated[f"the unit of {quoted(column.text)}"] = UNIT_CURE
        return self._options.level_unit, "option"

    def _columns(self, rows: RowParser) -> dict[str, Any]:
        """Return the levels, and then the other columns in the file's order."""
        parsed: dict[str, Any] = rows.numbers
        if "reason" in rows.texts:
            parsed["reason"] = rows.texts.pop("reason").cast(pa.string()).to_pandas().array
        columns = {name: parsed.pop(name) for name in ("level", *self._chosen.others) if name in parsed}
        if "flag" in columns and not (np.isin(columns["flag"], list(Flag)) | np.isnan(columns["flag"])).all():
            self._notes.append(f"{self._path}: left out the column flag, whose values are not QARTOD's.")
            del columns["flag"]
        if rows.agency_flags is not None:
            if self._layout.flag_rule is None and (rows.agency_flags == Flag.REJECTED).all():
                raise InputError(
                    f"Every level in {self._path} ends in M, the BODC's mark for an improbable value: "
                    "if it means metres, remove it."
                )
            columns["flag"] = rows.agency_flags
        return columns

    def _rows_of_one_series(self, texts: dict[str, Any]) -> NDArray[np.bool_] | None:
        """Mark the rows of the station and the sensor that the user wants, or return None if there is no choice."""
        wanted = None
        for name, argument in (("station", "station"), ("sensor", "column")):
            if name not in texts:
                continue
            found = _distinct(texts[name] if wanted is None else texts[name].filter(wanted))
            if len(set(map(name_key, found))) > 1:
                choice = choose_name(self._path, name, found, getattr(self._options, argument), argument)
                spellings = pa.array([text for text in found if name_key(text) == name_key(choice)])
                matches = np.array(pc.is_in(texts[name], spellings))
                wanted = matches if wanted is None else wanted & matches
        return wanted

    def _in_utc(
        self, times: dates.Nanoseconds | None, is_local: NDArray[np.bool_], starts_with_year: bool
    ) -> dates.Nanoseconds | None:
        if times is None:
            self._unstated["whether the day or the month comes first"] = "`date_order` (dmy, mdy or ymd)"
        if not is_local.any():
            return times
        zones = [*(heading.zone for heading in self._chosen.times), self._layout.zone, self._options.timezone]
        zone = next(filter(None, zones), None)
        if zone is None:
            self._check_utc_is_implied(None if times is None else times[is_local], starts_with_year)
        elif times is not None and zone != "UTC":
            times[is_local] = dates.to_utc(self._path, times[is_local], parse_zone(zone))
        return times

    def _check_utc_is_implied(self, local_times: dates.Nanoseconds | None, starts_with_year: bool) -> None:
        """Times with no zone are UTC if they are whole days, or stand under our own heading `time`."""
        if local_times is not None and not (local_times % NANOSECONDS_PER_DAY).any():
            return
        has_own_heading = len(self._chosen.times) == 1 and self._chosen.times[0].is_own_name
        has_own_style = starts_with_year or self._is_own_table(self._chosen.levels)
        if not (self._layout.trust_names and has_own_heading and has_own_style):
            self._unstated["its time zone"] = self._options.timezone_cure
        elif local_times is not None and dates.clocks_go_back(local_times):
            self._unstated["its time zone, in which the clocks seem to go back"] = self._options.timezone_cure

    def _convert_weather(self, columns: dict[str, Any], heading: Heading) -> None:
        name = heading.role
        kind = units.WEATHER_KINDS[name]
        unit = heading.unit or (self._weather_unit(kind, heading, columns[name]) if kind else None)
        if unit or not kind:
            columns[name] = values.weather_in_our_units(self._path, name, columns[name], unit, self._notes)
        elif not np.isnan(columns.pop(name)).all():
            argument = f"`{self._options.units_argument}`"
            if self._options.weather_only:
                self._unstated["its units"] = f"{argument} (such as C,km/h or F,mph)"
            else:
                self._notes.append(f"{self._path}: left out {quoted(heading.text)}, which needs {argument}.")

    def _weather_unit(self, kind: str, heading: Heading, readings: units.Floats) -> str | None:
        """Return the unit of a column of weather whose heading states none."""
        if kind == "pressure":
            return units.pressure_unit(float(values.sample_quantiles(readings))) or units.our_unit(kind)
        has_own_name = self._layout.trust_names and heading.is_own_name
        return self._options.weather_unit(kind) or (units.our_unit(kind) if has_own_name else None)

    def _sensor_height(self) -> float | None:
        if not any(heading.role in ("distance", "range_mm") for heading in self._chosen.levels):
            return None
        if self._options.sensor_height is None:
            self._unstated["the height from which its distances are measured"] = "`sensor_height` (in metres)"
        return self._options.sensor_height

    def _metadata(self, texts: dict[str, Any], used_columns: list[int]) -> dict[str, Any]:
        metadata = dict(self._layout.metadata)
        for name in set(METADATA) & set(texts):
            metadata[name] = _distinct(texts[name]) or metadata.get(name)
        if self._chosen.levels and self._chosen.levels[0].datum:
            metadata["datum"] = self._chosen.levels[0].datum
        unused = [heading for heading in self._layout.headings if heading.index not in used_columns]
        metadata["unused"] = [heading.text for heading in unused if heading.text]
        return metadata


def _distinct(column: Any) -> list[str]:
    texts = (text for chunk in column.chunks for text in chunk.unique().to_pylist())
    return list(dict.fromkeys(filter(None, texts)))
