"""Trials and rollbacks on a stand-in card, whose systemd reports what each test chooses."""

import sqlite3
from contextlib import closing

import pytest

from marigraph_gauge.control.reports import status_line
from quay import EPOCH, Quay

TRIAL = ("--trial-seconds", "1")
STORE = "var/lib/marigraph/store.sqlite"
UNIT = "etc/systemd/system/marigraph-gauge.service"


def installed_versions(pi):
    return len(list(pi.root.glob("opt/marigraph/gauge-*")))


def test_an_upgrade_changes_only_the_version(running):
    running.write("var/lib/marigraph-gauge/log", "a year of records")
    before = running.files()
    assert running.install(*TRIAL, VERSION="2.0", PACKAGES="installed") == 0
    assert running.version() == "2.0"
    assert running.files() == before
    assert "apt-get" not in running.calls


def test_only_two_versions_are_kept(running):
    for version in ("2.0", "3.0"):
        assert running.install("--trial-seconds", "0", VERSION=version) == 0
    assert installed_versions(running) == 2


@pytest.mark.parametrize(
    ("failure", "words"),
    [
        ({"UNPACKING_FAILS": "1"}, ""),
        ({"BEHAVIOUR": "broken"}, "did not start"),
        ({"BEHAVIOUR": "crashes"}, "stopped soon"),
        ({"STATUS": "Logged 0 records; level 1.234 m; broker connected"}, "did not log"),
        ({"STATUS": "Logged 60 records; no level; broker connected"}, "measured no level"),
        ({"STATUS": "Logged 60 records; level 1.234 m; broker not connected"}, "did not reach the broker"),
    ],
)
def test_an_upgrade_that_fails_leaves_the_old_version(running, failure, words):
    assert running.install(*TRIAL, VERSION="2.0", **failure) == 1
    assert words in running.message
    assert (running.version(), installed_versions(running)) == ("1.0", 1)


def test_an_upgrade_that_refuses_the_configuration_never_stops_the_gauge(running):
    running.write("etc/marigraph/gauge.toml", "colour = 1\n" + running.read("etc/marigraph/gauge.toml"))
    assert running.install(VERSION="2.0") == 1
    assert "colour" in running.message
    assert "marigraph-gauge.service" not in running.calls


def test_an_upgrade_need_not_do_better_than_the_old_version(running):
    status = "Logged 60 records; no level; broker not connected"
    running.write("opt/marigraph/gauge/status", status)
    assert running.install(*TRIAL, VERSION="2.0", STATUS=status) == 0


def test_an_upgrade_is_kept_if_the_harbour_has_just_dried(running, tmp_path):
    quay = Quay(tmp_path, top="bed_level = -0.1")
    quay.sea = lambda time: max((EPOCH - time) / 3000, -0.1)
    latest = quay.start().run(400).levels[-1]
    assert latest.level is None
    assert running.install(*TRIAL, VERSION="2.0", STATUS=status_line(60, latest, connected=True)) == 0


def test_a_trial_that_was_cut_short_is_finished_at_the_next_boot(running):
    running.install(*TRIAL, VERSION="2.0", BEHAVIOUR="broken", POWER_FAILS="1")
    assert running.version() == "2.0"
    running.reboot()
    assert running.version() == "1.0"


def test_an_unproven_version_is_never_the_fallback(running):
    running.install(*TRIAL, VERSION="2.0", BEHAVIOUR="broken", POWER_FAILS="1")
    running.install(*TRIAL, VERSION="3.0", BEHAVIOUR="broken")
    assert running.version() == "1.0"


@pytest.fixture
def upgraded(running):
    running.write(UNIT, "the old unit")
    assert running.install("--trial-seconds", "0", VERSION="2.0") == 0
    return running


def test_rollback_brings_back_the_old_version_with_its_unit(upgraded):
    assert upgraded.run(upgraded.root / "opt/marigraph/installer/install.sh", "rollback") == 0
    assert (upgraded.version(), upgraded.read(UNIT)) == ("1.0", "the old unit")


def test_rollback_is_refused_if_the_old_version_would_not_start(upgraded):
    upgraded.write("etc/marigraph/gauge.toml", "colour = 1\n" + upgraded.read("etc/marigraph/gauge.toml"))
    assert upgraded.install("rollback") == 1
    assert "colour" in upgraded.message
    assert (upgraded.version(), "stop" in upgraded.calls) == ("2.0", False)


def test_rollback_needs_an_earlier_version(running):
    assert running.install("rollback") == 1
    assert "earlier" in running.message


def change_store(path, script):
    with closing(sqlite3.connect(path)) as store:
        store.executescript(script)


def stored_levels(path):
    with closing(sqlite3.connect(path)) as store:
        return [level for (level,) in store.execute("SELECT * FROM levels")]


@pytest.fixture
def upgraded_host(pi):
    assert pi.install("host") == 0
    change_store(pi.root / STORE, "PRAGMA journal_mode = WAL; PRAGMA user_version = 1; CREATE TABLE levels AS SELECT 1")
    assert pi.install("host", *TRIAL, VERSION="2.0") == 0
    change_store(pi.root / STORE, "INSERT INTO levels VALUES (2)")
    return pi


def test_a_hosts_rollback_keeps_a_store_that_the_old_version_can_read(upgraded_host):
    assert upgraded_host.install("rollback", "host") == 0
    assert stored_levels(upgraded_host.root / STORE) == [1, 2]


def test_a_hosts_rollback_sets_a_migrated_store_aside(upgraded_host):
    change_store(upgraded_host.root / STORE, "PRAGMA user_version = 2")
    assert upgraded_host.install("rollback", "host") == 0
    assert stored_levels(upgraded_host.root / STORE) == [1]
    assert stored_levels(next(upgraded_host.root.glob(f"{STORE}.newer-*Z"))) == [1, 2]
