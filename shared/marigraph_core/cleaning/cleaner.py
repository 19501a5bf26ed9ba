"""The cleaner: samples go in, and verdicts come out three samples later. Its state can be saved and restored."""

import copy
import math
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from marigraph_core.cleaning import flags, parameters, rolling, snapshot, upgrade
from marigraph_core.cleaning.pipeline import Findings, Pipeline
from marigraph_core.cleaning.samples import AlertState, Floats, Indices, Samples, SensorStep, Site, Verdicts
from marigraph_core.cleaning.slots import SlotGrid, empty_slots
from marigraph_core.cleaning.waiting import Rows, Waiting
from marigraph_core.cleaning.weather import WeatherFilter
from marigraph_core.quality import RAISED_ABOVE, Flag, Reason, ThresholdTerm, Trigger

SNAPSHOT_VERSION = 2

_CODE_COLUMNS = ("flag", "reason", "alert", "trigger", "threshold_term")
_NO_VERDICTS = Verdicts._make(np.empty(0, np.int8 if name in _CODE_COLUMNS else float) for name in Verdicts._fields)


@dataclass
class _State:
    """All that a snapshot holds, apart from the weather filter."""

    grid: SlotGrid
    pipeline: Pipeline
    waiting: Waiting = field(default_factory=Waiting)
    # Of the newest sample.
    departure: float = math.nan
    bound: int = Reason.NONE


class Cleaner:
    """Flags faults, raises the alert and filters out the weather.

    Its output does not depend on how the samples are cut into chunks, nor on a restart from a snapshot.
    """

    def __init__(self, site: Site) -> None:
        self._site = site
        self._state = _State(SlotGrid(), Pipeline.new(site))
        self._weather = WeatherFilter(site.interval)

    def feed(self, samples: Samples) -> Verdicts:
        """Take samples in time order, and return the verdicts that have become due."""
        if not len(samples.time):
            return _NO_VERDICTS
        state = self._state
        slots, places = state.grid.place(samples, self._site.interval)
        findings = state.pipeline.run(self._site, slots)
        state.departure = float(findings.departure[-1])
        state.bound = int(findings.reason[-1])
        state.waiting.add(samples, places, findings, state.pipeline.datum_shift)
        return self._verdicts(*state.waiting.take_due(findings), findings)

    def flush(self) -> Verdicts:
        """Decide the samples that are waiting, on what is known now. Later verdicts do not change because of it."""
        state = self._state
        if not state.waiting.table.size:
            return _NO_VERDICTS
        times = state.grid.next_times(parameters.VERDICT_DELAY_SAMPLES, self._site.interval)
        findings = copy.deepcopy(state.pipeline).run(self._site, empty_slots(times))
        return self._verdicts(*state.waiting.take_due(findings), findings)

    @property
    def alert(self) -> AlertState:
        """The alert as of the newest sample."""
        state = self._state
        detector = state.pipeline.detector
        unseen_s = state.pipeline.last_time - detector.seen_time
        sees_water = unseen_s <= rolling.longest_bridge_s(self._site.interval) / 2
        event = detector.hold.event
        return AlertState(
            level=event.level if event else 0,
            armed=sees_water and detector.was_armed,
            departure=state.departure,
            peak=event.peak if event else math.nan,
            onset=event.onset - state.grid.time_offset if event else math.nan,
            bound=self._bound(),
            trigger=Trigger(event.trigger).label if event else None,
            threshold=event.threshold if event else math.nan,
            threshold_term=ThresholdTerm(event.threshold_term).label if event else None,
            smallest_wave=detector.smallest_wave if sees_water else math.nan,
            since_trigger=state.pipeline.last_time - detector.fired_time,
        )

    @property
    def step(self) -> SensorStep | None:
        """The step that stands, if there is one. All levels are suspect while it does."""
        step = self._state.pipeline.step.step
        if not step.size:
            return None
        return SensorStep(step.since - self._state.grid.time_offset, step.size)

    @property
    def temperature_error(self) -> float:
        """How much the measured level follows the air's temperature, in m/°C, as far as it is known."""
        return self._weather.temperature_error

    def settle_step(self) -> None:
        """Take the present levels to be right. A person has checked them, or has corrected the sensor's height."""
        pipeline = self._state.pipeline
        pipeline.surge.mean += pipeline.step.step.size
        pipeline.step.step.settle()

    def shift_datum(self, metres: float) -> None:
        """Expect later levels to be higher by this much, because the sensor's height has been corrected."""
        self._state.pipeline.datum_shift += metres
        self._state.pipeline.gross_range.shift_datum(metres)

    def lose_track(self) -> None:
        """Start again on the tide and the level, after a gap of unknown length or with a sensor that was moved.

        The alert, the background and a step that stands are kept.
        """
        old = self._state.pipeline
        new = replace(Pipeline.new(self._site), datum_shift=old.datum_shift)
        new.detector.background = old.detector.background
        new.detector.hold = old.detector.hold
        new.step.step = replace(old.step.step, probation_until=-math.inf)
        self._state.pipeline = new
        self._state.bound = Reason.NONE
        self._weather.datum_changed()

    def snapshot(self) -> dict[str, Any]:
        """Return plain numbers, from which `restore` goes on exactly."""
        state = snapshot.to_plain(self._state)
        return {"version": SNAPSHOT_VERSION, "state": state, "weather": self._weather.snapshot()}

    @classmethod
    def restore(cls, site: Site, saved: dict[str, Any]) -> Self:
        """Return the cleaner that made a snapshot, at a site whose limits or interval may have changed.

        Raises:
            ValueError: The snapshot is damaged, or it is of a later version.
        """
        cleaner = cls(site)
        try:
            if saved["version"] == 1:
                cleaner._state = _State(*upgrade.from_version_1(site, saved["state"]))
            elif saved["version"] == SNAPSHOT_VERSION:
                cleaner._state = snapshot.from_plain(_State, saved["state"])
            else:
                raise ValueError(f"the cleaner's state is of version {saved['version']}, which is too new")
            cleaner._weather = WeatherFilter.restore(site.interval, saved["weather"])
        except (KeyError, IndexError, TypeError, OverflowError) as error:
            raise ValueError(f"the cleaner's state is damaged ({error!r})") from error
        if cleaner._state.pipeline.interval != site.interval:
            cleaner._change_interval()
        return cleaner

    def _change_interval(self) -> None:
        """Keep what does not depend on the sampling: the tide, the surges, and an alert that is raised."""
        old = self._state.pipeline
        interval = float(self._site.interval)
        new = replace(Pipeline.new(self._site), datum_shift=old.datum_shift, gross_range=old.gross_range)
        new.tide = replace(old.tide, interval=interval)
        new.last_time = old.last_time  # the tide has yet to learn from the levels up to then
        new.surge = replace(new.surge, mean=old.surge.mean, variance=old.surge.variance, age_s=old.surge.age_s)
        if interval <= parameters.COARSEST_ALERT_INTERVAL_S:
            new.detector.hold.event = old.detector.hold.event
        self._state.pipeline = new

    def _bound(self) -> int:
        """Return which end of the scale the water is beyond. A level that jumped to an end is not the water."""
        state = self._state
        is_water = state.pipeline.step.excursion is None
        return state.bound if is_water and state.bound in (Reason.AT_LEAST, Reason.AT_MOST) else Reason.NONE

    def _verdicts(self, rows: Rows, deciding_slots: Indices, findings: Findings) -> Verdicts:
        reason = flags.most_severe(rows["reason"].astype(np.int8), findings.late_reason[deciding_slots])
        in_alert = findings.alert[deciding_slots] > RAISED_ABOVE
        reason = flags.with_dry_harbour(self._site, rows["level"], reason, in_alert)
        flag = flags.flags_of(rows["level"], reason)
        level = np.where(flag >= Flag.REJECTED, np.nan, rows["level"])
        return Verdicts(
            time=rows["time"],
            level=level,
            level_filtered=self._without_weather(rows, level),
            flag=flag,
            reason=reason,
            alert=rows["alert"].astype(np.int8),
            departure=rows["departure"],
            trigger=rows["trigger"].astype(np.int8),
            threshold=rows["threshold"],
            threshold_term=rows["threshold_term"].astype(np.int8),
            smallest_wave=rows["smallest_wave"],
        )

    def _without_weather(self, rows: Rows, level: Floats) -> Floats:
        """Return `level_filtered`. The filter is told of each step, so that it does not learn the step as weather."""
        on_one_datum = level - rows["datum_shift"]
        correction = np.zeros(len(level))
        for start, end in pairwise(sorted({0, *np.flatnonzero(rows["new_datum"]).tolist(), len(level)})):
            if rows["new_datum"][start]:
                self._weather.datum_changed()
            part = slice(start, end)
            weather = [rows[name][part] for name in ("pressure", "wind_speed", "wind_direction", "air_temperature")]
            correction[part] = self._weather.feed(rows["time"][part], on_one_datum[part], *weather) - on_one_datum[part]
        return level + correction
