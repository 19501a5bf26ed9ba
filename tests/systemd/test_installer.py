"""The real script, on a folder that stands for a Pi's card. Its PATH holds only file tools and stubs."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from marigraph_gauge.config import load_config
from support import BIN

INSTALLER = Path(__file__).parents[2] / "systemd/install.sh"
TOOLS = "cat chmod cp df dirname grep ln mkdir mktemp mv readlink rm sed tail touch tr"
STUBS = {
    "apt-get": "",
    "chown": "",
    "sync": "",
    "udevadm": "",
    "usermod": "",
    "useradd": 'touch "$MARIGRAPH_ROOT/passwd"',
    "getent": '[ "$1" = group ] || [ -e "$MARIGRAPH_ROOT/passwd" ]',
    "id": "echo ${USER_ID:-0}",
    "uname": "echo ${MACHINE:-aarch64}",
    "dpkg": "echo ${ARCHITECTURE:-arm64}",
    "dpkg-query": "echo ${PACKAGES:-not-installed}",
    "systemctl": '[ "$1" != "$SYSTEMCTL_FAILS" ]',
    "python3": f"""[ "$1" = -m ] || exit ${{OLD_PYTHON:-0}}
        for folder; do :; done
        mkdir "$folder/bin"
        echo '#!/bin/sh\necho pip "$@" >>"$CALLS"; exit ${{PIP_FAILS:-0}}' >"$folder/bin/pip"
        echo '#!/bin/sh\nexec {sys.executable} "$@"' >"$folder/bin/python"
        chmod +x "$folder"/bin/*
        ln -s {BIN}/marigraph-gauge "$folder/bin"
    """,
}
SITE = "--station", "quay", "--latitude", "44", "--longitude", "28", "--sensor-height", "5"
BROKER = "--broker", "mqtt://127.0.0.1"
CRONTAB = """\
*/2 * * * * /tmp/script/resetWD9.sh
50 11 * * * rm -f /tmp/script/resetWD9.sh
0 12 * * * /sbin/shutdown -r 1
#*/10 * * * * python /home/script/checkDeltaTAD.py
*/3 * * * * /home/script/initTAD.sh
10 */6 * * * hamachi login
"""


class Pi:
    def __init__(self, folder):
        self.root, self.tools, self.log = folder / "root", folder / "bin", folder / "calls"
        self.write("proc/device-tree/model", "Raspberry Pi 4 Model B Rev 1.4\0")
        self.write("boot/firmware/config.txt", "dtparam=audio=on\n[cm4]\notg_mode=1")
        self.write("boot/firmware/cmdline.txt", "console=serial0,115200 console=tty1 rootwait\n")
        (self.root / "run/systemd/system").mkdir(parents=True)
        self.tools.mkdir()
        for tool in TOOLS.split():
            (self.tools / tool).symlink_to(shutil.which(tool))
        for name, body in STUBS.items():
            (self.tools / name).write_text(f'#!/bin/sh\necho {name} "$@" >>"$CALLS"\n{body}\n')
            (self.tools / name).chmod(0o755)

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def read(self, name):
        return (self.root / name).read_text()

    def files(self):
        paths = [path for path in self.root.rglob("*") if "opt" not in path.relative_to(self.root).parts]
        return {path: path.read_bytes() for path in paths if path.is_file()}

    def reboot(self):
        (self.root / "run/marigraph-reboot").unlink()

    def install(self, *arguments, **environment):
        self.log.write_text("")
        environment |= {"PATH": self.tools, "MARIGRAPH_ROOT": self.root, "CALLS": self.log}
        result = subprocess.run([INSTALLER, *arguments], env=environment, input="", capture_output=True, text=True)
        self.calls, self.said = self.log.read_text(), result.stderr
        assert "not found" not in self.said
        return result.returncode


@pytest.fixture
def pi(tmp_path):
    return Pi(tmp_path)


@pytest.fixture
def installed(pi):
    assert pi.install(*SITE, *BROKER) == 0, pi.said
    return pi


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="shellcheck is not installed")
def test_shellcheck_finds_nothing():
    assert subprocess.run(["shellcheck", INSTALLER], capture_output=True, text=True).stdout == ""


def test_a_fresh_pi_gets_all_that_it_needs_and_is_asked_to_reboot(installed):
    pi = installed
    assert str(load_config(pi.root / "etc/marigraph/gauge.toml").sonar.port) == "/dev/marigraph-sonar"
    assert "marigraph-sonar" in pi.read("etc/udev/rules.d/70-marigraph.rules")
    assert pi.read("boot/firmware/cmdline.txt") == "console=tty1 rootwait\n"
    ours = pi.read("boot/firmware/config.txt").removeprefix("dtparam=audio=on\n[cm4]\notg_mode=1\n").splitlines()
    assert ours[1] == "[all]"
    assert {"enable_uart=1", "dtoverlay=disable-bt", "dtoverlay=w1-gpio"} <= set(ours)
    assert pi.read("boot/firmware/cmdline.txt.before-marigraph").startswith("console=serial0")
    program = pi.read("etc/systemd/system/marigraph-gauge.service").split("ExecStart=/")[1].split()[0]
    assert (pi.root / program).exists()
    for call in (
        "useradd --system",
        "--groups dialout marigraph-gauge",
        "python3-lgpio",
        "enable --quiet marigraph-gauge",
    ):
        assert call in pi.calls
    assert "sudo reboot" in pi.said


def test_running_again_upgrades_and_changes_nothing_else(installed):
    pi = installed
    pi.reboot()
    pi.write("var/lib/marigraph-gauge/log", "a year of records")
    before, versions = pi.files(), set()
    for _ in range(3):
        assert pi.install(PACKAGES="installed") == 0
        versions.add((pi.root / "opt/marigraph/gauge").readlink())
    assert (pi.files(), len(versions)) == (before, 3)
    assert len(list(pi.root.glob("opt/marigraph/gauge-*"))) == 2
    assert "systemctl restart marigraph-gauge" in pi.calls
    assert "useradd" not in pi.calls
    assert "apt-get" not in pi.calls


@pytest.mark.parametrize("failure", [{"PIP_FAILS": "1"}, {"SYSTEMCTL_FAILS": "restart"}, {}], ids=str)
def test_an_upgrade_that_fails_leaves_the_old_version(installed, failure):
    pi = installed
    pi.reboot()
    if not failure:
        pi.write("etc/marigraph/gauge.toml", "colour = 1\n" + pi.read("etc/marigraph/gauge.toml"))
    old = (pi.root / "opt/marigraph/gauge").resolve()
    assert pi.install(**failure) == 1
    assert (pi.root / "opt/marigraph/gauge").resolve() == old
    assert list(pi.root.glob("opt/marigraph/gauge-*")) == [old]


@pytest.mark.parametrize(
    ("role", "machine", "cure"),
    [
        ("gauge", {"MACHINE": "armv6l"}, "Zero 2"),
        ("gauge", {"OLD_PYTHON": "1"}, "Bookworm"),
        ("gauge", {"USER_ID": "1000"}, "sudo"),
        ("host", {"ARCHITECTURE": "armhf"}, "64-bit"),
    ],
)
def test_what_cannot_be_served_is_refused_before_any_change(pi, role, machine, cure):
    before = set(pi.root.rglob("*"))
    assert pi.install(role, **machine) == 1
    assert cure in pi.said
    assert set(pi.root.rglob("*")) == before
    assert {call.split()[0] for call in pi.calls.splitlines()} <= {"id", "uname", "dpkg", "python3"}


def test_a_32_bit_system_uses_its_own_numpy_and_a_pi_5_its_own_overlay(pi):
    pi.write("proc/device-tree/model", "Raspberry Pi 5 Model B Rev 1.0\0")
    assert pi.install(*SITE, *BROKER, ARCHITECTURE="armhf") == 0
    assert "python3-numpy" in pi.calls
    assert "venv --system-site-packages" in pi.calls
    assert "dtoverlay=uart0-pi5" in pi.read("boot/firmware/config.txt")


def test_an_idsl_is_stopped_only_once_the_gauge_can_run_and_can_be_given_back(pi):
    crontab = "var/spool/cron/crontabs/root"
    pi.write(crontab, CRONTAB)
    pi.write("config.txt", "IDdevice = IDSL-99\nposition = 44 / 28\nsensorAddFac = 4.8\nSerial = /dev/ttyAMA0\n")
    assert (pi.install(), "--idsl" in pi.said) == (1, True)
    assert (pi.install("--idsl", pi.root / "config.txt"), "mqtt.url is missing" in pi.said) == (1, True)
    assert pi.read(crontab) == CRONTAB

    pi.write("etc/marigraph/gauge.toml", pi.read("etc/marigraph/gauge.toml").replace('# url = "mqtts', 'url = "mqtts'))
    assert pi.install() == 0
    running = [line.split()[-1] for line in pi.read(crontab).splitlines() if not line.startswith("#")]
    assert running == ["/tmp/script/resetWD9.sh", "login"]
    assert "w1-gpio" not in pi.read("boot/firmware/config.txt")
    assert "restart" not in pi.calls  # the old firmware holds the port until the reboot

    assert pi.install("restore-idsl") == 0
    assert pi.read(crontab) == CRONTAB
    assert "disable --now marigraph-gauge" in pi.calls


def test_a_host_is_started_with_a_configuration_that_it_accepts(pi):
    assert pi.install("host") == 0, pi.said
    assert "[host]" in pi.calls
    assert "systemctl restart marigraph-host" in pi.calls
    assert "console=serial0" in pi.read("boot/firmware/cmdline.txt")
