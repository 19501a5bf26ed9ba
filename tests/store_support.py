"""For the tests of the store and of what is delivered from it."""

import pandas as pd
from click.testing import CliRunner

from marigraph_core.commands import Commands
from service_support import at, tide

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
