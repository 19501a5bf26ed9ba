"""`marigraph decompose`: a series as modes and a remainder."""

from pathlib import Path
from typing import Any

import click

from marigraph.cli._options import Source, json_option, output_option, plot_option, reads_levels
from marigraph.cli._series import evenly, inputs_option, step_option
from marigraph_core.errors import InputError

PLOTTED = 1000  # samples; more would be a smear
WRITTEN = 20_000  # rows at a time: MVMD makes dozens of columns
UNITS = {"years": 8766, "days": 24, "h": 1, "min": 1 / 60, "s": 1 / 3600}  # in hours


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

    The modes and the remainder add up to the series, at every sample. Gaps are bridged to decompose it, and
    are empty again in the output. A mode's value depends on later samples, so it is no input for a live forecast.
    """
    import numpy as np

    from marigraph.cli._show import print_json, print_table
    from marigraph.study import modes
    from marigraph.study.gaps import bridge

    settings = {name: value for name, value in given.items() if value is not None}
    if "stop" in settings and method != "svmd":
        raise InputError("--stop is SVMD's rule: add --method svmd, or give --modes instead.")
    table = evenly(source.read(), step, inputs or (None if method == "mvmd" else "level"))
    if not inputs:
        table = table.drop(columns="wind_direction", errors="ignore")  # an angle has no modes
    if method != "mvmd" and len(table.columns) > 1:
        raise InputError(f"{method.upper()} takes one column: name one, or use --method mvmd.")
    filled = table.apply(lambda column: bridge(column.to_numpy(float)))
    found = getattr(modes, method)(filled if method == "mvmd" else filled.iloc[:, 0], **settings)
    gaps = table.isna().to_numpy().reshape(found.remainder.shape)
    found.modes[:, gaps] = found.remainder[gaps] = np.nan
    centres, count, parts = found.centres, len(found.centres) + 1, found.to_frame()
    del found, filled
    parts.attrs = table.attrs  # or joining them would lose the datum
    first = parts.iloc[:, :count]

    if output:
        from marigraph.formats import write

        runs = (slice(start, start + WRITTEN) for start in range(0, len(table), WRITTEN))
        write((table.iloc[run].join(parts.iloc[run]).round(7) for run in runs), output)
    if plot:
        from marigraph.plotting import figure
        from marigraph.study import plots

        with figure(plot, (10, 1.5 + 0.7 * count)) as drawing:
            plots.modes(drawing, table.iloc[:, :1].join(first).iloc[-PLOTTED:])
            drawing.suptitle(method.upper() + f", the last {PLOTTED:,} samples" * (len(table) > PLOTTED))

    hours = (table.index[-1] - table.index[0]).total_seconds() / 3600 / (len(table) - 1)
    periods = [hours / centre if centre > 0 else None for centre in [*centres, 0]]
    rows = list(zip(first.columns, periods, first.std(), strict=True))
    if as_json:
        listed = [dict(zip(("name", "period_h", "std"), row, strict=True)) for row in rows]
        print_json({"method": method, "samples": len(table), "step_h": hours, "parts": listed})
    else:
        shown = [(name, period and _spoken(period), f"{spread:.4f}") for name, period, spread in rows]
        print_table(["Part", "Period", "Standard deviation"], shown)


def _spoken(hours: float) -> str:
    unit = next((unit for unit, length in UNITS.items() if hours >= 2 * length), "s")
    return f"{hours / UNITS[unit]:.2f} {unit}"
