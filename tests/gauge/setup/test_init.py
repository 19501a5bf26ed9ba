import os
import re
import subprocess
import tomllib

import pytest

from marigraph_core.errors import InputError
from marigraph_gauge.config import GaugeConfig, load_config
from marigraph_gauge.setup.idsl import convert
from marigraph_gauge.setup.template import TEMPLATE
from support import BIN, make_certificate, run, wait_for

IDSL = """\
title         = Test quay
position      = -8.190314/110.799053
IDdevice      = IDSL-99
SaveURL       = http://tad.example.org/EnterData.aspx?idDevice$EQ$IDdevice&log$EQ\\$S$IDdevice,$DATE,\\$E
#AlertURL     = http://old.example.org/EnterAlert.aspx?idDevice$EQ$IDdevice
SMSpwd        = hunter2
**********************
** sensorAddFac = 9
threshold     = 0.2
sensorMultFac = -1
sensorAddFac  = 4.817
Serial        = /dev/ttyAMA0
batteryPin    = 5
batteryMultiplier=5.5
xxbatteryMultiplier=9
panelPin      = 0
"""
SITE = "--station", "quay", "--latitude", 44, "--longitude", 28, "--sensor-height", 5, "--broker", "mqtt://127.0.0.1"


def init(folder, *options):
    return run("marigraph-gauge", "init", "-o", "gauge.toml", *options, cwd=folder, stdin=subprocess.DEVNULL)


def converted(folder, text, station=None):
    (folder / "config.txt").write_text(text, newline="")
    return convert(folder / "config.txt", station).values


def test_a_configuration_is_not_replaced_unasked(tmp_path):
    (tmp_path / "gauge.toml").write_text("mine")
    assert "--force" in init(tmp_path, *SITE).stderr
    assert (tmp_path / "gauge.toml").read_text() == "mine"


def test_a_private_authority_is_copied_beside_the_configuration(tmp_path):
    certificate, _ = make_certificate(tmp_path)
    init(tmp_path, *SITE[:-1], "mqtts://127.0.0.1", "--ca-file", certificate)
    ca_file = load_config(tmp_path / "gauge.toml").mqtt.ca_file
    assert (ca_file, ca_file.read_bytes()) == (tmp_path / "ca.pem", certificate.read_bytes())


def test_the_datum_is_named_by_options(tmp_path):
    init(tmp_path, *SITE, "--datum", "Marea Neagră 1975", "--bench-mark", 'Bolt "A", 2.315 m')
    config = load_config(tmp_path / "gauge.toml")
    assert (config.datum, config.bench_mark) == ("Marea Neagră 1975", 'Bolt "A", 2.315 m')


def test_a_key_turns_remote_commands_on(tmp_path):
    (tmp_path / "given").write_text("k" * 64 + "\n")
    init(tmp_path, *SITE, "--key-file", "given")
    key_file = load_config(tmp_path / "gauge.toml").remote.key_file
    assert (key_file.read_text(), key_file.stat().st_mode & 0o007) == ("k" * 64, 0)


def test_a_gauge_without_a_housing_thermometer_is_warned_of_the_sun(tmp_path):
    assert "DS18B20" in init(tmp_path, *SITE).stderr


def test_options_make_a_configuration_that_loads(tmp_path):
    assert init(tmp_path, *SITE, "--weather-port", "/dev/ttyUSB0", "--compensation", "housing").returncode == 0
    config = load_config(tmp_path / "gauge.toml")
    assert (config.station, config.sonar.compensation, config.weather.source) == ("quay", "housing", "vantage")


def test_what_was_not_given_is_never_made_up(tmp_path):
    assert "Fill in latitude, longitude, sensor_height, mqtt.url" in init(tmp_path, "--station", "quay").stderr
    with pytest.raises(InputError, match="latitude is missing"):
        load_config(tmp_path / "gauge.toml")


@pytest.mark.parametrize("options", [("--latitude", 91), ("--station", 'a"\nb'), ("--broker", "mqtt://me:secret@host")])
def test_a_bad_value_writes_nothing(tmp_path, options):
    result = init(tmp_path, *options)
    assert (result.returncode, result.stderr.count("\n"), list(tmp_path.iterdir())) == (1, 1, [])
    assert "secret" not in result.stderr


def test_on_a_terminal_the_answers_make_the_configuration(tmp_path):
    make_certificate(tmp_path)
    ours, theirs = os.openpty()
    command = [BIN / "marigraph-gauge", "init", "-o", "gauge.toml"]
    options = {"stdin": theirs, "stderr": subprocess.PIPE, "cwd": tmp_path, "start_new_session": True}
    with subprocess.Popen(command, **options) as process:
        os.write(ours, b"quay\n440\n44\n28\n5\nmqtts://127.0.0.1\nme\n\nabsent.crt\nbroker.crt\n\n")
        asked = b""
        while b"Password" not in asked and (more := process.stderr.read1()):
            asked += more
        # Turning the echo off discards what was typed ahead.
        wait_for(lambda: os.write(ours, b"hunter2\n") and process.poll() is not None)
    os.close(ours)
    os.close(theirs)
    config = load_config(tmp_path / "gauge.toml")
    assert (config.latitude, config.mqtt.username, config.mqtt.password_file.read_text()) == (44, "me", "hunter2")
    assert (config.sonar.compensation, config.mqtt.ca_file) == ("housing", tmp_path / "ca.pem")
    assert not config.mqtt.password_file.stat().st_mode & 0o007


def test_every_example_in_the_template_is_a_setting():
    settings = tomllib.loads(re.sub(r"(?m)^# (\w+ = |\[)", r"\1", TEMPLATE))
    settings["sonar"]["compensation"] = "fixed"
    weather = settings.pop("weather")
    for source, key in ("vantage", "port"), ("weatherlink-ip", "host"), ("weewx", "topic"):
        assert GaugeConfig.model_validate(settings | {"weather": {"source": source, key: weather[key]}}).weather


def test_an_idsl_keeps_its_settings(tmp_path):
    (tmp_path / "config.txt").write_text(IDSL)
    result = init(tmp_path, "--idsl", "config.txt", "--broker", "mqtt://127.0.0.1")
    config = load_config(tmp_path / "gauge.toml")
    assert (config.station, config.latitude, config.longitude) == ("IDSL-99", -8.190314, 110.799053)
    assert (config.sensor_height, str(config.sonar.port), config.pins.watchdog) == (4.817, "/dev/ttyAMA0", 9)
    assert (config.power.battery_channel, config.power.battery_multiplier, config.power.panel_channel) == (5, 5.5, None)
    assert (config.tad.device, config.tad.alert_url) == ("IDSL-99", None)
    assert config.tad.url == "http://tad.example.org/EnterData.aspx"
    assert "not carried over" in result.stderr
    assert "hunter2" not in (tmp_path / "gauge.toml").read_text()


def test_an_idsl_keeps_its_daily_restart_of_the_router(tmp_path):
    assert converted(tmp_path, IDSL)["pins.router_restart_hours"] == 24


def test_an_idsls_pins_keep_their_polarity(tmp_path):
    values = converted(tmp_path, IDSL)
    assert (values["pins.watchdog"], values["pins.router_power"]) == (9, 7)
    assert values["pins.inverted"] == ["router_power"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", " \r\n"),
        ("sensorAddFac  = 4.817", "SENSORADDFAC=4,817  # levelled in May"),
        ("-8.190314/110.799053", "-8.190314, 110.799053"),
        ("-8.190314/110.799053", "-8.190314,110.799053"),
        ("-8.190314/110.799053", "-8,190314 / 110,799053"),
    ],
)
def test_other_spellings_convert_alike(tmp_path, old, new):
    assert converted(tmp_path, IDSL.replace(old, new)) == converted(tmp_path, IDSL)


def test_a_laptops_host_name_is_not_taken_for_the_stations(tmp_path, mocker):
    text, host_name = IDSL.replace("IDSL-99", "$HOSTNAME"), mocker.patch("socket.gethostname", return_value="laptop")
    assert "tad.device" not in converted(tmp_path, text)
    assert converted(tmp_path, text, "IDSL-7")["tad.device"] == "IDSL-7"
    host_name.return_value = "IDSL-19"
    assert converted(tmp_path, text)["station"] == "IDSL-19"


@pytest.mark.parametrize(
    ("old", "new", "cure"),
    [
        ("= -1", "= 1", "line 10: sensorMultFac"),
        ("4.817", "high", "line 11: sensorAddFac"),
        ("-8.190314/110.799053", "8°11'S 110°48'E", "decimal degrees"),
        (IDSL, "dtparam=audio=on", "an IDSL's config.txt"),
    ],
)
def test_what_cannot_be_converted_truly_is_refused(tmp_path, old, new, cure):
    with pytest.raises(InputError, match=cure):
        converted(tmp_path, IDSL.replace(old, new))


def test_a_relative_data_folder_starts_from_where_it_was_typed(tmp_path):
    (tmp_path / "etc").mkdir()
    init(tmp_path, *SITE, "--data-dir", "log", "-o", "etc/gauge.toml")
    assert load_config(tmp_path / "etc/gauge.toml").data_dir == tmp_path / "log"
