"""For the dashboard's tests: the real writer and web server with their time in the test's hands, and Chromium."""

import math
import shutil
import time
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest import mock

import httpx
import numpy as np
import pandas as pd

from marigraph.service.settings import Settings
from marigraph.store import history, means
from marigraph.web.dashboard import start_dashboard
from marigraph_core.protocol.messages import Alert
from service_support import EPOCH, Host, at, record, tide

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--autoplay-policy=document-user-activation-required"),
]
NO_FORECASTS = "[forecast]\nenabled = false\n"


def iso(seconds):
    return at(seconds).strftime("%Y-%m-%dT%H:%M:%SZ")


class Site(Host):
    """A host with its dashboard. `web` adds lines to the [web] table."""

    def __init__(self, folder, text=NO_FORECASTS, web=""):
        super().__init__(folder, text)
        self.config.write_text(self.config.read_text().replace("[web]\n", f"[web]\n{web}\n"))
        self.settings = Settings.load(self.config)
        self.url = f"http://127.0.0.1:{self.settings.web.port}"
        self._server = ExitStack()

    def __enter__(self):
        super().__enter__()
        # Real time must age the list of stations too, since a page may ask for it halfway through a test's change.
        clock = SimpleNamespace(
            time=lambda: self.now, monotonic=lambda: self.now + time.monotonic(), thread_time=time.thread_time
        )
        self._stack.enter_context(mock.patch("marigraph.service.writer.STALLED_AFTER", math.inf))  # it waits on a test
        for module in ("marigraph.store.reader", "marigraph.web.overview"):
            self._stack.enter_context(mock.patch(f"{module}.time", clock))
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
        answer = self.client.get(f"/api/{path}", params=parameters)
        assert answer.status_code == 200, answer.text
        return answer.json()

    def gauge(self, station="quay", records=3, **fields):
        """An armed gauge, whose newest records have these fields. Time moves on, so that the list is made anew."""
        seq = int(self.work(6).now - EPOCH) // 5
        self.status(station=station, run=7, latitude=44.15, longitude=28.67)
        self.alert(station, 0)
        for each in range(max(seq - records + 1, 0), seq + 1):
            self.level(record(each, **fields), station=station)
        return self

    def alert(self, station="quay", level=6, **fields):
        state = {"alert": level, "raised": level > 2, "armed": True, "time": at(self.now)} | fields
        return self.hear("alert", Alert(station=station, **state), station=station)

    def tsunami(self, station="quay", height=0.8, period=600, quiet=1800, lasting=1500):
        """Calm water from EPOCH, and then a wave that is still going on. Returns its arrival."""
        noise, arrival = np.random.default_rng(1), EPOCH + quiet

        def made(seq):
            since = EPOCH + 5 * seq - arrival
            departure = round(height * math.sin(2 * math.pi * max(since, 0) / period) + noise.normal(0, 0.02), 3)
            return record(seq, level=tide(EPOCH + 5 * seq) + departure, departure=departure, alert=7 * (since >= 90))

        self.now = max(self.now, arrival + lasting)
        records = [made(seq) for seq in range((quiet + lasting) // 5)]
        self.batch(records[:-1], station=station).level(records[-1], station=station)
        self.alert(station, 7, event="wave", onset=at(arrival + 90), peak=height, direction="rise").work(6)
        return arrival

    def history(self, station="quay", days=30, step=3600, level=tide):
        times = EPOCH - np.arange(days * 86_400, 0, -step, dtype=float)
        table = pd.DataFrame({"level": [level(each) for each in times]}, means.as_times(times))
        table.attrs["latitude"] = 44.15
        history.load(self.db, station, table)
        return self


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
        yield browser
        browser.close()
