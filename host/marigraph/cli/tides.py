"""`marigraph tides`: harmonic analysis of a record."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from marigraph.cli._datums import epoch_option, print_datums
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
from marigraph_core.commands import INPUT_FILE, OUTPUT_FILE

if TYPE_CHECKING:
    from marigraph.tides import Tide


@click.command(epilog="Example: marigraph tides 2023.csv 2024.csv --latitude 44.15 -o tide.json --plot tide.png")
@reads_levels
@latitude_option
@click.option("--constituents", metavar="M2,S2,...", help="Fit exactly these, in place of those the record supports.")
@click.option("--infer/--no-infer", default=True, help="Infer constituents that a short record cannot separate.")
@click.option("--infer-from", type=INPUT_FILE, help="Take their ratios from a nearby station's fit or constants.")
@click.option("--robust/--no-robust", default=True, help="Give outliers no weight.")
@click.option("--bed-level", type=float, metavar="METRES", help="Where the harbour dries, if that is not found.")
@click.option("--averaged-over", metavar="STEP", help="Correct for levels that are plain means, such as over 1h.")
@click.option("--controlled-datum", is_flag=True, help="Levelling has kept one datum, so take every step for the sea.")
@epoch_option
@output_option("Save the fit as JSON, for marigraph predict.")
@click.option("--surge", "surge_file", type=OUTPUT_FILE, help="Write level, tide and surge at each reading.")
@click.option("--skew-surge", "skew_file", type=OUTPUT_FILE, help="Write the skew surge of each high water.")
@json_option
@plot_option
def command(
    source: Source,
    latitude: float | None,
    constituents: str | None,
    infer: bool,
    infer_from: Path | None,
    robust: bool,
    bed_level: float | None,
    averaged_over: str | None,
    controlled_datum: bool,
    epoch: str | None,
    output: Path | None,
    surge_file: Path | None,
    skew_file: Path | None,
    as_json: bool,
    plot: Path | None,
) -> None:
    """Find the tidal constants and datums of a record of levels."""
    from marigraph.formats import write
    from marigraph.tides import fit_tide, load_tide, observed_datums, skew_surges, surge, surge_in_pieces
    from marigraph.tides.observations import thinned
    from marigraph.tides.plots import plot_fit
    from marigraph.trends.steps import fit_tide_across_steps

    nearby = load_tide(infer_from) if infer_from else infer
    levels = source.read() if surge_file or skew_file else thinned(source.read())
    sample = thinned(levels)
    fit = partial(
        fit_tide,
        latitude=station_latitude(latitude, levels),
        constituents=None if constituents is None else constituents.replace(",", " ").split(),
        infer=nearby,
        robust=robust,
        bed_level=bed_level,
        averaged_over=averaged_over,
    )
    with progress("Fitting"):
        tide, on_one_datum = (fit(sample), sample) if controlled_datum else fit_tide_across_steps(sample, fit)
        datums = tide.datums(epoch)
        observed = observed_datums(on_one_datum, tide, epoch)
    if output:
        tide.save(output)
    if surge_file:
        write((piece.round(4) for piece in surge_in_pieces(levels, tide)), surge_file)
    if plot:
        plot_fit(tide, surge(sample, tide), plot)
    if skew_file:
        write(skew_surges(levels, tide).round(dict.fromkeys(("tide", "level", "skew_surge"), 4)), skew_file)

    if as_json:
        about_datums = {
            "datums": datums,
            "modelled_datums": tide.modelled(datums),
            "observed_datums": observed and observed.to_dict(),
        }
        print_json(tide.to_dict() | about_datums)
    else:
        _print_fit(tide)
        click.echo()
        print_datums(tide, datums, epoch, observed)
    if epoch and not observed:
        print_notes([f"No whole tide was measured in {epoch}, so there are no observed datums."])
    print_notes(tide.notes)


def _print_fit(tide: Tide) -> None:
    assert tide.analysis
    record = tide.analysis
    click.echo(
        f"Fitted {record.readings:,} levels from {record.start:%Y-%m-%d} to {record.end:%Y-%m-%d}. "
        f"The residual is {record.residual_rms:.3f} m RMS."
    )
    if record.outliers:
        click.echo(f"Levels far from the tide, which were given little or no weight: {record.outliers:,}.")
    if record.bounds:
        click.echo(f"Levels that were dry or off the scale, and count only as bounds: {record.bounds:,}.")
    click.echo()
    rows = [
        (
            row["name"],
            f"{1 / row['frequency']:.3f}",
            f"{row['amplitude']:.4f}",
            f"{row['amplitude_ci']:.4f}",
            f"{row['phase']:.2f}",
            f"{row['phase_ci']:.2f}",
            "inferred" if row["inferred"] else "",
        )
        for row in tide.to_dict()["constituents"]
    ]
    header = "Name", "Period (h)", "Amplitude (m)", "± 95%", "Phase (°)", "± 95%", ""
    print_table(header, rows, title="Constituents, with Greenwich phases")
