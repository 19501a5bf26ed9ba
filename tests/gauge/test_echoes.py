import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from echo_support import NO_ECHO, Scene
from marigraph_core.quality import Reason
from marigraph_gauge.echoes import FARTHEST_MM, NEAREST_MM, Echoes

seas = pytest.mark.parametrize("waves", [0, 20, 70])


def ramp(scene, start, seconds):
    return np.clip((scene.time - start) / seconds, 0, 1)


@pytest.mark.parametrize("rate", [1, 2, 4, 6])
def test_the_mean_is_the_waters_at_any_rate_of_ranging(rate):
    scene = Scene(600, rate=rate).read().run()
    assert scene.followed(within=30) > 0.95
    assert not scene.wrong()


def test_an_interval_counts_its_echoes_and_their_spread():
    readings = [(100 + step / 6, [4000, 4020, NO_ECHO][step % 3]) for step in range(30)]
    (interval,) = Echoes().feed(readings, now=105)
    assert interval == (100, pytest.approx(4010, abs=1), 30, 20, pytest.approx(0.01), Reason.NONE)


def test_an_interval_is_given_when_it_ends_and_silence_is_no_data():
    echoes = Echoes()
    assert echoes.feed([(10 + step / 6, 4000) for step in range(30)], now=14.99) == []
    assert [interval.range_mm for interval in echoes.feed([], now=15)] == [4000]
    silent = echoes.feed([(14.9, 4000)], now=26)  # a reading too late for its interval
    assert [(interval.start, interval.reason) for interval in silent] == [(15, Reason.NO_DATA), (20, Reason.NO_DATA)]
    assert echoes.flush() == []


def test_readings_stamped_in_whole_seconds_give_the_same_means():
    readings = Scene(300).read().readings()
    assert str(Echoes().feed([(time // 1, mm) for time, mm in readings])) == str(Echoes().feed(readings))


@seas
@pytest.mark.parametrize("mm", [500, 1200, 2500, 4400])
def test_a_bird_is_never_the_water(waves, mm):
    scene = Scene(500, waves).read().block(201, 350, mm, scatter=15).block(250, 300, mm - 100, scatter=15).run()
    assert not scene.wrong()
    assert set(scene.reason[scene.between(205, 350)]) == {Reason.OBSTRUCTED}
    assert scene.followed(350) == 1


@seas
def test_the_water_is_measured_beside_a_ladder_which_never_takes_its_place(waves):
    scene = Scene(1200, waves).read().block(100, 400, 2000, share=0.6).block(400, 1100, 2000).run()
    assert scene.followed(100, 400, within=100) > 0.85
    assert np.mean(scene.reason[scene.between(100, 400)] == Reason.FEW_ECHOES) > 0.7
    assert not scene.wrong()


@pytest.mark.parametrize(
    ("share", "reason"), [(0.3, Reason.NONE), (0.6, Reason.FEW_ECHOES), (1, Reason.NO_ECHO)], ids=["30%", "60%", "100%"]
)
def test_lost_echoes_are_counted_and_flagged(share, reason):
    scene = Scene(300).read(lost=0, strays=0).lose(100, 300, share).run()
    assert np.median(scene.reason[scene.between(100, 300)]) == reason
    assert scene.echoes[scene.between(100, 300)].mean() == pytest.approx(30 * (1 - share), abs=1.5)


@seas
@pytest.mark.parametrize("afterwards", [0, 0.5])
def test_a_start_on_an_obstacle_is_put_right_once_the_water_shows(waves, afterwards):
    scene = Scene(500, waves).read().block(0, 200, 1500).block(200, 500, 1500, share=afterwards).run()
    assert scene.followed(240, within=100) > 0.9


@seas
def test_a_moored_boat_is_left_as_soon_as_it_leaves(waves):
    scene = Scene(900, waves)
    scene.read().block(100, 700, scene.water - 900).run()
    assert set(scene.reason[scene.between(100, 120)]) == {Reason.OBSTRUCTED}
    assert scene.followed(715) == 1


@seas
@pytest.mark.parametrize("start", [0, 100])
def test_a_double_bounce_is_not_the_water(waves, start):
    scene = Scene(600, waves, mean=3000)
    assert not scene.read().block(start, 600, 2 * scene.water, share=0.4).run().wrong()


@seas
def test_the_water_is_found_again_after_a_far_echo(waves):
    assert Scene(500, waves).read().block(200, 240, 8000).run().followed(255) == 1


@seas
def test_the_tide_falls_past_a_rung_without_sticking_to_it(waves):
    scene = Scene(900, waves, mean=3500)
    scene.water += 1500 * ramp(scene, 100, 700)
    scene.read().block(0, 900, np.minimum(scene.water, 4200), share=0.4).run()
    assert scene.followed(650, within=100) > 0.95


def test_a_storm_is_not_biased_by_spray_or_lost_troughs():
    scene = Scene(1800, waves=375, period=7).read()
    spray = scene.during(0, 1800, 0.1) & (scene.water < 5000)
    scene.mm[spray] -= scene.rng.uniform(200, 1500, spray.sum())
    scene.mm[scene.during(0, 1800, 0.5) & (scene.water > 5000)] = NO_ECHO
    scene.run()
    assert scene.followed(within=100) > 0.97
    assert abs(np.nanmean(scene.error)) < 10


@seas
@pytest.mark.parametrize("mm", [-3000, -700, 700, 4000])
@pytest.mark.parametrize("seconds", [1.5, 6, 40])
def test_a_bore_or_a_drawdown_is_followed_at_once(waves, mm, seconds):
    scene = Scene(300, waves)
    scene.water += mm * ramp(scene, 201, seconds)
    assert scene.read().run().followed(210, within=150) == 1


@pytest.mark.parametrize(
    ("waves", "rise", "turbulence", "delay"),
    [(20, 0, 200, 10), (20, 0, 0, 35), (0, 5, 0, 35), (0, 0, 0, 185)],
    ids=["turbulent", "waving", "still rising", "dead calm"],
)
def test_a_bore_with_no_front_is_accepted_by_how_it_moves(waves, rise, turbulence, delay):
    scene = Scene(500, waves)
    scene.water -= (scene.time > 201) * (1500 + rise * (scene.time - 201) + scene.waves(turbulence, 4))
    assert scene.read().run().followed(200 + delay, within=150) == 1


@pytest.mark.parametrize("rate", [1, 6])
@pytest.mark.parametrize("period", [90, 600])
def test_a_six_metre_wave_is_followed_even_through_a_gap(rate, period):
    scene = Scene(1200, rate=rate)
    scene.water += 3000 * np.sin((scene.time - 200) * 2 * np.pi / period) * (scene.time > 200)
    scene.read().lose(500, 520).run()
    assert scene.followed(0, 500, within=200) > 0.97
    assert scene.followed(560, within=200) > 0.97


@seas
@pytest.mark.parametrize("rate", [2, 6])
def test_water_off_either_end_of_the_scale_is_a_bound(waves, rate):
    scene = Scene(900, waves, rate=rate)
    scene.water -= 6500 * np.sin((scene.time - 200) * 2 * np.pi / 600) * (scene.time > 200)
    scene.read().run()
    assert set(scene.reason[scene.between(285, 415)]) == {Reason.AT_LEAST}
    assert set(scene.reason[scene.between(600, 700)]) == {Reason.AT_MOST}
    assert scene.followed(within=200) > 0.97


def test_a_flooded_sensor_that_hears_nothing_still_says_at_least():
    scene = Scene(400)
    scene.water -= 6000 * ramp(scene, 201, 6)
    scene.read().lose(207, 400).run()
    assert set(scene.reason[scene.between(210, 400)]) == {Reason.AT_LEAST}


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
