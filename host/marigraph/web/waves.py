"""An alert's wave with the tide taken out: when it arrived, how high it is, and how long its period."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from marigraph.forecast.result import YOUNG_DAYS
from marigraph.store.columns import Column, Table
from marigraph.store.means import as_times
from marigraph.store.reader import Episode, Store
from marigraph.web import answers, series

BEFORE, LONGEST = 1800, 12 * 3600  # seconds that are shown before the onset, and after it
MOST_RECORDS, MOST_POINTS = 50_000, 1500
SMOOTHING = "30s"  # hides wind waves, and takes less than 2% from a period of five minutes
LEAST_TURN = 0.25  # of the largest departure; a smaller reversal is a ripple on the wave
GAP = 120  # seconds with no record, across which no line is drawn
LOOK_BACK = 600  # seconds by which the water may have begun to move before the alert


class Measures(NamedTuple):
    arrival: float
    crest: float | None = None
    trough: float | None = None
    height: float | None = None
    period: float | None = None


def describe(store: Store, name: str, episode: Episode) -> answers.Wave:
    """The first 12 hours of an alert that is over, and the last 12 of one that is not."""
    since, until = episode.onset - BEFORE, min(episode.ended or np.inf, episode.onset + LONGEST)
    if not episode.ended:
        until = max(store.about(name)["last"] or 0, episode.onset) + 1
        since = max(since, until - LONGEST - BEFORE)
    table = store.series(name, since, until, MOST_RECORDS).columns
    times = table["time"]
    departure = _without_tide(store, name, table, episode.onset)
    smooth = pd.Series(departure, as_times(times)).rolling(SMOOTHING, center=True, closed="both").mean().to_numpy()
    known = ~np.isnan(smooth)
    every = len(times) // MOST_POINTS + 1
    shown = slice((len(times) - 1) % every, None, every)
    after_gap = np.diff(times[shown], prepend=np.inf) > GAP
    return answers.Wave(
        **episode._asdict(),
        **measure(times[known], smooth[known], episode.onset, episode.peak)._asdict(),
        time=answers.times(times[shown]),
        departure=answers.values(np.where(after_gap, np.nan, smooth[shown]), 3),
    )


def _without_tide(store: Store, name: str, table: Table, onset: float) -> Column:
    """The gauge's own expectation is always there, but a long wave drags it. A settled fit of the tide stays put."""
    level, forecast = table["level"], store.forecast(name)
    before = (table["time"] < onset - LOOK_BACK) & ~np.isnan(level)
    is_settled = forecast and forecast["history_days"] >= YOUNG_DAYS
    if is_settled and before.any() and (tide := series.tide(store, name, table["time"])) is not None:
        surge = float(np.median((level - tide)[before]))
        return level - tide - surge
    return np.where(np.isnan(level), np.nan, table.get("departure", np.nan))


def measure(times: Column, departure: Column, onset: float, peak: float | None = None) -> Measures:
    """`peak` is the gauge's own figure, which comes some seconds before its records do."""
    if not (times >= onset - GAP).any():
        return Measures(onset)
    quiet = departure[times < onset - LOOK_BACK]
    noise = max(3 * float(quiet.std()) if len(quiet) else 0, 0.02)
    # It arrived when the water last left the noise, before the alert was sure of it.
    still = times[(np.abs(departure) <= noise) & (times <= onset) & (times >= onset - LOOK_BACK)]
    arrival = float(still[-1] if len(still) else min(onset, times[-1]))
    times, departure = times[times >= arrival], departure[times >= arrival]
    turns = _turns(departure, max(LEAST_TURN * float(np.abs(departure).max()), 2 * noise))
    # The swing in progress counts towards the height, but cannot yet say how long it will take.
    if peak and not turns:
        departure = np.append(departure, peak)
    rest = departure[turns[-1] if turns else 0 :]
    height = max([np.ptp(rest), *np.abs(np.diff(departure[turns]))])
    spans = np.diff(times[turns]) * 2 if len(turns) == 2 else times[turns[2:]] - times[turns[:-2]]
    period = round(float(np.median(spans))) if len(spans) else None
    crest, trough = round(float(departure.max()), 3), round(float(departure.min()), 3)
    return Measures(arrival, crest, trough, round(float(height), 3), period)


def _turns(departure: Column, least: float) -> list[int]:
    """The rows of crests and troughs from which the water has since come back by `least`."""
    levels, turns, extreme, sign = departure.tolist(), [], 0, 0
    for row, level in enumerate(levels):
        change = level - levels[extreme]
        if sign * change > 0:
            extreme = row
        elif abs(change) >= least:
            turns += [extreme] if sign else []
            extreme, sign = row, 1 if change > 0 else -1
    return turns
