"""The configuration that is shipped for Mosquitto, on Mosquitto."""

import getpass
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from marigraph_core.protocol.entries import Span
from marigraph_core.protocol.messages import Batch, ResendRequest, Status
from marigraph_core.protocol.mqtt import Broker, Connection
from service_support import Served, query, record
from support import MOSQUITTO, Process, free_port, listening, make_certificate, wait_for

SHIPPED = Path(__file__).parents[3] / "systemd" / "mosquitto"
pytestmark = pytest.mark.skipif(not MOSQUITTO, reason="Mosquitto is not installed")


@pytest.fixture
def secured(tmp_path):
    """The shipped files with only their folder and ports changed, and kept to loopback. Yields the TLS address."""
    tls, plain = free_port(), free_port()
    (tmp_path / "certs").mkdir()
    make_certificate(tmp_path / "certs")
    (tmp_path / "marigraph.acl").write_text((SHIPPED / "marigraph.acl").read_text())
    (tmp_path / "password").write_text("high water")
    passwords = tmp_path / "marigraph.passwords"
    passwords.write_text(
        "".join(f"{name}:high water\n" for name in ("quay", "pier", "host@marigraph", "viewer@marigraph"))
    )
    subprocess.run(["mosquitto_passwd", "-U", passwords], check=True, capture_output=True)
    text = (SHIPPED / "marigraph.conf").read_text().replace("/etc/mosquitto", str(tmp_path))
    text = text.replace("listener 8883", f"listener {tls} 127.0.0.1").replace("listener 1883", f"listener {plain}")
    (tmp_path / "broker.conf").write_text(f"user {getpass.getuser()}\n{text}")
    with Process(tmp_path / "broker.log", MOSQUITTO, "-c", tmp_path / "broker.conf"):
        wait_for(lambda: listening(tls) and listening(plain))
        yield f"mqtts://127.0.0.1:{tls}"


@pytest.fixture
def log_in(secured, tmp_path):
    with ExitStack() as stack:

        def connect(name, *subscriptions):
            files = {"ca_file": tmp_path / "certs/broker.crt", "password_file": name and tmp_path / "password"}
            heard = []
            link = Connection(
                Broker(url=secured, username=name, **files),
                subscriptions=subscriptions,
                on_message=lambda topic, payload, _: heard.append((topic, payload)),
            )
            stack.enter_context(link)
            wait_for(lambda: link.connected or "login" in str(link.fault))
            return link, heard

        yield connect


def test_each_login_can_write_and_read_only_its_own_topics(log_in):
    assert not log_in(None)[0].connected
    _, host_heard = log_in("host@marigraph", "#")
    _, pier_heard = log_in("pier", "#")
    viewer, viewer_heard = log_in("viewer@marigraph", "#")
    quay, _ = log_in("quay")
    viewer.publish("marigraph/quay/alert", b"refused", retain=True)
    for topic in ("pier/level", "pier/alert", "pier/resend/request", "quay/forecast", "quay/threshold"):
        quay.publish(f"marigraph/{topic}", b"refused", retain=True)
    quay.publish("marigraph-host/main/alive", b"refused", retain=True)
    quay.publish("marigraph/quay/level", b"allowed", retain=True)
    wait_for(lambda: host_heard and viewer_heard)
    assert host_heard == viewer_heard == [("marigraph/quay/level", b"allowed")]
    assert not pier_heard


def test_the_host_recovers_a_gauges_log_through_it(secured, log_in, tmp_path):
    config = tmp_path / "host.toml"
    config.write_text(
        f'data_dir = "store"\n[web]\nport = {free_port()}\n[mqtt]\nurl = "{secured}"\nusername = "host@marigraph"\n'
        'password_file = "password"\nca_file = "certs/broker.crt"\n'
    )
    quay, heard = log_in("quay", "marigraph/quay/resend/request")
    span = Span(run=7, first=1, last=3)
    quay.publish("marigraph/quay/status", Status(station="quay", online=True, log=span).encode(), retain=True)
    with Served(config):
        request = ResendRequest.decode(wait_for(lambda: heard)[0][1])
        answer = Batch(station="quay", span=request.span, entries=[record(seq) for seq in (1, 2, 3)])
        quay.publish(f"marigraph/quay/resend/answer/{request.host}", answer.encode())
        wait_for(lambda: query(config, "SELECT seq FROM levels") == [(1,), (2,), (3,)])
