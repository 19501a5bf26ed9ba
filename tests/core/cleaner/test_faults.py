"""Each kind of sensor fault is flagged for what it is, loses no real water, and raises no alert."""

import numpy as np
import pandas as pd
import pytest

from cleaner_support import HOUR, MINUTE, between, blind_band, cleaned, ragged, sea
from marigraph_core.quality import Flag, Reason


def rejected(result):
    return result.flag == Flag.REJECTED


@pytest.mark.parametrize(("interval", "size"), [(5, 0.1), (60, -0.1), (360, 0.5), (3600, -1.5)])
def test_spikes_of_one_to_three_samples_are_rejected_and_nothing_else(interval, size):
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
def test_ragged_dropouts_are_rejected_and_the_good_readings_between_are_kept(interval, after_gap):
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


@pytest.mark.parametrize("interval", [5, 60, 360])
@pytest.mark.parametrize("metres", [0.3, 5, -5])
def test_a_step_is_reported_and_accepted_but_is_no_tsunami(interval, metres):
    time, level = sea(2000 * interval / HOUR, interval)
    level[1500:] += metres
    result = cleaned(time, level)
    assert Reason.STEP in result.reason[1500:1540]
    assert (result.flag[1540:] == Flag.GOOD).all()
    assert rejected(result).sum() <= (max(8, 180 / interval) if metres < -1 else 0)
    assert not result.alert.any()


def test_a_blind_band_on_every_tide_raises_no_alert():
    time, level = sea(50, tide=4)
    result = cleaned(time, blind_band(level, 9, 0.35, np.random.default_rng(0)))
    assert Reason.FLAT in result.reason
    assert not result.alert.any()


def test_swell_that_doubles_each_hour_is_kept_and_raises_no_alert():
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
    assert rejected(result).sum() <= (40 if calm_hours else 4)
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


def test_an_hourly_storm_surge_is_kept():
    time, level = sea(1000, 3600, tide=1, noise=0.01)
    surge = 3 * np.exp(-(((time / HOUR - 800) / 3) ** 2))
    result = cleaned(time, level + surge)
    assert (result.level == level + surge).all()
    assert not result.alert.any()


def test_the_sensors_own_reasons_set_the_flag():
    time, level = sea(1)
    reason = np.zeros(len(time))
    reason[[20, 30, 40]] = Reason.NO_ECHO, Reason.OBSTRUCTED, Reason.FEW_ECHOES
    level[[20, 30]] = np.nan
    result = cleaned(time, level, reason)
    assert list(result.flag[[20, 30, 40]]) == [Flag.MISSING, Flag.REJECTED, Flag.SUSPECT]
    assert (result.reason == reason).all()
    assert result.level[40] == level[40]


@pytest.mark.parametrize("interval", [15, 60])
def test_a_dry_harbour_is_dry_and_the_returning_tide_raises_no_alert(interval):
    time, level = sea(26, interval, tide=3)
    dry = level < 7
    result = cleaned(time, np.maximum(level, 7), bed_level=7)
    assert (result.reason[dry] == Reason.DRY).all()
    assert np.isnan(result.level[dry]).all()
    assert np.isfinite(result.level[level > 7.1]).all()
    assert not result.alert.any()


def test_the_real_datum_step_at_malakal_is_reported_and_no_tsunami(data):
    record = pd.read_csv(data / "records/malakal_2023.csv", parse_dates=["time"])[3000:4500]
    result = cleaned((record.time - record.time.iloc[0]).dt.total_seconds().to_numpy(), record.level.to_numpy())
    assert Reason.STEP in result.reason
    assert rejected(result).sum() <= 10
    assert not result.alert.any()
