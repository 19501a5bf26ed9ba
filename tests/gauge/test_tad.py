import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from marigraph_core.protocol.commands import Maintenance
from marigraph_gauge.config import TadSettings
from marigraph_gauge.tad.upload import Upload
from quay import Quay, tide
from support import wait_for


class Tad(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        query = {key: value for key, (value,) in parse_qs(url.query).items()}
        records = [text.split(",") for text in re.findall(r"\$S(.*?),\$E", query.get("log", ""))]
        if not self.server.working or len(self.path) >= 2000:
            reply = b"Server error"
        elif self.server.refuses_duplicates and any(record in self.server.records for record in records):
            reply = b"Duplicate record"
        else:
            self.server.records += records
            self.server.alerts += [query] if "Alert" in url.path else []
            reply = b"OK Nr. 1"
        if self.server.replies_to_lose:
            self.server.replies_to_lose -= 1
            return
        self.send_response(200)
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


@pytest.fixture
def tad():
    with HTTPServer(("127.0.0.1", 0), Tad) as server:
        server.working = True
        server.refuses_duplicates = False
        server.replies_to_lose = 0
        server.records = []
        server.alerts = []
        base = f"http://127.0.0.1:{server.server_port}"
        server.settings = TadSettings(
            device="IDSL-19", url=f"{base}/EnterData.aspx", alert_url=f"{base}/EnterAlert.aspx"
        )
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_every_record_arrives_once_through_interruptions(tmp_path, tad):
    quay = Quay(tmp_path)
    quay.synchronised, tad.working = False, False
    quay.start().run(300)
    with Upload(tad.settings, tmp_path / "data", period_s=0.01) as upload:
        quay.synchronised = True
        quay.run(300)
        wait_for(lambda: upload.fault)
        tad.working = True
        wait_for(lambda: len(tad.records) >= len(quay.levels))
    quay.run(300)
    with Upload(tad.settings, tmp_path / "data", period_s=0.01):
        wait_for(lambda: len(tad.records) >= len(quay.levels))

    assert len({tuple(fields[1:3]) for fields in tad.records}) == len(tad.records) == len(quay.levels)
    newest, record = max(tad.records, key=lambda fields: fields[2]), quay.levels[-1]
    assert newest[:3] == ["IDSL-19", "01/03/2026", f"{record.time:%H:%M:%S}"]
    assert (len(newest), newest[5], newest[10]) == (14, f"{record.level:.3f}", "0")
    assert tad.alerts == []


def test_a_log_that_loses_its_last_page_is_not_sent_again(tmp_path, tad):
    quay, file = Quay(tmp_path).start().run(900), tmp_path / "data" / "log.sqlite"
    with Upload(tad.settings, file.parent, period_s=0.01):
        wait_for(lambda: len(tad.records) >= len(quay.levels))
    tad.records.clear()
    quay.log.close()
    file.write_bytes(file.read_bytes()[:-4096] + b"\xff" * 4096)
    lost = quay.log.last
    assert quay.start().run(30).log.last < lost
    with Upload(tad.settings, file.parent, period_s=0.01):
        wait_for(lambda: f"{quay.levels[-1].time:%H:%M:%S}" in [fields[2] for fields in tad.records])
        newest = quay.run(5).levels[-1]
        wait_for(lambda: f"{newest.time:%H:%M:%S}" in [fields[2] for fields in tad.records])
    assert len(tad.records) <= 13


def test_an_upload_goes_on_from_where_it_was_once_the_logs_disk_is_mounted(tmp_path, tad):
    quay = Quay(tmp_path).start().run(120)
    with Upload(tad.settings, tmp_path / "data", period_s=0.01):
        wait_for(lambda: len(tad.records) >= len(quay.levels))
    already_sent = len(tad.records)
    newest = f"{quay.run(5).levels[-1].time:%H:%M:%S}"
    with Upload(tad.settings, tmp_path / "disk", period_s=0.01) as upload:
        wait_for(lambda: upload.fault)
        (tmp_path / "disk").symlink_to(tmp_path / "data")
        wait_for(lambda: len(tad.records) > already_sent)
    assert [fields[2] for fields in tad.records[already_sent:]] == [newest]


def test_an_alert_is_called_in(tmp_path, tad):
    quay = Quay(tmp_path).start().run(2400)
    start = quay.time
    quay.sea = lambda time: tide(time) + (time - start) / 200
    quay.run(200)
    with Upload(tad.settings, tmp_path / "data", period_s=0.01):
        wait_for(lambda: tad.alerts)
    assert int(tad.alerts[0]["AlertLevel"]) > 2


def test_levels_taken_while_the_sensor_is_handled_are_not_sent(tmp_path, tad):
    quay = Quay(tmp_path).start().run(60)
    quay.perform(Maintenance(minutes=1))
    good = [f"{record.time:%H:%M:%S}" for record in quay.run(180).levels if record.reason != "maintenance"]
    with Upload(tad.settings, tmp_path / "data", period_s=0.01):
        wait_for(lambda: good[0] in [fields[2] for fields in tad.records])
    assert sorted(fields[2] for fields in tad.records) == good


def test_a_first_upload_sends_only_the_recent_readable_records(tmp_path, tad, mocker):
    mocker.patch("marigraph_gauge.tad.upload.FIRST_UPLOAD_ROWS", 48)
    quay = Quay(tmp_path).start().run(600)
    with quay.log.storage.tables.db as db:
        db.execute("UPDATE measurements SET time = 'x' WHERE seq = ?", (quay.log.last - 15,))
    with Upload(tad.settings, tmp_path / "data", period_s=0.01) as upload:
        wait_for(lambda: len(tad.records) >= 47 or not upload.alive)
        assert upload.alive
    assert len(tad.records) == 47
    assert min(fields[2] for fields in tad.records) == f"{quay.levels[-48].time:%H:%M:%S}"


def test_a_lost_reply_loses_no_record_at_a_server_that_refuses_duplicates(tmp_path, tad):
    tad.refuses_duplicates = True
    tad.replies_to_lose = 1
    quay = Quay(tmp_path).start().run(600)
    with Upload(tad.settings, tmp_path / "data", period_s=60) as upload:
        wait_for(lambda: upload.fault)
    quay.run(20)  # So the next request mixes records that the server has with new ones.
    with Upload(tad.settings, tmp_path / "data", period_s=0.01):
        wait_for(lambda: len(tad.records) >= len(quay.levels))
    assert sorted(fields[2] for fields in tad.records) == [f"{record.time:%H:%M:%S}" for record in quay.levels]


def test_nothing_from_a_simulator_is_sent(tmp_path, tad):
    quay = Quay(tmp_path).start().run(60)
    quay.gauge.close()
    real = [f"{record.time:%H:%M:%S}" for record in quay.levels]
    quay.simulated = True
    quay.crash().run(120)  # These are newer, so they would be sent first.
    with Upload(tad.settings, tmp_path / "data", period_s=0.01):
        wait_for(lambda: real[0] in [fields[2] for fields in tad.records])
    assert sorted(fields[2] for fields in tad.records) == real
