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
from marigraph_gauge.sensors.weewx import PayloadParser, Weewx
from sensors_support import capture, tcp_server
from support import wait_for


def conditions(*transmitters):
    return json.dumps({"data": {"conditions": [{"data_structure_type": 1} | found for found in transmitters]}}).encode()


def test_captured_live_replies_take_each_value_from_its_transmitter(data):
    one, two, many = (json.dumps(reply).encode() for reply in capture(data, "wll_current_conditions.json")["responses"])
    assert astuple(parse(one)) == (-3.0, 96.9, 969.49, 2.24, 3.13, 254, None)
    assert (parse(two).air_temperature, parse(two).wind_direction) == (11.17, 252)
    assert (parse(many).humidity, parse(many, transmitter=3).humidity) == (91.5, 72.8)


def test_a_lost_transmitters_last_value_is_not_used_nor_is_another_thermometer():
    weather = parse(conditions({"txid": 1, "temp": 50, "rx_state": 2}, {"txid": 2, "temp": 80, "rx_state": 0}))
    assert weather.air_temperature is None
    assert "reception" in weather.fault


def test_a_live_that_hangs_trickles_talks_nonsense_and_refuses_is_outlasted():
    over = threading.Event()

    def trickle(channel):
        channel.sendall(b"HTTP/1.1 200 OK\r\nX-Slow: ")
        while not over.wait(0.01):
            channel.sendall(b"a")

    def answer(body):
        return lambda channel: channel.recv(1000) and channel.sendall(b"HTTP/1.0 200 OK\r\n\r\n" + body)

    def live_at(host):
        return WeatherLinkLive(WeatherSettings(source="weatherlink-live", host=host), timeout=0.2)

    talks = []
    with tcp_server(lambda channel: talks[-1](channel)) as host:
        live = live_at(host)
        for talk in (
            lambda _: over.wait(),
            trickle,
            answer(b"<html>"),
            answer(b'{"data": null, "error": {"code": 409}}'),
        ):
            talks.append(talk)
            assert "weather.host" in live.poll()[0].fault
        over.set()
        talks.append(answer(conditions({"temp": 68})))
        wait_for(lambda: live.poll() == [Weather(air_temperature=20)])
    with socket.socket() as deaf:  # bound, so that no other test can take its port
        deaf.bind(("127.0.0.1", 0))
        assert "off and on" in live_at(f"127.0.0.1:{deaf.getsockname()[1]}").poll()[0].fault


def test_captured_weewx_payloads(data):
    whole, partial = (json.dumps(found["payload"]).encode() for found in capture(data, "weewx_mqtt.json")["payloads"])
    assert astuple(PayloadParser().parse(whole)) == (3.56, 90, 948.05, 1.1, 2.68, 283.55, None)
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
def test_weewx_units_come_from_the_suffix_and_then_the_system(values):
    assert PayloadParser().parse(json.dumps(values).encode()) == Weather(20, None, 1000, 10)


def test_weewx_values_of_unknown_unit_or_age_or_reduction_are_not_used():
    parser = PayloadParser()
    assert parser.parse(b'{"outTemp": "50"}') == Weather()
    assert parser.parse(b'{"outTemp_C": "5", "dateTime": "1000.0"}', now=9000).air_temperature is None
    assert parser.parse(b'{"pressure_mbar": "990", "barometer_mbar": "1013"}').pressure == 990
    assert parser.parse(b'{"barometer_mbar": "1013"}').pressure is None


KEYS = st.sampled_from(["usUnits", "dateTime", "outTemp", "outTemp_F", "outHumidity", "pressure_inHg", "windDir"])
VALUES = st.none() | st.floats() | st.integers() | st.text() | st.lists(st.none()) | st.just(10**400)


@given(st.binary() | st.just(b"[" * 50_000) | st.dictionaries(KEYS, VALUES).map(lambda some: json.dumps(some).encode()))
def test_any_weewx_payload_gives_possible_weather(payload):
    weather = PayloadParser().parse(payload)
    assert weather.air_temperature is None or -50 <= weather.air_temperature <= 65
    json.dumps(astuple(weather), allow_nan=False)


def test_weewx_is_heard_through_a_broker_but_not_what_it_retained_long_ago(broker):
    with Connection(Broker(url=broker.url)) as publisher:
        wait_for(lambda: publisher.publish("weather/loop", b'{"outTemp_C": "-7"}', qos=1, retain=True))
    with (
        Connection(Broker(url=broker.url)) as publisher,
        closing(Weewx(Broker(url=broker.url), "weather/loop")) as weewx,
    ):

        def heard():
            publisher.publish("weather/loop", b'{"outTemp_C": "12.5"}')
            return [weather for weather in weewx.poll() if not weather.fault]

        assert wait_for(heard)[0].air_temperature == 12.5
