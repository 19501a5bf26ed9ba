import socket
import subprocess

import pytest

from marigraph_core.protocol.mqtt import Broker, Connection
from support import MOSQUITTO, Mosquitto, make_certificate, wait_for

needs_mosquitto = pytest.mark.skipif(not MOSQUITTO, reason="Mosquitto is not installed")


def test_it_subscribes_again_after_an_outage_and_queues_nothing_meanwhile(broker):
    heard = []
    with Connection(Broker(url=broker.url), subscriptions=["t"], on_message=lambda *m: heard.append(m[1])) as link:
        wait_for(lambda: link.connected)
        broker.kill()
        wait_for(lambda: not link.connected)
        assert not link.publish("t", b"stale", qos=1)
        broker.start()
        wait_for(lambda: link.publish("t", b"live"))
        assert wait_for(lambda: heard) == [b"live"]


def test_what_a_dying_link_never_acknowledged_is_not_sent_on_the_next():
    def accept(server):
        channel = server.accept()[0]
        channel.settimeout(60)
        channel.recv(1000)
        channel.sendall(b"\x20\x02\x00\x00")  # CONNACK
        return channel

    connections = []
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        url = f"mqtt://127.0.0.1:{server.getsockname()[1]}"
        with Connection(Broker(url=url), on_connect=lambda: connections.append(1)) as link:
            with accept(server) as channel:
                wait_for(lambda: link.publish("alert", b"old", qos=1, retain=True))
                assert b"old" in channel.recv(1000)
            with accept(server) as channel:
                wait_for(lambda: len(connections) == 2 and link.publish("alert", b"new", qos=1, retain=True))
                heard = b""
                while b"new" not in heard:
                    heard += channel.recv(1000)
                assert link.alive
    assert b"old" not in heard


@needs_mosquitto
def test_tls_is_verified_and_the_password_is_never_logged(tmp_path, caplog):
    caplog.set_level("DEBUG")
    certificate, key = make_certificate(tmp_path)
    subprocess.run(["mosquitto_passwd", "-b", "-c", tmp_path / "users", "quay", "right-secret"], check=True)
    for name in ("right", "wrong"):
        (tmp_path / name).write_text(f"{name}-secret\n")
    settings = f"certfile {certificate}\nkeyfile {key}\npassword_file {tmp_path / 'users'}"

    def outcome(password, **trust):
        login = Broker(url=f"mqtts://127.0.0.1:{server.port}", username="quay", password_file=password, **trust)
        with Connection(login) as link:
            wait_for(lambda: "Not yet" not in str(link.fault))
            return link.fault or "connected"

    with Mosquitto(tmp_path, settings) as server:
        assert outcome(tmp_path / "right", ca_file=certificate) == "connected"
        assert "refused the login" in outcome(tmp_path / "wrong", ca_file=certificate)
        assert "certificate" in outcome(tmp_path / "right")
    assert "-secret" not in caplog.text
