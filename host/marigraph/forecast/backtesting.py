"""Replaying a record as a host would have lived it: fit, forecast every hour, and update when that is due."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from marigraph.forecast.base import Forecaster
from marigraph.forecast.outlook import came
from marigraph.forecast.record import HORIZON, Array, Hours, hour_of, hours_of, latest, times_of, utc
from marigraph.metrics import Scores, scores
from marigraph.tides import Tide
from marigraph_core.errors import InputError

METHODS = {"level": "forecast", "persistence": "persistence", "tide": "tide only"}


def backtest(
    model: Forecaster,
    history: pd.DataFrame,
    train_end: pd.Timestamp | str,
    leads: Sequence[int] = (1, 6, 24, 72),
    *,
    constants: Tide | None = None,
    perfect_weather: bool = False,
    issued: pd.DatetimeIndex | None = None,
    delay: int | Array = 0,
    advance: Callable[..., None] = lambda steps, total: None,
) -> pd.DataFrame:
    """Fit `model` on hourly `history` up to `train_end`, and forecast from every later hour that has a level.

    A date with no time means the end of that day. `issued` names other hours to forecast from, and `delay` is how
    many hours old the newest level is by then. With `perfect_weather`, the weather that really came stands in for a
    forecast of it, which no live forecast can match.

    Returns `issued, lead_h, level, lower, upper`, two baselines (`tide`, and `persistence`, which is the tide plus the
    last residual) and what was `observed`.
    """
    if not len(leads) or not all(lead == int(lead) and 1 <= lead <= HORIZON for lead in leads):
        raise InputError(f"Leads must be whole hours from 1 to {HORIZON}, such as 1,6,24,72.")
    refuse_filled(history)
    wanted = np.unique(leads).astype(int)
    hours, end = Hours.of(history), hour_of(_end_of(train_end))
    known = np.isfinite(hours.level)
    if not known[: max(int(end - hours.start + 1), 0)].any():
        raise InputError(f"There are no levels up to {utc(train_end):%Y-%m-%d}: end the training later.")
    issues = np.flatnonzero(known) if issued is None else np.rint(hours_of(issued) - hours.start).astype(int)
    issues, newest = np.unique(np.array([issues, issues - delay])[:, hours.start + issues > end], axis=1)
    if not len(issues):
        raise InputError(f"There are no levels after {utc(train_end):%Y-%m-%d}: end the training earlier.")
    if perfect_weather and not np.isfinite([hours.weather["pressure"], hours.weather["wind_east"]]).any():
        raise InputError("There is no pressure or wind to stand in for a weather forecast: add the station's weather.")
    model.fit(history[hours_of(history.index) <= min(end, hours.start + newest[0])], constants)

    origins = latest(known)[newest.clip(max=len(hours) - 1)]
    parts, done = [], 0
    while done < len(issues):
        if hours.start + origins[done] >= hour_of(model.update_due):
            model.catch_up(hours.between(-np.inf, hours.start + origins[done]))
        until = int(np.searchsorted(hours.start + origins, hour_of(model.update_due)))
        some = slice(done, until)
        parts.append(_forecasts(model, hours, origins[some], issues[some], wanted, perfect_weather))
        advance(until - done, len(issues))
        done = until

    valid = issues[:, None] + wanted
    observed = np.append(hours.level, np.nan)[valid.clip(max=len(hours))]
    columns = dict(zip(("level", "lower", "upper", "tide", "persistence"), np.concatenate(parts, axis=1), strict=True))
    return pd.DataFrame(
        {"issued": times_of(hours.start + issues).repeat(len(wanted)), "lead_h": np.tile(wanted, len(issues))}
        | {name: values.ravel() for name, values in (columns | {"observed": observed}).items()}
    )


def refuse_filled(table: pd.DataFrame) -> None:
    if table.attrs.get("filled"):
        raise InputError("Gaps that fill_gaps has bridged hold later values: give the levels as measured.")


def _end_of(train_end: pd.Timestamp | str) -> pd.Timestamp:
    whole_day = isinstance(train_end, str) and len(train_end.strip()) <= len("2020-12-31")
    return utc(train_end) + pd.Timedelta(seconds=86399 if whole_day else 0)


def skill(forecasts: pd.DataFrame) -> pd.DataFrame:
    """The measures of `marigraph.metrics` for each lead and method of a backtest, and the share that its band held."""
    rows = []
    for lead, part in forecasts.groupby("lead_h"):
        part = part[part["observed"].notna()]
        held = part["observed"].between(part["lower"], part["upper"]).mean()
        for column, method in METHODS.items():
            rows.append((lead, method, *scores(part["observed"], part[column]), held if column == "level" else np.nan))
    return pd.DataFrame(rows, columns=["lead_h", "method", *Scores._fields, "in_band"])


def _forecasts(model: Forecaster, hours: Hours, origins: Array, issues: Array, leads: Array, perfect: bool) -> Array:
    record = model.record(hours.between(hours.start + origins[0] - model.reach, hours.start + origins[-1]))
    rows = origins + round(hours.start - record.first)
    coming = came(hours, origins) if perfect else None
    residuals, widths, columns = (part[:, leads - 1] for part in model.batch(record, rows, issues - origins, coming))
    tide = model.harmonics.hourly(hours.start + origins[0], issues[-1] - origins[0] + HORIZON + 1)
    tide = tide[issues[:, None] - origins[0] + leads]
    lower, upper = tide + residuals + widths * model.bands.limits[:, columns]
    return np.array([tide + residuals, lower, upper, tide, tide + record.observed[rows, None]])
