from __future__ import annotations

from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING

import click

from marigraph.cli._options import READER_OPTIONS, json_option, local_option, output_option, plot_option
from marigraph.cli._show import print_json, print_table
from marigraph.cli.tides import print_datums
from marigraph_core.commands import INPUT_FILE, MOMENT, Moment
from marigraph_core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from marigraph.tides import Tide

MOST_YEARS = 200
MOST_PRINTED, MOST_WRITTEN = 600_000, 50_000_000  # rows
ROWS_AT_ONCE = 500_000


@click.command(epilog="Example: marigraph predict tide.json --start 2027-06-01 --days 30 --local Europe/Bucharest")
@click.argument("file", type=INPUT_FILE)
@click.option("--start", type=MOMENT, help="Such as 2027-06-01T12:00, in the --local zone.  [default: today]")
@click.option("--end", type=MOMENT, help="A date is included whole.")
@click.option("--days", type=click.IntRange(1, 365 * MOST_YEARS), help="In place of --end.  [default: 7]")
@click.option("--every", metavar="STEP", help="Give levels at this step, such as 6min or 1h, not high and low waters.")
@local_option
@click.option("--datum", metavar="NAME", help="Count levels from this datum, such as MLLW, LAT or MSL.")
@click.option("--datums", "list_datums", is_flag=True, help="List the datums instead.")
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
    tide = tide.above(datum) if datum else tide
    about = {"station": tide.station, "datum": tide.datum}
    if every:
        tables = _levels(
            tide, first, last, _step(every, last - first, MOST_WRITTEN if output and not as_json else MOST_PRINTED)
        )
    if plot:
        plot_prediction(tide, first, last, zone, plot)

    if list_datums:
        datums = tide.datums()
        if output:
            write(pd.DataFrame({"name": [*datums], "level": [*datums.values()]}).round(4), output)
        if as_json:
            print_json(about | {"datums": datums, "modelled_datums": tide.modelled(datums)})
        elif not output:
            print_datums(tide, datums)
        return

    if not every:
        tables = iter([tide.high_and_low_waters(first, last).round(3)])
    if as_json or not output:
        tables = iter([table := pd.concat(tables)])
    if output:
        count = write((_for_file(part, about, None if zone == UTC else zone) for part in tables), output)
        click.echo(f"Wrote {count:,} rows to {output}.", err=True)
    if as_json:
        rows = table.tz_convert(zone).reset_index().to_dict("records")
        print_json(about | {"levels" if every else "high_and_low_waters": rows})
    elif not output:
        _print(table, tide, zone)


def _period(
    start: Moment | None, end: Moment | None, days: int | None, zone: tzinfo
) -> tuple[pd.Timestamp, pd.Timestamp]:
    import pandas as pd

    if end and days:
        raise InputError("--end and --days both say when to stop: give one of them.")
    begins = start.first if start else datetime.combine(datetime.now(zone), time())
    period = Moment(begins, end.after if end else begins + timedelta(days or 7))
    first, last = period.start(zone), period.end(zone)
    if last <= first or last.year - first.year > MOST_YEARS or last.year > 2250:
        raise InputError(
            f"The end must follow --start (today, by default) by at most {MOST_YEARS} years, and be before 2251."
        )
    return pd.Timestamp(first), pd.Timestamp(last)


def _step(text: str, span: pd.Timedelta, most_rows: int) -> pd.Timedelta:
    import pandas as pd

    try:
        step = pd.Timedelta(text)
    except (ValueError, OverflowError):
        step = pd.Timedelta(0)
    if not step >= pd.Timedelta(seconds=1):
        raise InputError(f"--every cannot be {text!r}: give a step of a second or more, such as 6min or 1h.")
    if span / step > most_rows:
        cure = "a longer step, fewer days, or -o FILE" if most_rows == MOST_PRINTED else "a longer step or fewer days"
        raise InputError(f"That would be more than {most_rows:,} rows: give {cure}.")
    return step


def _levels(tide: Tide, first: pd.Timestamp, last: pd.Timestamp, step: pd.Timedelta) -> Iterator[pd.DataFrame]:
    import pandas as pd

    count = -((first - last) // step)
    for done in range(0, count, ROWS_AT_ONCE):
        times = pd.date_range(first + done * step, periods=min(ROWS_AT_ONCE, count - done), freq=step, name="time")
        table = tide.predict(times).round(4).to_frame("level")
        yield table if tide.bed is None else table.assign(dry=table["level"] < tide.bed)


def _for_file(table: pd.DataFrame, about: dict[str, str | None], zone: tzinfo | None) -> pd.DataFrame:
    """A file's `time` is always UTC, so a chosen zone gets a column of its own."""
    if zone:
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
