"""The rules, run by the real udev on a made-up /sys, in a namespace that hides this machine's devices and rules.

pytest benchmarks/udev_rules.py. It is apart from the tests because many containers may not make a mount namespace.
"""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

RULES = Path(__file__).parents[1] / "systemd/70-marigraph.rules"
ALONE = ["unshare", "--map-root-user", "--mount", "--net", "sh", "-ec"]
SCRIPT = """
    for folder in /etc/udev /run /dev; do mount -t tmpfs none $folder; done
    mount --bind "$1" /sys
    mkdir /etc/udev/rules.d
    cp "$2" /etc/udev/rules.d
    SYSTEMD_DEVICE_VERIFY_SYSFS=0 udevadm test --action="$3" "/sys/devices/$4"
"""


@pytest.fixture(scope="module", autouse=True)
def _needs_udev():
    if not shutil.which("udevadm"):
        pytest.skip("udev is not installed")
    if subprocess.run([*ALONE, "mount -t tmpfs none /run"], capture_output=True).returncode:
        pytest.skip("this user may not make a mount namespace")


def device(root, path, subsystem, uevent="", **attributes):
    (folder := root / "devices" / path).mkdir(parents=True)
    (folder / "subsystem").symlink_to(f"/sys/class/{subsystem}")
    for name, text in (attributes | {"uevent": uevent}).items():
        (folder / name).write_text(f"{text}\n")


@pytest.mark.parametrize(
    ("port", "usb", "action", "name"),
    [
        ("ttyAMA0", None, "add", "sonar"),
        ("ttyAMA0", None, "change", "sonar"),  # as the installer triggers it
        ("ttyAMA10", None, "add", None),  # a Pi 5's debug connector
        ("ttyUSB1", "10c4:ea60", "add", "weather"),
        ("ttyUSB0", "10c4:ea61", "change", "weather"),
        ("ttyUSB0", "0403:6001", "add", None),  # an FTDI adapter
        ("ttyUSB2", "12d1:1506", "add", None),  # a modem, which ModemManager must still get
    ],
)
def test_udev_names_our_ports_and_no_others(tmp_path, port, usb, action, name):
    parent = "platform/uart"
    if usb:
        vendor, product = usb.split(":")
        device(tmp_path, "usb1", "usb", "DEVTYPE=usb_device", idVendor="10c4", idProduct="0002")  # one id is no match
        device(tmp_path, "usb1/1-1", "usb", "DEVTYPE=usb_device", idVendor=vendor, idProduct=product)
        device(tmp_path, "usb1/1-1/1-1:1.0", "usb", "DEVTYPE=usb_interface")
        device(tmp_path, parent := f"usb1/1-1/1-1:1.0/{port}", "usb-serial")
    device(tmp_path, path := f"{parent}/tty/{port}", "tty", f"MAJOR={188 if usb else 204}\nMINOR=0\nDEVNAME={port}")
    done = subprocess.run([*ALONE, SCRIPT, "-", tmp_path, RULES, action, path], capture_output=True, text=True)
    said = done.stdout + done.stderr
    assert f"DEVNAME=/dev/{port}" in said and RULES.name in said, said
    assert set(re.findall(r"DEVLINKS=.*/dev/marigraph-(\w+)", said)) == {name} - {None}
    assert ("ID_MM_DEVICE_IGNORE=1" in said) == bool(name)
    assert not re.search(rf"{RULES.name}:\d+.*(invalid|ignoring|unknown)", said, re.I)
