"""The host as a replica of the real gauge's log."""

import random
import shutil
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from marigraph_core.protocol import topics
from marigraph_core.protocol.entries import Span, StartEntry
from marigraph_core.protocol.messages import Batch
from quay import Quay
from service_support import EPOCH, Host, at, logged, record, stored

ANSWER = f"{topics.ANSWER}/host"


def exchange(quay, host, keep=lambda: True):
    """Carry messages both ways until there are no more, losing those that `keep` does not."""
    while quay.link.sent or host.sent:
        while quay.link.sent:
            kind, payload = quay.link.sent.pop(0)
            if keep():
                host.inbox.put(topics.topic("quay", kind), payload, False)
        host.work()
        while host.sent:
            topic, payload = host.sent.pop(0)
            if keep():
                quay.gauge.receive(topic, payload)


def settle(quay, host):
    host.work(400)
    exchange(quay.run(60), host)


def asked(host):
    return [(each["span"]["first"], each["span"]["last"]) for each in host.published(topics.REQUEST)]


@settings(max_examples=8)
@given(
    st.lists(st.sampled_from(["run", "lossy", "offline", "crash", "reboot", "host"]), min_size=3, max_size=8),
    st.integers(0, 99),
)
def test_whatever_is_lost_or_restarted_the_store_comes_to_equal_the_log(tmp_path_factory, mishaps, seed):
    chance = random.Random(seed)
    folder = tmp_path_factory.mktemp("replica")
    quay = Quay(folder).start()
    with Host(folder / "host") as host:
        for mishap in mishaps:
            if mishap in ("crash", "reboot"):
                quay.synchronised = mishap == "crash"  # after a reboot, the records wait for a date
                quay.crash(reboot=mishap == "reboot").run(40)
                quay.synchronised = True
            elif mishap == "host":
                host.restart()
            share = {"lossy": 0.5, "offline": 0}.get(mishap, 0.9)
            exchange(quay.run(chance.choice([20, 90])), host, lambda share=share: chance.random() < share)
        settle(quay, host)
        assert stored(host.config) == logged(quay)
        assert not host.sql("SELECT * FROM unavailable")


def test_a_new_host_recovers_every_run(tmp_path):
    quay = Quay(tmp_path).start().run(100).crash().run(100).crash().run(100)
    quay.link.sent.clear()
    with Host(tmp_path / "host") as host:
        settle(quay, host)
        assert stored(host.config) == logged(quay)


def test_the_log_of_another_station_is_not_fetched_from_a_gauge_that_was_renamed(tmp_path):
    with Host(tmp_path) as host:
        host.batch((record(seq, run=6) for seq in range(1, 10)), station="old-harbour")
        host.batch([StartEntry(run=7, seq=10, version="0.1.0", previous=Span(run=6, first=1, last=9))]).work(10)
        assert not asked(host)


def test_a_restored_card_goes_on_as_the_same_station(tmp_path):
    quay = Quay(tmp_path).start().run(100).crash().run(100)
    quay.log.close()
    shutil.copytree(tmp_path / "data", tmp_path / "image")
    quay.start().run(200).link.sent.clear()
    with Host(tmp_path / "host") as host:
        settle(quay, host)
        first_card = logged(quay)

        quay.log.close()
        shutil.rmtree(tmp_path / "data")
        shutil.copytree(tmp_path / "image", tmp_path / "data")
        quay.start().run(200).link.sent.clear()
        settle(quay, host)
        both = sorted({*first_card, *logged(quay)})
        assert stored(host.config) == both
        assert len({seq for _, _, seq, *_ in both}) < len(both)


def test_a_metered_gauge_is_asked_only_for_what_no_batch_will_bring(tmp_path):
    with Host(tmp_path) as host:
        host.status(metered=True, run=7, log=Span(run=7, first=1, last=5))
        host.batch(map(record, range(1, 13))).level(record(20))
        host.status(metered=True, run=7, log=Span(run=7, first=1, last=22))
        assert not asked(host)
        host.batch(map(record, range(25, 37)))
        assert asked(host) == [(13, 19)]


def test_a_silent_gauge_is_asked_again_ever_more_slowly(tmp_path):
    with Host(tmp_path) as host:
        host.status(run=7, log=Span(run=7, first=1, last=50), oldest_seq=11)
        for _ in range(360):
            host.work(10)
        assert set(asked(host)) == {(11, 50)}
        assert 10 < len(asked(host)) < 25


def test_an_offline_gauge_is_not_asked_until_it_speaks_again(tmp_path):
    with Host(tmp_path) as host:
        host.status(run=7, log=Span(run=7, first=1, last=50)).status(online=False, run=7).work(1000)
        assert len(asked(host)) == 1
        host.level(record(51))
        assert len(asked(host)) == 2


def test_an_answer_settles_just_its_own_span(tmp_path):
    with Host(tmp_path) as host:
        host.status(log=Span(run=7, first=1, last=50))
        host.batch(map(record, range(11, 21)), ANSWER, Span(run=7, first=1, last=20))
        host.batch([], ANSWER, Span(run=7, first=21, last=50))
        host.status(log=Span(run=7, first=1, last=50)).work(1000)
        assert asked(host) == [(1, 50), (21, 50)]


def test_a_record_that_was_reported_gone_is_stored_if_it_comes_after_all(tmp_path):
    with Host(tmp_path) as host:
        host.status(log=Span(run=7, first=1, last=50)).batch([], ANSWER, Span(run=7, first=1, last=50))
        assert len(stored(host.level(record(30)).config)) == 1


@pytest.mark.parametrize(("spoilt", "recovered"), [({137}, 299), (set(range(301)), 0)])
def test_unreadable_answers_cost_only_the_entries_that_spoil_them(tmp_path, spoilt, recovered):
    with Host(tmp_path) as host:
        host.status(log=Span(run=7, first=1, last=300))
        answered = 0
        for _ in range(200):
            for first, last in asked(host.work(5))[answered:]:
                answered += 1
                seqs = range(first, last + 1)
                if spoilt.intersection(seqs):
                    host.hear(ANSWER, b"junk")
                else:
                    host.batch(map(record, seqs), ANSWER)
        assert len(stored(host.config)) == recovered
        assert answered < (80 if recovered else 10)


def test_far_future_records_in_an_answer_are_dropped_once(tmp_path):
    with Host(tmp_path) as host:
        host.status(log=Span(run=7, first=1, last=2))
        entries = [record(1), record(2, time=at(time.time() + 1e8))]
        host.hear(ANSWER, Batch(station="quay", span=Span(run=7, first=1, last=2), entries=entries)).work(1000)
        assert [row[0] for row in stored(host.config)] == [EPOCH + 5]
        assert (asked(host), host.counts["dropped_far_future"]) == ([(1, 2)], 1)


def test_a_run_that_gets_no_answer_does_not_hold_up_an_earlier_one(tmp_path):
    with Host(tmp_path) as host:
        host.batch([StartEntry(run=7, seq=10, version="1", previous=Span(run=6, first=1, last=9))]).level(
            record(10**9, time=None)
        )
        for _ in range(10):
            host.work(10)
        assert (1, 9) in asked(host)
