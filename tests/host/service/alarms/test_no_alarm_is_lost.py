"""A property test. Whatever happens to the messages, the gauge or the host, each wave is an alarm that people hear of.

The sea has one to three tsunamis, and a model gauge reports them. Its messages are delayed, repeated and lost, its link
goes down, and it loses its card, after which it takes the waves for the usual sea. The host is restarted, and is killed
inside each of a round's transactions. An operator dismisses some alarms.
"""

import os
import random
from unittest import mock

import pytest

from alarm_support import AlarmHost
from marigraph.service.alarms.monitor import AlarmMonitor
from marigraph.service.alarms.publisher import AlarmPublisher
from marigraph.service.ingest.intake import Intake
from marigraph.service.notifications.notifier import Notifier
from marigraph_core.protocol import topics
from marigraph_core.protocol.entries import Span
from marigraph_core.protocol.messages import Alert, Batch, Level
from service_support import EPOCH, at

STEP_S = 120
SEEDS = range(int(os.environ.get("MARIGRAPH_ALARM_SEEDS", 12)))
GAUGE_HOLD_S = 1800
ARMING_S = 900
KILL_POINTS = [
    (Intake, "take"),
    (AlarmMonitor, "collect_changes"),
    (Notifier, "take_changes"),
    (AlarmPublisher, "publish"),
]


class KilledError(Exception):
    pass


class UnluckyStation:
    def __init__(self, host, seed):
        self.host = host
        self.random = random.Random(seed)
        self.waves = []  # The start, the end and the amplitude of each.
        start = EPOCH + 5400
        for _ in range(self.random.randint(1, 3)):
            end = start + self.random.uniform(1200, 6000)
            self.waves.append((start, end, self.random.uniform(0.4, 2)))
            start = end + self.random.uniform(3000, 9000)
        self.reported = set()  # The waves of which the gauge still holds evidence, or has delivered some.
        self.delivered = set()
        self.unsent = []  # The log's records that the host has not stored.
        self.in_flight = []
        self.retained = None
        self.alert = {"event": None, "onset": None}
        self.raised = False
        self.armed_from = 0
        self.deaf_until = 0
        self.down_until = 0

    def wave_at(self, time):
        return next((wave for wave in self.waves if wave[0] <= time < wave[1]), None)

    def run(self):
        host = self.host
        while host.now < self.waves[-1][1] + 3600:
            self.misbehave()
            self.step()
        self.down_until = 0
        for _ in range(45):
            self.step(reliable=True)

    def misbehave(self):
        now = self.host.now
        dice = self.random.random()
        if dice < 0.02:
            self.down_until = now + self.random.choice([600, 3000, 10_000, 30_000])
        elif dice < 0.035:
            self.restart_host()
        elif dice > (0.95 if self.wave_at(now) and now >= self.down_until else 0.997):
            self.lose_card(now)
        elif dice < 0.04:
            for alarm in self.host.waves():
                if alarm.is_open:
                    self.host.desk.dismiss(alarm.id, "ana", "I doubt it", revision=alarm.revision)

    def lose_card(self, now):
        self.unsent.clear()
        self.reported &= self.delivered
        self.alert = {"event": self.random.choice([None, self.alert["event"]]), "onset": self.alert["onset"]}
        self.raised = False
        self.armed_from = now + ARMING_S
        wave = self.wave_at(now) or self.wave_at(self.armed_from)
        self.deaf_until = wave[1] if wave else 0

    def restart_host(self):
        self.host.restart()
        if self.retained:
            self.host.inbox.put(topics.topic("quay", topics.ALERT), self.retained, True)

    def step(self, reliable=False):
        host = self.host
        host.now = now = round(host.now + STEP_S)
        wave = self.wave_at(now)
        if wave and now >= max(self.armed_from, self.deaf_until):
            if not self.raised:
                self.alert = {"event": f"e{now}", "onset": at(now)}
            self.raised = True
            self.reported.add(wave)
        elif not any(start <= now < end + GAUGE_HOLD_S for start, end, _ in self.waves):
            self.raised = False
        level = 7 if self.raised else 0
        record = host.record_at(now - 20, wave[2] if wave else 0, alert=level)
        self.unsent.append((record, wave if self.raised else None))
        if now >= self.down_until:
            armed = now >= self.armed_from
            alert = Alert(station="quay", time=at(now), alert=level, raised=self.raised, armed=armed, **self.alert)
            self.retained = alert.encode()
            self.send(topics.ALERT, self.retained, reliable)
            self.send(topics.LEVEL, Level(station="quay", **vars(record)).encode(), reliable)
        self.deliver(reliable)

    def send(self, kind, payload, reliable):
        for _ in range(1 if reliable else self.random.choice([0, 1, 1, 1, 2])):
            delay_s = 0 if reliable else self.random.choice([0, 0, 0, 130, 700, 4000])
            self.in_flight.append((self.host.now + delay_s, kind, payload))

    def deliver(self, reliable):
        host = self.host
        due = [message for message in self.in_flight if message[0] <= host.now]
        self.in_flight = [message for message in self.in_flight if message[0] > host.now]
        self.random.shuffle(due)
        resends = host.now >= self.down_until and (reliable or self.random.random() < 0.5)
        if resends:
            records = [record for record, _ in self.unsent]
            batch = Batch(station="quay", span=Span(run=7, first=records[0].seq, last=records[-1].seq), entries=records)
            due.append((0, f"{topics.ANSWER}/host", batch.encode()))
        for _, kind, payload in due:
            host.inbox.put(topics.topic("quay", kind), payload, False)
        if not reliable and self.random.random() < 0.05:
            self.kill_host()
            return
        host.work()
        if resends:
            self.delivered |= {wave for _, wave in self.unsent if wave}
            self.unsent.clear()
        self.check_that_nothing_ended_in_a_wave()

    def kill_host(self):
        """The transaction is rolled back after the work has been done, as SQLite does after kill -9."""
        owner, name = self.random.choice(KILL_POINTS)
        work = getattr(owner, name)

        def die(*arguments):
            work(*arguments)
            raise KilledError

        with mock.patch.object(owner, name, die), pytest.raises(KilledError):
            self.host.work()
        self.restart_host()

    def check_that_nothing_ended_in_a_wave(self):
        """While a wave that the host knows of is running, its newest alarm is open or was closed by a person."""
        wave = self.wave_at(self.host.now)
        if wave in self.delivered:
            states = {alarm.state for alarm in self.alarms_of(wave)}
            assert states & {"active", "dismissed"}, (self.host.now - EPOCH, wave, self.host.waves())

    def alarms_of(self, wave):
        start, end, _ = wave
        return [alarm for alarm in self.host.waves() if alarm.onset <= end and start - STEP_S <= alarm.last_seen]


@pytest.mark.parametrize("seed", SEEDS)
def test_no_alarm_is_lost_or_ended_without_calm_water_or_a_person(tmp_path, seed):
    with AlarmHost(tmp_path) as host:
        scenario = UnluckyStation(host, seed)
        scenario.run()
        bodies = " ".join(each.body for each in host.work(1200).desk.notifications(limit=10_000))
        for wave in scenario.reported:
            assert any(f"(Alarm {alarm.id})" in bodies for alarm in scenario.alarms_of(wave)), wave
        assert [alarm for alarm in host.waves() if alarm.is_open] == []
