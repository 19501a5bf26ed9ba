import io
from pathlib import Path

import pytest

from marigraph_gauge.sensors.board import BoardMonitor
from marigraph_gauge.sensors.readings import Board, Housing
from marigraph_gauge.sensors.settings import PowerSettings
from marigraph_gauge.sensors.thermometer import Thermometer, parse
from sensors_support import Clock

W1 = b"72 01 4b 46 7f ff 0e 10 57 : crc=57 YES\n72 01 4b 46 7f ff 0e 10 57 t=23125\n"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("text", "temperature"),
    [
        (W1, 23.125),
        (W1.replace(b"23125", b"-10062"), -10.062),
        (W1.replace(b"23125", b"0"), 0),
        (W1.replace(b"23125", b"85000"), None),
        (W1.replace(b"YES", b"NO"), None),
        (b"00 " * 9 + b": crc=00 YES\n" + b"00 " * 9 + b"t=0\n", None),
        (b"", None),
    ],
)
def test_only_a_real_measurement_is_a_housing_temperature(text, temperature):
    housing = parse(text)
    assert housing.temperature == temperature
    assert bool(housing.fault) == (temperature is None)


def poll_bus(bus, count, chosen=None):
    for number in range(count):
        write(bus / f"28-0{number}/w1_slave", W1)
    (housing,) = Thermometer(chosen and bus / chosen, bus).poll()
    return housing


@pytest.mark.parametrize(("count", "chosen"), [(1, None), (2, "28-01")], ids=["the only one", "the one named"])
def test_the_thermometer_is_found(tmp_path, count, chosen):
    assert poll_bus(tmp_path, count, chosen) == Housing(23.125)


@pytest.mark.parametrize(("count", "cure"), [(0, "w1-gpio"), (2, "set sonar.thermometer")])
def test_no_thermometer_or_two_is_a_fault(tmp_path, count, cure):
    assert cure in poll_bus(tmp_path, count).fault


def test_a_machine_that_is_no_pi_has_no_fault(tmp_path):
    assert BoardMonitor(PowerSettings(), tmp_path).poll() == [Board()]


def test_a_short_dip_of_the_supply_is_remembered_for_a_while(tmp_path):
    clock, alarm = Clock(), tmp_path / "hwmon/hwmon1/in0_lcrit_alarm"
    write(tmp_path / "thermal/thermal_zone0/temp", b"47615\n")
    write(alarm, b"0\n")
    monitor, boards = BoardMonitor(PowerSettings(), tmp_path, clock), {}
    for second in range(0, 1000, 2):
        clock.now = second
        alarm.write_bytes(b"1\n" if second == 10 else b"0\n")
        boards |= dict(zip([second], monitor.poll(), strict=False))
    assert boards[0] == Board(47.6, False)
    assert [boards[second].under_voltage for second in (30, 600, 990)] == [True, True, False]


def test_volts_are_read_from_the_converters(tmp_path, mocker):
    class Converter(io.RawIOBase):
        """An MCP3424, which is busy at the first asking. Counts are of 15.625 µV."""

        def write(self, command):
            self.counts = {b"\x8c": 58_000, b"\xac": -2}[command]
            self.flags = [command[0] & 0x7F, command[0]]

        def read(self, size):
            return self.counts.to_bytes(3, signed=True) + bytes([self.flags.pop()])

    bus, real_open = tmp_path / "i2c-1", Path.open
    monitor = BoardMonitor(PowerSettings(battery_channel=5, panel_channel=6, bus=bus), tmp_path, clock := Clock())
    assert "i2c_arm" in monitor.poll()[0].fault
    mocker.patch.object(Path, "open", lambda path, *a, **k: Converter() if path == bus else real_open(path, *a, **k))
    mocker.patch("time.sleep")
    address = mocker.patch("fcntl.ioctl")
    clock.now += 30
    assert monitor.poll() == [Board(battery_volts=12.31, panel_volts=0)]
    assert address.call_args.args[1:] == (0x0703, 0x69)
