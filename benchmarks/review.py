"""`marigraph review`: what it finds of faults put into real records, and its speed.

python benchmarks/review.py [--trials N] [--speed]. The trials need MARIGRAPH_DATA.
"""

import argparse
import os
import resource
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from marigraph.formats import read, write
from marigraph.review import review_record

DAY = pd.Timedelta(days=1)
NORTH_SEA = ("dover", "whitby", "aberdeen")
PACIFIC = {"funafuti": -8.5, "port_kembla": -34.5}


def late_clock(levels, since, rng):
    size = rng.choice([-3600, 1800, 3600, 7200, 36_000])
    late = (levels.index >= since) & (levels.index < since + rng.integers(10, 90) * DAY)
    spoilt = levels.set_axis(levels.index + pd.to_timedelta(size * late, "s")).sort_index(kind="stable")
    return spoilt[~spoilt.index.duplicated()], "clock", size, 1 + abs(size) / 86_400, 300


def shift(metres, gap_days=0):
    def spoil(levels, since, rng):
        size = metres * rng.choice([-1, 1])
        kept = (levels.index < since - gap_days * DAY) | (levels.index >= since)
        return (levels + size * (levels.index >= since))[kept], "datum", size, 10, 0.04

    return spoil


def drift(levels, since, rng):
    size = 0.3 * rng.choice([-1, 1])
    return levels + size * np.clip((levels.index - since) / (365 * DAY), 0, 1), "drift", size, 120, 0.08


FAULTS = {
    "clock, 0.5 to 10 h": late_clock,
    "shift of 0.10 m": shift(0.10),
    "shift of 0.15 m": shift(0.15),
    "shift of 0.15 m in a gap": shift(0.15, gap_days=2),
    "shift of 0.30 m": shift(0.30),
    "drift of 0.30 m in a year": drift,
}


def settings(data):
    """For each setting, its cases: the levels, the latitude and the neighbours."""
    north = {name: read((data / "bodc" / name).glob("*.txt"), until="2005") for name in NORTH_SEA}
    pacific = {name: read((data / "hourly" / name).glob("*.csv"))["level"] for name in PACIFIC}
    return {
        "North Sea, two neighbours": [
            (table["level"], table.attrs["latitude"], [other for other in north.values() if other is not table])
            for table in north.values()
        ],
        "North Sea, alone": [(table["level"], table.attrs["latitude"], []) for table in north.values()],
        "Pacific, hourly, alone": [
            (pacific[name][str(year) : str(year + 4)], latitude, [])
            for name, latitude in PACIFIC.items()
            for year in (2001, 2006, 2011, 2016)
        ],
    }


def trials(data, count, seed, only):
    for setting, cases in settings(data).items():
        if only not in setting:
            continue
        rng = np.random.default_rng(seed)
        untouched = [review_record(levels, latitude, neighbours=others) for levels, latitude, others in cases]
        found = [finding.kind for review in untouched for finding in review.findings]
        print(f"{setting}: in {5 * len(cases)} untouched years, {found or 'no findings'}")
        for name, spoil in FAULTS.items():
            right = others_found = 0
            for trial in range(count):
                levels, latitude, others = cases[trial % len(cases)]
                times = levels.dropna().index
                since = times[rng.integers(0.15 * len(times), 0.7 * len(times))]
                spoilt, kind, size, days, tolerance = spoil(levels, since, rng)
                findings = review_record(spoilt, latitude, neighbours=others).findings
                is_right = any(
                    (each.kind == kind and abs(each.since - since) <= days * DAY and abs(each.size - size) <= tolerance)
                    for each in findings
                )
                extra = len(findings) - is_right - len(untouched[trial % len(cases)].findings)
                right += is_right
                others_found += max(extra, 0)
            print(f"  {name}: {right} of {count} right; {others_found} other findings", flush=True)


def speed():
    """Twenty made-up years at 15 minutes, with two neighbours, through the command."""
    rng = np.random.default_rng(0)
    times = pd.date_range("2000", "2020", freq="15min", tz="UTC", name="time")
    hours = np.arange(len(times)) / 4
    surge = pd.Series(rng.normal(0, 2, len(times))).ewm(span=200).mean().to_numpy()
    with tempfile.TemporaryDirectory() as folder:
        for number in range(3):
            tide = sum(
                size * np.cos(2 * np.pi * hours / period + number) for period, size in ((12.42060122, 2), (12, 0.6))
            )
            own = pd.Series(rng.normal(0, 0.6, len(times))).ewm(span=200).mean().to_numpy()
            levels = pd.Series(tide + surge + own + 0.15 * (number == 0) * (times.year > 2011), times)
            if number == 0:
                levels.index += pd.to_timedelta(1 * (times.strftime("%Y-%m") == "2005-04"), "h")
            write(levels.round(3), Path(folder, f"{number}.csv"))
        command = "marigraph review 0.csv --latitude 51 --neighbour 1.csv --neighbour 2.csv --report r.html -o c.csv"
        subprocess.run(command.split(), cwd=folder, check=True)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"20 years with two neighbours: {used.ru_utime + used.ru_stime:.1f} s, {used.ru_maxrss / 1000:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=8, help="for each kind of fault")
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--only", default="", help="the settings with this in their name")
    parser.add_argument("--speed", action="store_true", help="measure only the speed")
    arguments = parser.parse_args()
    if not arguments.speed and "MARIGRAPH_DATA" in os.environ:
        trials(Path(os.environ["MARIGRAPH_DATA"]), arguments.trials, arguments.seed, arguments.only)
    else:
        speed()
