"""What each part of the weather filter contributes, the Black Sea paper's method beside it, and their speed.

The tables need real records in $MARIGRAPH_DATA. `--full` adds ten times the size.
"""

import os
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.decomposition import FastICA

from timing import row, time_call

# isort: split
from marigraph.cleaning.paper import clean_as_published
from marigraph.formats import read
from marigraph_core.cleaning.fastica import Stopping, fastica, whitening
from marigraph_core.cleaning.weather import WeatherFilter, stages
from weather_support import station

INPUTS = ["pressure", "wind_speed", "wind_direction", "air_temperature"]
NO_ROTATION = patch.object(stages, "fastica_gain", lambda *_: 1.0)


def line(*cells):
    print(
        "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def live(table, inputs=INPUTS):
    seconds = (table.index - table.index[0]).total_seconds().to_numpy()
    weather = (table[name].to_numpy() if name in inputs else np.full(len(table), np.nan) for name in INPUTS)
    return pd.Series(WeatherFilter(3600).feed(seconds, table.level.to_numpy(), *weather), table.index)


def without_rotation(table):
    with NO_ROTATION:
        return live(table)


def hindsight(table):
    inputs = table[["pressure", "wind_speed", "air_temperature"]]
    inputs = (inputs - inputs.mean()).fillna(0)
    slow = inputs.assign(level=table.level - table.level.mean()).rolling(25).mean().dropna()
    return table.level - inputs @ np.linalg.lstsq(slow[inputs.columns], slow.level)[0]


def weather_parts(data):
    """Three years to a record. Each tropical station gives the mean of its six such records from 2000 to 2017."""
    sites = {name: [read(data / f"weather/{name}.csv").asfreq("h")] for name in ("venice", "port_kembla")}
    for name in ("funafuti", "honiara"):
        table = read(sorted((data / "hourly" / name).glob("*.csv"))).asfreq("h")
        sites[name] = [table[str(year) : str(year + 2)] for year in range(2000, 2018, 3)]
    line("Sd of 25-hour means after the first year (mm)", *sites)
    for name, method in {
        "Measured": lambda table: table.level,
        "Inverse barometer": lambda table: table.level + 0.00995 * (table.pressure - 1013.25),
        "Regression with hindsight": hindsight,
        "Live: pressure": lambda table: live(table, INPUTS[:1]),
        "Live: + wind": lambda table: live(table, INPUTS[:3]),
        "Live: + temperature": live,
        "Live, without FastICA's rotation": without_rotation,
        "Paper, tanh": lambda table: clean_as_published(table, "tanh").levels.level_filtered,
        "Paper, Gaussian": lambda table: clean_as_published(table, "gauss").levels.level_filtered,
    }.items():
        spreads = ([method(table).rolling(25).mean()[8766:].std() for table in tables] for tables in sites.values())
        line(name, *(f"{1000 * np.mean(each):.1f}" for each in spreads))
    for name in ("venice", "port_kembla"):
        for contrast in ("tanh", "gauss"):
            found = [clean_as_published(sites[name][0], contrast, seed).stages for seed in range(5)]
            pressure = [1000 * each["pressure"].coefficient for each in found]
            gain = [np.prod([stage.gain for stage in each.values()]) for each in found]
            print(f"Paper, {contrast}, {name}, five starts: {min(pressure):.1f} to {max(pressure):.1f} mm/hPa,", end="")
            print(f" tide × {min(gain):.2f} to {max(gain):.2f}")


def rotation_with_faults():
    """How far the correction strays when one day in twenty is wrong by about half a metre, and nobody has said so."""
    errors = []
    for seed in range(10):
        record, sea = station(730, seed=seed)
        rng = np.random.default_rng(seed)
        faults = np.repeat(rng.normal(0, 0.5, 730) * (rng.random(730) < 0.05), 24)
        record = record._replace(level=record.level + faults)
        rotated = WeatherFilter(3600).feed(*record)
        with NO_ROTATION:
            plain = WeatherFilter(3600).feed(*record)
        errors.append([(each - faults - sea)[8766:].std() for each in (plain, rotated)])
    plain, rotated = 1000 * np.mean(errors, axis=0)
    print(f"With gross faults the correction is {plain:.1f} mm wrong by least squares, and {rotated:.1f} with FastICA.")


def speed(scales):
    for millions in scales:
        record, _ = station(695 * millions, interval=60)
        row(f"Weather filter, {millions} million 1-minute samples", time_call(lambda: WeatherFilter(60).feed(*record)))
    singles = [record.part(index, index + 1) for index in range(1000)]
    weather = WeatherFilter(60)
    row("Weather filter, 1,000 calls of one sample", time_call(lambda: [weather.feed(*each) for each in singles]))
    for count in (730, 100_000):
        mixed = np.random.default_rng(0).laplace(size=(count, 2)) @ [[1, 0.5], [0.2, 1]]
        row(
            f"FastICA, 20 fits of {count:,} × 2",
            time_call(lambda: [separate(mixed) for _ in range(20)]),
            "scikit-learn",
            time_call(lambda: [FastICA(random_state=0).fit_transform(mixed) for _ in range(20)]),
        )
    table = pd.DataFrame(record._asdict()).head(1_000_000)
    table = table.set_index(pd.to_datetime(table.pop("time"), unit="s", utc=True))
    row("The paper's method, a million samples", time_call(lambda: clean_as_published(table)))


def separate(mixed):
    centred = mixed - mixed.mean(axis=0)
    whitened = centred @ whitening(centred)
    return whitened @ fastica(whitened, "tanh", Stopping()).weights


if __name__ == "__main__":
    speed((1, 10) if "--full" in sys.argv else (1,))
    print()
    if "MARIGRAPH_DATA" in os.environ:
        weather_parts(Path(os.environ["MARIGRAPH_DATA"]))
    rotation_with_faults()
