"""What the learned models see at each hour. Nothing here reads past the row that it describes, but for the tide."""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np

from marigraph.forecast.record import YEAR, Array, Record, cycles, lags, latest, trailing_means
from marigraph.forecast.surge import ANCHOR, Surge

ROWS_AT_ONCE = 4096
HOURLY = 76  # lags that are given one by one; older ones come as means between these edges
EDGES = (76, 88, 100, 124, 149, 174, 224, 273, 323, 373, 472, 596)
SLOW = (2160, 4383, YEAR)
# Tides that the fit leaves behind wax and wane, so each is tracked with a short, a middling and a long memory.
PERIODS = (26.868, 25.819, 24.0, 23.934, 12.872, 12.658, 12.421, 12.192, 12.0, 8.28, 8.177, 8.0, 6.21, 6.103, 4.14)
MEMORIES = (120, 480, 2000)
PRESSURE_LAGS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 18, 21, 24, 30, 36, 42, 48, 60, 72, 96, 120)
WIND_WINDOWS = (1, 2, 3, 6, 9, 12, 18, 24, 36, 48, 72, 120, 240)
WARMTH_WINDOWS = (1, 3, 12, 24, 72, 240)
HOLD = 6  # hours that the last reading of the weather stands


SEA, YEARS, INSTRUMENTS = 0, 1, (2, 3, 4, 5)


@dataclass(frozen=True)
class Features:
    linear: Array
    groups: Array  # of each column: SEA, YEARS for what takes years to weigh, or one of INSTRUMENTS
    working: Array  # rows by instruments: barometer, wind, air and water thermometers
    recent: Array  # for the networks


def daily_weather(record: Record) -> Array:
    """Each instrument's usual departure from its mean, by hour of the day."""
    clock = (int(record.first) + np.arange(len(record))) % 24
    table = np.zeros((len(record.weather), 24))
    for usual, values in zip(table, record.weather.values(), strict=True):
        steps = np.diff(values)
        known = np.isfinite(steps)
        rise = np.bincount(clock[1:][known], steps[known], 24) / (np.bincount(clock[1:][known], minlength=24) + 1)
        usual[:] = np.cumsum(rise - rise.mean())
    return np.asarray(table - table.mean(axis=1, keepdims=True))


def describe(record: Record, rows: Array, surge: Surge, daily: Array) -> Features:
    """For ascending rows that span at most ROWS_AT_ONCE hours."""
    residual, hours = record.residual, record.first + rows
    means = trailing_means(residual, rows, (12, 25, ANCHOR, *SLOW, *EDGES))
    half_day, day, anchor, slow, sums = np.split(means, [1, 2, 3, 3 + len(SLOW)], axis=1)
    past = lags(residual, rows, HOURLY) - anchor
    blocks = np.diff((sums - anchor) * EDGES, axis=1) / np.diff(EDGES)
    surprises = _surprises(residual, rows, surge)
    clock, season = cycles(hours, 24, 3), cycles(hours, YEAR, 2)
    tide = record.tide[rows[:, None] + np.arange(0, 25)]
    tide = (tide - tide.mean(axis=1, keepdims=True))[:, [0, 1, 3, 6, 9, 12]]
    changes = np.hstack([surprises[:, :2], past[:, :1] + anchor - half_day, half_day - day, day - anchor])
    waves = _waves(residual, rows)
    weather, brief, working = _weather(record, rows, daily)
    modulators = np.hstack([season, clock[:, [0, 1, 3, 4]], tide[:, [0, 2, 3, 4]]])
    drift = (anchor - slow).clip(-0.25, 0.25)  # more is a change of datum
    seasonal_waves = _products(waves[0][:, [4, 5, 12, 13, 16, 17, 22, 23, 24, 25]], season[:, [0, 2]])
    years = [*waves[1:], seasonal_waves, drift, _products(drift[:, -1:], tide), _products(changes, modulators)]
    parts = [[past, blocks, waves[0]], [*years, season, clock, tide, np.ones_like(day)], *([part] for part in weather)]
    roughness = np.log(trailing_means(record.bend, rows, (6, 24, 120)) + 0.002)
    recent = [past[:, :52] + anchor - half_day, day - anchor, surprises, tide, modulators[:, [0, 2, 4, 5, 6, 7]]]
    return Features(
        linear=np.hstack([block for part in parts for block in part], dtype=np.float32),
        groups=np.repeat(np.arange(len(parts)), [sum(block.shape[1] for block in part) for part in parts]),
        working=working,
        recent=np.hstack([*recent, roughness, brief], dtype=np.float32),
    )


def chunks(rows: Array, span: int = ROWS_AT_ONCE) -> list[slice]:
    """Runs of ascending rows that `describe` can take."""
    edges = np.flatnonzero(np.diff((rows - rows[:1]) // span, prepend=-1, append=-1))
    return [slice(begin, end) for begin, end in pairwise(edges)]


def _products(left: Array, right: Array) -> Array:
    return np.asarray((left[:, :, None] * right[:, None, :]).reshape(len(left), -1))


def _surprises(residual: Array, rows: Array, surge: Surge) -> Array:
    """The last four errors of the one-hour forecast, newest first."""
    weights = surge.weights[:, 0]
    taps = np.concatenate([[1], -weights - (1 - weights.sum()) / len(weights)])
    span = lags(residual, rows[-1:], rows[-1] - rows[0] + len(taps) + 3)[0, ::-1]
    return lags(np.convolve(span, taps, "valid"), rows - rows[0] + 3, 4)


@cache
def _decays() -> Array:
    """Each tracked wave's fading turn, by hours into the past."""
    rates = np.add.outer(-1 / np.array(MEMORIES), 2j * np.pi / np.array(PERIODS)).ravel()
    steps = np.exp(np.outer(np.arange(96), rates))
    return np.asarray((np.exp(np.outer(np.arange(0, YEAR + 96, 96), rates))[:, None] * steps).reshape(-1, len(rates)))


def _waves(residual: Array, rows: Array) -> list[Array]:
    """Complex demodulation of the hourly changes, for each memory: a sum for the first row, and running sums on."""
    decays, first = _decays(), rows[0]
    changes = np.diff(residual[max(first - YEAR, 0) : first + 1])[::-1].clip(-0.15, 0.15)
    start = (changes @ decays[: len(changes)].view(float)).view(complex)
    later = np.diff(residual[first : rows[-1] + 1]).clip(-0.15, 0.15)
    sums = np.cumsum(np.vstack([start, later[:, None] / decays[1 : len(later) + 1]]), axis=0)
    return np.split((sums[rows - first] * decays[rows - first]).view(float), len(MEMORIES), axis=1)


def _weather(record: Record, rows: Array, daily: Array) -> tuple[list[Array], Array, Array]:
    """A history for each instrument, a briefer set, and which work. What is missing counts as usual."""
    begin = max(rows[0] - ANCHOR - HOLD, 0)
    span = np.arange(begin, rows[-1] + 1)
    rows, held = rows - begin, []
    weather, clock = record.source.cut(begin, span[-1] + 1).weather, (int(record.first) + span) % 24
    for values, usual in zip(weather.values(), daily, strict=True):
        values = values - usual[clock]
        last = latest(np.isfinite(values))
        held.append(np.where((last >= 0) & (span - begin - last <= HOLD), values[last], np.nan))
    pressure, east, north, air, water = held

    def departures(values: Array, windows: tuple[int, ...]) -> Array:
        means = trailing_means(values, rows, (*windows, ANCHOR))
        return np.asarray(means[:, :-1] - means[:, -1:])

    # Summed changes have no step where the barometer stops or starts.
    walk = np.nancumsum(np.diff(pressure, prepend=np.nan))
    falls = walk[rows, None] - walk[(rows[:, None] - PRESSURE_LAGS).clip(0)]
    speed = np.hypot(east, north)
    winds = [trailing_means(part, rows, WIND_WINDOWS) for part in (east, north)]
    stresses = [trailing_means(part, rows, WIND_WINDOWS[::2]) for part in (east * speed, north * speed)]
    speeds = departures(speed, WIND_WINDOWS[::2])
    highs, airs, waters = (
        departures(pressure, (1, 120, 240)),
        departures(air, WARMTH_WINDOWS),
        departures(water, WARMTH_WINDOWS),
    )
    # A fall of the glass or a wind means one thing in a deep low and another under a high, or in an afternoon's breeze.
    # The state levels off, so that a cyclone beyond any in the history is not squared.
    hours = record.first + begin + rows
    glass = np.tanh(np.hstack([highs[:, :1], falls[:, [5, 12]]]) / [8, 3, 8])
    state = np.hstack([np.nan_to_num(glass), cycles(hours, 24, 1), cycles(hours, YEAR, 1)])
    full = [
        [falls, highs, _products(np.hstack([highs[:, :1], falls[:, [2, 4, 7, 10, 12, 16]]]), state)],
        [*winds, *stresses, speeds, _products(np.hstack([wind[:, [0, 2, 5, 7]] for wind in winds]), state)],
        [airs],
        [waters],
    ]
    brief = [highs[:, :1], falls[:, [0, 2, 5, 8, 12, 16]], airs[:, [0, 3]]]
    brief += [wind[:, [0, 2, 3, 5, 7, 9]] for wind in winds]
    working = np.isfinite(np.column_stack([pressure[rows], speed[rows], air[rows], water[rows]]))
    return [np.nan_to_num(np.hstack(part)) for part in full], np.nan_to_num(np.hstack(brief)), working
