import json

import pytest

from marigraph_core.acoustics import Air, sound_factor, sound_speed


@pytest.fixture
def references(data):
    """Values computed independently, then points read from Cramer's figure."""
    return [part["values"] for part in json.loads((data / "devices/sound_speed.json").read_text()).values()]


@pytest.mark.parametrize(("air", "speed"), [(Air(0), 331.45), (Air(20), 343.36), (Air(20, 50), 343.99)])
def test_sound_speed_is_the_handbooks(air, speed):
    assert sound_speed(air) == pytest.approx(speed, abs=0.03)


def test_sound_speed_matches_independent_values(references):
    for case in references[0]:
        air = Air(case["t_C"], case["rh"], case["p_Pa"] / 100)
        assert sound_speed(air, case["co2"]) == pytest.approx(case["c"], abs=1e-4)


def test_sound_speed_matches_cramers_figure(references):
    for point in references[1]:
        assert sound_speed(Air(point["t_C"], point["rh"])) == pytest.approx(point["c"], abs=0.15)


@pytest.mark.parametrize("temperature", [-20, -10, 0, 20, 40])
def test_dry_air_is_nearly_an_ideal_gas(temperature):
    ideal = (1.4 * 8.314463 / 0.0289647 * (temperature + 273.15)) ** 0.5
    assert sound_speed(Air(temperature)) == pytest.approx(ideal, rel=6e-4)


@pytest.mark.parametrize(("temperature", "millimetres"), [(0, 5), (10, 10), (20, 18), (30, 33)])
def test_a_stock_sensor_is_corrected_for_humidity_alone(temperature, millimetres):
    assert sound_factor("stock", Air(temperature, 0), 20) == 1
    assert 5000 * (sound_factor("stock", Air(temperature, 100), 20) - 1) == pytest.approx(millimetres, abs=0.6)
