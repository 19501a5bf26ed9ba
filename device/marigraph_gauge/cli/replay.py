from pathlib import Path

import click

from marigraph_core.commands import INPUT_FILE, OUTPUT_FILE


@click.command(epilog="Example: marigraph-gauge replay --sensor-height 5.0 readings.csv -o records.csv")
@click.argument("file", type=INPUT_FILE)
@click.option("--sensor-height", type=float, required=True, metavar="METRES", help="The sensor's height above datum.")
@click.option("--bed-level", type=float, metavar="METRES", help="The level at which the harbour dries.")
@click.option("--timezone", default="UTC", metavar="ZONE", help="Of times that state none, as in Europe/Rome.")
@click.option("--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="How to read a date such as 01/02/2026.")
@click.option("-o", "--output", type=OUTPUT_FILE, required=True, help="The CSV file of records to write.")
def command(
    file: Path, sensor_height: float, bed_level: float | None, timezone: str, date_order: str | None, output: Path
) -> None:
    """Turn a file of sonar readings into 5 s records, as the gauge would.

    FILE is a CSV with the columns time and range_mm, in time order.
    """
    from marigraph_gauge.replay import ReadingsFile, replay

    readings = ReadingsFile(file, timezone, date_order)
    counts = replay(readings, output, sensor_height, bed_level)
    click.echo(
        f"Wrote {counts.records:,} records to {output}: {counts.with_level:,} with a level,"
        f" {counts.with_alert:,} with the alert raised.",
        err=True,
    )
    if readings.out_of_order:
        click.echo(f"Left out {readings.out_of_order:,} readings whose times were out of order.", err=True)
