import pytest

from alarm_support import AlarmHost
from marigraph.service.messages import AlarmList
from marigraph.terminal.commentary import Commentary
from marigraph_core.protocol.messages import Alert, Health, Level, Status
from marigraph_core.protocol.mqtt import Broker, Connection
from support import BIN, Process, wait_for

LEVEL = Level(station="quay", run=1, seq=1, flag=1, level=0.25, time="2026-03-01T00:00:00Z")
CALM = Alert(station="quay", alert=0, raised=False, armed=True)
RAISED = Alert(station="quay", alert=9, raised=True, armed=True, peak=-0.4, direction="fall")


def relay(host, commentary):
    """Return the lines for what the host has published since the last call."""
    lines = [line for topic, payload in host.work().sent for line in commentary.take(topic, payload, False, 0)]
    host.sent.clear()
    return lines


@pytest.mark.parametrize(
    ("retained", "age_s", "state"), [(True, 0, "unknown: silent"), (False, 1, "calm"), (False, 100, "unknown: silent")]
)
def test_a_gauge_is_calm_only_while_it_is_heard(retained, age_s, state):
    commentary = Commentary()
    commentary.take("marigraph/quay/alert", CALM.encode(), True, 0)
    commentary.take("marigraph/quay/level", LEVEL.encode(), retained, 0)
    assert commentary.network.states(age_s)["quay"].words == state


def test_the_lines_follow_the_hosts_alarm_through_its_life(tmp_path):
    commentary = Commentary()
    with AlarmHost(tmp_path) as host:
        lines = relay(host.alert(3).alert(8), commentary)
        host.desk.acknowledge([1], "ana")
        lines += relay(host, commentary) + relay(host.restart(), commentary)
        host.desk.dismiss(1, "ana", "A boat")
        lines += relay(host, commentary)
    assert [(line.kind, line.text.split(" (")[0]) for line in lines] == [
        ("warning", "00:00:00Z Unusual wave at quay"),
        ("tsunami", "00:00:00Z TSUNAMI ALERT at quay"),
        ("news", "Acknowledged by ana: TSUNAMI ALERT at quay"),
        ("news", "No longer standing: TSUNAMI ALERT at quay"),
    ]


def test_another_stations_alarm_is_left_out(tmp_path):
    with AlarmHost(tmp_path) as host:
        assert relay(host.alert(), Commentary("pier")) == []


@pytest.mark.parametrize(("online", "state"), [(True, "gauge says alert 9"), (False, "ALERT 9")])
def test_a_gauges_alert_shows_even_if_no_host_has_an_alarm_for_it(online, state):
    commentary = Commentary()
    commentary.take("marigraph-host/a/alarms", AlarmList(host="a", online=online).model_dump_json().encode(), True, 0)
    commentary.take("marigraph/quay/alert", RAISED.encode(), False, 0)
    assert commentary.network.states(0)["quay"].words == state


def test_with_no_host_watch_shows_levels_alerts_and_faults_as_plain_text(tmp_path, broker):
    messages = {
        "level": LEVEL.encode(),
        "alert": RAISED.encode(),
        "status": Status(station="quay", online=True, health=Health(faults={"x": "[red]\x1b[2Jwiped"})).encode(),
        "forecast": b"not JSON",
    }
    with Connection(Broker(url=broker.url)) as link:
        wait_for(lambda: link.connected)
        for kind, payload in messages.items():
            link.publish(f"marigraph/quay/{kind}", payload, qos=1, retain=True)
        with Process(tmp_path / "watch.log", BIN / "marigraph", "watch", broker.url) as watch:
            expected = ["level +0.250 m", "TSUNAMI ALERT raised: a fall of 0.40 m", "[red] [2Jwiped"]
            wait_for(lambda: all(words in watch.output() for words in expected))
    assert "Traceback" not in watch.output()
