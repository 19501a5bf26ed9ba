from datetime import UTC, datetime

import pytest

from marigraph_core.protocol import topics
from marigraph_core.protocol.entries import ClockEntry, Record
from marigraph_core.protocol.messages import TimeAnswer, TimeRequest
from quay import EPOCH, Quay

RISE = 1e-4  # m/s: the level tells the true time


def rising(tmp_path, synchronised, clock_error, **settings):
    quay = Quay(tmp_path, **settings)
    quay.sea = lambda time: RISE * (time - EPOCH)
    quay.millimetres = lambda time: round(1000 * (5 - quay.sea(time)) + quay.noise.gauss(0, 1))
    quay.synchronised, quay.clock_error = synchronised, clock_error
    return quay.start()


def times_as_a_host_reads_them(quay):
    entries = quay.everything()
    records = [entry for entry in entries if isinstance(entry, Record)]
    times = [record.time and record.time.timestamp() for record in records]
    for clock in (entry for entry in entries if isinstance(entry, ClockEntry)):
        for i, record in enumerate(records):
            if any(span.holds(record) for span in clock.spans):
                times[i] = record.monotonic + clock.offset
    return times, [EPOCH + record.level_raw / RISE - 2.5 for record in records]


def test_records_made_before_ntp_get_their_true_time_later(tmp_path):
    quay = rising(tmp_path, False, -3 * 86400).run(200).crash().run(200)
    assert {record.time for record in quay.levels} == {None}
    assert "clock" in quay.status.health.faults
    before = len(quay.levels)
    quay.synchronised, quay.clock_error = True, 0
    quay.run(100)
    assert len(quay.levels) - before in (19, 20, 21), "no burst to catch up"
    assert quay.levels[-1].time.timestamp() % 5 == 0
    times, truth = times_as_a_host_reads_them(quay)
    assert times == pytest.approx(truth, abs=15)
    assert times == sorted(set(times))


@pytest.mark.parametrize("error", [-3 * 86400, 30])
def test_a_trusted_clock_that_steps_has_its_earlier_records_dated_again(tmp_path, error):
    quay = rising(tmp_path, False, error, top="trust_clock = true").run(200)
    quay.clock_error = 0
    times, truth = times_as_a_host_reads_them(quay.run(100))
    assert times == pytest.approx(truth, abs=15)
    assert times == sorted(set(times))


def test_a_date_set_by_hand_is_not_believed(tmp_path):
    quay = rising(tmp_path, True, 0).run(60)
    quay.synchronised, quay.clock_error = False, 86400
    assert quay.run(60).crash().run(60).levels[-1].time.timestamp() == pytest.approx(quay.time, abs=25)


def test_a_reboot_does_not_inherit_the_clock(tmp_path):
    quay = rising(tmp_path, True, 0).run(60)
    quay.synchronised = False
    assert quay.crash(600, reboot=True).run(60).levels[-1].time is None


@pytest.mark.parametrize(("token", "wait", "believed"), [(None, 1, True), ("other", 1, False), (None, 10, False)])
def test_the_host_tells_the_time_if_it_answers_this_question_promptly(tmp_path, token, wait, believed):
    quay = rising(tmp_path, False, -86400).run(1, step=1)
    question = next(TimeRequest.decode(payload) for topic, payload in quay.link.sent if topic == topics.TIME_REQUEST)
    answer = TimeAnswer(station="quay", token=token or question.token, time=datetime.fromtimestamp(quay.time, UTC))
    quay.run(wait, step=1).gauge.receive(topics.topic("quay", topics.TIME_ANSWER), answer.encode())
    last = quay.run(120).levels[-1].time
    assert (last and last.timestamp()) == (pytest.approx(quay.time, abs=25) if believed else None)


def tell_the_time(quay, error=0.0):
    """Answer the next question as a host would."""
    quay.link.sent.clear()
    quay.gauge.uplink.reconnected()
    quay.run(5)
    question = next(TimeRequest.decode(payload) for topic, payload in quay.link.sent if topic == topics.TIME_REQUEST)
    answer = TimeAnswer(station="quay", token=question.token, time=datetime.fromtimestamp(quay.time + error, UTC))
    quay.gauge.receive(topics.topic("quay", topics.TIME_ANSWER), answer.encode())
    return quay.run(60)


@pytest.mark.parametrize(("synchronised", "error"), [(True, 300 * 365 * 86400), (False, 1e13), (False, -EPOCH)])
def test_a_wild_clock_is_ignored(tmp_path, synchronised, error):
    quay = rising(tmp_path, synchronised, error, top="trust_clock = true").run(60).crash().run(60)
    assert {record.time for record in quay.levels} == {None}
    times, truth = times_as_a_host_reads_them(tell_the_time(quay))
    assert times == pytest.approx(truth, abs=15)


def test_one_wrong_answer_from_a_host_moves_nothing(tmp_path):
    quay = rising(tmp_path, True, 0).run(200)
    quay.synchronised = False
    assert_times_are_true(tell_the_time(tell_the_time(quay), error=3600))
    assert tell_the_time(quay).status.health.clock == "host"


def assert_times_are_true(quay):
    times, truth = times_as_a_host_reads_them(quay)
    assert times == pytest.approx(truth, abs=15)
    assert times == sorted(set(times))


@pytest.mark.parametrize("error", [-30, 3600])
def test_a_spell_of_a_wrong_ntp_server_dates_nothing(tmp_path, error):
    quay = rising(tmp_path, True, 0).run(600)
    quay.clock_error = error
    health = quay.run(200).crash().run(200).status.health
    assert health.clock == "disputed" and f"{error:+,} s" in health.faults["clock"]
    quay.clock_error = 0
    assert quay.run(60).status.health.faults == {}
    assert [record.time.timestamp() for record in quay.levels] == times_as_a_host_reads_them(quay)[0]
    assert_times_are_true(quay)


@pytest.mark.parametrize("error", [30, -3 * 86400])
@pytest.mark.parametrize("host", [False, True])
def test_times_from_a_wrong_ntp_server_are_mended_once_the_right_time_outlasts_it_or_a_host_agrees(
    tmp_path, error, host
):
    quay = rising(tmp_path, True, error).run(200).crash().run(200)
    quay.clock_error = 0
    tell_the_time(quay) if host else quay.run(430)
    assert_times_are_true(quay)
    assert quay.status.health.faults == {}


def test_a_time_that_two_sources_confirmed_outlasts_a_server_that_misleads_both(tmp_path):
    quay = tell_the_time(rising(tmp_path, True, 0)).run(600)
    quay.clock_error = -3600
    assert_times_are_true(tell_the_time(quay, error=-3600))


@pytest.mark.parametrize("gained", [0.6, 1, 5, 12])
def test_a_clock_that_had_gained_is_put_back_without_repeating_a_time(tmp_path, gained):
    quay = rising(tmp_path, True, gained).run(60)
    quay.synchronised = False
    quay.crash(86400).run(60)
    quay.synchronised, quay.clock_error = True, 0
    times = [record.time and record.time.timestamp() for record in quay.run(10).crash().run(60).levels]
    assert times.count(None) <= gained // 5
    assert list(filter(None, times)) == sorted(set(filter(None, times)))
    assert times[-1] - quay.levels[-1].monotonic == pytest.approx(quay.booted, abs=0.01)


def test_an_answer_is_timed_by_its_arrival_when_the_loop_is_behind(tmp_path):
    quay = rising(tmp_path, False, -86400).run(1, step=1)
    question = next(TimeRequest.decode(payload) for topic, payload in quay.link.sent if topic == topics.TIME_REQUEST)
    answer = TimeAnswer(station="quay", token=question.token, time=datetime.fromtimestamp(quay.time + 40, UTC))
    quay.gauge.receive(topics.topic("quay", topics.TIME_ANSWER), answer.encode(), quay.moment.monotonic + 40)
    assert quay.run(60).levels[-1].time is None


@pytest.mark.parametrize("error", [3 * 86400, -3 * 86400])
@pytest.mark.parametrize("ntp_is_late", [False, True])
def test_the_next_boot_mends_the_times_of_a_boot_that_ended_in_dispute(tmp_path, error, ntp_is_late):
    quay = rising(tmp_path, True, error).run(600)
    quay.clock_error = 0
    quay.run(200)
    quay.synchronised = not ntp_is_late
    quay.crash(3600, reboot=True).run(60).crash()
    quay.synchronised = True
    assert_times_are_true(quay.run(60))


@pytest.mark.parametrize("error", [3 * 86400, -3 * 86400, 30])
def test_a_power_cut_during_a_spell_of_a_wrong_server_moves_nothing(tmp_path, error):
    quay = rising(tmp_path, True, 0).run(600)
    quay.clock_error = error
    quay.run(200)
    quay.clock_error = 0
    assert_times_are_true(quay.crash(3600, reboot=True).run(60))
