"""The alarms about gauges and about the host."""

import pandas as pd
import pytest

from alarm_support import RAISED, AlarmHost
from marigraph.store import history
from marigraph_core.protocol.messages import Health, Step
from service_support import EPOCH, at, record


def test_a_silent_gauge_is_notified_once_across_a_restart(host):
    assert host.level(record(1)).work(3).work(290).told() == []
    host.work(20).restart().level(record(1), retained=True).work(3).work(1000)
    assert host.level(record(2)).work(3).told() == ["quay is silent", "Over: quay is silent"]


def test_a_lost_broker_is_not_blamed_on_the_gauges(host):
    host.level(record(1)).work(3)
    host.connected = False
    host.work(3).work(1000)
    host.connected = True
    assert host.work(3).work(200).told() == ["The host has lost the broker", "Over: The host has lost the broker"]


@pytest.mark.parametrize("stations", [["quay"], ["quay", "pier"]])
def test_a_network_that_falls_silent_behind_a_working_broker_sounds(host, stations):
    for station in stations:
        host.level(record(1), station=station)
    assert [alarm.sound for alarm in host.work(3).work(310).desk.standing()].count("chime") == 1


def test_one_silent_gauge_among_others_does_not_sound(host):
    host.level(record(1))
    for seq in range(7):
        host.level(record(seq), station="pier").work(60)
    assert [(alarm.station, alarm.sound) for alarm in host.desk.standing()] == [("quay", None)]


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("stations.quay.latitude = 44", ["quay is silent"]),
        ('only = ["quay"]', ["quay is silent"]),
        ("stations.quay.has_gauge = false", []),
        ("stations.quay.retired = true", []),
    ],
)
def test_a_station_in_the_settings_that_never_connects_is_missed(tmp_path, text, told):
    with AlarmHost(tmp_path, text) as host:
        assert host.work(3).work(310).told() == told


@pytest.mark.parametrize(("setting", "told"), [("latitude = 44", []), ("has_gauge = true", ["quay is silent"])])
def test_a_station_with_imported_history_alone_is_missed_only_if_it_should_have_a_gauge(tmp_path, setting, told):
    with AlarmHost(tmp_path, f"stations.quay.{setting}") as host:
        times = pd.date_range(end=at(EPOCH), periods=48, freq="h")
        history.load(host.db, "quay", pd.DataFrame({"level": range(48)}, times) / 100)
        assert host.work(3).work(310).told() == told


def test_a_fault_that_comes_and_goes_is_one_fault(host):
    for minute in range(30):
        host.status(health=Health(faults={"echoes": "Clear the beam."} if minute in (1, 3, 8) else {})).work(60)
    assert host.told() == ["quay has a fault (echoes)", "Over: quay has a fault (echoes)"]


@pytest.mark.parametrize(("reason", "told"), [("no_data", ["quay reports no level"]), ("dry", [])])
def test_a_gauge_that_sees_nothing_is_blind_unless_the_harbour_is_dry(host, reason, told):
    for seq in range(10):
        host.level(record(seq, level=None, flag=9, reason=reason)).work(60)
    assert host.told() == told


@pytest.mark.parametrize(
    ("reason", "minutes", "told"),
    [("flat", 8, ["quay is not armed"]), (None, 20, []), (None, 35, ["quay is not armed"])],
)
def test_a_gauge_that_stays_unarmed_is_notified(host, reason, minutes, told):
    host.alert(0, event=None, armed=False)
    for seq in range(minutes):
        host.level(record(seq, flag=3, reason=reason)).work(60)
    assert host.told() == told


def test_maintenance_is_announced_at_its_start_and_its_end(host):
    host.status(maintenance=True).work(3).status().work(3)
    assert host.told() == ["quay is under maintenance", "Over: quay is under maintenance"]


def test_a_step_stands_until_it_is_settled(host):
    for _ in range(30):
        host.status(step=Step(size=0.15)).work(60)
    assert "jumped by +0.15 m" in host.desk.standing()[0].text
    assert host.status().work(3).told() == ["quay has a step in its level", "Over: quay has a step in its level"]


@pytest.mark.parametrize(
    ("nights", "told"),
    [([12.6, 12.5, 12.6, 12.4, 12.6, 12.5], 0), ([12.7, 12.6, 12.4, 12.3, 12.2, 12.1], 1), ([11.6, 11.7, 11.6], 1)],
)
def test_a_battery_is_judged_by_its_nights(host, nights, told):
    for night in nights:
        for volts in (night, 13.8, 13.9, night + 0.2):
            host.now += 21_597
            host.status(health=Health(battery_volts=volts)).work(2.9)
    assert host.told() == ["quay has a falling battery"] * told


@pytest.mark.parametrize(
    ("runs", "told"), [([1, 1, 2, 1, 2, 2, 3, 3], []), ([1, 2] * 5, ["quay is the name of two gauges"])]
)
def test_two_gauges_under_one_name_are_told_from_a_restart(host, runs, told):
    for seq, run in enumerate(runs):
        host.level(record(seq, run)).work(3)
    assert host.told() == told


def test_a_calm_twin_does_not_end_the_other_gauges_alert(host):
    assert host.alert().alert(0, event=None).work(3).told() == [RAISED]


def test_a_fault_is_not_over_because_its_gauge_has_died(host):
    for seq in range(10):
        host.level(record(seq, level=None, flag=9, reason="no_echo")).work(60)
    assert host.restart().work(3).work(400).work(400).told() == ["quay reports no level", "quay is silent"]


def test_a_gauge_cannot_name_faults_without_limit(host):
    for number in range(20):
        host.status(health=Health(faults={f"{number}.{part}": "Odd." for part in range(10)})).work(2)
    assert len(host.told()) == 20


def test_a_retired_station_is_neither_listed_nor_missed(tmp_path):
    with AlarmHost(tmp_path) as host:
        host.level(record(1)).level(record(1), station="pier")
    with AlarmHost(tmp_path, "stations.pier.retired = true") as host:
        assert host.work(3).work(400).told() == ["quay is silent"]
        assert [station.name for station in host.store.stations()] == ["quay"]
