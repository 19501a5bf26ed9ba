from marigraph.terminal.commentary import Commentary
from marigraph_core.protocol.messages import Alert, Health, Level, Status
from marigraph_core.protocol.mqtt import Broker, Connection
from support import BIN, Process, wait_for

LEVEL = Level(station="quay", run=1, seq=1, flag=1, level=0.25, time="2026-03-01T00:00:00Z")


def test_a_gauge_that_cannot_be_heard_is_unknown_and_never_calm():
    commentary = Commentary()
    commentary.take("marigraph/quay/alert", Alert(station="quay", alert=0, raised=False, armed=True).encode(), True, 0)
    commentary.take("marigraph/quay/level", LEVEL.encode(), True, 0)
    station = commentary.stations["quay"]
    assert station.state(0)[1] == "unknown: silent"
    commentary.take("marigraph/quay/level", LEVEL.encode(), False, 1)
    assert (station.state(2)[1], station.state(100)[1]) == ("calm", "unknown: silent")


def test_watch_tells_levels_alerts_and_faults_as_plain_text(tmp_path, broker):
    messages = {
        "level": LEVEL.encode(),
        "alert": Alert(station="quay", alert=9, raised=True, armed=True, peak=-0.4, direction="fall").encode(),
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
