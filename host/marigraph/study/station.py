"""A station's record, and that record laid out for one recipe: stepped, corrected for land motion, and split."""

import datetime
import glob
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import Field

from marigraph import formats
from marigraph.study.arrays import Floats, Rows
from marigraph.study.examples import draw, sound_rows
from marigraph.study.features import channels
from marigraph.study.recipe import LandMotion, Recipe, Split, Versioned
from marigraph.study.steps import stepped
from marigraph_core import config
from marigraph_core.errors import InputError

LEAST_ROWS = {"training": 30, "validation": 5, "test": 10}


@dataclass(frozen=True)
class Station:
    """A table as `marigraph.read` gives. `land_motion` and `split`, if given, replace the recipe's."""

    name: str
    table: pd.DataFrame
    latitude: float | None = None
    land_motion: float | None = None
    split: Split | None = None

    def own(self, recipe: Recipe) -> Recipe:
        given = {"land_motion": self.land_motion, "split": self.split and self.split.model_dump()}
        return recipe.changed({name: value for name, value in given.items() if value is not None})


class _Listed(config.Section):
    name: str
    files: list[str] = Field(min_length=1)
    weather: list[str] = Field([])
    latitude: float | None = Field(None, ge=-90, le=90)
    land_motion: LandMotion | None = None
    split: Split | None = None
    unit: Literal["m", "cm", "mm", "ft", "in"] | None = None
    timezone: str | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    column: str | None = None


class _List(Versioned):
    station: list[_Listed] = Field(min_length=1)


def read_stations(
    path: str | Path, latitude: float | None = None, reading: dict[str, Any] | None = None, spare: Path | None = None
) -> list[Station]:
    """The [[station]] tables of a TOML file. Their `files` and `weather` are relative to it, and may hold wildcards.

    `latitude` and the reader's options in `reading` serve where a station states none. `spare` is a file that the
    caller means to write, which must not be a station's.
    """
    stations, path, reading = [], Path(path), reading or {}
    if reading.get("weather"):
        raise InputError(f"Each station has its own weather: leave out --weather, and name it in {path}.")
    for listed in config.load(path, _List).station:
        files, weather = (_matching(patterns, path, listed.name) for patterns in (listed.files, listed.weather))
        if spare and spare.exists() and any(map(spare.samefile, files + weather)):
            raise InputError(f"{spare} is one of the files of {listed.name}: write to another name.")
        own = listed.model_dump(include={"unit", "timezone", "date_order", "column"}, exclude_none=True)
        own["weather"] = weather
        table = formats.read(files, **reading | own)
        place = latitude if listed.latitude is None else listed.latitude
        stations.append(Station(listed.name, table, place, listed.land_motion, listed.split))
    return stations


def _matching(patterns: list[str], path: Path, name: str) -> list[Path]:
    files = []
    for pattern in patterns:
        # Path.glob refuses absolute patterns.
        if not (found := glob.glob(str(Path(pattern).expanduser()), root_dir=path.parent)):  # noqa: PTH207
            raise InputError(f"{path}: no file of {name} matches {pattern}; correct it.")
        files += [path.parent / each for each in sorted(found)]
    return files


def corrected(table: pd.DataFrame, land_motion: float, origin: pd.Timestamp) -> pd.DataFrame:
    """Absolute sea level: where the land rises, the gauge sees less rise than there is."""
    years = (pd.DatetimeIndex(table.index) - origin) / pd.Timedelta(days=365.25)
    return table.assign(level=table.level + land_motion / 1000 * years)


class Issues(NamedTuple):
    """The rows at which forecasts are issued in one period."""

    rows: Rows
    available: int  # before any limit


@dataclass(frozen=True)
class Layout:
    table: pd.DataFrame
    train_end: int  # the first row after training
    test_start: int
    training: Issues
    validation: Issues
    test: Issues

    @classmethod
    def of(cls, table: pd.DataFrame, recipe: Recipe) -> Self:
        split, limits, lead = recipe.split, recipe.limits, recipe.lead
        table = stepped(table, recipe.step)
        table = table.iloc[_row(table, split.start, 0, after=False) : _row(table, split.test_end, len(table))]
        if table.empty:
            raise InputError("No level lies within the split's days: check the files and the split.")
        table = corrected(table, recipe.land_motion, table.index[0])
        # With one day given, the shares divide what lies before or after it.
        rest = split.validation / (1 - split.train)
        test_start = _row(table, split.validation_end, round(len(table) * (split.train + split.validation)))
        train_end = _row(table, split.train_end, round(test_start * split.train / (split.train + split.validation)))
        if split.train_end and not split.validation_end:
            test_start = train_end + round((len(table) - train_end) * rest)
        validation_start = max(train_end, _row(table, split.validation_start, train_end, after=False))
        table = table.iloc[: test_start + (limits.test or len(table))]

        known = table.level.notna().to_numpy()
        sound = sound_rows(channels(table.iloc[:test_start], recipe), recipe)

        def issues(name: str, rows: Rows, first: int, end: int, most: int) -> Issues:
            rows = rows[(rows >= first) & (rows + lead < end)]
            rows = rows[known[rows + lead]]
            if len(rows) < max(LEAST_ROWS[name], 4 * lead * (name == "test")):
                raise InputError(
                    f"The {name} period has only {len(rows)} usable {recipe.step}s: "
                    "give a longer record, or change the split or the rules for gaps."
                )
            return Issues(rows[draw(len(rows), most, recipe.seed)], len(rows))

        return cls(
            table,
            train_end,
            test_start,
            issues("training", sound, 0, train_end, limits.training),
            issues("validation", sound, validation_start - 1, test_start, limits.validation),
            issues("test", np.flatnonzero(known), test_start - 1, len(table), len(table)),
        )

    @property
    def level(self) -> Floats:
        return self.table.level.to_numpy(float)

    @property
    def times(self) -> pd.DatetimeIndex:
        return pd.DatetimeIndex(self.table.index)

    @property
    def periods(self) -> dict[str, Issues]:
        return {"training": self.training, "validation": self.validation, "test": self.test}


def _row(table: pd.DataFrame, day: datetime.date | None, otherwise: int, after: bool = True) -> int:
    """The first row after `day`, or from its start."""
    if day is None:
        return otherwise
    days = pd.DatetimeIndex(table.index).to_numpy("datetime64[ns]").astype("datetime64[D]")
    return int(np.searchsorted(days, np.datetime64(day), "right" if after else "left"))
