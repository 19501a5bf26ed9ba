"""The cleaner's state of version 1 opens, from a gauge that release 0.1.0 left in mid-tsunami."""

import json
import sqlite3
import zipfile
import zlib
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from cleaner_support import samples
from marigraph_core.cleaning.cleaner import Cleaner
from marigraph_core.cleaning.samples import Site
from marigraph_core.cleaning.weather import WeatherFilter


@pytest.fixture
def saved(tmp_path):
    zipfile.ZipFile(Path(__file__).parents[2] / "stored/0.1.0.zip").extractall(tmp_path)
    with closing(sqlite3.connect(next(tmp_path.glob("gauge/**/log.sqlite")))) as db:
        (state,) = db.execute("SELECT packed_json FROM state WHERE name = 'gauge'").fetchone()
    return json.loads(zlib.decompress(state))["recorder"]["cleaner"]


def test_a_raised_alert_stays_raised(saved):
    old = saved["state"]["alert"]
    alert = Cleaner.restore(Site(5), saved).alert
    assert old["level"] > 2
    assert (alert.level, alert.peak, alert.onset) == (old["level"], old["peak"], old["onset"])


def test_the_weather_filter_keeps_what_it_learned(saved):
    kept = Cleaner.restore(Site(5), saved).snapshot()["weather"]
    assert kept == WeatherFilter.restore(5, saved["weather"]).snapshot()


def test_an_armed_gauge_stays_armed(saved):
    state = saved["state"]
    state["alert"]["level"] = 0
    cleaner = Cleaner.restore(Site(5), saved)
    time = state["time"] + 5.0 * np.arange(1, 13)
    cleaner.feed(samples(time, state["expected"] + np.random.default_rng(0).normal(0, 0.002, 12)))
    assert state["alert"]["armed"]
    assert cleaner.alert.armed
    assert cleaner.alert.level == 0
