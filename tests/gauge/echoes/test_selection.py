"""Which surface is taken for the water."""

import numpy as np
import pytest

from echo_support import Scene
from marigraph_core.quality import Reason

seas = pytest.mark.parametrize("waves", [0, 20, 70])


def moored_boat(waves, tide, freeboard=900, arrives=202, leaves=1500, share=1.0):
    """Return the scene, not yet run, and the range to a deck that rides the tide and heaves half as much as the sea."""
    scene = Scene(1800, waves=0).add_tide(tide)
    deck = scene.water - freeboard + scene.waves(waves / 2, 4)
    scene.water += scene.waves(waves, 3)
    return scene.read().block(arrives, leaves, deck, share), deck


# --- Obstacles


@seas
@pytest.mark.parametrize("mm", [500, 1200, 2500, 4400])
def test_a_bird_is_an_obstruction(waves, mm):
    scene = Scene(500, waves).read().block(201, 350, mm, scatter=15).block(250, 300, mm - 100, scatter=15).run()
    assert scene.reasons(205, 350) == {Reason.OBSTRUCTED}
    assert scene.followed(350) == 1


@seas
def test_the_water_is_measured_beside_a_ladder(waves):
    scene = Scene(400, waves).read().block(100, 400, 2000, share=0.6).run()
    assert scene.followed(100, within=100) > 0.85


@seas
def test_a_ladder_that_hides_the_water_never_takes_its_place(waves):
    scene = Scene(1200, waves).read().block(100, 400, 2000, share=0.6).block(400, 1200, 2000).run()
    assert scene.reasons(400, 1200) == {Reason.OBSTRUCTED}


@seas
def test_the_tide_falls_past_a_rung_without_sticking_to_it(waves):
    scene = Scene(900, waves, mean=3500)
    scene.water += 1500 * scene.ramp(100, 700)
    scene.read().block(0, 900, np.minimum(scene.water, 4200), share=0.4).run()
    assert scene.followed(650, within=100) > 0.95


@seas
@pytest.mark.parametrize("share", [0.6, 0.9, 1])
def test_a_swaying_web_is_not_the_water(waves, share):
    scene = Scene(1800, waves).add_tide(1400)
    scene.read().block(200, 1500, 800 + scene.waves(25, 1.5), share).run()
    assert scene.reasons(200, 1500) <= {Reason.NONE, Reason.FEW_ECHOES, Reason.OBSTRUCTED}
    assert not scene.wrong()
    assert scene.followed(1515) == 1


def test_a_tsunami_is_seen_through_a_web():
    scene = Scene(1500)
    scene.water -= 1000 * np.sin(2 * np.pi * np.maximum(scene.time - 600, 0) / 900)
    scene.read().block(200, 1500, 800 + scene.waves(25, 1.5), share=0.85).run()
    assert scene.followed(600, within=100) > 0.5


# --- Boats


@seas
@pytest.mark.parametrize("tide", [0, -1400, 1400])
@pytest.mark.parametrize("share", [0.7, 1])
def test_a_moored_boat_is_not_the_water(waves, tide, share):
    scene = moored_boat(waves, tide, share=share)[0].run()
    assert not scene.wrong()
    assert scene.followed(1515) == 1


@seas
def test_a_boat_that_rides_the_tide_is_followed_as_a_step(waves):
    assert moored_boat(waves, tide=1400)[0].run().reasons(900, 1500) == {Reason.STEP}


def test_a_deck_is_not_the_water_when_the_cabin_moves_aside():
    scene, deck = moored_boat(20, tide=1400)
    assert not scene.block(202, 800, deck - 1200).run().wrong()


def test_a_deck_is_not_the_water_after_a_long_outage():
    assert not moored_boat(20, tide=1400, freeboard=700)[0].lose(700, 1300).run().wrong()


def test_the_water_is_found_again_after_a_boat_that_slides_away():
    scene, deck = moored_boat(20, tide=1400)
    scene.block(1480, 1500, deck + 900 * scene.ramp(1480, 20)).run()
    assert scene.followed(1560) == 1


def test_a_tsunami_shows_through_a_boat_that_has_long_been_moored():
    scene = Scene(3600, waves=15)
    wave = 400 * np.sin(2 * np.pi * np.maximum(scene.time - 2700, 0) / 900)
    scene.water -= wave
    scene.read().block(202, 3600, scene.water - 1500).run()
    assert scene.reasons(2760, 3600) == {Reason.STEP}
    assert np.ptp(scene.range_mm[scene.between(2760, 3600)]) == pytest.approx(800, abs=50)


# --- Indirect echoes


@seas
@pytest.mark.parametrize("start", [0, 100])
def test_a_second_bounce_beside_the_water_is_ignored(waves, start):
    scene = Scene(600, waves, mean=3000)
    assert not scene.read().block(start, 600, 2 * scene.water, share=0.4).run().wrong()


@pytest.mark.parametrize("bounces", [2, 3])
def test_a_multiple_bounce_alone_gives_the_waters_range_as_a_step(bounces):
    scene = Scene(1500, waves=4, mean=3000).add_tide(1400)
    scene.read().block(202, 1300, bounces * scene.water).run()
    assert scene.reasons(240, 1300) == {Reason.STEP}
    assert np.nanmax(np.abs(scene.error)) < 20
    assert scene.followed(1305) == 1


@seas
@pytest.mark.parametrize("sway", [0, 40])
def test_the_water_is_found_again_after_a_far_echo(waves, sway):
    scene = Scene(500, waves)
    assert scene.read().block(200, 240, 8000 + scene.waves(sway, 3)).run().followed(255) == 1


# --- Starting on the wrong surface


@pytest.mark.parametrize(("waves", "found_by"), [(0, 420), (20, 220), (70, 220)])
@pytest.mark.parametrize("afterwards", [0, 0.5])
def test_a_start_on_an_obstacle_is_put_right(waves, found_by, afterwards):
    scene = Scene(600, waves).read().block(0, 200, 1500).block(200, 600, 1500, share=afterwards).run()
    assert scene.followed(found_by, within=100) > 0.9


def test_a_start_on_a_boat_is_put_right():
    assert moored_boat(20, tide=1400, arrives=0)[0].run().followed(1515) == 1


def test_a_start_on_a_second_bounce_is_put_right():
    scene = Scene(1200, waves=4, mean=3000).add_tide(1000)
    assert scene.read().block(0, 600, 2 * scene.water).run().followed(900) == 1


@seas
@pytest.mark.parametrize("mm", [2500, 1667])
def test_a_ladder_at_a_fraction_of_the_range_is_not_taken_for_the_direct_echo(waves, mm):
    assert not Scene(900, waves).read().block(100, 900, mm, share=0.7).run().wrong()


def test_the_water_is_found_at_any_height_after_a_long_outage():
    scene = Scene(1200, waves=0)
    scene.water -= 2000 * scene.ramp(200, 700)
    assert scene.read().lose(200, 900).run().followed(905) == 1


# --- Knocks, bores and great waves


@seas
@pytest.mark.parametrize("mm", [-300, -100, 100, 300])
def test_a_knock_is_passed_on_promptly(waves, mm):
    scene = Scene(400, waves)
    scene.water += mm * (scene.time > 202)
    assert scene.read().run().followed(210) == 1


@seas
@pytest.mark.parametrize("mm", [-3000, -700, 700, 4000])
@pytest.mark.parametrize("seconds", [1.5, 6, 40])
def test_a_front_is_followed_at_once(waves, mm, seconds):
    scene = Scene(300, waves)
    scene.water += mm * scene.ramp(201, seconds)
    assert scene.read().run().followed(210, within=150) == 1


@pytest.mark.parametrize(
    ("rise_mm_s", "turbulence", "delay"),
    [(0, 200, 15), (5, 0, 80), (-2, 0, 170)],
    ids=["turbulent", "rising", "ebbing"],
)
def test_a_bore_with_no_front_is_known_by_how_it_moves(rise_mm_s, turbulence, delay):
    scene = Scene(500, waves=20)
    scene.water -= (scene.time > 201) * (1500 + rise_mm_s * (scene.time - 201) + scene.waves(turbulence, 4))
    assert scene.read().run().followed(200 + delay, within=150) > 0.95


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
    assert scene.reasons(285, 415) == {Reason.AT_LEAST}
    assert scene.reasons(600, 700) == {Reason.AT_MOST}
    assert scene.followed(within=200) > 0.97


@pytest.mark.parametrize("seconds", [1.5, 6])
@pytest.mark.parametrize(("mm", "reason"), [(-4400, Reason.AT_LEAST), (4900, Reason.AT_MOST)])
def test_water_that_vanishes_on_its_way_off_the_scale_is_a_bound(seconds, mm, reason):
    scene = Scene(400)
    scene.water += mm * scene.ramp(201, seconds)
    assert scene.read().lose(201 + seconds, 400).run().reasons(210, 400) == {reason}
