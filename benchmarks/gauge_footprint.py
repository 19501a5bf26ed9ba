"""What a gauge costs: memory, processor and delay in real time; bytes stored, written and sent in a day."""

import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from timing import processor_time

# isort: split
from marigraph_core.protocol import topics
from marigraph_core.protocol.entries import INTERVAL_S, Span
from marigraph_core.protocol.messages import Level, ResendRequest
from marigraph_core.protocol.mqtt import Broker, Connection
from marigraph_gauge.simulator.devices import Devices
from marigraph_gauge.simulator.scenario import Scenario
from marigraph_gauge.uplink import ENTRIES_PER_ANSWER
from quay import Quay
from support import Mosquitto, make_certificate, wait_for
from whole_station import Station

FULL = "--full" in sys.argv
HEADER_BYTES = 2 * 52  # IP and TCP, on a segment and on its acknowledgement
PING_BYTES_PER_DAY = (
    1440 * 2 * (24 + HEADER_BYTES)
)  # a day's: one each minute and its answer, two bytes each inside TLS


def proc(pid, name, key):
    line = next(line for line in Path(f"/proc/{pid}/{name}").read_text().splitlines() if line.startswith(key))
    return int(line.split()[1])


def as_installed(folder):
    """The variables that the service's unit sets, with the bytecode that the installer would have saved."""
    unit = (Path(__file__).parents[1] / "systemd/marigraph-gauge.service").read_text()
    variables = (
        " ".join(re.findall(r"(?m)^Environment=(.*)", unit)).replace("/opt/marigraph/gauge", str(folder)).split()
    )
    preload = [sys.executable, "-m", "marigraph_gauge.cli._preload"]
    subprocess.run(["env", "--unset=PYTHONDONTWRITEBYTECODE", *variables, *preload], check=True)
    return variables


def in_real_time(folder, installed):
    delays = []

    def heard(topic, payload, retained):
        # The verdict is due when the third interval after the record's own has ended.
        delays.append(time.time() - Level.decode(payload).time.timestamp() - 4 * INTERVAL_S)

    with Mosquitto(folder) as broker:
        station = Station(folder, broker, "--waves", "0.2", "--false-echoes", "0.02")
        if installed:
            station.gauge.command[:0] = ["env", *as_installed(folder)]
        listener = Connection(Broker(url=broker.url), subscriptions=["marigraph/+/level"], on_message=heard)
        with listener, station.simulator:
            wait_for(station.gauge_toml.exists)
            with station.gauge:
                pid, records = station.gauge.process.pid, 120 if FULL else 12
                wait_for(lambda: delays)
                wall, cpu = time.monotonic(), processor_time(pid)
                wait_for(lambda: len(delays) > records, 6 * records)
                share = (processor_time(pid) - cpu) / (time.monotonic() - wall)
                peak_mb = proc(pid, "status", "VmHWM") * 1024 / 1e6
                print(f"{'As installed' if installed else 'By hand'}: {peak_mb:.1f} MB at most, {share:.2%} of a core")
    print(f"Verdict to subscriber: {1000 * np.median(delays):.0f} ms median, {1000 * max(delays):.0f} ms at most")


class Meter:
    """A relay in front of the broker that counts the bytes both ways."""

    def __init__(self, port):
        self.bytes = 0
        self._port = port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"mqtts://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        while True:
            near, far = self._listener.accept()[0], socket.create_connection(("127.0.0.1", self._port))
            for ends in ((near, far), (far, near)):
                threading.Thread(target=self._pass, args=ends, daemon=True).start()

    def _pass(self, source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                self.bytes += len(data)
                sink.sendall(data)


class Counted:
    """Fast time packs messages into one segment, so headers are counted as if each went alone."""

    def __init__(self):
        self.link = None
        self.headers = 0

    @property
    def connected(self):
        return bool(self.link and self.link.connected)

    def publish(self, topic, payload, *, qos=0, retain=False):
        self.headers += self.connected * HEADER_BYTES * (1 + qos + len(payload) // 1300)
        return self.connected and self.link.publish(topic, payload, qos=qos, retain=retain)


def sent_in_a_day(folder, metered):
    """Bytes for a day online with one reconnection, and for a day's backlog."""
    certificate, key = make_certificate(folder)
    with Mosquitto(folder, f"allow_anonymous true\ncertfile {certificate}\nkeyfile {key}") as broker:
        meter = Meter(broker.port)
        counted = Counted()
        devices = Devices(Scenario(waves=0.2, false_echoes=0.02))
        mqtt = f'url = "{meter.url}"\nca_file = "{certificate}"\nmetered = {str(metered).lower()}'
        quay = Quay(folder, counted, mqtt=mqtt, tables='[weather]\nsource = "vantage"\nport = "/dev/zero"')
        quay.millimetres = lambda time: devices.ranges(int(time))[int(time % 1 * 6)]
        quay.weather = lambda time: [devices.weather(int(time))]
        quay.start()

        def online(work):
            before = meter.bytes + counted.headers
            done = []
            with Connection(quay.config.mqtt, subscriptions=["end"], on_message=lambda *_: done.append(1)) as link:
                wait_for(lambda: link.connected)
                counted.link = link
                counted.headers += 6 * HEADER_BYTES  # the handshakes
                quay.gauge.uplink.reconnected()
                work()
                link.publish("end", b"")
                wait_for(lambda: done, 300)
            return meter.bytes + counted.headers - before

        def resend():
            for first in range(1, quay.log.last, ENTRIES_PER_ANSWER):
                request = ResendRequest(
                    station="quay", host="host", span=Span(run=quay.log.run, first=first, last=quay.log.last)
                )
                counted.headers += len(request.encode()) + 2 * HEADER_BYTES
                quay.gauge.receive(topics.topic("quay", topics.REQUEST), request.encode())

        written = proc(os.getpid(), "io", "write_bytes")
        live = online(lambda: [quay.run(60) for _ in range(24 * 60)]) + PING_BYTES_PER_DAY
        written = proc(os.getpid(), "io", "write_bytes") - written
        backlog = online(resend)
        quay.log.close()
    print(
        f"metered = {metered}: a day stores {(folder / 'data/log.sqlite').stat().st_size / 1e6:.2f} MB, writes "
        f"{written / 1e6:.0f} MB and sends {live / 1e6:.2f} MB; a day's backlog is {backlog / 1e6:.2f} MB; "
        f"31 days and a week's backlog, {(31 * live + 7 * backlog) / 1e6:.0f} MB"
    )


if __name__ == "__main__":
    for measure in (in_real_time, sent_in_a_day):
        for choice in (True, False):
            with tempfile.TemporaryDirectory() as name:
                measure(Path(name), choice)
