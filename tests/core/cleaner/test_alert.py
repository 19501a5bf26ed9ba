"""The alert comes quickly, for the largest waves above all, and only seen, calm water clears it."""

import numpy as np
import pandas as pd
import pytest

from cleaner_support import HOUR, MINUTE, between, bore, cleaned, delay, samples, sea, wave
from marigraph_core.cleaning.cleaner import Cleaner
from marigraph_core.cleaning.samples import Site
from marigraph_core.quality import Flag, Reason

ARRIVAL = 2 * HOUR + 2


@pytest.mark.parametrize(("interval", "minutes"), [(5, 1), (60, 4)])
@pytest.mark.parametrize("height", [6, -6, 1])
def test_a_large_wave_alerts_at_once_and_loses_no_sample(interval, minutes, height):
    time, level = sea(3, interval)
    level += wave(time, ARRIVAL, height, 15 * MINUTE)
    result = cleaned(time, level)
    assert 0 <= delay(result, ARRIVAL) <= minutes
    assert (result.level == level).all()
    assert (result.alert[time > ARRIVAL + 5 * MINUTE] > 2).all()
    assert result.alert[-1] == (10 if abs(height) == 6 else 8)


@pytest.mark.parametrize("interval", [5, 60])
def test_a_bore_alerts_and_is_kept(interval):
    time, level = sea(3, interval)
    level += bore(time, ARRIVAL, 2)
    result = cleaned(time, level)
    assert 0 <= delay(result, ARRIVAL) <= 5
    assert (result.level == level).all()


def test_a_front_that_fine_samples_catch_rising_alerts_though_it_then_stands_still():
    time, level = sea(2.2, 5, noise=0.01)
    assert 0 <= delay(cleaned(time, level + 1.5 * np.clip((time - ARRIVAL) / 6, 0, 1)), ARRIVAL) <= 0.5


@pytest.mark.parametrize(
    ("harbour", "height", "minutes"),
    [({"noise": 0.003, "seiche": 0.002}, 0.05, 15), ({"tide": 5}, 0.15, 5), ({"seiche": 0.04}, 0.2, 6)],
    ids=["calm", "ten-metre tide", "seiche"],
)
def test_a_small_wave_is_found(harbour, height, minutes):
    time, level = sea(21, **harbour)
    assert 0 <= delay(cleaned(time, level + wave(time, 20 * HOUR, height)), 20 * HOUR) <= minutes


def test_six_minute_samples_alert_too():
    time, level = sea(30, 360)
    result = cleaned(time, level + wave(time, 24 * HOUR, 0.8, 27 * MINUTE))
    assert 0 <= delay(result, 24 * HOUR) <= 24
    assert np.isfinite(result.level).all()


@pytest.mark.parametrize(("interval", "seen"), [(5, 40), (60, 130), (60, 600)])
def test_a_sensor_that_dies_in_mid_wave_leaves_the_alert_raised(interval, seen):
    time, level = sea(8, interval)
    level += wave(time, ARRIVAL, -4)
    dead = time > ARRIVAL + seen
    result = cleaned(time, np.where(dead, np.nan, level))
    assert (result.alert[dead] > 2).all()


def test_the_alert_clears_only_after_half_an_hour_of_calm_water_has_been_seen():
    time, level = sea(12)
    level += wave(time, ARRIVAL, 0.5) * (time < 3 * HOUR)
    seen = ~between(time, 3 * HOUR, 5 * HOUR)
    result = cleaned(time[seen], level[seen])
    assert 8.5 < result.time[result.alert > 2][-1] / HOUR < 10
    assert result.alert[-1] == 0


@pytest.mark.parametrize("interval", [5, 60])
@pytest.mark.parametrize("height", [6, -6])
def test_a_wave_that_goes_off_scale_publishes_its_bound_and_alerts(interval, height):
    time, level = sea(3, interval)
    level = np.clip(level + wave(time, ARRIVAL, height), 4, 12)
    reason = np.select([level == 12, level == 4], [Reason.AT_LEAST, Reason.AT_MOST])
    result = cleaned(time, level, reason)
    off = reason > 0
    assert (result.reason[off] == reason[off]).all()
    assert (result.flag[off] == Flag.SUSPECT).all()
    assert (result.level == level).all()
    assert (result.alert[off] > 2).all()


def test_a_drawdown_to_the_bed_is_a_wave_and_not_a_dry_harbour():
    time, level = sea(3, 5)
    result = cleaned(time, np.maximum(level + wave(time, ARRIVAL, -3), 6.5), bed_level=6.5)
    assert 0 <= delay(result, ARRIVAL) <= 1
    assert Reason.AT_MOST in result.reason
    assert Reason.DRY not in result.reason


def test_something_on_the_sensor_is_not_the_sea_at_the_top_of_the_scale():
    time, level = sea(3, 5)
    blocked = between(time, ARRIVAL, 20 * MINUTE)
    result = cleaned(time, np.where(blocked, 11, level), blocked * Reason.AT_LEAST)
    assert ((result.flag == Flag.REJECTED) == blocked).all()
    assert not result.alert.any()


def test_a_spring_tide_over_the_top_of_the_scale_is_at_least_but_no_tsunami():
    time, level = sea(26, tide=2)
    result = cleaned(time, np.minimum(level, 9), highest=9)
    assert (result.reason[level >= 9] == Reason.AT_LEAST).all()
    assert not result.alert.any()


def test_maintenance_raises_no_alert_and_may_end_on_a_new_datum():
    time, level = sea(3, 5)
    at_work = between(time, ARRIVAL, 20 * MINUTE)
    level += wave(time, ARRIVAL, 1) * at_work + 0.7 * (time > ARRIVAL)
    result = cleaned(time, level, at_work * Reason.MAINTENANCE)
    assert (result.flag == np.where(at_work, Flag.SUSPECT, Flag.GOOD)).all()
    assert not result.alert.any()


def test_it_says_when_it_is_not_armed():
    time, level = sea(3, 5, tide=5)
    level[between(time, HOUR, HOUR)] = np.nan
    cleaner, armed = Cleaner(Site(5)), []
    for minute in range(180):
        part = slice(12 * minute, 12 * minute + 12)
        assert not cleaner.feed(samples(time[part], level[part])).alert.any()
        armed.append(cleaner.alert.armed)
    assert [armed[minute] for minute in (5, 30, 70, 119, 140)] == [False, True, False, False, True]


def test_a_huge_wave_alerts_before_the_alert_is_armed():
    time, level = sea(0.2, 5)
    assert 0 <= delay(cleaned(time, level + wave(time, 120, 6)), 120) <= 1


def test_the_state_gives_onset_size_and_direction():
    time, level = sea(2.2, 5)
    cleaner = Cleaner(Site(5))
    result = cleaner.feed(samples(time, level + wave(time, ARRIVAL, -1.5, 40 * MINUTE)))
    assert cleaner.alert.onset == result.time[result.alert > 2][0]
    assert cleaner.alert.peak == pytest.approx(-1.5, abs=0.15)
    assert cleaner.alert.departure < -1


def test_the_real_tsunami_at_kahului_is_kept_whole(data):
    record = pd.read_csv(data / "records/kahului_2011.csv")
    result = cleaned(60.0 * np.arange(len(record)), record.level.to_numpy())
    assert 0 <= delay(result, 60.0 * record.time.searchsorted("2011-03-11T13:30")) <= 5
    np.testing.assert_array_equal(result.level, record.level)
