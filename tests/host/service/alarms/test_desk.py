"""Acknowledging and dismissing, in Python and on the command line."""

import importlib
import json

import pytest
from click.testing import CliRunner

from marigraph.store.alarms import UnknownAlarmError
from marigraph_core.errors import InputError
from marigraph_core.protocol.messages import Health
from service_support import EPOCH


def invoke(host, name, *arguments):
    command = importlib.import_module(f"marigraph.cli.{name}").command
    return CliRunner().invoke(command, [*arguments, "-c", str(host.config)], catch_exceptions=False).output


def dismissed_boat(host):
    """A boat under the sonar has raised level 10."""
    host.alert(10, peak=2.4, departure=2.4).desk.dismiss(1, "ana", "A boat")
    return host


def test_an_acknowledgement_records_who_and_when(host):
    host.alert().work(10).desk.acknowledge([1], "ana")
    alarm = host.restart().work(3).desk.alarm(1)
    assert (alarm.state, alarm.changed_by, alarm.changed_at) == ("acknowledged", "ana", pytest.approx(EPOCH + 10.1))
    assert [(change.action, change.by) for change in host.desk.changes(1)] == [
        ("raised", "host"),
        ("acknowledged", "ana"),
    ]


def test_an_alarm_that_worsened_after_it_was_seen_is_not_acknowledged(host):
    seen = host.alert(5).desk.alarm(1)
    assert host.alert(9, onset=EPOCH).desk.acknowledge([1], "ana", {1: seen.revision}) == []


def test_an_unknown_alarm_leaves_the_others_as_they_were(host):
    with pytest.raises(UnknownAlarmError, match="no alarm 99"):
        host.alert().desk.acknowledge([1, 99], "ana")
    assert host.desk.alarm(1).state == "active"


@pytest.mark.parametrize("reason", ["", " \n", "x" * 501])
def test_a_dismissal_needs_a_reason(host, reason):
    with pytest.raises(InputError, match="the reason why it is false"):
        host.alert().desk.dismiss(1, "ana", reason)


def test_a_dismissal_is_notified_with_its_reason(host):
    notification = dismissed_boat(host).work().desk.notifications()[0]
    assert notification.title == "The alert at quay was dismissed as false"
    assert notification.body.startswith("Dismissed as false by ana: A boat.")


def test_dismissing_an_old_alert_is_no_all_clear_for_a_new_one(host):
    host.alert().alert(0, onset=EPOCH).work(8 * 3600).alert(event="a2").desk.dismiss(1, "ana", "A boat")
    assert host.work().told_of("wave")[-1].endswith("dismissed as false; another alert still stands at quay")


def test_the_command_does_not_dismiss_an_alarm_that_has_risen_unseen(host):
    host.alert(3).desk.acknowledge([1], "ana")
    with pytest.raises(InputError, match=r"become worse.*TSUNAMI ALERT at quay.*level 8"):
        invoke(host.alert(8, onset=EPOCH), "dismiss", "1", "--reason", "A boat")
    assert host.desk.alarm(1).is_open


def test_a_risen_alarm_can_be_dismissed_once_it_has_been_acknowledged(host):
    assert "level 8" in invoke(host.alert(3).alert(8, onset=EPOCH), "acknowledge", "1")
    assert invoke(host, "dismiss", "1", "--reason", "A boat").startswith("Dismissed alarm 1")


def test_a_dismissal_does_not_hide_the_next_alert(host):
    assert dismissed_boat(host).work(60).alert(3, event="a2").desk.standing()[0].id == 2


def test_a_dismissed_fault_comes_back_only_after_it_has_gone(host):
    def report(minutes, **faults):
        for _ in range(minutes):
            host.status(health=Health(faults=faults)).work(60)
        return [alarm.id for alarm in host.desk.standing()]

    report(1, cpu="Hot.")
    host.desk.dismiss(1, "ana", "The thermometer is broken")
    host.restart()
    assert (report(20, cpu="Hot."), report(12), report(1, cpu="Hot.")) == ([], [], [2])


def test_dismiss_offers_to_reject_the_period(host):
    assert "run this again with --reject" in invoke(host.alert(), "dismiss", "1", "--reason", "A boat")


def test_the_period_can_be_rejected_after_the_dismissal(host):
    host.sea(30).alert().sea(10, amplitude=1, alert=7).sea(10).desk.dismiss(1, "ana", "A boat")
    assert "from 2026-03-01 00:27 UTC to 2026-03-01 00:40 UTC are rejected" in invoke(
        host, "dismiss", "1", "--reason", "A boat", "--reject"
    )
    flags = next(host.work().store.export("quay"))["flag"].tolist()
    assert flags == [1] * 27 + [4] * 13 + [1] * 10


def test_a_fault_has_no_period_to_reject(host):
    host.status(health=Health(faults={"cpu": "Hot."})).work(3)
    with pytest.raises(InputError, match="none to reject"):
        host.desk.dismiss(1, "ana", "Wrong", reject=True)
    assert host.desk.alarm(1).is_open


@pytest.mark.parametrize("arguments", [["1", "2"], ["--event", "1"], ["--all"]])
def test_acknowledge_takes_alarms_an_event_or_everything(host, arguments):
    host.place("quay", 0).place("pier", 50).alert().alert(station="pier")
    invoke(host, "acknowledge", *arguments, "--by", "ana")
    listed = json.loads(invoke(host, "alarms", "--json"))
    assert [(alarm["state"], alarm["changed_by"]) for alarm in listed] == [("acknowledged", "ana")] * 2


def test_alarms_shows_the_history_of_one(host):
    shown = invoke(dismissed_boat(host), "alarms", "1")
    assert shown.startswith("TSUNAMI ALERT at quay (dismissed)\nThe water has been 2.40 m above")
    assert shown.splitlines()[-1].split()[-4:] == ["dismissed", "ana", "A", "boat"]
