"""A record's gross faults must not pass for a trend or a flood, and real storms must."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from marigraph.formats import read
from marigraph.means import monthly_means
from marigraph.trends import fit_trend, return_levels
from marigraph_core.errors import InputError

HOURS = np.arange(12 * 8766)


@pytest.fixture(scope="module")
def sound():
    weather = lfilter([0.012], [1, -0.985], np.random.default_rng(0).normal(size=len(HOURS)))
    level = 2 + 0.003 * HOURS / 8766 + np.cos(2 * np.pi * HOURS / 12.42) + weather
    return pd.Series(level, pd.date_range("2000-01-01", periods=len(HOURS), freq="h", tz="UTC"))


def floods(levels):
    return return_levels(levels, fit_trend(levels), 2011)["level"].tolist()


@pytest.mark.parametrize(
    ("spoil", "note"),
    [
        (lambda level: level + 1.5 * np.isin(HOURS, [*range(500, len(HOURS), 3001), HOURS[-1]]), "spikes: 36"),
        (lambda level: level.mask((HOURS > 90_000) & (HOURS <= 92_000), 0), "spikes: 2,000"),
        (lambda level: level.mask(HOURS // 5 == 20_000, 555), "spikes: 5"),
        (lambda level: level + 3 * ((level.index.year == 2011) & (level.index.month == 5)), "first in 2011-05"),
        (lambda level: level - 0.4 * (HOURS < 70_000), "steps by +0.4"),
        (lambda level: level + 0.5 * (HOURS < 30_000) - 0.4 * (HOURS < 70_000), "steps by -0.5"),
    ],
    ids=["spikes", "zeros", "impossible", "wild month", "step", "two steps"],
)
def test_a_gross_fault_is_told_and_changes_neither_rate_nor_floods(sound, spoil, note):
    trend = fit_trend(spoil(sound))
    assert note in " ".join(trend.notes)
    assert abs(trend.relative.rate - 3) < trend.relative.ci95 < 6
    assert floods(spoil(sound)) == pytest.approx(floods(sound), abs=0.04)


def test_the_sharp_crest_of_a_cyclones_surge_is_no_spike(sound):
    stormy = sound + sum(2.5 * np.exp(-((HOURS - peak) ** 2) / 2) for peak in range(4000, len(HOURS), 9000))
    assert not [note for note in fit_trend(stormy).notes if "Left out" in note]
    assert floods(stormy)[2] > floods(sound)[2] + 1


def test_monthly_means_before_hourly_levels_are_all_used(sound):
    trend = fit_trend(pd.concat([monthly_means(sound)["level"][:"2005"], sound["2006":]]))
    assert len(trend.means) >= 143
    assert trend.relative == pytest.approx(fit_trend(sound).relative, abs=0.1)


def test_a_gauge_that_never_moves_has_no_trend(sound):
    for levels in (sound * 0, monthly_means(sound)["level"] * 0):
        with pytest.raises(InputError):
            fit_trend(levels)


def test_el_nino_is_taken_for_neither_a_step_nor_a_wild_month(data):
    for station in (1160, 1804, 1839, 1861, 1925):
        levels = read(data / f"monthly/{station}.rlrdata")
        for start in range(0, len(levels) - 90, 40):
            trend = fit_trend(levels[start : start + 90])
            assert len(trend.means) == levels["level"][start : start + 90].count()
