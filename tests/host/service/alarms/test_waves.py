"""When a wave alarm is raised, raised again, and ended."""

import time

import pytest

from alarm_support import ENDED, RAISED, UNUSUAL, AlarmHost
from marigraph_core.protocol.entries import AlertEntry
from service_support import EPOCH, at, record

HOUR = 3600
DAY = 86_400
PAST = "quay had an alert while out of contact, which is over"


@pytest.mark.parametrize(
    ("level", "title", "sound"), [(3, UNUSUAL, "chime"), (4, UNUSUAL, "chime"), (5, RAISED, "siren")]
)
def test_a_lone_alert_is_graded_by_its_level(host, level, title, sound):
    host.alert(level)
    assert [(alarm.title, alarm.sound) for alarm in host.desk.standing()] == [(title, sound)]
    assert host.told() == [title]


def test_a_notification_gives_the_size_the_onset_and_who_agrees(host):
    host.alert(8, peak=-1.2, bound="at_most")
    assert host.desk.notifications()[0].body == (
        "The water has been at least 1.20 m below its expected level. Alert level 8 of 10. "
        "It began at 2026-03-01 00:00 UTC. Seen by this gauge only. (Alarm 1)"
    )


@pytest.mark.parametrize(("levels", "told"), [((7, 8), 1), ((7, 10), 2), ((5, 6, 7), 2), ((4, 5), 2), ((9, 5, 9), 1)])
def test_a_rise_of_two_levels_is_notified_again(host, levels, told):
    for level in levels:
        host.alert(level, onset=EPOCH).work(5)
    assert len(host.told()) == told


def test_a_rise_overrules_an_acknowledgement(host):
    host.alert(7).desk.acknowledge([1], "ana")
    assert host.alert(8, onset=EPOCH).waves()[0].sound is None
    assert host.alert(10, onset=EPOCH).waves()[0].sound == "siren"


def test_a_second_wave_within_one_alert_is_notified_once_the_first_has_died_down(host):
    host.alert(8).desk.acknowledge([1], "ana")
    host.work(HOUR).alert(3, onset=EPOCH).work(60).alert(8, onset=EPOCH)
    assert host.told_of("wave") == [RAISED, RAISED]
    assert host.waves()[0].state == "active"


def test_an_alert_ends_when_its_own_gauge_has_seen_calm_water(host):
    host.alert().work(60).alert(0, onset=EPOCH)
    assert host.told() == [RAISED, ENDED]


def test_an_alert_that_ended_stands_until_it_is_acknowledged(host):
    host.alert().alert(0).restart()
    assert [(alarm.state, alarm.sound) for alarm in host.desk.standing()] == [("ended", "chime")]
    host.desk.acknowledge([1], "ana")
    assert host.desk.standing() == []


@pytest.mark.parametrize(("days", "stands"), [(3, True), (5, False)])
def test_an_alert_that_ended_does_not_wait_for_ever(host, days, stands):
    assert host.alert().alert(0).work(days * DAY).waves()[0].needs_acknowledgement == stands


@pytest.mark.parametrize(
    "state",
    [{"event": None, "armed": False}, {"event": None, "armed": True}, {"armed": False}, {"armed": False, "held": True}],
    ids=["empty card", "empty card, armed again", "lost cleaner", "maintenance"],
)
def test_a_gauge_that_does_not_know_ends_nothing(host, state):
    host.alert().work(60).alert(0, **state).work(2 * HOUR).work(3)
    assert host.waves()[0].state == "active"


@pytest.mark.parametrize("event", ["a1", None], ids=["damaged log", "empty card"])
def test_a_gauge_that_takes_the_tsunami_for_the_usual_sea_is_overruled_until_the_water_is_calm(host, event):
    host.sea(90).alert().sea(40, amplitude=0.8).alert(0, event=event, onset=EPOCH + 90 * 60)
    assert host.sea(120, amplitude=0.8).waves()[0].state == "active"
    assert host.sea(70).waves()[0].state == "ended"


def test_a_harbour_with_a_lasting_seiche_can_end_its_alert(host):
    host.sea(90, amplitude=0.15).alert().sea(40, amplitude=0.15).alert(0)
    assert host.waves()[0].state == "ended"


@pytest.mark.parametrize("fields", [{"level": None, "flag": 9}, {"level": 0.3, "flag": 3, "reason": "flat"}])
def test_water_that_is_not_seen_is_not_calm(host, fields):
    assert host.alert().sea(180, **fields).waves()[0].is_open


def test_a_large_wave_during_maintenance_is_notified_as_such(host):
    host.alert(10, held=True, armed=False, peak=2.5)
    notification = next(each for each in host.desk.notifications() if each.kind == "wave")
    assert notification.title == RAISED
    assert "during maintenance" in notification.body


def test_records_raise_the_alarm_when_the_alert_message_is_lost(host):
    host.level(record(0, alert=6, departure=0.4)).work(5).alert(6, onset=EPOCH - 10)
    assert [(alarm.key, alarm.level) for alarm in host.waves()] == [("a1", 6)]
    assert host.told() == [RAISED]


def test_an_alarm_that_a_record_raised_takes_the_gauges_onset_and_peak(host):
    alarm = host.level(record(0, alert=6)).alert(6, onset=EPOCH - HOUR, peak=1.8).waves()[0]
    assert (alarm.onset, alarm.peak) == (EPOCH - HOUR, 1.8)


def test_records_alone_raise_a_new_alarm_soon_after_an_end(host):
    host.alert().work(60).alert(0, onset=EPOCH).work(120).level(record(36, alert=7))
    assert host.told() == [RAISED, ENDED, RAISED]


def test_a_raised_message_that_comes_after_the_end_raises_nothing(host):
    host.alert().work(60).alert(0, onset=EPOCH).alert(time=at(EPOCH + 30), onset=EPOCH)
    assert host.level(record(8, alert=7)).told() == [RAISED, ENDED]


def test_the_end_of_an_earlier_alert_does_not_end_a_later_one(host):
    host.alert().work(600).alert(event="a2").alert(0, event="a1", onset=EPOCH, time=at(EPOCH + 300))
    assert [alarm.state for alarm in host.waves()] == ["active"]
    assert host.told_of("wave") == [RAISED, RAISED]


@pytest.mark.parametrize("logs_alerts", [True, False], ids=["this release", "release 0.1.0"])
def test_two_alerts_in_one_outage_are_both_notified(host, logs_alerts):
    backlog = [
        host.record_at(EPOCH + 60 * minute, alert=9 * (20 <= minute < 60), departure=1.5) for minute in range(99)
    ]
    if logs_alerts:
        fields = {"event": "a1", "onset": at(EPOCH + 1200), "highest_alert": 9, "peak": 1.5}
        backlog.append(AlertEntry(run=7, seq=100, time=at(EPOCH + 1200), raised=True, **fields))
        backlog.append(AlertEntry(run=7, seq=101, time=at(EPOCH + 3600), raised=False, **fields))
    host.now = EPOCH + 5 * HOUR
    host.alert(0, event="a2", onset=EPOCH + 4 * HOUR, peak=0.25).batch(backlog, "resend/answer/host")
    assert [(alarm.level, alarm.state) for alarm in host.waves()] == [(5, "ended"), (9, "ended")]
    assert host.told_of("wave") == [PAST, PAST]


def test_old_alerts_are_history_and_not_news(host):
    old = EPOCH - 3 * DAY
    host.alert(0, onset=old).batch(record(seq, start=old - DAY, alert=8) for seq in range(30))
    assert [(alarm.onset, alarm.state) for alarm in host.waves()] == [(old, "ended"), (old - DAY, "ended")]
    assert (host.told(), host.desk.standing()) == ([], [])


def test_an_alert_whose_gauge_died_while_the_host_was_away_is_notified_once_as_such(host):
    for _ in range(2):
        host.restart().alert(time=at(EPOCH - 1800), onset=EPOCH - 2000, retained=True)
    assert host.told() == ["quay had a TSUNAMI ALERT when it was last heard"]


def test_a_retained_alert_that_looks_years_old_is_notified_when_a_record_shows_it_going_on(host):
    long_ago = 1_300_000_000
    assert host.alert(time=at(long_ago), onset=long_ago, retained=True).told() == []
    assert host.level(record(1, start=long_ago, alert=7)).told() == [RAISED]


@pytest.mark.parametrize(
    "title", [RAISED, "The host has a clock that disagrees with its gauges"], ids=["wave", "clock"]
)
def test_an_alert_dated_days_ahead_of_the_host_is_notified(host, title):
    host.now = time.time()
    ahead = host.now + 2 * DAY
    host.alert(time=at(ahead), onset=ahead).work(3)
    assert title in host.told()


def test_a_gauge_that_babbles_cannot_flood_the_recipients(host):
    for number in range(60):
        host.alert(event=f"a{number}").work(1).alert(0, event=f"a{number}").work(1)
    assert len(host.told()) <= 6
    assert len(host.waves()) == 10
    assert host.alert(event="last").desk.standing()[0].sound == "siren"


def test_retiring_a_station_ends_its_alarm(tmp_path):
    with AlarmHost(tmp_path) as host:
        host.alert()
    with AlarmHost(tmp_path, "stations.quay.retired = true") as host:
        assert host.work(3).waves()[0].reason == "This host no longer serves the station."


def test_an_alarm_that_a_wrong_clock_dated_days_ahead_does_not_swallow_the_next_wave(host):
    host.alert().alert(onset=EPOCH, time=at(EPOCH + 3 * 86_400)).desk.dismiss(1, "ana", "A boat")
    host.work(60).alert(0, onset=EPOCH).work(7200).alert(6, event="a2")
    assert [alarm.sound for alarm in host.waves()] == [None, "siren"]
