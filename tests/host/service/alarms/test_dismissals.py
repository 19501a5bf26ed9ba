"""A dismissal hides no later wave. The oracle is a second real cleaner, which never saw the false alarm."""

import copy
from functools import cache

import numpy as np
import pytest

from cleaner_support import HOUR, MINUTE, between, cleaned, samples, sea, wave
from marigraph_core.cleaning.cleaner import Cleaner
from marigraph_core.cleaning.samples import Site
from marigraph_core.protocol.entries import Record
from marigraph_core.quality import RAISED_ABOVE
from service_support import EPOCH, at

INTERVAL_S = 30
FALSE_AT = 30 * HOUR
DISMISSED_AT = FALSE_AT + 12 * MINUTE
TIME, CALM_SEA = sea(34, INTERVAL_S, noise=0.002)


def swing(height):
    """A ship's drawdown, which is over before it is dismissed."""
    return between(TIME, FALSE_AT, 8 * MINUTE) * height * np.sin(2 * np.pi * (TIME - FALSE_AT) / (8 * MINUTE))


@cache
def settled_cleaner():
    cleaner = Cleaner(Site(INTERVAL_S))
    cleaner.feed(samples(TIME[TIME < FALSE_AT], CALM_SEA[TIME < FALSE_AT]))
    return cleaner


def number(value):
    return None if np.isnan(value) else float(value)


def play(host, levels, until, offline=(0, 0)):
    """Play a gauge to the host, and dismiss its first alarm. Return when a second is raised, or None."""
    cleaner = copy.deepcopy(settled_cleaner())
    host.alert(0, event=None, smallest_wave=cleaner.alert.smallest_wave)
    backlog = []
    for seq in np.flatnonzero(between(TIME, FALSE_AT, until - FALSE_AT)).tolist():
        cleaner.feed(samples(TIME[seq : seq + 1], levels[seq : seq + 1]))
        state = cleaner.alert
        host.now = EPOCH + TIME[seq] - FALSE_AT
        fields = {"level": levels[seq], "alert": state.level, "departure": number(state.departure)}
        backlog.append(Record(run=7, seq=seq, time=at(host.now), flag=1, **fields))
        if offline[0] <= TIME[seq] < offline[1]:
            continue
        if state.level > RAISED_ABOVE:
            numbers = {name: number(getattr(state, name)) for name in ("peak", "since_trigger", "smallest_wave")}
            onset = EPOCH + state.onset - FALSE_AT
            host.alert(state.level, event=str(onset), onset=onset, **numbers)
        host.level(backlog.pop())
        if backlog:
            host.batch(backlog)
            backlog = []
        if TIME[seq] == DISMISSED_AT:
            host.desk.dismiss(1, "ana", "A ship")
        if len(host.waves()) > 1:
            return TIME[seq]
    return None


@pytest.mark.parametrize("false_height", [0.1, 0.8])
@pytest.mark.parametrize(
    ("after_min", "height", "period_min"), [(1, 0.07, 10), (6, -0.3, 20), (20, 0.15, 45), (50, 0.06, 8)]
)
def test_a_later_wave_comes_back_as_soon_as_a_quiet_gauge_would_alert(
    host, false_height, after_min, height, period_min
):
    arrival = DISMISSED_AT + after_min * MINUTE
    later = wave(TIME, arrival, height, period_min * MINUTE)
    quiet_gauge = cleaned(TIME, CALM_SEA + later)
    due = quiet_gauge.time[quiet_gauge.alert > RAISED_ABOVE][0]
    assert arrival < due
    raised_at = play(host, CALM_SEA + swing(false_height) + later, due + 2 * MINUTE)
    assert raised_at is not None
    assert arrival < raised_at <= due + MINUTE


@pytest.mark.parametrize("false_height", [0.1, 0.8])
def test_what_was_dismissed_stays_quiet_while_the_gauge_holds_its_alert(host, false_height):
    assert play(host, CALM_SEA + swing(false_height), DISMISSED_AT + HOUR) is None


def test_a_smaller_wave_that_came_and_went_during_an_outage_is_found(host):
    outage = (DISMISSED_AT + MINUTE, DISMISSED_AT + 40 * MINUTE)
    later = between(TIME, outage[0] + MINUTE, 20 * MINUTE) * wave(TIME, outage[0] + MINUTE, 0.15, 10 * MINUTE)
    assert play(host, CALM_SEA + swing(0.8) + later, outage[1] + MINUTE, outage) == outage[1]


@pytest.mark.parametrize(("amplitude", "alarms"), [(0, 1), (0.08, 2)])
def test_a_gauge_that_does_not_report_its_triggers_is_judged_by_its_levels(host, amplitude, alarms):
    host.alert(7).desk.dismiss(1, "ana", "A ship")
    for _ in range(4):
        host.sea(5, amplitude, alert=7).alert(7, onset=EPOCH)
    assert len(host.waves()) == alarms


def test_a_dismissal_lapses_if_the_host_cannot_see_the_water(host):
    host.alert(7).desk.dismiss(1, "ana", "A ship")
    assert host.work(180).alert(7, onset=EPOCH, since_trigger=0).waves()[-1].sound == "siren"


def test_a_later_wave_that_a_record_shows_first_is_one_alarm_which_the_gauge_can_end(host):
    host.alert(5).desk.dismiss(1, "ana", "A ship")
    host.work(60).level(host.record_at(host.now, alert=8)).alert(8, onset=EPOCH).work(60).alert(0, onset=EPOCH)
    assert [alarm.state for alarm in host.waves()] == ["dismissed", "ended"]


def test_rejecting_afterwards_leaves_the_levels_that_came_after_the_dismissal(host):
    host.alert(7).work(300).alert(7, onset=EPOCH).desk.dismiss(1, "ana", "A ship")
    for _ in range(6):
        host.sea(5, alert=7)
    assert host.desk.alarm(1).period[1] == pytest.approx(EPOCH + 305, abs=1)
