"""`marigraph backtest`: the forecasts that would have been issued, and their scores."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING

import click

from marigraph.cli._forecasting import constants_option, model_option, neighbour_option, read_neighbours
from marigraph.cli._options import (
    Source,
    json_option,
    latitude_option,
    output_option,
    plot_option,
    reads_levels,
    station_latitude,
)
from marigraph.cli._show import print_json, print_notes, print_table, progress
from marigraph.text import printable
from marigraph_core.commands import MOMENT, Moment
from marigraph_core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

BAND_COLUMNS = ("level", "lower", "upper")
PERFECT_WEATHER_NOTE = "The weather that really came stands in for its forecast, so no live forecast will do as well."


@click.command(epilog="Example: marigraph backtest 20*.csv --latitude -34.47 --train-end 2011-12-31 --plot skill.png")
@reads_levels
@latitude_option
@click.option(
    "--train-end", type=MOMENT, metavar="DATE", help="The last day of the first fit.  [default: 70% of the way through]"
)
@click.option("--leads", default="1,6,24,72", show_default=True, metavar="HOURS", help="From 1 to 72.")
@click.option("--perfect-weather", is_flag=True, help="Let the weather that really came stand in for its forecast.")
@neighbour_option
@constants_option
@model_option
@output_option("Write every forecast to a .csv file: issued, lead_h, level, lower, upper.")
@json_option
@plot_option
def command(
    source: Source,
    latitude: float | None,
    train_end: Moment | None,
    leads: str,
    perfect_weather: bool,
    neighbour_files: tuple[Path, ...],
    constants: Path | None,
    name: str,
    output: Path | None,
    as_json: bool,
    plot: Path | None,
) -> None:
    """Score the forecasts that would have been issued, hour by hour, from what was known then."""
    from marigraph.forecast import backtest, forecaster, hourly_history, skill
    from marigraph.forecast.plots import plot_backtest
    from marigraph.formats import write
    from marigraph.tides import load_tide

    if output and output.suffix.lower() == ".nc":
        raise InputError(f"Cannot write {output}: a backtest has several rows for each time, so name a .csv file.")
    leads_h = _parse_leads(leads)
    levels = source.read()
    neighbours = read_neighbours(source, neighbour_files)
    model = forecaster(name, station_latitude(latitude, levels))
    with progress("Forecasting") as advance:
        forecasts = backtest(
            model,
            hourly_history(levels),
            _last_second(train_end) if train_end else None,
            leads_h,
            constants=load_tide(constants) if constants else None,
            neighbours=neighbours,
            perfect_weather=perfect_weather,
            advance=advance,
        )
    about = forecasts.attrs
    forecasts.attrs = {}
    measures = skill(forecasts)

    title = f"{levels.attrs.get('station') or 'Backtest'}: {name} model, after {about['train_end']:%Y-%m-%d}"
    if perfect_weather:
        title += ", with a perfect weather forecast"
    if output:
        write(forecasts[["issued", "lead_h", *BAND_COLUMNS]].round(dict.fromkeys(BAND_COLUMNS, 4)), output)
    if plot:
        plot_backtest(forecasts, measures, title, plot)
    used = {neighbour: count for neighbour, count in about["neighbours"].items() if count}
    if as_json:
        print_json({"model": name, **about, "perfect_weather": perfect_weather, "scores": measures.to_dict("records")})
    else:
        _print(measures, title)
        click.echo(f"Forecasts made by: {_counts(about['made_by'])}.")
        if used:
            click.echo(f"Forecasts that used each neighbour: {_counts(used)}.")
    print_notes(model.neighbour_notes(neighbours, used))
    if perfect_weather:
        print_notes([PERFECT_WEATHER_NOTE])


def _last_second(moment: Moment) -> pd.Timestamp:
    """A day, a month or a year ends a second before the next begins."""
    import pandas as pd

    is_period = moment.after > moment.first
    return pd.Timestamp(moment.end()) - pd.Timedelta(seconds=int(is_period))


def _parse_leads(text: str) -> list[int]:
    try:
        return [int(lead) for lead in text.replace(",", " ").split()]
    except ValueError:
        raise InputError(f"--leads cannot be {text[:40]!r}: give whole hours, such as 1,6,24,72.") from None


def _counts(counts: dict[str, int]) -> str:
    return "; ".join(f"{printable(name)} ({count:,})" for name, count in counts.items())


def _print(measures: pd.DataFrame, title: str) -> None:
    from marigraph.metrics import SHOWN

    columns = SHOWN | {"in_band": ("In band (%)", 100, ".1f")}
    rows = []
    for row in measures.to_dict("records"):
        cells = [
            "" if math.isnan(row[key]) else f"{row[key] * factor:{form}}" for key, (_, factor, form) in columns.items()
        ]
        rows.append([row["lead_h"], row["method"], row["n"], *cells])
    print_table(["Lead (h)", "Method", "Hours", *(heading for heading, _, _ in columns.values())], rows, title=title)
    click.echo("\nPersistence is the tide plus the last residual. d: Willmott; NS: Nash-Sutcliffe; LM: Legates-McCabe.")
