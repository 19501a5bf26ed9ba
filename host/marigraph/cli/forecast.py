"""`marigraph forecast`: the next 72 hours, from files."""

from __future__ import annotations

from datetime import tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from marigraph.cli._forecasting import constants_option, model_option, neighbour_option, read_neighbours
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
from marigraph.cli._show import print_json, print_notes, print_table, progress
from marigraph_core.commands import INPUT_FILE, MOMENT, STATE_INPUT_FILE, STATE_OUTPUT_FILE, Moment
from marigraph_core.errors import InputError, MarigraphError

if TYPE_CHECKING:
    import pandas as pd

    from marigraph.forecast import Forecast
    from marigraph.forecast.result import Side

STATION_FACTS = ("station", "latitude", "longitude", "datum")


@click.command(epilog="Example: marigraph forecast 2025.csv 2026.csv --latitude 44.15 --above 0.8 --plot forecast.png")
@reads_levels
@latitude_option
@click.option("--issued", type=MOMENT, help="Forecast from this UTC time, or now.  [default: the files' end]")
@click.option("--above", type=float, multiple=True, metavar="METRES", help="Give the chance of rising above this.")
@click.option("--below", type=float, multiple=True, metavar="METRES", help="Give the chance of falling below this.")
@neighbour_option
@click.option("--weather-forecast", type=INPUT_FILE, help="The coming pressure, wind_speed and wind_direction.")
@click.option("--open-meteo", is_flag=True, help="Fetch that from Open-Meteo, which is told the station's position.")
@click.option("--open-meteo-url", metavar="URL", help="Fetch it from this Open-Meteo server instead.")
@click.option("--longitude", type=click.FloatRange(-180, 360), help="For Open-Meteo, if the files do not say.")
@local_option
@constants_option
@model_option
@click.option("--save", type=STATE_OUTPUT_FILE, help="Keep the fitted model in this .npz file.")
@click.option("--load", "saved", type=STATE_INPUT_FILE, help="Start from a saved model, and update it if that is due.")
@output_option("Write the 72 hours to a .csv or .nc file.")
@click.option("--every", type=click.Choice(["1h", "10min"]), default="1h", show_default=True, help="The rows of -o.")
@json_option
@plot_option
def command(
    source: Source,
    latitude: float | None,
    issued: Moment | None,
    above: tuple[float, ...],
    below: tuple[float, ...],
    neighbour_files: tuple[Path, ...],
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
    every: str,
    as_json: bool,
    plot: Path | None,
) -> None:
    """Forecast the next 72 hours, with a 90% band and the high and low waters."""
    import pandas as pd

    from marigraph.forecast import forecaster, hourly_history, load
    from marigraph.forecast.plots import plot_forecast
    from marigraph.formats import write
    from marigraph.tides import load_tide

    if weather_forecast and (open_meteo or open_meteo_url):
        raise InputError("--weather-forecast and --open-meteo both give the weather: choose one.")
    if saved and (constants or name != "default"):
        raise InputError("A saved model keeps its own kind and constants: leave out --load, or those options.")
    levels = source.read()
    time = pd.Timestamp(issued.start()) if issued else levels.index[-1]
    if time < levels.index[0]:
        raise InputError(f"The files start at {levels.index[0]:%Y-%m-%d %H:%M}: give a later --issued.")
    history = hourly_history(levels, until=time)
    neighbours = read_neighbours(source, neighbour_files)
    model = load(saved) if saved else forecaster(name, station_latitude(latitude, levels))
    weather = None
    if weather_forecast:
        weather = _read_weather_forecast(source, weather_forecast)
    elif open_meteo or open_meteo_url:
        longitude = levels.attrs.get("longitude") if longitude is None else longitude
        weather = _fetch_weather_forecast(model.latitude, longitude, open_meteo_url)

    with progress("Fitting"):
        if saved:
            model.update_if_due(history, neighbours=neighbours)
        else:
            model.fit(history, load_tide(constants) if constants else None, neighbours=neighbours)
    forecast = model.predict(history, time, weather, neighbours=neighbours)
    if weather_forecast and not forecast.weather_hours:
        raise InputError(
            f"{weather_forecast} has no weather for the hours after {time:%Y-%m-%d %H:%M}: give a newer one."
        )
    chances = [_chance(forecast, "above", level, time) for level in above]
    chances += [_chance(forecast, "below", level, time) for level in below]

    station = levels.attrs.get("station") or "Forecast"
    title = f"{station}, from {forecast.issued.astimezone(zone):%Y-%m-%d %H:%M} {zone}"
    if save:
        model.save(save)
    if output:
        table = (forecast.table if every == "1h" else forecast.curve).round(4)
        table.attrs = {key: levels.attrs[key] for key in STATION_FACTS if key in levels.attrs}
        write(table, output)
    if plot:
        plot_forecast(forecast, history, title, [*above, *below], plot, zone)
    if as_json:
        print_json(forecast.to_dict() | {"chances": chances})
    else:
        _print(forecast, title, zone)
        _print_chances(chances, zone)
    if weather is not None and not forecast.weather_hours:
        print_notes(["The weather forecast does not cover these hours, so it was not used."])
    print_notes([*forecast.notes, *model.neighbour_notes(neighbours, forecast.neighbours)])


def _read_weather_forecast(source: Source, path: Path) -> pd.DataFrame:
    from marigraph.formats import read_weather

    options = source.options
    return read_weather(
        path,
        timezone=options["weather_timezone"] or options["timezone"],
        units=options["weather_units"],
        date_order=options["date_order"],
        missing=options["missing"],
    )


def _fetch_weather_forecast(latitude: float, longitude: float | None, url: str | None) -> pd.DataFrame | None:
    from marigraph.forecast.weather_service import URL, open_meteo

    if longitude is None:
        raise InputError("The files do not state the station's longitude: give --longitude, in degrees east.")
    try:
        return open_meteo(latitude, longitude, url or URL)
    except InputError:
        raise
    except MarigraphError as error:  # A forecast without the weather is better than none.
        click.echo(f"{error} This forecast does without it.", err=True)
        return None


def _chance(forecast: Forecast, side: Side, level: float, since: pd.Timestamp) -> dict[str, Any]:
    chance = round(forecast.chance(level, side, since), 3)
    return {side: level, "chance": chance, "time": forecast.first_crossing(level, side, since)}


def _print(forecast: Forecast, title: str, zone: tzinfo) -> None:
    rows = list(forecast.waters.itertuples(index=False))
    header = [f"Time ({zone})", "Water", "Level (m)", "Lower", "Upper"]
    if not rows:  # This sea has no tide to speak of, so every sixth hour is shown.
        rows = list(forecast.table.iloc[5::6, :3].itertuples())
        header.remove("Water")
    print_table(header, [(f"{time.astimezone(zone):%a %Y-%m-%d %H:%M}", *rest) for time, *rest in rows], title=title)
    click.echo(
        f"\nLower to upper is a 90% band. Model: {forecast.method}, on {forecast.history_days:.1f} days of levels."
    )


def _print_chances(chances: list[dict[str, Any]], zone: tzinfo) -> None:
    for each in chances:
        side = "above" if "above" in each else "below"
        line = f"Chance of a level {side} {each[side]:g} m within 72 hours: {_percentage(each['chance'])}"
        if each["time"] is not None:
            line += f", first forecast at {each['time'].astimezone(zone):%a %Y-%m-%d %H:%M}"
        click.echo(line)


def _percentage(chance: float) -> str:
    if chance < 0.01:
        return "under 1%"
    return "over 99%" if chance > 0.99 else f"{chance:.0%}"
