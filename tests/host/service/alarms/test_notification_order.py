"""Nobody reads an older state after a newer one, and no message that a service refuses blocks the others."""

import json
import os
import random
import threading
from collections import defaultdict

import pytest

from alarm_support import ENDED, RAISED, UNUSUAL, AlarmHost
from marigraph_core.protocol.messages import Health
from service_support import EPOCH, Server
from support import wait_for

HOT = Health(faults={"cpu": "Shade its box."})
FAULT = "quay has a fault (cpu)"
QUIET = "notify.silent_after_minutes = 10000\nnotify.daily_message = false\n"
SEEDS = int(os.environ.get("MARIGRAPH_ALARM_SEEDS", 4))


class Service(Server):
    """Takes notifications. `judge(text)` says whether one reaches its reader, and what the host is answered."""

    def __init__(self, judge):
        self.judge = judge
        self.messages = []
        super().__init__(self._receive)
        self.url = f"json://{self.address}/?rto=60"

    def _receive(self, _, __, body):
        message = json.loads(body)
        is_read, status = self.judge(f"{message['title']}. {message['message']}")
        if is_read:
            self.messages.append(message)
        return status, b""

    @property
    def titles(self):
        return [message["title"] for message in self.messages]


def refusing(words):
    return lambda text: (False, 400) if words in text else (True, 200)


def working(_):
    return True, 200


def broken(_):
    return False, 500


def failed(host, attempts):
    """Wait until this many more attempts have failed."""
    target = host.counts["notifications_failed"] + attempts
    host.until(lambda: host.counts["notifications_failed"] >= target)
    return host


@pytest.mark.parametrize("failures", range(1, 6))
def test_an_end_never_overtakes_its_alert_when_a_service_comes_back(tmp_path, failures):
    with Service(broken) as service, AlarmHost(tmp_path, QUIET, [service.url]) as host:
        failed(host.alert(), failures)
        service.judge = working
        host.alert(0, onset=EPOCH).delivered()
    assert service.titles == [RAISED, ENDED]


def test_an_end_waits_for_an_alert_that_is_still_on_its_way(tmp_path):
    release = threading.Event()

    def slow(text):
        return working(text.startswith(RAISED) and release.wait(60))

    with Service(slow) as service, AlarmHost(tmp_path, QUIET, [service.url]) as host:
        host.alert().alert(0, onset=EPOCH).work(30).alert(station="pier")
        wait_for(lambda: host.work(0) and service.messages)
        release.set()
        host.delivered()
    assert service.titles == ["TSUNAMI ALERT at pier", RAISED, ENDED]


def test_after_an_outage_the_latest_state_stands_in_for_the_earlier_ones(tmp_path):
    with Service(broken) as service, AlarmHost(tmp_path, QUIET, [service.url]) as host:
        failed(host.alert().alert(0, onset=EPOCH), 3)
        service.judge = working
        alert = host.restart().delivered().desk.notifications("quay")[-1]
    assert service.titles == [ENDED]
    assert service.messages[0]["message"].startswith("It was a TSUNAMI ALERT, and has ended.")
    assert (alert.title, alert.deliveries[0].state) == (RAISED, "superseded")


def test_a_later_message_names_the_stations_that_an_undelivered_one_closed(tmp_path):
    with Service(refusing("A ship")) as service, AlarmHost(tmp_path, QUIET, [service.url]) as host:
        host.place("a", 0).place("b", 50).alert(5, station="a").alert(5, station="b").desk.dismiss(2, "ana", "A ship")
        failed(host, 1).alert(9, station="a", onset=EPOCH).delivered()
    assert service.messages[-1]["message"].endswith("Dismissed earlier as false: b.")


def test_a_refused_message_does_not_hold_back_the_rise_of_its_own_wave(tmp_path):
    with Service(refusing(UNUSUAL)) as service, AlarmHost(tmp_path, QUIET, [service.url]) as host:
        rose_at = failed(host.alert(3), 5).now
        host.alert(8, onset=EPOCH).until(lambda: service.messages)
        assert host.now - rose_at < 5
    assert service.titles == [RAISED]


def test_refused_waves_do_not_hold_back_a_new_one(tmp_path):
    with Service(refusing("pier")) as service, AlarmHost(tmp_path, QUIET, [service.url]) as host:
        raised_at = failed(host.alert(station="pier1").alert(station="pier2"), 6).now
        host.alert().until(lambda: service.messages)
        assert host.now - raised_at < 5
    assert service.titles == [RAISED]


def test_a_refused_wave_does_not_block_what_is_less_urgent(tmp_path):
    with Service(refusing("pier")) as service, AlarmHost(tmp_path, QUIET, [service.url]) as host:
        host.alert(station="pier").status(health=HOT).until(lambda: service.messages)
    assert service.titles == [FAULT]


def test_a_refused_line_does_not_block_the_rest_of_its_list(tmp_path):
    with Service(refusing("(a)")) as service, AlarmHost(tmp_path, QUIET, [service.url]) as host:
        host.status(health=Health(faults=dict.fromkeys("abcde", "Mend it.")))
        host.until(lambda: str(service.messages).count("has a fault") == 4)


def test_the_end_of_an_earlier_event_never_follows_a_new_alert_at_its_station(tmp_path):
    with Service(refusing(ENDED)) as service, AlarmHost(tmp_path, QUIET, [service.url]) as host:
        failed(host.alert().alert(0, onset=EPOCH), 2).work(8 * 3600).alert(event="a2")
        host.until(lambda: len(service.messages) == 2)
        service.judge = working
        assert [alarm.event for alarm in host.delivered().waves()] == [1, 2]
    assert service.titles == [RAISED, RAISED]


def test_all_is_well_never_follows_an_alert(tmp_path):
    with Service(broken) as service, AlarmHost(tmp_path, urls=[service.url]) as host:
        host.status().work(9 * 3600 - 10).status()
        failed(host, 1).alert()
        service.judge = working
        assert host.delivered().told_of("daily")
    assert RAISED in service.titles
    assert not any("Daily" in title for title in service.titles)


def test_a_delayed_alert_goes_before_an_older_fault(tmp_path):
    with Service(broken) as service, AlarmHost(tmp_path, QUIET, [service.url]) as host:
        failed(host.status(health=HOT), 1).alert()
        failed(host, 1).restart()
        service.judge = working
        host.delivered()
    assert service.titles == [RAISED, FAULT]


def play_at_random(host, chance):
    """Waves that rise, end and are dismissed, and faults that come and go, at three gauges that share no event."""
    levels = dict.fromkeys(("a", "b", "c"), 0)
    for step in range(40):
        station = chance.choice(list(levels))
        action = chance.choice(["rise", "rise", "end", "dismiss", "faults", "faults", "restart"])
        if action == "rise" and not levels[station]:
            levels[station] = 3
            host.alert(3, event=f"e{step}", station=station)
        elif action in ("rise", "end") and levels[station]:
            levels[station] = min(levels[station] + 2, 10) if action == "rise" else 0
            alarm = host.desk.alarms(station, "wave")[0]
            host.alert(levels[station], alarm.key, alarm.onset, station)
        elif action == "dismiss" and (open_alarms := [alarm for alarm in host.desk.standing() if alarm.is_open]):
            alarm = chance.choice(open_alarms)
            host.desk.dismiss(alarm.id, "ana", f"Reason {step}", revision=alarm.revision)
        elif action == "faults":
            parts = chance.sample(["cpu", "disk", "davis", "clock"], chance.randint(0, 4))
            host.status(station=station, health=Health(faults=dict.fromkeys(parts, "Mend it.")))
        elif action == "restart":
            host.restart()
        host.work(chance.choice([0.1, 3, 20, 700]))
        # Otherwise the speed of the machine would decide how many attempts are made.
        wait_for(lambda: not any(thread.name == "background" for thread in threading.enumerate()))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_whatever_fails_each_subject_is_read_in_order_up_to_its_last_state(tmp_path, seed):
    luck = random.Random(seed)
    is_erratic = True

    def erratic(text):
        if "Unusual wave at b" in text or "c has a fault (cpu)" in text:
            return False, 400
        return luck.choice([(True, 200), (False, 500), (True, 500)]) if is_erratic else (True, 200)

    with Service(erratic) as service, AlarmHost(tmp_path, QUIET, [f"wave, gauge = {service.url}"]) as host:
        play_at_random(host, random.Random(-seed))
        is_erratic = False
        host.work(7200)
        written = defaultdict(list)
        for station, kind, title, body in host.sql("SELECT station, kind, title, body FROM notifications ORDER BY id"):
            part = title.partition("(")[2]
            if station:
                written[station, kind, part].append(f"{title}. {body}")
        last_states = [texts[-1] for texts in written.values() if erratic(texts[-1])[0]]
        host.until(lambda: host.work(20) and set(last_states) <= set(lines_read(service)))
    assert len(last_states) >= 3
    for texts in written.values():
        remaining = texts
        for line in (line for line in lines_read(service) if line in texts):
            assert line in remaining, f"{line!r} was read after {remaining[0]!r}"
            remaining = remaining[remaining.index(line) :]


def lines_read(service):
    """Each notification that was read, in order. A list holds one to a line."""
    for message in service.messages:
        is_list = message["title"].endswith(" notifications")
        for text in message["message"].splitlines() if is_list else [f"{message['title']}. {message['message']}"]:
            yield text.partition(" (Delayed:")[0]
