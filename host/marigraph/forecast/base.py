"""What every forecaster shares. A model supplies forecasts of the residual; tide, bands and staleness are here."""

import math
from abc import ABC, abstractmethod
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from marigraph.forecast import storage
from marigraph.forecast.analysis import analyse
from marigraph.forecast.bands import Bands
from marigraph.forecast.harmonics import Harmonics, Lines
from marigraph.forecast.outlook import Outlook
from marigraph.forecast.prior import Published
from marigraph.forecast.record import (
    HORIZON,
    LEADS,
    YEAR,
    Array,
    Hours,
    Record,
    TooLittleHistoryError,
    hour_of,
    hours_of,
    lags,
    time_of,
    times_of,
)
from marigraph.forecast.result import Forecast
from marigraph.forecast.surge import Surge
from marigraph.tides import Tide
from marigraph_core.errors import InputError, MarigraphError

LEAST, LEAST_WITH_CONSTANTS = 13, 3  # hours of levels in a row: one tide, or enough to find the datum
MOST = 30 * YEAR  # older hours add cost and nothing else
UPDATE_SHARE, UPDATE_HOURS = 0.05, 14 * 24  # update when the history has grown by either
FADE = 150  # hours in which a residual that is past the horizon falls to 1/e
MARGIN = 3  # hours on each side, so that a high water near an end is found


class Trial(NamedTuple):
    """Forecasts of the residual from some rows of the history, by a model that had not learned from those rows."""

    rows: Array
    residuals: Array


def thinned(count: int) -> slice:
    """Enough of a trial's rows to judge by, at a step that visits every hour of the day."""
    return slice(None, None, next(step for step in (1, 5, 7, 11, 13) if count <= step * 40_000))


class Batch(NamedTuple):
    """Forecasts of the residual, by issue and lead. A band is `widths` times the model's `bands.limits`."""

    residuals: Array
    widths: Array
    columns: Array  # the lead whose errors each one has


class Forecaster(ABC):
    """Fit, predict, update, save. In `marigraph.forecast`, `forecaster` makes one and `load` reads one."""

    growth = 0.25  # `update` learns afresh when the history has grown by this share
    memory = pd.Timedelta(hours=YEAR)  # of history that `predict` reads

    harmonics: Harmonics
    surge: Surge
    bands: Bands
    outlook: Outlook

    def __init__(self, name: str, latitude: float) -> None:
        if not -90 <= latitude <= 90:
            raise InputError(f"Latitude {latitude} is not between -90 and 90: give degrees north.")
        self.name, self.latitude = name, float(latitude)
        self.published: Published | None = None
        self.jolt = math.inf
        self.fitted_hours = self.known_hours = 0  # of levels, at the last fit and at the last update
        self.updated = -math.inf  # the last hour that it has seen

    @abstractmethod
    def learn(self, record: Record) -> Trial:
        """Train on the whole history."""

    @abstractmethod
    def points(self, record: Record, rows: Array) -> Array:
        """The residual at each lead after each of the ascending rows, from nothing later than that row."""

    @abstractmethod
    def arrays(self) -> dict[str, Array]:
        """All that `learn` found."""

    @abstractmethod
    def restore(self, arrays: dict[str, Array]) -> None: ...

    def adapt(self, record: Record, rows: Array) -> Array:
        """Return `points` for rows whose outcome has just come. A model may then learn from them, if that is cheap."""
        return self.points(record, rows)

    @property
    def method(self) -> str:
        return self.name

    def fit(self, history: pd.DataFrame, constants: Tide | None = None) -> Self:
        """Learn from hourly `history`. Published `constants` spare a new gauge the weeks that a tide takes to learn."""
        self.published = Published.of(constants) if constants else None
        return self._fit(Hours.of(history).between(-np.inf, np.inf))

    @property
    def last_seen(self) -> pd.Timestamp:
        """The last hour that it has learned from."""
        self._need_fit()
        return time_of(self.updated)

    @property
    def update_due(self) -> pd.Timestamp:
        """When the history reaches this hour, call `update`."""
        self._need_fit()
        return time_of(self.updated + np.clip(int(UPDATE_SHARE * self.known_hours), 1, UPDATE_HOURS))

    def update(self, history: pd.DataFrame) -> Self:
        """Catch up with the whole `history`: score the forecasts that have come due, or fit again if it has grown."""
        return self.catch_up(Hours.of(history).between(-np.inf, np.inf))

    def catch_up(self, hours: Hours) -> Self:
        self._need_fit()
        count = int(np.isfinite(hours.level).sum())
        if self.outgrown(count) or hours.last < self.updated:
            return self._fit(hours)
        record = self.record(hours.between(self.updated - HORIZON - self.reach, np.inf))
        rows = np.flatnonzero(record.trainable[:-HORIZON])
        rows = rows[record.first + rows > self.updated - HORIZON]
        if len(rows):
            self.bands = self.bands.verified(record, rows, record.targets(rows) - self.adapt(record, rows))
        self.known_hours, self.updated = max(count, self._hours_with(record)), hours.last
        return self

    def outgrown(self, known_hours: int) -> bool:
        return known_hours >= self.fitted_hours * (1 + self.growth)

    def predict(
        self, history: pd.DataFrame, issued: pd.Timestamp | str | None = None, weather: pd.DataFrame | None = None
    ) -> Forecast:
        """The 72 hours after `issued`, by default the last hour with a level. Later rows of `history` are not read.

        `weather` is a forecast of `pressure`, `wind_speed` and `wind_direction`, or of some of them, by time.
        """
        self._need_fit()
        limit = np.inf if issued is None else hour_of(issued)
        record = self.record(Hours.of(history, limit, self.reach).between(-np.inf, np.inf))
        row, last = np.array([len(record) - 1]), record.source.last
        stale = 0 if issued is None else int(limit - last + 1e-6)
        coming = None if weather is None else self.outlook.read(weather, record)
        batch = self.batch(record, row, np.array([stale]), coming)

        hours = last + stale + np.arange(1 - MARGIN, HORIZON + MARGIN + 1)
        tide = self.harmonics.at(hours) if stale > UPDATE_HOURS else self.harmonics.hourly(hours[0], len(hours))
        residual = np.pad(batch.residuals[0], MARGIN, mode="edge")
        if not stale:
            residual[:MARGIN] = lags(record.residual, row, MARGIN)[0, ::-1]
        curve = pd.Series(tide + residual, times_of(hours))
        inside = slice(MARGIN, -MARGIN)
        level = (tide + residual)[inside]
        lower, upper = level + batch.widths[0] * self.bands.limits[:, batch.columns[0]]
        return Forecast(
            issued=time_of(last + stale),
            table=pd.DataFrame(
                {"level": level, "lower": lower, "upper": upper, "tide": tide[inside]}, curve.index[inside]
            ),
            model=self.name,
            method=self.method,
            history_days=self._hours_with(record) / 24,
            stale_hours=stale,
            weather_hours=0 if coming is None else max(self.outlook.hours_covered(coming) - stale, 0),
            hindsight=last + stale < self.updated,
            curve=curve,
            errors=batch.widths[0] * self.bands.paths[:, batch.columns[0]],
        )

    def batch(self, record: Record, rows: Array, stale: Array, coming: Array | None = None) -> Batch:
        """Forecasts that are issued `stale` hours after each row. `predict` and `backtest` both come here."""
        residuals, widths = self.points(record, rows), self.bands.widths(record, rows)
        if coming is not None:
            shift, narrowing = self.outlook.effect(record, rows, coming)
            residuals, widths = residuals + shift, widths * narrowing
        leads = stale[:, None] + LEADS
        columns = leads.clip(max=HORIZON) - 1
        residuals, widths = (np.take_along_axis(part, columns, axis=1) for part in (residuals, widths))
        # Past the horizon the residual fades, and the band grows to hold whatever the sea does without it.
        left = np.exp(-(leads - 1 - columns) / FADE)
        lost = np.maximum(self.bands.spread, np.abs(residuals)) * 1.645 / np.abs(self.bands.limits[:, -1]).mean()
        return Batch(residuals * left, np.sqrt(widths**2 + (1 - left**2) * lost**2), columns)

    def tide(self, times: pd.DatetimeIndex) -> Array:
        """The tide at any times, in metres on the gauge's datum."""
        self._need_fit()
        return self.harmonics.at(hours_of(times))

    @property
    def reach(self) -> int:
        """`memory`, in hours."""
        return int(self.memory / pd.Timedelta(hours=1))

    def record(self, hours: Hours) -> Record:
        return Record(hours, self.harmonics.hourly(hours.start, len(hours) + HORIZON), self.jolt)

    def save(self, path: Path | str) -> None:
        self._need_fit()
        lines = self.harmonics.lines
        parts = {
            "state": {name: getattr(self, name) for name in _STATE},
            "tide": {"constants": self.harmonics.constants, "mean": self.harmonics.mean},
            "lines": storage.fields(lines),
            "surge": storage.fields(self.surge),
            "bands": storage.fields(self.bands),
            "outlook": storage.fields(self.outlook),
            "published": storage.fields(self.published) if self.published else {},
            "model": self.arrays(),
        }
        storage.write(Path(path), parts)

    def adopt(self, parts: storage.Parts) -> Self:
        """Become the forecaster that was saved."""
        for name in _STATE:
            setattr(self, name, parts["state"][name].item())
        self.harmonics = Harmonics(storage.build(Lines, parts["lines"]), **storage.plain(parts["tide"]))
        self.surge = storage.build(Surge, parts["surge"])
        self.bands = storage.build(Bands, parts["bands"])
        self.outlook = storage.build(Outlook, parts["outlook"])
        self.published = storage.build(Published, parts["published"]) if "published" in parts else None
        self.restore(parts.get("model", {}))
        return self

    def _fit(self, hours: Hours) -> Self:
        count, least = int(np.isfinite(hours.level).sum()), LEAST_WITH_CONSTANTS if self.published else LEAST
        hours = hours.between(hours.last - MOST, np.inf)
        if (in_a_row := np.isfinite(np.diff(hours.level)).sum() + 1) < least:
            raise TooLittleHistoryError(f"A forecast needs {least} hours of levels in a row, and there are {in_a_row}.")
        # Threads would add sums in another order, and training would make that visible.
        with threadpool_limits(1):
            analysis = analyse(hours, self.latitude, self.published)
            self.harmonics, self.surge, self.jolt = analysis.harmonics, analysis.surge, analysis.jolt
            record = self.record(hours)
            rows, residuals = self.learn(record)
            some = thinned(len(rows))
            rows, errors = rows[some], record.targets(rows[some]) - residuals[some]
            self.outlook = Outlook.fit(record, rows, errors)

            self.bands = Bands.fit(
                record, rows, errors, analysis.theory(record, min(UPDATE_SHARE * count, UPDATE_HOURS))
            )
        self.fitted_hours = self.known_hours = count
        self.updated = hours.last
        return self

    def _hours_with(self, record: Record) -> int:
        """Hours of levels, with those of `record` that are new."""
        return self.known_hours + int(record.known[max(round(self.updated - record.first) + 1, 0) :].sum())

    def _need_fit(self) -> None:
        if not self.fitted_hours:
            raise MarigraphError("This forecaster has learned nothing yet: call fit first.")


_STATE = ("name", "latitude", "jolt", "fitted_hours", "known_hours", "updated")
