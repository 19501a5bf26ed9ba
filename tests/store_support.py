"""For the tests of the store and of what is delivered from it."""

import numpy as np
import pandas as pd
from click.testing import CliRunner
from scipy.signal import lfilter

from marigraph_core.commands import Commands
from service_support import EPOCH, at, tide

NO_FORECASTS = "[forecast]\nenabled = false\n"


def run_command(host, line):
    """Run a `marigraph` command on the host's store, in this process."""
    words = [*line.split(), "-c", str(host.config)]
    return CliRunner().invoke(Commands("marigraph.cli", "", ""), words, catch_exceptions=False)


def exported(host, every="record", name="quay"):
    """The station's whole export, once the means are up to date."""
    return pd.concat(host.work().store.export(name, every=every))


def levels_at(times, **columns):
    """A table of the made-up tide, as `marigraph.read` would give it."""
    index = pd.DatetimeIndex(map(at, times), name="time")
    return pd.DataFrame({"level": [tide(time) for time in times], **columns}, index)


def seconds(index):
    return [time.timestamp() for time in index]


def stormy_levels(since, until, interval, seed=1):
    """A mixed tide with surges and noise, on which a review can work."""
    times = np.arange(since, until, interval, dtype=float)
    hours = (times - EPOCH) / 3600
    chance = np.random.default_rng(seed)
    hourly_surges = lfilter([0.01], [1, -0.97], chance.normal(size=int(hours[-1] - hours[0]) + 2))
    level = 2 + np.interp(hours - hours[0], np.arange(len(hourly_surges)), hourly_surges)
    for amplitude, period in ((1.1, 12.4206012), (0.35, 12), (0.15, 23.9344697)):
        level += amplitude * np.cos(2 * np.pi * hours / period)
    level += chance.normal(0, 0.003, len(times))
    return pd.DataFrame({"level": level.round(3)}, pd.to_datetime(times, unit="s", utc=True).rename("time"))
