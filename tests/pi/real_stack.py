"""The gauge on an emulated Pi, with Debian's own kernel, systemd, udev and Python. Run it with `make test-pi`.

Each class is one story on one card, so its tests run in order. The file is not named test_*, because it is too slow
for `make test`. The cards are kept in MARIGRAPH_PI_CACHE; remove that folder to build them again.
"""

import os
import re
import shlex
import tempfile
import time
import zlib
from pathlib import Path

import pytest

from marigraph_core import __version__
from pi import card, usb_stick
from pi.machine import EmulatedPi
from pi.shore import STATION, Shore
from support import wait_for

pytestmark = pytest.mark.timeout(3600)

CACHE = Path(os.environ.get("MARIGRAPH_PI_CACHE", Path(tempfile.gettempdir(), "marigraph-pi")))
UNPACK = "tar --extract --file /dev/vdb --directory /tmp"
INIT_OPTIONS = f"--station {STATION} --latitude 44.15 --longitude 28.67 --sensor-height 5 --broker mqtts://10.0.2.100"
AS_THE_SERVICE = "setpriv --reuid marigraph-gauge --regid marigraph-gauge --init-groups"
PATIENCE_S = 1200
LEVEL_TOLERANCE_M = 0.01
MEMORY_GOAL_MB = 60
MEMORY_LIMIT_MB = 72  # The goal is missed here. This limit keeps the miss from growing.
GOOD_RECORDS = 6


@pytest.fixture(scope="module")
def images():
    CACHE.mkdir(mode=0o700, exist_ok=True)
    assert CACHE.stat().st_uid == os.getuid(), f"{CACHE} is another user's: set MARIGRAPH_PI_CACHE"
    folder = CACHE / f"{zlib.crc32(Path(card.__file__).read_bytes()):08x}"  # Another recipe gives another card.
    if not (folder / "blank.img").exists():
        folder.mkdir(exist_ok=True)
        card.build(folder)
    return folder


@pytest.fixture(scope="module")
def stick(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stick")
    usb_stick.add_bundle(folder / "good")
    usb_stick.add_bad_bundle(folder / "bad")
    return usb_stick.pack(folder)


@pytest.fixture(scope="class")
def shore(tmp_path_factory):
    with Shore(tmp_path_factory.mktemp("shore")) as running:
        yield running


def boot(images, base, stick, shore, name="card.qcow2"):
    """Return a Pi whose card is a copy of `base`."""
    base_format = "qcow2" if base.suffix == ".qcow2" else "raw"
    card.call("qemu-img", "create", "-f", "qcow2", "-b", base, "-F", base_format, shore.folder / name)
    return EmulatedPi(images, shore.folder / name, stick, shore.ports, shore.tls_port)


def configure(pi, shore):
    for name, text in shore.gauge_files().items():
        pi.run(f"printf %s {shlex.quote(text)} >/etc/marigraph/{name}")


def service(pi, name):
    return pi.run(f"systemctl show --value --property {name} marigraph-gauge")


def wait_for_right_levels(shore, version):
    """Wait for new records that the weather has corrected, and compare the host's copies with the true sea."""
    first = len(shore.live)

    def measured():
        new = shore.live[first:]
        return [record for record in new if None not in (record.get("level"), record.get("air_temperature"))]

    wait_for(lambda: len(measured()) >= 2 * GOOD_RECORDS, PATIENCE_S, "levels from the gauge")
    assert shore.status["version"] == version
    keys = [(record["run"], record["seq"]) for record in measured()[GOOD_RECORDS : 2 * GOOD_RECORDS]]

    def stored():
        records = shore.stored().set_index(["run", "seq"])
        return [records.loc[keys]] if set(keys) <= set(records.index) else None

    (records,) = wait_for(stored, 300, "the host to store them")
    errors = (records["level"] - records["true_level"]).abs()
    assert errors.max(skipna=False) < LEVEL_TOLERANCE_M, records
    print(f"The largest error of {len(errors)} levels is {1000 * errors.max():.1f} mm.")


def logged_keys(pi):
    query = "SELECT run, seq FROM records"
    command = f"{AS_THE_SERVICE} python3 -m sqlite3 /var/lib/marigraph-gauge/log.sqlite '{query}'"
    return {(int(run), int(seq)) for run, seq in re.findall(r"\((\d+), (\d+)\)", pi.run(command))}


def published_keys(shore):
    return {(record["run"], record["seq"]) for record in list(shore.live)}


class TestANewGauge:
    @pytest.fixture(scope="class")
    @classmethod
    def pi(cls, images, stick, shore):
        with boot(images, images / "blank.img", stick, shore) as running:
            yield running

    def test_the_installer_needs_no_network(self, pi):
        output = pi.run(f"{UNPACK} && /tmp/stick/good/systemd/install.sh {INIT_OPTIONS}")
        assert output.endswith("sudo reboot")

    def test_right_levels_reach_the_host_after_a_reboot(self, pi, shore):
        configure(pi, shore)
        pi.reboot()
        wait_for_right_levels(shore, __version__)

    def test_the_daemon_is_small(self, pi):
        status = pi.run(f"cat /proc/{service(pi, 'MainPID')}/status")
        peak_mb = int(re.search(r"VmHWM:\s+(\d+) kB", status)[1]) * 1024 / 1e6
        print(f"The daemon's peak resident memory is {peak_mb:.1f} MB.")
        assert peak_mb < MEMORY_LIMIT_MB
        if peak_mb >= MEMORY_GOAL_MB:
            pytest.xfail(f"{peak_mb:.1f} MB is over the goal of {MEMORY_GOAL_MB} MB")

    def test_the_service_may_edit_only_its_own_configuration(self, pi):
        inside = f"nsenter --target {service(pi, 'MainPID')} --mount {AS_THE_SERVICE}"
        assert pi.attempt(f"{inside} touch /etc/marigraph/gauge/probe")[0] == 0
        assert pi.attempt(f"{inside} touch /etc/marigraph/probe")[0] != 0

    def test_systemd_replaces_a_daemon_that_hangs(self, pi, shore):
        hung_run = shore.live[-1]["run"]
        pi.run(f"kill -STOP {service(pi, 'MainPID')}")
        wait_for(lambda: shore.live[-1]["run"] != hung_run, PATIENCE_S, "a new daemon")
        wait_for_right_levels(shore, __version__)

    def test_a_power_cut_loses_no_published_record(self, pi, shore):
        pi.cut_power()
        published = published_keys(shore)
        pi.power_on()
        pi.run("true")
        wait_for_right_levels(shore, __version__)
        assert published <= logged_keys(pi)

    def test_the_journal_outlasts_the_power_cut(self, pi):
        assert "Watchdog timeout" in pi.run("journalctl --boot -1 --unit marigraph-gauge")


class TestAGaugeOfTheFirstRelease:
    @pytest.fixture(scope="class")
    @classmethod
    def pi(cls, images, stick, shore, tmp_path_factory):
        installed = images / "first-release.qcow2"
        if not installed.exists():
            folder = tmp_path_factory.mktemp("first-release")
            usb_stick.add_first_release(folder / "source")
            with boot(images, images / "blank.img", usb_stick.pack(folder), shore, installed.name) as old:
                # That installer stops unless python3-lgpio is installed, as it is on Raspberry Pi OS.
                lgpio = r"\nPackage: python3-lgpio\nStatus: install ok installed\nVersion: 0\nArchitecture: all\n"
                old.run(f"printf '{lgpio}' >>/var/lib/dpkg/status")
                offline = "PIP_NO_INDEX=1 PIP_FIND_LINKS=/tmp/stick/source/wheels"
                old.run(f"{UNPACK} && {offline} /tmp/stick/source/systemd/install.sh {INIT_OPTIONS}")
                old.run("systemctl disable marigraph-gauge")
                old.shut_down()
            card.call("mv", shore.folder / installed.name, installed)
        with boot(images, installed, stick, shore) as running:
            yield running

    def test_it_sends_right_levels_to_a_new_host(self, pi, shore):
        configure(pi, shore)
        pi.run(f"{UNPACK} && systemctl enable --now marigraph-gauge")
        wait_for_right_levels(shore, "0.1.0")

    def test_an_upgrade_is_kept(self, pi, shore):
        started = time.monotonic()
        output = pi.run("/tmp/stick/good/systemd/install.sh")
        print(f"The upgrade took {time.monotonic() - started:.0f} s.")
        assert f"running Marigraph {__version__}" in output
        wait_for_right_levels(shore, __version__)

    def test_a_bad_upgrade_undoes_itself(self, pi, shore):
        good = pi.run("readlink /opt/marigraph/gauge")
        status, output = pi.attempt("/tmp/stick/bad/systemd/install.sh --trial-seconds 100")
        assert status == 1
        assert "measured no level" in output
        assert pi.run("readlink /opt/marigraph/gauge") == good
        wait_for_right_levels(shore, __version__)

    def test_a_bad_upgrade_undoes_itself_after_a_power_cut(self, pi, shore):
        good = pi.run("readlink /opt/marigraph/gauge")
        pi.run("systemd-run /tmp/stick/bad/systemd/install.sh --trial-seconds 100")
        pi.run("until systemctl is-active marigraph-trial@gauge | grep -q activating; do sleep 5; done")
        pi.cut_power()
        pi.power_on()
        assert pi.run("readlink /opt/marigraph/gauge") != good
        wait_for_right_levels(shore, __version__)
        assert pi.run("readlink /opt/marigraph/gauge") == good

    def test_rollback_brings_back_the_first_release(self, pi, shore):
        assert "0.1.0 is running again" in pi.run("marigraph-install rollback")
        wait_for_right_levels(shore, "0.1.0")

    def test_the_log_holds_the_records_of_every_version(self, pi, shore):
        published = published_keys(shore)
        assert published <= logged_keys(pi)
