"""Who may send what to whom, under the shipped ACL on a real Mosquitto."""

import subprocess
from contextlib import ExitStack

import pytest

from installer_support import SYSTEMD
from marigraph_core.protocol.mqtt import Broker, Connection
from support import MOSQUITTO, Mosquitto, wait_for

pytestmark = pytest.mark.skipif(not MOSQUITTO, reason="Mosquitto is not installed")

HOST = "host@marigraph"
VIEWER = "viewer@marigraph"
WEEWX = "weewx@marigraph"
LOGINS = ("quay", "pier", HOST, VIEWER, WEEWX)
MARKER_TOPIC = "marker"


@pytest.fixture(scope="module")
def receivers(tmp_path_factory):
    """Return a function that publishes as one login, and gives the logins that received it."""
    folder = tmp_path_factory.mktemp("acl")
    (folder / "password").write_text("secret")
    (folder / "passwords").write_text("".join(f"{login}:secret\n" for login in LOGINS))
    subprocess.run(["mosquitto_passwd", "-U", folder / "passwords"], check=True, capture_output=True)
    # A refusal is silent. So a marker that all may use follows each message, and shows that nothing more will come.
    shipped = (SYSTEMD / "mosquitto/marigraph.acl").read_text()
    (folder / "acl").write_text(f"{shipped}\npattern readwrite {MARKER_TOPIC}\n")
    received = {login: [] for login in LOGINS}

    with ExitStack() as stack:
        broker = stack.enter_context(Mosquitto(folder, f"password_file {folder}/passwords\nacl_file {folder}/acl"))
        links = {}
        for login, topics in received.items():
            settings = Broker(url=broker.url, username=login, password_file=folder / "password")
            link = Connection(settings, subscriptions=["#"], on_message=lambda topic, *_, to=topics: to.append(topic))
            links[login] = stack.enter_context(link)
        wait_for(lambda: all(link.connected for link in links.values()))
        links[HOST].publish(MARKER_TOPIC, b"ready", retain=True)
        wait_for(lambda: all(received.values()), what="the subscriptions")

        def send(sender, topic):
            for topics in received.values():
                topics.clear()
            links[sender].publish(topic, b"message")
            links[sender].publish(MARKER_TOPIC, b"end")
            wait_for(lambda: all(MARKER_TOPIC in topics for topics in received.values()))
            return {login for login, topics in received.items() if topic in topics}

        yield send


@pytest.mark.parametrize(
    ("sender", "topic", "expected"),
    [
        ("quay", "marigraph/quay/alert", {"quay", HOST, VIEWER}),
        ("quay", "marigraph/quay/photo", {HOST}),
        ("quay", "marigraph/quay/command/result", {HOST}),
        (HOST, "marigraph/quay/command/request", {"quay", HOST}),
        (VIEWER, "marigraph/quay/command/request", set()),
        ("pier", "marigraph/quay/command/request", set()),
        ("quay", "marigraph/quay/weewx", {"quay", HOST}),
        ("pier", "marigraph/quay/weewx", set()),
        (WEEWX, "weather/loop", set(LOGINS)),
        ("pier", "weather/loop", set()),
        (HOST, "marigraph-host/main/alarms", {HOST, VIEWER}),
        (HOST, "marigraph-host/main/cap", {HOST, VIEWER}),
        ("quay", "marigraph-host/main/cap", set()),
    ],
)
def test_a_message_reaches_only_those_that_it_should(receivers, sender, topic, expected):
    assert receivers(sender, topic) == expected
