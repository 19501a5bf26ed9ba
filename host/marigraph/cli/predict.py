"""`marigraph predict`: tide tables, levels and datums from harmonic constants."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, time, timedelta, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING

import click

from marigraph.cli._datums import epoch_option, print_datums
from marigraph.cli._options import READER_OPTIONS, json_option, local_option, output_option, plot_option
from marigraph.cli._show import print_json, print_notes, print_table
from marigraph_core.commands import INPUT_FILE, MOMENT, Moment
from marigraph_core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from marigraph.tides import Tide

DEFAULT_DAYS = 7
MOST_DAYS = 73_000
MOST_PRINTED_ROWS = 600_000
MOST_WRITTEN_ROWS = 50_000_000


@click.command(epilog="Example: marigraph predict tide.json --start 2027-06-01 --days 30 --local Europe/Bucharest")
@click.argument("file", type=INPUT_FILE)
@click.option("--start", type=MOMENT, help="Such as 2027-06-01T12:00, in the --local zone.  [default: today]")
@click.option("--end", type=MOMENT, help="A date is included whole.")
@click.option("--days", type=click.IntRange(1, MOST_DAYS), help="In place of --end.  [default: 7]")
@click.option("--every", metavar="STEP", help="Give levels at this step, such as 6min or 1h, not high and low waters.")
@local_option
@click.option("--datum", metavar="NAME", help="Count levels from this datum, such as MLLW, LAT or MSL.")
@click.option("--datums", "list_datums", is_flag=True, help="List the datums instead.")
@epoch_option
@click.option("--unit", type=READER_OPTIONS["unit"]["type"], help="Of a table's amplitudes, if it does not say.")
@click.option("--timezone", metavar="ZONE", help="Of a table's phases, if it does not say.")
@output_option("Write the table to a .csv file, or levels to a .nc file.")
@json_option
@plot_option
def command(
    file: Path,
    start: Moment | None,
    end: Moment | None,
    days: int | None,
    every: str | None,
    zone: tzinfo,
    datum: str | None,
    list_datums: bool,
    epoch: str | None,
    unit: str | None,
    timezone: str | None,
    output: Path | None,
    as_json: bool,
    plot: Path | None,
) -> None:
    """Predict the tide from a saved fit, or from NOAA's or TICON's constants."""
    import pandas as pd

    from marigraph.formats import write
    from marigraph.tides import load_tide
    from marigraph.tides.plots import plot_prediction

    first, last = _period(start, end, days, zone)
    tide = load_tide(file, unit=unit, timezone=timezone)
    if datum:
        tide = tide.above(datum, epoch)
    about = {"station": tide.station, "datum": tide.datum}
    is_printed = as_json or not output
    levels = _levels(tide, first, last, every, is_printed) if every else None
    if plot:
        plot_prediction(tide, first, last, zone, plot)
    if list_datums:
        _show_datums(tide, epoch, about, output, as_json)
        return

    tables: Iterable[pd.DataFrame] = levels or [tide.high_and_low_waters(first, last).round(3)]
    if is_printed:
        table = pd.concat(tables)
        tables = [table]
    if output:
        count = write((_for_file(part, about, zone) for part in tables), output)
        click.echo(f"Wrote {count:,} rows to {output}.", err=True)
    if as_json:
        rows = table.tz_convert(zone).reset_index().to_dict("records")
        print_json(about | {"levels" if every else "high_and_low_waters": rows})
    elif not output:
        _print(table, tide, zone)
    print_notes(tide.notes)


def _period(
    start: Moment | None, end: Moment | None, days: int | None, zone: tzinfo
) -> tuple[pd.Timestamp, pd.Timestamp]:
    import pandas as pd

    from marigraph.tides.prediction_tables import check_period

    if end and days:
        raise InputError("--end and --days both say when to stop: give one of them.")
    begins = start.first if start else datetime.combine(datetime.now(zone), time())
    period = Moment(begins, end.after if end else begins + timedelta(days or DEFAULT_DAYS))
    check_period(period.start(zone), period.end(zone))
    return pd.Timestamp(period.start(zone)), pd.Timestamp(period.end(zone))


def _levels(
    tide: Tide, first: pd.Timestamp, last: pd.Timestamp, every: str, is_printed: bool
) -> Iterator[pd.DataFrame]:
    from marigraph.tides.prediction_tables import parse_step, predicted_levels

    step = parse_step(every)
    most_rows = MOST_PRINTED_ROWS if is_printed else MOST_WRITTEN_ROWS
    if (last - first) / step > most_rows:
        cure = "a longer step, fewer days, or -o FILE" if is_printed else "a longer step or fewer days"
        raise InputError(f"That would be more than {most_rows:,} rows: give {cure}.")
    return predicted_levels(tide, first, last, step)


def _show_datums(
    tide: Tide, epoch: str | None, about: dict[str, str | None], output: Path | None, as_json: bool
) -> None:
    import pandas as pd

    from marigraph.formats import write

    datums = tide.datums(epoch)
    if output:
        write(pd.DataFrame({"name": [*datums], "level": [*datums.values()]}).round(4), output)
    if as_json:
        print_json(about | {"datums": datums, "modelled_datums": tide.modelled(datums)})
    elif not output:
        print_datums(tide, datums, epoch)


def _for_file(table: pd.DataFrame, about: dict[str, str | None], zone: tzinfo) -> pd.DataFrame:
    """A file's `time` is always UTC, so a chosen zone gets a column of its own."""
    if zone != UTC:
        table = table.assign(local=_clock_times(table, zone, "s"))
    table.attrs = {name: text for name, text in about.items() if text}
    return table


def _clock_times(table: pd.DataFrame, zone: tzinfo, unit: str) -> list[str]:
    import numpy as np

    clock = table.tz_convert(zone).tz_localize(None).index.to_numpy(f"datetime64[{unit}]")
    return [text.replace("T", " ") for text in np.datetime_as_string(clock).tolist()]


def _print(table: pd.DataFrame, tide: Tide, zone: tzinfo) -> None:
    import pandas as pd

    times = pd.DatetimeIndex(table.index)
    columns = {f"Time ({zone})": _clock_times(table, zone, "s" if times.second.to_numpy().any() else "m")}
    if "kind" in table:
        columns = {
            "Day": times.tz_convert(zone).day_name().str[:3].tolist(),
            **columns,
            "Water": table["kind"].tolist(),
        }
    columns["Level (m)"] = table["level"].tolist()
    if "dry" in table:
        columns[""] = ["dry" if dry else "" for dry in table["dry"]]
    title = f"{tide.station or 'Predicted tide'}, above {tide.zero}"
    print_table(list(columns), zip(*columns.values(), strict=True), title=title)
    if table.empty:
        click.echo("The tide never turns by 3 cm in these days: give --every 1h to see its levels.", err=True)
