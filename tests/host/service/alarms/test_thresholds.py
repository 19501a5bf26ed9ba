"""The alarms about named high and low levels."""

import pytest

from alarm_support import AlarmHost
from marigraph.service.messages import Outlook
from marigraph_core.protocol import topics
from service_support import EPOCH, at, record

FLOOD = "[stations.quay.thresholds]\nflood.above = 1.0\n"


def play(host, levels):
    for level in levels:
        host.level(record(round((host.now - EPOCH) / 5), level=level)).work(4.9)
    return host


def test_a_threshold_heeds_the_average_with_hysteresis(tmp_path):
    with AlarmHost(tmp_path, FLOOD + "aground.below = -1.0") as host:
        play(host, [0.5] * 40 + [3.0] + [0.5] * 40 + [1.02, 0.99] * 40)
        play(host.restart(), [0.97] * 40 + [0.5] * 40 + [-1.2] * 40)
        messages = host.published(topics.THRESHOLD)
        changes = [(name, each["thresholds"][name]["crossed"]) for each in messages for name in each["changed"]]
        assert changes == [("flood", True), ("flood", False), ("aground", True)]
        assert host.told() == [
            "The water at quay is above flood",
            "Over: The water at quay is above flood",
            "The water at quay is below aground",
        ]


def test_a_crossing_that_has_cleared_stands_until_it_is_acknowledged(tmp_path):
    with AlarmHost(tmp_path, FLOOD) as host:
        play(host, [1.5] * 15 + [0] * 15)
        assert [(alarm.state, alarm.sound) for alarm in host.restart().desk.standing()] == [("ended", "chime")]


def test_falling_below_the_upper_of_two_acknowledged_thresholds_is_silent(tmp_path):
    with AlarmHost(tmp_path, FLOOD + "disaster.above = 2.0") as host:
        play(host, [2.2] * 15).desk.acknowledge([1, 2], "ana")
        assert [(alarm.key, alarm.sound) for alarm in play(host, [1.5] * 20).desk.standing()] == [("flood", None)]


def test_a_forecast_crossing_is_notified_with_its_minute(tmp_path):
    with AlarmHost(tmp_path, FLOOD) as host:
        outlook = Outlook(chance=0.8, extreme=1.2, time=at(EPOCH + 19 * 3600 + 120))
        host.writer._monitor.thresholds.foresee(host.writer._context.gauges["quay"], {"flood": outlook})
        assert "passing is 80%. It is expected from 2026-03-01 19:02 UTC." in host.work().desk.notifications()[0].body


def test_removing_a_threshold_ends_its_alarm(tmp_path):
    with AlarmHost(tmp_path, FLOOD) as host:
        play(host, [1.5] * 15)
    with AlarmHost(tmp_path) as host:
        assert host.work(3).desk.alarm(1).reason == "The threshold has been changed."


@pytest.mark.parametrize(("hours_ago", "seen_live", "told"), [(6, False, 1), (30, False, 0), (6, True, 0)])
def test_a_flood_during_an_outage_is_notified_once_as_past(tmp_path, hours_ago, seen_live, told):
    night = [record(seq, level=1.5 if 1500 <= seq < 3000 else 0.5) for seq in range(3500)]
    night[700].level = 3.0  # A lone crest does not cross.
    with AlarmHost(tmp_path, FLOOD) as host:
        for seq in (1600, 3400) if seen_live else ():
            host.now = EPOCH + 5 * seq
            host.batch(night[seq - 40 : seq]).level(night[seq])
        host.now = EPOCH + 3600 * hours_ago
        host.status(time=at(host.now)).batch(night, f"{topics.ANSWER}/host")
        past = [each.body for each in host.desk.notifications("quay") if "out of contact" in each.title]
    assert past == told * ["It passed 1.00 m. It began at 2026-03-01 02:06 UTC. (Alarm 1)"]


def test_a_record_from_a_clock_that_ran_ahead_does_not_hide_a_flood(tmp_path):
    with AlarmHost(tmp_path, FLOOD) as host:
        host.level(record(10_000, level=0))
        assert play(host, [2] * 15).told() == ["The water at quay is above flood"]
