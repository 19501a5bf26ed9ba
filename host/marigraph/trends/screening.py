"""From a record as it comes, raw and perhaps of several samplings, to the hours and means that a trend can rest on."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from marigraph.means import Levels, frozen, hourly_means, monthly_means
from marigraph.trends.red_noise import Floats
from marigraph_core.errors import InputError
from marigraph_core.quality import WITHOUT_LEVEL

Mask = NDArray[np.bool_]

CLOSE, DAILY, MONTHLY, ANNUAL = range(4)
SPACINGS = (0.9, 27, 300)  # days, between those kinds of row
FEWEST_OF_A_KIND = 10  # fewer rows are strays of another sampling, alone between gaps
FARTHEST = 20  # metres from the median; no tide or surge goes there
LEAST_SPIKE, LEAST_WILD = 0.25, 0.5  # metres
SPREADS = 8  # robust standard deviations
NEIGHBOURS = 25  # means that a wild one is judged among


def by_sampling(levels: Levels) -> dict[int, pd.DataFrame]:
    """The usable rows of each kind. An archive may hold monthly means for its early years and hours for the rest."""
    table = levels.to_frame("level") if isinstance(levels, pd.Series) else levels
    if not isinstance(table, pd.DataFrame) or not isinstance(table.index, pd.DatetimeIndex) or "level" not in table:
        raise InputError("A trend needs a `level` column, indexed by time.")
    if not pd.api.types.is_numeric_dtype(table["level"]):
        raise InputError("Levels must be numbers, in metres.")
    table = table.filter(["level", "flag", "reason", "missing_days"])
    if table.index.hasnans or not table.index.is_monotonic_increasing:
        table = table[table.index.notna()].sort_index(kind="stable")
    if (repeated := table.index[1:] == table.index[:-1]).any():
        table = table[~np.r_[False, repeated]]
    if "flag" in table:
        table = table.assign(level=table["level"].mask(table["flag"].isin(WITHOUT_LEVEL)))
    steps = np.diff(table.index.to_numpy("M8[s]")) / np.timedelta64(1, "D")
    kinds = np.digitize(np.minimum(np.r_[np.inf, steps], np.r_[steps, np.inf])[: len(table)], SPACINGS)
    if len(table) > 1 and (kinds == ANNUAL).mean() > 0.5:
        return {ANNUAL: table[kinds == ANNUAL]}
    if (kinds == ANNUAL).sum() >= FEWEST_OF_A_KIND:
        raise InputError("These levels mix annual means with closer ones: give one kind, or the other.")
    kinds = kinds.clip(max=MONTHLY)  # a month may stand alone between long gaps
    counts = np.bincount(kinds, minlength=1)
    present = np.flatnonzero(counts >= min(FEWEST_OF_A_KIND, counts.max())).tolist()
    return {kind: table[kinds == kind] if len(present) > 1 else table for kind in present}


def screened_hours(table: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """Hourly values with impossible, frozen and lone wild ones emptied, and how many those were."""
    hours = hourly_means(table, keep_tide=True)
    level = hours["level"]
    is_far = (level - level.median()).abs() > FARTHEST
    faulty = is_far.to_numpy() | frozen(hours.index.to_numpy("M8[s]"), level.to_numpy().round(6))
    faulty |= _spikes(level.mask(faulty).to_numpy())
    return hours.assign(level=level.mask(faulty)), int(faulty.sum())


def screened_means(kinds: dict[int, pd.DataFrame]) -> tuple[pd.DataFrame, list[str]]:
    """Monthly means, or annual ones as they are, and a note on each sort of thing that was left out."""
    left_out = {}
    if CLOSE in kinds:
        hours, left_out["hours that are impossible, frozen or lone spikes"] = screened_hours(kinds[CLOSE])
        kinds = kinds | {CLOSE: hours}
    means = pd.concat([table if kind == ANNUAL else monthly_means(table) for kind, table in kinds.items()])
    # Where the harbour dried, the low waters are missing and the mean is too high.
    dry = means["reason"].isin(["dry"]) if "reason" in means else np.zeros(len(means), bool)
    left_out["months in which the harbour dried"] = int(dry.sum())
    level = means.loc[np.isfinite(means["level"].to_numpy(float)) & ~dry, "level"].astype(float)
    level = level[~level.index.duplicated()].sort_index()

    # A running median follows a step in the datum, so the means beside one are not wild.
    misfit = (level - level.rolling(NEIGHBOURS, center=True, min_periods=1).median()).abs()
    wild = misfit > max(LEAST_WILD, SPREADS * 1.4826 * misfit.median())
    if wild.any():
        left_out[f"means far from their neighbours, the first in {level.index[wild][0]:%Y-%m}"] = int(wild.sum())
    notes = [f"Left out {what}: {count:,}." for what, count in left_out.items() if count]
    return level[~wild].to_frame(), notes


def _spikes(hourly: Floats) -> Mask:
    """An hour off the curve through its neighbours, which lie on a curve without it. A surge's crest lifts them too."""
    padded = np.pad(hourly, 3, constant_values=np.nan)
    misfits = np.convolve(padded, [1 / 6, -2 / 3, 1, -2 / 3, 1 / 6], "valid")
    own, before, after = misfits[1:-1], misfits[:-2], misfits[2:]
    known = np.isfinite(own)
    spread = 1.4826 * np.median(np.abs(own[known])) if known.any() else 0.0
    remaining = np.fmax(np.abs(before + 2 / 3 * own), np.abs(after + 2 / 3 * own))
    is_lone = remaining < 0.1 * np.abs(own) + 4 * spread
    is_largest = np.abs(own) >= np.fmax(np.abs(before), np.abs(after))
    spikes = (np.abs(own) > max(LEAST_SPIKE, SPREADS * spread)) & is_lone & is_largest
    # Beside a gap there are neighbours on one side only, whose curve says less.
    bends = np.abs(np.diff(padded, 3))
    usual = 1.4826 * np.nanmedian(bends) if known.any() else np.inf
    return np.asarray(spikes | ~known & (np.fmin(bends[:-3], bends[3:]) > max(LEAST_WILD, SPREADS * usual)))
