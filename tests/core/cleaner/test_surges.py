"""A level that stays further from the tide than the station's surges go is suspect, at any sampling interval."""

import numpy as np
import pytest

from cleaner_support import HOUR, between, cleaned, sea, wave
from marigraph_core.quality import Flag, Reason

DAY = 24 * HOUR


@pytest.mark.parametrize("interval", [360, 900, 3600])
def test_a_gauge_that_slowly_loses_its_tide_is_suspect(interval):
    time, level = sea(100 * 24, interval, tide=2.5)
    loss = np.clip((time - 80 * DAY) / (3 * DAY), 0, 1)
    faulty = level + loss * (5.5 - level)
    result = cleaned(time, faulty, attended=False)
    assert (result.flag[np.abs(faulty - level) > 1] == Flag.GOOD).mean() < 0.05
    assert (result.flag[loss == 0] == Flag.GOOD).mean() > 0.995


@pytest.mark.parametrize("metres", [0.9, 3])
def test_a_storm_surge_keeps_its_levels(metres):
    time, level = sea(1000, 3600, tide=1, noise=0.01)
    level += metres * np.exp(-(((time / HOUR - 800) / 3) ** 2))
    np.testing.assert_array_equal(cleaned(time, level).level, level)


def test_a_tsunami_of_metres_is_not_implausible():
    time, level = sea(6 * 24)
    assert Reason.IMPLAUSIBLE not in cleaned(time, level + wave(time, 5 * DAY, 5)).reason


def test_a_still_level_metres_from_the_tide_is_rejected():
    time, level = sea(10 * 24, 360, tide=0.2)
    climb = 7 * np.clip((time - 8 * DAY) / HOUR, 0, 1)
    noise = np.random.default_rng(0).normal(0, 0.002, len(time))
    result = cleaned(time, np.where(climb < 7, level + climb, 15 + noise))
    assert (result.reason[between(time, 8 * DAY + 2 * HOUR, DAY)] == Reason.STUCK).all()


def test_a_new_datum_after_a_long_gap_is_learned():
    time, level = sea(150 * 24, 900)
    is_kept = ~between(time, 60 * DAY, 30 * DAY)
    result = cleaned(time[is_kept], (level + 2 * (time > 70 * DAY))[is_kept], attended=False)
    assert (result.flag[result.time > 110 * DAY] == Flag.GOOD).all()


def test_a_fault_that_grows_over_months_does_not_become_usual():
    time, level = sea(300 * 24, 900, tide=2)
    growth = np.clip((time - 200 * DAY) / (100 * DAY), 0, 1)
    error = 3 * growth * np.sin(2 * np.pi * time / (31 * HOUR))
    result = cleaned(time, level + error, attended=False)
    assert (result.flag[np.abs(error) > 1.5] == Flag.GOOD).mean() < 0.05


def test_two_quiet_days_do_not_make_a_stations_first_storm_implausible():
    time, level = sea(14 * 24, 900, tide=2)
    level += 1.3 * np.sin(2 * np.pi * (time - 60 * HOUR) / DAY) * between(time, 60 * HOUR, 140 * HOUR)
    assert Reason.IMPLAUSIBLE not in cleaned(time, level, attended=False).reason
