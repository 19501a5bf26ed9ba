"""How measurements are kept as small whole numbers, at the precision that a gauge reports them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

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
        self.names = ", ".join(scales)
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

    def pack(self, keys: Sequence[Column], values: NDArray[np.float64]) -> list[list[float]]:
        """Rows to insert. SQLite turns whole floats into integers, and NaN into NULL."""
        rows: list[list[float]] = np.column_stack([*keys, np.rint((values - self._zero) * self._per_unit)]).tolist()
        return rows

    def unpack(self, keys: Sequence[str], rows: Iterable[Any]) -> Table:
        """The columns of rows that were selected as `keys`, then `names`."""
        values = np.array(list(rows), float).reshape(-1, len(keys) + len(self.scales))
        measured = (values[:, len(keys) :] + self._zero * self._per_unit) / self._per_unit
        return dict(zip([*keys, *self.scales], [*values.T[: len(keys)], *measured.T], strict=True))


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
