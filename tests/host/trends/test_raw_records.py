"""A record's gross faults must not pass for a trend or a flood, and real storms must."""

import numpy as np
import pandas as pd
import pytest

from marigraph.means import monthly_means
from marigraph.trends import fit_trend, return_levels
from marigraph_core.errors import InputError
from trends_support import sea_levels

HOURS = np.arange(12 * 8766)


@pytest.fixture(scope="module")
def sound():
    return sea_levels(12)


@pytest.fixture(scope="module")
def sound_floods(sound):
    return floods(sound, fit_trend(sound))


def floods(levels, trend):
    return return_levels(levels, trend, 2011)["level"].tolist()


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
    ids=["spikes", "zeros", "impossible", "outlying month", "step", "two steps"],
)
def test_a_gross_fault_is_taken_out_with_a_note(sound, sound_floods, spoil, note):
    trend = fit_trend(spoil(sound))
    assert note in " ".join(trend.notes)
    assert abs(trend.relative.rate - 3) < trend.relative.ci95 < 8
    assert floods(spoil(sound), trend) == pytest.approx(sound_floods, abs=0.04)


def test_the_sharp_crest_of_a_cyclones_surge_is_no_spike(sound, sound_floods):
    stormy = sound + sum(2.5 * np.exp(-((HOURS - peak) ** 2) / 2) for peak in range(4000, len(HOURS), 9000))
    trend = fit_trend(stormy)
    assert not [note for note in trend.notes if "Left out" in note]
    assert floods(stormy, trend)[2] > sound_floods[2] + 1


def test_monthly_means_before_hourly_levels_are_all_used(sound):
    trend = fit_trend(pd.concat([monthly_means(sound)["level"][:"2005"], sound["2006":]]))
    assert len(trend.means) >= 143
    assert trend.relative == pytest.approx(fit_trend(sound).relative, abs=0.1)


def test_a_gauge_that_never_moves_has_no_trend(sound):
    with pytest.raises(InputError):
        fit_trend(sound * 0)
