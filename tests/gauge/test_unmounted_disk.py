"""A log on a disk of its own. A rename stands for unmounting it, and a made-up fstab says that it is missing."""

import sys

import pytest

from marigraph_core import files
from marigraph_core.protocol.entries import Record
from marigraph_gauge.setup.checks import check_disk
from quay import Quay, write_config
from support import Process, wait_for

RUN_WITH_FSTAB = """
import sys
from pathlib import Path
from marigraph_core import files
from marigraph_gauge.cli import main
files.FILE_SYSTEM_TABLE = Path(sys.argv.pop())
main()
"""


@pytest.fixture
def quay(tmp_path, monkeypatch):
    """A gauge that has restarted without its disk."""
    quay = Quay(tmp_path).start().run(60)
    quay.gauge.close()
    quay.log.close()
    (tmp_path / "data").rename(tmp_path / "disk")
    (tmp_path / "data").mkdir()
    (tmp_path / "fstab").write_text(f"UUID=1 {tmp_path}/data ext4 nofail 0 2")
    monkeypatch.setattr(files, "FILE_SYSTEM_TABLE", tmp_path / "fstab")
    return quay.start().run(120)


def test_no_second_log_is_begun(quay):
    assert not list(quay.config.data_dir.iterdir())


def test_levels_are_still_published(quay):
    assert quay.levels[-1].run == quay.log.run


def test_the_status_names_the_cure(quay):
    assert "mount it" in quay.status.health.faults["disk"]


def test_check_names_the_cure(quay):
    assert "sudo mount" in check_disk(quay.config).text


def test_every_record_reaches_the_disk_once_it_is_mounted(quay, tmp_path):
    (tmp_path / "disk").replace(tmp_path / "data")
    (tmp_path / "fstab").write_text("")
    published = {(level.run, level.seq) for level in quay.run(120).levels}
    assert published <= {(record.run, record.seq) for record in quay.crash().logged(Record)}


def test_the_daemon_goes_on_if_the_disk_that_comes_has_no_folder_for_it(tmp_path, broker):
    config = write_config(tmp_path, mqtt=f'url = "{broker.url}"')
    (tmp_path / "data").rmdir()
    (tmp_path / "data").touch()
    (tmp_path / "fstab").write_text(f"UUID=1 {tmp_path}/data ext4 nofail 0 2")
    command = [sys.executable, "-c", RUN_WITH_FSTAB, "run", "-c", config, tmp_path / "fstab"]
    with Process(tmp_path / "gauge.log", *command) as gauge:
        wait_for(lambda: "is measuring" in gauge.output())
        (tmp_path / "fstab").write_text("")
        wait_for(lambda: "Cannot use" in gauge.output())
        assert gauge.stop() == 0
