"""The ends of the sensor's scale, and the bed: the largest wave must not pass for a broken sensor, nor the reverse."""

import numpy as np
import pytest

from cleaner_support import HOUR, MINUTE, between, cleaned, delay, sea, wave
from marigraph_core.quality import Flag, Reason

ARRIVAL = 2 * HOUR + 2


@pytest.mark.parametrize("interval", [5, 60])
@pytest.mark.parametrize("height", [6, -6])
def test_a_wave_that_goes_off_the_scale_gives_its_bound(interval, height):
    time, level = sea(3, interval)
    level = np.clip(level + wave(time, ARRIVAL, height), 4, 12)
    reason = np.select([level == 12, level == 4], [Reason.AT_LEAST, Reason.AT_MOST])
    result = cleaned(time, level, reason)
    is_off = reason > 0
    np.testing.assert_array_equal(result.reason[is_off], reason[is_off])
    np.testing.assert_array_equal(result.level, level)
    assert (result.alert[is_off] > 2).all()


@pytest.mark.parametrize(("height", "period_minutes", "minutes"), [(6, 20, 13), (-6, 20, 5), (6, 35, 5)])
def test_a_wave_that_is_clipped_by_an_unknown_scale_alerts(height, period_minutes, minutes):
    time, level = sea(3, tide=0.2)
    result = cleaned(time, np.clip(level + wave(time, ARRIVAL, height, period_minutes * MINUTE), 5.5, 10.5))
    assert 0 <= delay(result, ARRIVAL) <= minutes


def test_a_drawdown_to_the_bed_is_a_wave():
    time, level = sea(3, 5)
    result = cleaned(time, np.maximum(level + wave(time, ARRIVAL, -3), 6.5), bed_level=6.5)
    assert 0 <= delay(result, ARRIVAL) <= 2
    assert Reason.AT_MOST in result.reason
    assert Reason.DRY not in result.reason


def test_something_on_the_sensor_is_not_the_sea_at_the_top_of_the_scale():
    time, level = sea(3, 5)
    is_blocked = between(time, ARRIVAL, 20 * MINUTE)
    result = cleaned(time, np.where(is_blocked, 11, level), is_blocked * Reason.AT_LEAST)
    np.testing.assert_array_equal(result.flag == Flag.REJECTED, is_blocked)
    assert not result.alert.any()


def test_a_spring_tide_over_the_top_of_the_scale_is_no_tsunami():
    time, level = sea(26, tide=2)
    result = cleaned(time, np.minimum(level, 9), highest=9)
    assert (result.reason[level >= 9] == Reason.AT_LEAST).all()
    assert not result.alert.any()


@pytest.mark.parametrize("interval", [15, 60])
def test_a_harbour_is_dry_below_its_bed_level(interval):
    time, level = sea(26, interval, tide=3)
    result = cleaned(time, np.maximum(level, 7), bed_level=7)
    assert (result.reason[level < 7] == Reason.DRY).all()
    assert (result.flag[level > 7.1] == Flag.GOOD).all()
    assert not result.alert.any()


@pytest.mark.parametrize("seed", range(6))
def test_a_harbour_that_dries_needs_no_setting(seed):
    time, level = sea(6 * 24, tide=2, noise=0, seed=seed)
    level += 7 - np.quantile(level[time > 3 * 24 * HOUR], 0.2)
    noise = np.random.default_rng(seed).normal(0, 0.002, len(time))
    result = cleaned(time, (np.maximum(level, 7) + noise).round(3))
    is_well_dry = (level < 6.75) & (time > 3 * 24 * HOUR)
    assert (result.reason[is_well_dry] == Reason.DRY).mean() > 0.8
    assert (result.flag[level > 7.2] == Flag.GOOD).mean() > 0.99
    assert not result.alert.any()


@pytest.mark.parametrize("start", [[-3], [-2.2, -6], [0.4, 1.1, 2.8]], ids=["jump", "fall of metres", "speeding up"])
def test_a_fault_that_is_caught_on_its_way_is_no_front(start):
    time, level = sea(3)
    level[120:126] = level[119] + np.array(start + start[-1:] * 6)[:6]
    assert not cleaned(time, level).alert.any()


def test_a_dropout_that_ends_by_degrees_is_no_front():
    time, level = sea(3)
    level[120:123] -= [2.8, 1.6, 0.7]
    assert not cleaned(time, level).alert.any()
