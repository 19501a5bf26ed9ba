"""The manual's recipes for Grafana and Home Assistant, taken from its page."""

import json
import re
import urllib.parse
from pathlib import Path

import jinja2
import pytest
import yaml

from marigraph_core.protocol import topics
from marigraph_core.protocol.messages import Alert, Level, Status
from service_support import EPOCH, INFLUXD, Host, InfluxDB, record
from store_support import NO_FORECASTS

PAGE = (Path(__file__).parents[3] / "docs" / "delivery.md").read_text()


def block(heading, language):
    return re.search(rf"(?s)\n## {heading}\n.*?```{language}\n(.*?)```", PAGE)[1]


@pytest.mark.skipif(not INFLUXD, reason="InfluxDB is not installed")
def test_grafanas_query_gives_each_stations_levels(tmp_path):
    [source] = yaml.safe_load(block("Grafana", "yaml"))["datasources"]
    # Grafana fills in these two macros from the panel's range and width.
    period = f"time >= {EPOCH * 1000:.0f}ms and time <= {(EPOCH + 119) * 1000:.0f}ms"
    query = block("Grafana", "sql").replace("$timeFilter", period).replace("$__interval", "1m")
    with InfluxDB(tmp_path) as influx, Host(tmp_path, NO_FORECASTS + influx.settings) as host:
        host.batch(record(seq, level=seq) for seq in range(12)).level(record(13, run=8, level=7), station="pier")
        host.until(lambda: host.counts["influx_points"] >= 13)
        path = f"/query?db={source['jsonData']['dbName']}&epoch=s"
        _, body = influx.post(path, urllib.parse.urlencode({"q": query}).encode())
    found = {each["tags"]["station"]: each["values"] for each in json.loads(body)["results"][0]["series"]}
    assert found == {
        "quay": [[EPOCH, 5.5, 0, 11], [EPOCH + 60, None, None, None]],
        "pier": [[EPOCH, None, None, None], [EPOCH + 60, 7, 7, 7]],
    }


def state_in_home_assistant(platform, topic, message, keys=("state_topic", "value_template")):
    """Home Assistant renders an entity's Jinja template on each message of its topic. It reads "None" as unknown."""
    [entity] = yaml.safe_load(block("Home Assistant", "yaml"))["mqtt"][platform]
    assert entity[keys[0]] == topics.topic("constanta", topic)
    template = jinja2.Template(entity[keys[1]], undefined=jinja2.StrictUndefined)
    return template.render(value_json=json.loads(message.encode())).strip()


@pytest.mark.parametrize(("level", "expected"), [(1.234, "1.234"), (None, "None")])
def test_home_assistant_shows_the_level(level, expected):
    message = Level(station="constanta", **vars(record(1, level=level)))
    assert state_in_home_assistant("sensor", topics.LEVEL, message) == expected


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"raised": True, "armed": True}, "ON"),
        ({"raised": True, "armed": False}, "ON"),
        ({"raised": False, "armed": True}, "OFF"),
        ({"raised": False, "armed": False}, "None"),
        ({"raised": True, "armed": True, "simulated": True}, "OFF"),
    ],
)
def test_home_assistant_shows_the_alert(fields, expected):
    message = Alert(station="constanta", alert=9 * fields["raised"], **fields)
    assert state_in_home_assistant("binary_sensor", topics.ALERT, message) == expected


@pytest.mark.parametrize(("online", "expected"), [(True, "online"), (False, "offline")])
def test_home_assistant_does_not_show_an_offline_gauge_as_safe(online, expected):
    message = Status(station="constanta", online=online)
    keys = ("availability_topic", "availability_template")
    assert state_in_home_assistant("binary_sensor", topics.STATUS, message, keys) == expected
