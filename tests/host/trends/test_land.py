import json

import numpy as np
import pytest

from marigraph.trends import land_motion
from marigraph.trends.midas import midas
from marigraph_core.errors import InputError
from support import run

DAYS = np.arange(55197, 55197 + 1500)
YEARS = (2000 + (DAYS - 51544) / 365.25).round(4)


def tenv3(up):
    """Return a file's lines. Half way through, a metre moves from one of the two height columns to the other."""
    whole = np.where(np.arange(len(up)) > len(up) / 2, 13, 12)
    return [
        f"QUAY 10JAN01 {year:.4f} {day} 1564 5 28.7 10 0.5 4000 0.25 {metres} {12 + height - metres:.6f}" + " 0.001" * 7
        for year, day, height, metres in zip(YEARS, DAYS, up, whole, strict=True)
    ]


def test_barc_matches_the_laboratorys_own_midas(data):
    ours = json.loads(run("marigraph", "land-motion", data / "gnss/BARC.IGS08.tenv.txt", "--json").stdout)
    published = land_motion(data / "gnss/midas.IGS08.txt", site="barc")
    assert published.up == pytest.approx((0.219, 1.116))
    for direction in ("up", "east", "north"):
        assert tuple(ours[direction].values()) == pytest.approx(getattr(published, direction), abs=0.02)


@pytest.fixture
def hammonds_table(tmp_path):
    gauges = [("831", "PORT KEMBLA", -1.25), ("957", "ALBANY", 0.5), ("958", "ALBANY", 0.75)]
    lines = [f">> {number} {name}\n## 150.9 -34.5 {rate} 0.4" for number, name, rate in gauges]
    (tmp_path / "table.txt").write_text("\n".join(lines))
    return tmp_path / "table.txt"


@pytest.mark.parametrize("site", ["port_kembla", "831"])
def test_a_gauge_is_found_in_hammonds_table(hammonds_table, site):
    assert land_motion(hammonds_table, site=site).up == (-1.25, 0.4)


@pytest.mark.parametrize(("site", "words"), [("Albany", "957 or 958"), ("Kembla", "PORT KEMBLA"), (None, "3 sites")])
def test_an_unclear_site_is_refused_with_the_choices(hammonds_table, site, words):
    with pytest.raises(InputError, match=words):
        land_motion(hammonds_table, site=site)


def test_hammonds_real_table_is_read(data):
    assert land_motion(data / "gnss/GPS_VLM_at_TideGauges_LongTable.txt", site="831").up == (-1.21, 0.415)


def test_the_rate_of_a_messy_series_is_right():
    random = np.random.default_rng(0)
    up = -0.002 * (YEARS - 2010) + 0.01 * np.sin(2 * np.pi * YEARS) + random.normal(0, 0.003, len(YEARS))
    up[random.random(len(up)) < 0.05] += 0.3
    kept = random.random(len(up)) > 0.2
    [velocity] = midas(YEARS[kept], up[kept, None])
    assert abs(velocity.rate + 2) < velocity.sigma < 1.5


@pytest.mark.parametrize("separator", [" ", ",", ";", "\t"])
def test_known_steps_are_stepped_over_however_the_file_was_saved(tmp_path, separator):
    lines = [
        line.replace(" ", separator)
        for line in tenv3(0.004 * (YEARS - 2010) + 0.05 * np.searchsorted([2011.5, 2012.5], YEARS))
    ]
    text = "\r\n".join(["Station QUAY", "", *lines])
    (tmp_path / "quay.tenv3").write_text(text.replace(".", ",") if separator == ";" else text)
    (tmp_path / "steps.txt").write_text("QUAY 11JUL02 1 Antenna\nELSE 10JUN01 1 Antenna\nQUAY 12JUL01 2 9 9 7.0 id\n")
    assert land_motion(tmp_path / "quay.tenv3").up.rate > 40
    assert land_motion(tmp_path / "quay.tenv3", steps=tmp_path / "steps.txt").up.rate == pytest.approx(4, abs=0.01)


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ([], "not a tenv"),
        (tenv3(0 * YEARS)[:700], "needs 3"),
        ([*tenv3(0 * YEARS), "QUAY 14FEB09 2014.1"], "line 1501"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, lines, words):
    (tmp_path / "quay.tenv3").write_text("\n".join(lines))
    with pytest.raises(InputError, match=words):
        land_motion(tmp_path / "quay.tenv3")
