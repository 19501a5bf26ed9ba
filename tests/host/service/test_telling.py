"""What people are told, and how often."""

import json

import pytest

from marigraph.service.messages import Heartbeat, heartbeat_topic
from marigraph_core.protocol import topics
from marigraph_core.protocol.messages import Alert, Health
from service_support import EPOCH, Host, Server, at, record, write_config
from support import run

RAISED, ENDED = "TSUNAMI ALERT at quay", "The alert at quay has ended"


class Phone(Server):
    def __init__(self):
        self.status, self.tries, self.notices = 200, 0, []
        super().__init__(self._ring)

    def _ring(self, _, __, body):
        self.tries += 1
        if (status := self.status) == 200:
            self.notices.append(json.loads(body))
        return status, b""

    titles = property(lambda self: [notice["title"] for notice in self.notices])


@pytest.fixture
def phones(tmp_path):
    with Phone() as first, Phone() as second:
        (tmp_path / "urls").write_text(f"# On duty\njson://{first.address}\n\njson://user:secret@{second.address}\n")
        yield first, second


NOTIFY = '[notify]\nurls_file = "urls"'


def alert(seconds, raised=True, event="a1", onset=EPOCH):
    fields = {"event": event, "onset": at(onset), "peak": 0.42, "direction": "rise"}
    return Alert(station="quay", time=at(seconds), alert=7 * raised, raised=raised, armed=True, **fields)


def delivered(host):
    return host.until(lambda: not host.sql("SELECT 1 FROM outbox"))


def test_an_alert_and_its_end_reach_everyone_once_through_failures_and_restarts(tmp_path, phones):
    working, broken = phones
    broken.status = 500
    with Host(tmp_path, NOTIFY) as host:
        host.hear("alert", alert(EPOCH)).hear("alert", alert(EPOCH + 5))
        host.until(lambda: working.notices and broken.tries >= 2)
        host.restart().hear("alert", alert(EPOCH + 5), retained=True)
        broken.status = 200
        delivered(host.hear("alert", alert(EPOCH + 60, raised=False)))
        delivered(host.restart().hear("alert", alert(EPOCH + 60, raised=False), retained=True))
        assert host.store.alerts("quay") == [("a1", EPOCH, EPOCH + 60, 7, 0.42, "rise")]
    for phone in phones:
        assert [title for title in phone.titles if "silent" not in title] == [RAISED, ENDED]
    assert "0.42 m above its expected level since 2026-03-01 00:00 UTC" in working.notices[0]["message"]


def test_old_alerts_are_history_and_not_news(tmp_path):
    with Host(tmp_path) as host:
        old = EPOCH - 3 * 86400
        host.hear("alert", alert(old, onset=old), retained=True)
        host.batch(record(seq, start=old - 86400, alert=8) for seq in range(30))
        host.hear("alert", alert(EPOCH, raised=False, onset=old))
        assert host.told() == []
        assert [(each.event, each.onset) for each in host.store.alerts("quay")] == [("a1", old), (None, old - 86400)]
        host.hear("alert", alert(EPOCH, raised=False, event="a2", onset=EPOCH - 3600))
        assert host.told() == ["quay had an alert while out of contact, which is over"]


def test_an_alert_from_a_gauge_whose_clock_is_years_out_is_announced(tmp_path):
    long_ago = 1_300_000_000
    with Host(tmp_path / "live") as host:
        assert host.status(time=at(long_ago)).hear("alert", alert(long_ago, onset=long_ago)).told() == [RAISED]
    with Host(tmp_path / "retained") as host:
        assert host.hear("alert", alert(long_ago, onset=long_ago), retained=True).told() == []
        assert host.level(record(1, start=long_ago, alert=5)).told() == [RAISED]


def test_a_silent_gauge_is_told_once_and_a_lost_broker_is_not_blamed_on_gauges(tmp_path):
    with Host(tmp_path) as host:
        host.level(record(1)).work(3).work(290)
        assert host.told() == []
        host.work(20).restart().level(record(1), retained=True).work(3).work(1000)
        assert host.told() == ["quay is silent"]
        host.level(record(2)).work(3)
        host.connected = False
        host.work(3).work(1000)
        host.connected = True
        host.work(3).work(200)
        assert host.told()[1:] == [
            "Over: quay is silent",
            "The host has lost the broker",
            "Over: The host has lost the broker",
        ]


def test_a_fault_that_comes_and_goes_is_one_fault(tmp_path):
    with Host(tmp_path) as host:
        for minute in range(30):
            host.status(health=Health(faults={"echoes": "Clear the beam."} if minute in (1, 3, 8) else {})).work(60)
        assert host.told() == ["quay has a fault (echoes)", "Over: quay has a fault (echoes)"]


@pytest.mark.parametrize(("reason", "told"), [("no_data", ["quay reports no level"]), ("dry", [])])
def test_a_gauge_that_speaks_but_sees_nothing_is_blind_unless_the_harbour_is_dry(tmp_path, reason, told):
    with Host(tmp_path) as host:
        for seq in range(10):
            host.level(record(seq, level=None, flag=9, reason=reason)).work(60)
        assert host.told() == told


@pytest.mark.parametrize(
    ("nights", "told"),
    [
        ([12.6, 12.5, 12.6, 12.4, 12.6, 12.5], 0),
        ([12.7, 12.6, 12.4, 12.3, 12.2, 12.1], 1),
        ([11.6, 11.7, 11.6, 11.7], 1),
    ],
)
def test_a_battery_is_judged_by_its_nights(tmp_path, nights, told):
    with Host(tmp_path) as host:
        for night in nights:
            for volts in (night, 13.8, 13.9, night + 0.2):
                host.now += 21_597
                host.status(health=Health(battery_volts=volts)).work(2.9)
        assert host.told() == ["quay has a falling battery"] * told


def test_two_gauges_under_one_name_are_noticed_and_a_restart_is_not_taken_for_that(tmp_path):
    with Host(tmp_path) as host:
        for seq, key in enumerate([1, 1, 2, 1, 2, 2, 3, 3]):
            host.level(record(seq, key)).work(3)
        assert host.told() == []
        for seq in range(10, 20):
            host.level(record(seq, 3 + seq % 2)).work(3)
        assert host.told() == ["quay is the name of two gauges"]
        calm = Alert(station="quay", time=at(host.now), alert=0, raised=False, armed=True)
        assert host.hear("alert", alert(host.now)).hear("alert", calm).told()[1:] == [RAISED]


def test_a_threshold_heeds_the_average_with_hysteresis_and_not_a_backlog(tmp_path):
    levels = [0.5] * 40 + [3.0] + [0.5] * 40 + [1.02, 0.99] * 40 + [0.97] * 40 + [0.5] * 40 + [-1.2] * 40
    text = "[stations.quay.thresholds]\nflood.above = 1.0\naground.below = -1.0"
    with Host(tmp_path, text) as host:
        host.batch(record(seq, 6, EPOCH - 2 * 86400, level=5) for seq in range(100))
        for seq, level in enumerate(levels):
            host.level(record(seq, level=level)).work(4.9)
            if seq == 150:
                host.restart()
        said = [
            (name, each["thresholds"][name]["crossed"])
            for each in host.published(topics.THRESHOLD)
            for name in each["changed"]
        ]
        assert said == [("flood", True), ("flood", False), ("aground", True)]
        assert host.told() == [
            f"The water at quay is {how}" for how in ("above flood", "no longer above flood", "below aground")
        ]


@pytest.mark.parametrize(("hours_ago", "seen_live", "told"), [(6, False, 1), (30, False, 0), (6, True, 0)])
def test_a_flood_during_an_outage_is_told_once_as_past(tmp_path, hours_ago, seen_live, told):
    night = [record(seq, level=1.5 if 1500 <= seq < 3000 else 3 if seq == 700 else 0.5) for seq in range(3500)]
    with Host(tmp_path, "[stations.quay.thresholds]\nflood.above = 1.0") as host:
        for seq in (1600, 3400) if seen_live else ():
            host.now = EPOCH + 5 * seq
            host.batch(night[seq - 40 : seq]).level(night[seq])
        host.now = EPOCH + 3600 * hours_ago
        host.status(time=at(host.now)).batch(night, f"{topics.ANSWER}/host")
        past = [notice for notice in host.store.notices("quay") if "out of contact" in notice.title]
    assert [(each.title, each.body) for each in past] == told * [
        ("The water at quay went above flood while out of contact", "It passed 1.00 m by 2026-03-01 02:06 UTC.")
    ]


def test_a_standby_keeps_quiet_until_the_other_host_dies_and_then_tells_only_what_that_missed(tmp_path, phones):
    def beat():
        host.inbox.put(
            heartbeat_topic("main"), Heartbeat(host="main", unsent_notices=0).model_dump_json().encode(), False
        )
        host.work(5)

    with Host(tmp_path, f'standby_for = "main"\n{NOTIFY}') as host:
        host.hear("alert", alert(EPOCH))
        for _ in range(20):
            beat()
        host.hear("alert", alert(host.now, raised=False)).work(30)
        assert not phones[0].tries
        delivered(host.work(35))
        assert phones[0].titles == [ENDED, "The host has taken over"]
        beat()
        assert not host.work(3).writer.vitals.on_duty


def test_when_a_network_falls_silent_people_get_a_list(tmp_path, phones):
    with Host(tmp_path, NOTIFY) as host:
        for number in range(20):
            host.level(record(1), station=f"g{number}")
        delivered(host.work(3).work(400))
    assert phones[0].titles == ["20 notices"]
    assert "g19 is silent" in phones[0].notices[0]["message"]


def test_the_test_command_names_what_failed_without_its_password(tmp_path, phones):
    phones[1].status = 403
    result = run("marigraph", "notify", "-c", write_config(tmp_path, NOTIFY))
    assert phones[0].titles == ["A test from Marigraph"]
    assert (result.returncode, result.stdout) == (1, "Sent to JSON (line 2).\n")
    assert result.stderr.startswith("Could not send to JSON (line 4)")
    assert "secret" not in result.stderr


def test_records_from_a_clock_that_ran_ahead_hide_neither_the_level_nor_a_flood(tmp_path, mocker):
    with Host(tmp_path, "[stations.quay.thresholds]\nflood.above = 1.0") as host:
        start = host.now
        mocker.patch("marigraph.store.reader.time").time = lambda: host.now
        host.level(record(0, start=start + 7200, level=0))
        host.batch(record(seq, start=start - 200, level=2) for seq in range(1, 40)).level(
            record(40, start=start - 200, level=2)
        )
        assert host.told() == ["The water at quay is above flood"]
        assert host.store.station("quay").latest["level"] == 2


def test_delayed_alerts_go_before_other_notices_and_an_end_never_overtakes_a_later_start(tmp_path, phones):
    phones[0].status = 500
    with Host(tmp_path, NOTIFY) as host:
        host.status(health=Health(faults={"cpu": "Shade its box."})).work(3)
        for event, raised in (("a1", True), ("a1", False), ("a2", True)):
            host.hear("alert", alert(host.now, raised, event))
        host.restart()  # so that nothing is on its way
        phones[0].status = 200
        delivered(host)
    assert phones[0].titles == [RAISED, ENDED, RAISED, "quay has a fault (cpu)"]


def test_a_retired_station_is_neither_listed_nor_missed_and_keeps_its_history(tmp_path):
    with Host(tmp_path) as host:
        host.level(record(1)).level(record(1), station="pier")
    with Host(tmp_path, "stations.pier.retired = true") as host:
        assert host.work(3).work(400).told() == ["quay is silent"]
        assert [station.name for station in host.store.stations()] == ["quay"]
        assert len(next(host.store.export("pier"))) == 1


def test_an_alert_whose_gauge_died_while_the_host_was_away_is_told_once_as_such(tmp_path):
    with Host(tmp_path) as host:
        for _ in range(2):
            host.restart().hear("alert", alert(EPOCH - 1800, onset=EPOCH - 2000), retained=True)
        assert host.told() == ["quay had a TSUNAMI ALERT when it was last heard"]
        assert host.hear("alert", alert(EPOCH, raised=False, onset=EPOCH - 2000)).told()[1:] == [ENDED]


def test_only_a_gauge_that_sees_calm_water_ends_an_alert(tmp_path):
    def restarted(**state):
        return Alert(station="quay", time=at(host.now), alert=0, raised=False, **state)

    with Host(tmp_path) as host:
        host.hear("alert", alert(EPOCH)).hear("alert", restarted(armed=False))
        assert host.told() == [RAISED]
        assert host.hear("alert", alert(EPOCH + 5, event="a2")).told() == [RAISED, RAISED]
        assert host.hear("alert", restarted(armed=True)).told()[2:] == [ENDED]
        host.hear("alert", alert(EPOCH + 9, event="a3")).hear("alert", restarted(armed=False, held=True))
        assert host.told()[3:] == [RAISED, "The alert at quay has been put on hold"]


def test_a_gauges_trouble_is_not_over_because_it_has_died(tmp_path):
    with Host(tmp_path) as host:
        for seq in range(10):
            host.level(record(seq, level=None, flag=9, reason="no_echo")).work(60)
        host.restart().work(3).work(400).work(400)
        assert host.told() == ["quay reports no level", "quay is silent"]
        for seq in range(400, 415):
            host.level(record(seq)).work(60)
        assert host.told()[2:] == ["Over: quay is silent", "Over: quay reports no level"]


def test_a_gauge_that_babbles_cannot_bury_anothers_alert_in_notices(tmp_path):
    with Host(tmp_path) as host:
        for number in range(60):
            host.hear("alert", alert(host.now, event=f"a{number}")).hear("alert", alert(host.now, False, f"a{number}"))
            host.status(health=Health(faults={f"{number}.{part}": "Odd." for part in range(10)})).work(2)
        assert len(host.told()) < 100
        host.now += 3600
        assert host.hear("alert", alert(host.now, event="real")).told().count(RAISED) == 11
