"""All that surrounds the emulated Pi: a simulated sea, a broker with the shipped configuration, and a host."""

import getpass
import json
import shutil
from contextlib import ExitStack
from pathlib import Path

import paho.mqtt.client as paho
import pandas as pd

from pi.card import call
from pi.machine import BROKER_ADDRESS
from support import BIN, MOSQUITTO, Process, free_port, listening, wait_for

SHIPPED = Path(__file__).parents[2] / "systemd/mosquitto"
STATION = "quay"
PASSWORD = "high water"
SENSOR_HEIGHT_M = 5
# The sonar assumes 20 °C, so the levels are 13 cm wrong unless the weather station's temperature arrives too.
SIMULATION = f"--duration 4h --sensor-height {SENSOR_HEIGHT_M} --assumed-temperature 20 --air-temperature 5"

GAUGE_TOML = f"""\
station = "{STATION}"
latitude = 44.15
longitude = 28.67
sensor_height = {SENSOR_HEIGHT_M}
trust_clock = true
[sonar]
port = "/dev/marigraph-sonar"
compensation = "fixed"
assumed_temperature = 20
[weather]
source = "vantage"
port = "/dev/ttyUSB0"
[mqtt]
url = "mqtts://{BROKER_ADDRESS}:8883"
username = "{STATION}"
password_file = "gauge.password"
ca_file = "broker.crt"
"""


class Shore(ExitStack):
    """A context manager. `live` holds each record that the gauge has published, as a viewer receives it."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.ports = folder / "simulator"
        self.tls_port = free_port()
        self.live = []
        self.status = {}
        self._plain_port = free_port()

    def __enter__(self):
        self._start_broker()
        self._start_host()
        self._start_viewer()
        simulate = [BIN / "marigraph-gauge", "simulate", self.ports, "--truth", self.folder / "truth.csv"]
        self.enter_context(Process(self.folder / "simulator.log", *simulate, *SIMULATION.split()))
        wait_for((self.ports / "gauge.toml").exists, 300, "the simulator")
        return self

    def gauge_files(self):
        """Return the text of each file that a technician would put in /etc/marigraph."""
        certificate = (self.folder / "certs/broker.crt").read_text()
        return {"gauge.toml": GAUGE_TOML, "gauge.password": PASSWORD, "broker.crt": certificate}

    def stored(self):
        """Export the host's records, each with the simulator's `true_level`."""
        call(BIN / "marigraph", "export", STATION, "-c", self.folder / "host.toml", "-o", self.folder / "stored.csv")
        records = pd.read_csv(self.folder / "stored.csv", parse_dates=["time"], comment="#")
        truth = pd.read_csv(self.folder / "truth.csv", parse_dates=["time"], index_col="time")
        return records.join(truth["level"].rename("true_level"), on="time")

    def _start_broker(self):
        certificates = self.folder / "certs"
        certificates.mkdir()
        request = f"req -x509 -newkey rsa:2048 -nodes -subj /CN=broker -addext subjectAltName=IP:{BROKER_ADDRESS}"
        call("openssl", *request.split(), "-out", "broker.crt", "-keyout", "broker.key", cwd=certificates)
        passwords = self.folder / "marigraph.passwords"
        logins = (STATION, "host@marigraph", "viewer@marigraph")
        passwords.write_text("".join(f"{login}:{PASSWORD}\n" for login in logins))
        call("mosquitto_passwd", "-U", passwords)
        shutil.copy(SHIPPED / "marigraph.acl", self.folder)
        text = (SHIPPED / "marigraph.conf").read_text().replace("/etc/mosquitto", str(self.folder))
        text = text.replace("listener 8883", f"listener {self.tls_port} 127.0.0.1")
        text = text.replace("listener 1883", f"listener {self._plain_port}")
        (self.folder / "broker.conf").write_text(f"user {getpass.getuser()}\n{text}")
        self.enter_context(Process(self.folder / "broker.log", MOSQUITTO, "-c", self.folder / "broker.conf"))
        wait_for(lambda: listening(self._plain_port), what="Mosquitto")

    def _start_host(self):
        (self.folder / "host.password").write_text(PASSWORD)
        (self.folder / "host.toml").write_text(
            f'data_dir = "host"\n[web]\nport = {free_port()}\n[forecast]\nenabled = false\n'
            f'[mqtt]\nurl = "mqtt://127.0.0.1:{self._plain_port}"\n'
            'username = "host@marigraph"\npassword_file = "host.password"\n'
        )
        serve = [BIN / "marigraph", "serve", "-c", self.folder / "host.toml"]
        self.enter_context(Process(self.folder / "host.log", *serve))

    def _start_viewer(self):
        viewer = paho.Client(paho.CallbackAPIVersion.VERSION2)
        viewer.username_pw_set("viewer@marigraph", PASSWORD)
        viewer.on_connect = lambda *_: viewer.subscribe(f"marigraph/{STATION}/#")
        viewer.on_message = self._on_message
        viewer.connect("127.0.0.1", self._plain_port)
        viewer.loop_start()
        self.callback(viewer.loop_stop)

    def _on_message(self, _client, _data, message):
        if message.topic.endswith("/level"):
            self.live.append(json.loads(message.payload))
        elif message.topic.endswith("/status"):
            self.status = json.loads(message.payload)
