"""The alarms on MQTT, and as CAP 1.2. The WMO's validator holds the standard's schema."""

import json
from xml.etree import ElementTree

import pytest

from alarm_support import AlarmHost
from service_support import EPOCH, record

CAP = {"": "urn:oasis:names:tc:emergency:cap:1.2"}


def payloads(host, name):
    return [payload for topic, payload in host.sent if topic.startswith("marigraph-host/") and topic.endswith(name)]


def fields(host, *paths):
    documents = [ElementTree.fromstring(payload) for payload in payloads(host, "/cap")]
    return [tuple(document.findtext(path, namespaces=CAP) for path in paths) for document in documents]


def test_the_list_on_mqtt_follows_an_acknowledgement(host):
    host.alert().desk.acknowledge([1], "ana")
    lists = [json.loads(payload)["alarms"] for payload in payloads(host.work(), "/alarms")]
    assert [[(alarm["state"], alarm["sound"]) for alarm in each] for each in lists] == [
        [("active", "siren")],
        [("acknowledged", None)],
    ]


def test_a_host_with_no_name_keeps_its_topic_across_a_restart(host):
    host.work().restart().work()
    assert len(host.sent) == 2
    assert host.sent[0][0] == host.sent[1][0]


def test_each_message_of_an_alarm_refers_to_the_earlier_ones(host):
    host.alert(3).alert(8, onset=EPOCH).desk.dismiss(1, "ana", "A boat", revision=2)
    first, second, third = fields(host.work(), "msgType", "info/event", "identifier", "references")
    assert [first[:2], second[:2], third[:2]] == [
        ("Alert", "Unusual wave"),
        ("Update", "Tsunami"),
        ("Cancel", "Tsunami"),
    ]
    assert [reference.split(",")[1] for reference in third[3].split()] == [first[2], second[2]]


def test_the_alarms_of_one_event_share_an_incident(host):
    host.place("quay", 0).place("pier", 111.2).alert().alert(station="pier")
    found = fields(host, "incidents", "info/area/circle", "info/certainty")
    assert found[0][0] == found[1][0] is not None
    assert [each[1:] for each in found] == [("0.0000,0.0000 1", "Likely"), ("1.0000,0.0000 1", "Observed")]


def test_what_could_not_be_published_goes_once_when_the_broker_is_back(host):
    host.alert().desk.dismiss(1, "ana", "A boat")
    host.connected = False
    host.work().restart().work()
    host.connected = True
    assert fields(host.work(6).restart().work(6), "msgType") == [("Alert",), ("Cancel",)]


@pytest.mark.parametrize("settings", ["", 'cap = { sender = "tides@example.org", public = true }\n'])
def test_every_kind_of_message_is_valid_cap(tmp_path, settings):
    capvalidator = pytest.importorskip("capvalidator")
    with AlarmHost(tmp_path, settings + '[stations.quay.thresholds]\n"<a> & \\u0001 é".above = 1.0') as host:
        host.status(latitude=-33, longitude=288.4).alert(3).alert(9, onset=EPOCH).alert(0).alert(
            station="sim", simulated=True
        )
        for seq in range(15):
            host.level(record(seq, level=2)).work(4.9)
        host.desk.dismiss(1, "ana", "]]></note> \x00 & so on")
        documents = payloads(host.work(), "/cap")
    assert len(documents) == 6
    for document in documents:
        result = capvalidator.check_schema(document)
        assert result.passed, result.message
    assert not capvalidator.check_schema(documents[0].replace(b"-00:00", b"Z")).passed
