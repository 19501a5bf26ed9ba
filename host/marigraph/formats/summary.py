"""What a series holds, for `marigraph convert` to show."""

from typing import Any

import numpy as np
import pandas as pd

ROWS_FOR_INTERVAL = 100_000
_STATED = ("format", "station", "datum", "bench_mark", "latitude", "longitude", "unsorted", "repeated", "undated")


def summarise(table: pd.DataFrame) -> dict[str, Any]:
    """Return the metadata, span, interval and range of a table from `read`, as plain values."""
    levels = table["level"]
    intervals_s = np.diff(table.index.to_numpy("M8[ns]")[:ROWS_FOR_INTERVAL]) / np.timedelta64(1, "s")
    return {name: table.attrs.get(name) for name in _STATED} | {
        "rows": len(table),
        "missing": int(levels.isna().sum()),
        "start": table.index[0],
        "end": table.index[-1],
        "interval_s": float(np.median(intervals_s)) if len(intervals_s) else None,
        "level": {"min": levels.min(), "mean": round(levels.mean(), 4), "max": levels.max()},
        "columns": list(table.columns),
        "unused": table.attrs.get("unused", []),
    }
