"""The installer on a stand-in card. `make test-pi` runs it on a real system."""

import re
import shutil
import subprocess
import sys

import pytest

from installer_support import SITE, SYSTEMD
from marigraph_gauge.config import load_config

CRONTAB_PATH = "var/spool/cron/crontabs/root"
CRONTAB = """\
*/2 * * * * /tmp/script/resetWD9.sh
50 11 * * * rm -f /tmp/script/resetWD9.sh
0 12 * * * /sbin/shutdown -r 1
#*/10 * * * * python /home/script/checkDeltaTAD.py
*/3 * * * * /home/script/initTAD.sh
10 */6 * * * hamachi login
"""


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="shellcheck is not installed")
def test_shellcheck_finds_nothing():
    assert subprocess.run(["shellcheck", SYSTEMD / "install.sh"], capture_output=True, text=True).stdout == ""


def test_the_sonar_gets_the_port_that_udev_names(first_install):
    assert str(load_config(first_install.root / "etc/marigraph/gauge.toml").sonar.port) == "/dev/marigraph-sonar"


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("etc/udev/rules.d/70-marigraph.rules", "marigraph-sonar"),
        ("boot/firmware/config.txt", "otg_mode=1\n# Marigraph begins; its installer rewrites these lines\n[all]\n"),
        ("boot/firmware/config.txt", "\nenable_uart=1\n"),
        ("boot/firmware/config.txt", "\ndtoverlay=disable-bt\n"),
        ("boot/firmware/config.txt", "\ndtoverlay=w1-gpio\n"),
        ("boot/firmware/cmdline.txt.before-marigraph", "console=serial0"),
        ("etc/systemd/journald.conf.d/marigraph.conf", "\nStorage=persistent\n"),
        ("etc/marigraph/gauge/gauge.toml", 'station = "quay"'),
    ],
)
def test_a_fresh_pi_is_set_up(first_install, path, text):
    assert text in first_install.read(path)


def test_the_serial_console_is_turned_off(first_install):
    assert first_install.read("boot/firmware/cmdline.txt") == "console=tty1 rootwait\n"


@pytest.mark.parametrize(
    "call", ["useradd --system", "--groups dialout marigraph-gauge", "python3-lgpio", "enable --quiet marigraph-gauge"]
)
def test_a_first_installation_calls(first_install, call):
    assert call in first_install.calls


def test_the_units_program_exists(first_install):
    program = first_install.read("etc/systemd/system/marigraph-gauge.service").split("ExecStart=/")[1].split()[0]
    assert (first_install.root / program).exists()


def test_a_fresh_pi_is_asked_to_reboot(first_install):
    assert "sudo reboot" in first_install.message


def test_plain_debian_is_served_without_lgpio_or_a_network(pi):
    assert pi.install(*SITE, APT_FAILS="100") == 0
    assert "python3-lgpio could not be installed" in pi.message


def test_from_the_source_the_wheels_are_fetched_first(pi):
    shutil.copytree(SYSTEMD, pi.folder / "source/systemd")
    (pi.folder / "source/pyproject.toml").touch()
    assert pi.run(pi.folder / "source/systemd/install.sh", *SITE) == 0
    assert "--role gauge --architecture arm64 --python 3.13" in pi.calls
    assert not list(pi.root.glob("opt/marigraph/*.download"))


@pytest.mark.parametrize(
    ("role", "machine", "cure"),
    [
        ("gauge", {"MACHINE": "armv6l"}, "Zero 2"),
        ("gauge", {"OLD_PYTHON": "1"}, "Bookworm"),
        ("gauge", {"USER_ID": "1000"}, "sudo"),
        ("gauge", {"ARCHITECTURE": "amd64"}, "--role gauge --architecture amd64 --python 3.13"),
        ("host", {"ARCHITECTURE": "armhf"}, "64-bit"),
    ],
)
def test_what_cannot_be_served_is_refused_before_any_change(pi, role, machine, cure):
    before = set(pi.root.rglob("*"))
    assert pi.install(role, **machine) == 1
    assert cure in pi.message
    assert set(pi.root.rglob("*")) == before
    assert {call.split()[0] for call in pi.calls.splitlines()} <= {"id", "uname", "dpkg", "python3"}


def test_a_damaged_bundle_is_refused(pi):
    (pi.folder / "wheels/marigraph-1.whl").write_text("whe")
    assert pi.install(*SITE) == 1
    assert "damaged" in pi.message


def test_a_32_bit_system_gets_debians_numpy(running):
    running.install("--trial-seconds", "0", ARCHITECTURE="armhf")
    assert "python3-numpy" in running.calls


def test_a_pi_5_gets_its_own_overlay(running):
    running.write("proc/device-tree/model", "Raspberry Pi 5 Model B Rev 1.0\0")
    running.install()
    assert "dtoverlay=uart0-pi5" in running.read("boot/firmware/config.txt")


@pytest.fixture
def idsl(pi):
    pi.write(CRONTAB_PATH, CRONTAB)
    pi.write("config.txt", "IDdevice = IDSL-99\nposition = 44 / 28\nsensorAddFac = 4.8\nSerial = /dev/ttyAMA0\n")
    return pi


@pytest.fixture
def converted_idsl(idsl):
    assert idsl.install("--idsl", idsl.root / "config.txt", "--broker", "mqtt://127.0.0.1") == 0, idsl.message
    return idsl


def test_an_idsl_needs_its_configuration(idsl):
    assert idsl.install() == 1
    assert "--idsl" in idsl.message


def test_an_idsls_firmware_stays_until_the_gauge_can_run(idsl):
    assert idsl.install("--idsl", idsl.root / "config.txt") == 1
    assert "mqtt.url is missing" in idsl.message
    assert idsl.read(CRONTAB_PATH) == CRONTAB


def test_an_idsl_keeps_only_the_jobs_that_are_not_its_firmware(converted_idsl):
    jobs = [line for line in converted_idsl.read(CRONTAB_PATH).splitlines() if not line.startswith("#")]
    assert [job.split()[-1] for job in jobs] == ["/tmp/script/resetWD9.sh", "login"]
    assert "restart marigraph" not in converted_idsl.calls  # The old firmware holds the port until the reboot.


def test_an_idsls_watchdog_pin_is_not_given_to_one_wire(converted_idsl):
    assert "w1-gpio" not in converted_idsl.read("boot/firmware/config.txt")


def test_an_idsl_can_be_given_back(converted_idsl):
    assert converted_idsl.install("restore-idsl") == 0
    assert converted_idsl.read(CRONTAB_PATH) == CRONTAB
    assert "disable --now marigraph-gauge" in converted_idsl.calls


def test_a_host_is_started_without_changing_the_boot_files(pi):
    assert pi.install("host") == 0, pi.message
    assert "systemctl restart marigraph-host" in pi.calls
    assert "console=serial0" in pi.read("boot/firmware/cmdline.txt")


def test_the_service_may_write_a_data_folder_elsewhere(pi):
    assert pi.install(*SITE, "--data-dir", "/mnt/usb disk/log") == 0, pi.message
    assert 'ReadWritePaths="-/mnt/usb disk/log"' in pi.read(
        "etc/systemd/system/marigraph-gauge.service.d/data-dir.conf"
    )
    assert f"chown marigraph-gauge:marigraph-gauge {pi.root}/mnt/usb disk/log" in pi.calls


def test_a_data_folder_with_other_files_is_not_handed_to_the_service(pi):
    pi.write("srv/photos/quay.jpg", "")
    assert pi.install(*SITE, "--data-dir", "/srv") == 0, pi.message
    assert f"{pi.root}/srv" not in pi.calls


def test_a_disk_that_has_no_owners_does_not_stop_the_installer(pi):
    (pi.folder / "bin/chown").write_text('#!/bin/sh\ncase "$*" in */mnt/*) exit 1 ;; esac\n')
    assert pi.install(*SITE, "--data-dir", "/mnt/usb/log") == 0, pi.message


def test_a_data_folders_name_cannot_add_to_the_services_settings(pi):
    assert pi.install(*SITE, "--data-dir", '/mnt/a" "/etc') == 1
    assert "set another data_dir" in pi.message


def test_the_service_finds_the_bytecode_that_the_installer_saves(first_install):
    [module] = re.findall(r"python -OO -m (\S+)", first_install.calls)
    assert subprocess.run([sys.executable, "-m", module]).returncode == 0
    assert "PYTHONOPTIMIZE=2 PYTHONPYCACHEPREFIX=" in first_install.read("etc/systemd/system/marigraph-gauge.service")
