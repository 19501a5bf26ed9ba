"""The method of "FastICA Algorithm Applied on Black Sea Water-Level Ultrasound Measurements", for archives.

It sees the whole record at once. `paper_spikes` is its first step, and the FastICA stages here follow.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from marigraph.cleaning.paper_spikes import correct_spikes
from marigraph.means import bridged
from marigraph_core.cleaning.fastica import CONTRASTS, Contrast, Stopping, fastica, whitening
from marigraph_core.cleaning.samples import Floats
from marigraph_core.errors import InputError
from marigraph_core.quality import Flag, Reason
from marigraph_core.units import SECONDS_PER_HOUR

# Each stage's input, in the paper's order, and the column that holds the level after it.
STAGES = {"pressure": "after_pressure", "wind_speed": "after_wind", "air_temperature": "level_filtered"}
COEFFICIENT_UNITS = {"pressure": "mm/hPa", "wind_speed": "mm per m/s", "air_temperature": "mm/°C"}
SEASONS = ("Dec-Feb", "Mar-May", "Jun-Aug", "Sep-Nov")
STOPPING = Stopping(tolerance=1e-4, steady_steps=100, reset_after=1000, most_resets=5)  # The paper never gives up.

# The paper states none of these.
LEAST_SAMPLES = 100
MOST_SAMPLES_TO_FIT = 50_000
LEAST_VARIANCE = 1e-10  # With less in some direction, one channel is constant or a copy of the other.
SMOOTHING = "1h"
LONGEST_WEATHER_GAP_S = 6 * SECONDS_PER_HOUR  # Weather is often logged more slowly than the level.


class IcaStage(NamedTuple):
    """What one FastICA stage did. About their means, level after = gain × level before − coefficient × input."""

    gain: float
    coefficient: float  # metres for each unit of the input
    steps: int
    resets: int
    converged: bool


@dataclass(frozen=True)
class PaperResult:
    """What `clean_as_published` returns."""

    levels: pd.DataFrame  # level, level_raw, level_filtered, flag, reason, the level after each step, and the weather
    stages: dict[str, IcaStage]  # by input; one that the record lacks is left out
    notes: list[str]
    contrast: Contrast

    @property
    def spikes(self) -> int:
        """How many levels PCA replaced."""
        return int((self.levels["flag"] == Flag.REJECTED).sum())

    @property
    def by_stage(self) -> pd.DataFrame:
        """The paper's Table 1: the level's standard deviation, and its correlation with each input."""
        columns = {"measured": "level_raw", "PCA": "after_pca"} | {name: STAGES[name] for name in self.stages}
        rows = {}
        for step, column in columns.items():
            level = self.levels[column]
            rows[step] = {"sd": level.std()} | {name: level.corr(self.levels[name]) for name in self.stages}
        return pd.DataFrame(rows).T.rename_axis("after")

    @property
    def by_season(self) -> pd.DataFrame:
        """The paper's Table 2: each season's mean and its deviation from the whole mean, before and after FastICA."""
        season_numbers = pd.DatetimeIndex(self.levels.index).month % 12 // 3
        columns: dict[str, pd.Series[float]] = {}
        for when, name in (("before", "after_pca"), ("after", "level_filtered")):
            level = self.levels[name]
            seasons = level.groupby(season_numbers)
            columns[f"mean_{when}"] = seasons.mean()
            columns[f"deviation_{when}"] = seasons.mean() - level.mean()
            columns[f"sd_{when}"] = seasons.std()
            if "air_temperature" in self.stages:
                columns[f"temperature_r_{when}"] = seasons.corr(self.levels["air_temperature"])
        return pd.DataFrame(columns).rename(index=dict(enumerate(SEASONS))).rename_axis("season")


def clean_as_published(table: pd.DataFrame, contrast: Contrast = "tanh", seed: int = 0) -> PaperResult:
    """Correct spikes by PCA across years, then extract pressure, wind speed and temperature by FastICA in turn.

    Args:
        table: Levels in metres, and any weather, as `marigraph.read` gives them.
        contrast: FastICA's contrast function, "tanh" or "gauss".
        seed: For FastICA's random starts.

    Returns:
        The level after each step, the paper's tables, and notes on what could not be done.

    Raises:
        InputError: If the contrast is unknown, or the table has no times or under 100 levels.
    """
    if contrast not in CONTRASTS:
        raise InputError(f"The contrast {contrast!r} is not known: give tanh or gauss.")
    if "level" not in table or not isinstance(table.index, pd.DatetimeIndex):
        raise InputError("The table needs a column named level and an index of times: read it with marigraph.read.")
    table = table[table.index.notna()].sort_index(kind="stable")
    times = pd.DatetimeIndex(table.index)
    raw = table["level"].to_numpy(float)
    if np.isfinite(raw).sum() < LEAST_SAMPLES:
        raise InputError(f"The paper's method needs at least {LEAST_SAMPLES} levels: give a longer record.")

    notes = []
    level, was_compared = correct_spikes(times, raw)
    is_missing = np.isnan(raw)
    is_spike = ~is_missing & (level != raw)
    if not was_compared[~is_missing].all():
        notes.append("Months that the record holds in only one year were not checked for spikes, and have flag 2.")

    after_each_step = {"after_pca": level}
    stages = {}
    seconds = (times - times[0]).total_seconds().to_numpy()
    for name, column in STAGES.items():
        logged = table[name].to_numpy(float) if name in table else np.full(len(raw), np.nan)
        separated = _separate(level, bridged(seconds, seconds, logged, LONGEST_WEATHER_GAP_S), contrast, seed)
        if separated:
            sea, stages[name] = separated
            level = _smoothed(times, sea)
            if not stages[name].converged:
                notes.append(f"FastICA did not converge for {name} after {STOPPING.most_resets} resets.")
        else:
            notes.append(f"The stage for {name} was left out: the record has too little of it.")
        after_each_step[column] = level

    flag = np.select([is_missing, is_spike, was_compared], [Flag.MISSING, Flag.REJECTED, Flag.GOOD], Flag.NOT_EVALUATED)
    reason_codes = np.select([is_missing, is_spike], [0, 1], -1)
    columns = {
        "level": np.where(is_spike, np.nan, raw),
        "level_raw": raw,
        "level_filtered": level,
        "flag": flag.astype(np.int8),
        "reason": pd.Categorical.from_codes(reason_codes, pd.Index([Reason.NO_DATA.label, Reason.SPIKE.label])),
        **after_each_step,
        **{name: table[name].to_numpy() for name in STAGES if name in table},
    }
    levels = pd.DataFrame(columns, index=times)
    levels.attrs = dict(table.attrs)
    return PaperResult(levels, stages, notes, contrast)


def _separate(level: Floats, weather: Floats, contrast: Contrast, seed: int) -> tuple[Floats, IcaStage] | None:
    """Run one stage. Return the independent component that is the sea, in metres, or None if there is only one."""
    mixed = np.column_stack([level, weather])[np.isfinite(level + weather)]
    if len(mixed) < LEAST_SAMPLES:
        return None
    if len(mixed) > MOST_SAMPLES_TO_FIT:
        # They are drawn at random, because every nth sample could beat with the tide.
        mixed = mixed[np.random.default_rng(seed).choice(len(mixed), MOST_SAMPLES_TO_FIT, replace=False)]
    mean_level, mean_weather = mixed.mean(axis=0)
    centred = mixed - [mean_level, mean_weather]
    if np.linalg.eigvalsh(centred.T @ centred / len(centred))[0] < LEAST_VARIANCE:
        return None
    whitener = whitening(centred)
    found = fastica(centred @ whitener, contrast, STOPPING, seed=seed)
    unmixing = whitener @ found.weights

    # The components come in any order, sign and scale. The sea is the one that is less mixed into the weather,
    # and its share of the level gives it back its sign and its metres.
    into_level, into_weather = np.linalg.inv(unmixing).T
    sea_component = int(np.abs(into_weather).argmin())
    gain, slope = unmixing[:, sea_component] * into_level[sea_component]
    sea = mean_level + gain * (level - mean_level) + slope * np.nan_to_num(weather - mean_weather)
    return sea, IcaStage(float(gain), float(-slope), found.steps, found.resets, found.converged)


def _smoothed(times: pd.DatetimeIndex, level: Floats) -> Floats:
    mean = pd.Series(level, times).rolling(SMOOTHING, center=True, closed="both").mean().to_numpy()
    return np.where(np.isnan(level), np.nan, mean)
