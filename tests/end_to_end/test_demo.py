import os
import signal
import subprocess
from pathlib import Path

import pytest

from support import BIN, Process, wait_for


def processes_under(folder):
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            found += [entry.name] if f"TMPDIR={folder}".encode() in (entry / "environ").read_bytes() else []
        except OSError:
            continue
    return found


@pytest.mark.timeout(700)
def test_the_demo_shows_its_sights_then_cleans_up(tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    command = [BIN / "marigraph", "demo", "--tsunami-after", "-70"]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    summary = done.stdout.rpartition("records were published")[2]
    for words in ("range corrected", "obstructed", "EXERCISE: TSUNAMI ALERT", "72-hour forecast", "2 of 2 neighbours"):
        assert words in summary
    assert "mosquitto_sub -h 127.0.0.1" in done.stdout
    wait_for(lambda: not processes_under(tmp_path), 10)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_demo_that_is_stopped_leaves_no_process(tmp_path, how):
    with Process(tmp_path / "log", "env", f"TMPDIR={tmp_path}", BIN / "marigraph", "demo") as demo:
        wait_for(lambda: " level " in demo.output(), 200)
        assert len(processes_under(tmp_path)) >= 8
        demo.process.send_signal(how)
        wait_for(lambda: not processes_under(tmp_path))
