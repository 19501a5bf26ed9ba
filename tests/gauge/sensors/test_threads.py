import subprocess
import sys

import pytest

from marigraph_core.errors import InputError
from marigraph_gauge.config import load_config
from marigraph_gauge.sensors.readings import Housing, Ranging, Weather
from marigraph_gauge.sensors.threads import Sensors
from sensors_support import simulator, tcp_server
from support import wait_for

HEAD = 'station = "a"\nlatitude = 1\nlongitude = 2\nsensor_height = 5\n[mqtt]\nurl = "mqtt://127.0.0.1"\n'


def configure(folder, tables):
    (folder / "gauge.toml").write_text(HEAD + ("" if "[sonar]" in tables else '[sonar]\nport = "none"\n') + tables)
    return load_config(folder / "gauge.toml")


def of(kind, readings):
    return [reading for reading in readings if isinstance(reading, kind)]


def test_every_device_is_read_from_the_simulator_in_real_time(tmp_path):
    readings = []
    with (
        simulator(tmp_path, "--still", "--air-temperature", 25),
        Sensors(load_config(tmp_path / "gauge.toml"), readings.append) as sensors,
    ):
        weather = wait_for(lambda: [found for found in of(Weather, readings) if not found.fault])
        ranges = wait_for(lambda: [mm for ranging in of(Ranging, readings) for _, mm in ranging.readings])
        housing = wait_for(lambda: [found for found in of(Housing, readings) if not found.fault])
        assert sensors.alive
    assert weather[0].air_temperature == housing[0].temperature == 25
    assert ranges[0] == pytest.approx(4982, abs=50)  # the noise and the humidity are today's


@pytest.mark.parametrize("options", [[], ["--fast"]], ids=["real time", "simulated time"])
def test_readings_from_the_simulator_say_so(tmp_path, options):
    readings = []
    with simulator(tmp_path, *options), Sensors(load_config(tmp_path / "gauge.toml"), readings.append):
        wait_for(lambda: any(ranging.simulated for ranging in of(Ranging, readings)))
    assert False not in [ranging.simulated for ranging in of(Ranging, readings)]


def test_the_loops_clock_runs_whatever_the_sensors_do(tmp_path):
    readings = []
    with tcp_server(lambda channel: channel.makefile().read()) as host:
        config = configure(tmp_path, f'[weather]\nsource = "weatherlink-live"\nhost = "{host}"')
        with Sensors(config, readings.append):
            wait_for(lambda: len(of(Ranging, readings)) >= 3)
    assert all("sonar.port" in ranging.fault for ranging in of(Ranging, readings))


def test_a_dead_thread_shows(tmp_path):
    with Sensors(configure(tmp_path, ""), lambda reading: 1 / 0) as sensors:
        wait_for(lambda: not sensors.alive)


def test_a_plain_station_loads_no_gpio_or_http_library(tmp_path):
    configure(tmp_path, '[weather]\nport = "none"')
    program = """
import pathlib, sys
from marigraph_gauge.config import load_config
from marigraph_gauge.pins import Pins
from marigraph_gauge.sensors.threads import Sensors
config = load_config(pathlib.Path("gauge.toml"))
with Pins(config.pins), Sensors(config, id):
    print([name for name in sys.modules if "gpiozero" in name or "weatherlink" in name or "simulat" in name])
"""
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path) == b"[]\n"


@pytest.mark.parametrize(
    ("tables", "cure"),
    [
        ('[sonar]\ncompensation = "fixed"', "needs assumed_temperature"),
        ("[sonar]\nassumed_temperature = 20", 'only for compensation = "fixed"'),
        ("[weather]", "needs port"),
        ('[weather]\nhost = "console"', 'host is not for source = "vantage"'),
        ('[weather]\nsource = "weatherlink-live"\nhost = "http://console/"', "weather.host: write a name"),
        ('[weather]\nsource = "weatherlink-ip"\nhost = "console:99999"', "weather.host: write a name"),
        ("[pins]\nwatchdog = 9\nalert_relay = 9", "GPIO 9 has two jobs"),
        ("[pins]\nrouter_restart_hours = 24", "needs router_power"),
        ("[pins]\nwatchdog = 40", "pins.watchdog should be less than or equal to 27"),
    ],
)
def test_a_setting_that_cannot_work_names_its_cure(tmp_path, tables, cure):
    with pytest.raises(InputError, match=cure):
        configure(tmp_path, tables)
