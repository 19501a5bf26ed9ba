"""Measurements are stored as scaled integers, at the precision that a gauge reports them.

SQLite keeps a small integer in one or two bytes, and a float in eight.
"""

import math
import sqlite3
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Column = NDArray[np.float64]
Table = dict[str, Column]  # Columns of one length. A missing value is NaN.

# Many rows in one statement are a third faster. With every column they stay within SQLite's 32,766 parameters.
ROWS_PER_STATEMENT = 100


class Scale(NamedTuple):
    """A value is stored as round((value − zero) × per_unit)."""

    per_unit: int = 1
    zero: int = 0


INTEGER = Scale()
HUNDREDTHS = Scale(100)
LEVEL = Scale(10_000)

WEATHER = {
    "air_temperature": HUNDREDTHS,
    "humidity": HUNDREDTHS,
    "pressure": Scale(100, 1000),
    "wind_speed": HUNDREDTHS,
    "wind_gust": HUNDREDTHS,
    "wind_direction": Scale(100, 180),
}
LEVELS = ("level", "level_raw", "level_filtered")


class ScaledColumns:
    """The measured columns of one SQL table, and how to move them between that table and arrays."""

    def __init__(self, scales: Mapping[str, Scale]) -> None:
        self.scales = scales
        self._scale_arrays = cache(self._make_scale_arrays)

    @property
    def definitions(self) -> str:
        """SQL that defines the columns."""
        return ", ".join(f"{name} INTEGER" for name in self.scales)

    @property
    def in_units(self) -> str:
        """SQL that selects the columns in metres, °C, hPa and m/s."""
        expressions = []
        for name, scale in self.scales.items():
            unscaled = f"({name} + {scale.zero * scale.per_unit}) / {scale.per_unit}.0 AS {name}"
            expressions.append(name if scale == INTEGER else unscaled)
        return ", ".join(expressions)

    def rounded(self, table: Table) -> Table:
        """Return the table as it would come back from the store."""
        names = tuple(name for name in self.scales if name in table and not is_empty(table[name]))
        values = self._decode(names, self._encode(names, table))
        return table | dict(zip(names, values, strict=True))

    def insert(self, db: sqlite3.Connection, table: str, columns: Table, **keys: int) -> None:
        """Add rows to an SQL table. A row whose key is there already is left out.

        Args:
            db: The connection, inside a transaction.
            table: The name of the SQL table.
            columns: The values. NaN is stored as NULL, and so is a column that is left out.
            keys: More columns, which have the same value in every row.
        """
        names = tuple(name for name in columns if name != "time")
        count = len(columns["time"])
        in_full_statements = count - count % ROWS_PER_STATEMENT
        if in_full_statements:
            names = tuple(name for name in names if not is_empty(columns[name]))
        values = np.vstack([columns["time"], self._encode(names, columns)])
        if in_full_statements:
            _insert_many(db, table, keys, dict(zip(("time", *names), values[:, :in_full_statements], strict=True)))
        all_names = (*keys, "time", *names)
        statement = f"INSERT OR IGNORE INTO {table} ({', '.join(all_names)}) VALUES ({', '.join('?' * len(all_names))})"
        db.executemany(statement, [[*keys.values(), *row] for row in values[:, in_full_statements:].T.tolist()])

    def read(
        self,
        db: sqlite3.Connection,
        source: str,
        parameters: Sequence[Any],
        keys: Sequence[str] = (),
        constants: Mapping[str, float] | None = None,
    ) -> Table:
        """Return `time` and the measured columns, in time order.

        Args:
            db: The connection.
            source: A query from its FROM onwards.
            parameters: The values for that query.
            keys: More columns to read, which are not scaled.
            constants: Columns that need not be read, because they are known to hold one value in these rows.
        """
        constants = constants or {}
        names = tuple(name for name in ("time", *keys, *self.scales) if name not in constants)
        # One text for each column is twice as fast as a tuple for each row, which makes an object of every value.
        selection = ", ".join(f"group_concat(ifnull({name}, 'nan'))" for name in names)
        count, *texts = db.execute(f"SELECT count(*), {selection} {source}", parameters).fetchone()
        values = np.full((len(names), count), np.nan)
        for column, text in zip(values, texts, strict=True):
            _parse_into(column, text or "")
        table = sorted_by_time(dict(zip(names, self._decode(names, values), strict=True)))
        return table | {name: np.full(count, value, float) for name, value in constants.items()}

    def _encode(self, names: tuple[str, ...], table: Table) -> Column:
        """Return a matrix with the stored integers of one column in each row."""
        per_unit, zero = self._scale_arrays(names)
        values = np.array([table[name] for name in names], float).reshape(len(names), len(table["time"]))
        values -= zero
        values *= per_unit
        np.rint(values, out=values)
        return values

    def _decode(self, names: tuple[str, ...], values: Column) -> Column:
        """Turn such a matrix back into measurements, in place."""
        per_unit, zero = self._scale_arrays(names)
        values += zero * per_unit
        values /= per_unit
        return values

    def _make_scale_arrays(self, names: tuple[str, ...]) -> Column:
        """A live record is one short row, so all its columns are scaled at once."""
        return np.array([self.scales.get(name, INTEGER) for name in names], float).T.reshape(2, len(names), 1)


def select_rows(table: Table, rows: slice | NDArray[np.bool_] | NDArray[np.intp]) -> Table:
    """Return the chosen rows of every column."""
    return {name: column[rows] for name, column in table.items()}


def concatenate(tables: Sequence[Table]) -> Table:
    """Join tables end to end. They must all have the columns of the first."""
    if len(tables) == 1:
        return tables[0]
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def sorted_by_time(table: Table) -> Table:
    """Return the rows in time order. Rows of one time keep their order."""
    times = table["time"]
    if (times[1:] >= times[:-1]).all():
        return table
    return select_rows(table, times.argsort(kind="stable"))


def is_empty(column: Column) -> bool:
    """Return whether the column has no number. Imported history leaves most columns so, and they need no work."""
    return not len(column) or (math.isnan(column[0]) and bool(np.isnan(column).all()))


def is_constant(column: Column) -> bool:
    """Return whether every row holds the same number, or every row holds NaN."""
    return is_empty(column) or bool((column == column[0]).all())


def _insert_many(db: sqlite3.Connection, table: str, keys: Mapping[str, int], columns: Table) -> None:
    """Binding a value is much of the cost. So a constant is written into the statement, and equal columns share one."""
    cells = {name: str(key) for name, key in keys.items()}
    bound: list[Column] = []
    for name, column in columns.items():
        if is_constant(column):
            cells[name] = "NULL" if is_empty(column) else repr(float(column[0])).removesuffix(".0")
            continue
        place = next((place for place, other in enumerate(bound) if np.array_equal(other, column)), len(bound))
        if place == len(bound):
            bound.append(column)
        cells[name] = f"?{{{place}}}"
    row = f"({', '.join(cells.values())})"
    parameter_numbers = np.arange(ROWS_PER_STATEMENT * len(bound)).reshape(ROWS_PER_STATEMENT, len(bound)) + 1
    rows = ", ".join(row.format(*numbers) for numbers in parameter_numbers.tolist())
    statements = len(columns["time"]) // ROWS_PER_STATEMENT
    values = np.ascontiguousarray(np.transpose(bound)).reshape(statements, parameter_numbers.size)
    # A list would hold an object for every value at once. A view makes each as it is bound.
    views = (parameters.data for parameters in values)
    db.executemany(f"INSERT OR IGNORE INTO {table} ({', '.join(cells)}) VALUES {rows}", views)


def _parse_into(column: Column, text: str) -> None:
    """Read numbers and "nan" between commas into a column of NaN. Integers are parsed as such, which is much faster."""
    missing = text.count("a")
    if missing < len(column):
        only_integers = not missing and "." not in text
        column[:] = np.fromstring(text, np.int64 if only_integers else np.float64, sep=",")


# New columns go at the end, where the migration adds them.
RECORDS = ScaledColumns(
    {
        "level": LEVEL,
        "level_raw": LEVEL,
        "level_filtered": LEVEL,
        "flag": INTEGER,
        "alert": INTEGER,
        "departure": Scale(1000),
        "range_mm": Scale(10, 3000),
        "echoes": INTEGER,
        "spread": LEVEL,
        **WEATHER,
        "housing_temperature": HUNDREDTHS,
        "sound_factor": Scale(1_000_000, 1),
        "weather_stale": INTEGER,
        "reason": INTEGER,
        "skew": INTEGER,  # in milliseconds; see `clock` in the table `runs`
        "uncertainty": LEVEL,
        "solar_radiation": Scale(10),
    }
)

_LEVELS_AND_WEATHER = {"level": LEVEL, "level_filtered": LEVEL, **WEATHER}
_SUMMARY = {
    "low": LEVEL,
    "high": LEVEL,
    "alert": INTEGER,  # the highest
    "seconds": INTEGER,  # how much of the span has a level
    "rejected": INTEGER,  # how many records were rejected
    "flag": INTEGER,
    "reason": INTEGER,
}
_SINCE_VERSION_2 = {"uncertainty": LEVEL, "solar_radiation": Scale(10)}

# `centre` is the mean time of the levels, in seconds after the start of the span.
MEANS = ScaledColumns(_LEVELS_AND_WEATHER | {"centre": Scale(2)} | _SUMMARY | _SINCE_VERSION_2)
# `level_at_hour` keeps the tide's full height, which a plain mean over an hour reduces by 1%.
HOURS = ScaledColumns(_LEVELS_AND_WEATHER | _SUMMARY | {"level_at_hour": LEVEL} | _SINCE_VERSION_2)
