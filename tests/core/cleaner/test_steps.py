"""A step is kept from the alert, and its levels are suspect until the water returns or a person settles it."""

import numpy as np
import pandas as pd
import pytest

from cleaner_support import HOUR, MINUTE, between, bore, cleaned, delay, samples, sea, wave
from marigraph_core.cleaning.cleaner import Cleaner
from marigraph_core.cleaning.samples import Site
from marigraph_core.quality import Flag, Reason

JUMP = 2 * HOUR + 2


def fed(time, level, reason=0):
    cleaner = Cleaner(Site(5))
    return cleaner, cleaner.feed(samples(time, level, reason))


@pytest.mark.parametrize("interval", [5, 60, 360])
@pytest.mark.parametrize("metres", [0.3, 5, -5])
def test_the_levels_after_a_step_are_never_good(interval, metres):
    time, level = sea(2000 * interval / HOUR, interval)
    level[1500:] += metres
    result = cleaned(time, level)
    assert (result.flag[1500:] != Flag.GOOD).all()
    assert (result.reason[1540:] == Reason.STEP).all()
    assert not result.alert.any()


@pytest.mark.parametrize("metres", [0.12, -0.15, 2])
def test_a_step_is_reported_with_its_time_and_size(metres):
    time, level = sea(3, 5)
    cleaner, _ = fed(time, level + metres * np.clip((time - JUMP) / 5, 0, 1))
    assert cleaner.step.since == pytest.approx(JUMP, abs=10)
    assert cleaner.step.size == pytest.approx(metres, abs=0.02)


def test_settling_a_step_makes_the_levels_good():
    time, level = sea(4, 5)
    level += 0.3 * (time > JUMP)
    cleaner, _ = fed(time[:2000], level[:2000])
    cleaner.settle_step()
    assert (cleaner.feed(samples(time[2000:], level[2000:])).flag[3:] == Flag.GOOD).all()
    assert cleaner.step is None


@pytest.mark.parametrize("slide_s", [1, 20])
def test_a_hull_is_suspect_until_it_has_gone(slide_s):
    time, level = sea(5, 5)
    deck = 0.9 * np.clip(np.minimum(time - JUMP, JUMP + 2 * HOUR - time) / slide_s, 0, 1)
    cleaner, result = fed(time, level + deck)
    assert (result.flag[deck[:-3] > 0.3] != Flag.GOOD).all()
    assert (result.flag[result.time > JUMP + 2 * HOUR + 4 * MINUTE] == Flag.GOOD).all()
    assert not result.alert.any()
    assert cleaner.step is None


def test_a_tsunami_is_seen_through_a_hull():
    time, level = sea(4, 5)
    result = cleaned(time, level + 0.9 * (time > JUMP) + wave(time, 3 * HOUR, 0.3))
    assert 0 <= delay(result, 3 * HOUR) <= 4


@pytest.mark.parametrize("period_minutes", [25, 35])
def test_a_slow_wave_that_begins_just_after_a_large_step_is_not_withheld_for_long(period_minutes):
    time, level = sea(4, 5)
    level += 2.0 * (time > 3 * HOUR - MINUTE) + wave(time, 3 * HOUR, 0.4, period_minutes * MINUTE)
    assert 0 <= delay(cleaned(time, level), 3 * HOUR) <= 8


@pytest.mark.parametrize("period_minutes", [30, 60])
def test_a_bore_leaves_no_step_standing(period_minutes):
    time, level = sea(3, 5)
    cleaner, _ = fed(time, level + bore(time, JUMP, 0.6, period_minutes * MINUTE))
    assert cleaner.alert.level > 2
    assert cleaner.step is None


@pytest.mark.parametrize("reason", [Reason.MAINTENANCE, Reason.STEP])
def test_a_jump_to_a_surface_that_is_already_in_doubt_is_not_reported(reason):
    time, level = sea(3, 5)
    cleaner, result = fed(time, level + 0.7 * (time > JUMP), between(time, JUMP, 20 * MINUTE) * reason)
    assert cleaner.step is None
    assert result.flag[-1] == Flag.GOOD


def test_a_surge_that_came_during_a_gap_is_no_step():
    time, level = sea(40, 60)
    level[between(time, 26 * HOUR, 10 * HOUR)] = np.nan
    assert (cleaned(time, level + 0.8 * (time > 30 * HOUR)).flag[-200:] == Flag.GOOD).all()


def test_in_a_file_a_step_becomes_the_new_datum_after_one_tide():
    time, level = sea(20)
    result = cleaned(time, level + 0.4 * (time > JUMP), attended=False)
    assert time[result.reason == Reason.STEP][-1] - JUMP == pytest.approx(12.42 * HOUR, abs=2 * MINUTE)


def test_the_real_datum_step_at_malakal_is_no_tsunami(data):
    record = pd.read_csv(data / "records/malakal_2023.csv", parse_dates=["time"])[3000:4500]
    result = cleaned((record.time - record.time.iloc[0]).dt.total_seconds().to_numpy(), record.level.to_numpy())
    assert Reason.STEP in result.reason
    assert not result.alert.any()
