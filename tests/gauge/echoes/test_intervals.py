"""Intervals and their means."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from echo_support import NO_ECHO, Scene
from marigraph_core.quality import Reason
from marigraph_gauge.echoes import FARTHEST_MM, NEAREST_MM, Echoes


def steady(start, range_mm=4000):
    return [(start + step / 6, range_mm) for step in range(30)]


@pytest.mark.parametrize("rate", [1, 2, 4, 6])
def test_the_mean_is_the_waters_at_any_rate_of_ranging(rate):
    assert Scene(600, rate=rate).read().run().followed(within=30) > 0.95


def test_an_interval_describes_its_echoes():
    readings = [(100 + step / 6, [4000, 4020, NO_ECHO][step % 3]) for step in range(30)]
    (interval,) = Echoes().feed(readings, now=105)
    assert interval == (100, pytest.approx(4010, abs=1), 30, 20, pytest.approx(0.01), Reason.NONE)


@pytest.mark.parametrize(("now", "ranges"), [(14.99, []), (15, [4000])])
def test_an_interval_is_given_as_soon_as_it_ends(now, ranges):
    assert [interval.range_mm for interval in Echoes().feed(steady(10), now)] == ranges


def test_silence_is_no_data():
    intervals = Echoes().feed(steady(10), now=26)
    assert [interval.reason for interval in intervals] == [Reason.NONE, Reason.NO_DATA, Reason.NO_DATA]


def test_a_reading_that_is_too_late_for_its_interval_is_ignored():
    echoes = Echoes()
    echoes.feed(steady(10), now=15)
    assert echoes.feed([(14.9, 4000)]) + echoes.flush() == []


def test_readings_stamped_in_whole_seconds_give_the_same_means():
    readings = Scene(300).read().readings()
    assert str(Echoes().feed([(time // 1, mm) for time, mm in readings])) == str(Echoes().feed(readings))


@pytest.mark.parametrize(("share", "reason"), [(0.3, Reason.NONE), (0.6, Reason.FEW_ECHOES), (1, Reason.NO_ECHO)])
def test_lost_echoes_give_a_reason(share, reason):
    scene = Scene(300).read(lost=0, strays=0).lose(100, 300, share).run()
    assert np.median(scene.reason[scene.between(100, 300)]) == reason


def test_a_storm_is_not_biased_by_spray_or_lost_troughs():
    scene = Scene(1800, waves=375, period=7).read().storm().run()
    assert scene.followed(within=100) > 0.97
    assert abs(np.nanmean(scene.error)) < 10


@pytest.mark.parametrize("waves", [4, 40, 100])
@pytest.mark.parametrize("share", [0.3, 0.5])
def test_rain_does_not_raise_the_water(waves, share):
    scene = Scene(900, waves, period=4).read().rain(120, 900, share).run()
    assert scene.followed(within=100) > 0.9
    assert np.abs(np.nanmean(scene.error.reshape(-1, 12), axis=1)).max() < 20


@pytest.mark.parametrize("seed", range(3))
def test_rain_that_hides_the_water_gives_no_level(seed):
    scene = Scene(900, seed=seed).read().rain(120, 700, share=1).run()
    assert scene.reasons(120, 700) <= {Reason.NO_ECHO, Reason.OBSTRUCTED, Reason.FEW_ECHOES}
    assert not scene.wrong()
    assert scene.followed(710) == 1


def test_after_a_reset_the_surface_in_view_is_the_water():
    echoes = Echoes()
    assert echoes.feed(steady(0) + steady(5, 3000), now=10)[-1].reason == Reason.OBSTRUCTED
    echoes.reset()
    assert echoes.feed(steady(10, 3000), now=15)[-1].range_mm == 3000


@pytest.mark.parametrize(("number", "target", "share"), [(2, 2052, 0.99), (3, 1690, 0.99), (6, 1648, 0.6)])
@pytest.mark.parametrize("no_echo", [5000, NO_ECHO])
def test_real_readings_of_a_fixed_target_give_its_range(data, number, target, share, no_echo):
    """An MB7389 at 1 Hz. Its code for no echo, 5000, is a range on ours, and must not be followed either."""
    time, mm = np.loadtxt(
        data / f"devices/mb7389_pole_test_{number}.txt", delimiter=",", skiprows=4, usecols=(1, 3), unpack=True
    )
    intervals = Echoes().feed(zip(time, np.where(mm == 5000, no_echo, mm).astype(int).tolist(), strict=True))
    ranges = np.array([interval.range_mm for interval in intervals])
    assert np.isfinite(ranges).mean() > share
    assert np.nanmax(np.abs(ranges - target)) < 50


bursts = st.lists(
    st.tuples(
        st.sampled_from([0, 1 / 6, 1 / 6, 1 / 6, 1, 7]),  # seconds between readings
        st.integers(0, 11_000),  # the first range
        st.sampled_from([0, 3, 60, -60, 300, -300]),  # its change with each reading
        st.integers(1, 40),
    ),
    max_size=25,
)


@given(bursts, st.data())
def test_any_readings_give_sound_intervals_however_they_are_cut(bursts, data):
    ranges = [first + step * count for _, first, step, size in bursts for count in range(size)]
    times = np.cumsum([gap for gap, *_, size in bursts for _ in range(size)]).tolist()
    readings = list(zip(times, ranges, strict=True))
    whole = Echoes()
    expected = whole.feed(readings) + whole.flush()

    echoes, found, first = Echoes(), [], 0
    for end in [*sorted(data.draw(st.lists(st.integers(1, max(len(readings), 1))))), len(readings)]:
        found += echoes.feed(readings[first:end], now=times[end] if end < len(times) else None)
        first = end
    assert str(found + echoes.flush()) == str(expected)
    assert sum(interval.readings for interval in expected) == len(readings)
    assert all(interval.echoes <= interval.readings for interval in expected)
    assert all(math.isnan(each.range_mm) or NEAREST_MM <= each.range_mm <= FARTHEST_MM for each in expected)


@pytest.mark.parametrize("first", [600, 627], ids=["within an interval", "at its end"])
def test_three_strays_on_a_line_do_not_lead_the_water_away(first):
    readings = [(step / 6, 4000 + step % 3) for step in range(1200)]
    for step, mm in enumerate([3400, 2800, 2150], first):
        readings[step] = step / 6, mm
    after = [interval.range_mm for interval in Echoes().feed(readings) if interval.start >= (first + 3) // 30 * 5]
    assert after == pytest.approx([4001] * len(after), abs=2)
