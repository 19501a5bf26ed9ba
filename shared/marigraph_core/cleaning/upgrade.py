"""Opening the cleaner's state of version 1, which release 0.1.0 saved."""

import math
from typing import Any

import numpy as np

from marigraph_core.cleaning import parameters
from marigraph_core.cleaning.alert.hold import Event
from marigraph_core.cleaning.pipeline import Pipeline
from marigraph_core.cleaning.samples import Floats, Site
from marigraph_core.cleaning.slots import SlotGrid, empty_slots
from marigraph_core.cleaning.tide import CONSTITUENTS, TIDAL_CYCLE_S
from marigraph_core.quality import RAISED_ABOVE, Trigger
from marigraph_core.units import SECONDS_PER_HOUR

# Version 1 kept a mean, and then a cosine and a sine for K1 and for M2 and its first three overtides.
_M2_HOURS = CONSTITUENTS["M2"][0]
_PERIODS_S = SECONDS_PER_HOUR * np.array([CONSTITUENTS["K1"][0], *(_M2_HOURS / order for order in (1, 2, 3, 4))])
# A day's largest wave is about this many times the root mean square, which is what version 1 kept.
_PEAK_RATIO = 3.0


def from_version_1(site: Site, state: dict[str, Any]) -> tuple[SlotGrid, Pipeline]:
    """Return a pipeline that is armed if the old one was, and whose alert is raised if the old one's was.

    The new stages learn from levels, and the old state holds none. So they are shown the sea that the old state
    describes: its tide, with noise of its size.
    """
    grid = SlotGrid(float(state["time"]))
    pipeline = Pipeline.new(site)
    alert = state["alert"]
    if math.isfinite(state["time"]) and math.isfinite(state["expected"]):
        ages_s = np.arange(min(state["clock"], 2 * TIDAL_CYCLE_S), 0, -site.interval) // site.interval * site.interval
        ages_s = np.append(ages_s[ages_s > 0], 0.0)
        slots = empty_slots(state["time"] - ages_s)
        noise = np.random.default_rng(0).normal(0, state["step"], len(ages_s))
        slots.level[:] = _tide(alert["tide"]["weights"], state["clock"] - ages_s) + noise
        pipeline.run(Site(site.interval), slots)
        _set_background(pipeline, math.sqrt(alert["limits"]["day"][0]))
        # The real level may be a wave's height from that tide, which must not be taken for a step.
        pipeline.step.recent = []
    pipeline.detector.hold.event = _event(alert)
    return grid, pipeline


def _tide(weights: list[float], clock: Floats) -> Floats:
    angles = 2 * np.pi * clock[:, None] / _PERIODS_S
    level: Floats = weights[0] + np.cos(angles) @ weights[1::2] + np.sin(angles) @ weights[2::2]
    return level


def _set_background(pipeline: Pipeline, root_mean_square: float) -> None:
    background = pipeline.detector.background
    background.peaks[:-1] = np.maximum(background.peaks[:-1], root_mean_square)
    background.peaks[:-1, ::8] = np.maximum(background.peaks[:-1, ::8], _PEAK_RATIO * root_mean_square)
    background.peaks[-1] = np.maximum(background.peaks[-1], _PEAK_RATIO * root_mean_square)
    background.learn()


def _event(alert: dict[str, Any]) -> Event | None:
    if alert["level"] <= RAISED_ABOVE:
        return None
    peak = float(np.nan_to_num(alert["peak"]))
    # How long its waves have lasted is not known, so the water must be calm for the longest time.
    return Event(Trigger.UNKNOWN, float(alert["onset"]), peak, [abs(peak)], rough_s=parameters.LONGEST_CALM_S)
