"""Pictures of a forecast and of a backtest."""

from datetime import tzinfo
from pathlib import Path

import numpy as np
import pandas as pd

from marigraph.forecast.backtesting import METHODS
from marigraph.forecast.record import HORIZON
from marigraph.forecast.result import Forecast
from marigraph.plotting import BLUE, GREY, ORANGE, RED, figure

COLOURS = dict(zip(METHODS.values(), (BLUE, ORANGE, GREY), strict=True))


def plot_forecast(
    forecast: Forecast, past: pd.DataFrame, title: str, marks: list[float], path: Path, zone: tzinfo
) -> None:
    """`past` has the `level` and `tide` of the last days; `marks` are levels to draw across."""
    table, waters = forecast.table, forecast.waters
    with figure(path, (11, 6.5)) as drawing:
        top, bottom = drawing.subplots(2, sharex=True, height_ratios=(2, 1))
        bottom.xaxis.axis_date(zone)
        tide = pd.concat([past["tide"], table["tide"]])
        top.plot(tide.index, tide, color=GREY, linestyle="--", linewidth=0.8, label="tide")
        for axes, before, after in ((top, 0, 0), (bottom, past["tide"], table["tide"])):
            axes.plot(past.index, past["level"] - before, color="black", label="measured")
            axes.plot(table.index, table["level"] - after, color=BLUE, label="forecast")
            band = table["lower"] - after, table["upper"] - after
            axes.fill_between(table.index, *band, color=BLUE, alpha=0.2, linewidth=0, label="90% band")
            axes.axvline(forecast.issued, color=GREY, linewidth=0.8)
        for time, kind, level in zip(waters["time"].dt.tz_convert(zone), waters["kind"], waters["level"], strict=True):
            lift = 9 if kind == "high" else -15
            top.annotate(f"{time:%H:%M}", (time, level), (0, lift), textcoords="offset points", ha="center", size=8)
        for level in marks:
            top.axhline(level, color=RED, linewidth=0.8)
        top.margins(y=0.12)
        top.set(title=title, ylabel="Level (m)")
        bottom.set(ylabel="Less the tide (m)", xlabel=str(zone))
        drawing.legend(*top.get_legend_handles_labels(), loc="outside lower center", ncols=4)


def plot_backtest(forecasts: pd.DataFrame, skill: pd.DataFrame, title: str, path: Path) -> None:
    """Errors and the band's hold by lead, and the fortnight round the largest surge."""
    with figure(path, (11, 7.5)) as drawing:
        panels = drawing.subplot_mosaic([["rmse", "mae", "band"], ["surge"] * 3])
        drawing.suptitle(title, x=0.01, ha="left")
        for method, colour in COLOURS.items():
            rows = skill[skill["method"] == method]
            for name in ("rmse", "mae"):
                panels[name].plot(rows["lead_h"], 1000 * rows[name], "o-", color=colour, markersize=3, label=method)
        ours = skill[skill["method"] == "forecast"]
        panels["band"].plot(ours["lead_h"], 100 * ours["in_band"], "o-", color=BLUE, markersize=3)
        panels["band"].axhline(90, color=GREY, linewidth=0.8)
        panels["band"].set(title="Inside the 90% band (%)", xlabel="Lead (hours)")
        panels["band"].set_ylim(min(75, 100 * np.nan_to_num(ours["in_band"].min(), nan=1) - 2), 101)
        for name in ("rmse", "mae"):
            panels[name].set(title=f"{name.upper()} (mm)", xlabel="Lead (hours)", ylim=(0, None))
        panels["rmse"].legend()

        lead = min(skill["lead_h"], key=lambda lead: abs(lead - HORIZON / 3))
        part = forecasts[forecasts["lead_h"] == lead]
        part = part.set_index(part["issued"] + pd.Timedelta(hours=lead))
        surge = part[["observed", "level", "lower", "upper"]].sub(part["tide"], axis=0).asfreq("h")
        peak, week = surge.index[surge["observed"].abs().fillna(0).to_numpy().argmax()], pd.Timedelta(days=7)
        surge, axes = surge[peak - week : peak + week], panels["surge"]
        axes.fill_between(surge.index, surge["lower"], surge["upper"], color=BLUE, alpha=0.2, linewidth=0)
        axes.plot(surge.index, surge["observed"], color="black", label="measured")
        axes.plot(surge.index, surge["level"], color=BLUE, label=f"forecast {lead} h before, with its band")
        axes.set(title="The largest surge", ylabel="Level less the tide (m)", xlabel="UTC")
        axes.legend()
