"""Write a sample of what users store, for later releases to open: `python tests/stored_support.py`. All is made up."""

import json
import math
import shutil
import tempfile
from pathlib import Path

import pandas as pd

import marigraph
from cleaner_support import sea
from marigraph.forecast import hourly_history, load
from marigraph_core import __version__
from marigraph_core.protocol.entries import Record
from quay import EPOCH, Quay, tide
from service_support import Host, stored

SAMPLES = Path(__file__).with_name("stored")
RAN_FOR = 1500  # seconds


def readings(folder):
    """What a user gets from each stored thing, as plain numbers."""
    quay = Quay(folder / "gauge")
    quay.time += RAN_FOR + 60
    quay.start().run(5)
    log = [entry.level for entry in quay.everything() if isinstance(entry, Record)]
    quay.log.close()
    with Host(folder / "host") as host:
        store = [level for _, _, _, level, _ in stored(host.config)]
    levels = marigraph.read(folder / "levels.nc")
    forecast = load(folder / "forecaster.npz").predict(hourly_history(levels)).table
    return {
        "gauge log": log,
        "cleaner state": [quay.alerts[-1].alert, quay.alerts[-1].peak],
        "host store": store,
        "export": levels.level.tolist(),
        "tide": marigraph.load_tide(folder / "tide.json").predict(forecast.index).tolist(),
        "forecaster": forecast[["level", "lower", "upper"]].to_numpy().ravel().tolist(),
    }


def write(folder):
    """A gauge and its host, stopped in mid-tsunami, and what a scientist saves of 100 days."""
    (folder / "gauge").mkdir(parents=True)
    quay = Quay(folder / "gauge")
    quay.sea = lambda time: tide(time) + 1.5 * math.sin(max(time - EPOCH - RAN_FOR + 300, 0) / 150)
    quay.start().run(RAN_FOR).log.close()
    with Host(folder / "host") as host:
        host.now += RAN_FOR
        for level in quay.levels:
            host.hear("level", level)
    time, level = sea(100 * 24, 3600)
    levels = pd.DataFrame({"level": level}, pd.to_datetime(EPOCH + time, unit="s", utc=True).rename("time"))
    marigraph.write(levels, folder / "levels.nc")
    marigraph.fit_tide(levels, 44.15).save(folder / "tide.json")
    marigraph.forecaster("default", 44.15).fit(hourly_history(levels)).save(folder / "forecaster.npz")
    for path in [*folder.rglob("*.toml"), *folder.rglob("reserve")]:
        path.unlink()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write(sample := Path(scratch, "sample"))
        expected = readings(shutil.copytree(sample, Path(scratch, "copy")))
        (sample / "expected.json").write_text(json.dumps(expected))
        shutil.make_archive(SAMPLES / __version__, "zip", sample)
