from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from marigraph.cli._forecasting import constants_option, model_option
from marigraph.cli._options import (
    Source,
    json_option,
    latitude_option,
    output_option,
    plot_option,
    reads_levels,
    station_latitude,
)
from marigraph.cli._show import print_json, print_table, progress
from marigraph_core.commands import MOMENT, Moment
from marigraph_core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

PERFECT = "The weather that really came stands in for its forecast, so no live forecast will do as well."


@click.command(epilog="Example: marigraph backtest 20*.csv --latitude -34.47 --train-end 2011-12-31 --plot skill.png")
@reads_levels
@latitude_option
@click.option(
    "--train-end", type=MOMENT, metavar="DATE", help="The last day of the first fit.  [default: 70% of the way through]"
)
@click.option("--leads", default="1,6,24,72", show_default=True, metavar="HOURS", help="From 1 to 72.")
@click.option("--perfect-weather", is_flag=True, help="Let the weather that really came stand in for its forecast.")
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
    constants: Path | None,
    name: str,
    output: Path | None,
    as_json: bool,
    plot: Path | None,
) -> None:
    """Score the forecasts that would have been issued, hour by hour, from what was known then."""
    import pandas as pd

    from marigraph.forecast import backtest, forecaster, hourly_history, skill
    from marigraph.forecast.history import issue_times
    from marigraph.formats import write
    from marigraph.tides import load_tide

    if output and output.suffix.lower() == ".nc":
        raise InputError(f"Cannot write {output}: a backtest has several rows for each time, so name a .csv file.")
    hours = _leads(leads)
    levels = source.read()
    history = hourly_history(levels)
    issued, delay = issue_times(levels, history)
    end = issued[len(issued) * 7 // 10]
    if train_end:  # a day ends a second before the next begins
        end = pd.Timestamp(train_end.end()) - pd.Timedelta(seconds=int(train_end.after > train_end.first))
    model, head_start = (
        forecaster(name, station_latitude(latitude, levels)),
        load_tide(constants) if constants else None,
    )
    made_by = Counter[str]()  # a young gauge's forecasts come from a simpler method than the one named
    with progress("Forecasting") as advance:

        def count(steps: int, total: int) -> None:
            made_by[model.method] += steps
            advance(steps, total)

        forecasts = backtest(
            model,
            history,
            end,
            hours,
            constants=head_start,
            perfect_weather=perfect_weather,
            issued=issued,
            delay=delay,
            advance=count,
        )
    measures = skill(forecasts)

    title = f"{levels.attrs.get('station') or 'Backtest'}: {name} model, after {end:%Y-%m-%d}"
    title += ", with a perfect weather forecast" if perfect_weather else ""
    if output:
        write(
            forecasts[["issued", "lead_h", "level", "lower", "upper"]].round(
                dict.fromkeys(["level", "lower", "upper"], 4)
            ),
            output,
        )
    if plot:
        from marigraph.forecast.plots import plot_backtest

        plot_backtest(forecasts, measures, title, plot)
    if as_json:
        about = {"model": name, "made_by": dict(made_by), "train_end": end, "perfect_weather": perfect_weather}
        print_json(about | {"scores": measures.to_dict("records")})
    else:
        _print(measures, title)
        click.echo(f"Forecasts made by: {'; '.join(f'{method} ({hours:,})' for method, hours in made_by.items())}.")
    if perfect_weather:
        click.echo(PERFECT, err=True)


def _leads(text: str) -> list[int]:
    try:
        return [int(lead) for lead in text.replace(",", " ").split()]
    except ValueError:
        raise InputError(f"--leads cannot be {text[:40]!r}: give whole hours, such as 1,6,24,72.") from None


def _print(measures: pd.DataFrame, title: str) -> None:
    from marigraph.metrics import SHOWN

    columns = SHOWN | {"in_band": ("In band (%)", 100, ".1f")}
    rows = [
        [row["lead_h"], row["method"], row["n"]]
        + [f"{row[key] * factor:{form}}" if row[key] == row[key] else "" for key, (_, factor, form) in columns.items()]
        for row in measures.to_dict("records")
    ]
    print_table(["Lead (h)", "Method", "Hours", *(heading for heading, _, _ in columns.values())], rows, title=title)
    click.echo("\nPersistence is the tide plus the last residual. d: Willmott; NS: Nash-Sutcliffe; LM: Legates-McCabe.")
