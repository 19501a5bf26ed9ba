"""A gauge with its real log, cleaner and uplink, in one thread, with the time and the sea in the test's hands."""

import math
import random
from datetime import UTC, datetime

from marigraph_core.protocol import topics
from marigraph_core.protocol.commands import Attribution
from marigraph_core.protocol.entries import Span, StartEntry
from marigraph_core.protocol.messages import Alert, Batch, Level, ResendRequest, Status
from marigraph_gauge.config import load_config
from marigraph_gauge.gauge import Gauge
from marigraph_gauge.log.log import Log
from marigraph_gauge.sensors.readings import Instant, Ranging

EPOCH = datetime(2026, 3, 1, tzinfo=UTC).timestamp()


def write_config(folder, top="", sonar="", tables="", mqtt='url = "mqtt://127.0.0.1:9"', port="/dev/null"):
    path = folder / "gauge.toml"
    path.write_text(
        f'station = "quay"\nlatitude = 44.15\nlongitude = 28.67\nsensor_height = 5.0  # m\ndata_dir = "data"\n{top}\n'
        f'[sonar]\nport = "{port}"\n{sonar}\n[mqtt]\n{mqtt}\n{tables}\n'
    )
    (folder / "data").mkdir(exist_ok=True)
    return path


def tide(time):
    return 0.5 * math.sin(2 * math.pi * (time - EPOCH) / 44714)


def tsunami(start, height=0.8):
    """The tide, with waves of 15 minutes from `start` on."""
    return lambda time: tide(time) + (time > start) * height * math.sin(2 * math.pi * (time - start) / 900)


class Wire:
    """Stands where the broker would, and keeps what it is sent."""

    def __init__(self):
        self.connected = True
        self.sent = []

    def publish(self, topic, payload, *, qos=0, retain=False):
        if self.connected:
            self.sent.append((topics.split(topic)[1], payload))
        return self.connected


class Quay:
    """Set `sea`, `millimetres` or `weather` to functions of time, and the clock's attributes, to make a scene."""

    def __init__(self, folder, link=None, **settings):
        self.path = write_config(folder, **settings)
        self.link = link or Wire()
        self.time = EPOCH + 0.3
        self.booted = EPOCH - 41.2
        self.boots = 0
        self.synchronised = True
        self.clock_error = 0.0
        self.simulated = False
        self.sea = tide
        self.weather = lambda time: []
        self.millimetres = lambda time: round(1000 * (5 - self.sea(time)) + self.noise.gauss(0, 2))
        self.noise = random.Random(1)

    @property
    def moment(self):
        return Instant(f"boot-{self.boots}", self.time - self.booted, self.time + self.clock_error, self.synchronised)

    def start(self):
        self.config = load_config(self.path)
        self.log = Log(self.config.data_dir, self.config.station, self.config.retention_days)
        self.gauge = Gauge(self.config, self.log, self.link, self.moment)
        return self

    def run(self, seconds, step=5):
        """A long run goes as a gauge does that is catching up, which is several times quicker."""
        for steps_left in reversed(range(round(seconds / step))):
            times = [self.time + (i + 0.5) / 6 for i in range(round(6 * step))]
            self.time += step
            for reading in self.weather(self.time):
                self.gauge.read(reading)
            readings = [(time - self.booted, mm) for time in times if (mm := self.millimetres(time))]
            more_waiting = seconds >= 300 and steps_left > 0
            self.gauge.read(Ranging(self.moment, readings, simulated=self.simulated), more_waiting)
        return self

    def crash(self, down_for=3, reboot=False):
        self.log.close()
        self.time += down_for
        if reboot:
            self.booted = self.time - 17.7
            self.boots += 1
        return self.start()

    def perform(self, operation, author=None, note=None):
        self.gauge.perform(operation, Attribution(author=author, note=note))
        return self

    def messages(self, topic):
        kind = {topics.LEVEL: Level, topics.ALERT: Alert, topics.STATUS: Status, topics.LOG: Batch}[topic]
        return [kind.decode(payload) for name, payload in self.link.sent if name == topic]

    levels = property(lambda self: self.messages(topics.LEVEL))
    alerts = property(lambda self: self.messages(topics.ALERT))
    status = property(lambda self: self.messages(topics.STATUS)[-1])

    def logged(self, kind):
        """The entries of one class that a new host could recover."""
        return [entry for entry in self.everything() if isinstance(entry, kind)]

    def ask(self, span):
        """None if the gauge keeps silent."""
        before = len(self.link.sent)
        request = ResendRequest(station=self.config.station, host="test", span=span)
        self.gauge.receive(topics.topic(self.config.station, topics.REQUEST), request.encode())
        if len(self.link.sent) == before:
            return None
        topic, payload = self.link.sent.pop()
        assert topic == f"{topics.ANSWER}/test"
        return Batch.decode(payload)

    def everything(self):
        """All that a new host could recover, by the protocol alone, oldest first."""
        found = {}
        spans = [self.log.span]
        while spans:
            span = spans.pop()
            run = []
            first = span.first
            while first <= span.last and (answer := self.ask(Span(run=span.run, first=first, last=span.last))):
                run += answer.entries
                first = answer.span.last + 1
            new = {(entry.run, entry.seq): entry for entry in run if (entry.run, entry.seq) not in found}
            spans += [entry.previous for entry in new.values() if isinstance(entry, StartEntry) and entry.previous]
            found = new | found
        return list(found.values())
