"""What each part of the echo stage and the weather filter contributes, the paper's method beside them, and speed.

The sonar's readings are made up. The weather tables need real records in $MARIGRAPH_DATA.
`--full` adds ten times the size.
"""

import os
import sys
import tempfile
import warnings
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.decomposition import FastICA

from timing import row, time_call, time_command

# isort: split
from echo_support import NO_ECHO, Scene
from marigraph.cleaning.paper import clean_as_published
from marigraph.formats import read
from marigraph_core.cleaning.fastica import Stopping, fastica, whitening
from marigraph_core.cleaning.weather import WeatherFilter, stages
from marigraph_gauge.echoes import intervals
from marigraph_gauge.echoes.track import Track
from weather_support import station

INPUTS = ["pressure", "wind_speed", "wind_direction", "air_temperature"]
NO_ROTATION = patch.object(stages, "_gain", lambda *_: 1.0)


def line(*cells):
    print(
        "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def harbour(seed):
    """Six hours with 5 cm waves, 20 birds, two spells of a ladder, and outages."""
    scene = Scene(6 * 3600, waves=50, seed=seed).read()
    draw = scene.rng.uniform
    for start in draw(600, 21_000, 20):
        scene.block(start, start + draw(2, 120), draw(3000, 4600), scatter=15)
    for start in draw(600, 21_000, 2):
        scene.block(start, start + 600, draw(800, 2000), share=draw(0.3, 0.7))
    for start in draw(0, 21_000, 10):
        scene.lose(start, start + draw(1, 60))
    return scene


def storm(seed):
    """Two hours of 1.5 m waves, with spray over the crests and half of the troughs' echoes lost."""
    return Scene(2 * 3600, waves=375, period=7, seed=seed).read().storm()


def bore(seed):
    scene = Scene(600, waves=20, seed=seed)
    scene.water -= scene.rng.uniform(1000, 3000) * np.clip((scene.time - 201) / scene.rng.uniform(1, 5), 0, 1)
    return scene.read()


def by_statistic(statistic):
    def errors(scene):
        mm = np.array(scene.readings())[:, 1].reshape(-1, 30)
        return statistic(np.where(mm < NO_ECHO, mm, np.nan), axis=1) - scene.water.reshape(-1, 30).mean(axis=1)

    return errors


def by_tracks(*patches):
    def errors(scene):
        with ExitStack() as stack:
            for each in patches:
                stack.enter_context(each)
            return scene.run().error

    return errors


def echo_parts():
    line(
        "Echo stage",
        "Harbour: rms, capped at 10 cm (mm)",
        "over 10 cm wrong (%)",
        "Storm: minute means (mm)",
        "Bore: lost (s)",
    )
    no_lines = patch.object(Track, "time_mean", lambda track, *_: track.moments()[0])
    no_spray = patch.object(Track, "drop_spray", lambda *_: None)
    no_front = patch.object(intervals, "end_of_front", lambda start_mm, _: start_mm)
    for name, errors in {
        "Mean, as the IDSL": by_statistic(np.nanmean),
        "Median": by_statistic(np.nanmedian),
        "Tracks": by_tracks(no_lines, no_spray, no_front),
        "+ lines across lost echoes": by_tracks(no_spray, no_front),
        "+ spray taken back": by_tracks(no_front),
        "+ fronts": by_tracks(),
    }.items():
        calm = np.concatenate([errors(harbour(seed)) for seed in range(3)])
        minutes = np.nanmean(errors(storm(0)).reshape(-1, 12), axis=1)
        lost = np.mean([5 * np.isnan(errors(bore(seed))).sum() for seed in range(20)])
        line(name, rms(calm.clip(-100, 100)), 100 * np.mean(np.abs(calm) > 100), rms(minutes), lost)


def rms(values):
    return float(np.sqrt(np.nanmean(np.square(values))))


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


def speed(folder, scales):
    one_day = np.concatenate([np.array(harbour(seed).readings())[:, 1] for seed in range(4)]).astype(int)
    for days in scales:
        stamps = np.datetime64("2026-01-01") + (np.arange(days * len(one_day)) * 1000 // 6).astype("m8[ms]")
        readings = pd.DataFrame(
            {"time": np.datetime_as_string(stamps, timezone="UTC"), "range_mm": np.tile(one_day, days)}
        )
        readings.to_csv(folder / "in.csv", index=False)
        command = ["replay", "--sensor-height", 5, folder / "in.csv", "-o", folder / "out.csv"]
        row(f"replay, {days} × a day at 6 Hz", time_command("marigraph-gauge", *command), "goal: 3 s a day")
    for millions in scales:
        record, _ = station(695 * millions, interval=60)
        row(f"Weather filter, {millions} million 1-minute samples", time_call(lambda: WeatherFilter(60).feed(*record)))
    singles, weather = [record.part(place, place + 1) for place in range(1000)], WeatherFilter(60)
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
    warnings.simplefilter("ignore", RuntimeWarning)  # the mean of an interval with no echo
    with tempfile.TemporaryDirectory() as scratch:
        speed(Path(scratch), (1, 10) if "--full" in sys.argv else (1,))
    print()
    echo_parts()
    print()
    if "MARIGRAPH_DATA" in os.environ:
        weather_parts(Path(os.environ["MARIGRAPH_DATA"]))
    rotation_with_faults()
