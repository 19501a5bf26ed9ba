"""Each kind of sensor fault is flagged for what it is, loses no real water, and raises no alert."""

import numpy as np
import pytest

from cleaner_support import HOUR, MINUTE, between, blind_band, cleaned, ragged, sea
from marigraph_core.quality import Flag, Reason


def rejected(result):
    return result.flag == Flag.REJECTED


@pytest.mark.parametrize(("interval", "size"), [(5, 0.1), (60, -0.1), (360, 0.5), (3600, -1.5)])
def test_spikes_of_one_to_three_samples_are_all_that_is_rejected(interval, size):
    time, level = sea(900 * interval / HOUR, interval, tide=1.5)
    bad = np.isin(np.arange(len(time)), [300, 450, 451, 700, 701, 702])
    result = cleaned(time, level + size * bad)
    assert (rejected(result) == bad).all()
    assert (result.reason[bad] == Reason.SPIKE).all()
    assert (result.level[~bad] == level[~bad]).all()
    assert not result.alert.any()


@pytest.mark.parametrize("where", [0, 1, 4])
def test_a_spike_in_the_first_minute_is_rejected(where):
    time, level = sea(0.2, 5)
    level[where] += 1.5
    result = cleaned(time, level)
    assert list(np.flatnonzero(rejected(result))) == [where]
    assert not result.alert.any()


@pytest.mark.parametrize(("interval", "size"), [(5, 0.08), (60, -0.3), (360, 1.0)])
def test_one_bad_sample_in_five_from_the_start_is_not_learnt_as_normal(interval, size):
    time, level = sea(1500 * interval / HOUR, interval)
    bad = np.arange(len(time)) % 5 == 2
    result = cleaned(time, level + size * bad)
    assert rejected(result)[bad].mean() > 0.95
    assert rejected(result)[~bad].sum() <= 3
    assert not result.alert.any()


@pytest.mark.parametrize("interval", [5, 60])
@pytest.mark.parametrize("after_gap", [False, True])
def test_ragged_dropouts_are_rejected_without_the_good_readings_between(interval, after_gap):
    time, level = sea(4, interval)
    level, bad = ragged(time, level, 3 * HOUR, 30 * MINUTE, np.random.default_rng(3))
    level[between(time, 2.7 * HOUR, 0.3 * HOUR * after_gap)] = np.nan
    result = cleaned(time, level)
    assert (rejected(result) == bad).all()
    assert not result.alert.any()


@pytest.mark.parametrize("pattern", range(1, 128, 6))
def test_no_pattern_of_dropouts_passes_for_a_wave(pattern):
    time, level = sea(1.2)
    level[30:50] = np.nan
    level[50:57] *= pattern >> np.arange(7) & 1 ^ 1
    result = cleaned(time, level)
    assert (rejected(result) == (level == 0)).all()
    assert not result.alert.any()


def test_hours_of_zeros_are_not_a_new_datum():
    time, level = sea(12)
    bad = between(time, 6 * HOUR, 3 * HOUR)
    result = cleaned(time, np.where(bad, 0, level))
    assert (rejected(result) == bad).all()
    assert not result.alert.any()


def test_a_blind_band_on_every_tide_raises_no_alert():
    time, level = sea(50, tide=4)
    result = cleaned(time, blind_band(level, 9, 0.35, np.random.default_rng(0)))
    assert Reason.FLAT in result.reason
    assert not result.alert.any()


def test_swell_that_doubles_each_hour_is_the_sea():
    time, level = sea(20)
    level += np.random.default_rng(0).normal(0, 0.01, len(time)) * 2 ** np.clip(time / HOUR - 12, 0, 4)
    result = cleaned(time, level)
    assert rejected(result).sum() <= 2
    assert not result.alert.any()


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("calm_hours", [0, 1])
def test_a_storm_at_the_start_or_after_a_gap_is_the_sea(seed, calm_hours):
    time, level = sea(1.5 * calm_hours + 0.5, 5)
    level += np.random.default_rng(seed).normal(0, 0.2, len(time)) * (time >= calm_hours * HOUR)
    level[between(time, HOUR, calm_hours * HOUR / 2)] = np.nan
    result = cleaned(time, level)
    assert rejected(result).sum() <= (40 if calm_hours else 15)
    assert not result.alert.any()


def test_a_frozen_value_is_flagged_even_with_every_other_sample_missing():
    time, level = sea(16, tide=0.05)
    frozen = between(time, 10 * HOUR, 3 * HOUR)
    level[frozen] = np.resize([level[frozen][0], np.nan], frozen.sum())
    result = cleaned(time, level)
    reasons = result.reason[frozen][::2]
    assert (reasons[20:] != Reason.NONE).all()
    assert (reasons[-30:] == Reason.STUCK).all()
    assert not rejected(result)[~frozen].any()
    assert not result.alert.any()


def test_a_reading_that_sticks_for_twenty_minutes_in_a_large_tide_raises_no_alert():
    time, level = sea(120, tide=3, seed=20)
    rng = np.random.default_rng(1)
    for start in range(1800, len(level) - 100, 307):
        level[start : start + 20] = level[start] + rng.normal(0, 0.002, 20).round(3)
    assert not cleaned(time, level).alert.any()


def test_slack_water_read_to_the_centimetre_is_good():
    time, level = sea(50, tide=0.1, noise=0.001, seiche=0.001)
    assert (cleaned(time, level.round(2)).flag == Flag.GOOD).all()


def test_only_the_missing_sample_is_missing():
    time, level = sea(1)
    level[30] = np.nan
    assert list(cleaned(time, level).flag[28:33]) == [1, 1, 9, 1, 1]


@pytest.mark.parametrize("value", [99.99, -9999, np.inf])
def test_an_impossible_level_is_out_of_range(value):
    time, level = sea(2)
    level[60:80] = value
    result = cleaned(time, level)
    assert (result.reason[60:80] == Reason.OUT_OF_RANGE).all()
    assert rejected(result).sum() == 20


def test_the_sensors_own_reasons_set_the_flag():
    time, level = sea(1)
    reason = np.zeros(len(time))
    reason[[20, 30, 40]] = Reason.NO_ECHO, Reason.OBSTRUCTED, Reason.FEW_ECHOES
    level[[20, 30]] = np.nan
    result = cleaned(time, level, reason)
    assert list(result.flag[[20, 30, 40]]) == [Flag.MISSING, Flag.REJECTED, Flag.SUSPECT]
    assert (result.reason == reason).all()
    assert result.level[40] == level[40]


def test_bursts_of_random_readings_hardly_ever_alert():
    time, level = sea(200)
    is_wild = (time > 20 * HOUR) & (time % (3 * HOUR) < 20 * MINUTE)
    result = cleaned(time, level + is_wild * np.random.default_rng(0).uniform(-1, 1, len(time)))
    assert np.count_nonzero(np.diff(result.alert > 2)) <= 2


def test_a_record_that_starts_in_a_dropout_recovers():
    time, level = sea(3)
    level[:10] = np.random.default_rng(0).normal(0, 0.003, 10)
    result = cleaned(time, level)
    assert (result.flag[30:] == Flag.GOOD).all()
    assert not result.alert.any()
