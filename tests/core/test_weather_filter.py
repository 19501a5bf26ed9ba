import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from marigraph_core.cleaning.weather import WeatherFilter
from weather_support import station

YEAR = 8766


def filtered(record, interval=3600):
    return WeatherFilter(interval).feed(*record)


def blanked(record, where, *names):
    return record._replace(**{name: np.where(where, np.nan, getattr(record, name)) for name in names})


def test_it_starts_as_the_inverse_barometer():
    record, _ = station(0.5, interval=5)
    np.testing.assert_allclose(filtered(record, 5), record.level + 0.00995 * (record.pressure - 1013.25), atol=1e-12)


@pytest.mark.parametrize("missing", [np.nan, -9999, 32767])
def test_with_no_weather_it_is_the_level(missing):
    record, _ = station(100)
    nothing = np.full(len(record.time), float(missing))
    np.testing.assert_array_equal(filtered((record.time, record.level, *[nothing] * 4)), record.level)


@pytest.mark.parametrize("interval", [360, 3600, 3 * 3600])
@pytest.mark.parametrize("tide", [0, 4])
def test_it_learns_the_sites_own_response_under_any_tide(interval, tide):
    record, sea = station(500, interval, tide=tide)
    left = (filtered(record, interval) - sea)[len(sea) // 2 :]
    assert left.std() < 0.15 * (record.level - sea).std()


@pytest.mark.parametrize("error", [0, 0.01, -0.004])
def test_it_removes_the_sensors_temperature_error(error):
    record, sea = station(600, per_degree=error)
    weather = WeatherFilter(3600)
    assert (weather.feed(*record) - sea)[YEAR:].std() < 0.013
    assert weather.temperature_error == pytest.approx(error, abs=0.0005)


def test_a_tsunami_passes_through_whole():
    record, _ = station(200, interval=60)
    wave = np.zeros(len(record.time))
    wave[-600:-300] = 2 * np.sin(np.arange(300) / 3)
    np.testing.assert_allclose(
        filtered(record._replace(level=record.level + wave), 60) - filtered(record, 60), wave, atol=1e-3
    )


def test_station_pressure_changes_the_result_by_a_constant():
    record, _ = station(500)
    change = filtered(record._replace(pressure=record.pressure - 30)) - filtered(record)
    np.testing.assert_allclose(change, -30 * 0.00995, atol=1e-4)


@pytest.fixture(scope="module")
def outage():
    """The part of the level that is removed, and the error that is left, with no weather for 1,000 hours."""
    record, sea = station(500)
    hours = np.arange(len(sea))
    record = blanked(record, (hours >= 9000) & (hours < 10_000), "pressure", "wind_speed", "air_temperature")
    removed = record.level - filtered(record)
    return removed, record.level - removed - sea


def test_weather_that_dies_fades_out_without_a_step(outage):
    removed, _ = outage
    assert np.abs(np.diff(removed[8999:10_000])).max() < 0.01
    assert not removed[9100:10_000].any()


def test_weather_that_returns_is_used_again(outage):
    _, error = outage
    assert error[10_100:].std() < 0.015


def test_a_weather_station_fitted_later_is_learned():
    record, sea = station(800)
    record = blanked(record, np.arange(len(sea)) < 10_000, "pressure", "wind_speed", "air_temperature")
    assert (filtered(record) - sea)[15_000:].std() < 0.015


def test_gaps_in_the_level_do_not_let_the_tide_into_the_fit():
    record, sea = station(500, tide=4)
    assert np.nanstd((filtered(blanked(record, sea < -3.5, "level")) - sea)[YEAR:]) < 0.015


@pytest.mark.parametrize(("tell", "within"), [("shift_datum", 1e-6), ("datum_changed", 0.01)])
def test_a_change_of_datum_costs_nothing_that_was_learned(tell, within):
    record, _ = station(500, interval=600)
    weather, later = WeatherFilter(600), record.part(40_003)
    weather.feed(*record.part(0, 40_003))
    weather.shift_datum(5.0) if tell == "shift_datum" else weather.datum_changed()
    found = weather.feed(*later._replace(level=later.level + 5)) - 5
    np.testing.assert_allclose(found, filtered(record, 600)[40_003:], atol=within)


@pytest.mark.parametrize("leap", [-1e9, 1e11])
def test_time_may_change_its_origin(leap):
    record, sea = station(500)
    record = record._replace(time=record.time + leap * (np.arange(len(sea)) > 9000))
    assert (filtered(record) - sea)[9500:].std() < 0.015


@settings(max_examples=25)
@given(st.sampled_from([(5, 0.2), (420, 30), (3600, 130)]), st.floats(-1e9, 2e9), st.integers(0, 99), st.data())
def test_restarting_between_any_chunks_changes_nothing(size, origin, seed, data):
    interval, days = size
    record, _ = station(days, interval, seed, per_degree=0.005)
    rng, count = np.random.default_rng(seed), len(record.time)
    for name in record._fields[1:]:
        record = blanked(record, (rng.random(count) < 0.02) | (abs(np.arange(count) - rng.integers(count)) < 100), name)
    record = record._replace(time=record.time + origin)
    cuts = data.draw(st.lists(st.integers(0, count), max_size=8))
    weather, parts, first = WeatherFilter(interval), [], 0
    for end in sorted([*cuts, *(cut + 1 for cut in cuts), count]):
        parts.append(weather.feed(*record.part(first, end)))
        weather = WeatherFilter.restore(interval, json.loads(json.dumps(weather.snapshot(), allow_nan=False)))
        first = end
    np.testing.assert_allclose(np.concatenate(parts), filtered(record, interval), rtol=0, atol=1e-7)


@pytest.mark.parametrize("damage", [{"version": 2}, {"rows": [1, 2]}, {"fits": None}, {"clock": "noon"}])
def test_a_damaged_or_later_snapshot_is_refused(damage):
    with pytest.raises(ValueError, match="saved state cannot be read"):
        WeatherFilter.restore(5, WeatherFilter(5).snapshot() | damage)
