"""Forecasters that release 0.1.0 saved. Its stored sample is too young to have networks, so some are added to it."""

import zipfile

import numpy as np
import pytest

import marigraph
from marigraph.forecast import hourly_history, load
from stored_support import SAMPLES

# What release 0.1.0 forecast from the file below, at 1, 6, 24 and 72 hours.
LEVELS_FROM_RELEASE = [8.2067, 7.6424, 7.9556, 7.7671]


def add_networks(path):
    """Rewrite a version 1 file as if its history had been long: with seeded networks, and the long-term features."""
    arrays = dict(np.load(path))
    random = np.random.default_rng(0)
    hidden_count = 102 * 128 + 129 * 64
    arrays["model/features/groups"] = np.array([0, 2, 3, 4, 5, 1])
    arrays["model/blend/products"] = np.tile(np.eye(4) + 0.5, (72, 1, 1))
    arrays["model/committee/centre"] = random.normal(0, 0.01, 101)
    arrays["model/committee/gain"] = random.uniform(1, 30, 101)
    arrays["model/committee/sizes"] = np.linspace(0.05, 0.2, 72)
    arrays["model/committee/short"] = random.normal(0, 0.1, (3, hidden_count + 65 * 8)).astype(np.float32)
    arrays["model/committee/long"] = random.normal(0, 0.1, (3, hidden_count + 65 * 72)).astype(np.float32)
    np.savez(path, **arrays)


@pytest.fixture
def folder(tmp_path):
    with zipfile.ZipFile(SAMPLES / "0.1.0.zip") as archive:
        archive.extractall(tmp_path, ["forecaster.npz", "levels.nc"])
    add_networks(tmp_path / "forecaster.npz")
    return tmp_path


def test_a_model_with_networks_forecasts_as_it_did(folder):
    table = load(folder / "forecaster.npz").predict(hourly_history(marigraph.read(folder / "levels.nc"))).table
    assert table.level.iloc[[0, 5, 23, 71]].tolist() == pytest.approx(LEVELS_FROM_RELEASE, abs=0.001)


def test_it_goes_on_learning_in_the_new_format(folder):
    history = hourly_history(marigraph.read(folder / "levels.nc"))
    longer = history.reindex(history.index.union(history.index + np.timedelta64(100, "h")))
    model = load(folder / "forecaster.npz")
    longer["level"] = longer.level.where(longer.level.notna(), model.tide(longer.index))
    model.update(longer).save(folder / "new.npz")
    again = load(folder / "new.npz")
    assert again.last_seen == longer.index[-1]
    assert again.predict(longer).table.to_numpy() == pytest.approx(model.predict(longer).table.to_numpy())
