"""Water moves by degrees. That tells it from faults when the sensor's scale is unknown, and from boats."""

import numpy as np
import pytest

from cleaner_support import HOUR, MINUTE, between, bore, cleaned, delay, samples, sea, wave
from marigraph_core.cleaning.cleaner import Cleaner
from marigraph_core.cleaning.samples import Site
from marigraph_core.quality import Flag, Reason

ARRIVAL = 2 * HOUR + 2


@pytest.mark.parametrize(("height", "period", "minutes"), [(6, 20, 5), (-6, 20, 5), (6, 35, 5), (-6, 11, 8)])
def test_a_wave_clipped_by_an_unknown_scale_alerts(height, period, minutes):
    time, level = sea(3, tide=0.2)
    result = cleaned(time, np.clip(level + wave(time, ARRIVAL, height, period * MINUTE), 5.5, 10.5))
    assert 0 <= delay(result, ARRIVAL) <= minutes
    assert np.isfinite(result.level[time > ARRIVAL + minutes * MINUTE]).all()


@pytest.mark.parametrize("start", [[-3], [-2.2, -6], [0.4, 1.1, 2.8]], ids=["leap", "fall of metres", "speeding up"])
def test_a_fault_that_is_caught_on_its_way_is_no_front(start):
    time, level = sea(3)
    level[120:126] = level[119] + np.array(start + start[-1:] * 6)[:6]
    assert not cleaned(time, level).alert.any()


def test_a_dropout_that_ends_by_degrees_is_no_front():
    time, level = sea(3)
    level[120:123] -= [2.8, 1.6, 0.7]
    assert not cleaned(time, level).alert.any()


def test_a_sensor_that_dies_on_a_steep_front_alerts():
    time, level = sea(2.5)
    level[120:124] -= [0.15, 1.8, 3.1, 3.55]
    level[124:] = np.nan
    assert cleaned(time, level).alert[-1] == 10


def behind_an_obstruction(rise):
    """The sonar sees nothing but a nearer surface for 30 s, and then takes it for the water."""
    time, level = sea(2.5, 5)
    hidden = between(time, ARRIVAL, 30)
    return time, cleaned(time, np.where(hidden, np.nan, level + rise(time)), hidden * Reason.OBSTRUCTED)


def test_a_boat_whose_deck_wanders_is_suspect_and_raises_no_alert():
    time, result = behind_an_obstruction(lambda t: between(t, ARRIVAL, 20 * MINUTE) * (0.9 + 0.1 * np.sin(t / 25)))
    assert not result.alert.any()
    assert (result.flag[between(time, ARRIVAL, 20 * MINUTE)] >= Flag.SUSPECT).all()
    assert (result.flag[time > ARRIVAL + 21 * MINUTE] == Flag.GOOD).all()


def test_a_bore_that_was_taken_for_an_obstruction_alerts_as_it_drains():
    _, result = behind_an_obstruction(lambda t: bore(t, ARRIVAL, 1.5))
    assert 0 <= delay(result, ARRIVAL) <= 4


def test_a_spike_on_a_crest_does_not_stay_in_the_peak():
    time, level = sea(3)
    level += wave(time, ARRIVAL, 0.3, 20 * MINUTE) * (1 + 0.15 * np.sin(time / 25))
    peaks = []
    for spike in np.arange(0, 0.6, 0.05):
        cleaner = Cleaner(Site(60))
        result = cleaner.feed(samples(time, level + spike * (time == 2 * HOUR + 45 * MINUTE)))
        if not spike or Reason.SPIKE in result.reason:
            peaks.append(abs(cleaner.alert.peak))
    assert len(peaks) > 4
    assert peaks == pytest.approx([peaks[0]] * len(peaks), abs=0.02)


def test_a_record_that_starts_in_a_dropout_recovers(data):
    level = np.genfromtxt(data / "records/rodrigues_2022_02.csv", delimiter=",", skip_header=1, usecols=1)[:1500]
    result = cleaned(60.0 * np.arange(len(level)), level)
    assert Flag.REJECTED not in result.flag[240:]
    assert np.nanmax(np.abs(result.departure[300:])) < 0.1
