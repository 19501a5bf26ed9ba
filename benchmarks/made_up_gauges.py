"""For the host's benchmarks: records, history, and gauges that run in fast time."""

import random
import time

import numpy as np
import pandas as pd

from marigraph.store import means
from marigraph_core.protocol.entries import Record
from service_support import at, logged, tide
from support import wait_for

DAY = 86_400
RUN = 2**47 + 12345


def full_record(seq, start, noise=random.Random(1)):  # noqa: B008
    """One with every field filled in, as from a gauge with a weather station and a housing thermometer."""
    seconds = start + 5 * seq
    level, day = round(2 + 3 * tide(seconds) + noise.gauss(0, 0.003), 4), tide(seconds / 2)
    return Record(
        run=RUN,
        seq=seq,
        time=at(seconds),
        monotonic=41.237 + 5 * seq,
        flag=1,
        level=level,
        level_raw=level,
        level_filtered=round(level - 0.03 * day, 4),
        range_mm=round(7000 - 1000 * level, 1),
        echoes=30,
        spread=round(noise.uniform(0.01, 0.08), 4),
        air_temperature=round(18 + 9 * day, 1),
        housing_temperature=round(20 + 14 * day, 2),
        humidity=round(75 - 30 * day),
        pressure=round(1013 + 20 * tide(seconds / 9), 2),
        wind_speed=round(noise.uniform(2, 9), 2),
        wind_gust=11.18,
        wind_direction=noise.randrange(360),
        sound_factor=round(1.002 + 0.01 * day, 6),
        departure=round(noise.gauss(0, 0.01), 3),
    )


def hourly_history(days, until):
    times = np.arange(until // 3600 - 24 * days, until // 3600) * 3600.0
    surge = np.cumsum(np.random.default_rng(days).normal(0, 0.003, len(times)))
    levels = 2 + 3 * np.array([tide(each) for each in times]) + surge - pd.Series(surge).rolling(200, 1).mean()
    table = pd.DataFrame({"level": levels.to_numpy()}, means.as_times(times))
    table.attrs["latitude"] = 44.15
    return table


def play(quays, seconds=0.0):
    """Run the gauges at 100 times real speed."""
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for quay in quays:
            quay.attend().run(5)
        time.sleep(0.05)


def wait_until_equal(quays, *copies):
    """Return the number of records, once each copy holds just what each gauge's log does."""
    wait_for(lambda: play(quays, 0.1) or all(quay.link.connected for quay in quays), 120)
    play(quays, 1.5)  # more than a minute, so each has sent its status
    logs = {quay.name: logged(quay) for quay in quays}

    def equal():
        time.sleep(0.3)
        for quay in quays:
            quay.attend()
        return all(copy(name) == logs[name] for copy in copies for name in logs)

    wait_for(equal, 300, "the copies to equal the logs")
    return sum(map(len, logs.values()))
