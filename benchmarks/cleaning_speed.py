"""Times `marigraph clean`, `clean()` and the gauge's own cleaner on a made-up sea with spikes and weather.

python benchmarks/cleaning_speed.py [--full]     --full adds ten million rows, and runs the peer on a million
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from hampel import hampel

# isort: split
from timing import row, time_call, time_command  # it also puts the tests' made-up seas on the path

# isort: split
from cleaner_support import samples, sea
from marigraph.cleaning.live import clean
from marigraph.formats import write
from marigraph_core.cleaning.cleaner import Cleaner
from marigraph_core.cleaning.samples import Site

PEER = """
import sys, pandas, hampel
table = pandas.read_csv(sys.argv[1])
table["level"] = hampel.hampel(table.level, window_size=7).filtered_data
table.to_csv(sys.argv[2], index=False)
"""


def station(rows, interval=60):
    rng = np.random.default_rng(1)
    time, level = sea(rows * interval / 3600, interval, tide=1.5)
    level += (rng.random(len(time)) < 0.01) * rng.uniform(0.1, 2, len(time))
    days = time / 86400
    weather = {
        "pressure": 1013 + 9 * np.sin(days) + 4 * np.sin(2.3 * days),
        "wind_speed": 6 + 4 * np.sin(1.7 * days) + rng.random(len(time)),
        "wind_direction": (200 * np.sin(0.9 * days)) % 360,
        "air_temperature": 14 + 8 * np.sin(days / 58.1) + 3 * np.sin(2 * np.pi * days),
    }
    index = pd.DatetimeIndex(pd.to_datetime(time + 1e9, unit="s", utc=True), name="time")
    return pd.DataFrame({"level": level.round(3)} | {name: value.round(1) for name, value in weather.items()}, index)


def one_at_a_time(day):
    cleaner = Cleaner(Site(5))
    for sample in day:
        cleaner.feed(sample)


def main(folder, full):
    source, result = folder / "in.csv", folder / "out.csv"
    for rows in (1440, 100_000, 1_000_000, 10_000_000)[: 4 if full else 3]:
        write(station(rows), source)
        ours = time_command("marigraph", "clean", source, "-o", result)
        peer = time_command("python", "-c", PEER, source, result) if rows <= (1e6 if full else 1e5) else None
        row(f"`marigraph clean`, {rows:,} rows", ours, peer and "pandas and hampel", peer)
    table = station(100_000)
    clean(table)
    row("`clean()`, 100,000 rows", time_call(lambda: clean(table)), "hampel", time_call(lambda: hampel(table.level, 7)))
    time, level = sea(24, 5)
    day = [samples(time[i : i + 1], level[i : i + 1], pressure=1013.0) for i in range(len(time))]
    row("The gauge's cleaner, a day of 5 s records one at a time", time_call(lambda: one_at_a_time(day), 1))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), "--full" in sys.argv)
