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

    def insert(self, db: sqlite3.Connection, table: str, values: Column, **keys: float | Column) -> None:
        """Add a row for each row of `values`, unless its keys are taken. NaN becomes NULL."""
        whole = np.rint((values - self._zero) * self._per_unit)
        filled = ~np.isnan(whole).all(axis=0)  # binding a value is most of the cost, and history has few columns
        names = [*keys, *compress(self.scales, filled)]
        columns = [*(np.broadcast_to(key, len(whole)).astype(float) for key in keys.values()), *whole.T[filled]]
        # SQLite turns whole floats into integers.
        db.executemany(
            f"INSERT OR IGNORE INTO {table} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})",
            zip(*(column.tolist() for column in columns), strict=True),
        )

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
        "dry": WHOLE,
    }
)
HOURS = Layout({name: scale for name, scale in MEANS.scales.items() if name != "centre"} | {"level_at_hour": LEVEL})
