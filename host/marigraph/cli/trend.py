from __future__ import annotations

import calendar
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from marigraph.cli._options import Source, json_option, output_option, plot_option, reads_levels
from marigraph.cli._show import print_json, print_notes, print_table
from marigraph_core.commands import INPUT_FILE, MOMENT, OUTPUT_FILE
from marigraph_core.errors import InputError
from marigraph_core.units import MILLIMETRES_PER_METRE

if TYPE_CHECKING:
    import pandas as pd

    from marigraph.trends import Extremes, LandMotion, Trend
    from marigraph.trends.summary import TrendSummary

PEAKS_PRINTED = 5


@click.command(epilog="Example: marigraph trend 265.rlrdata --land-motion TPW2.tenv3 --year 2040 --plot trend.png")
@reads_levels(required=False)
@click.option("--station", help="A station in the host's store, in place of files.")
@click.option("-c", "--config", type=INPUT_FILE, help="That host's configuration.")
@click.option("--datum-step", "datum_steps", type=MOMENT, multiple=True, help="Fit a step then. May be repeated.")
@click.option(
    "--controlled-datum/--uncontrolled-datum",
    default=None,
    help="Steps that are found are fitted only on an uncontrolled datum.  [default: only RLR is controlled]",
)
@click.option(
    "--year", type=click.IntRange(1800, 2200), help="Extrapolate to this year.  [default: 2040 for data of the 2020s]"
)
@click.option("--threshold", type=float, metavar="METRES", help="Fit the storms above this.  [default: 3 a year]")
@click.option("--annual-maxima", is_flag=True, help="Fit each year's highest water instead.")
@click.option("--flood-level", type=float, metavar="METRES", help="Count days above this.  [default: the 1-year level]")
@click.option("--peaks", "peaks_file", type=OUTPUT_FILE, help="Write the peaks behind the return levels as .csv.")
@click.option("--land-motion", "gnss", type=INPUT_FILE, help="A GNSS series or table, as `land-motion` takes.")
@click.option("--site", help="Which row of that table.")
@click.option("--steps", type=INPUT_FILE, help="Known steps in that series.")
@click.option("--land-rate", type=(float, float), metavar="RATE SIGMA", help="Uplift and its standard error, in mm/yr.")
@output_option("Write the means that were fitted: .csv or .nc.")
@json_option
@plot_option
def command(source: Source, as_json: bool, **options: Any) -> None:
    """Find the rate of sea-level rise, and what it does to floods."""
    from marigraph.trends.summary import summarise
    from marigraph.trends.trend import fit_trend, refuse_filtered_levels

    refuse_filtered_levels(source.options["column"])
    land = _read_land(options["gnss"], options["site"], options["steps"], options["land_rate"])
    levels, means = _read_levels(source, options["station"], options["config"])
    datum_steps = [moment.start() for moment in options["datum_steps"]]
    trend = fit_trend(means, datum_steps=datum_steps, controlled_datum=options["controlled_datum"])
    flood_options = {name: options[name] for name in ("year", "flood_level", "threshold", "annual_maxima")}
    summary = summarise(levels, trend, land=land, **flood_options)

    _write_tables(summary, options["output"], options["peaks_file"])
    if options["plot"]:
        from marigraph.trends.plots import plot_trend

        plot_trend(options["plot"], summary, options["station"] or levels.attrs.get("station", ""))
    if as_json:
        print_json(summary.as_dict())
        return
    _print_rates(summary)
    _print_seasons(trend)
    if summary.extremes and summary.flood_level is not None:
        _print_floods(summary.extremes, summary.years, summary.flood_level)
        _print_peaks(summary.extremes, trend.last_year)
    print_notes(summary.notes)


def _read_levels(source: Source, station: str | None, config: Path | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the levels for the floods, and the levels or means for the trend."""
    if source and not (station or config):
        levels = source.read()
        return levels, levels
    if source or not (station and config):
        raise InputError("Give either files, or --station NAME with -c host.toml.")
    from marigraph.service.settings import Settings
    from marigraph.store.reader import Store

    store = Store(Settings.load(config).data_dir)
    return _in_period(store.hourly(station), source), _in_period(store.monthly(station), source)


def _in_period(table: pd.DataFrame, source: Source) -> pd.DataFrame:
    if source.since:
        table = table[table.index >= source.since]
    if source.until:
        table = table[table.index < source.until]
    return table


def _read_land(
    gnss: Path | None, site: str | None, steps: Path | None, rate: tuple[float, float] | None
) -> LandMotion | None:
    from marigraph.trends import LandMotion, land_motion
    from marigraph.trends.midas import Velocity

    if (gnss and rate) or (not gnss and (site or steps)):
        raise InputError("Give either --land-rate, or --land-motion FILE with its --site or --steps.")
    if gnss:
        return land_motion(gnss, site=site, steps=steps)
    return LandMotion("given", Velocity(*rate)) if rate else None


def _write_tables(summary: TrendSummary, means_file: Path | None, peaks_file: Path | None) -> None:
    from marigraph.formats import write

    if peaks_file:
        if not summary.extremes:
            raise InputError(f"{summary.notes[-1]} Leave out --peaks.")
        write(summary.extremes.peaks.round(4), peaks_file)
    if means_file:
        write(summary.trend.means.round(4), means_file)


def _print_rates(summary: TrendSummary) -> None:
    from marigraph.trends.regression import Z95

    trend = summary.trend
    rows = [("Relative", *trend.relative, "mm/yr")]
    if len(trend.steps):
        rows.append(("Relative, with no step", *trend.relative_without_steps, "mm/yr"))
    rows.append(("Relative, by NOAA's AR(1)", *trend.relative_ar1, "mm/yr"))
    if summary.land and summary.absolute:
        rows.append((f"Land ({summary.land.site})", summary.land.up.rate, Z95 * summary.land.up.sigma, "mm/yr"))
        rows.append(("Absolute", *summary.absolute, "mm/yr"))
    if trend.acceleration:
        rows.append(("Acceleration", *trend.acceleration, "mm/yr²"))
    for label, year in zip(("Mean level in", "Extrapolated to"), summary.years, strict=True):
        mean = trend.project(year)
        rows.append((f"{label} {year}", mean.level, mean.ci95, "m"))
    title = f"{trend.means.index[0]:%Y-%m} to {trend.means.index[-1]:%Y-%m}, {len(trend.means)} means"
    print_table(["", "value", "± 95%", ""], rows, title=title)


def _print_seasons(trend: Trend) -> None:
    if trend.seasonal_cycle.notna().any():
        cells = ["" if math.isnan(metres) else round(MILLIMETRES_PER_METRE * metres) for metres in trend.seasonal_cycle]
        click.echo()
        print_table(calendar.month_abbr[1:], [cells], title="Seasonal cycle, mm")


def _print_floods(extremes: Extremes, years: tuple[int, int], flood_level: float) -> None:
    tables = [extremes.return_levels(year) for year in years]
    rows = [
        [f"{period}-year level, m", *("{:.2f} ({:.2f} to {:.2f})".format(*table.loc[period]) for table in tables)]
        for period in tables[0].index
    ]
    days = ("{:.1f} ({:.1f} to {:.1f})".format(*extremes.flood_days(year, flood_level)) for year in years)
    rows.append([f"Days a year over {flood_level:.2f} m", *days])
    title = f"Return levels with 95% intervals ({extremes.distribution} distribution)"
    click.echo()
    print_table(["", str(years[0]), f"{years[1]}, extrapolated"], rows, title=title)


def _print_peaks(extremes: Extremes, year: int) -> None:
    highest = extremes.peaks.nlargest(PEAKS_PRINTED, "level_now")
    rows = [(f"{time:%Y-%m-%d %H:%M}", level, level_now) for time, level, level_now in highest.itertuples()]
    kind = "annual maxima" if extremes.threshold is None else f"peaks over {extremes.threshold:.2f} m"
    title = f"The highest of {len(extremes.peaks)} {kind} (--peaks writes them all)"
    click.echo()
    print_table(["Time (UTC)", "Level, m", f"At {year}'s mean level"], rows, title=title)
