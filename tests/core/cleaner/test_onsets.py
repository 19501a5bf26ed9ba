"""Waves that start out of a calm sea look like faults at first. None may be lost, least of all beside a real fault."""

import numpy as np
import pytest

from cleaner_support import HOUR, MINUTE, between, cleaned, delay, ragged, sea, wave
from marigraph_core.quality import Flag

ARRIVAL = 3 * HOUR


@pytest.mark.parametrize("height", [0.3, -1.2, 4])
@pytest.mark.parametrize("late", [3, 25, 47])
def test_the_first_crest_of_a_ten_minute_wave_is_kept(height, late):
    time, level = sea(3.5)
    result = cleaned(time, level + wave(time, ARRIVAL + late, height, 10 * MINUTE))
    assert Flag.REJECTED not in result.flag


@pytest.mark.parametrize("period_minutes", [6, 8, 10, 14])
@pytest.mark.parametrize("height", [0.3, -4])
@pytest.mark.parametrize("late", [3, 35])
def test_a_short_wave_out_of_a_calm_sea_alerts_within_a_quarter_of_an_hour(period_minutes, height, late):
    time, level = sea(3.5)
    result = cleaned(time, level + wave(time, ARRIVAL + late, height, period_minutes * MINUTE))
    assert 0 <= delay(result, ARRIVAL) <= 15


def test_a_fault_shaped_like_a_crest_is_rejected_since_the_sea_then_rests():
    time, level = sea(3)
    level[120:123] += [0.5, 0.55, 0.5]
    assert list(np.flatnonzero(cleaned(time, level).flag == Flag.REJECTED)) == [120, 121, 122]


@pytest.mark.parametrize(
    "fault",
    [
        lambda time: 2.5 * between(time, ARRIVAL + MINUTE, 3 * MINUTE),
        lambda time: -1.8 * (time > ARRIVAL - 7 * MINUTE),
        lambda time: 0.9 * (time % (11 * MINUTE) == 0) * (time > HOUR),
    ],
    ids=["a bird at the onset", "a step just before", "spikes all day"],
)
def test_a_fault_does_not_hide_a_short_wave(fault):
    time, level = sea(4)
    result = cleaned(time, level + fault(time) + wave(time, ARRIVAL, 0.6, 8 * MINUTE))
    assert 0 <= delay(result, ARRIVAL) <= 25


@pytest.mark.parametrize("seed", range(8))
def test_a_wave_that_comes_during_a_dropout_alerts(seed):
    time, level = sea(3.3, 5, noise=0.001)
    level += wave(time, ARRIVAL, 3, 11 * MINUTE)
    level, _ = ragged(time, level, ARRIVAL - 50, 75, np.random.default_rng(seed), fall=2.7)
    assert 0 <= delay(cleaned(time, level), ARRIVAL) <= 4


@pytest.mark.parametrize("seed", range(4))
def test_missing_samples_do_not_make_a_large_wave_look_ragged(seed):
    time, level = sea(4, seed=seed)
    level += wave(time, 3 * HOUR, 2, 20 * MINUTE)
    level[seed::4] = np.nan
    assert 0 <= delay(cleaned(time, level), 3 * HOUR) <= 8


@pytest.mark.parametrize("period_minutes", [25, 30, 40])
def test_a_wave_that_was_withheld_behind_a_spike_alerts_soon_after_it_is_proved(period_minutes):
    time, level = sea(4)
    level += wave(time, 3 * HOUR, 0.4, period_minutes * MINUTE) + 0.8 * between(time, 3 * HOUR, 2 * MINUTE)
    assert 0 <= delay(cleaned(time, level), 3 * HOUR) <= 16


def test_a_burst_of_wild_readings_does_not_blind_the_alert():
    time, level = sea(3.3, 5)
    level += between(time, ARRIVAL - 20 * MINUTE, 2 * MINUTE) * np.random.default_rng(0).uniform(-1, 1, len(time))
    assert 0 <= delay(cleaned(time, level + wave(time, ARRIVAL, 1)), ARRIVAL) <= 3


@pytest.mark.parametrize("seed", range(4))
def test_swell_that_arrives_within_minutes_raises_no_alert(seed):
    rng = np.random.default_rng(seed)
    time, level = sea(3.5, 5, noise=0.001, seed=seed)
    swell = np.sin(2 * np.pi * time[:, None] / rng.uniform(11, 20, 30) + rng.uniform(0, 7, 30)).sum(axis=1)
    assert not cleaned(time, level + 0.08 * swell * np.clip((time - ARRIVAL) / (3 * MINUTE), 0, 1)).alert.any()
