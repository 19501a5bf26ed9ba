"""Replaying a record as a host would have lived it: fit, forecast every hour, and update when that is due."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from marigraph.forecast.base import Forecaster
from marigraph.forecast.history import LAST_READING, HourlyArrays, NeighbourTables
from marigraph.forecast.hours import HORIZON, Array, as_utc, to_hour, to_hours, to_time, to_times
from marigraph.forecast.weather import observed_weather
from marigraph.forecast.windows import last_true
from marigraph.metrics import Scores, scores
from marigraph.tides import Tide
from marigraph_core.errors import InputError

METHODS = {"level": "forecast", "persistence": "persistence", "tide": "tide only"}

_COLUMNS = ("level", "lower", "upper", "tide", "persistence")
_DEFAULT_TRAINING_SHARE = 0.7


def backtest(
    model: Forecaster,
    history: pd.DataFrame,
    train_end: pd.Timestamp | str | None = None,
    leads: Sequence[int] = (1, 6, 24, 72),
    *,
    constants: Tide | None = None,
    neighbours: NeighbourTables | None = None,
    perfect_weather: bool = False,
    issued: pd.DatetimeIndex | None = None,
    advance: Callable[..., None] = lambda steps, total: None,
) -> pd.DataFrame:
    """Fit a model, and then forecast from every later hour with only what was known in that hour.

    A mean of finer levels holds readings from after its own time, so it serves only from the next hour on.

    Args:
        model: From `forecaster`. It is fitted and updated in place.
        history: From `hourly_history`.
        train_end: The end of the first fit. A date means the end of that day. By default, 70% of the way through.
        leads: Whole hours from 1 to 72.
        constants: As for `Forecaster.fit`.
        neighbours: As for `Forecaster.fit`.
        perfect_weather: Let the weather that really came stand in for its forecast, which no live forecast can match.
        issued: The hours to forecast from. By default, all that had a reading, even a rejected one.
        advance: Is called with the number of forecasts just made, and their total.

    Returns:
        `issued, lead_h, level, lower, upper`, two baselines (`tide`, and `persistence`, which is the tide plus the
        last residual) and what was `observed`. `.attrs` has `train_end`, and the number of forecasts that were
        `made_by` each method and that used each of the `neighbours`.

    Raises:
        InputError: If a lead is impossible, or there are no levels before or after `train_end`.
    """
    if not len(leads) or not all(lead == int(lead) and 1 <= lead <= HORIZON for lead in leads):
        raise InputError(f"Leads must be whole hours from 1 to {HORIZON}, such as 1,6,24,72.")
    refuse_filled(history)
    wanted_leads = np.unique(leads).astype(int)
    arrays = HourlyArrays.from_table(history, neighbours)
    if perfect_weather and not arrays.has_pressure_or_wind:
        raise InputError("There is no pressure or wind to stand in for a weather forecast: add the station's weather.")
    end, issue_rows, origin_rows = _schedule(arrays, train_end, issued)
    origin_hours = arrays.first_hour + origin_rows
    model.fit_arrays(arrays.between(last_hour=min(to_hour(end), origin_hours[0])), constants)

    parts = []
    made_by = Counter[str]()
    neighbour_counts = Counter[str]()
    done = 0
    while done < len(issue_rows):
        if origin_hours[done] >= to_hour(model.update_due):
            model.update_arrays(arrays.between(last_hour=origin_hours[done]))
        until = int(np.searchsorted(origin_hours, to_hour(model.update_due)))
        part, neighbours_used = _forecasts(
            model, arrays, origin_rows[done:until], issue_rows[done:until], wanted_leads, perfect_weather
        )
        parts.append(part)
        made_by[model.method] += until - done
        neighbour_counts.update(dict(zip(model.neighbours, neighbours_used.sum(axis=0).tolist(), strict=True)))
        advance(until - done, len(issue_rows))
        done = until

    columns = dict(zip(_COLUMNS, np.concatenate(parts, axis=1), strict=True))
    columns["observed"] = np.append(arrays.level, np.nan).take(issue_rows[:, None] + wanted_leads, mode="clip")
    keys = {
        "issued": to_times(arrays.first_hour + issue_rows).repeat(len(wanted_leads)),
        "lead_h": np.tile(wanted_leads, len(issue_rows)),
    }
    forecasts = pd.DataFrame(keys | {name: values.ravel() for name, values in columns.items()})
    used = {name: neighbour_counts[name] for name in arrays.neighbours}
    forecasts.attrs = {"train_end": end, "made_by": dict(made_by), "neighbours": used}
    return forecasts


def skill(forecasts: pd.DataFrame) -> pd.DataFrame:
    """Return the measures of `marigraph.metrics` for each lead and method of a backtest, and the share `in_band`."""
    rows = []
    for lead, part in forecasts.groupby("lead_h"):
        part = part[part["observed"].notna()]
        in_band = part["observed"].between(part["lower"], part["upper"]).mean()
        for column, method in METHODS.items():
            measures = scores(part["observed"], part[column])
            rows.append((lead, method, *measures, in_band if column == "level" else np.nan))
    return pd.DataFrame(rows, columns=["lead_h", "method", *Scores._fields, "in_band"])


def refuse_filled(table: pd.DataFrame) -> None:
    """Raise InputError if the table's gaps were filled, because the filling knew later levels."""
    if table.attrs.get("filled"):
        raise InputError("Gaps that fill_gaps has bridged hold later values: give the levels as measured.")


def _schedule(
    arrays: HourlyArrays, train_end: pd.Timestamp | str | None, issued: pd.DatetimeIndex | None
) -> tuple[pd.Timestamp, Array, Array]:
    """Return the end of training, the rows of issue, and the last row with a level that was complete at each."""
    last_reading_s = arrays.columns[LAST_READING]
    issue_rows = np.flatnonzero(np.isfinite(last_reading_s))
    if not len(issue_rows):
        raise InputError("There are no levels to forecast from: give a record that has some.")
    if train_end is None:
        end = to_time(arrays.first_hour + issue_rows[int(_DEFAULT_TRAINING_SHARE * len(issue_rows))])
    else:
        is_date = isinstance(train_end, str) and len(train_end.strip()) <= len("2020-12-31")
        end = as_utc(train_end) + (pd.Timedelta(days=1, seconds=-1) if is_date else pd.Timedelta(0))
    if issued is not None:
        issue_rows = np.unique(np.rint(to_hours(issued) - arrays.first_hour).astype(int))
    last_training_row = to_hour(end) - arrays.first_hour
    issue_rows = issue_rows[issue_rows > last_training_row]

    has_level = np.isfinite(arrays.level)
    if not has_level[: max(int(last_training_row + 1), 0)].any():
        raise InputError(f"There are no levels up to {end:%Y-%m-%d}: end the training later.")
    if not len(issue_rows):
        raise InputError(f"There are no levels after {end:%Y-%m-%d}: end the training earlier.")
    is_incomplete = np.append(last_reading_s > 0, False).take(issue_rows, mode="clip")
    return end, issue_rows, last_true(has_level).take(issue_rows - is_incomplete, mode="clip")


def _forecasts(
    model: Forecaster, arrays: HourlyArrays, origin_rows: Array, issue_rows: Array, leads: Array, perfect_weather: bool
) -> tuple[Array, Array]:
    """Return _COLUMNS by forecasts by leads, and which neighbours each forecast used."""
    first_origin_hour = arrays.first_hour + origin_rows[0]
    last_origin_hour = arrays.first_hour + origin_rows[-1]
    series = model.residual_series(arrays.between(first_origin_hour - model.memory_h, last_origin_hour))
    rows = origin_rows + round(arrays.first_hour - series.first_hour)
    forecast_weather = observed_weather(arrays, origin_rows) if perfect_weather else None
    batch = model.batch(series, rows, issue_rows - origin_rows, leads, forecast_weather)

    hourly_tide = model.fitted_tide.hourly(first_origin_hour, issue_rows[-1] - origin_rows[0] + HORIZON + 1)
    tide = hourly_tide[issue_rows[:, None] - origin_rows[0] + leads]
    level = tide + batch.residuals
    lower, upper = level + batch.band_scales * model.bands.limits[:, batch.band_columns]
    return np.array([level, lower, upper, tide, tide + series.observed[rows, None]]), batch.neighbours_used
