"""What people decide on one host of a pair holds on the other."""

import pytest

from alarm_support import AlarmHost
from marigraph.service.alarms.desk import AlarmDesk
from marigraph_core.protocol.messages import Alert, Health
from marigraph_core.protocol.mqtt import Broker, Connection
from service_support import EPOCH, Served, at, write_config
from support import free_port, wait_for

PATIENT = "notify.silent_after_minutes = 10000\n"
HOT = Health(faults={"cpu": "Shade its box."})


@pytest.fixture
def pair(tmp_path):
    with (
        AlarmHost(tmp_path / "main", f'name = "main"\n{PATIENT}') as main,
        AlarmHost(tmp_path / "standby", f'standby_for = "main"\n{PATIENT}') as standby,
    ):
        yield main, standby


def decisions_of(host):
    host.sent.clear()
    return [(topic, payload) for topic, payload in host.work(5).sent if topic == "marigraph-host/main/decisions"]


def relay(messages, host, retained=False):
    host.work(5)
    for topic, payload in messages:
        host.inbox.put(topic, payload, retained)
    return host.work()


@pytest.mark.parametrize("order", [1, -1], ids=["to the standby", "from the standby"])
def test_an_acknowledgement_silences_the_other_host(pair, order):
    first, second = (host.alert() for host in pair[::order])
    first.desk.acknowledge([1], "ana")
    alarm = relay(decisions_of(first), second).desk.alarm(1)
    assert (alarm.sound, alarm.changed_by) == (None, "ana")


def test_a_dismissal_closes_the_alarm_on_the_other_host(pair):
    main, standby = (host.alert() for host in pair)
    main.work(1).desk.dismiss(1, "ana", "A boat")
    alarm = relay(decisions_of(main), standby).desk.alarm(1)
    assert (alarm.state, alarm.reason) == ("dismissed", "A boat")


def test_only_the_fault_that_was_acknowledged_is_silenced(pair):
    main, standby = (host.status(health=HOT).status(health=HOT, station="pier").work(3) for host in pair)
    main.desk.acknowledge([main.desk.alarms("pier")[0].id], "ana")
    standing = relay(decisions_of(main), standby).desk.standing()
    assert {alarm.station: alarm.acknowledged for alarm in standing} == {"quay": False, "pier": True}


def test_an_acknowledgement_does_not_cover_a_higher_level(pair):
    main, standby = pair
    main.alert(5).desk.acknowledge([1], "ana")
    assert relay(decisions_of(main), standby.alert(8)).desk.alarm(1).sound == "siren"


def test_an_acknowledgement_does_not_cover_a_second_wave_of_the_same_level(pair):
    main, standby = (host.alert(8) for host in pair)
    main.desk.acknowledge([1], "ana")
    relay(decisions_of(main), standby).work(2000).alert(3, onset=EPOCH).alert(8, onset=EPOCH)
    assert relay(decisions_of(main.work(2000)), standby).desk.alarm(1).sound == "siren"


def test_an_acknowledgement_does_not_cover_a_wave_that_began_after_it(pair):
    main, standby = pair
    main.alert().desk.acknowledge([1], "ana")
    still_open_on_main = decisions_of(main.work(600))
    assert relay(still_open_on_main, standby.work(600).alert(event="a2")).waves()[0].sound == "siren"


def test_a_dismissal_does_not_cover_a_later_alert(pair):
    main, standby = pair
    main.alert().desk.dismiss(1, "ana", "A boat")
    assert relay(decisions_of(main.work(600)), standby.work(600).alert(event="a2")).waves()[0].sound == "siren"


def test_a_dismissal_is_not_shared_once_a_later_wave_has_come(pair):
    main, _ = pair
    main.alert().desk.dismiss(1, "ana", "A boat")
    assert decisions_of(main.work(600).alert(event="a2")) == []


def test_a_retained_decision_is_ignored(pair):
    main, standby = (host.alert() for host in pair)
    main.desk.acknowledge([1], "ana")
    assert relay(decisions_of(main), standby, retained=True).desk.alarm(1).sound == "siren"


def test_decisions_cross_a_real_broker(tmp_path):
    port = free_port()
    url = f"mqtt://127.0.0.1:{port}"
    main = write_config(tmp_path / "main", 'name = "main"\nforecast.enabled = false')
    main.write_text(main.read_text().partition("[broker]")[0] + f"[broker]\nport = {port}\n")
    standby = write_config(tmp_path / "standby", 'standby_for = "main"\nforecast.enabled = false', url)
    desks = [AlarmDesk(config.parent / "store") for config in (main, standby)]
    alert = Alert(station="quay", alert=7, raised=True, armed=True, event="a1", onset=at(EPOCH)).encode()
    with Served(main) as first, Served(standby) as second, Connection(Broker(url=url)) as gauge:
        first.connected()
        second.connected()
        wait_for(
            lambda: gauge.publish("marigraph/quay/alert", alert) and all(desk.alarms(kind="wave") for desk in desks)
        )
        desks[0].acknowledge([desks[0].alarms(kind="wave")[0].id], "ana")
        assert wait_for(lambda: desks[1].alarms(kind="wave")[0].changed_by == "ana")
