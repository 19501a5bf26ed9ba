"""The samples hold what `marigraph samples` says that they hold."""

import pandas as pd
import pytest

import marigraph
from marigraph.samples import CONTENTS, write_samples


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    write_samples(folder)
    return folder


@pytest.fixture(scope="module")
def cleaned(folder):
    return marigraph.clean(marigraph.read(folder / "minutes.csv"))


@pytest.mark.parametrize(("seed", "is_same"), [(0, True), (1, False)])
def test_the_seed_decides_the_files(folder, tmp_path, seed, is_same):
    write_samples(tmp_path, seed)
    assert {(tmp_path / name).read_bytes() == (folder / name).read_bytes() for name in CONTENTS} == {is_same}


def test_a_users_own_file_is_never_replaced(tmp_path):
    (tmp_path / "monthly.csv").write_text("mine")
    with pytest.raises(marigraph.InputError, match="exists already"):
        write_samples(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_only_the_four_spikes_are_rejected(cleaned):
    assert list(cleaned.reason[cleaned.flag == 4]) == ["spike"] * 4


def test_the_alert_starts_with_the_tsunami(cleaned):
    delay = cleaned.index[cleaned.alert > 2][0] - pd.Timestamp("2026-01-03T06:00Z")
    assert pd.Timedelta(0) < delay < pd.Timedelta(minutes=10)


def test_a_review_finds_both_slow_faults(folder):
    neighbour = marigraph.read(folder / "neighbour.csv")
    review = marigraph.review_record(marigraph.read(folder / "hourly.csv"), 43.4, neighbours=[neighbour])
    found = [(finding.kind, finding.size) for finding in review.findings]
    assert found == [("clock", 3600), ("datum", pytest.approx(0.2, abs=0.02))]


def test_the_trends_interval_holds_the_true_rise(folder):
    relative = marigraph.fit_trend(marigraph.read(folder / "monthly.csv")).relative
    assert abs(relative.rate - 3.0) < relative.ci95 < 1
