"""The cleaner: samples in, verdicts out three samples later, with a state that can be saved."""

import dataclasses
import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any, Self

import numpy as np

from marigraph_core.cleaning.faults import pca
from marigraph_core.cleaning.judge import judge_all
from marigraph_core.cleaning.samples import AlertState, Floats, Samples, Site, Verdicts
from marigraph_core.cleaning.state import State
from marigraph_core.cleaning.tsunami import alert
from marigraph_core.cleaning.tsunami.limits import Limits
from marigraph_core.cleaning.tsunami.seiche import Seiche
from marigraph_core.cleaning.weather import WeatherFilter
from marigraph_core.quality import Flag, Reason

VERSION = 1  # of the snapshot
LATE = pca.OPEN - 1
Runner = Callable[..., None]
# The columns of the samples that await their verdicts.
TIME, LEVEL, PRESSURE, WIND_SPEED, WIND_DIRECTION, TEMPERATURE, ALERT, DEPARTURE, NEW_DATUM, LIFT = range(10)


def interpreted(loop: Callable[..., None], *arguments: Any) -> None:
    loop(*arguments)


class Cleaner:
    """Its output does not depend on how the samples are cut into chunks, nor on a restart from a snapshot.

    `run` may be marigraph_core.compiled.run_compiled, which gives the same results faster on long records.
    """

    def __init__(self, site: Site, run: Runner = interpreted) -> None:
        self._run = run
        self._state = State()
        self._weather = WeatherFilter(site.interval)
        self._pending: Floats = np.empty((0, LIFT + 1))
        self._settle_at(site)

    def feed(self, samples: Samples) -> Verdicts:
        """Take samples, and return the verdicts that have become due."""
        found = np.empty((len(samples.time), 5))
        time, level = np.array(samples.time, float), np.array(samples.level, float)
        self._run(judge_all, self._state, time, level, np.array(samples.reason, np.int8), found)
        fresh = np.column_stack([time, level, *samples[3:], found[:, :3], np.zeros(len(time))])
        rows = np.concatenate([self._pending, fresh])
        due = max(len(rows) - LATE, 0)
        self._pending = rows[due:].copy()
        return self._verdicts(rows[:due], found[len(found) - due :, 3], found[len(found) - due :, 4])

    def flush(self) -> Verdicts:
        """Decide the samples that are waiting, on what is known now."""
        rows, self._pending = self._pending, self._pending[:0]
        places = (self._state.row + np.arange(1 - len(rows), 1)) % pca.OPEN
        return self._verdicts(rows, np.take(self._state.flags, places), np.take(self._state.reasons, places))

    @property
    def alert(self) -> AlertState:
        state, warning = self._state, self._state.alert
        bound = {1: Reason.AT_LEAST, -1: Reason.AT_MOST}.get(state.bound, Reason.NONE)
        return AlertState(warning.level, bool(warning.armed), state.departure, warning.peak, warning.onset, bound)

    @property
    def temperature_error(self) -> float:
        """In m/°C, as the weather filter has measured it so far."""
        return self._weather.temperature_error

    def shift_datum(self, metres: float) -> None:
        """Later levels will come higher by this much, because the sensor's height has been corrected."""
        state = self._state
        self._pending[:, LIFT] += metres
        self._weather.shift_datum(metres)
        state.alert.tide.weights[0] += metres
        state.alert.levels += state.alert.count * metres
        state.alert.last += metres
        state.jump.rise, state.jump.first_rise = state.jump.rise + metres, state.jump.first_rise + metres
        state.expected += metres
        state.rise += metres  # so that all which is held less the tide stays true
        state.window.level = [level + metres for level in state.window.level]
        state.window.fitted = [level + metres for level in state.window.fitted]
        for name in ("low", "high", "last", "rise"):
            setattr(state.flat, name, getattr(state.flat, name) + metres)

    def lose_track(self) -> None:
        """The next sample comes after a gap of unknown length, or from a sensor that was moved."""
        state = self._state
        state.time = state.expected = state.sea = math.nan
        state.adrift, state.bound, state.alert.armed, state.shift = 1, 0, 0, 0.0
        state.alert.doubt = 1.0
        state.flat.low = state.flat.high = state.flat.last = math.nan

    def snapshot(self) -> dict[str, Any]:
        """Plain numbers from which `restore` goes on exactly."""
        parts = {"state": _saved(self._state), "pending": self._pending.tolist(), "weather": self._weather.snapshot()}
        return {"version": VERSION, **parts}

    @classmethod
    def restore(cls, site: Site, snapshot: dict[str, Any], run: Runner = interpreted) -> Self:
        """Raises ValueError for a snapshot that is damaged, or of a later version."""
        cleaner = cls(site, run)
        try:
            if snapshot["version"] != VERSION:
                raise ValueError(f"the cleaner's state is of version {snapshot['version']}, and this reads {VERSION}")
            _load(cleaner._state, snapshot["state"])
            cleaner._pending = np.array(snapshot["pending"], float).reshape(-1, LIFT + 1)
            cleaner._weather = WeatherFilter.restore(site.interval, snapshot["weather"])
        except (KeyError, TypeError, OverflowError) as error:
            raise ValueError(f"the cleaner's state is damaged ({error!r})") from error
        cleaner._settle_at(site)
        return cleaner

    def _settle_at(self, site: Site) -> None:
        state = self._state
        if state.interval != site.interval:  # the tide is the same, but the look of the samples is not
            state.interval, state.model, state.seen = float(site.interval), pca.new_model(site.interval), 0
            state.window, state.alert.limits, state.alert.seiche = pca.Window(), Limits(), Seiche()
        state.alert.period = site.interval * max(1.0, round(alert.TICK / site.interval))
        state.bed = -math.inf if site.bed_level is None else site.bed_level
        state.lowest = -math.inf if site.lowest is None else site.lowest
        state.highest = math.inf if site.highest is None else site.highest

    def _verdicts(self, rows: Floats, flag: Floats, reason: Floats) -> Verdicts:
        level = np.where(flag >= Flag.REJECTED, np.nan, rows[:, LEVEL])
        filtered = level + rows[:, LIFT]  # the weather filter has already moved to a corrected datum
        for first, end in pairwise([0, *np.flatnonzero(rows[:, NEW_DATUM]), len(rows)]):
            if first < end:
                if rows[first, NEW_DATUM]:
                    self._weather.datum_changed()
                part = rows[first:end].T
                filtered[first:end] = self._weather.feed(part[TIME], filtered[first:end], *part[PRESSURE:ALERT])
        flags, reasons, alerts = flag.astype(np.int8), reason.astype(np.int8), rows[:, ALERT].astype(np.int8)
        return Verdicts(rows[:, TIME], level, filtered - rows[:, LIFT], flags, reasons, alerts, rows[:, DEPARTURE])


def _saved(state: Any) -> Any:
    if dataclasses.is_dataclass(state):
        return {name: _saved(value) for name, value in vars(state).items() if not name.startswith("_")}
    return list(state) if isinstance(state, list) else state


def _load(state: Any, saved: dict[str, Any]) -> None:
    for part in dataclasses.fields(state):
        held = getattr(state, part.name)
        if dataclasses.is_dataclass(held):
            _load(held, saved[part.name])
        elif not isinstance(held, list):
            setattr(state, part.name, (int if part.type is int else float)(saved[part.name]))
        elif not part.name.startswith("_"):
            held[:] = [float(value) for value, _ in zip(saved[part.name], held, strict=True)]
