"""What a release stored opens whole. Never remake a released sample: write a migration."""

import json
import shutil

import pytest

from marigraph_core import __version__
from stored_support import SAMPLES, readings


@pytest.mark.parametrize("release", sorted({__version__, *(path.stem for path in SAMPLES.glob("*.zip"))}))
def test_what_a_release_stored_gives_the_same_numbers(tmp_path, release):
    shutil.unpack_archive(SAMPLES / f"{release}.zip", tmp_path)
    found = readings(tmp_path)
    for name, expected in json.loads((tmp_path / "expected.json").read_text()).items():
        assert expected, name
        # The records after the snapshot are cleaned again, and releases measure a wave's peak a little differently.
        tolerance_m = 0.05 if name == "cleaner state" else 0.001
        assert found[name] == pytest.approx(expected, abs=tolerance_m), name
