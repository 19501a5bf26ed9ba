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
    """Up passes a whole metre half way, where the laboratory's two columns trade places."""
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


def test_hammonds_table_is_searched_by_name_or_number(data):
    table = data / "gnss/GPS_VLM_at_TideGauges_LongTable.txt"
    assert land_motion(table, site="port_kembla").up == land_motion(table, site="831").up == (-1.21, 0.415)
    with pytest.raises(InputError, match="more than once"):
        land_motion(table, site="Albany")


def test_seasons_outliers_and_gaps_do_not_move_the_rate():
    chance = np.random.default_rng(0)
    up = -0.002 * (YEARS - 2010) + 0.01 * np.sin(2 * np.pi * YEARS) + chance.normal(0, 0.003, len(YEARS))
    up[chance.random(len(up)) < 0.05] += 0.3
    kept = chance.random(len(up)) > 0.2
    [velocity] = midas(YEARS[kept], up[kept, None])
    assert abs(velocity.rate + 2) < velocity.sigma < 1.5


@pytest.mark.parametrize("saved", [" ", ",", ";", "\t"])
def test_known_steps_are_stepped_over_however_the_file_was_saved(tmp_path, saved):
    lines = [
        line.replace(" ", saved)
        for line in tenv3(0.004 * (YEARS - 2010) + 0.05 * np.searchsorted([2011.5, 2012.5], YEARS))
    ]
    text = "\r\n".join(["Station QUAY", "", *lines])
    (tmp_path / "quay.tenv3").write_text(text.replace(".", ",") if saved == ";" else text)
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
