import json
import time
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from marigraph.service import rate_limits
from marigraph.service.ingest import inbox, intake
from marigraph_core.protocol import topics
from marigraph_core.protocol.entries import Span
from marigraph_core.protocol.messages import Alert, Batch, Level, Status, TimeRequest
from service_support import Host, at, record, stored

LEVEL = json.loads(Level(station="quay", **vars(record(1))).encode())
ANSWER = f"{topics.ANSWER}/host"
SPAN = Span(run=7, first=1, last=2)


def level(**changes):
    return json.dumps(LEVEL | changes).encode()


@pytest.mark.parametrize(
    ("kind", "payload", "reason"),
    [
        ("level", b"\xff\x00", "malformed"),
        ("level", level(level=float("nan")), "malformed"),
        ("level", level(seq=2**70), "malformed"),
        ("level", level(time="2026-03-01T00:00:00"), "malformed"),
        ("level", b'{"x":' + b"[" * 100_000, "malformed"),
        ("level", level(padding="x" * 2_000_000), "oversized"),
        ("level", level(station="pier"), "wrong_station"),
        ("level", level(time=at(time.time() + 3e7).isoformat()), "far_future"),
        ("status", b"[]", "malformed"),
        ("log", zlib.compress(b" " * 50_000_000), "malformed"),
        ("log", Batch(station="quay", span=SPAN, entries=[record(9)]).encode(), "malformed"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_bad_message_is_dropped_under_its_counter(tmp_path, kind, payload, reason):
    with Host(tmp_path) as host:
        host.hear(kind, payload)
        assert host.counts[f"dropped_{reason}"] == 1
        assert not host.store.stations()
        host.level(record(1))
        assert len(stored(host.config)) == 1


@pytest.fixture(scope="module")
def lasting(tmp_path_factory):
    with Host(
        tmp_path_factory.mktemp("host"), "[forecast]\nenabled = false\n[stations.quay.thresholds.a]\nabove = 0"
    ) as host:
        yield host


TIMES = st.sampled_from([None, "1800-01-02T00:00:00Z", "1969-12-31T23:59:59.5Z", "2026-03-01T00:00:07.123456+05:30"])
NUMBERS = st.sampled_from([None, 0, -999_999, 999_999, 1e-300, -273.15])
SEQS = st.sampled_from([0, 1, 2, 3, 2**48 - 1])
SPANS = st.fixed_dictionaries({"run": st.integers(0, 2), "first": SEQS, "last": SEQS})
ENTRIES = st.fixed_dictionaries(
    {
        "kind": st.sampled_from(["record", "record", "start", "correction", "clock", "later"]),
        "run": st.just(1),
        "seq": SEQS,
        "flag": st.sampled_from([1, 4, 9]),
        "version": st.just(""),
        "source": st.just("host"),
        "offset": st.sampled_from([0, -999_999, 1.7e9, 9e10]),
        "spans": st.lists(SPANS, max_size=2),
        "previous": SPANS,
        "monotonic": st.sampled_from([None, 0, 9e10, -9e10]),
        **dict.fromkeys(["time", "since", "until"], TIMES),
        **dict.fromkeys(["level", "range_mm", "pressure", "air_temperature", "wind_direction"], NUMBERS),
    }
)


@given(st.lists(ENTRIES, min_size=1, max_size=4), SPANS, TIMES, st.booleans(), st.booleans())
def test_no_odd_message_that_passes_the_checks_stops_the_service(lasting, entries, span, when, flag, retained):
    batch = {"station": "quay", "span": {"run": 1, "first": 0, "last": 2**48 - 1}, "entries": entries}
    lasting.hear("log", zlib.compress(json.dumps(batch).encode()))
    lasting.hear("level", json.dumps(entries[0] | {"station": "quay", "run": span["run"]}).encode(), retained)
    lasting.hear("status", Status(station="quay", online=flag, log=span, time=when, run=span["run"]), retained)
    lasting.hear(
        "alert", Alert(station="quay", alert=9, raised=flag, armed=True, time=when, onset=entries[0]["time"]), retained
    )
    assert lasting.work(3).store.station("quay").alert is not None
    assert len(lasting.store.series("quay", -1e10, 1e10).columns["time"]) == len(stored(lasting.config))


def test_unknown_entries_from_a_later_gauge_spoil_nothing(tmp_path):
    entries = [{"kind": "tide_staff", "run": 7, "seq": 1}, LEVEL | {"seq": 2, "salinity": 35, "reason": "weed"}]
    with Host(tmp_path) as host:
        host.hear(
            "log",
            zlib.compress(json.dumps({"v": 2, "station": "quay", "span": vars(SPAN), "entries": entries}).encode()),
        )
        assert [row[2] for row in stored(host.config)] == [2]
        assert not host.published(topics.REQUEST)


@pytest.mark.parametrize(
    ("setting", "synchronised", "retained", "answers"),
    [("", True, False, 1), ("", False, False, 0), ("trust_clock = true", False, False, 1), ("", True, True, 0)],
)
def test_the_time_is_told_only_from_a_trusted_clock_to_a_live_question(
    tmp_path, mocker, setting, synchronised, retained, answers
):
    mocker.patch.object(intake, "clock_is_synchronised", return_value=synchronised)
    with Host(tmp_path, setting) as host:
        host.hear(topics.TIME_REQUEST, TimeRequest(station="quay", token="abc"), retained)
        assert [answer["token"] for answer in host.published(topics.TIME_ANSWER)] == ["abc"] * answers


ALERT = Alert(station="quay", alert=9, raised=True, armed=True)


@pytest.fixture
def overflowing(tmp_path, mocker):
    """A host whose inbox is full of levels."""
    mocker.patch.object(inbox, "MAX_BYTES", 10_000)
    with Host(tmp_path) as host:
        for seq in range(1, 100):
            host.inbox.put("marigraph/quay/level", Level(station="quay", **vars(record(seq))).encode(), False)
        yield host


def test_a_full_inbox_lets_an_alert_through(overflowing):
    assert overflowing.hear("alert", ALERT).told() == ["TSUNAMI ALERT at quay"]


def test_what_overflowed_the_inbox_is_asked_for(overflowing):
    [request] = overflowing.work().level(record(100)).published(topics.REQUEST)
    assert request["span"]["last"] - request["span"]["first"] + 1 == overflowing.counts["dropped_overflow"] > 50


@pytest.fixture(params=[topics.LEVEL, topics.LOG, ANSWER])
def runaway(tmp_path, mocker, request):
    """A host to which "quay" has just sent 200 records on one topic, where 50 are allowed."""
    kind = request.param
    mocker.patch.dict(rate_limits.LIMITS, {kind.removesuffix("/host"): rate_limits.Limit(50, 1)})
    with Host(tmp_path) as host:
        host.status(run=7)
        for first in range(1, 200, 10):
            entries = [record(seq) for seq in range(first, first + 10)]
            batch = Batch(station="quay", span=Span(run=7, first=first, last=first + 9), entries=entries)
            for message in [Level(station="quay", **vars(each)) for each in entries] if kind == "level" else [batch]:
                host.inbox.put(topics.topic("quay", kind), message.encode(), False)
        yield host


def test_a_runaway_is_held_back_without_harm_to_others(runaway):
    runaway.level(record(1), station="pier")
    assert (len(stored(runaway.config)), len(stored(runaway.config, "pier"))) == (50, 1)


def test_a_runaway_is_reported_beside_its_alert(runaway):
    runaway.hear("alert", ALERT)
    assert sorted(runaway.work(30).told()) == ["TSUNAMI ALERT at quay", "quay is sending too much"]


def test_the_dropped_records_of_a_runaway_are_asked_for(runaway):
    [request] = runaway.work().work(30).status(log=Span(run=7, first=1, last=200)).published(topics.REQUEST)
    runaway.batch(map(record, range(request["span"]["first"], 201)), ANSWER)
    assert len(stored(runaway.config)) == 200


def test_a_gauge_with_an_endless_log_is_asked_slowly_while_its_live_records_go_on(tmp_path, mocker):
    mocker.patch.dict(rate_limits.LIMITS, {rate_limits.REQUESTED: rate_limits.Limit(150, 1)})
    with Host(tmp_path) as host:
        host.status(run=7, log=Span(run=7, first=0, last=10**9))
        for first in (0, 100):
            host.batch(map(record, range(first, first + 100)), ANSWER)
        assert len(host.level(record(10**9, time=at(host.now))).work(40).published(topics.REQUEST)) == 2
        assert len(stored(host.config)) == 201
        assert host.work(20).published(topics.REQUEST)[2]["span"]["first"] == 200


def test_a_late_will_from_an_earlier_run_is_ignored(tmp_path):
    with Host(tmp_path) as host:
        assert host.status(run=8).status(online=False, run=7).store.station("quay").status.online


def test_a_will_keeps_what_the_last_status_said(tmp_path):
    with Host(tmp_path) as host:
        status = host.status(run=8, version="1.0").status(online=False, run=8).store.station("quay").status
        assert (status.online, status.version) == (False, "1.0")
