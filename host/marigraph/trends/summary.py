"""All that is said of a station's trend, as plain values."""

from typing import Any

import pandas as pd

from marigraph.trends.extremes import daily_highs, days_of_highs, levels_of_highs
from marigraph.trends.land import LandMotion
from marigraph.trends.trend import Rate, Trend
from marigraph_core.errors import InputError


def summarise(
    levels: pd.DataFrame, trend: Trend, land: LandMotion | None, year: int | None, flood_level: float | None
) -> tuple[dict[str, Any], dict[int, pd.DataFrame]]:
    """The summary, and the return levels by year. "Now" is the record's last year."""
    now = int(trend.years[1])
    year = year or now // 10 * 10 + 20
    if year <= now:
        raise InputError(f"The record runs to {now}: give a --year after that.")
    notes = [*trend.notes, f"Figures for {year} are an extrapolation of the straight line, not a climate projection."]
    outlooks: dict[int, dict[str, Any]] = {
        when: {name: round(value, 4) for name, value in trend.project(when)._asdict().items()} for when in (now, year)
    }
    returns = {}
    try:
        highs = daily_highs(levels, trend)
        returns = levels_of_highs(highs, trend, outlooks)
    except InputError as lack:
        if flood_level is not None:
            raise
        notes.append(str(lack))
    else:
        notes.append(f"The highest water behind the floods came on {highs.idxmax():%Y-%m-%d}: check that it was real.")
    for when, table in returns.items():
        flood_level = round(returns[now]["level"].iloc[0], 2) if flood_level is None else flood_level
        days = (round(count, 2) for count in days_of_highs(highs, trend, when, flood_level))
        outlooks[when]["return_levels"] = table.round(3).reset_index().to_dict("records")
        outlooks[when]["flood_days"] = dict(zip(("days", "lower", "upper"), days, strict=True))
    summary = {
        "relative": _rounded(trend.relative),
        "land": land and {"site": land.site, "rate": round(land.up.rate, 4), "sigma": round(land.up.sigma, 4)},
        "absolute": land and _rounded(trend.absolute(*land.up)),
        "acceleration": trend.acceleration and _rounded(trend.acceleration),
        "first": trend.means.index[0],
        "last": trend.means.index[-1],
        "means": len(trend.means),
        "autocorrelation": round(trend.autocorrelation, 3),
        "seasonal_cycle": trend.seasonal_cycle.round(4).tolist(),
        "steps": trend.steps.round(3).reset_index().to_dict("records"),
        "now": outlooks[now],
        "extrapolation": outlooks[year],
        "flood_level": flood_level,
        "notes": notes,
    }
    return summary, returns


def _rounded(rate: Rate) -> dict[str, float]:
    return {name: round(value, 4) for name, value in rate._asdict().items()}
