from __future__ import annotations

from datetime import tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from marigraph.cli._forecasting import constants_option, model_option
from marigraph.cli._options import (
    Source,
    json_option,
    latitude_option,
    local_option,
    output_option,
    plot_option,
    reads_levels,
    station_latitude,
)
from marigraph.cli._show import print_json, print_table, progress
from marigraph_core.commands import INPUT_FILE, MOMENT, OUTPUT_FILE, Moment
from marigraph_core.errors import InputError, MarigraphError

if TYPE_CHECKING:
    import pandas as pd

    from marigraph.forecast import Forecast


@click.command(epilog="Example: marigraph forecast 2025.csv 2026.csv --latitude 44.15 --above 0.8 --plot forecast.png")
@reads_levels
@latitude_option
@click.option("--issued", type=MOMENT, help="Forecast from this UTC time, or now.  [default: the files' end]")
@click.option("--above", type=float, multiple=True, metavar="METRES", help="Give the chance of rising above this.")
@click.option("--below", type=float, multiple=True, metavar="METRES", help="Give the chance of falling below this.")
@click.option("--weather-forecast", type=INPUT_FILE, help="The coming pressure, wind_speed and wind_direction.")
@click.option("--open-meteo", is_flag=True, help="Fetch that from Open-Meteo, which is told the station's position.")
@click.option("--open-meteo-url", metavar="URL", help="Fetch it from this Open-Meteo server instead.")
@click.option("--longitude", type=click.FloatRange(-180, 360), help="For Open-Meteo, if the files do not say.")
@local_option
@constants_option
@model_option
@click.option("--save", type=OUTPUT_FILE, help="Keep the fitted model in this .npz file.")
@click.option("--load", "saved", type=INPUT_FILE, help="Start from a saved model, and update it only if that is due.")
@output_option("Write the 72 hours to a .csv or .nc file.")
@json_option
@plot_option
def command(
    source: Source,
    latitude: float | None,
    issued: Moment | None,
    above: tuple[float, ...],
    below: tuple[float, ...],
    weather_forecast: Path | None,
    open_meteo: bool,
    open_meteo_url: str | None,
    longitude: float | None,
    zone: tzinfo,
    constants: Path | None,
    name: str,
    save: Path | None,
    saved: Path | None,
    output: Path | None,
    as_json: bool,
    plot: Path | None,
) -> None:
    """Forecast the next 72 hours, with a 90% band and the high and low waters."""
    import pandas as pd

    from marigraph.forecast import forecaster, hourly_history, load
    from marigraph.formats import read_weather, write
    from marigraph.tides import load_tide

    if weather_forecast and (open_meteo or open_meteo_url):
        raise InputError("--weather-forecast and --open-meteo both give the weather: choose one.")
    if saved and (constants or name != "default"):
        raise InputError("A saved model keeps its own kind and constants: leave out --load, or those options.")
    time = pd.Timestamp(issued.start()) if issued else None
    levels = source.read()
    time = time or levels.index[-1]
    if time < levels.index[0]:
        raise InputError(f"The files start at {levels.index[0]:%Y-%m-%d %H:%M}: give a later --issued.")
    history = hourly_history(levels[levels.index <= time])
    history = history[history.index <= time]
    model = load(saved) if saved else forecaster(name, station_latitude(latitude, levels))
    weather = None
    if weather_forecast:
        told = {key: source.options[key] for key in ("date_order", "missing")}
        zone = source.options["weather_timezone"] or source.options["timezone"]
        weather = read_weather(weather_forecast, timezone=zone, units=source.options["weather_units"], **told)
    elif open_meteo or open_meteo_url:
        weather = _fetched(
            model.latitude, levels.attrs.get("longitude") if longitude is None else longitude, open_meteo_url
        )

    with progress("Fitting"):
        if not saved:
            model.fit(history, load_tide(constants) if constants else None)
        elif not model.last_seen <= history.index[-1] < model.update_due:
            model.update(history)
    forecast = model.predict(history, time, weather)
    if weather_forecast and not forecast.weather_hours:
        raise InputError(
            f"{weather_forecast} has no weather for the hours after {time:%Y-%m-%d %H:%M}: give a newer one."
        )
    chances = [{"above": level, "chance": round(forecast.chance_above(level), 3)} for level in above]
    chances += [{"below": level, "chance": round(forecast.chance_below(level), 3)} for level in below]

    title = (
        f"{levels.attrs.get('station') or 'Forecast'}, from {forecast.issued.astimezone(zone):%Y-%m-%d %H:%M} {zone}"
    )
    if save:
        model.save(save)
    if output:
        table = forecast.table.round(4)
        table.attrs = {
            key: levels.attrs[key] for key in ("station", "latitude", "longitude", "datum") if key in levels.attrs
        }
        write(table, output)
    if plot:
        from marigraph.forecast.plots import plot_forecast

        past = history.reindex(pd.date_range(end=forecast.issued, periods=49, freq="h"))
        plot_forecast(
            forecast, past.assign(tide=model.tide(pd.DatetimeIndex(past.index))), title, [*above, *below], plot, zone
        )
    if as_json:
        print_json(forecast.to_dict() | {"chances": chances})
    else:
        _print(forecast, title, chances, zone)
    if weather is not None and not forecast.weather_hours:
        click.echo("The weather forecast does not cover these hours, so it was not used.", err=True)
    for note in forecast.notes:
        click.echo(note, err=True)


def _fetched(latitude: float, longitude: float | None, url: str | None) -> pd.DataFrame | None:
    from marigraph.forecast.weather_service import URL, open_meteo

    if longitude is None:
        raise InputError("The files do not state the station's longitude: give --longitude, in degrees east.")
    try:
        return open_meteo(latitude, longitude, url or URL)
    except InputError:
        raise
    except MarigraphError as error:  # a forecast without the weather is better than none
        click.echo(f"{error} This forecast does without it.", err=True)
        return None


def _print(forecast: Forecast, title: str, chances: list[dict[str, Any]], zone: tzinfo) -> None:
    rows = list(forecast.waters.itertuples(index=False))
    header = [f"Time ({zone})", "Water", "Level (m)", "Lower", "Upper"]
    if not rows:  # a sea with no tide to speak of
        rows = list(forecast.table.iloc[5::6, :3].itertuples())
        header.remove("Water")
    print_table(header, [(f"{time.astimezone(zone):%a %Y-%m-%d %H:%M}", *rest) for time, *rest in rows], title=title)
    click.echo(
        f"\nLower to upper is a 90% band. Model: {forecast.method}, on {forecast.history_days:.1f} days of levels."
    )
    for each in chances:
        (side, level), (_, chance) = each.items()
        said = "under 1%" if chance < 0.01 else "over 99%" if chance > 0.99 else f"{chance:.0%}"
        click.echo(f"Chance of a level {side} {level:g} m within 72 hours: {said}")
