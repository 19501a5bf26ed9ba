"""The alert comes quickly, says what raised it, cannot be deafened, and ends only on water that is seen to be calm."""

import numpy as np
import pandas as pd
import pytest

from cleaner_support import HOUR, MINUTE, between, bore, cleaned, delay, samples, sea, wave
from marigraph_core.cleaning.cleaner import Cleaner
from marigraph_core.cleaning.samples import Site
from marigraph_core.quality import Reason, ThresholdTerm, Trigger, alert_level

ARRIVAL = 2 * HOUR + 2


def first_trigger(result):
    return Trigger(result.trigger[result.alert > 2][0])


def last_raised_hour(result):
    return result.time[result.alert > 2][-1] / HOUR


@pytest.mark.parametrize(("interval", "minutes"), [(5, 2), (60, 6)])
@pytest.mark.parametrize("height", [6, -6, 1])
def test_a_large_wave_alerts_within_minutes(interval, minutes, height):
    time, level = sea(3, interval)
    result = cleaned(time, level + wave(time, ARRIVAL, height, 15 * MINUTE))
    assert 0 <= delay(result, ARRIVAL) <= minutes


@pytest.mark.parametrize("interval", [5, 60])
@pytest.mark.parametrize("shape", [wave, bore])
@pytest.mark.parametrize("height", [6, 1])
def test_a_large_wave_loses_no_sample(interval, shape, height):
    time, level = sea(3, interval)
    level += shape(time, ARRIVAL, height)
    np.testing.assert_array_equal(cleaned(time, level).level, level)


@pytest.mark.parametrize(("interval", "minutes"), [(5, 3), (60, 7)])
def test_a_bore_alerts(interval, minutes):
    time, level = sea(3, interval)
    assert 0 <= delay(cleaned(time, level + bore(time, ARRIVAL, 2)), ARRIVAL) <= minutes


@pytest.mark.parametrize(
    ("harbour", "height", "minutes"),
    [({"noise": 0.003, "seiche": 0.002}, 0.05, 15), ({"tide": 5}, 0.15, 15), ({"seiche": 0.04}, 0.4, 15)],
    ids=["calm", "ten-metre tide", "seiche"],
)
def test_a_small_wave_is_found(harbour, height, minutes):
    time, level = sea(31, **harbour)
    assert 0 <= delay(cleaned(time, level + wave(time, 30 * HOUR, height)), 30 * HOUR) <= minutes


def test_six_minute_samples_alert_too():
    time, level = sea(30, 360)
    assert 0 <= delay(cleaned(time, level + wave(time, 24 * HOUR, 0.8, 27 * MINUTE)), 24 * HOUR) <= 24


def test_samples_a_quarter_of_an_hour_apart_never_alert():
    time, level = sea(100, 900)
    assert not cleaned(time, level + wave(time, 80 * HOUR, 3, 70 * MINUTE)).alert.any()


@pytest.mark.parametrize(
    ("noise", "height", "period_minutes", "trigger"),
    [(0.002, 0.06, 8, Trigger.SHORT_WAVE), (0.03, 0.25, 70, Trigger.LONG_WAVE)],
)
def test_the_alert_names_the_band_that_raised_it(noise, height, period_minutes, trigger):
    time, level = sea(32, noise=noise)
    assert first_trigger(cleaned(time, level + wave(time, 30 * HOUR, height, period_minutes * MINUTE))) == trigger


@pytest.mark.parametrize("interval", [5, 60])
def test_the_backstop_works_in_a_gauges_first_minutes(interval):
    time, level = sea(0.5, interval)
    result = cleaned(time, level + wave(time, 4 * MINUTE, 1.5))
    assert 0 <= delay(result, 4 * MINUTE) <= 6
    assert first_trigger(result) == Trigger.BACKSTOP


def test_the_backstop_works_in_a_harbour_whose_own_seiche_is_large():
    time, level = sea(50, seiche=0.12)
    assert 0 <= delay(cleaned(time, level + wave(time, 48 * HOUR, 1.0)), 48 * HOUR) <= 15


def test_a_wave_that_builds_over_hours_alerts_while_it_is_small():
    time, level = sea(36)
    amplitude = np.clip((time - 30 * HOUR) / (6 * HOUR), 0, 1) ** 2 * 0.5
    result = cleaned(time, level + amplitude * np.sin(2 * np.pi * time / (25 * MINUTE)))
    assert 0 < amplitude[result.alert > 2][0] < 0.1


@pytest.mark.parametrize(
    "earlier_event",
    [
        lambda time: wave(time, 24 * HOUR, 2) * between(time, 24 * HOUR, 10 * HOUR),
        lambda time: 0.9 * between(time, 46 * HOUR, HOUR),
        lambda time: np.random.default_rng(0).uniform(-1, 1, len(time)) * between(time, 46 * HOUR, 20 * MINUTE),
    ],
    ids=["tsunami", "boat", "wild readings"],
)
def test_an_earlier_event_does_not_raise_the_smallest_wave(earlier_event):
    time, level = sea(49)
    undisturbed = cleaned(time, level).smallest_wave[-30:]
    assert np.median(cleaned(time, level + earlier_event(time)).smallest_wave[-30:] / undisturbed) < 1.3


def test_ships_that_pass_every_few_hours_do_not_raise_the_smallest_wave():
    time, level = sea(48, 5)
    drawdown = 0.3 * np.exp(-(((time % (4 * HOUR) - HOUR) / 35) ** 2))
    assert np.nanmedian(cleaned(time, level - drawdown).smallest_wave[-3000:]) < 0.08


@pytest.mark.parametrize("harbour", [{}, {"seiche": 0.02}, {"noise": 0.03}], ids=["calm", "seiche", "noisy"])
@pytest.mark.parametrize(("share", "is_raised"), [(0.25, False), (1.5, True)])
def test_the_smallest_wave_that_is_published_is_true(harbour, share, is_raised):
    time, level = sea(51, **harbour)
    smallest = np.median(cleaned(time, level).smallest_wave[-60:])
    assert cleaned(time, level + wave(time, 50 * HOUR, share * smallest)).alert.any() == is_raised


def test_a_wave_that_the_sensors_own_error_could_make_raises_nothing():
    time, level = sea(22)
    level += wave(time, 20 * HOUR, 0.08)
    assert cleaned(time, level).alert.any()
    assert not Cleaner(Site(60)).feed(samples(time, level, sensor_error=0.15)).alert.any()


def test_a_flood_tide_that_steepens_on_every_tide_is_no_tsunami():
    time, level = sea(10 * 24, tide=2)
    steepened = np.interp(time, time - 2000 * (level - 8), level)
    assert not cleaned(time, steepened).alert[time > 25 * HOUR].any()


def test_the_alert_stands_through_the_lulls_of_a_long_tsunami():
    time, level = sea(50)
    envelope = 0.8 * np.abs(np.sin(np.pi * (time - 10 * HOUR) / (3 * HOUR))) ** 4 * (time > 10 * HOUR)
    result = cleaned(time, level + envelope * np.sin(2 * np.pi * time / (22 * MINUTE)))
    assert (result.alert[time > 11 * HOUR] > 2).all()


@pytest.mark.parametrize(("height", "least_hours", "most_hours"), [(0.06, 0, 0.6), (0.3, 2, 4.2), (1, 3.5, 4.2)])
def test_the_calm_that_ends_an_alert_is_longer_after_larger_waves(height, least_hours, most_hours):
    time, level = sea(27)
    result = cleaned(time, level + wave(time, 20 * HOUR, height) * (time < 21 * HOUR))
    assert least_hours - 0.1 <= last_raised_hour(result) - 21 <= most_hours


def test_a_small_wave_that_goes_on_is_one_alert():
    time, level = sea(33)
    result = cleaned(time, level + wave(time, 30 * HOUR, 0.06))
    assert (result.alert[time > 30.5 * HOUR] > 2).all()


def test_a_gap_does_not_count_as_calm_water():
    time, level = sea(14)
    level += wave(time, ARRIVAL, 1) * (time < 3 * HOUR)
    is_seen = ~between(time, 3 * HOUR, 5 * HOUR)
    assert 11.5 <= last_raised_hour(cleaned(time[is_seen], level[is_seen])) < 12.5


@pytest.mark.parametrize("interval", [5, 60])
def test_wreckage_under_the_sensor_is_no_calm_water_where_there_is_no_tide(interval):
    time, level = sea(20, interval, tide=0.0)
    level += wave(time, 10 * HOUR, 1.0)
    wreckage = 9.5 + np.random.default_rng(0).normal(0, 0.002, len(time)).round(3)
    assert cleaned(time, np.where(time > 11 * HOUR, wreckage, level)).alert[-1] > 2


def test_the_level_follows_the_waves_of_the_last_hours():
    time, level = sea(30)
    result = cleaned(time, level + wave(time, 14 * HOUR, 2.5))
    assert [result.alert[hour * 60] for hour in (15, 22, 29)] == [10, 8, 6]


def test_a_sea_that_stays_rough_becomes_the_new_normal():
    time, level = sea(9 * 24)
    result = cleaned(time, level + 0.15 * np.sin(2 * np.pi * time / (17 * MINUTE)) * (time > 24 * HOUR))
    assert 4 * 24 < last_raised_hour(result) < 8 * 24


@pytest.mark.parametrize(("amplitude", "level"), [(0.02, 3), (0.12, 4), (0.2, 5), (-0.5, 7), (1, 8), (2, 10), (30, 10)])
def test_the_level_of_a_wave(amplitude, level):
    assert alert_level(amplitude) == level


@pytest.mark.parametrize(("interval", "seen_s"), [(5, 40), (5, 100), (60, 130), (60, 600)])
def test_a_sensor_that_dies_in_mid_wave_leaves_the_alert_raised(interval, seen_s):
    time, level = sea(8, interval)
    level += wave(time, ARRIVAL, -4)
    result = cleaned(time, np.where(time > ARRIVAL + seen_s, np.nan, level))
    assert (result.alert[time > ARRIVAL + seen_s + 2 * interval] > 2).all()


def test_small_waves_during_maintenance_raise_nothing():
    time, level = sea(3, 5)
    at_work = between(time, ARRIVAL, 20 * MINUTE)
    assert not cleaned(time, level + wave(time, ARRIVAL, 0.3) * at_work, at_work * Reason.MAINTENANCE).alert.any()


def test_a_large_wave_during_maintenance_alerts():
    time, level = sea(3, 5)
    result = cleaned(time, level + wave(time, ARRIVAL, 2.5), (time > HOUR) * Reason.MAINTENANCE)
    assert 0 <= delay(result, ARRIVAL) <= 2


def test_it_says_when_it_is_not_armed():
    time, level = sea(3, 5, tide=5)
    level[between(time, HOUR, HOUR)] = np.nan
    cleaner = Cleaner(Site(5))
    armed = []
    for minute in range(180):
        part = slice(12 * minute, 12 * minute + 12)
        cleaner.feed(samples(time[part], level[part]))
        armed.append(cleaner.alert.armed)
    assert [armed[minute] for minute in (5, 30, 70, 119, 140)] == [False, True, False, False, True]


def test_the_state_describes_the_event():
    time, level = sea(2.2, 5)
    cleaner = Cleaner(Site(5))
    result = cleaner.feed(samples(time, level + wave(time, ARRIVAL, -1.5, 40 * MINUTE)))
    assert cleaner.alert.onset == result.time[result.alert > 2][0]
    assert cleaner.alert.trigger == first_trigger(result).label
    assert cleaner.alert.peak == pytest.approx(-1.5, abs=0.15)
    assert cleaner.alert.departure < -1


def test_the_real_tsunami_at_kahului_stays_in_alert_to_the_end_of_its_record(data):
    record = pd.read_csv(data / "records/kahului_2011.csv")
    result = cleaned(60.0 * np.arange(len(record)), record.level.to_numpy())
    arrival = record.time.searchsorted("2011-03-11T13:30")
    assert not result.alert[:arrival].any()
    assert (result.alert[arrival + 5 :] > 2).all()


@pytest.mark.parametrize(
    ("seiche", "sensor_error", "term"),
    [(0.0, 0.0, ThresholdTerm.FLOOR), (0.03, 0.0, ThresholdTerm.SEA_STATE), (0.0, 0.2, ThresholdTerm.SENSOR_ERROR)],
)
def test_the_alert_names_the_term_that_set_its_threshold(seiche, sensor_error, term):
    time, level = sea(31, noise=0.001, seiche=seiche, tide=0.1)
    cleaner = Cleaner(Site(60))
    result = cleaner.feed(samples(time, level + wave(time, 30 * HOUR, 0.35), sensor_error=sensor_error))
    assert set(result.threshold_term[result.alert > 2]) == {term}
    assert cleaner.alert.threshold_term == term.label


def test_the_alert_gives_the_threshold_that_its_wave_passed():
    time, level = sea(31)
    cleaner = Cleaner(Site(60))
    result = cleaner.feed(samples(time, level + wave(time, 30 * HOUR, 0.35), sensor_error=0.2))
    np.testing.assert_array_equal(result.threshold, np.where(result.alert > 2, 0.2, np.nan))
    assert cleaner.alert.threshold == 0.2


def test_the_state_says_how_long_ago_a_trigger_fired():
    time, level = sea(23)
    cleaner = Cleaner(Site(60))
    cleaner.feed(samples(time, level + wave(time, 20 * HOUR, 1) * (time < 21 * HOUR)))
    assert cleaner.alert.level > 2
    assert cleaner.alert.since_trigger == pytest.approx(2 * HOUR, abs=30 * MINUTE)
