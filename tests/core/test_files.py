import pytest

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
