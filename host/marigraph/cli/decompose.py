"""`marigraph decompose`: a series as modes and a remainder."""

from pathlib import Path
from typing import Any

import click

from marigraph.cli._options import Source, json_option, output_option, plot_option, reads_levels
from marigraph.cli._series import inputs_option, split_names, step_option
from marigraph_core.units import HOURS_PER_DAY, HOURS_PER_YEAR, SECONDS_PER_HOUR

PLOTTED_SAMPLES = 1000  # More could not be told apart.
ROWS_PER_WRITE = 20_000  # MVMD makes dozens of columns, so a whole copy would be large.
HOURS_PER_UNIT = {"years": HOURS_PER_YEAR, "days": HOURS_PER_DAY, "h": 1, "min": 1 / 60, "s": 1 / SECONDS_PER_HOUR}


@click.command(epilog="Example: marigraph decompose levels.csv --method svmd -o modes.csv --plot modes.png")
@reads_levels
@click.option("--method", type=click.Choice(["vmd", "svmd", "mvmd"], False), default="vmd", show_default=True)
@click.option("--modes", type=int, help="How many; for SVMD, the most.  [default: 5; SVMD 30]")
@click.option("--alpha", type=float, help="Larger makes narrower modes.  [default: 2000; SVMD 20000]")
@click.option("--tau", type=float, help="Above 0, presses the modes to hold all of the series.  [default: 0]")
@click.option("--stop", type=click.Choice(["power", "noise", "reconstruction", "bic"]), help="SVMD's rule.")
@inputs_option("Columns to decompose.  [default: level; for MVMD, the weather too]")
@step_option
@output_option("Write the modes and the remainder: .csv or .nc.")
@plot_option
@json_option
def command(
    source: Source,
    method: str,
    inputs: str | None,
    step: str | None,
    output: Path | None,
    plot: Path | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Split a series into modes: VMD, SVMD or MVMD.

    The modes and the remainder add up to the series, at every sample. Gaps are interpolated to decompose it, and
    are empty again in the output. A mode's value depends on later samples, so it is no input for a live forecast.
    """
    from marigraph.cli._show import print_json, print_table
    from marigraph.study.series import decompose_record

    settings = {name: value for name, value in given.items() if value is not None}
    table, parts, centres = decompose_record(source.read(), method, step, split_names(inputs), **settings)
    count = len(centres) + 1
    first = parts.iloc[:, :count]

    if output:
        from marigraph.formats import write

        chunks = (slice(start, start + ROWS_PER_WRITE) for start in range(0, len(table), ROWS_PER_WRITE))
        write((table.iloc[chunk].join(parts.iloc[chunk]).round(7) for chunk in chunks), output)
    if plot:
        from marigraph.plotting import figure
        from marigraph.study import plots

        with figure(plot, (10, 1.5 + 0.7 * count)) as drawing:
            plots.modes(drawing, table.iloc[:, :1].join(first).iloc[-PLOTTED_SAMPLES:])
            extent = f", the last {PLOTTED_SAMPLES:,} samples" if len(table) > PLOTTED_SAMPLES else ""
            drawing.suptitle(method.upper() + extent)

    hours = (table.index[-1] - table.index[0]).total_seconds() / SECONDS_PER_HOUR / (len(table) - 1)
    periods = [hours / centre if centre > 0 else None for centre in [*centres, 0]]
    rows = list(zip(first.columns, periods, first.std(), strict=True))
    if as_json:
        listed = [dict(zip(("name", "period_h", "std"), row, strict=True)) for row in rows]
        print_json({"method": method, "samples": len(table), "step_h": hours, "parts": listed})
    else:
        shown = [(name, period and _period_text(period), f"{std:.4f}") for name, period, std in rows]
        print_table(["Part", "Period", "Standard deviation"], shown)


def _period_text(hours: float) -> str:
    unit = next((unit for unit, length in HOURS_PER_UNIT.items() if hours >= 2 * length), "s")
    return f"{hours / HOURS_PER_UNIT[unit]:.2f} {unit}"
