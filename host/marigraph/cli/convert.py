"""`marigraph convert`: any level files in, one standard file out."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from marigraph.cli._options import Source, json_option, latitude_option, output_option, plot_option, reads_levels
from marigraph.cli._show import print_json, print_table, progress
from marigraph_core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

MOST_POINTS = 4000  # across a plot


@click.command(epilog="Example: marigraph convert 2020.csv 2021.csv --mean daily -o daily.nc")
@reads_levels
@output_option()
@click.option("--mean", type=click.Choice(["hourly", "daily", "monthly"]), help="Write means instead of every row.")
@click.option("--station", metavar="NAME", help="The station's name, to keep in the output.")
@click.option("--datum", metavar="NAME", help="What the levels are measured from, if the files do not say.")
@latitude_option
@click.option("--longitude", type=click.FloatRange(-180, 360), help="Of the station, in degrees east.")
@json_option
@plot_option
def command(
    source: Source, output: Path | None, mean: str | None, as_json: bool, plot: Path | None, **given: Any
) -> None:
    """Tell what level files hold, and write them as one CSV or NetCDF file."""
    from marigraph import formats, means

    table = source.read()
    stated = table.attrs.get("datum")
    if stated and given["datum"] not in (None, stated):
        raise InputError(f"The files state the datum {stated!r}, and naming another moves no level: leave out --datum.")
    table.attrs |= {name: value for name, value in given.items() if value is not None}
    summary = _summary(table)
    if mean:
        averaged = {"hourly": means.hourly_means, "daily": means.daily_means, "monthly": means.monthly_means}
        table = averaged[mean](table).round(4)
        table.attrs["comment"] = f"{mean.title()} means, each stamped with the middle of its span."
        summary["means"] = {"kind": mean, "rows": len(table), "missing": int(table["level"].isna().sum())}
        summary["means"]["dry"] = int((table["reason"] == "dry").sum()) if "reason" in table else 0
    if output:
        with progress("Writing"):
            formats.write(table, output, facts=formats.PLACE)
        summary["output"] = str(output)
    if plot:
        _draw(table, plot)
    if as_json:
        print_json(summary)
    else:
        print_table(["", ""], _lines(summary))


def _summary(table: pd.DataFrame) -> dict[str, Any]:
    import numpy as np

    levels, steps = table["level"], np.diff(table.index.to_numpy("M8[ns]")[:100_000]) / np.timedelta64(1, "s")
    stated = ("format", "station", "datum", "bench_mark", "latitude", "longitude", "unsorted", "repeated", "undated")
    return {name: table.attrs.get(name) for name in stated} | {
        "rows": len(table),
        "missing": int(levels.isna().sum()),
        "start": table.index[0],
        "end": table.index[-1],
        "interval_s": float(np.median(steps)) if len(steps) else None,
        "level": {"min": levels.min(), "mean": round(levels.mean(), 4), "max": levels.max()},
        "columns": list(table.columns),
        "unused": table.attrs.get("unused", []),
    }


def _lines(summary: dict[str, Any]) -> list[tuple[str, str]]:
    placed = summary["latitude"] is not None and summary["longitude"] is not None
    means = summary.get("means")
    lines = {
        "Format": summary["format"],
        "Station": summary["station"],
        "Position": placed and _position(summary["latitude"], summary["longitude"]),
        "Datum": summary["datum"] or "not stated",
        "Bench mark": summary["bench_mark"],
        "Times": "{start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M} UTC".format(**summary) + _every(summary["interval_s"]),
        "Rows": "{rows:,}, of which {missing:,} have no level".format(**summary),
        "Levels": summary["missing"] < summary["rows"]
        and "{min:.3f} to {max:.3f} m, mean {mean:.3f} m".format(**summary["level"]),
        "Columns": ", ".join(summary["columns"]),
        "Not used": ", ".join(summary["unused"]),
        "Means": means
        and "{rows:,} {kind}, of which {missing:,} have too few levels".format(**means)
        + (" and {dry:,} are marked dry".format(**means) if means["dry"] else ""),
        "Written": summary.get("output"),
    }
    return [(label, text) for label, text in lines.items() if text]


def _position(north: float, east: float) -> str:
    return f"{abs(north):g}° {'N' if north >= 0 else 'S'}, {abs(east):g}° {'E' if east >= 0 else 'W'}"


def _every(seconds: float | None) -> str:
    if seconds is None:
        return ""
    sizes = {"days": 86_400, "h": 3600, "min": 60}
    unit = next((unit for unit, size in sizes.items() if seconds >= size), "s")
    return f", every {seconds / sizes.get(unit, 1):.3g} {unit}".replace("every 1 days", "every day")


def _draw(table: pd.DataFrame, path: Path) -> None:
    import numpy as np

    from marigraph.plotting import figure

    times, levels = table.index.to_numpy("M8[ns]"), table["level"].to_numpy()
    with figure(path, (10, 4)) as drawing:
        axes = drawing.subplots()
        if len(table) > 2 * MOST_POINTS:
            # The lowest and highest of each stretch draw the same picture, spikes and all.
            starts = np.linspace(0, len(table), MOST_POINTS, endpoint=False).astype(int)
            extremes = [extreme.reduceat(levels, starts) for extreme in (np.fmin, np.fmax)]
            times, levels = np.repeat(times[starts], 2), np.column_stack(extremes).ravel()
        steps = np.diff(times)
        gaps = np.flatnonzero(steps > 10 * np.quantile(steps, 0.9) if len(steps) else []) + 1
        axes.plot(np.insert(times, gaps, times[gaps]), np.insert(levels, gaps, np.nan))
        datum = table.attrs.get("datum")
        axes.set(title=table.attrs.get("station", "Sea level"), xlabel="Time (UTC)")
        axes.set_ylabel(f"Level (m above {datum})" if datum else "Level (m)")
