from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from marigraph.cli._options import Source, json_option, output_option, plot_option, reads_levels
from marigraph.cli._show import print_json, print_table
from marigraph_core.commands import INPUT_FILE
from marigraph_core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from marigraph.trends import LandMotion


@click.command(epilog="Example: marigraph trend 265.rlrdata --land-motion TPW2.tenv3 --year 2040 --plot trend.png")
@reads_levels(required=False)
@click.option("--station", help="A station in the host's store, in place of files.")
@click.option("-c", "--config", type=INPUT_FILE, help="That host's configuration.")
@click.option(
    "--year", type=click.IntRange(1800, 2200), help="Extrapolate to this year.  [default: 2040 for data of the 2020s]"
)
@click.option("--flood-level", type=float, metavar="METRES", help="Count days above this.  [default: the 1-year level]")
@click.option("--land-motion", "gnss", type=INPUT_FILE, help="A GNSS series or table, as `land-motion` takes.")
@click.option("--site", help="Which row of that table.")
@click.option("--steps", type=INPUT_FILE, help="Known steps in that series.")
@click.option("--land-rate", type=(float, float), metavar="RATE SIGMA", help="Uplift and its standard error, in mm/yr.")
@output_option("Write the means that were fitted: .csv or .nc.")
@json_option
@plot_option
def command(source: Source, year: int | None, flood_level: float | None, as_json: bool, **options: Any) -> None:
    """Find the rate of sea-level rise, and what it does to floods."""
    if "filtered" in (source.options["column"] or "").lower():
        raise InputError("level_filtered lacks real water, so it has no true trend or floods: leave out --column.")
    land = _land(options["gnss"], options["site"], options["steps"], options["land_rate"])
    levels, means = _levels(source, options["station"], options["config"])
    from marigraph.trends import fit_trend
    from marigraph.trends.summary import summarise

    trend = fit_trend(means)
    summary, returns = summarise(levels, trend, land, year, flood_level)
    if options["output"]:
        from marigraph.formats import write

        write(trend.means.round(4), options["output"])
    if options["plot"]:
        from marigraph.trends.plots import plot_trend

        name = options["station"] or levels.attrs.get("station", "")
        plot_trend(options["plot"], trend, summary["extrapolation"]["year"], land, returns, name)
    print_json(summary) if as_json else _print(summary)


def _levels(source: Source, station: str | None, config: Path | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """What extremes are taken from, and what the trend is."""
    if source and not (station or config):
        levels = source.read()
        return levels, levels
    if source or not (station and config):
        raise InputError("Give either files, or --station NAME with -c host.toml.")
    from marigraph.service.settings import Settings
    from marigraph.store.reader import Store

    store = Store(Settings.load(config).data_dir)
    return store.hourly(station), store.monthly(station)


def _land(
    gnss: Path | None, site: str | None, steps: Path | None, rate: tuple[float, float] | None
) -> LandMotion | None:
    from marigraph.trends import LandMotion, land_motion
    from marigraph.trends.midas import Velocity

    if (gnss and rate) or (not gnss and (site or steps)):
        raise InputError("Give either --land-rate, or --land-motion FILE with its --site or --steps.")
    return land_motion(gnss, site=site, steps=steps) if gnss else LandMotion("given", Velocity(*rate)) if rate else None


def _print(summary: dict[str, Any]) -> None:
    from marigraph.trends.red_noise import Z95

    rows = [(name.capitalize(), *summary[name].values(), "mm/yr") for name in ("relative", "absolute") if summary[name]]
    if land := summary["land"]:
        rows.insert(1, (f"Land ({land['site']})", land["rate"], Z95 * land["sigma"], "mm/yr"))
    if summary["acceleration"]:
        rows.append(("Acceleration", *summary["acceleration"].values(), "mm/yr²"))
    now, then = summary["now"], summary["extrapolation"]
    rows.append((f"Mean level in {now['year']}", now["level"], now["ci95"], "m"))
    rows.append((f"Extrapolated to {then['year']}", then["level"], then["ci95"], "m"))
    title = f"{summary['first']:%Y-%m} to {summary['last']:%Y-%m}, {summary['means']} means"
    print_table(["", "value", "± 95%", ""], rows, title=title)
    if any(value == value for value in summary["seasonal_cycle"]):
        click.echo()
        cycle = [f"{1000 * value:.0f}" if value == value else "" for value in summary["seasonal_cycle"]]
        print_table("Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(), [cycle], title="Seasonal cycle, mm")
    if "return_levels" in now:
        click.echo()
        level, days = "{level:.2f} ({lower:.2f} to {upper:.2f})", "{days:.1f} ({lower:.1f} to {upper:.1f})"
        floods = [
            (f"{a['period']}-year level, m", level.format(**a), level.format(**b))
            for a, b in zip(now["return_levels"], then["return_levels"], strict=True)
        ]
        label = f"Days a year over {summary['flood_level']:.2f} m"
        floods.append((label, days.format(**now["flood_days"]), days.format(**then["flood_days"])))
        print_table(["", str(now["year"]), f"{then['year']}, extrapolated"], floods, title="Floods")
    for note in summary["notes"]:
        click.echo(note, err=True)
