"""The JSON routes."""

from collections import Counter
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Query

from marigraph.store.database import FOREVER
from marigraph.web import answers, long_term, series, waves
from marigraph.web.conditions import WORST_FIRST, Condition, Judged, in_full
from marigraph.web.overview import Host
from marigraph.web.periods import Moment, Since, Until, period
from marigraph_core import __version__

MAX_POINTS, MAX_STATIONS = 5000, 10_000

router = APIRouter(prefix="/api")
Points = Annotated[int, Query(ge=2, le=MAX_POINTS)]
Limit = Annotated[int, Query(ge=1, le=MAX_STATIONS)]


@router.get("/summary")
def summary(host: Host) -> answers.Summary:
    """Whether to act: how many stations are in each condition, the alarms, and what is wrong with the host."""
    time, stations = host.listing()
    counts = Counter(each.condition for each in stations)
    return answers.Summary(
        time=time,
        version=__version__,
        fault=host.vitals.fault,
        troubles=host.store.host_troubles(),
        counts={condition: counts[condition] for condition in WORST_FIRST},
        alarms=[_alarm(each) for each in stations[: counts["alert"] + counts["crossed"]]],
        ended=[_ended(*each) for each in host.store.ended_alerts()],
    )


@router.get("/stations")
def stations(
    host: Host,
    search: Annotated[str, Query(max_length=64, description="Part of a name, in either case")] = "",
    condition: Condition | None = None,
    offset: Annotated[int, Query(ge=0)] = 0,
    limit: Limit = MAX_STATIONS,
) -> answers.Stations:
    """All stations, worst first."""
    (time, listed), part = host.listing(), search.strip().lower()
    found = [each for each in listed if part in each.station.name.lower() and condition in (None, each.condition)]
    return answers.Stations(time=time, matched=len(found), stations=list(map(_row, found[offset : offset + limit])))


@router.get("/stations/{name}")
def station(host: Host, name: str) -> answers.Station:
    """One station, with its newest record, alert, thresholds and health."""
    judged = host.station(name)
    found, status, latest = judged.station, judged.station.status, judged.station.latest
    if latest and latest["time"] is not None:
        latest = latest | {"time": answers.times(np.array([latest["time"]]))[0]}
    return answers.Station(
        **host.store.about(name) | _row(judged),
        latest=latest,
        alert_state=found.alert,
        thresholds=found.thresholds,
        version=status and status.version,
        setup=status and status.setup,
        health=status and status.health,
    )


@router.get("/stations/{name}/series")
def levels(
    host: Host,
    name: str,
    since: Since = None,
    until: Until = None,
    points: Points = 1000,
    columns: Annotated[str, Query(max_length=500, description="Names, with commas between; by default all")] = "",
) -> answers.Series:
    """The records, if there are at most `points`; or else about that many means, whose `low` and `high` keep peaks."""
    names = series.chosen(columns)
    return series.as_answer(name, host.store.series(name, *period(host.store, name, since, until), points), names)


@router.get("/stations/{name}/tide")
def tide(host: Host, name: str, since: Since = None, until: Until = None, points: Points = 289) -> answers.Tide | None:
    """The predicted tide at even times from `since` to `until`, both included. Null before the first fit."""
    times = np.unique(np.linspace(*period(host.store, name, since, until), points).round())
    heights = series.tide(host.store, name, times)
    return None if heights is None else answers.Tide(time=answers.times(times), tide=answers.values(heights))


@router.get("/stations/{name}/forecast")
def forecast(host: Host, name: str) -> dict[str, Any] | None:
    """The last forecast, as it was published on MQTT. Null before the first."""
    return host.store.forecast(name)


@router.get("/stations/{name}/scores")
def scores(host: Host, name: str, days: Annotated[float, Query(gt=0, le=366)] = 30) -> list[answers.Score]:
    """How the forecasts of the last `days` compared with what came, for each lead."""
    return list(map(answers.Score.model_validate, host.store.scores(name, days)))


@router.get("/stations/{name}/alerts")
def alerts(host: Host, name: str, limit: Limit = 100) -> list[answers.Episode]:
    """Past and present alerts, newest first."""
    return list(map(answers.Episode.model_validate, host.store.alerts(name)[:limit]))


@router.get("/stations/{name}/wave")
def wave(host: Host, name: str, onset: Moment | None = None) -> answers.Wave | None:
    """The de-tided wave of the newest alert, or of the one that began nearest to `onset`. Null if there was none."""
    if not (episodes := host.store.alerts(name)):
        return None
    nearest = min(episodes, key=lambda each: abs(each.onset - onset.timestamp())) if onset else episodes[0]
    return waves.describe(host.store, name, nearest)


@router.get("/stations/{name}/trend")
def trend(host: Host, name: str) -> answers.LongTerm:
    """The long-term rise of the sea against the land, with the annual means."""
    return long_term.trend(host.store, name)


@router.get("/stations/{name}/notices")
def notices(host: Host, name: str, limit: Limit = 100) -> list[answers.Notice]:
    """What people were told, newest first."""
    return list(map(answers.Notice.model_validate, host.store.notices(name, limit)))


@router.get("/stations/{name}/corrections")
def corrections(host: Host, name: str) -> list[answers.Correction]:
    """What was corrected. A period with no start or no end has null there."""
    return [
        answers.Correction(
            **each._asdict() | {end: None for end in ("since", "until") if abs(getattr(each, end)) >= FOREVER}
        )
        for each in host.store.corrections(name)
    ]


def _row(judged: Judged) -> dict[str, Any]:
    found, high = judged.station, judged.station.next_high_water
    # A rate over twenty minutes says nothing of a wave that turns in ten.
    has_trend = not judged.stale and judged.record.get("level") is not None and judged.condition != "alert"
    return {
        "station": found.name,
        "condition": judged.condition,
        "why": judged.why,
        "now": found.now,
        **{name: judged.record.get(name) for name in ("time", "level", "flag", "reason")},
        "trend": round(found.trend, 3) if has_trend and found.trend is not None else None,
        "alert": judged.alert,
        "age": judged.age and round(judged.age, 1),
        "stale": judged.stale,
        "next_high_water": high and {"time": high[0], "level": high[1]},
        "troubles": [each._replace(text=in_full(each)) for each in found.troubles],
    }


def _ended(name: str, event: str, onset: float) -> dict[str, Any]:
    about = {"station": name, "condition": "alert", "why": "The alert is over.", "alert": None}
    return about | {"id": f"{name}/alert/{event}", "since": onset}


def _alarm(judged: Judged) -> dict[str, Any]:
    found, alert = judged.station, judged.station.alert
    if judged.condition == "crossed":
        since = max(each["since"] for each in found.thresholds.values() if each["crossed"])
        event = since
    elif alert and alert.raised:
        since, event = alert.onset, alert.event or alert.onset
    else:  # known only from its records
        since, event = None, f"after {alert and alert.event}"
    about = {"station": found.name, "condition": judged.condition, "why": judged.why, "alert": judged.alert}
    return about | {"id": f"{found.name}/{judged.condition}/{event}", "since": since}
