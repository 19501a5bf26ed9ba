import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support import BIN

SYSTEMD = Path(__file__).parents[2] / "systemd"
UNITS = ["marigraph-gauge.service", "marigraph-host.service"]
needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")


def analyze(*arguments):
    return subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True)


@needs_systemd
@pytest.mark.parametrize("unit", UNITS)
def test_a_unit_is_valid_with_a_low_exposure(tmp_path, unit):
    (tmp_path / unit).write_text(re.sub(r"/opt/marigraph/\w+/bin", str(BIN), (SYSTEMD / unit).read_text()))
    verified = analyze("verify", tmp_path / unit)
    assert (verified.returncode, unit in verified.stderr) == (0, False), verified.stderr
    report = analyze("security", "--offline=true", tmp_path / unit).stdout
    assert float(re.search(r"Overall exposure level.*: ([\d.]+)", report)[1]) <= 2.5


def calls_in(names):
    calls = set()
    for name in names:
        if name.startswith("@"):
            calls |= calls_in(re.findall(r"(?m)^ +([@\w-]+)$", analyze("syscall-filter", name).stdout))
        else:
            calls.add(name)
    return calls


@needs_systemd
@pytest.mark.parametrize("unit", UNITS)
def test_a_service_may_ask_whether_the_clock_is_set_but_not_set_it(unit):
    text, allowed = (SYSTEMD / unit).read_text(), set()
    for deny, names in re.findall(r"(?m)^SystemCallFilter=(~?)(.*)", text):
        allowed = allowed - calls_in(names.split()) if deny else allowed | calls_in(names.split())
    assert {"adjtimex", "clock_adjtime", "clock_adjtime64", "flock", "ioctl", "fdatasync"} <= allowed
    assert not {"settimeofday", "clock_settime"} & allowed
    assert not re.search(r"(?m)^(ProtectClock|ProcSubset)=", text)
    assert "\nCapabilityBoundingSet=\n" in text


def test_the_hardware_watchdog_is_asked_for_no_more_than_a_pi_can_count():
    (seconds,) = re.findall(r"(?m)^\w+WatchdogSec=(.*)", "".join(path.read_text() for path in SYSTEMD.glob("*.conf")))
    assert 0 < int(seconds) < 15


def test_the_host_can_be_reloaded():
    assert "\nExecReload=/bin/kill -HUP $MAINPID\n" in (SYSTEMD / "marigraph-host.service").read_text()
