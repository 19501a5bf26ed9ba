"""What raises a gauge's memory after its start, and whether it goes on rising.

Each thing that happens only now and then is done in three equal rounds. A rise in the first round alone is a high-water
mark, and a rise in every round is a leak. Library code counts as memory once it has been run, so it is shown apart.
"""

import math
import tempfile
from pathlib import Path

import numpy as np

import timing  # noqa: F401
from marigraph_core.cleaning.cleaner import Cleaner
from marigraph_core.cleaning.samples import Samples, Site
from marigraph_core.protocol.mqtt import Broker, Connection
from marigraph_gauge.sensors.readings import Weather
from quay import Quay
from support import Mosquitto, wait_for

ROUNDS = 3
SECONDS_PER_HOUR = 3600


class Sink:
    """A link that keeps only the last message."""

    def __init__(self):
        self.connected = True
        self.sent = []

    def publish(self, topic, payload, *, qos=0, retain=False):
        if "resend" in topic:
            self.sent.append((topic.split("/", 2)[2], payload))
        return True


def resident_mb():
    """The heap, and the pages of libraries."""
    fields = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return np.array([int(fields[name].split()[0]) / 1024 for name in ("RssAnon", "RssFile")])


def show(name, work):
    rises = []
    for _ in range(ROUNDS):
        before = resident_mb()
        work()
        rises.append(resident_mb() - before)
    heap, library = np.transpose(rises)
    print(f"{name:<36} heap", *(f"{rise:+.2f}" for rise in heap), f" libraries {library.sum():+.2f} MB")


def weather_days(days):
    """Return a function that gives a cleaner so many more days, as hourly samples, which is quick."""
    cleaner = Cleaner(Site(SECONDS_PER_HOUR))
    hours = iter(range(10**6))

    def feed():
        for _ in range(24 * days):
            hour = next(hours)
            pressure = 1013 + 8 * math.sin(hour / 31)
            level = 0.5 * math.sin(hour / 1.977) - (pressure - 1013) / 100
            weather = pressure, 5 + 3 * math.sin(hour / 17), hour % 360, 15 + 4 * math.sin(hour / 3.82)
            columns = [np.array([float(value)]) for value in (hour * SECONDS_PER_HOUR, level, *weather)]
            cleaner.feed(Samples(*columns[:2], np.zeros(1, np.int8), *columns[2:]))

    return feed


def main(folder):
    quay = Quay(folder, Sink(), tables='[weather]\nsource = "vantage"\nport = "/dev/zero"')
    quay.weather = lambda time: [Weather(air_temperature=15 + math.sin(time / 9000), humidity=70, pressure=1013)]
    with Mosquitto(folder) as broker, Connection(Broker(url=broker.url)) as link:
        quay.start().run(600)

        def reconnect():
            for _ in range(3):
                wait_for(lambda: link.connected)
                broker.kill()
                wait_for(lambda: not link.connected)
                broker.start()

        show("Three hours of records", lambda: quay.run(3 * SECONDS_PER_HOUR))
        show("Thirty answers to a host", lambda: [bool(quay.ask(quay.log.span)) for _ in range(30)])
        show("Three reconnections", reconnect)
        show("Ten days of the weather filter", weather_days(10))
        show("A year more of it", weather_days(365))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
