"""Signed commands, against the real gauge in one thread."""

import os
import secrets
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from marigraph_core.protocol import commands, topics
from marigraph_core.protocol.commands import Attribution, Command, CommandResult, SignedCommand, derive_station_key
from marigraph_core.protocol.entries import HistoryEntry
from marigraph_gauge.config import load_config
from marigraph_gauge.control import settings_trial
from marigraph_gauge.control.authentication import Authenticator
from marigraph_gauge.control.remote import RemoteControl
from marigraph_gauge.control.settings_trial import SettingsTrial
from quay import EPOCH, Quay
from support import wait_for

MASTER_KEY = "m" * 64
KEY = derive_station_key(MASTER_KEY, "quay")
MAINTENANCE = commands.Maintenance(minutes=30)


class RemoteQuay(Quay):
    """Starts as the daemon does, with the trial of settings first."""

    def start(self):
        self.trial = SettingsTrial(self.path, self.path.with_name("data"))
        self.trial.on_start()
        super().start()
        authenticator = Authenticator("quay", self.log.run, KEY)
        self.remote = RemoteControl(self.gauge, self.link, authenticator, self.path, self.trial)
        return self

    def sign(self, action, key=KEY, **changes):
        fields = {"id": secrets.token_hex(8), "station": "quay", "run": self.log.run, "expires": self.gauge.now + 100}
        command = Command(**fields | changes, action=action, attribution=Attribution(author="Ana"))
        return SignedCommand.sign(command, key).encode()

    def results(self):
        return [CommandResult.decode(payload) for topic, payload in self.link.sent if topic == topics.COMMAND_RESULT]

    def send(self, action):
        before = len(self.results())
        self.remote.receive(self.sign(action))
        return wait_for(lambda: self.remote.poll() or self.results()[before:])[0]

    def state(self):
        """All that a command could change."""
        return self.log.last, self.gauge.status().maintenance, self.path.read_text(), self.remote.restart_requested


@pytest.fixture
def quay(tmp_path):
    quay = RemoteQuay(tmp_path)
    quay.sea = lambda _: 0
    return quay.start().run(120)


def test_a_signed_command_is_carried_out(quay):
    assert quay.send(MAINTENANCE).ok
    assert quay.run(30).levels[-1].reason == "maintenance"


@pytest.mark.parametrize(("action", "ok"), [(MAINTENANCE, True), (commands.SettleStep(), False)])
def test_a_command_is_logged_with_its_result(quay, action, ok):
    result = quay.send(action)
    entry = quay.logged(HistoryEntry)[-1]
    assert (entry.category, entry.author, entry.details) == ("command", "Ana", {"command": action.name, "ok": ok})
    assert result.text in entry.summary


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda quay: quay.sign(MAINTENANCE, key="guess" * 10), "signature"),
        (lambda quay: quay.sign(MAINTENANCE, key=derive_station_key(MASTER_KEY, "pier")), "signature"),
        (lambda quay: quay.sign(MAINTENANCE).replace(b'minutes\\":30', b'minutes\\":720'), "signature"),
        (lambda quay: quay.sign(MAINTENANCE, station="pier"), "another station"),
        (lambda quay: quay.sign(MAINTENANCE, expires=quay.gauge.now - 1), "expired"),
        (lambda quay: quay.sign(MAINTENANCE, expires=quay.gauge.now + 86400), "expired"),
    ],
    ids=["forged", "another station's key", "altered", "another station", "expired", "never expiring"],
)
def test_a_command_that_is_not_genuine_changes_nothing(quay, make, reason):
    before = quay.state()
    quay.remote.receive(make(quay))
    assert quay.state() == before
    assert reason in quay.results()[-1].text


@pytest.mark.parametrize(
    "meanwhile",
    [lambda quay: quay.run(5), lambda quay: quay.run(105), lambda quay: quay.crash(1, reboot=True).run(5)],
    ids=["at once", "after it expired", "after a reboot"],
)
def test_a_replayed_command_changes_nothing(quay, meanwhile):
    payload = quay.sign(MAINTENANCE)
    quay.remote.receive(payload)
    quay.send(commands.Maintenance(minutes=0))
    before = meanwhile(quay).state()
    quay.remote.receive(payload)
    assert quay.state() == before


def test_damaged_commands_change_nothing(quay):
    payload = quay.sign(commands.Restart())
    signed_from = payload.index(b'"command":"')
    before = quay.state()

    @settings(max_examples=200)
    @given(st.integers(signed_from, len(payload) - 1), st.integers(1, 255))
    def check(place, flipped_bits):
        damaged = bytearray(payload)
        damaged[place] ^= flipped_bits
        quay.remote.receive(bytes(damaged))
        assert not quay.remote.restart_requested

    check()
    assert quay.state() == before


def test_check_names_the_part_at_fault(quay):
    quay.millimetres = lambda _: 9999
    result = quay.run(90).send(commands.Check())
    assert not result.ok
    assert "fault echoes   Few echoes" in result.text


def test_the_journals_tail_is_sent(quay, tmp_path, monkeypatch):
    (tmp_path / "journalctl").write_text('#!/bin/sh\necho "$@"\n')
    (tmp_path / "journalctl").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert quay.send(commands.ReadJournal(lines=7)).text.startswith("--unit=marigraph-gauge --lines=7")


def test_a_staff_check_is_logged_without_changing_the_height(quay):
    read_at = datetime.fromtimestamp(EPOCH + 60, UTC)
    quay.send(commands.CheckStaff(staff=[commands.StaffReading(level=0.02, time=read_at)]))
    entry = quay.logged(HistoryEntry)[0]
    assert (entry.category, entry.happened) == ("staff_check", read_at)
    assert entry.details["difference"] == pytest.approx(-0.02, abs=0.001)
    assert load_config(quay.path).sensor_height == 5


@pytest.mark.parametrize(("allow_large_change", "height"), [(False, 5), (True, 5.3)])
def test_a_large_calibration_must_be_allowed(quay, allow_large_change, height):
    reading = commands.StaffReading(level=0.3, time=datetime.fromtimestamp(EPOCH + 60, UTC))
    result = quay.send(commands.Calibrate(staff=[reading], allow_large_change=allow_large_change))
    assert result.ok == allow_large_change
    assert load_config(quay.path).sensor_height == pytest.approx(height, abs=0.001)


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ({"station": "pier"}, "only on the gauge"),
        ({"remote.key_file": "/dev/null"}, "only on the gauge"),
        ({"mqtt.password_file": "gauge.key"}, "only on the gauge"),
        ({"sensor_height": 6}, "calibrate"),
        ({"mqtt.meterd": True}, "perhaps you meant metered"),
        ({"latitude": 100}, "latitude should be"),
        ({"mqtt": None}, "is a table"),
        ({"latitude.north": 1}, "not a table"),
    ],
)
def test_a_wrong_setting_changes_nothing(quay, values, reason):
    text = quay.path.read_text()
    assert reason in quay.send(commands.ChangeSettings(values=values)).text
    assert (quay.path.read_text(), quay.remote.restart_requested) == (text, False)


def test_the_datum_is_changed_without_a_restart(quay):
    assert not quay.send(commands.ChangeSettings(values={"datum": 'A "new"\ndatum'})).restarting
    assert load_config(quay.path).datum == 'A "new"\ndatum'


@pytest.fixture
def on_trial(quay):
    quay.original = load_config(quay.path)
    values = {"mqtt.url": "mqtt://127.0.0.1:10", "retention_days": 30, "camera.url": "http://127.0.0.1:9/a.jpg"}
    assert quay.send(commands.ChangeSettings(values=values)).restarting
    return quay


def test_a_setting_is_kept_once_a_command_arrives(on_trial):
    on_trial.crash().run(5).send(commands.Confirm())
    assert on_trial.crash().config.mqtt.url == "mqtt://127.0.0.1:10"


def test_a_setting_that_loses_the_link_undoes_itself(on_trial, mocker):
    mocker.patch.object(settings_trial, "SETTINGS_TRIAL_S", 0)
    assert on_trial.crash().trial.undo_if_overdue()
    assert on_trial.crash().config == on_trial.original
    assert on_trial.trial.take_undone_keys() == ["mqtt.url", "retention_days", "camera.url"]


def test_a_setting_that_stops_the_gauge_undoes_itself(on_trial):
    assert on_trial.crash().config != on_trial.original
    assert on_trial.crash().config == on_trial.original
