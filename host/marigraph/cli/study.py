"""`marigraph study`: run a paper's method on a station, and report whether it helps."""

import datetime
from pathlib import Path

import click

from marigraph.cli._options import (
    Source,
    jobs_option,
    json_option,
    latitude_option,
    output_option,
    reads_levels,
    scheduler_option,
)
from marigraph.cli._recipes import print_scores, recipe_changes, recipe_options
from marigraph_core.commands import INPUT_FILE, OUTPUT_FILE
from marigraph_core.errors import InputError


@click.command(epilog="Example: marigraph study mvmd-cnn-bilstm honiara/*.csv --latitude -9.43 -o honiara.html")
@click.argument("name", metavar="RECIPE")
@reads_levels(required=False)
@output_option("The HTML report.  [default: study.html]")
@latitude_option
@recipe_options
@click.option("--as-published", is_flag=True, help="Decompose the whole series first. Not achievable live.")
@click.option("--quick", is_flag=True, help="A first look, on few rows and with short training.")
@click.option("--grid-search", is_flag=True, help="Try each network at every point of the recipe's grid.")
@click.option("--stations", type=INPUT_FILE, help="A TOML list of stations to study, in place of FILE...")
@click.option("--forecasts", type=OUTPUT_FILE, help="Write every test forecast to this CSV file.")
@click.option("--work", type=click.Path(file_okay=False, path_type=Path), help="Keep finished pieces here, for reuse.")
@click.option("--print-recipe", is_flag=True, help="Print the recipe, to copy and change, and stop.")
@jobs_option
@scheduler_option
@json_option
def command(
    name: str,
    source: Source,
    output: Path | None,
    latitude: float | None,
    settings: tuple[str, ...],
    land_motion: float | None,
    train_end: datetime.datetime | None,
    validation_end: datetime.datetime | None,
    as_published: bool,
    quick: bool,
    grid_search: bool,
    stations: Path | None,
    forecasts: Path | None,
    work: Path | None,
    print_recipe: bool,
    jobs: int | None,
    scheduler: str | None,
    as_json: bool,
) -> None:
    """Test a paper's forecasting method on a station.

    RECIPE is svmd-cnn-bilstm (monthly), svmd-boruta-bilstm, mvmd-cnn-bilstm (hourly), or a .toml file of your own.
    Each forecast uses only its own past. After an interruption, give the same command to resume.
    """
    from marigraph.study.recipe import load_recipe, recipe_path

    changes = recipe_changes(settings, land_motion, train_end, validation_end)
    recipe = load_recipe(name).changed(changes)
    if print_recipe:
        as_run = recipe.quick() if quick else recipe
        click.echo(as_run.as_toml() if changes or quick else recipe_path(name).read_text("utf-8-sig"), nl=False)
        return
    if bool(source) == bool(stations):
        raise InputError("Give either one station's files, or --stations with a list of stations.")
    output = output or Path("study.html")
    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is a web page, and {output} is not: end its name in .html.")
    if forecasts and forecasts.suffix.lower() != ".csv":
        raise InputError(f"The forecasts are written as CSV, and {forecasts} is not: end its name in .csv.")

    from marigraph.cli._show import print_json, print_notes, progress
    from marigraph.formats import notes, write
    from marigraph.study.checkpoints import discard
    from marigraph.study.report import finding
    from marigraph.study.run import run_study
    from marigraph.study.station import Station, read_stations

    if stations:
        studied = read_stations(stations, latitude, source.options, output=forecasts)
        for each in studied:
            print_notes(f"{each.name}: {note}" for note in notes(each.table))
    else:
        table = source.read()
        first = source.files[0].resolve()
        fallback = first.stem if len(source.files) == 1 else first.parent.name
        studied = [
            Station(
                table.attrs.get("station") or fallback,
                table,
                latitude,
                files=(*source.files, *source.options["weather"]),
            )
        ]
    folder = work or output.with_name(f"{output.name}.work")
    with progress(recipe.title) as advance:
        study = run_study(
            recipe,
            studied,
            as_published=as_published,
            quick=quick,
            grid_search=grid_search,
            work=folder,
            jobs=jobs,
            scheduler=scheduler,
            advance=advance,
        )
        study.write_report(output)
    if forecasts:
        write(study.forecasts().round(5).reset_index(), forecasts)
    if not work:
        discard(folder)

    if as_json:
        scores = study.scores().reset_index().to_dict("records")
        print_json({"recipe": recipe.title, "achievable_live": not as_published, "quick": quick, "scores": scores})
    else:
        for station in study.stations:
            print_scores(station.scores(), station.name)
            click.echo(f"\n{finding(station)}\n")
    resumed = f" It reused {study.reused} finished pieces." if study.reused else ""
    click.echo(f"The report is in {output}.{resumed}", err=True)
