"""A zoom of the store as the API's columns, and the tide to go with it."""

import numpy as np

from marigraph.store.columns import WEATHER, Column
from marigraph.store.database import UnknownStationError
from marigraph.store.reader import Series, Store
from marigraph.web import answers
from marigraph_core.errors import InputError
from marigraph_core.quality import Reason

LABELS = {float(reason): reason.label for reason in Reason}
# Each column with its decimals. Means lack those from `level_raw` on.
COLUMNS = {
    **dict.fromkeys(("level", "low", "high", "level_filtered"), 4),
    **dict.fromkeys(("flag", "reason", "alert", "rejected", "seconds"), 0),
    **dict.fromkeys((*WEATHER, "centre"), 2),
    "level_raw": 4,
    "departure": 3,
    "range_mm": 1,
}


def chosen(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",") if name.strip() not in ("", "time")]
    if unknown := [name for name in names if name not in COLUMNS]:
        raise InputError(f"columns: there is no {unknown[0]!r}; choose from {', '.join(COLUMNS)}.")
    return names or list(COLUMNS)


def tide(store: Store, name: str, times: Column) -> Column | None:
    """A model that cannot be read is about to be fitted again, and must not take a wave or a download with it."""
    try:
        return store.tide(name, times)
    except UnknownStationError:
        raise
    except InputError:
        return None


def as_answer(station: str, series: Series, names: list[str]) -> answers.Series:
    table = series.columns
    # Every name is answered at every zoom, so that a caller need not know which it will get.
    missing = np.full(len(table["time"]), np.nan)
    columns = {name: answers.values(table.get(name, missing), COLUMNS[name]) for name in names}
    if "reason" in columns:
        columns["reason"] = [LABELS.get(code) for code in columns["reason"]]
    return answers.Series(station=station, step=series.step, time=answers.times(table["time"]), columns=columns)
