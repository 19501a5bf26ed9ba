"""Switches a service between installed versions. install.sh calls this, with the system's own Python.

Each version is a virtual environment in /opt/marigraph, and a link names the one in use. An upgrade is on trial until
it has shown that it works. The trial is a systemd unit with a file as its marker, so neither a broken SSH connection
nor a power cut can leave an unproven version in place.
"""

import argparse
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import time
import tomllib
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path

ROOT = Path(os.environ.get("MARIGRAPH_ROOT", "/"))  # In tests, a folder stands for the root.
OPT = ROOT / "opt/marigraph"
ETC = ROOT / "etc/marigraph"
UNITS = ROOT / "etc/systemd/system"
REBOOT_MARKER = ROOT / "run/marigraph-reboot"

DEFAULT_TRIAL_S = 300
POLL_PERIOD_S = 2.0
PROVING_RECORDS = 12  # This is one minute of records.
HOST_PROVING_S = 60
STORE_NAME = "store.sqlite"

# Each version is asked in its own environment whether it can be imported, and accepts the configuration.
LOADERS = {
    "gauge": "import marigraph_gauge.daemon; from marigraph_gauge.config import load_config as load",
    "host": "from marigraph.service.settings import Settings; load = Settings.load",
}
CHECK_SCRIPT = """
import pathlib, sys
{loader}
try:
    load(pathlib.Path(sys.argv[1]))
except ValueError as error:
    sys.exit(str(error))
"""


class SwitchError(Exception):
    """Its text is one message for the user."""


@dataclass(frozen=True)
class Trial:
    """What a new version must show. It need not do better than the old one did, so a gauge may be offline."""

    fallback: str  # The folder name of the version to go back to.
    seconds: int
    needs_level: bool
    needs_broker: bool


class Service:
    """The gauge or the host, as it is installed on this machine."""

    def __init__(self, role: str) -> None:
        self.role = role
        self.unit = f"marigraph-{role}.service"
        self.trial_unit = f"marigraph-trial@{role}.service"
        self.config = ETC / f"{role}.toml"
        self.current = OPT / role
        self.previous = OPT / f"{role}.previous"
        self.trial_marker = OPT / f"{role}.trial"
        self.trial_failure = OPT / f"{role}.failure"

    def pending_trial(self) -> Trial | None:
        """Return the trial of an upgrade that is neither kept nor undone yet."""
        if not self.trial_marker.exists():
            return None
        return Trial(**json.loads(self.trial_marker.read_text()))

    def show(self, name: str) -> str:
        """Return one of systemd's properties of the service."""
        command = ["systemctl", "show", "--value", f"--property={name}", self.unit]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    def data_dir(self) -> Path:
        """Return the data folder, as the service itself sees it."""
        settings = tomllib.loads(self.config.read_text("utf-8-sig"))
        return Path("/etc/marigraph", settings.get("data_dir", f"/var/lib/marigraph-{self.role}"))

    def check_configuration(self, version: Path) -> None:
        """Raise SwitchError unless `version` accepts the configuration."""
        script = CHECK_SCRIPT.format(loader=LOADERS[self.role])
        command = [str(version / "bin/python"), "-I", "-c", script, str(self.config)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise SwitchError(f"Marigraph {_number(version)} cannot take over: {done.stderr.strip()}")

    def activate(self, version: Path) -> None:
        """Make `version` the one that starts next, with the unit that came with it."""
        _write(UNITS / self.unit, (version / self.unit).read_text())
        _link(self.current, version)
        _systemctl("daemon-reload")

    def remove_unused_versions(self) -> None:
        """Keep only the current version and the previous one."""
        used = {self.current.resolve(), self.previous.resolve()}
        for version in OPT.glob(f"{self.role}-??????"):
            if version.resolve() not in used:
                shutil.rmtree(version)
                if self.role == "host":
                    _store_copy(self, version).unlink(missing_ok=True)


def switch(service: Service, version: Path, trial_s: int) -> str:
    """Put a newly built version in use, and return what to tell the user.

    Raises:
        SwitchError: It did not start or failed its trial. The old version, if any, is then back.
    """
    is_upgrade = service.current.exists()
    if is_upgrade:
        _begin_trial(service, trial_s)
    service.activate(version)
    _systemctl("enable", "--quiet", service.unit, service.trial_unit)
    if service.role == "gauge" and REBOOT_MARKER.exists():
        return "Installed. The gauge starts at the next boot: sudo reboot"
    if is_upgrade:
        print(f"Marigraph {_number(version)} is on trial, for at most {trial_s} s after it starts.", file=sys.stderr)
        if not _try_systemctl("start", service.trial_unit):
            has_reason = service.trial_failure.exists()
            unfinished = f"The trial did not finish: see journalctl -u {service.trial_unit}"
            raise SwitchError(service.trial_failure.read_text() if has_reason else unfinished)
    elif not _try_systemctl("restart", service.unit):
        raise SwitchError(f"The {service.role} did not start: see journalctl -u {service.unit}")
    return f"The {service.role} is running Marigraph {_number(version)}. Its log: journalctl -u {service.unit} -f"


def run_trial(service: Service) -> str:
    """Start the version on trial, and keep it if it works. Return what to tell the user.

    Raises:
        SwitchError: It failed, and the old version is back.
    """
    trial = service.pending_trial()
    if trial is None:
        return "No version is on trial."
    number = _number(service.current)
    problem = _watch(service, trial)
    if problem is None:
        _link(service.previous, OPT / trial.fallback)
        service.trial_marker.unlink()
        service.remove_unused_versions()
        _sync()
        return f"Marigraph {number} has passed its trial."
    try:
        outcome = _go_back(service, OPT / trial.fallback)
    except SwitchError as error:
        outcome = str(error)
    message = f"Marigraph {number} {problem}: see journalctl -u {service.unit}. {outcome}"
    _write(service.trial_failure, message)
    raise SwitchError(message)


def roll_back(service: Service) -> str:
    """Go back to the version before the current one, and return what to tell the user.

    Raises:
        SwitchError: There is none, or it refuses the configuration, and nothing has changed; or it did not start.
    """
    trial = service.pending_trial()
    if trial is not None:
        _systemctl("stop", service.trial_unit)
        return _go_back(service, OPT / trial.fallback)
    if not service.previous.exists():
        raise SwitchError(
            f"This machine holds no earlier version of the {service.role}: install the one that you want."
        )
    return _go_back(service, service.previous.resolve())


def _begin_trial(service: Service, seconds: int) -> None:
    service.trial_failure.unlink(missing_ok=True)
    earlier = service.pending_trial()
    if earlier is not None:
        # The current version is unproven, so the fallback and the standard stay those of the earlier trial.
        _systemctl("stop", service.trial_unit)
        trial = Trial(earlier.fallback, seconds, earlier.needs_level, earlier.needs_broker)
    else:
        old = service.current.resolve()
        shutil.copy(UNITS / service.unit, old)  # Release 0.1.0 kept no copy of its unit.
        if service.role == "host":
            _copy_store(service, old)
        status = service.show("StatusText")
        trial = Trial(old.name, seconds, "no level" not in status, "broker connected" in status)
    _write(service.trial_marker, json.dumps(asdict(trial)))


def _watch(service: Service, trial: Trial) -> str | None:
    """Restart the service, and return what is wrong with it, or None once it has proved itself."""
    if not _try_systemctl("restart", service.unit):
        return "did not start"
    if trial.seconds == 0:
        return None
    started = time.monotonic()
    process = service.show("MainPID")
    while True:
        time.sleep(min(POLL_PERIOD_S, trial.seconds))
        elapsed_s = time.monotonic() - started
        if process == "0" or service.show("MainPID") != process:
            return "stopped soon after it started"
        if service.role == "gauge":
            shortfall = _shortfall(service.show("StatusText"), trial)
            if shortfall is None:
                return None
            if elapsed_s >= trial.seconds:
                return f"{shortfall} within {trial.seconds} s"
        elif elapsed_s >= min(HOST_PROVING_S, trial.seconds):
            return None


def _shortfall(status: str, trial: Trial) -> str | None:
    """Read a gauge's status line, such as "Logged 12 records; level 1.234 m; broker connected"."""
    logged = re.match(r"Logged (\d+) records", status)
    if logged is None or int(logged[1]) < PROVING_RECORDS:
        return "did not log a minute of records"
    if trial.needs_level and "no level" in status:
        return "measured no level"
    if trial.needs_broker and "broker connected" not in status:
        return "did not reach the broker"
    return None


def _go_back(service: Service, version: Path) -> str:
    service.check_configuration(version)
    _systemctl("stop", service.unit)
    note = _restore_store(service, version) if service.role == "host" else ""
    service.activate(version)
    service.trial_marker.unlink(missing_ok=True)
    if service.previous.resolve() == version.resolve():
        service.previous.unlink()
    _sync()
    has_started = _try_systemctl("start", service.unit)
    service.remove_unused_versions()
    if not has_started:
        raise SwitchError(f"Marigraph {_number(version)} is back, but did not start: see journalctl -u {service.unit}")
    return f"Marigraph {_number(version)} is running again.{note}"


def _store(service: Service) -> Path:
    return ROOT / service.data_dir().relative_to("/") / STORE_NAME


def _store_copy(service: Service, version: Path) -> Path:
    return _store(service).with_name(f"{STORE_NAME}.for-{version.name}")


def _copy_store(service: Service, version: Path) -> None:
    """Keep a copy for `version`, which cannot read the store once a later version has migrated it."""
    store = _store(service)
    if not store.exists():
        return
    if shutil.disk_usage(store).free < 2 * store.stat().st_size:
        raise SwitchError(f"An upgrade needs free disk of twice the size of {store}: free some.")
    copy = _store_copy(service, version)
    copy.unlink(missing_ok=True)
    copy.touch(mode=0o640, exist_ok=False)
    os.chown(copy, store.stat().st_uid, store.stat().st_gid, follow_symlinks=False)
    with closing(sqlite3.connect(store)) as source, closing(sqlite3.connect(copy)) as target:
        source.backup(target)


def _restore_store(service: Service, version: Path) -> str:
    """Put back the copy for `version` if the store has been migrated since. Return a note for the user."""
    store = _store(service)
    copy = _store_copy(service, version)
    if not copy.exists() or (store.exists() and _format_version(store) == _format_version(copy)):
        copy.unlink(missing_ok=True)
        return ""
    newer = store.with_name(f"{STORE_NAME}.newer-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}")
    for suffix in ("", "-wal", "-shm"):
        if Path(f"{store}{suffix}").exists():
            Path(f"{store}{suffix}").rename(f"{newer}{suffix}")
    copy.rename(store)
    return f" The store is as it was before the upgrade, and the gauges resend their records. The newer one is {newer}."


def _format_version(database: Path) -> int:
    with closing(sqlite3.connect(database)) as connection:
        return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _number(version: Path) -> str:
    """Return the release number of an installed version, such as "0.2.0"."""
    (metadata,) = version.glob("lib/*/site-packages/marigraph-*.dist-info")
    return metadata.stem.removeprefix("marigraph-")


def _write(path: Path, text: str) -> None:
    """Replace a file whole or not at all, even if the power fails."""
    scratch = path.with_name(f"{path.name}.new")
    scratch.write_text(text)
    _sync()
    scratch.replace(path)


def _link(link: Path, version: Path) -> None:
    scratch = link.with_name(f"{link.name}.new")
    scratch.unlink(missing_ok=True)
    scratch.symlink_to(version.name)
    scratch.replace(link)
    _sync()


def _sync() -> None:
    subprocess.run(["sync"], check=True)


def _try_systemctl(*arguments: str) -> bool:
    return subprocess.run(["systemctl", *arguments], stderr=subprocess.DEVNULL, check=False).returncode == 0


def _systemctl(*arguments: str) -> None:
    subprocess.run(["systemctl", *arguments], check=True)


def main() -> None:
    """Parse the command line, do the action, and print its outcome."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["check", "data-dir", "switch", "trial", "rollback"])
    parser.add_argument("role", choices=LOADERS)
    parser.add_argument("version", type=Path, nargs="?", help="the new environment, for check and switch")
    parser.add_argument("--trial-seconds", type=int, default=DEFAULT_TRIAL_S)
    options = parser.parse_args()
    service = Service(options.role)
    try:
        match options.action:
            case "check":
                service.check_configuration(options.version)
            case "data-dir":
                print(service.data_dir())
            case "switch":
                print(switch(service, options.version, options.trial_seconds), file=sys.stderr)
            case "trial":
                print(run_trial(service), file=sys.stderr)
            case "rollback":
                print(roll_back(service), file=sys.stderr)
    except SwitchError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
