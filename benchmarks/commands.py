"""Every command that ends by itself, start-up included, on a small input, a large one, and ten times that (--full).

The baseline is the least that a script could do: start Python, and read the same file with pandas. The peers that do
each command's real job are in the other benchmarks.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from marigraph import write
from timing import row, time_command

READ = "import sys, pandas as pd; pd.to_datetime(pd.read_csv(sys.argv[1]).get('time', []), format='ISO8601')"
chance = np.random.default_rng(7)


def levels(path, rows, step):
    times = pd.date_range("1905-01-01", periods=rows, freq=step, tz="UTC", name="time")
    hours = (times - times[0]).total_seconds().to_numpy() / 3600
    hourly = lfilter([1], [1, -0.98], chance.normal(size=int(hours[-1]) + 2))
    storms = np.interp(hours, np.arange(len(hourly)), hourly)
    tide = sum(
        size * np.cos(2 * np.pi * hours / period) for size, period in ((0.9, 12.4206), (0.3, 12), (0.2, 23.9345))
    )
    level = tide + 0.015 * storms + chance.normal(0, 0.005, rows)
    write(pd.DataFrame({"level": level.round(3), "pressure": (1013 - storms).round(1)}, times), path)


def readings(path, count):
    times = pd.Timestamp("2026-01-01", tz="UTC") + pd.to_timedelta(np.arange(count) * 1000 // 6, "ms")
    ranges = 4000 + 800 * np.sin(np.arange(count) / 42_700) + chance.normal(0, 10, count)
    write(pd.DataFrame({"time": times, "range_mm": ranges.astype(int)}), path)


def gnss(path, days):
    lines = (
        f"SITE 00JAN01 {1910 + day / 365.25:.4f} {18672 + day} 0 0 {east:.6f} {north:.6f} {up:.6f}" + " 0.0" * 7
        for day, (east, north, up) in enumerate(chance.normal(0, 0.003, (days, 3)))
    )
    path.write_text("\n".join(lines))


def jobs(scale):
    """The input's size, how to make it, and the commands that take it."""
    minutes, years = {1: (1440, 0.1), 100: (10**5, 2), 1000: (10**6, 20)}[scale]
    decades, hours = {1: (0.6, 1), 100: (1, 2.4), 1000: (10, 24)}[scale]
    at = "--latitude 44"
    yield (
        f"{minutes:,} minutes",
        lambda path: levels(path, minutes, "min"),
        [
            "marigraph convert {input} -o {folder}/out.csv",
            "marigraph convert {input} -o {folder}/out.nc",
            "marigraph clean {input} -o {folder}/out.csv",
            "marigraph import quay {input} -c {folder}/host.toml",
            "marigraph export quay -c {folder}/host.toml -o {folder}/out.csv",
            "marigraph correct quay -c {folder}/host.toml --shift 0.1 --datum chart",
            "marigraph backup -c {folder}/host.toml -o {folder}/copy.sqlite",
        ],
    )
    yield (
        f"{years} hourly years",
        lambda path: levels(path, int(8766 * years), "h"),
        [
            f"marigraph tides {{input}} {at} -o {{folder}}/tide.json",
            f"marigraph predict {{folder}}/tide.json --days {int(365 * years)} --every 1h -o {{folder}}/out.csv",
            f"marigraph forecast {{input}} {at}",
            f"marigraph backtest {{input}} {at}",
            "marigraph decompose {input} -o {folder}/out.csv",
            "marigraph clean {input} -o {folder}/out.csv --plot {folder}/out.png",
        ],
    )
    yield (
        f"{10 * decades:g} hourly years",
        lambda path: levels(path, int(87660 * decades), "h"),
        ["marigraph trend {input}"],
    )
    yield (
        f"{10 * decades:g} years of GNSS",
        lambda path: gnss(path, int(3652 * decades)),
        ["marigraph land-motion {input}"],
    )
    yield (
        f"{hours} hours at 6 Hz",
        lambda path: readings(path, int(21600 * hours)),
        ["marigraph-gauge replay --sensor-height 5 {input} -o {folder}/out.csv"],
    )


def main():
    for program in ("marigraph", "marigraph-gauge"):
        row(f"`{program} --help`", time_command(program, "--help"), "bare Python", time_command("python", "-c", ""))
    for scale in (1, 100, 1000) if "--full" in sys.argv else (1, 100):
        for size, make, commands in jobs(scale):
            with tempfile.TemporaryDirectory() as name:
                folder = Path(name)
                (folder / "host.toml").write_text('data_dir = "host"')
                make(source := folder / "input.csv")
                baseline = time_command("python", "-c", READ, source)
                for command in commands:
                    words = command.format(input=source, folder=folder).split()
                    detail = " to NetCDF" if ".nc" in command else " with a plot" if "--plot" in command else ""
                    row(f"`{words[1]}`{detail}, {size}", time_command(*words), "pandas reads it", baseline)


if __name__ == "__main__":
    main()
