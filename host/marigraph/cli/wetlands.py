"""`marigraph wetlands`: map wetlands in satellite scenes, and measure their change."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from marigraph.cli._options import READER_OPTIONS, Source, jobs_option, json_option, scheduler_option
from marigraph.cli._show import json_text, print_json, print_notes, print_table, progress
from marigraph_core.commands import INPUT_FILE, with_option_names
from marigraph_core.errors import InputError
from marigraph_core.files import whole_file

if TYPE_CHECKING:
    from marigraph.wetlands.composite import Mosaic
    from marigraph.wetlands.sea import SeaLevelSummary
    from marigraph.wetlands.training import Training
    from marigraph.wetlands.wording import TitledTable

Options = dict[str, Any]
SEA_LEVEL_OPTIONS = ("since", "until", "unit", "timezone", "date_order", "column")
EXAMPLE = "Example: marigraph wetlands scenes/ -t polygons.gpkg --training-period all --sea-level 1861.rlrdata -o maps"


def _parse_fraction(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    numerator, _slash, denominator = text.partition("/")
    try:
        return float(numerator) / float(denominator or 1)
    except (ValueError, ZeroDivisionError):
        raise click.BadParameter("give a number, such as 0.0001 or 1/65535.") from None


def _parse_class_names(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    names = {}
    for pair in pairs:
        old, _sign, new = pair.partition("=")
        if not old.strip() or not new.strip():
            raise click.BadParameter("write it as 1=mangrove.")
        names[old] = new
    return names


@click.command(epilog=EXAMPLE)
@click.argument("scenes", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("-t", "--training", type=INPUT_FILE, help="Labelled polygons, points, a map of classes, or a CSV table.")
@click.option("--training-period", metavar="PERIOD", help="When the labels were true, or `all` if they always were.")
@click.option("--period", "periods", multiple=True, metavar="PERIOD", help="2009 or 2008-2010.  [default: each year]")
@click.option("--area", type=INPUT_FILE, help="Polygons to keep within.")
@click.option("--wetland", multiple=True, metavar="CLASS", help="[default: mangrove, wetland, marsh and swamp]")
@click.option("--reference", type=INPUT_FILE, help="A map to compare with, such as Global Mangrove Watch.")
@click.option("--reference-class", "reference_classes", multiple=True, metavar="CLASS", help="Its wetland.")
@click.option("--sea-level", multiple=True, type=INPUT_FILE, help="A level file, to set beside the wetland.")
@click.option("--station", help="Or a station in the host's store.")
@click.option("-c", "--config", type=INPUT_FILE, help="That host's configuration.")
@click.option("-o", "--output", type=click.Path(file_okay=False, path_type=Path), help="A folder for maps and report.")
@json_option
@click.option("--class-column", metavar="NAME", help="Of the labels, if it is not named class.")
@click.option(
    "--class-name", "class_names", multiple=True, callback=_parse_class_names, metavar="OLD=NEW", help="Name or merge."
)
@click.option("--block-column", metavar="NAME", help="Labels that share its value are held out together.")
@click.option("--block-size", type=click.FloatRange(0), metavar="METRES", help="Of held-out tiles; 0 for polygons.")
@click.option(
    "--samples", type=click.IntRange(20, 10**5), default=5000, show_default=True, help="Most pixels to learn."
)
@click.option("--trees", type=click.IntRange(1, 2000), default=200, show_default=True, help="In the forest.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="For the random draws.")
@click.option("--bands", metavar="NAMES", help="Of plain GeoTIFFs, in order: blue,green,red,nir,swir1,swir2,-,fmask.")
@click.option("--sensor", type=click.Choice(["tm", "oli", "msi"]), help="Landsat 4-7, Landsat 8-9 or Sentinel-2.")
@click.option("--scale", callback=_parse_fraction, metavar="NUMBER", help="Reflectance = value × scale + offset.")
@click.option("--offset", type=float, default=0.0, help="Goes with --scale.")
@scheduler_option
@jobs_option
def command(scenes: tuple[Path, ...], as_json: bool, **options: Any) -> None:
    """Map wetlands in Landsat scenes, and measure their change.

    With scenes alone, list them, and write each period's composite to draw labels on.
    With a table of labelled pixels alone, test the forest on it.
    """
    _check(scenes, options)
    mosaic = None
    if scenes:
        from marigraph.wetlands import Mosaic, find_scenes

        bands = options["bands"] and options["bands"].split(",")
        found = find_scenes(scenes, bands=bands, **_pick(options, "sensor scale offset"))
        mosaic = Mosaic(found, options["periods"], options["area"])
    if not options["training"]:
        assert mosaic
        return _list_scenes(mosaic, options, as_json)
    from marigraph.wetlands import read_training

    reading = _pick(options, "class_column class_names block_column samples seed sensor scale offset")
    training = read_training(options["training"], mosaic.grid if mosaic else None, **reading)
    return _map(mosaic, training, options, as_json) if mosaic else _assess(training, options, as_json)


command.params += [click.Option([f"--{name.replace('_', '-')}"], **READER_OPTIONS[name]) for name in SEA_LEVEL_OPTIONS]


def _check(scenes: tuple[Path, ...], options: Options) -> None:
    if not scenes and not options["training"]:
        raise InputError("Give a folder of scenes, --training FILE, or both.")
    if not scenes and any(_pick(options, "output area periods").values()):
        raise InputError("-o, --area and --period need scenes: give their folder too.")
    if any(_pick(options, "reference sea_level station").values()) and not (scenes and options["training"]):
        raise InputError("--reference and the sea level go beside a map: give both scenes and --training.")
    if bool(options["station"]) != bool(options["config"]) or (options["station"] and options["sea_level"]):
        raise InputError("Give either --sea-level FILE, or --station NAME with -c host.toml.")
    if (options["since"] or options["until"]) and not (options["sea_level"] or options["station"]):
        raise InputError("--since and --until limit the sea level: give --sea-level too, or --period for the scenes.")
    if not math.isfinite(options["block_size"] or 0):
        raise InputError("--block-size takes a number of metres.")


def _list_scenes(mosaic: Mosaic, options: Options, as_json: bool) -> None:
    from marigraph.wetlands import wording
    from marigraph.wetlands.scene import Scene
    from marigraph.wetlands.workers import parallel_mapper

    table = wording.scenes(mosaic)
    files = []
    with progress("Reading") as advance, parallel_mapper(options["scheduler"], options["jobs"], advance) as mapper:
        table.frame.insert(5, "usable", list(mapper(Scene.usable, mosaic.scenes)))
    if options["output"]:
        from marigraph.wetlands import write_composites

        with progress("Compositing") as advance:
            files = write_composites(mosaic, **_pick(options, "output scheduler jobs"), progress=advance)
    if as_json:
        return print_json({"scenes": table.frame.to_dict("records"), "files": files})
    _print_tables([table._replace(formats={"usable": ","})])
    return print_notes([f"Wrote {path}." for path in files])


def _assess(training: Training, options: Options, as_json: bool) -> None:
    from marigraph.wetlands import assess, wording
    from marigraph.wetlands.workers import parallel_mapper

    with progress("Testing") as advance, parallel_mapper(options["scheduler"], options["jobs"], advance) as mapper:
        found = assess(training, **_pick(options, "wetland block_size trees seed"), mapper=mapper)
    notes = [with_option_names(note) for note in (*training.notes, *found.notes)]
    if as_json:
        print_json({"accuracy": {"table": found.to_dict()}, "notes": notes})
    else:
        _print_tables([wording.accuracy({"table": found}), wording.confusion("table", found)])
    print_notes(notes)


def _map(mosaic: Mosaic, training: Training, options: Options, as_json: bool) -> None:
    from marigraph.wetlands import map_wetlands, wording

    sea = _read_sea_level(mosaic, options)
    folder = options["output"]
    names = "output training_period wetland reference reference_classes block_size trees seed scheduler jobs"
    with progress("Mapping") as advance:
        found = map_wetlands(mosaic, training, **_pick(options, names), progress=advance)
    notes = [with_option_names(note) for note in found.all_notes(sea)]
    summary = found.to_dict(sea) | {"notes": notes}
    if folder:
        from marigraph.wetlands import write_report

        write_report(found, folder / "report.html", sea)
        with whole_file(folder / "summary.json") as scratch:
            scratch.write_text(json_text(summary), encoding="utf-8")
    if as_json:
        print_json(summary)
    else:
        tables = [wording.accuracy(found.accuracy), wording.class_areas(found), wording.change(found)]
        _print_tables([*tables, wording.agreement(found)])
        click.echo("\n" + with_option_names("\n".join(wording.findings(found, sea))))
    print_notes([*notes, f"Open {folder / 'report.html'}." if folder else "Give -o FOLDER for the maps and a report."])


def _read_sea_level(mosaic: Mosaic, options: Options) -> SeaLevelSummary | None:
    if options["station"]:
        from marigraph.service.settings import Settings
        from marigraph.store.reader import Store

        levels = Store(Settings.load(options["config"]).data_dir).monthly(options["station"])
        if options["since"]:
            levels = levels[levels.index >= options["since"]]
        if options["until"]:
            levels = levels[levels.index < options["until"]]
        levels.attrs["station"] = options["station"]
        sources = ["the host's store"]
    elif options["sea_level"]:
        levels = Source(options["sea_level"], {name: options[name] for name in SEA_LEVEL_OPTIONS}).read()
        sources = [path.name for path in options["sea_level"]]
    else:
        return None
    from marigraph.wetlands.sea import SeaLevelSummary

    return SeaLevelSummary.of(levels, mosaic.periods, sources)


def _pick(options: Options, names: str) -> Options:
    return {name: options[name] for name in names.split()}


def _print_tables(tables: list[TitledTable]) -> None:
    filled = [table for table in tables if len(table.frame)]
    for position, table in enumerate(filled):
        if position:
            click.echo()
        print_table([str(name).strip() for name in table.frame], table.text_rows(), title=table.title)
