"""The method of "FastICA Algorithm Applied on Black Sea Water-Level Ultrasound Measurements", for archives.

It sees the whole record at once. Where the paper gives no figure, the constant here says so.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from marigraph.means import bridged
from marigraph_core.cleaning.fastica import CONTRASTS, Contrast, Stopping, fastica, whitening
from marigraph_core.cleaning.samples import Floats
from marigraph_core.errors import InputError
from marigraph_core.quality import Flag, Reason

# Each stage's input, in the paper's order, and the column that holds the level after it.
STAGES = {"pressure": "after_pressure", "wind_speed": "after_wind", "air_temperature": "level_filtered"}
SEASONS = ("Dec-Feb", "Mar-May", "Jun-Aug", "Sep-Nov")
LEAST_SAMPLES = 100
STOPPING = Stopping(tolerance=1e-4, steady_steps=100, reset_after=1000, most_resets=5)  # the paper never gives up

# Not stated in the paper.
SPIKE_SDS = 5.0
MOST_IN_MONTH, MOST_TO_FIT = 31 * 1440, 50_000  # samples, after decimation
SMOOTHING = "1h"
LONGEST_BRIDGE = 6 * 3600  # seconds between readings of the weather, which is often logged more slowly


class Stage(NamedTuple):
    """What one FastICA stage did: level after = mean + gain × level before − coefficient × input, about their means."""

    gain: float
    coefficient: float
    steps: int
    resets: int
    converged: bool


@dataclass(frozen=True)
class PaperResult:
    levels: pd.DataFrame  # level, level_raw, level_filtered, flag, reason, the level after each step, and the weather
    stages: dict[str, Stage]  # by input; one that the record lacks is left out
    notes: list[str]

    @property
    def by_stage(self) -> pd.DataFrame:
        """The paper's Table 1: the level's standard deviation, and its correlation with each input."""
        columns = {"measured": "level_raw", "PCA": "after_pca"} | {name: STAGES[name] for name in self.stages}
        rows = {
            step: {"sd": self.levels[column].std()}
            | {name: self.levels[column].corr(self.levels[name]) for name in self.stages}
            for step, column in columns.items()
        }
        return pd.DataFrame(rows).T.rename_axis("after")

    @property
    def by_season(self) -> pd.DataFrame:
        """The paper's Table 2: each season's mean and its deviation from the whole mean, before and after FastICA."""
        season = pd.DatetimeIndex(self.levels.index).month % 12 // 3
        columns: dict[str, pd.Series[float]] = {}
        for when, name in (("before", "after_pca"), ("after", "level_filtered")):
            level = self.levels[name]
            seasons = level.groupby(season)
            columns |= {f"mean_{when}": seasons.mean(), f"deviation_{when}": seasons.mean() - level.mean()}
            columns[f"sd_{when}"] = seasons.std()
            if "air_temperature" in self.stages:
                columns[f"temperature_r_{when}"] = seasons.corr(self.levels["air_temperature"])
        return pd.DataFrame(columns).rename(index=dict(enumerate(SEASONS))).rename_axis("season")


def clean_as_published(table: pd.DataFrame, contrast: Contrast = "tanh", seed: int = 0) -> PaperResult:
    """Correct spikes by PCA across years, then extract pressure, wind speed and temperature by FastICA in turn.

    `table` is as `marigraph.read` gives it. `seed` draws FastICA's random starts.
    """
    if contrast not in CONTRASTS:
        raise InputError(f"The contrast {contrast!r} is not known: give tanh or gauss.")
    if "level" not in table or not isinstance(table.index, pd.DatetimeIndex):
        raise InputError("The table needs a column named level and an index of times: read it with marigraph.read.")
    table = table[table.index.notna()].sort_index(kind="stable")
    times, raw = pd.DatetimeIndex(table.index), table["level"].to_numpy(float)
    if np.isfinite(raw).sum() < LEAST_SAMPLES:
        raise InputError(f"The paper's method needs at least {LEAST_SAMPLES} levels: give a longer record.")

    level, compared = _correct_spikes(times, raw)
    spike = np.isfinite(raw) & (level != raw)
    columns = {"after_pca": level}
    notes, stages = [], {}
    if not compared[np.isfinite(raw)].all():
        notes.append("Months that the record holds in only one year were not checked for spikes, and have flag 2.")
    seconds = (times - times[0]).total_seconds().to_numpy()
    for name, column in STAGES.items():
        logged = table[name].to_numpy(float) if name in table else np.full(len(raw), np.nan)
        weather = bridged(seconds, seconds, logged, LONGEST_BRIDGE)
        if extracted := _extract(level, weather, contrast, seed):
            level, stages[name] = _smoothed(times, extracted[0]), extracted[1]
            if not stages[name].converged:
                notes.append(f"FastICA did not converge for {name} after {STOPPING.most_resets} resets.")
        else:
            notes.append(f"The stage for {name} was left out: the record has too little of it.")
        columns[column] = level

    flag = np.select([np.isnan(raw), spike, compared], [Flag.MISSING, Flag.REJECTED, Flag.GOOD], Flag.NOT_EVALUATED)
    reason = pd.Categorical.from_codes(
        np.isnan(raw) + 2 * spike - 1, pd.Index([Reason.NO_DATA.label, Reason.SPIKE.label])
    )
    first = {"level": np.where(spike, np.nan, raw), "level_raw": raw, "level_filtered": level}
    levels = pd.DataFrame(first | {"flag": flag.astype(np.int8), "reason": reason} | columns, index=times)
    levels = levels.assign(**{name: table[name].to_numpy() for name in STAGES if name in table})
    levels.attrs = dict(table.attrs)
    return PaperResult(levels, stages, notes)


def _correct_spikes(times: pd.DatetimeIndex, level: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """The level with its spikes replaced, and which samples had another year to be compared with."""
    stamps = times.to_numpy("datetime64[s]")
    months = stamps.astype("datetime64[M]")
    place = (stamps - months) / ((months + 1).astype(stamps.dtype) - months)
    year, month = np.divmod(months.astype(int), 12)
    corrected, compared = level.copy(), np.zeros(len(level), bool)
    known = np.isfinite(level)
    for each in range(12):
        rows = np.flatnonzero(known & (month == each))
        years = np.split(rows, np.flatnonzero(np.diff(year[rows])) + 1)
        if len(years) > 1:
            shared = np.concatenate(_shared_part([(place[part], level[part]) for part in years]))
            compared[rows] = True
            corrected[rows] = np.where(_outliers(level[rows] - shared), shared, level[rows])
    return corrected, compared


def _shared_part(years: list[tuple[Floats, Floats]]) -> list[Floats]:
    """Each year's month rebuilt from the first principal component, from (place in the month, level) for each.

    Only spikes are replaced by it: the years share little else, least of all the phase of the tide.
    """
    count = min(max(len(level) for _, level in years), MOST_IN_MONTH)
    grid = np.arange(count) / count  # every year has the same number of samples, as in the paper
    middles = [np.median(level) for _, level in years]
    columns = []
    for (place, level), middle in zip(years, middles, strict=True):
        # A spike that took part would become the first component itself, and be rebuilt.
        anomaly = np.where(_outliers(level - middle), 0, level - middle)
        columns.append(np.interp(grid, place, anomaly, left=0, right=0))
    matrix = np.column_stack(columns)
    component = np.linalg.eigh(matrix.T @ matrix)[1][:, -1]
    score = matrix @ component
    return [
        middle + loading * np.interp(place, grid, score)
        for (place, _), middle, loading in zip(years, middles, component, strict=True)
    ]


def _outliers(residual: Floats) -> NDArray[np.bool_]:
    # The ninth decile, since the year that leads the component may have no residual at all.
    sd = max(float(np.quantile(np.abs(residual), 0.9)) / 1.645, 0.005)
    return np.abs(residual) > SPIKE_SDS * sd


def _extract(level: Floats, weather: Floats, contrast: Contrast, seed: int) -> tuple[Floats, Stage] | None:
    """One stage: the independent component that is the sea, in metres. None if there is nothing to separate."""
    mixed = np.column_stack([level, weather])
    fitted = mixed[np.isfinite(level + weather)]
    if len(fitted) < LEAST_SAMPLES:
        return None
    if len(fitted) > MOST_TO_FIT:  # at random, since every nth sample could beat with the tide
        fitted = fitted[np.random.default_rng(seed).choice(len(fitted), MOST_TO_FIT, replace=False)]
    means = fitted.mean(axis=0)
    centred = fitted - means
    if np.linalg.eigvalsh(centred.T @ centred / len(centred))[0] < 1e-10:
        return None
    whiten = whitening(centred)
    found = fastica(centred @ whiten, contrast, STOPPING, seed=seed)
    unmixing = whiten @ found.weights
    # The components come in any order, sign and scale. The sea is the one with less of the weather in it,
    # and its covariance with the level gives it back both its sign and its metres.
    covariance = np.linalg.inv(unmixing)
    sea = int(np.abs(covariance[:, 1]).argmin())
    gain, slope = unmixing[:, sea] * covariance[sea, 0]
    after = means[0] + gain * (level - means[0]) + slope * np.nan_to_num(weather - means[1])
    return after, Stage(float(gain), float(-slope), found.steps, found.resets, found.converged)


def _smoothed(times: pd.DatetimeIndex, level: Floats) -> Floats:
    mean = pd.Series(level, times).rolling(SMOOTHING, center=True, closed="both").mean().to_numpy()
    return np.where(np.isnan(level), np.nan, mean)
