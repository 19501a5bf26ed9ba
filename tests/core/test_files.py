import pytest

from marigraph_core import files
from marigraph_core.errors import MarigraphError
from marigraph_core.files import sole_use, whole_file


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "levels.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), whole_file(path) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("levels.csv", "old")]


def test_a_replaced_file_stays_private(tmp_path):
    path = tmp_path / "gauge.toml"
    path.touch(0o600)
    with whole_file(path) as scratch:
        scratch.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(MarigraphError, match=r"nowhere/out\.csv"), whole_file(tmp_path / "nowhere/out.csv"):
        pass


def test_two_programs_cannot_share_a_data_folder(tmp_path):
    with sole_use(tmp_path, "gauge"), pytest.raises(MarigraphError, match="Another gauge"), sole_use(tmp_path, "gauge"):
        pass


@pytest.mark.parametrize(
    ("line", "is_missing"),
    [
        (r"UUID=1 {}/usb\040disk ext4 nofail 0 2", True),
        (r"# UUID=1 {}/usb\040disk ext4 nofail 0 2", False),
        (r"/srv {}/usb\040disk none defaults,bind 0 0", False),
        ("UUID=1 {}/usb ext4 nofail 0 2", False),
        ("UUID=1 / ext4 defaults 0 1\n\n/swap none swap sw 0 0", False),
    ],
    ids=["unmounted", "comment", "bind mount", "another disk", "mounted"],
)
def test_a_folders_disk_is_looked_up_in_fstab(tmp_path, monkeypatch, line, is_missing):
    (tmp_path / "fstab").write_text(line.format(tmp_path))
    monkeypatch.setattr(files, "FILE_SYSTEM_TABLE", tmp_path / "fstab")
    assert files.unmounted_disk(tmp_path / "usb disk/data") == (tmp_path / "usb disk" if is_missing else None)


def test_no_data_folder_is_made_beneath_a_mount_point(tmp_path, monkeypatch):
    (tmp_path / "fstab").write_text(f"UUID=1 {tmp_path}/usb ext4 nofail 0 2")
    monkeypatch.setattr(files, "FILE_SYSTEM_TABLE", tmp_path / "fstab")
    with pytest.raises(MarigraphError, match="not mounted"), sole_use(tmp_path / "usb/data", "host"):
        pass
    assert not (tmp_path / "usb").exists()
