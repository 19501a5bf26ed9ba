import numpy as np
import pytest

from marigraph.waves import measure_wave

ONSET = 60


def decaying_wave(amplitude, period, step=5.0):
    times = np.arange(-1800, 4 * period, step)
    elapsed = times.clip(0)
    wave = amplitude * np.sin(2 * np.pi * elapsed / period) * np.exp(-elapsed / (6 * period))
    return times, wave + 0.008 * np.sin(2 * np.pi * times / 47)


@pytest.mark.parametrize("period", [240, 900, 2700])
@pytest.mark.parametrize("amplitude", [-0.15, 2.0])
def test_ripples_do_not_shorten_the_period(period, amplitude):
    assert measure_wave(*decaying_wave(amplitude, period), ONSET).period == pytest.approx(period, rel=0.06)


def test_there_is_no_period_before_the_water_has_turned_twice():
    times, wave = decaying_wave(1.0, 900)
    early = times < 0.6 * 900
    assert measure_wave(times[early], wave[early], ONSET).period is None


def test_the_gauges_peak_counts_before_the_records_have_reached_it():
    times = np.arange(-1800, 45, 5.0)
    measures = measure_wave(times, 0.006 * times.clip(0), ONSET, peak=0.4)
    assert measures.height == 0.4
    assert measures.arrival == pytest.approx(0, abs=5)


def test_a_wave_with_no_records_has_only_its_onset():
    measures = measure_wave(np.array([]), np.array([]), ONSET)
    assert (measures.arrival, measures.height, measures.period) == (ONSET, None, None)


@pytest.mark.parametrize("seed", range(6))
def test_the_height_never_falls_as_more_levels_come(seed):
    random = np.random.default_rng(seed)
    times, first = decaying_wave(random.choice([-0.31, 0.31]), random.uniform(400, 900))
    later = random.uniform(0, 1) * np.sin(2 * np.pi * (times - 700).clip(0) / random.uniform(300, 1200))
    residual = first + later + random.normal(0, 0.01, len(times))
    ends = range(np.searchsorted(times, ONSET + 20), len(times), 7)
    heights = [measure_wave(times[:end], residual[:end], ONSET).height for end in ends]
    assert heights == sorted(heights)
    assert heights[-1] > 2 * heights[0]
