import itertools
import socket
import struct
from binascii import crc_hqx
from contextlib import closing
from dataclasses import astuple, replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from marigraph_gauge.sensors.davis import LOOP, LOOP2, PacketParser
from marigraph_gauge.sensors.readings import Weather
from marigraph_gauge.sensors.settings import WeatherSettings
from marigraph_gauge.sensors.vantage import Dialogue, Vantage
from marigraph_gauge.simulator.console import WeatherConsole
from marigraph_gauge.simulator.encoding import loop_packet
from marigraph_gauge.simulator.ports import Pty
from sensors_support import MILD, Clock, capture, pieces, tcp_server
from support import wait_for

# The captures' names for the fields, and ours.
NAMES = {
    "packet_type": "kind",
    "bar_trend": "pressure_trend",
    "barometer_sea_level_inHg": "sea_level_pressure",
    "inside_temp_F": "inside_temperature",
    "inside_rh": "inside_humidity",
    "outside_temp_F": "temperature",
    "outside_rh": "humidity",
    "wind_mph": "wind",
    "wind_dir_deg": "direction",
    "rain_rate_clicks_per_h": "rain_rate",
    "solar_Wm2": "solar_radiation",
    "day_rain_clicks": "day_rain",
    "wind_avg10_mph": "wind_10_minutes",
    "wind_avg2_mph": "wind_2_minutes",
    "tx_battery": "transmitter_battery",
    "gust10_mph": "gust",
    "gust10_dir_deg": "gust_direction",
    "dew_point_F": "dew_point",
    "bar_reduction": "reduction_method",
    "bar_raw_inHg": "raw_pressure",
    "bar_absolute_inHg": "station_pressure",
    "altimeter_inHg": "altimeter",
}
PACKET = loop_packet(MILD)


def assert_decodes(stream, expected):
    packets = PacketParser().feed(stream)
    assert len(packets) == len(expected)
    for packet, values in zip(packets, expected, strict=True):
        assert {name: packet.value(NAMES.get(name, name)) for name in values} == pytest.approx(values)


def edited(offset, form, count):
    body = bytearray(PACKET[:-2])
    struct.pack_into(form, body, offset, count)
    (packet,) = PacketParser().feed(bytes(body) + crc_hqx(body, 0).to_bytes(2))
    return packet.weather()


def test_every_captured_packet_decodes_to_its_expected_values(data):
    for found in capture(data, "davis_loop.json")["packets"]:
        assert_decodes(bytes.fromhex(found["hex"]), [found["expected"]] if found["crc_ok"] else [])
    stream = capture(data, "davis_loop2_stream.json")
    assert_decodes(bytes.fromhex(stream["hex"]), stream["expected"])


def test_a_captured_packet_becomes_metric_weather_with_the_stations_own_pressure(data):
    packets = {found["name"]: found["hex"] for found in capture(data, "davis_loop.json")["packets"]}
    (packet,) = PacketParser().feed(bytes.fromhex(packets["loop2_no_uv_no_solar"]))
    assert astuple(packet.weather()) == (16.28, 91, 988.32, 0.89, 1.79, 313, None, None)


def packet_by_the_manual(kind):
    """Laid out from Davis's table of offsets, without the product's own table."""
    body = bytearray(b"LOO" + b"\xff" * 92 + b"\n\r")
    body[4] = kind
    body[7:9] = (30_012).to_bytes(2, "little")  # sea-level pressure, in thousandths of an inch
    body[12:14] = (-43).to_bytes(2, "little", signed=True)  # tenths of °F
    body[14] = 10  # mph; this is also a line feed
    body[16:18] = (269).to_bytes(2, "little")  # degrees; this begins with a carriage return
    body[33] = 87
    body[44:46] = (612).to_bytes(2, "little")
    if kind == LOOP2:
        body[22:24] = (25).to_bytes(2, "little")
        body[67:69] = (29_589).to_bytes(2, "little")  # station pressure
    return bytes(body) + crc_hqx(body, 0).to_bytes(2, "big")


@pytest.mark.parametrize(("kind", "pressure", "gust"), [(LOOP, 1016.32, None), (LOOP2, 1002.0, 11.18)])
def test_a_packet_laid_out_by_the_manual_becomes_metric_weather(kind, pressure, gust):
    (packet,) = PacketParser().feed(b"\x06" + packet_by_the_manual(kind))
    assert packet.weather() == Weather(-20.17, 87, pressure, 4.47, gust, 269, solar_radiation=612)


def test_the_gust_is_in_whole_miles_an_hour():
    assert edited(22, "<H", 4).wind_gust == 1.79


@pytest.mark.parametrize(("count", "celsius"), [(-105, -23.61), (-1, -17.83), (255, -3.61), (32767, None)])
def test_only_dashes_are_no_temperature(count, celsius):
    weather = edited(12, "<h", count)
    assert weather.air_temperature == celsius
    assert bool(weather.fault) == (celsius is None)


@pytest.mark.parametrize(
    ("offset", "form", "count", "name"),
    [
        (12, "<h", -900, "air_temperature"),
        (12, "<h", 1800, "air_temperature"),
        (33, "B", 130, "humidity"),
        (67, "<H", 3000, "pressure"),
        (44, "<H", 5000, "solar_radiation"),
        (16, "<H", 400, "wind_direction"),
    ],
)
def test_an_impossible_value_is_dropped_alone(offset, form, count, name):
    weather = edited(offset, form, count)
    assert "impossible" in weather.fault
    assert replace(weather, fault=None) == replace(edited(12, "<h", 680), **{name: None})


JUNK = st.binary(max_size=120) | st.integers(1, 98).map(lambda length: PACKET[:length])


@given(st.lists(JUNK, max_size=6), st.lists(st.integers(0)))
def test_whole_packets_are_found_among_torn_ones_however_they_are_cut(junk, cuts):
    stream, parser = b"".join(before + PACKET for before in junk), PacketParser()
    assert [packet for piece in pieces(stream, cuts) for packet in parser.feed(piece)] == [PACKET] * len(junk)


def test_no_flipped_bit_gets_through():
    for bit in range(8 * len(PACKET)):
        assert PacketParser().feed((int.from_bytes(PACKET) ^ 1 << bit).to_bytes(len(PACKET))) == []


def converse(console, seconds, spoil=lambda now, reply: reply):
    """The times of the weather that came, and the commands that were sent."""
    dialogue, reply, times, commands = Dialogue(), b"", [], []
    for now in (step / 2 for step in range(2 * seconds)):
        command, weather = dialogue.step(now, spoil(now, reply))
        reply = console.step(now, command, MILD)
        times += [now] * len(weather)
        commands += [command] * bool(command.strip())
    return times, commands


@pytest.mark.parametrize("old_firmware", [False, True])
def test_the_stream_is_kept_up_for_an_hour_with_any_firmware(old_firmware):
    times, commands = converse(WeatherConsole(old_firmware=old_firmware), 3600)
    assert max(after - before for before, after in itertools.pairwise([0, *times, 3600])) <= 3
    assert (b"LOOP 200\n" in commands) == old_firmware


def test_old_firmware_that_ignores_lps_is_asked_for_loop_too():
    times, _ = converse(WeatherConsole(old_firmware=True), 30, lambda now, reply: reply.removeprefix(b"!"))
    assert times[0] < 10


def test_a_hiccup_does_not_switch_to_sea_level_pressure():
    _, commands = converse(WeatherConsole(), 120, lambda now, reply: b"" if 20 < now < 60 and len(reply) > 2 else reply)
    assert len(commands) > 2
    assert set(commands) == {b"LPS 2 200\n"}


def test_loop_packets_are_ignored_once_loop2_has_come():
    alternating = loop_packet(MILD, LOOP2) + loop_packet(replace(MILD, pressure=1013), LOOP)
    assert [round(weather.pressure) for weather in Dialogue().step(0, alternating)[1]] == [1002]


@pytest.mark.parametrize("stray", [PACKET[:50], PACKET[50:], b"\n\r", b"\x18"])
def test_stray_bytes_where_the_ack_is_due_cost_nothing(stray):
    times, _ = converse(WeatherConsole(), 10, lambda now, reply: reply.replace(b"\x06", stray + b"\x06", 1))
    assert times == converse(WeatherConsole(), 10)[0]


def poll_until(vantage, clock, condition, meanwhile=lambda: None):
    def step():
        clock.now += vantage.pause_s
        meanwhile()
        return [weather for weather in vantage.poll() if condition(weather)]

    return wait_for(step)[0]


def answering(pty, clock):
    """Return a function that plays one step of a console with this weather. With None it is silent."""
    console = WeatherConsole()
    return lambda weather=MILD: pty.write(console.step(clock.now, pty.read(), weather))


def test_a_console_that_was_silent_comes_back(tmp_path):
    clock, link = Clock(), tmp_path / "weather"
    with Pty(link) as pty, closing(Vantage(WeatherSettings(port=link), clock)) as vantage:
        answer = answering(pty, clock)
        poll_until(vantage, clock, lambda weather: "set-up" in (weather.fault or ""), lambda: answer(None))
        assert poll_until(vantage, clock, lambda weather: not weather.fault, answer).air_temperature == 20


def test_a_console_that_was_unplugged_comes_back(tmp_path):
    clock, link = Clock(), tmp_path / "weather"
    with closing(Vantage(WeatherSettings(port=link), clock)) as vantage:
        for _ in range(2):
            poll_until(vantage, clock, lambda weather: "weather.port" in (weather.fault or ""))
            with Pty(link) as pty:
                answer = answering(pty, clock)
                assert poll_until(vantage, clock, lambda weather: not weather.fault, answer).air_temperature == 20


def test_an_ip_logger_is_read_despite_a_poor_connection():
    clock, clients = Clock(), itertools.count()

    def talk(channel):
        first = next(clients) == 0
        channel.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for line in channel.makefile("rb"):
            reply = b"\n\r" if line == b"\n" else b"\n\r\x06" + (PACKET[:40] if first else PACKET)
            for byte in reply:
                channel.send(bytes([byte]))
            if first and line != b"\n":
                channel.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                return

    with tcp_server(talk) as host:
        vantage = Vantage(WeatherSettings(source="weatherlink-ip", host=host), clock)
        with closing(vantage):
            assert poll_until(vantage, clock, lambda weather: not weather.fault).humidity == 60
    assert next(clients) >= 2
