"""`marigraph review`: delayed-mode quality control of a whole record."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from marigraph.cli._options import Source, json_option, latitude_option, output_option, reads_levels
from marigraph.cli._show import print_json, print_notes, print_table, progress
from marigraph_core.commands import INPUT_FILE_OR_FOLDER, OUTPUT_FILE
from marigraph_core.errors import InputError

if TYPE_CHECKING:
    from marigraph.review import Review


@click.command(epilog="Example: marigraph review dover/ --neighbour whitby/ --report review.html -o corrections.csv")
@reads_levels
@latitude_option
@click.option(
    "--neighbour",
    "neighbours",
    type=INPUT_FILE_OR_FOLDER,
    multiple=True,
    help="A nearby station's file, or its folder of files. May be repeated.",
)
@click.option(
    "--second-sensor", type=INPUT_FILE_OR_FOLDER, help="The file or folder of another sensor at this station."
)
@output_option("Write the list of corrections to this .csv file.")
@click.option("--report", type=OUTPUT_FILE, help="Write the findings and their evidence to this .html file.")
@json_option
def command(
    source: Source,
    latitude: float | None,
    neighbours: tuple[Path, ...],
    second_sensor: Path | None,
    output: Path | None,
    report: Path | None,
    as_json: bool,
) -> None:
    """Find clock errors, datum shifts, drift and long faults."""
    _check_outputs(output, report)
    from marigraph.review import review_record

    levels = source.read()
    levels.attrs["files"] = [path.name for path in source.files]
    others = source.read_stations(neighbours)
    second = source.read_other(second_sensor) if second_sensor else None
    with progress("Reviewing"):
        review = review_record(levels, latitude, neighbours=others, second_sensor=second)
        if report:
            review.write_report(report)
        if output:
            review.write_corrections(output)
    print_notes(review.notes)
    if as_json:
        print_json(review.to_dict())
    else:
        _print_findings(review)
        if review.findings and not report:
            click.echo("To see the evidence, add --report FILE.html.", err=True)
        if review.findings and not output:
            click.echo("To write a list of corrections, add -o FILE.csv.", err=True)


def _check_outputs(output: Path | None, report: Path | None) -> None:
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is a web page: end the name of {report} in .html.")
    if output and output.suffix.lower() not in (".csv", ".txt", ""):
        raise InputError(f"-o writes the list of corrections: end {output} in .csv, or use --report for the page.")
    # Reviewing again is usual, and must not undo a person's work on the list.
    if output and output.is_file() and output.stat().st_size:
        raise InputError(f"{output} exists, and may have been edited: delete it, or give -o another name.")


def _print_findings(review: Review) -> None:
    if not review.findings:
        click.echo("No clock error, datum shift, drift or long fault was found.")
        return
    rows = [
        (
            finding.kind,
            f"{finding.since:%Y-%m-%d %H:%M}",
            "the end" if finding.ongoing else f"{finding.until:%Y-%m-%d %H:%M}",
            finding.summary,
            "yes" if finding.confident else "no",
        )
        for finding in review.findings
    ]
    print_table(["Kind", "Since (UTC)", "Until", "Finding", "Confident"], rows)
