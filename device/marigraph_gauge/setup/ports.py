"""What else on this machine uses a serial port. Such programs take no lock, so they silently steal bytes."""

import os
import re
from contextlib import suppress
from pathlib import Path

CONSOLE_CURE = "in sudo raspi-config, Interface Options, Serial Port, turn the login shell off, then reboot"


def find_conflict(port: Path, proc: Path = Path("/proc")) -> str | None:
    """Return what is wrong with using `port`, and the cure. `proc` is where the kernel lists its processes."""
    device = Path(os.path.realpath(port))
    if device.name == "ttyAMA10":
        return f'{port} is the debug connector of a Pi 5: the header is "/dev/ttyAMA0", with dtoverlay=uart0-pi5.'
    programs = _programs_holding(device, proc)
    consoles = []
    with suppress(OSError):
        consoles = re.findall(r"\bconsole=(\w+)", (proc / "cmdline").read_text())
    if {device.name, port.name} & set(consoles) or any("getty" in name or name == "login" for name in programs):
        return f"A login console is on {port}: {CONSOLE_CURE}."
    for name, process in programs.items():
        return f"{name} (process {process}) is reading {port}: stop it, and keep it from starting at boot."
    return None


def _programs_holding(device: Path, proc: Path) -> dict[str, str]:
    programs = {}
    for process in proc.glob("[0-9]*"):
        with suppress(OSError):  # The process has ended, or is another user's.
            files = {Path(os.path.realpath(handle)) for handle in (process / "fd").iterdir()}
            is_simulator = any(file.name == "ptmx" for file in files)
            if device in files and not is_simulator and process.name != str(os.getpid()):
                programs[(process / "comm").read_text().strip()] = process.name
    return programs
