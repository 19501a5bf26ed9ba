"""Pictures of a forecast and of a backtest."""

from __future__ import annotations

from datetime import tzinfo
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from marigraph.forecast.backtesting import METHODS
from marigraph.forecast.result import Forecast
from marigraph.plotting import BLUE, GREY, ORANGE, RED, figure
from marigraph.tides.plots import label_waters
from marigraph_core.units import MILLIMETRES_PER_METRE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLOURS = dict(zip(METHODS.values(), (BLUE, ORANGE, GREY), strict=True))
_PAST_SHOWN = pd.Timedelta(days=2)
_SURGE_LEAD_H = 24
_AROUND_SURGE = pd.Timedelta(days=7)


def plot_forecast(
    forecast: Forecast, history: pd.DataFrame, title: str, thresholds: list[float], path: Path, zone: tzinfo
) -> None:
    """Draw the last two days of an hourly `history` and the forecast, with a line at each threshold."""
    curve = forecast.curve
    past_times = pd.date_range(forecast.issued - _PAST_SHOWN, forecast.issued, freq="h")
    past = history["level"].reindex(past_times)
    tide_times = pd.date_range(past_times[0], curve.index[-1], freq="10min")
    with figure(path, (11, 6.5)) as drawing:
        top, bottom = drawing.subplots(2, sharex=True, height_ratios=(2, 1))
        bottom.xaxis.axis_date(zone)
        top.plot(tide_times, forecast.tide.at_times(tide_times), color=GREY, ls="--", linewidth=0.8, label="tide")
        _draw_forecast(top, past, curve)
        _draw_forecast(bottom, past - forecast.tide.at_times(past_times), curve.sub(curve["tide"], axis=0))
        label_waters(top, forecast.waters.set_index("time").tz_convert(zone))
        for level in thresholds:
            top.axhline(level, color=RED, linewidth=0.8)
        top.margins(y=0.12)
        top.set(title=title, ylabel="Level (m)")
        bottom.set(ylabel="Less the tide (m)", xlabel=str(zone))
        drawing.legend(*top.get_legend_handles_labels(), loc="outside lower center", ncols=4)


def plot_backtest(forecasts: pd.DataFrame, skill: pd.DataFrame, title: str, path: Path) -> None:
    """Draw the errors and the band's coverage by lead, and the fortnight round the largest surge."""
    with figure(path, (11, 7.5)) as drawing:
        panels = drawing.subplot_mosaic([["rmse", "mae", "band"], ["surge"] * 3])
        drawing.suptitle(title, x=0.01, ha="left")
        for measure in ("rmse", "mae"):
            for method, colour in _COLOURS.items():
                rows = skill[skill["method"] == method]
                errors_mm = MILLIMETRES_PER_METRE * rows[measure]
                panels[measure].plot(rows["lead_h"], errors_mm, "o-", color=colour, markersize=3, label=method)
            panels[measure].set(title=f"{measure.upper()} (mm)", xlabel="Lead (hours)", ylim=(0, None))
        panels["rmse"].legend()

        ours = skill[skill["method"] == METHODS["level"]]
        panels["band"].plot(ours["lead_h"], 100 * ours["in_band"], "o-", color=BLUE, markersize=3)
        panels["band"].axhline(90, color=GREY, linewidth=0.8)
        panels["band"].set(title="Inside the 90% band (%)", xlabel="Lead (hours)")
        panels["band"].set_ylim(min(75, 100 * np.nan_to_num(ours["in_band"].min(), nan=1) - 2), 101)
        _draw_largest_surge(panels["surge"], forecasts)


def _draw_forecast(axes: Axes, past: pd.Series, curve: pd.DataFrame) -> None:
    axes.plot(past.index, past, color="black", label="measured")
    axes.plot(curve.index, curve["level"], color=BLUE, label="forecast")
    axes.fill_between(curve.index, curve["lower"], curve["upper"], color=BLUE, alpha=0.2, linewidth=0, label="90% band")
    axes.axvline(curve.index[0], color=GREY, linewidth=0.8)


def _draw_largest_surge(axes: Axes, forecasts: pd.DataFrame) -> None:
    lead_h = min(forecasts["lead_h"].unique(), key=lambda lead: abs(lead - _SURGE_LEAD_H))
    at_lead = forecasts[forecasts["lead_h"] == lead_h]
    at_lead = at_lead.set_index(at_lead["issued"] + pd.Timedelta(hours=lead_h))
    surge = at_lead[["observed", "level", "lower", "upper"]].sub(at_lead["tide"], axis=0).asfreq("h")
    peak = surge.index[surge["observed"].abs().fillna(0).to_numpy().argmax()]
    surge = surge[peak - _AROUND_SURGE : peak + _AROUND_SURGE]
    axes.fill_between(surge.index, surge["lower"], surge["upper"], color=BLUE, alpha=0.2, linewidth=0)
    axes.plot(surge.index, surge["observed"], color="black", label="measured")
    axes.plot(surge.index, surge["level"], color=BLUE, label=f"forecast {lead_h} h before, with its band")
    axes.set(title="The largest surge", ylabel="Level less the tide (m)", xlabel="UTC")
    axes.legend()
