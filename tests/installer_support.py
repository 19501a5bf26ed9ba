"""A folder that stands for a Pi's card, on which the real installer runs. Its PATH holds only file tools and stubs."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

from support import BIN

SYSTEMD = Path(__file__).parents[1] / "systemd"
TOOLS = "cat chmod cp df dirname grep ln mkdir mktemp mv readlink rm sed sha256sum tail touch tr"
SITE = "--station quay --latitude 44 --longitude 28 --sensor-height 5 --broker mqtt://127.0.0.1".split()
WORKING = "Logged 12 records; level 1.234 m; broker connected"

# The status of the running version is what the test gave when that version was installed.
SYSTEMCTL = f"""
    opt=$MARIGRAPH_ROOT/opt/marigraph
    for unit; do :; done
    role=gauge
    case $unit in *host*) role=host ;; esac
    case "$*" in
        "start marigraph-trial@"*)
            [ -z "$POWER_FAILS" ] && exec {sys.executable} "$opt/installer/versions.py" trial $role ;;
        "restart marigraph-"*) [ ! -e "$opt/$role/broken" ] ;;
        *MainPID*) if [ -e "$opt/$role/crashes" ]; then echo $$; else echo 100; fi ;;
        *StatusText*) cat "$opt/$role/status" ;;
    esac
"""
# An environment is a few links to the one that runs the tests. `BEHAVIOUR` names a file that SYSTEMCTL looks for.
PYTHON = f"""
    case "$*" in
        *"version_info <"*) exit ${{OLD_PYTHON:-0}} ;;
        *"version_info["*) echo 3.13 && exit ;;
        "-m venv"*) ;;
        *) exec {sys.executable} "$@" ;;
    esac
    for folder; do :; done
    mkdir -p "$folder/bin" "$folder/lib/python3.13/site-packages/marigraph-${{VERSION:-1.0}}.dist-info"
    echo "${{STATUS-{WORKING}}}" >"$folder/status"
    touch "$folder/${{BEHAVIOUR:-works}}"
    cp "$MARIGRAPH_ROOT/../environment-python" "$folder/bin/python"
    ln -s {BIN}/marigraph-gauge "$folder/bin"
"""
ENVIRONMENT_PYTHON = f"""#!/bin/sh
    echo python "$@" >>"$CALLS"
    case "$*" in
        "-m installer"*) exit ${{UNPACKING_FAILS:-0}} ;;
        "-m compileall"*) ;;
        *bundle.py*) cp -r "$MARIGRAPH_ROOT/../wheels" "$4" ;;
        -I*) shift && exec {sys.executable} "$@" ;;
    esac
"""
STUBS = {
    "apt-get": "exit ${APT_FAILS:-0}",
    "chown": "",
    "journalctl": "",
    "sync": "",
    "udevadm": "",
    "usermod": "",
    "useradd": 'touch "$MARIGRAPH_ROOT/passwd"',
    "getent": '[ "$1" = group ] || [ -e "$MARIGRAPH_ROOT/passwd" ]',
    "id": "echo ${USER_ID:-0}",
    "uname": "echo ${MACHINE:-aarch64}",
    "dpkg": "echo ${ARCHITECTURE:-arm64}",
    "dpkg-query": "echo ${PACKAGES:-not-installed}",
    "systemctl": SYSTEMCTL,
    "python3": PYTHON,
}


class FakePi:
    """`calls` holds the commands of the last run of the installer, and `message` what it told the user."""

    def __init__(self, folder):
        self.folder = folder  # This is also a bundle, with `systemd` and `wheels`.
        self.root = folder / "root"
        self.calls = self.message = ""
        self.write("proc/device-tree/model", "Raspberry Pi 4 Model B Rev 1.4\0")
        self.write("boot/firmware/config.txt", "dtparam=audio=on\n[cm4]\notg_mode=1")
        self.write("boot/firmware/cmdline.txt", "console=serial0,115200 console=tty1 rootwait\n")
        (self.root / "run/systemd/system").mkdir(parents=True)
        self._make_tools()
        self._make_bundle()

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def read(self, name):
        return (self.root / name).read_text()

    def files(self):
        """Return the contents of all files but the installed versions."""
        paths = [path for path in self.root.rglob("*") if "opt" not in path.relative_to(self.root).parts]
        return {path: path.read_bytes() for path in paths if path.is_file()}

    def version(self, role="gauge"):
        return next(self.root.glob(f"opt/marigraph/{role}/lib/*/*/*.dist-info")).stem.removeprefix("marigraph-")

    def reboot(self):
        """Empty /run, and run any trial that is pending, as systemd would."""
        (self.root / "run/marigraph-reboot").unlink(missing_ok=True)
        if (self.root / "opt/marigraph/gauge.trial").exists():
            self.run(self.folder / "bin/systemctl", "start", "marigraph-trial@gauge.service")

    def install(self, *arguments, **environment):
        return self.run(self.folder / "systemd/install.sh", *arguments, **environment)

    def run(self, *command, **environment):
        """Return the command's status."""
        log = self.folder / "calls"
        log.write_text("")
        environment |= {"PATH": self.folder / "bin", "MARIGRAPH_ROOT": self.root, "CALLS": log}
        environment["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")
        done = subprocess.run(command, env=environment, input="", capture_output=True, text=True)
        self.calls = log.read_text()
        self.message = done.stderr
        assert "not found" not in self.message
        assert "Traceback" not in self.message
        return done.returncode

    def _make_tools(self):
        (self.folder / "bin").mkdir()
        for tool in TOOLS.split():
            (self.folder / "bin" / tool).symlink_to(shutil.which(tool))
        scripts = {f"bin/{name}": f'#!/bin/sh\necho {name} "$@" >>"$CALLS"\n{body}\n' for name, body in STUBS.items()}
        for name, text in (scripts | {"environment-python": ENVIRONMENT_PYTHON}).items():
            (self.folder / name).write_text(text)
            (self.folder / name).chmod(0o755)

    def _make_bundle(self):
        shutil.copytree(SYSTEMD, self.folder / "systemd")
        (self.folder / "wheels").mkdir()
        checksums = ""
        for wheel in ("installer-1.whl", "marigraph-1.whl"):
            (self.folder / "wheels" / wheel).write_text("wheel")
            checksums += f"{hashlib.sha256(b'wheel').hexdigest()}  {wheel}\n"
        for machine in ("gauge-arm64", "gauge-armhf", "host-arm64"):
            (self.folder / f"wheels/{machine}-python3.13.sha256").write_text(checksums)
