"""The wheel, installed with no extras in an empty environment outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support import Process, wait_for
from whole_station import Station

pytestmark = pytest.mark.skipif(os.environ.get("CI") != "true", reason="it needs a package index, so set CI=true")


def test_the_base_install_runs_the_gauge_and_says_what_the_host_needs(tmp_path, broker):
    pip, scripts = [sys.executable, "-m", "pip", "--quiet"], tmp_path / "venv/bin"
    subprocess.run([*pip, "wheel", "--no-deps", "-w", tmp_path, Path(__file__).parents[2]], check=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", scripts.parent], check=True)
    subprocess.run(
        [*pip, "--python", scripts / "python", "install", "--no-compile", *tmp_path.glob("*.whl")], check=True
    )

    station = Station(tmp_path, broker, "--fast", "--hold", "--start", "2026-01-01T00:00Z", "--duration", "10m")
    for part in ("simulator", "gauge"):
        ours = getattr(station, part)
        setattr(station, part, Process(ours.log, scripts / "marigraph-gauge", *ours.command[1:]))
    with station:
        wait_for(lambda: len(station.stored()) > 100, 120)

    for command in (["serve", "-c", station.host_toml], ["demo"]):
        done = subprocess.run([scripts / "marigraph", *command], capture_output=True, text=True)
        assert (done.returncode, done.stderr.count("\n")) == (1, 1)
        assert "pip install '.[host]'" in done.stderr
