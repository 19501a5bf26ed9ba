"""How measurements are kept as small whole numbers, at the precision that a gauge reports them."""

import sqlite3
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json

Column = NDArray[np.float64]
Table = dict[str, Column]  # columns of one length; missing is NaN

ROWS_A_STATEMENT = 25  # a third faster than one, and within the 999 values that any SQLite takes


class Scale(NamedTuple):
    """A value is kept as round((value − zero) × per_unit)."""

    per_unit: int = 1
    zero: int = 0


WHOLE, LEVEL, HUNDREDTHS = Scale(), Scale(10_000), Scale(100)
WEATHER = {
    "air_temperature": HUNDREDTHS,
    "humidity": HUNDREDTHS,
    "pressure": Scale(100, 1000),
    "wind_speed": HUNDREDTHS,
    "wind_gust": HUNDREDTHS,
    "wind_direction": Scale(100, 180),
}


class Layout:
    """The measured columns of a table."""

    def __init__(self, scales: Mapping[str, Scale]) -> None:
        self.scales = scales
        self._per_unit, self._zero = np.array(list(scales.values()), float).T

    @property
    def definitions(self) -> str:
        return ", ".join(f"{name} INTEGER" for name in self.scales)

    @property
    def in_units(self) -> str:
        """SQL for the same columns, scaled back."""
        return ", ".join(
            name if scale == WHOLE else f"({name} + {scale.zero * scale.per_unit}) / {scale.per_unit}.0 AS {name}"
            for name, scale in self.scales.items()
        )

    def rounded(self, table: Table) -> Table:
        """As it would come back from the store."""
        return table | {
            name: (np.rint((table[name] - zero) * per_unit) + zero * per_unit) / per_unit
            for name, (per_unit, zero) in self.scales.items()
        }

    def insert(self, db: sqlite3.Connection, table: str, values: Column, **keys: float | Column) -> None:
        """Add a row for each row of `values`, unless its keys are taken. NaN becomes NULL, and 1.0 becomes 1."""
        rows = np.empty((len(values), len(keys) + len(self.scales)), order="F")
        for column, key in zip(rows.T, keys.values(), strict=False):
            column[:] = key
        rows[:, len(keys) :] = np.rint((values - self._zero) * self._per_unit)
        # Binding a value is most of the cost. History has few columns, and a long insert repeats itself in some.
        filled = np.asarray(~np.isnan(rows).all(axis=0))
        steady = (rows == rows[:1]).all(axis=0) & (len(rows) >= ROWS_A_STATEMENT)
        names = ", ".join(compress([*keys, *self.scales], filled))
        cells = [str(rows[0, index]) if same else "?" for index, same in enumerate(steady.tolist())]
        row, rows = f"({', '.join(compress(cells, filled))})", rows[:, filled & ~steady]
        split = len(rows) - len(rows) % ROWS_A_STATEMENT
        for part, size in ((rows[:split], ROWS_A_STATEMENT), (rows[split:], 1)):
            if len(part):
                statement = f"INSERT OR IGNORE INTO {table} ({names}) VALUES {', '.join([row] * size)}"
                db.executemany(statement, part.reshape(len(part) // size, -1).tolist())

    def read(self, db: sqlite3.Connection, source: str, parameters: Sequence[Any], **keys: str) -> Table:
        """The rows of `source`, which is a query from FROM on, in time order. `keys` are more columns, as SQL."""
        keys = {"time": "time", **keys}
        # A column as one JSON text is twice as fast as rows, and does not give up the GIL for each value.
        arrays = ", ".join(f"json_group_array({column})" for column in (*keys.values(), *self.scales))
        count, *texts = db.execute(f"SELECT count(*), {arrays} {source}", parameters).fetchone()
        values, empty = np.full((len(texts), count), np.nan), f"[{('null,' * count)[:-1]}]"
        for column, text in zip(values, texts, strict=True):
            if text != empty:
                column[:] = np.fromiter(from_json(text), float, count)
        if (values[0, 1:] < values[0, :-1]).any():
            values = values[:, values[0].argsort(kind="stable")]
        measured = (values[len(keys) :] + (self._zero * self._per_unit)[:, None]) / self._per_unit[:, None]
        return dict(zip([*keys, *self.scales], [*values[: len(keys)], *measured], strict=True))


RECORDS = Layout(
    {
        "level": LEVEL,
        "level_raw": LEVEL,
        "level_filtered": LEVEL,
        "flag": WHOLE,
        "alert": WHOLE,
        "departure": Scale(1000),
        "range_mm": Scale(10, 3000),
        "echoes": WHOLE,
        "spread": LEVEL,
        **WEATHER,
        "housing_temperature": HUNDREDTHS,
        "sound_factor": Scale(1_000_000, 1),
        "weather_stale": WHOLE,
        "reason": WHOLE,
        "skew": WHOLE,
    }
)
MEANS = Layout(
    {
        "level": LEVEL,
        "level_filtered": LEVEL,
        **WEATHER,
        "centre": Scale(2),  # the levels' mean time, in seconds after the start
        "low": LEVEL,
        "high": LEVEL,
        "alert": WHOLE,
        "seconds": WHOLE,  # that have a level
        "rejected": WHOLE,
        "flag": WHOLE,
        "reason": WHOLE,
    }
)
HOURS = Layout({name: scale for name, scale in MEANS.scales.items() if name != "centre"} | {"level_at_hour": LEVEL})
