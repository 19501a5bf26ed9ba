"""A station's record, and its preparation for one recipe: resampling, land motion, and the split."""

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
from marigraph.study.examples import sample_rows, trainable_rows
from marigraph.study.features import channels
from marigraph.study.recipe import LandMotion, Recipe, Split, Versioned
from marigraph.study.significance import min_test_rows
from marigraph.study.steps import resample
from marigraph_core import config
from marigraph_core.errors import InputError
from marigraph_core.units import MILLIMETRES_PER_METRE

MIN_TRAINING_ROWS = 30
MIN_VALIDATION_ROWS = 5
MIN_TEST_ROWS = 10


@dataclass(frozen=True)
class Station:
    """A station to study.

    Attributes:
        name: For the report.
        table: Levels and weather, as `marigraph.read` gives them.
        latitude: In degrees north, if the table does not state it.
        land_motion: In mm a year, uplift positive. It replaces the recipe's.
        split: It replaces the recipe's.
        files: That the table came from, to be named in the report.
    """

    name: str
    table: pd.DataFrame
    latitude: float | None = None
    land_motion: float | None = None
    split: Split | None = None
    files: tuple[Path, ...] = ()

    def adapt(self, recipe: Recipe) -> Recipe:
        """Return the recipe with this station's own land motion and split."""
        given = {"land_motion": self.land_motion, "split": self.split and self.split.model_dump()}
        return recipe.changed({name: value for name, value in given.items() if value is not None})


class _ListedStation(config.Section):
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
    corrections: str | None = None


class _StationList(Versioned):
    station: list[_ListedStation] = Field(min_length=1)


def read_stations(
    path: str | Path, latitude: float | None = None, reading: dict[str, Any] | None = None, output: Path | None = None
) -> list[Station]:
    """Read the stations that a TOML file lists.

    Args:
        path: The file. Its `files` and `weather` are relative to it, and may hold wildcards.
        latitude: For the stations that state none.
        reading: Arguments of `marigraph.read`, for the stations that state none.
        output: A file that the caller will write. It must not be one of a station's files.

    Raises:
        InputError: If the list or a station's file cannot be read.
    """
    path = Path(path)
    reading = reading or {}
    if reading.get("weather"):
        raise InputError(f"Each station has its own weather: leave out `weather`, and name it in {path}.")
    if reading.get("corrections"):
        raise InputError(f"Each station has its own corrections: leave out `corrections`, and name them in {path}.")
    stations = []
    for listed in config.load(path, _StationList).station:
        files = _matching(listed.files, path, listed.name)
        weather = _matching(listed.weather, path, listed.name)
        if output and output.exists() and any(map(output.samefile, files + weather)):
            raise InputError(f"{output} is one of the files of {listed.name}: write to another name.")
        own = listed.model_dump(include={"unit", "timezone", "date_order", "column"}, exclude_none=True)
        own["weather"] = weather
        if listed.corrections:
            own["corrections"] = path.parent / Path(listed.corrections).expanduser()
        table = formats.read(files, **reading | own)
        place = latitude if listed.latitude is None else listed.latitude
        stations.append(Station(listed.name, table, place, listed.land_motion, listed.split, (*files, *weather)))
    return stations


def _matching(patterns: list[str], path: Path, name: str) -> list[Path]:
    files = []
    for pattern in patterns:
        # Path.glob refuses absolute patterns.
        found = glob.glob(str(Path(pattern).expanduser()), root_dir=path.parent)  # noqa: PTH207
        if not found:
            raise InputError(f"{path}: no file of {name} matches {pattern}; correct it.")
        files += [path.parent / each for each in sorted(found)]
    return files


def correct_land_motion(table: pd.DataFrame, land_motion: float, origin: pd.Timestamp) -> pd.DataFrame:
    """Return absolute sea level, by adding the land's uplift (mm a year) since `origin`."""
    years = (pd.DatetimeIndex(table.index) - origin) / pd.Timedelta(days=365.25)
    return table.assign(level=table.level + land_motion / MILLIMETRES_PER_METRE * years)


class IssueRows(NamedTuple):
    """The rows at which forecasts are issued in one period."""

    rows: Rows
    available: int  # before any limit


@dataclass(frozen=True)
class SplitRecord:
    """A record at the recipe's step, divided into training, validation and test."""

    table: pd.DataFrame
    train_end: int  # the first row after training
    test_start: int
    training: IssueRows
    validation: IssueRows
    test: IssueRows

    @classmethod
    def of(cls, table: pd.DataFrame, recipe: Recipe) -> Self:
        """Prepare a table. Raises InputError if a period has too few usable rows."""
        split = recipe.split
        limits = recipe.limits
        lead = recipe.lead
        table = resample(table, recipe.step)
        first_row = _row_of_day(table, split.start, 0, after=False)
        table = table.iloc[first_row : _row_of_day(table, split.test_end, len(table))]
        if table.empty:
            raise InputError("No level lies within the split's days: check the files and the split.")
        table = correct_land_motion(table, recipe.land_motion, table.index[0])
        # With one day given, the shares divide what lies before or after it.
        before_test = split.train + split.validation
        test_start = _row_of_day(table, split.validation_end, round(len(table) * before_test))
        train_end = _row_of_day(table, split.train_end, round(test_start * split.train / before_test))
        if split.train_end and not split.validation_end:
            validation_share = split.validation / (1 - split.train)
            test_start = train_end + round((len(table) - train_end) * validation_share)
        validation_start = max(train_end, _row_of_day(table, split.validation_start, train_end, after=False))
        table = table.iloc[: test_start + (limits.test or len(table))]

        known = table.level.notna().to_numpy()
        trainable = trainable_rows(channels(table.iloc[:test_start], recipe), recipe)

        def issues(name: str, rows: Rows, first: int, end: int, least: int, limit: int) -> IssueRows:
            rows = rows[(rows >= first) & (rows + lead < end)]
            rows = rows[known[rows + lead]]
            if len(rows) < least:
                raise InputError(
                    f"The {name} period has only {len(rows)} usable {recipe.step}s: "
                    "give a longer record, or change the split or the rules for gaps."
                )
            return IssueRows(rows[sample_rows(len(rows), limit, recipe.seed)], len(rows))

        least_tested = max(MIN_TEST_ROWS, min_test_rows(lead))
        return cls(
            table,
            train_end,
            test_start,
            issues("training", trainable, 0, train_end, MIN_TRAINING_ROWS, limits.training),
            issues("validation", trainable, validation_start - 1, test_start, MIN_VALIDATION_ROWS, limits.validation),
            issues("test", np.flatnonzero(known), test_start - 1, len(table), least_tested, len(table)),
        )

    @property
    def level(self) -> Floats:
        """The level at every row, in metres."""
        return self.table.level.to_numpy(float)

    @property
    def times(self) -> pd.DatetimeIndex:
        """The time of every row."""
        return pd.DatetimeIndex(self.table.index)

    @property
    def periods(self) -> dict[str, IssueRows]:
        """The issue rows of training, validation and test."""
        return {"training": self.training, "validation": self.validation, "test": self.test}


def _row_of_day(table: pd.DataFrame, day: datetime.date | None, otherwise: int, after: bool = True) -> int:
    """Return the first row after `day`, or the first row of that day."""
    if day is None:
        return otherwise
    days = pd.DatetimeIndex(table.index).to_numpy("datetime64[ns]").astype("datetime64[D]")
    return int(np.searchsorted(days, np.datetime64(day), "right" if after else "left"))
