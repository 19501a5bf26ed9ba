import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from marigraph_gauge.config import TadSettings
from marigraph_gauge.tad.upload import Upload
from quay import Quay, tide
from support import wait_for


class Tad(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        query = {key: value for key, (value,) in parse_qs(url.query).items()}
        if self.server.working and len(self.path) < 2000:
            self.server.records += [text.split(",") for text in re.findall(r"\$S(.*?),\$E", query.get("log", ""))]
            self.server.alerts += [query] if "Alert" in url.path else []
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"OK Nr. 1" if self.server.working else b"Server error")

    def log_message(self, *_):
        pass


@pytest.fixture
def tad():
    with HTTPServer(("127.0.0.1", 0), Tad) as server:
        server.working, server.records, server.alerts = True, [], []
        base = f"http://127.0.0.1:{server.server_port}"
        server.settings = TadSettings(
            device="IDSL-19", url=f"{base}/EnterData.aspx", alert_url=f"{base}/EnterAlert.aspx"
        )
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_every_record_arrives_once_through_an_outage_a_restart_and_a_late_clock(tmp_path, tad):
    quay = Quay(tmp_path)
    quay.synchronised, tad.working = False, False
    quay.start().run(300)
    with Upload(tad.settings, tmp_path / "data", pause=0.01) as upload:
        quay.synchronised = True
        quay.run(300)
        wait_for(lambda: upload.fault)
        tad.working = True
        wait_for(lambda: len(tad.records) >= len(quay.levels))
    quay.run(300)
    with Upload(tad.settings, tmp_path / "data", pause=0.01):
        wait_for(lambda: len(tad.records) >= len(quay.levels))

    assert len({tuple(fields[1:3]) for fields in tad.records}) == len(tad.records) == len(quay.levels)
    newest, record = max(tad.records, key=lambda fields: fields[2]), quay.levels[-1]
    assert newest[:3] == ["IDSL-19", "01/03/2026", f"{record.time:%H:%M:%S}"]
    assert (len(newest), newest[5], newest[10]) == (14, f"{record.level:.3f}", "0")
    assert tad.alerts == []


def test_an_alert_is_called_in(tmp_path, tad):
    quay = Quay(tmp_path).start().run(5400)
    start = quay.time
    quay.sea = lambda time: tide(time) + (time - start) / 200
    quay.run(200)
    with Upload(tad.settings, tmp_path / "data", pause=0.01):
        wait_for(lambda: tad.alerts)
    assert int(tad.alerts[0]["AlertLevel"]) > 2
