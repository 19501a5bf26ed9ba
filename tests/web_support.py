"""For the dashboard's tests: the real writer and web server, with their time in the test's hands."""

import io
import math
import time
from contextlib import ExitStack
from types import SimpleNamespace
from unittest import mock

import httpx
import numpy as np
import pandas as pd
from PIL import Image

from marigraph.service.settings import Settings
from marigraph.store import history, means
from marigraph.web.dashboard import start_dashboard
from marigraph_core.protocol.messages import Alert
from service_support import EPOCH, Host, at, record, tide

NO_FORECASTS = "[forecast]\nenabled = false\n"
REFRESH_S = 0.5
CACHE_LIFETIME_S = 6  # After this long, the server has made its list of stations anew.
MODULES_THAT_READ_THE_CLOCK = ("store.reader", "web.cache", "web.context", "web.network", "web.traces")


def make_jpeg():
    file = io.BytesIO()
    Image.new("RGB", (64, 48), "steelblue").save(file, "JPEG")
    return file.getvalue()


JPEG = make_jpeg()


def iso(seconds):
    return at(seconds).strftime("%Y-%m-%dT%H:%M:%SZ")


def seconds_of(text):
    return pd.Timestamp(text).timestamp()


class WebHost(Host):
    """A host with its dashboard. `web` adds lines to the [web] table."""

    def __init__(self, folder, text=NO_FORECASTS, web=""):
        super().__init__(folder, text)
        web_table = f"[web]\nrefresh_seconds = {REFRESH_S}\n{web}\n"
        self.config.write_text(self.config.read_text().replace("[web]\n", web_table))
        self.settings = Settings.load(self.config)
        self.url = f"http://127.0.0.1:{self.settings.web.port}"
        self._server = ExitStack()

    def __enter__(self):
        super().__enter__()
        # Real time must age the caches too, because a page may fill them halfway through a test's change.
        clock = SimpleNamespace(
            time=lambda: self.now, monotonic=lambda: self.now + time.monotonic(), thread_time=time.thread_time
        )
        for module in MODULES_THAT_READ_THE_CLOCK:
            self._stack.enter_context(mock.patch(f"marigraph.{module}.time", clock))
        # The writer runs only when a test tells it to, which must not count as a stall.
        self._stack.enter_context(mock.patch("marigraph.service.writer.STALLED_AFTER_S", math.inf))
        self._stack.callback(self._server.close)
        self.client = self._stack.enter_context(httpx.Client(base_url=self.url, timeout=120, trust_env=False))
        try:
            return self.work().serve()
        except BaseException:
            self.__exit__()
            raise

    def serve(self):
        start_dashboard(self._server, self.settings, self.writer.vitals)
        return self

    def stop_serving(self):
        self._server.close()

    def get(self, path, **parameters):
        response = self.client.get(f"/api/{path}", params=parameters)
        assert response.status_code == 200, response.text
        return response.json()

    def table(self, path, **parameters):
        """Download a CSV file."""
        response = self.client.get(f"/api/{path}", params=parameters)
        assert response.status_code == 200, response.text
        return pd.read_csv(io.StringIO(response.text), comment="#")

    def post(self, path, **body):
        response = self.client.post(f"/api/{path}", json=body)
        assert response.status_code == 200, response.text
        return response.json()

    def settle(self):
        """Let the alarms be reviewed and the caches expire."""
        return self.work(CACHE_LIFETIME_S)

    def gauge(self, station="quay", records=3, position=(44.15, 28.67), **fields):
        """Hear an armed gauge, whose newest records have these fields."""
        seq = int(self.settle().now - EPOCH) // 5
        self.status(station=station, run=7, latitude=position[0], longitude=position[1])
        self.alert(station, 0)
        for each in range(max(seq - records + 1, 0), seq + 1):
            self.level(record(each, **fields), station=station)
        return self

    def alert(self, station="quay", level=6, **fields):
        state = {"alert": level, "raised": level > 2, "armed": True, "time": at(self.now)}
        if level > 2:
            state |= {"event": "wave", "onset": at(self.now), "peak": 0.1 * level}
        return self.hear("alert", Alert(station=station, **state | fields), station=station)

    def tsunami(self, station="quay", height=0.8, period=600, quiet=1800, lasting=1500, ceiling=math.inf):
        """Hear calm water from EPOCH, and then a wave that is still going on. Return its arrival.

        A departure above `ceiling` is off the sensor's scale.
        """
        noise = np.random.default_rng(1)
        arrival = EPOCH + quiet

        def make_record(seq):
            elapsed = EPOCH + 5 * seq - arrival
            wave = height * math.sin(2 * math.pi * max(elapsed, 0) / period) + noise.normal(0, 0.02)
            departure = round(min(wave, ceiling), 3)
            bound = {"flag": 3, "reason": "at_least"} if wave > ceiling else {}
            level = tide(EPOCH + 5 * seq) + departure
            return record(seq, level=level, departure=departure, alert=7 * (elapsed >= 90), **bound)

        self.now = max(self.now, arrival + lasting)
        records = [make_record(seq) for seq in range((quiet + lasting) // 5)]
        self.alert(station, 7, onset=at(arrival + 90), peak=min(height, ceiling), trigger="backstop")
        self.batch(records[:-1], station=station).level(records[-1], station=station).settle()
        return arrival

    def history(self, station="quay", days=30, step=3600, level=tide, **weather):
        """Import levels that end just before EPOCH."""
        times = EPOCH - np.arange(days * 86_400, 0, -step, dtype=float)
        table = pd.DataFrame({"level": [level(each) for each in times], **weather}, means.as_times(times))
        table.attrs["latitude"] = 44.15
        history.load(self.db, station, table)
        return self

    def banner(self):
        """Return the first banner."""
        return self.get("summary")["banners"][0]

    def acknowledge(self):
        """Acknowledge the first banner, as the page does."""
        return self.post("alarms/acknowledge", alarms=self.banner()["unacknowledged"], by="Ana")
