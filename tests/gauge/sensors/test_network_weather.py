import json
import socket
import threading
from contextlib import closing
from dataclasses import astuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

from marigraph_core.protocol.mqtt import Broker, Connection
from marigraph_gauge.sensors.readings import Weather
from marigraph_gauge.sensors.settings import WeatherSettings
from marigraph_gauge.sensors.weatherlink_live import WeatherLinkLive, parse
from marigraph_gauge.sensors.weewx import PayloadParser, Weewx, explain_silence
from sensors_support import capture, tcp_server
from support import wait_for


def conditions(*transmitters):
    return json.dumps({"data": {"conditions": [{"data_structure_type": 1} | found for found in transmitters]}}).encode()


def test_captured_live_replies_take_each_value_from_its_transmitter(data):
    one, two, many = (json.dumps(reply).encode() for reply in capture(data, "wll_current_conditions.json")["responses"])
    assert astuple(parse(one))[:6] == (-3.0, 96.9, 969.49, 2.24, 3.13, 254)
    assert (parse(two).air_temperature, parse(two).wind_direction) == (11.17, 252)
    assert (parse(many).humidity, parse(many, transmitter=3).humidity) == (91.5, 72.8)


def test_a_lost_transmitter_leaves_no_temperature():
    weather = parse(conditions({"txid": 1, "temp": 50, "rx_state": 2}, {"txid": 2, "temp": 80, "rx_state": 0}))
    assert weather.air_temperature is None
    assert "reception" in weather.fault


def test_a_live_reply_becomes_metric_weather():
    reply = b"""{"data": {"did": "001D0A700000", "ts": 1780272000, "conditions": [
        {"lsid": 3, "data_structure_type": 4, "temp_in": 78.0, "hum_in": 41.1},
        {"lsid": 2, "data_structure_type": 1, "txid": 2, "temp": null, "hum": null, "rx_state": 0,
         "wind_speed_last": 10.0, "wind_dir_last": 360, "wind_speed_hi_last_10_min": 25.0, "solar_rad": null},
        {"lsid": 1, "data_structure_type": 1, "txid": 1, "temp": 59.0, "hum": 71.5, "rx_state": 1,
         "wind_speed_last": null, "wind_dir_last": null, "solar_rad": 612},
        {"lsid": 4, "data_structure_type": 3, "bar_sea_level": 30.012, "bar_trend": null, "bar_absolute": 29.589}
    ]}, "error": null}"""
    assert parse(reply) == Weather(15, 71.5, 1002, 4.47, 11.18, 360, solar_radiation=612)


def live_at(host):
    return WeatherLinkLive(WeatherSettings(source="weatherlink-live", host=host), timeout_s=0.2)


def answer(body):
    return lambda channel, _: channel.recv(1000) and channel.sendall(b"HTTP/1.0 200 OK\r\n\r\n" + body)


def hang(_, over):
    over.wait()


def trickle(channel, over):
    channel.sendall(b"HTTP/1.1 200 OK\r\nX-Slow: ")
    while not over.wait(0.01):
        channel.sendall(b"a")


@pytest.mark.parametrize(
    "misbehave",
    [hang, trickle, answer(b"<html>"), answer(b'{"data": null, "error": {"code": 409}}')],
    ids=["hangs", "trickles", "another server", "error"],
)
def test_a_live_that_misbehaves_is_a_fault_until_it_recovers(misbehave):
    over = threading.Event()
    behave = answer(conditions({"temp": 68}))
    with tcp_server(lambda channel: (behave if over.is_set() else misbehave)(channel, over)) as host:
        live = live_at(host)
        assert "weather.host" in live.poll()[0].fault
        over.set()
        wait_for(lambda: live.poll() == [Weather(air_temperature=20)])


def test_a_live_that_refuses_connections_names_its_cure():
    with socket.socket() as not_listening:  # It is bound, so that no other test can take its port.
        not_listening.bind(("127.0.0.1", 0))
        assert "off and on" in live_at(f"127.0.0.1:{not_listening.getsockname()[1]}").poll()[0].fault


def test_a_weewx_payload_of_strings_becomes_weather():
    payload = b"""{"dateTime": "1780272000.0", "usUnits": "16.0", "interval_minute": "5.0", "outTemp_C": "15.0",
        "inTemp_C": "22.5", "outHumidity": "71.5", "barometer_mbar": "1016.3", "pressure_mbar": "1002.0",
        "windSpeed_kph": "18.0", "windGust_kph": "36.0", "windDir": "283.5", "radiation_Wpm2": "612.0"}"""
    assert PayloadParser().parse(payload) == Weather(15, 71.5, 1002, 5, 10, 283.5, solar_radiation=612)


def test_captured_weewx_payloads(data):
    whole, partial = (json.dumps(found["payload"]).encode() for found in capture(data, "weewx_mqtt.json")["payloads"])
    assert astuple(PayloadParser().parse(whole))[:6] == (3.56, 90, 948.05, 1.1, 2.68, 283.55)
    assert PayloadParser().parse(partial) == Weather()


@pytest.mark.parametrize(
    "values",
    [
        {"usUnits": "1.0", "outTemp": "68", "pressure": "29.53", "windSpeed": "22.37"},
        {"usUnits": "16.0", "outTemp": "20", "pressure": "1000", "windSpeed": "36"},
        {"usUnits": 17, "outTemp": 20, "pressure": 1000, "windSpeed": 10},
        {"usUnits": "16.0", "outTemp_F": "68", "barometer_inHg": "29.53", "windSpeed_knot": "19.44"},
    ],
)
def test_weewx_units_come_from_the_suffix_or_else_the_system(values):
    assert PayloadParser().parse(json.dumps(values).encode()) == Weather(20, None, 1000, 10)


@pytest.mark.parametrize(
    "payload", [b'{"outTemp": "50"}', b'{"outTemp_C": "5", "dateTime": "1000.0"}'], ids=["unknown unit", "old"]
)
def test_a_doubtful_weewx_value_is_not_used(payload):
    assert PayloadParser().parse(payload, now=9000).air_temperature is None


def test_weewxs_sea_level_pressure_is_ignored_once_station_pressure_has_come():
    parser = PayloadParser()
    assert parser.parse(b'{"pressure_mbar": "990", "barometer_mbar": "1013"}').pressure == 990
    assert parser.parse(b'{"barometer_mbar": "1013"}').pressure is None


KEYS = st.sampled_from(["usUnits", "dateTime", "outTemp", "outTemp_F", "outHumidity", "pressure_inHg", "windDir"])
VALUES = st.none() | st.floats() | st.integers() | st.text() | st.lists(st.none()) | st.just(10**400)


@given(st.binary() | st.just(b"[" * 50_000) | st.dictionaries(KEYS, VALUES).map(lambda some: json.dumps(some).encode()))
def test_any_weewx_payload_gives_possible_weather(payload):
    weather = PayloadParser().parse(payload)
    assert weather.air_temperature is None or -60 <= weather.air_temperature <= 60
    json.dumps(astuple(weather), allow_nan=False)


@pytest.mark.parametrize("topic", ["weather/loop", "marigraph/pier/weewx"])
def test_the_first_weather_from_weewx_is_never_a_retained_message(broker, topic):
    with Connection(Broker(url=broker.url)) as publisher:
        wait_for(lambda: publisher.publish(topic, b'{"outTemp_C": "-7"}', qos=1, retain=True))
    with (
        Connection(Broker(url=broker.url)) as publisher,
        closing(Weewx(WeatherSettings(source="weewx"), Broker(url=broker.url), "pier")) as weewx,
    ):

        def heard():
            publisher.publish(topic, b'{"outTemp_C": "12.5"}')
            return [weather for weather in weewx.poll() if not weather.fault]

        assert wait_for(heard)[0].air_temperature == 12.5


def test_silence_from_weewx_names_the_topic_that_the_shipped_acl_allows():
    fault = explain_silence(WeatherSettings(source="weewx"), "pier")
    assert "ACL" in fault
    assert "marigraph/pier/weewx" in fault
