"""What a host of release 0.1.0 had open, and had yet to send, when it was upgraded."""

import hashlib
import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from alarm_support import ENDED, AlarmHost
from service_support import EPOCH, record
from stored_support import SAMPLES

FLOOD = "[stations.quay.thresholds]\nflood.above = 1.0"
CROSSED = {"side": "above", "level": 1.0, "crossed": True, "since": "2026-03-01T00:20:00Z"}


@pytest.fixture
def upgraded(tmp_path, phones):
    """The released sample has only records, so the rows are added as that release wrote them."""
    shutil.unpack_archive(SAMPLES / "0.1.0.zip", tmp_path)
    url_key = hashlib.sha256(phones[0].url.encode()).hexdigest()[:16]
    thresholds = json.dumps({"v": 1, "station": "quay", "changed": [], "thresholds": {"flood": CROSSED}})
    with closing(sqlite3.connect(tmp_path / "host/store/store.sqlite")) as db, db:
        db.execute("INSERT INTO alerts VALUES (1, 'a0', ?, ?, 4, -0.15, 'fall')", (EPOCH - 9000, EPOCH - 6000))
        db.execute("INSERT INTO alerts VALUES (1, 'a1', ?, NULL, 7, 0.62, 'rise')", (EPOCH + 1200,))
        db.execute("INSERT INTO means (station, step, time, alert) VALUES (1, 60, ?, 6)", (EPOCH - 86_400,))
        db.execute("INSERT INTO troubles VALUES (1, 'fault:cpu', ?, 'Shade its box.')", (EPOCH,))
        db.execute("INSERT INTO troubles VALUES (0, 'broker', ?, 'No gauge can be heard.')", (EPOCH,))
        db.execute("INSERT INTO messages VALUES (1, 'threshold', ?)", (thresholds,))
        db.execute("INSERT INTO notices VALUES (1, 1, 'alert_end', 'a0', ?, 'Sent', 'Long ago.')", (EPOCH - 6000,))
        db.execute("INSERT INTO notices VALUES (2, 1, 'alert', 'a1', ?, 'Unsent', 'Waiting.')", (EPOCH + 1200,))
        db.execute("INSERT INTO outbox VALUES (2, ?)", (url_key,))
    host = AlarmHost(tmp_path / "host", FLOOD, [phones[0].url])
    host.now = EPOCH + 1510
    with host:
        yield host


def test_what_was_open_stays_open(upgraded):
    assert [alarm.title for alarm in upgraded.desk.standing()] == [
        "TSUNAMI ALERT at quay",
        "The water at quay is above flood",
        "The host has lost the broker",
        "quay has a fault (cpu)",
    ]


def test_past_alerts_stay_in_the_history(upgraded):
    found = [(alarm.onset - EPOCH, alarm.level, alarm.state) for alarm in upgraded.waves()]
    assert found == [(-86_400, 6, "ended"), (-9000, 4, "ended"), (1200, 7, "active")]


def test_only_what_was_waiting_is_sent(upgraded, phones):
    upgraded.alert(onset=EPOCH + 1200, retained=True).alert(onset=EPOCH + 1200).delivered()
    assert phones[0].titles == ["Unsent", "Over: The host has lost the broker"]
    assert [each.title for each in upgraded.desk.notifications("quay")] == ["Unsent", "Sent"]


def test_the_end_of_an_alert_from_before_the_upgrade_is_notified(upgraded, phones):
    upgraded.sea(40).alert(0, onset=EPOCH + 1200).level(record(800)).delivered()
    assert ENDED in phones[0].titles
