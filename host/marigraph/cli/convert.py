"""`marigraph convert`: any level files in, one standard file out."""

from pathlib import Path
from typing import Any

import click

from marigraph.cli._options import Source, json_option, latitude_option, output_option, plot_option, reads_levels
from marigraph.cli._show import print_json, print_table, progress
from marigraph.text import duration_text
from marigraph_core.errors import InputError

MEAN_DECIMALS = 4
MOST_UNUSED_NAMED = 6


@click.command(epilog="Example: marigraph convert 2020.csv 2021.csv --mean daily -o daily.nc")
@reads_levels
@output_option()
@click.option("--mean", type=click.Choice(["hourly", "daily", "monthly"]), help="Write means instead of every row.")
@click.option("--station", metavar="NAME", help="The station to take from a file of several, or else a name for it.")
@click.option("--datum", metavar="NAME", help="What the levels are measured from, if the files do not say.")
@latitude_option
@click.option("--longitude", type=click.FloatRange(-180, 360), help="Of the station, in degrees east.")
@json_option
@plot_option
def command(
    source: Source, output: Path | None, mean: str | None, as_json: bool, plot: Path | None, **metadata: Any
) -> None:
    """Tell what level files hold, and write them as one CSV or NetCDF file."""
    from marigraph import formats, means
    from marigraph.formats.summary import summarise
    from marigraph.plotting import plot_levels

    if output:
        formats.check_table_suffix(output)
    table = source.read(station=metadata["station"])
    _add_metadata(table.attrs, metadata)
    summary = summarise(table)
    if mean:
        average = {"hourly": means.hourly_means, "daily": means.daily_means, "monthly": means.monthly_means}[mean]
        table = average(table).round(MEAN_DECIMALS)
        table.attrs["comment"] = f"{mean.title()} means, each stamped with the middle of its span."
        summary["means"] = {
            "kind": mean,
            "rows": len(table),
            "missing": int(table["level"].isna().sum()),
            "dry": int((table["reason"] == "dry").sum()) if "reason" in table else 0,
        }
    if output:
        with progress("Writing"):
            formats.write(table, output, facts=formats.PLACE)
        summary["output"] = str(output)
    if plot:
        plot_levels(table, plot)
    if as_json:
        print_json(summary)
    else:
        print_table(["", ""], _summary_lines(summary))


def _add_metadata(stated: dict[Any, Any], given: dict[str, Any]) -> None:
    if stated.get("datum") and given["datum"] not in (None, stated["datum"]):
        raise InputError(
            f"The files state the datum {stated['datum']!r}, and naming another moves no level: leave out --datum."
        )
    if stated.get("station") and given["station"] and given["station"].casefold() != stated["station"].casefold():
        click.echo(f"These are the levels of {stated['station']!r}: named them {given['station']!r}.", err=True)
    stated |= {name: value for name, value in given.items() if value is not None}


def _summary_lines(summary: dict[str, Any]) -> list[tuple[str, str]]:
    lines = {
        "Format": summary["format"],
        "Station": summary["station"],
        "Position": _position_text(summary["latitude"], summary["longitude"]),
        "Datum": summary["datum"] or "not stated",
        "Bench mark": summary["bench_mark"],
        "Times": "{start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M} UTC".format(**summary),
        "Rows": "{rows:,}, of which {missing:,} have no level".format(**summary),
    }
    if summary["interval_s"] is not None:
        lines["Times"] += f", every {duration_text(summary['interval_s'])}"
    if summary["missing"] < summary["rows"]:
        lines["Levels"] = "{min:.3f} to {max:.3f} m, mean {mean:.3f} m".format(**summary["level"])
    lines["Columns"] = ", ".join(summary["columns"])
    lines["Not used"] = ", ".join(summary["unused"][:MOST_UNUSED_NAMED])
    if len(summary["unused"]) > MOST_UNUSED_NAMED:
        lines["Not used"] += f" and {len(summary['unused']) - MOST_UNUSED_NAMED} more"
    if means := summary.get("means"):
        lines["Means"] = "{rows:,} {kind}, of which {missing:,} have too few levels".format(**means)
        if means["dry"]:
            lines["Means"] += " and {dry:,} are marked dry".format(**means)
    lines["Written"] = summary.get("output")
    return [(label, text) for label, text in lines.items() if text]


def _position_text(north: float | None, east: float | None) -> str:
    if north is None or east is None:
        return ""
    return f"{abs(north):g}° {'N' if north >= 0 else 'S'}, {abs(east):g}° {'E' if east >= 0 else 'W'}"
