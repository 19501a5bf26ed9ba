"""Bundles. A gauge's is unpacked as the installer does it, in an empty environment."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

from support import Process, wait_for
from whole_station import Station

pytestmark = pytest.mark.skipif(os.environ.get("CI") != "true", reason="it needs a package index, so set CI=true")

BUNDLE = Path(__file__).parents[2] / "systemd/bundle.py"
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    """The `bin` folder of the new environment."""
    folder = tmp_path_factory.mktemp("bundle")
    target = ["--architecture", ARCHITECTURES[platform.machine()], "--python", "{}.{}".format(*sys.version_info)]
    subprocess.run([sys.executable, BUNDLE, *target, "--output", folder], check=True)
    subprocess.run(
        ["tar", "--extract", "--strip-components=1", "--file", *folder.glob("*.tar")], cwd=folder, check=True
    )
    subprocess.run(["sha256sum", "--check", *folder.glob("wheels/*.sha256")], cwd=folder / "wheels", check=True)

    (installer,) = folder.glob("wheels/installer-*.whl")
    wheels = set(folder.glob("wheels/*.whl")) - {installer}
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "venv"], check=True)
    unpack = [folder / "venv/bin/python", "-m", "installer", "--no-compile-bytecode", *wheels]
    subprocess.run(unpack, env={"PYTHONPATH": installer}, check=True)
    return folder / "venv/bin"


def test_the_bundle_runs_a_gauge(scripts, tmp_path, broker):
    station = Station(tmp_path, broker, "--fast", "--hold", "--start", "2026-01-01T00:00Z", "--duration", "10m")
    for part in ("simulator", "gauge"):
        ours = getattr(station, part)
        setattr(station, part, Process(ours.log, scripts / "marigraph-gauge", *ours.command[1:]))
    with station:
        wait_for(lambda: len(station.stored()) > 100, 120)


@pytest.mark.parametrize("command", ["serve -c host.toml", "demo"])
def test_a_hosts_command_says_what_to_install(scripts, tmp_path, command):
    (tmp_path / "host.toml").write_text('data_dir = "host"')
    done = subprocess.run([scripts / "marigraph", *command.split()], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "pip install '.[host]'" in done.stderr


def test_all_that_a_host_needs_has_a_wheel_for_a_pi(tmp_path):
    options = ["--role", "host", "--python", "3.13", "--wheels-only", "--output", tmp_path]
    subprocess.run([sys.executable, BUNDLE, *options], check=True)
    assert "  scipy-" in (tmp_path / "host-arm64-python3.13.sha256").read_text()
