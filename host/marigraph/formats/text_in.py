"""Reading one text file: find its table, choose the columns, gather them, and settle units and zone."""

import re
from collections import defaultdict
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from marigraph.formats import cells, choice, times, units, values
from marigraph.formats.agencies import JSON_START, recognise
from marigraph.formats.blocks import ASIDE, LONGEST_LINE, Block, blocks, next_text
from marigraph.formats.headings import FACTS, TIME_PARTS, Heading
from marigraph.formats.hints import Hints, ask, quoted, zone_named
from marigraph.formats.layout import Columns, Layout, split
from marigraph.formats.one_file import as_table
from marigraph_core.errors import InputError

LARGEST_JSON = 10**8  # characters; it is read whole
# Where 1.234 can only be a thousand: counts are whole, and no sonar ranges under 100 mm.
POINTED = {"range_mm": r"^[1-9]\d?\.\d{3}$"} | dict.fromkeys(("run", "seq"), r"^[1-9]\d{0,2}(\.\d{3})+$")


def read_text(path: Path, file: IO[str], hints: Hints) -> pd.DataFrame:
    start = file.read(100)
    is_json = re.match(JSON_START, start)
    head = start + file.read(LARGEST_JSON) if is_json else next_text(path, file, start)
    if is_json and file.read(1):
        raise InputError(f"{path} is over {LARGEST_JSON // 10**6} MB of JSON: download it in parts, or as CSV.")
    if not is_json and max(map(len, head.split("\n", 260)[:260])) > LONGEST_LINE:
        raise InputError(f"{path} has a line of over {LONGEST_LINE:,} characters: give a table with a line to a row.")
    layout, head = recognise(path, head, hints)
    gathering = _Gathering(path, layout, _sample(path, layout, head), hints)
    for block in blocks(path, head, file, layout, gathering.wanted):
        gathering.add(block)
    return gathering.table()


def _sample(path: Path, layout: Layout, head: str) -> choice.Sample:
    lines = head.split("\n", layout.start + 50)[layout.start : layout.start + 50]
    rows = [row for line in lines if len(row := split(line, layout.separator)) == layout.width]
    sample = {index: [row[index] for row in rows if row[index]] for index in range(layout.width)}
    headed = layout.headings[-1].index + 1
    if any(sample[index] for index in range(headed, layout.width)) or any(
        each.text for each in layout.headings if each.index >= layout.width
    ):
        raise InputError(
            f"Line {layout.start + 1} of {path} has {layout.width} cells under {headed} headings: "
            "mend it, or if it has decimal commas, save the file with semicolons between cells."
        )
    return sample


class _Gathering:
    """The columns of one file, as they come in."""

    def __init__(self, path: Path, layout: Layout, sample: choice.Sample, hints: Hints) -> None:
        self.path, self.layout, self.sample, self.hints = path, layout, sample, hints
        headings = [each for each in layout.headings if each.index < layout.width]
        self.timed = choice.time_columns(path, headings, sample)
        rest = [each for each in headings if each not in self.timed and (each.text or sample[each.index])]
        self.levels = [] if hints.weather_only else choice.level_columns(path, rest, sample, layout.levels, hints)
        self.is_ours = layout.trust_names and any(each.name == "level" for each in self.levels)
        self.others = choice.other_columns([each for each in rest if each not in self.levels], self.is_ours)
        self.used = [*self.timed, *self.levels, *self.others.values()]
        self.wanted = sorted({*(each.index for each in self.used), *layout.extras.values()})
        self.times = times.Times(hints.date_order)
        self.parts: dict[str, list[Any]] = defaultdict(list)
        self.questions: dict[str, str] = {}
        self.notes: list[str] = []
        self.facts = dict(layout.facts)
        self.unit = self._level_unit() if self.levels else None

    def _level_unit(self) -> str | None:
        column, hinted = self.levels[0], self.hints.unit and units.find("length", self.hints.unit)
        stated = column.unit or self.layout.unit
        assumed = "m" if column.bare and (self.is_ours or column.name.startswith("level_")) else None
        self.facts["unit_from"] = "file" if stated else "name" if assumed else "option"
        self.facts["unit"] = unit = stated or hinted or assumed
        if not unit:
            self.questions[f"the unit of {quoted(column.text)}"] = "--unit (m, cm, mm, ft or in)"
        return unit

    def add(self, block: Block) -> None:
        columns = block.cells | {each.index: pc.ascii_trim_whitespace(block.cells[each.index]) for each in self.timed}
        is_data = self._is_data(columns)
        try:
            if is_data.any():
                self._add(columns if is_data.all() else {at: text.filter(is_data) for at, text in columns.items()})
        except cells.CellError as error:
            line = block.line(int(np.flatnonzero(is_data)[error.row]))
            raise InputError(f"In line {line} of {self.path}, {quoted(error.text)} {error.cure}.") from None

    def _is_data(self, columns: dict[int, Any]) -> NDArray[np.bool_]:
        """Not a blank row, a repeated header, a comment or a sum. Only a row with no digit to start its time may be."""
        timed = self.timed[0]
        text = columns[timed.index]
        is_data = cells.starts_with_digit(text)
        if len(doubtful := np.flatnonzero(~is_data)):
            rows = {index: pc.ascii_trim_whitespace(column.take(doubtful)) for index, column in columns.items()}
            label = pc.if_else(pc.equal(rows[timed.index], ""), rows[min(rows)], rows[timed.index])
            aside = pc.or_(pc.match_substring_regex(label, ASIDE), pc.equal(label, timed.text))
            sizes = sum(pc.binary_length(column).to_numpy() for column in rows.values())
            is_data[doubtful] = (sizes > 0) & ~np.array(aside)
        return is_data

    def _add(self, columns: dict[int, Any]) -> None:
        first = columns[self.timed[0].index]
        read: dict[str, Any] = {name: cells.numbers(columns[index]) for name, index in self.layout.extras.items()}
        for column in reversed(self.levels):
            levels = self._numbers(columns[column.index], unit=self.unit or "", thousands=self.unit == "mm")
            read["level"] = np.where(np.isnan(levels), read["level"], levels) if "level" in read else levels
        for name, column in self.others.items():
            text = columns[column.index]
            if name in FACTS:
                read[name] = cells.words(text.unique())
            elif name == "reason":
                read[name] = cells.words(text)
            elif name == "flag" and not pc.all(pc.match_substring_regex(text.unique(), r"^[\d.\s]*$")).as_py():
                read[name] = np.zeros(len(text))  # not QARTOD's, which is noted later
            else:
                large = name == "pressure" or name in POINTED
                how = {"thousands": large, "pointed": POINTED.get(name, ""), "compass": name == "wind_direction"}
                read[name] = self._numbers(text, **how)

        if self.timed[0].role == "year":
            parts = {
                name: cells.numbers(columns[each.index]) for name, each in zip(TIME_PARTS, self.timed, strict=False)
            }
            self.times.add_nanoseconds(times.from_parts(parts), local="hour" in parts)
        elif len(self.timed) == 1:
            self.times.add(first)
        else:
            dates = pc.replace_substring_regex(first, r"[ T]0?0:00(:00)?$", "") if ":" in first[0].as_py() else first
            clocks = columns[self.timed[1].index]
            if self.timed[1].role == "hour":
                clocks = pc.replace_substring_regex(clocks, r"^(\d\d?)$", r"\1:00")
            self.times.add(pc.ascii_trim_whitespace(pc.binary_join_element_wise(dates, clocks, " ")))
        for name, part in read.items():
            self.parts[name].append(part)

    def _numbers(self, text: Any, **how: Any) -> units.Floats:
        numbers = cells.numbers(text, **how)
        for code in (*self.layout.missing, *self.hints.missing):
            numbers[numbers == code] = np.nan
        return numbers

    def table(self) -> pd.DataFrame:
        if not self.times.local:
            raise InputError(f"{self.path} has a header but no rows of data: download or export it again.")
        stamps = self._stamps()
        columns: Columns = {}
        for name in list(self.parts):
            parts = self.parts.pop(name)
            if name in FACTS:
                self.facts[name] = pa.chunked_array(parts).unique().drop_null().to_pylist() or self.facts.get(name)
            elif name == "reason":
                columns[name] = pa.chunked_array(parts).to_pandas().array
            else:
                columns[name] = np.concatenate(parts)
        if self.layout.finish:
            self.layout.finish(columns)
        for name in [name for name in columns if name in units.WEATHER]:
            self._settle_weather(columns, self.others[name])
        if self.levels and self.levels[0].role in ("distance", "range_mm") and self.hints.sensor_height is None:
            self.questions["the height from which its distances are measured"] = "--sensor-height (in metres)"
        if self.questions or stamps is None:
            raise ask(self.path, self.questions)
        if self.levels and self.unit:
            self._settle_levels(columns, self.levels[0], self.unit)
        if self.layout.format == "UHSLC":
            self.notes.append(f"{self.path} has no header: read it as UHSLC's, in millimetres and UTC.")
        unused = [each.text for each in self.layout.headings if each.text and each.index not in self.wanted]
        return as_table(
            self.path, stamps, columns, self.facts | {"format": self.layout.format, "unused": unused}, self.notes
        )

    def _settle_levels(self, columns: Columns, column: Heading, unit: str) -> None:
        columns["level"] = values.levels(self.path, columns["level"], unit, self.notes)
        for name in {"level_raw", "level_filtered"} & set(columns):
            columns[name] = units.convert(columns[name], "length", unit)
        if column.role in ("distance", "range_mm"):
            columns["level"] = np.round(self.hints.sensor_height - columns["level"], 7)
        if column.role == "prediction" and not self.hints.column:
            self.notes.append(f"{self.path} holds predictions, not measurements: read them as the level.")
        self.facts["datum"] = column.datum or self.facts.get("datum")

    def _settle_weather(self, columns: Columns, column: Heading) -> None:
        name, kind = column.role, units.WEATHER[column.role][0]
        unit = column.unit
        if kind == "pressure":
            unit = unit or units.pressure_unit(float(values.typical(columns[name]))) or "hpa"
        elif kind and not unit:
            is_named = self.layout.trust_names and column.bare
            unit = self.hints.weather_unit(kind) if self.layout.format == "table" or not is_named else None
            unit = unit or (units.ours(kind) if is_named else None)
        if not kind or unit:
            columns[name] = values.weather(self.path, name, columns[name], unit, self.notes)
        elif np.isnan(columns.pop(name)).all():
            return
        elif self.hints.weather_only:
            self.questions["its units"] = "--weather-units (such as C,km/h or F,mph)"
        else:
            self.notes.append(f"{self.path}: left out {quoted(column.text)}, which needs --weather-units.")

    def _stamps(self) -> times.Nanoseconds | None:
        stamps, local = self.times.finish()
        if stamps is None:
            self.questions["whether the day or the month comes first"] = "--date-order (dmy, mdy or ymd)"
        if not local.any():
            return stamps
        name = next((each.zone for each in self.timed if each.zone), None) or self.layout.zone or self.hints.timezone
        is_named = len(self.timed) == 1 and self.timed[0].bare and (self.is_ours or self.times.is_iso)
        only_days = stamps is not None and not (stamps[local] % times.DAY).any()
        zone = zone_named(name or "UTC")
        is_utc = is_named and self.layout.trust_names
        if not name and not only_days and not (is_utc and (stamps is None or not times.clocks_go_back(stamps[local]))):
            option = "--weather-timezone" if self.hints.weather_only else "--timezone"
            what = "its time zone, in which the clocks seem to go back" if is_utc else "its time zone"
            self.questions[what] = f"{option} (such as UTC, +10:00 or Europe/Rome)"
        elif stamps is not None and zone and name not in (None, "UTC"):
            try:
                stamps[local] = times.in_utc(stamps[local], zone)
            except ValueError as error:
                raise InputError(
                    f"{self.path} has times near {error}, which the clocks in {name} skipped or showed twice: "
                    "if it keeps standard time all year, give an offset such as +01:00 as its time zone."
                ) from None
        return stamps
