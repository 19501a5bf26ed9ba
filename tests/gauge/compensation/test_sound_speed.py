import math

import numpy as np
import pytest

from marigraph_core.cleaning.weather import WeatherFilter
from marigraph_gauge.sensors.readings import Housing, Weather
from quay import EPOCH, Quay, tide

DAVIS = '[weather]\nsource = "vantage"\nport = "/dev/zero"'
FIXED = 'compensation = "fixed"\nassumed_temperature = 20'


def still_water(tmp_path, sonar, air, assumed):
    """Water at 5 m in dry air, ranged by a sensor that takes the air for an ideal gas at `assumed` degrees."""
    quay = Quay(tmp_path, sonar=sonar, tables=DAVIS)
    quay.millimetres = lambda time: round(
        5000 * math.sqrt((assumed(time) + 273.15) / (air(time) + 273.15)) + quay.noise.gauss(0, 1)
    )
    quay.weather = lambda time: [Weather(air(time), 0.0, 1013.0), Housing(assumed(time))]
    return quay.start()


@pytest.mark.parametrize("air", [-10, 5, 20, 40])
@pytest.mark.parametrize("mode", ["fixed", "stock", "housing"])
def test_still_water_is_published_within_2_mm(tmp_path, mode, air):
    sonar = FIXED if mode == "fixed" else f'compensation = "{mode}"'
    assumed = {"fixed": 20, "stock": air, "housing": air + 10}[mode]
    levels = still_water(tmp_path, sonar, lambda _: air, lambda _: assumed).run(120).levels
    assert len(levels) > 18
    assert max(abs(record.level) for record in levels) < 0.002


def test_a_stock_sensor_with_no_solar_reading_keeps_its_error(tmp_path):
    last = still_water(tmp_path, "", lambda _: 20, lambda _: 30).run(60).levels[-1]
    assert last.level == pytest.approx(-0.085, abs=0.002)


@pytest.mark.parametrize("sonar", [FIXED, 'compensation = "housing"'])
def test_weather_that_is_interrupted_makes_no_wave(tmp_path, sonar):
    quay = still_water(tmp_path, sonar, lambda time: 10 + min(time - EPOCH, 7200) / 900, lambda _: 20).run(3000)
    weather, quay.weather = quay.weather, lambda _: []
    stale = quay.run(4200).levels[-1]
    assert (stale.weather_stale, stale.air_temperature) == (True, None)
    assert "weather" in quay.status.health.faults
    quay.weather = weather
    levels = quay.run(3000).levels
    assert np.abs(np.diff([record.level for record in levels])).max() < 0.003
    assert max(record.alert for record in levels) == 0
    assert (levels[-1].weather_stale, levels[-1].level) == (False, pytest.approx(0, abs=0.002))


def test_a_weather_station_that_comes_late_raises_no_alert(tmp_path):
    quay = still_water(tmp_path, FIXED, lambda _: -10, lambda _: 20)
    weather, quay.weather = quay.weather, lambda _: []
    assert quay.run(5400).levels[-1].weather_stale
    quay.weather = weather
    levels = quay.run(900).levels
    assert max(record.alert for record in levels) == 0
    assert [record.level for record in levels[-170:]] == pytest.approx([0] * 170, abs=0.002)


@pytest.mark.parametrize(("sonar", "metres"), [('compensation = "housing"', 0.005), (FIXED, 0.005), ("", 0.006)])
def test_a_record_carries_its_uncertainty(tmp_path, sonar, metres):
    at_night = still_water(tmp_path, sonar, lambda _: 20, lambda _: 20).run(60).levels[-1]
    assert at_night.uncertainty == pytest.approx(metres, abs=0.001)


def test_with_no_weather_station_nothing_is_corrected(tmp_path):
    last = Quay(tmp_path, sonar=FIXED).start().run(60).levels[-1]
    assert (last.sound_factor, last.weather_stale, last.level_filtered) == (1, False, last.level)


def test_a_fixed_sensors_level_is_good_only_while_it_is_corrected(tmp_path):
    quay = still_water(tmp_path, FIXED, lambda time: min(-10 + (time - EPOCH) / 400, 0), lambda _: 20)
    weather, still = quay.weather, quay.millimetres
    quay.millimetres = lambda time: still(time) - round(1000 * tide(time))
    for works, seconds in [(False, 300), (True, 300), (False, 2100), (True, 1500)]:
        quay.weather = weather if works else lambda _: []
        last = quay.run(seconds).levels[-1]
        assert (last.flag, last.reason) == ((1, None) if works else (3, "uncorrected"))
    assert max(abs(r.level - tide(r.time.timestamp())) for r in quay.levels if r.flag == 1) < 0.05
    assert max(record.alert for record in quay.levels) == 0


def test_status_gives_the_temperature_error_once_there_is_weather(tmp_path, mocker):
    mocker.patch.object(WeatherFilter, "temperature_error", 0.00871)
    quay = still_water(tmp_path, "", lambda _: 20, lambda _: 20)
    assert quay.status.health.temperature_error is None
    assert quay.run(70).status.health.temperature_error == 0.0087


def test_a_fixed_sensor_with_no_weather_station_is_good_within_a_wide_uncertainty(tmp_path):
    last = Quay(tmp_path, sonar=FIXED).start().run(60).levels[-1]
    assert last.flag == 1
    assert last.uncertainty > 0.04


def test_a_level_is_suspect_by_day_once_the_housings_thermometer_is_lost(tmp_path):
    quay = still_water(tmp_path, 'compensation = "housing"', lambda _: 20, lambda _: 20)
    quay.time += 10 * 3600
    assert quay.crash().run(60).levels[-1].flag == 1
    quay.weather = lambda _: [Weather(20, 0.0, 1013.0)]
    assert quay.run(120).levels[-1].reason == "uncorrected"
