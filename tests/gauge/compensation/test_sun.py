"""The correction for sun on a stock sensor, against the simulator's heat balance."""

import json
from dataclasses import replace

import numpy as np
import pytest

from marigraph_gauge.compensation.multiscale_regression import MultiscaleRegression
from marigraph_gauge.compensation.sun_position import elevation_sine
from marigraph_gauge.simulator.devices import Devices
from marigraph_gauge.simulator.scenario import Outage, Scenario, Tsunami
from quay import EPOCH, Quay
from sun_support import DAY, JUNE, compensator_for, play

SUNNY = Scenario(seed=21, sun=10, clouds=0.4)
BARE = replace(SUNNY, solar_sensor=False)
DAVIS = '[weather]\nport = "/dev/zero"'
EIGHTH_DAY = JUNE + 7 * DAY
NINTH_MORNING = JUNE + 8 * DAY + 6 * 3600  # about 8 o'clock in local time
HOURS = 3600


@pytest.fixture(scope="module")
def eight_days():
    compensator = compensator_for(SUNNY)
    return play(SUNNY, JUNE, 8 * DAY, compensator), json.dumps(compensator.snapshot())


@pytest.fixture
def taught(eight_days):
    """A compensator that has been restarted after those days."""
    compensator = compensator_for(SUNNY)
    compensator.restore(json.loads(eight_days[1]))
    return compensator


def test_after_a_week_new_weather_costs_under_15_mm(eight_days):
    day = eight_days[0].since(EIGHTH_DAY)
    assert abs(day.error_without_correction).max() > 60
    assert abs(day.error).max() < 15


def test_the_uncertainty_covers_the_error_from_the_first_day(eight_days):
    days = eight_days[0]
    assert np.mean(abs(days.error) < 2 * days.uncertainty) > 0.95


def test_the_uncertainty_falls_as_the_sun_is_learned(eight_days):
    days = eight_days[0]
    assert days.since(EIGHTH_DAY).uncertainty.max() < min(15, days.uncertainty.max() / 2)


def test_a_level_is_suspect_while_the_sun_leaves_it_centimetres_wrong():
    cloudless = play(replace(SUNNY, clouds=0), JUNE, 12 * HOURS)
    assert abs(cloudless.error).max() > 50
    assert abs(cloudless.error[cloudless.is_good]).max() < 35


def test_what_was_learned_outlasts_a_restart(taught):
    assert taught.sun_heating_c == pytest.approx(10, abs=2)


def test_a_tsunami_in_the_sun_does_not_spoil_the_fit(taught):
    scenario = replace(SUNNY, tsunami=Tsunami(NINTH_MORNING + HOURS, 1.0))
    assert abs(play(scenario, NINTH_MORNING, 6 * HOURS, taught).since(NINTH_MORNING + HOURS).error).max() < 20


def test_losing_the_solar_reading_makes_no_jump(taught):
    scenario = replace(SUNNY, clouds=0, outages=(Outage("weather", NINTH_MORNING + HOURS, HOURS),))
    assert abs(np.diff(play(scenario, NINTH_MORNING, 3 * HOURS, taught).error)).max() < 1.5


def highest_alert(folder, scenario, start, seconds, sonar="", tables=DAVIS):
    devices = Devices(scenario)
    quay = Quay(folder, sonar=sonar, tables=tables)
    quay.time += start - EPOCH
    quay.millimetres = lambda time: devices.ranges(int(time))[int(time % 1 * 6)]
    quay.weather = lambda time: [devices.weather(int(time) - 5)] if tables else []
    return max(record.alert for record in quay.start().run(seconds).levels)


@pytest.mark.parametrize(
    ("solar_sensor", "sonar", "tables", "raises"),
    [
        (True, "", DAVIS, False),
        (False, "", DAVIS, False),
        (False, "", "", False),
        (False, "shaded = true", DAVIS, True),
    ],
    ids=["solar sensor", "no solar sensor", "no weather station", "wrongly called shaded"],
)
def test_sun_between_clouds_raises_no_alert_unless_it_is_denied(tmp_path, solar_sensor, sonar, tables, raises):
    """This is a gauge's first morning, and the sun makes false waves of 18 cm."""
    scenario = Scenario(seed=4, sun=15, clouds=0.3, sensor_height=8, solar_sensor=solar_sensor)
    assert (highest_alert(tmp_path, scenario, EPOCH + 5 * HOURS, 2.5 * HOURS, sonar, tables) > 0) == raises


@pytest.mark.parametrize(("hour", "metres"), [(0, 0.06), (9, 0.15)], ids=["night", "noon"])
def test_a_bare_sensor_still_alerts_to_a_small_tsunami(tmp_path, hour, metres):
    start = EPOCH + hour * HOURS
    scenario = replace(BARE, tsunami=Tsunami(start + 1.5 * HOURS, metres))
    assert highest_alert(tmp_path, scenario, start, 2 * HOURS) > 2


@pytest.fixture(scope="module")
def bare_morning():
    return play(BARE, JUNE, 12 * HOURS)


def test_a_bare_sensors_level_is_good_only_while_the_sun_is_too_low_to_matter(bare_morning):
    assert bare_morning.is_good[: 2 * HOURS // 5].all()
    assert abs(bare_morning.error[bare_morning.is_good]).max() < 20


def test_a_bare_sensor_loses_no_sensitivity_at_night(bare_morning):
    assert not bare_morning.sensor_error[: 2 * HOURS // 5].any()


def test_a_sensor_that_is_called_shaded_is_good_at_noon():
    noon = play(replace(BARE, sun=0), JUNE + 10 * HOURS, 60, compensator_for(BARE, shaded=True))
    assert noon.is_good.all()


def test_a_shaded_sensor_is_not_given_an_error():
    shaded = play(replace(SUNNY, sun=1e-6), JUNE, DAY)
    assert shaded.error.std() < 5


def test_with_no_solar_sensor_the_uncertainty_owns_up_to_the_sun(bare_morning):
    day = bare_morning
    assert abs(day.error).max() > 60
    assert np.mean(abs(day.error) < 2 * day.uncertainty) > 0.95
    assert day.uncertainty.min() < 8  # at night


@pytest.mark.parametrize(
    "state",
    [{}, {"factor": "one"}, {"factor": 50.0}, {"sun": 3}, {"sun": {"regression": {"sums": [[1]]}}}],
    ids=["empty", "text", "impossible factor", "number", "wrong shape"],
)
def test_a_damaged_state_starts_afresh(state):
    compensator = compensator_for(SUNNY)
    compensator.restore(state)
    assert (compensator.factor, compensator.sun_heating_c) == (1, None)


@pytest.mark.parametrize(
    ("time", "latitude", "longitude", "degrees"),
    [
        (1_782_043_200, 51.48, 0, 62.0),  # noon at Greenwich on 21 June 2026
        (1_797_854_400, 51.48, 0, 15.1),  # and on 21 December
        (1_773_964_800, 0, 180, 90),  # noon on the date line at the March equinox
        (1_773_964_800, 0, 270, 0),  # and sunset a quarter of the way round
    ],
)
def test_the_suns_elevation_is_the_almanacs(time, latitude, longitude, degrees):
    assert np.degrees(np.arcsin(elevation_sine(time, latitude, longitude))) == pytest.approx(degrees, abs=3)


@pytest.mark.parametrize("step_mm", [0, 500], ids=["tide", "tide and a step"])
def test_the_regression_finds_a_planted_coefficient_under_a_great_tide(step_mm):
    rng = np.random.default_rng(0)
    minutes = np.arange(2000)
    sea = 6000 + 3000 * np.cos(2 * np.pi * minutes / 735) + step_mm * (minutes > 900) + rng.normal(0, 3, len(minutes))
    regressor = np.convolve(rng.normal(size=len(minutes)), np.ones(10) / 3, "same") / 580
    regression = MultiscaleRegression(np.array([[25.0]]), memory_minutes=1e5, noise_range=(1, 40))
    for x, level in zip(regressor, sea * (1 + 4 * regressor), strict=True):
        regression.add(np.array([x]), level)
    assert regression.coefficients[0] == pytest.approx(4, abs=0.1)
