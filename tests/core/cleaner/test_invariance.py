"""What must not change the cleaner's output: chunks, restarts, the datum, and the future."""

import json
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from cleaner_support import HOUR, MINUTE, between, bore, delay, joined, ragged, samples, sea, wave
from marigraph_core.cleaning.cleaner import Cleaner
from marigraph_core.cleaning.samples import Samples, Site
from marigraph_core.quality import Flag

SITE = Site(60, bed_level=5.5, highest=11)
ROWS = 600
seeds = st.integers(0, 1000)
cuts = st.lists(st.integers(0, ROWS), max_size=8).map(lambda places: [0, *sorted(places), ROWS])


def eventful(seed):
    """Ten hours with spikes, gaps, a dropout, a step, a frozen spell, and a wave that may leave the scale."""
    rng = np.random.default_rng(seed)
    time, level = sea(ROWS / 60, seed=seed)
    first, second, third, fourth = rng.permutation([2, 4, 6, 8]) * HOUR
    level += rng.choice([wave, bore])(time, first, rng.uniform(0.3, 5)) * between(time, first, HOUR)
    level += rng.uniform(-1, 1) * (time > second) + (rng.random(ROWS) < 0.02) * rng.uniform(0.1, 2, ROWS)
    level, _ = ragged(time, level, third, 20 * MINUTE, rng, 1.8)
    level[between(time, fourth, 40 * MINUTE)] = level[time == fourth]
    level[rng.random(ROWS) < 0.03] = np.nan
    return samples(time, np.clip(level, 5.5, 11), pressure=1000 + time / HOUR)


def part(record, first, end):
    return Samples(*(column[first:end] for column in record))


def whole(record, site=SITE):
    cleaner = Cleaner(site)
    return joined([cleaner.feed(record), cleaner.flush()])


def assert_same(found, expected):
    for name in found._fields:
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), rtol=0, atol=1e-6, err_msg=name)


@settings(max_examples=12)
@given(seeds, cuts, st.booleans())
def test_output_depends_neither_on_chunks_nor_on_restarts(seed, places, restart):
    record, cleaner, verdicts = eventful(seed), Cleaner(SITE), []
    for first, end in pairwise(places):
        verdicts.append(cleaner.feed(part(record, first, end)))
        assert sum(len(each.time) for each in verdicts) == max(end - 3, 0)
        if restart:
            cleaner = Cleaner.restore(SITE, json.loads(json.dumps(cleaner.snapshot())))
    assert_same(joined([*verdicts, cleaner.flush()]), whole(record))


@settings(max_examples=12)
@example(986, 1234.5678)
@given(seeds, st.floats(-400, 4000))
def test_verdicts_do_not_depend_on_the_datum(seed, metres):
    record = eventful(seed)
    moved = whole(record._replace(level=record.level + metres), Site(60, 5.5 + metres, None, 11 + metres))
    assert_same(moved._replace(level=moved.level - metres, level_filtered=moved.level_filtered - metres), whole(record))


@settings(max_examples=12)
@example(197, 484, 1.0)  # during a jump
@given(seeds, st.integers(1, ROWS - 1), st.floats(-3, 3))
def test_a_corrected_sensor_height_changes_only_the_levels(seed, row, metres):
    record, cleaner = eventful(seed), Cleaner(Site(60))
    lift = metres * (np.arange(ROWS) >= row)
    before = cleaner.feed(part(record, 0, row))
    cleaner.shift_datum(metres)
    found = joined([before, cleaner.feed(part(record._replace(level=record.level + lift), row, ROWS)), cleaner.flush()])
    found = found._replace(level=found.level - lift, level_filtered=found.level_filtered - lift)
    assert_same(found, whole(record, Site(60)))


@settings(max_examples=12)
@given(seeds, st.integers(4, ROWS))
def test_a_flush_changes_no_alert_nor_any_later_verdict(seed, row):
    record, cleaner = eventful(seed), Cleaner(SITE)
    found = joined(
        [cleaner.feed(part(record, 0, row)), cleaner.flush(), cleaner.feed(part(record, row, ROWS)), cleaner.flush()]
    )
    expected, hurried = whole(record), slice(row - 3, row)
    assert (found.alert == expected.alert).all()
    assert (np.delete(found.flag, hurried) == np.delete(expected.flag, hurried)).all()


@settings(max_examples=12)
@given(seeds, st.integers(4, ROWS - 1))
def test_another_future_changes_no_alert_nor_any_verdict_that_was_due(seed, row):
    record = eventful(seed)
    other = whole(record._replace(level=np.append(record.level[:row], eventful(seed + 1).level[row:])))
    expected = whole(record)
    np.testing.assert_array_equal(other.alert[:row], expected.alert[:row])
    np.testing.assert_array_equal(other.flag[: row - 3], expected.flag[: row - 3])


@pytest.mark.parametrize("seed", range(2))
def test_fine_samples_with_gaps_give_the_same_in_any_chunks(seed):
    rng = np.random.default_rng(seed)
    time, level = sea(2.5, 5, seed=seed)
    level += wave(time, 2 * HOUR, 1) + 0.3 * (time > HOUR) + (rng.random(len(time)) < 0.02)
    is_kept = (rng.random(len(time)) > 0.05) & ~between(time, 1.4 * HOUR, 15 * MINUTE)
    record = samples(time[is_kept], level[is_kept])
    cleaner = Cleaner(Site(5))
    verdicts = [cleaner.feed(part(record, start, start + 7)) for start in range(0, is_kept.sum(), 7)]
    assert_same(joined([*verdicts, cleaner.flush()]), whole(record, Site(5)))


@settings(max_examples=50)
@example([(0, np.inf, 14)], 5)
@given(
    st.lists(
        st.tuples(
            st.sampled_from([0, 1, 1, 1, 3, 1e6]),
            st.floats() | st.floats(7, 9),
            st.sampled_from([0, 0, 0, 4, 5, 6, 14]),
        ),
        min_size=1,
        max_size=80,
    ),
    st.sampled_from([1, 5, 60, 3600, 86400 * 30]),
)
def test_any_input_gets_a_level_only_with_a_flag_that_allows_it(rows, interval):
    gaps, level, reason = np.array(rows).T
    found = whole(samples(np.cumsum(gaps) * interval, level, reason), Site(interval))
    kept = found.flag <= Flag.SUSPECT
    assert (found.level[kept] == level[kept]).all()
    assert np.isfinite(found.level[kept]).all()
    assert np.isnan(found.level[~kept]).all()
    assert (found.reason[found.flag > Flag.GOOD] > 0).all()


@pytest.mark.parametrize("height", [0, 1])
def test_a_gap_of_unknown_length_neither_raises_nor_clears_the_alert(height):
    time, level = sea(12, tide=4)
    cleaner = Cleaner(Site(60))
    cleaner.feed(samples(time[:300], (level + wave(time, 4.5 * HOUR, height))[:300]))
    cleaner.lose_track()
    assert not cleaner.alert.armed
    found = cleaner.feed(samples(time[:220], level[500:]))
    assert ((found.alert[:30] > 2) == bool(height)).all()
    assert (found.flag == Flag.GOOD).all()
    assert cleaner.alert.armed
    assert found.alert.max() <= 8 * height


@pytest.mark.parametrize(
    "damage",
    [
        lambda saved: saved.update(version=3),
        lambda saved: saved["state"].pop("waiting"),
        lambda saved: saved["state"]["pipeline"]["tide"]["coefficients"].pop(),
        lambda saved: saved["state"]["pipeline"].update(age_s="many"),
        lambda saved: saved["state"]["pipeline"].update(detector=None),
    ],
)
def test_a_later_or_damaged_snapshot_is_refused(damage):
    saved = Cleaner(SITE).snapshot()
    damage(saved)
    with pytest.raises(ValueError):
        Cleaner.restore(SITE, saved)


@pytest.mark.parametrize(("before", "after"), [(360, 60), (60, 360), (60, 5)])
def test_the_alert_works_after_a_change_of_the_sampling_interval(before, after):
    first_time, first_level = sea(30, before, noise=0.0)
    cleaner = Cleaner(Site(before))
    cleaner.feed(samples(first_time, first_level))
    time, level = sea(40, after, noise=0.0)
    is_later = time >= 30 * HOUR
    level += wave(time, 38 * HOUR, 0.8, 27 * MINUTE)
    result = Cleaner.restore(Site(after), cleaner.snapshot()).feed(samples(time[is_later], level[is_later]))
    assert 0 <= delay(result, 38 * HOUR) <= 24
