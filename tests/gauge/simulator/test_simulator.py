import csv
import itertools
import time
from datetime import datetime

import numpy as np
import pytest
from scipy.interpolate import PchipInterpolator

from marigraph_gauge.config import load_config
from marigraph_gauge.sensors import thermometer
from marigraph_gauge.sensors.readings import Ranging, Weather
from marigraph_gauge.sensors.threads import Sensors
from marigraph_gauge.simulator.devices import Devices
from marigraph_gauge.simulator.encoding import w1_slave
from marigraph_gauge.simulator.housing import housing_temperature
from marigraph_gauge.simulator.recorded import RecordedSea
from marigraph_gauge.simulator.scenario import Obstruction, Scenario, Tsunami
from marigraph_gauge.simulator.world import World
from sensors_support import simulator
from support import run, wait_for

START = 1_700_006_400  # midnight
FAST = ("--fast", "--start", "2023-11-15T00:00Z")


def ranges(scenario, start=START, seconds=600):
    devices = Devices(scenario)
    return np.array([devices.ranges(second) for second in range(start, start + seconds)]).ravel()


def test_a_second_is_the_same_however_it_is_reached():
    scenario = Scenario(seed=1, waves=0.3, false_echoes=0.1, sun=10, clouds=0.3, longitude=180)
    assert (ranges(scenario, START - 2000, 2600)[-3600:] == ranges(scenario)).all()


def test_another_seed_gives_other_readings():
    assert (ranges(Scenario(seed=2)) != ranges(Scenario(seed=1))).any()


def test_a_fixed_sonar_is_misled_by_cold_air():
    cold = ranges(Scenario(still=True, air_temperature=5, compensation="fixed", assumed_temperature=20))
    assert cold.mean() == pytest.approx(5000 * np.sqrt(293.15 / 278.15), abs=8)


def heating(scenario, start, seconds):
    world = World(scenario)
    times = np.arange(start, start + seconds + 1, 10.0)
    air = world.atmosphere(times)
    return housing_temperature(world, start, start + seconds) - air.air_temperature, air.wind_speed


def noons():
    days = [heating(Scenario(sun=10, longitude=0), START + day * 86_400 + 43_200, 0) for day in range(40)]
    return np.array(days)[:, :, 0].T


def test_a_clear_noon_in_a_moderate_breeze_warms_the_housing_as_asked():
    warming, wind = noons()
    assert warming[abs(wind - 4) < 1].mean() == pytest.approx(10, abs=1)


def test_wind_cools_the_housing():
    assert np.corrcoef(*noons())[0, 1] < -0.8


def test_the_housing_is_at_the_airs_temperature_at_night():
    assert abs(heating(Scenario(sun=10, longitude=0), START, 3600)[0]).max() < 0.2


def test_the_housing_has_no_step_between_blocks():
    devices = Devices(Scenario(sun=10, clouds=0.4, longitude=180))
    assert abs(np.diff([devices.housing(second) for second in range(START, START + 7200, 10)])).max() < 0.1


def test_a_warm_housing_lengthens_the_range():
    sunny = Scenario(still=True, sun=10, longitude=180)
    longer_mm = ranges(sunny).mean() - ranges(Scenario(still=True, longitude=180)).mean()
    assert longer_mm == pytest.approx(8.6 * heating(sunny, START, 600)[0].mean(), rel=0.05)


def test_clouds_hide_the_sun_for_about_the_share_asked_for():
    times = START + 43_200 + np.add.outer(86_400 * np.arange(100), np.arange(-7200, 7200, 60)).ravel()
    beam = World(Scenario(sun=10, clouds=0.3, longitude=0)).sunlight(times).beam
    clear_beam = World(Scenario(sun=10, longitude=0)).sunlight(times).beam
    assert np.mean(beam < clear_beam / 2) == pytest.approx(0.3, abs=0.08)


@pytest.mark.parametrize(
    ("scenario", "is_reported"), [({"sun": 10}, True), ({"sun": 10, "solar_sensor": False}, False)]
)
def test_the_console_reports_the_sun_if_it_has_the_sensor(scenario, is_reported):
    assert bool(Devices(Scenario(**scenario, longitude=180)).weather(START).solar_radiation) == is_reported


def test_waves_have_the_significant_height_asked_for():
    times = START + np.arange(0, 7200, 0.5)
    assert 4 * World(Scenario(still=True, waves=0.6)).level(times).std() == pytest.approx(0.6, 0.05)


def test_a_tsunamis_second_crest_has_the_height_asked_for():
    times = START + np.arange(0, 7200, 0.5)
    wave = World(Scenario(still=True, tsunami=Tsunami(START + 600, 0.8, 900))).level(times)
    assert not wave[:1200].any()
    assert (wave.max(), times[wave.argmax()] - START) == pytest.approx((0.8, 600 + 1.25 * 900), 0.01)


def test_false_echoes_are_half_lost_half_early():
    spoilt = ranges(Scenario(still=True, false_echoes=0.2))
    assert ((spoilt == 9999).mean(), (spoilt < 4900).mean()) == pytest.approx((0.1, 0.1), abs=0.02)


def test_an_obstruction_lasts_as_long_as_asked():
    assert (ranges(Scenario(still=True, obstructions=(Obstruction(START + 10, 30),))) < 4000).sum() == 180


def test_a_recorded_sea_is_scipys_pchip():
    random = np.random.default_rng(0)
    times, levels = np.cumsum(random.uniform(10, 600, 50)), np.minimum(random.normal(size=50), 0.5)
    between = np.linspace(times[1], times[-2], 2000)
    assert RecordedSea(times, levels).level(between) == pytest.approx(PchipInterpolator(times, levels)(between))


def test_the_thermometers_file_is_the_kernels():
    assert w1_slave(85).startswith(b"50 05 4b 46 7f ff 0c 10 1c : crc=1c YES\n")  # the datasheet's power-on state
    assert thermometer.parse(w1_slave(-10.125)).temperature == -10.125


def listen(folder, until):
    readings = []
    with Sensors(load_config(folder / "gauge.toml"), readings.append):
        wait_for(lambda: any(isinstance(found, Ranging) and found.moment.wall >= until for found in readings[-50:]))
    return readings


def echoes(readings):
    return np.array([pair for found in readings if isinstance(found, Ranging) for pair in found.readings])


def table(path):
    with path.open() as file:
        return {datetime.fromisoformat(row["time"]).timestamp(): row for row in csv.DictReader(file)}


def test_fast_time_delivers_every_frame_in_step_with_the_truth(tmp_path):
    options = "--duration", "1h", "--waves", 0.5, "--air-temperature", -10, "--outage", "weather,10m,20m"
    with simulator(tmp_path, *FAST, *options, "--truth", tmp_path / "truth.csv") as process:
        readings = listen(tmp_path, START + 3600)
        assert process.process.wait(60) == 0
    times, millimetres = echoes(readings).T
    assert times - START == pytest.approx((np.arange(21_600) + 0.5) / 6, abs=1e-3)
    truth = [float(row["level"]) for row in table(tmp_path / "truth.csv").values()]
    assert 5 - millimetres.reshape(-1, 30).mean(axis=1) / 1000 == pytest.approx(truth, abs=0.005)
    stream = [found for found in readings if isinstance(found, Weather | Ranging)]
    heard = [then for found, then in itertools.pairwise(stream) if isinstance(found, Weather)]
    assert [then.moment.wall - START for then in heard] == [*range(0, 600, 10), *range(1800, 3601, 10)]
    assert not (tmp_path / "sonar").is_symlink()


def test_time_waits_for_a_gauge_that_went_away(tmp_path):
    with simulator(tmp_path, *FAST):
        first = listen(tmp_path, START + 600)
        second = listen(tmp_path, echoes(first)[-1, 0] + 600)
    assert 0 < echoes(second)[0, 0] - echoes(first)[-1, 0] < 150
    assert len({found.moment.boot for found in first + second if isinstance(found, Ranging)}) == 1


def test_history_joins_the_hourly_past_to_the_present(tmp_path):
    with simulator(tmp_path, "--history", "30m", "--seed", 3, "--past", "3d", tmp_path / "past.csv"):
        times = echoes(listen(tmp_path, time.time() + 1))[:, 0]
    assert times[-1] <= time.time()
    assert np.diff(times).max() < 0.17
    past = table(tmp_path / "past.csv")
    assert len(past) == 72
    assert 0 < times[0] - max(past) < 3601
    levels = [float(row["level"]) for row in past.values()]
    around = np.add.outer(list(past), np.linspace(-1795, 1795, 360))
    means = World(Scenario(seed=3)).level(around.ravel()).reshape(around.shape).mean(axis=1)
    assert levels == pytest.approx(means, abs=0.002)


def test_a_sea_file_is_played_with_its_gaps_bridged(tmp_path):
    sea = tmp_path / "sea.csv"
    sea.write_text("time,level\n2023-11-15T00:00:00Z,10\n2023-11-15T00:05:00Z,\n2023-11-15T00:10:00Z,12\n")
    with simulator(tmp_path, "--fast", "--sea", sea, "--air-temperature", -20):
        times, millimetres = echoes(listen(tmp_path, START + 600)).T
    levels = load_config(tmp_path / "gauge.toml").sensor_height - millimetres / 1000
    assert levels == pytest.approx(10 + (times - START) / 300, abs=0.015)


@pytest.mark.parametrize(
    ("options", "cure"),
    [
        (["--duration", "10"], "90s"),
        (["--outage", "radar,1m,1m"], "sonar, weather or housing"),
        (["--tsunami", "soon"], "such as"),
        (["--truth", "truth.csv"], "--duration"),
        (["--start", "2026-01-01"], "--start needs --fast"),
        (["--clouds", "0.5"], "--sun"),
        (["--waves", "nan"], "number"),
        (["--sea", "gauge.toml"], "gauge.toml"),
        ([], "not the simulator's"),
    ],
)
def test_a_mistake_gets_one_sentence_before_any_file_is_touched(tmp_path, options, cure):
    (tmp_path / "gauge.toml").write_text("station = 'real'\n")
    result = run("marigraph-gauge", "simulate", ".", *options, cwd=tmp_path, timeout=60)
    assert result.returncode
    assert cure in result.stderr
    assert result.stderr.count("\n") == 1
    assert [path.read_text() for path in tmp_path.iterdir()] == ["station = 'real'\n"]
