"""The stored means, against what pandas makes of the same levels."""

import random

import numpy as np
import pandas as pd
import pytest

from marigraph.means import hourly_means
from marigraph.store import corrections, history
from service_support import EPOCH, Host, at, record, tide
from store_support import NO_FORECASTS, exported, levels_at


@pytest.fixture(scope="module")
def shuffled(tmp_path_factory):
    """A host that got noisy records out of order and some twice, with their levels."""
    chance = random.Random(1)
    entries = [record(seq, pressure=1000 + seq % 7) for seq in range(4000) if not 1500 < seq < 2000]
    for entry in entries:
        entry.level = None if chance.random() < 0.05 else round(entry.level + chance.gauss(0, 0.01), 4)
    pieces = [entries[start : start + 97] for start in range(0, len(entries), 83)]
    with Host(tmp_path_factory.mktemp("host"), NO_FORECASTS) as host:
        for piece in chance.sample(pieces, len(pieces)):
            host.batch(piece)
        times = pd.DatetimeIndex([each.time for each in entries])
        yield host, pd.Series([each.level for each in entries], times, float)


@pytest.mark.parametrize("step", [60, 600, 3600, 86400])
def test_means_are_right_whatever_the_order_of_arrival(shuffled, step):
    host, levels = shuffled
    expected = levels.groupby(levels.index.floor(f"{step}s")).agg(["mean", "min", "max"])
    found = host.sql("SELECT level, low, high FROM level_means WHERE step = ? ORDER BY time", step)
    np.testing.assert_allclose(np.array(found, float), expected, atol=2e-4)


def test_the_finished_hours_are_those_of_hourly_means(shuffled):
    host, levels = shuffled
    expected = hourly_means(levels.shift(2500, freq="ms").to_frame("level"))["level"]
    found = exported(host, "hour")["level"]
    assert list(found.isna()) == [True, False, True, False, False, False]  # The seventh hour is not yet complete.
    np.testing.assert_allclose(found, expected[:6], atol=5e-4)


def test_an_hour_has_the_highest_level_of_its_span(shuffled):
    host, levels = shuffled
    assert exported(host, "hour")["high"].iloc[1] == levels[at(EPOCH + 1800) : at(EPOCH + 5399)].max()


def test_exported_hours_keep_the_full_height_of_the_tide(host):
    history.load(host.db, "quay", levels_at(range(int(EPOCH), int(EPOCH) + 86400, 900)))
    hours = exported(host, "hour")["level"].iloc[1:-1]
    np.testing.assert_allclose(hours, [tide(time.timestamp()) for time in hours.index], atol=3e-4)


def test_daily_levels_on_the_hour_give_no_hourly_levels(host):
    history.load(host.db, "quay", levels_at(range(int(EPOCH) - 10 * 86400, int(EPOCH), 86400)))
    assert exported(host, "hour")["level"].isna().tolist() == [True] * 10


def test_an_hour_cut_short_by_an_outage_is_finished_when_the_gauge_returns(host):
    host.batch(map(record, range(360, 1000)))
    assert exported(host, "hour").empty
    host.level(record(9000))
    assert exported(host, "hour")["level"].notna().tolist() == [True]


@pytest.mark.parametrize("every", ["minute", "hour"])
@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ([{"flag": 2}], (2, None)),
        ([{"flag": 3, "reason": "uncorrected"}, {"flag": 3, "reason": "few_echoes"}], (3, "uncorrected")),
        ([{"flag": 3, "reason": "uncorrected"}, {"flag": 9, "reason": "dry", "level": None}], (3, "dry")),
        ([{"flag": 4, "reason": "spike", "level": None}], (1, None)),  # It is not in the mean.
    ],
)
def test_a_mean_takes_the_most_severe_flag_of_its_levels(host, every, changes, expected):
    by_seq = dict(enumerate(changes, 720))
    host.batch(record(seq, **by_seq.get(seq, {})) for seq in range(360, 1900))
    table = exported(host, every).astype({"reason": object}).replace({np.nan: None})
    assert tuple(table.loc[at(EPOCH + 3600), ["flag", "reason"]]) == expected
    assert set(table["flag"].drop(at(EPOCH + 3600))) == {1}


@pytest.fixture(params=["minute", "hour"])
def rejected_mean(host, request):
    host.batch(record(seq, pressure=1001) for seq in range(360, 1900))
    corrections.add(host.db, 1, "reject", EPOCH + 1800, EPOCH + 5400)
    return exported(host, request.param).loc[at(EPOCH + 3600)]


def test_a_mean_over_a_rejected_period_is_rejected(rejected_mean):
    assert rejected_mean[["flag", "reason"]].tolist() == [4, "operator"]


def test_a_mean_over_a_rejected_period_keeps_its_weather(rejected_mean):
    assert rejected_mean["pressure"] == 1001


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [("wind_direction", [350, 20], 5), ("uncertainty", [0.01, 0.03], 0.02), ("solar_radiation", [100, 800], 450)],
)
def test_a_minute_has_the_mean_of_each_quantity(host, name, values, expected):
    host.batch(record(seq, wind_speed=5, **{name: values[seq % 2]}) for seq in range(12))
    assert exported(host, "minute")[name].tolist() == [expected]


@pytest.fixture
def zooms(host):
    """The points asked for, the step and the columns of many zooms around a peak, a trough and a rejected record."""
    unusual = {3001: {"level": 4.0}, 3002: {"level": -4.0, "flag": 3}, 3003: {"level": None, "flag": 4}}
    host.batch(record(seq, **unusual.get(seq, {})) for seq in range(6000))
    return [
        (points, *host.store.series("quay", EPOCH + 15_010 - reach, EPOCH + 15_010 + reach, points))
        for reach in np.geomspace(15, 2e8, 25)
        for points in (2, 30, 1000)
    ]


def test_no_zoom_loses_an_extreme(zooms):
    assert {(np.nanmax(columns["high"]), np.nanmin(columns["low"])) for *_, columns in zooms} == {(4, -4)}


def test_no_zoom_hides_a_doubtful_record(zooms):
    assert {(columns["rejected"].sum(), 3 in columns["flag"]) for *_, columns in zooms} == {(1, True)}


def test_a_zoom_has_at_most_the_points_asked_for(zooms):
    assert max(len(columns["time"]) - points for points, _, columns in zooms) <= 2


def test_zooms_range_from_records_to_means_of_hours(zooms):
    steps = [step for _, step, _ in zooms]
    assert min(steps) == 0
    assert max(steps) > 3600
