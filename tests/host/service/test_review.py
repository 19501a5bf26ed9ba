"""The host's daily review of its own stations."""

import pytest

from marigraph.service import background
from marigraph.store import history
from marigraph.store.station_review import review_station
from service_support import EPOCH, Host, at
from store_support import NO_FORECASTS, run_command, stormy_levels

DAY = 86_400


def load(host, name="quay", until=EPOCH, slip_at=None, longitude=28):
    table = stormy_levels(EPOCH - 150 * DAY, until, 3600)
    if slip_at:
        table.loc[at(slip_at) :, "level"] += 0.5
    table.attrs = {"latitude": 44, "longitude": longitude}
    history.load(host.db, name, table)


@pytest.fixture
def host(tmp_path):
    with Host(tmp_path, NO_FORECASTS) as running:
        yield running.status()


@pytest.fixture
def in_this_process(mocker):
    """Starting a worker costs a second or two, so most tests do without."""
    mocker.patch.object(background.Worker, "call", lambda _, *call: background.in_thread(*call))


def reviewed(host):
    """Let the review run, and return the titles of the notifications that it has caused."""
    host.work(601).until(lambda: host.sql("SELECT 1 FROM reviews, stations WHERE id = 1 AND edition = revision / 24"))
    return [title for title in host.work(3).told() if "silent" not in title and "no gauge" not in title]


def test_a_slipped_sensor_is_reported_to_the_technician(host):
    load(host, slip_at=EPOCH - 10 * DAY)
    assert reviewed(host) == ["quay has a datum shift"]


@pytest.mark.usefixtures("in_this_process")
class TestFindings:
    def test_a_sound_record_causes_no_notification(self, host):
        load(host)
        assert reviewed(host) == []

    def test_a_finding_is_not_reported_again_the_next_day_or_after_a_restart(self, host):
        load(host, slip_at=EPOCH - 10 * DAY)
        reviewed(host)
        load(host.restart(), until=EPOCH + 2 * DAY, slip_at=EPOCH - 10 * DAY)
        assert reviewed(host) == ["quay has a datum shift"]

    def test_the_command_in_the_notification_ends_the_alarm(self, host):
        load(host, slip_at=EPOCH - 10 * DAY)
        reviewed(host)
        [(text,)] = host.sql("SELECT text FROM alarms WHERE kind = 'review'")
        run_command(host, text.partition("run 'marigraph ")[2].removesuffix("'."))
        assert reviewed(host) == ["quay has a datum shift", "Over: quay has a datum shift"]

    def test_a_review_that_fails_leaves_its_findings_standing(self, host, mocker):
        load(host, slip_at=EPOCH - 10 * DAY)
        reviewed(host)
        mocker.patch("marigraph.store.station_review.review_record", side_effect=ZeroDivisionError)
        load(host, until=EPOCH + 2 * DAY)
        assert (reviewed(host), host.counts["review_failures"]) == (["quay has a datum shift"], 1)


def test_a_review_compares_a_station_with_those_within_reach(host):
    for name, longitude in (("quay", 28), ("near", 28.5), ("far", 40)):
        load(host, name, longitude=longitude)
    assert review_station(host.db, 1, EPOCH).references == ["near"]
