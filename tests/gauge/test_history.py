from contextlib import closing
from datetime import UTC, datetime

import pytest

from marigraph_core.commands.gauge_options import note_action
from marigraph_core.errors import InputError
from marigraph_core.protocol.commands import AddNote, Attribution, Maintenance
from marigraph_core.protocol.entries import HistoryEntry
from marigraph_gauge.control import local
from marigraph_gauge.log.tables import Tables
from marigraph_gauge.operations.height_note import write_for_daemon
from quay import EPOCH, Quay


@pytest.mark.parametrize(
    ("operation", "category", "words"),
    [
        (AddNote(), "visit", "visited"),
        (AddNote(serial_numbers={"sonar": "0012"}), "equipment", "sonar 0012"),
        (AddNote(bench_marks={"TGBM": 2.315}), "levelling", "TGBM 2.3150 m"),
        (Maintenance(minutes=45), "maintenance", "45 min"),
    ],
)
def test_a_host_can_recover_what_a_person_did(tmp_path, operation, category, words):
    [entry] = Quay(tmp_path).start().perform(operation, "Ana", "In rain").crash().logged(HistoryEntry)
    assert (entry.category, entry.author, entry.note) == (category, "Ana", "In rain")
    assert words in entry.summary


def test_a_visit_before_the_clock_is_set_is_dated_later(tmp_path):
    quay = Quay(tmp_path)
    quay.synchronised = False
    quay.start().run(60).perform(AddNote())
    quay.synchronised = True
    quay.run(60)
    with closing(Tables.read_only(quay.config.data_dir)) as tables:
        assert tables.history()[0].time.timestamp() == pytest.approx(EPOCH + 60.3, abs=0.01)


def test_a_visit_in_the_future_is_refused(tmp_path):
    with pytest.raises(InputError, match="still to come"):
        Quay(tmp_path).start().perform(AddNote(happened=datetime(2062, 3, 1, tzinfo=UTC)))


@pytest.mark.parametrize(
    ("serial", "bench_mark", "words"),
    [
        ([], [], "a few words"),
        (["A12345"], [], "needs a name and a value"),
        ([], ["TGBM=high"], "not a height"),
        ([], ["TGBM=1", "TGBM=2"], "given twice"),
        (["sonar=" + "9" * 50], [], "at most 40 characters"),
    ],
)
def test_a_wrong_note_names_the_cause(serial, bench_mark, words):
    with pytest.raises(InputError, match=words):
        note_action(None, serial, bench_mark, None)


def test_a_request_from_before_a_start_is_not_carried_out(tmp_path):
    quay = Quay(tmp_path).start()
    request = local.LocalRequest(operation=Maintenance(minutes=60), attribution=Attribution())
    write_for_daemon(quay.config.data_dir / f"left{local.REQUEST_SUFFIX}", request)
    local.discard_requests(quay.config.data_dir)
    local.answer_requests(quay.gauge)
    assert not quay.gauge.status().maintenance
