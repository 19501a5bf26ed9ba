import socket
import ssl
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from marigraph.service.broker import embedded_broker
from marigraph_core.protocol.mqtt import Broker, Connection
from support import MOSQUITTO, Mosquitto, free_port, make_certificate, wait_for

needs_mosquitto = pytest.mark.skipif(not MOSQUITTO, reason="Mosquitto is not installed")


def test_it_delivers_only_live_messages_after_an_outage(broker):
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


def attempt(server, **login):
    """The fault of a connection over TLS, or "connected"."""
    with Connection(Broker(url=f"mqtts://127.0.0.1:{server.port}", **login)) as link:
        return "connected" if link.wait_for_attempt(60) else link.fault


@needs_mosquitto
@pytest.mark.parametrize(
    ("password", "is_trusted", "outcome"),
    [("right", True, "connected"), ("wrong", True, "refused the login"), ("right", False, "set mqtt.ca_file")],
)
def test_a_login_over_tls_never_logs_the_password(tmp_path, caplog, password, is_trusted, outcome):
    caplog.set_level("DEBUG")
    certificate, key = make_certificate(tmp_path)
    subprocess.run(["mosquitto_passwd", "-b", "-c", tmp_path / "users", "quay", "right-secret"], check=True)
    (tmp_path / "password").write_text(f"{password}-secret\n")
    with Mosquitto(tmp_path, f"certfile {certificate}\nkeyfile {key}\npassword_file {tmp_path / 'users'}") as server:
        ca_file = certificate if is_trusted else None
        assert outcome in attempt(server, username="quay", password_file=tmp_path / "password", ca_file=ca_file)
    assert "-secret" not in caplog.text


def private_authority(folder, valid_days=(-1, 2), address="127.0.0.1"):
    """Make an authority that states no key usage, and a broker that it signed. Return the broker, not yet started."""

    def openssl(arguments):
        subprocess.run(["openssl", *arguments.split()], cwd=folder, check=True, capture_output=True)

    new_key = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
    openssl(f"req -x509 {new_key} -days 30 -subj /CN=authority -keyout ca.key -out ca.crt")
    openssl(f"req {new_key} -subj /CN=broker -addext subjectAltName=IP:{address} -keyout broker.key -out broker.csr")
    (folder / "index").touch()
    (folder / "ca.conf").write_text(
        "[ca]\ndefault_ca = own\n[own]\ndatabase = index\nnew_certs_dir = .\nrand_serial = yes\ndefault_md = sha256\n"
        "copy_extensions = copy\npolicy = names\n[names]\ncommonName = supplied\n"
    )
    start, end = (f"{datetime.now(UTC) + timedelta(days):%y%m%d%H%M%SZ}" for days in valid_days)
    dates = f"-startdate {start} -enddate {end}"
    openssl(f"ca -batch -config ca.conf -cert ca.crt -keyfile ca.key {dates} -in broker.csr -out broker.crt")
    return Mosquitto(folder, f"allow_anonymous true\ncertfile {folder / 'broker.crt'}\nkeyfile {folder / 'broker.key'}")


@needs_mosquitto
def test_a_private_authority_is_accepted_under_the_strict_default_of_python_3_13(tmp_path, mocker):
    def strict_context(create=ssl.create_default_context, **options):
        context = create(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    mocker.patch("ssl.create_default_context", strict_context)
    with private_authority(tmp_path) as server:
        assert attempt(server, ca_file=tmp_path / "ca.crt") == "connected"


@needs_mosquitto
@pytest.mark.parametrize(
    ("valid_days", "address", "outcome"),
    [
        ((10, 20), "127.0.0.1", "connected"),
        ((10, 20), "127.0.0.2", "the name that the certificate was made for"),
        ((-20, -10), "127.0.0.1", "renew it"),
        ((10, -10), "127.0.0.1", "renew it"),  # The start date fails first, and the expiry must still be seen.
    ],
)
def test_only_a_certificates_start_date_is_forgiven(tmp_path, valid_days, address, outcome):
    with private_authority(tmp_path, valid_days, address) as server:
        assert outcome in attempt(server, ca_file=tmp_path / "ca.crt")


def test_another_stations_retained_alert_is_never_delivered():
    port = free_port()
    broker = Broker(url=f"mqtt://127.0.0.1:{port}")
    host_heard, gauge_heard = [], []
    host = Connection(broker, subscriptions=["+/alert"], on_message=lambda topic, *_: host_heard.append(topic))
    gauge = Connection(broker, subscriptions=["quay/alert"], on_message=lambda topic, *_: gauge_heard.append(topic))
    with embedded_broker(port), host:
        wait_for(lambda: host.publish("pier/alert", b"raised", qos=1, retain=True) and host_heard)
        with gauge:
            wait_for(lambda: host.publish("quay/alert", b"calm") and "quay/alert" in gauge_heard)
    assert set(gauge_heard) == {"quay/alert"}
