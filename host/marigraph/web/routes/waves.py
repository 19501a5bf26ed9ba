"""The routes of waves: one station's alerts, and the events that join several stations' alerts."""

import csv
import io
from collections import defaultdict
from typing import Any

import numpy as np
from fastapi import APIRouter, HTTPException
from starlette.responses import Response

from marigraph.geography import Position, great_circle_km
from marigraph.store.alarms import WAVE, Alarm
from marigraph.store.events import WaveEvent
from marigraph.store.photos import StoredPhoto
from marigraph.store.waves import Wave, wave_period
from marigraph.web import schemas
from marigraph.web.conditions import Assessment
from marigraph.web.context import Host, WebContext
from marigraph.web.parameters import MAX_LIMIT, Limit, PathId, QueryTime
from marigraph.web.traces import WaveRequest

STATION_TRACE_POINTS = 1500
EVENT_TRACE_POINTS = 500
MAX_NEIGHBOURS = 3
TABLE_COLUMNS = (
    *("station", "latitude", "longitude", "arrival", "onset", "end", "height", "at_least", "crest", "trough"),
    *("period", "alert", "agreement", "state", "exercise"),
)

router = APIRouter(prefix="/api")


@router.get("/stations/{name}/alerts")
def alerts(host: Host, name: str, limit: Limit = 100) -> list[schemas.AlertSchema]:
    """Past and present alerts, newest first. Drills are left out."""
    return [schemas.AlertSchema(**_alert_fields(alarm)) for alarm in _station_alerts(host, name)[:limit]]


@router.get("/stations/{name}/wave")
def wave(host: Host, name: str, onset: QueryTime | None = None, drills: bool = False) -> schemas.WaveSchema | None:
    """The de-tided wave of the newest alert, or of the one that began nearest to `onset`. Null if there was none."""
    alarms = _station_alerts(host, name, drills)
    if not alarms:
        return None
    alarm = alarms[0]
    if onset:
        alarm = min(alarms, key=lambda each: abs(each.onset - onset.timestamp()))
    found = host.traces.get(WaveRequest.of([alarm]), STATION_TRACE_POINTS)
    return schemas.WaveSchema(
        **_alert_fields(alarm),
        **_measure_fields(found, [alarm]),
        **_trace_fields(found),
        photographs=[] if alarm.drill else _photographs(host, name, alarm),
    )


@router.get("/stations/{name}/photographs/{number}", response_class=Response)
def photograph(host: Host, name: str, number: PathId) -> Response:
    """A JPEG that the gauge took during an alert. The wave lists them."""
    image = host.store.photograph(name, number)
    if image is None:
        raise HTTPException(404)
    return Response(image, media_type="image/jpeg")


@router.get("/events")
def events(host: Host, limit: Limit = 50) -> list[schemas.EventSchema]:
    """Events, newest first. An event is the alerts that one wave could explain."""
    return [schemas.EventSchema.model_validate(each) for each in host.desk.events(limit)]


@router.get("/events/{number}")
def event(host: Host, number: PathId) -> schemas.EventDetailSchema:
    """One event, with each station's arrival, height, period and de-tided trace."""
    found = host.desk.event(number)
    snapshot = host.network.snapshot()
    assessments = {each.station.name: each for each in snapshot.stations}
    since, until = _event_period(found)
    clocks = [assessments[name].station.now for name in found.stations if name in assessments and not found.drill]
    return schemas.EventDetailSchema(
        **dict(schemas.EventSchema.model_validate(found)),
        since=since,
        until=min(until, max(clocks, default=snapshot.time)),
        arrivals=_arrivals(host, found, assessments),
        neighbours=[] if found.drill else _neighbours(host, found, assessments),
    )


@router.get("/events/{number}/table.csv", response_class=Response)
def event_table(host: Host, number: PathId) -> Response:
    """The event's table of arrival, height and period, as a file."""
    found = event(host, number)
    text = io.StringIO()
    writer = csv.DictWriter(text, TABLE_COLUMNS, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    for arrival in found.arrivals:
        fields = arrival.model_dump(mode="json")
        writer.writerow(fields["alarm"] | fields | {"alert": arrival.alarm.level})
    file_name = f"{'exercise' if found.exercise else 'event'}_{found.id}_{found.onset:%Y%m%dT%H%MZ}.csv"
    headers = {"Content-Disposition": f'attachment; filename="{file_name}"'}
    return Response(text.getvalue(), headers=headers, media_type="text/csv")


def _station_alerts(host: WebContext, name: str, with_drills: bool = False) -> list[Alarm]:
    alarms = [alarm for alarm in host.desk.alarms(name, WAVE, MAX_LIMIT) if with_drills or not alarm.drill]
    return sorted(alarms, key=lambda alarm: -alarm.onset)


def _photographs(host: WebContext, name: str, alarm: Alarm) -> list[StoredPhoto]:
    """An alarm can span several of the gauge's alerts, so a photograph belongs to it by its time or by its id."""
    _, until = wave_period(alarm.onset, alarm.end)
    taken = host.store.photographs(name)
    return [photo for photo in taken if photo.event == alarm.key or alarm.onset <= photo.time < until]


def _event_period(found: WaveEvent) -> tuple[float, float]:
    end = None if found.is_open else max(alarm.end or 0 for alarm in found.alarms)
    return wave_period(found.onset, end)


def _arrivals(
    host: WebContext, found: WaveEvent, assessments: dict[str, Assessment]
) -> list[schemas.EventStationSchema]:
    by_station = defaultdict(list)
    for alarm in found.alarms:
        by_station[alarm.station or ""].append(alarm)
    period = _event_period(found)
    rows = []
    for name, alarms in by_station.items():
        measured = host.traces.get(WaveRequest.of(alarms), EVENT_TRACE_POINTS, period, len(by_station))
        # A station that has since been retired is not in the list.
        assessment = assessments.get(name) or host.network.station(name)
        row = schemas.EventStationSchema(
            **_station_fields(assessment, found),
            **_measure_fields(measured, alarms),
            **_trace_fields(measured),
            alarm=min(alarms, key=lambda alarm: alarm.rank),
        )
        rows.append(row)
    return sorted(rows, key=lambda row: row.arrival)


def _neighbours(
    host: WebContext, found: WaveEvent, assessments: dict[str, Assessment]
) -> list[schemas.NeighbourSchema]:
    """Return the nearest gauges with no alert, whose traces help to tell a wave from a fault of one gauge."""
    members = set(found.stations)
    gauges = [each for each in assessments.values() if each.condition != "archive" and each.has_position]
    inside = [each.station for each in gauges if each.station.name in members]
    outside = [each for each in gauges if each.station.name not in members]
    if not inside or not outside:
        return []
    latitudes = np.array([each.station.latitude for each in outside])
    longitudes = np.array([each.station.longitude for each in outside])
    origins = np.array([(station.latitude, station.longitude) for station in inside])
    distances = np.min([great_circle_km(Position(*origin), latitudes, longitudes) for origin in origins], axis=0)
    rows = []
    for index in distances.argsort()[:MAX_NEIGHBOURS]:
        request = WaveRequest(outside[index].station.name, found.onset)
        trace = host.traces.get(request, EVENT_TRACE_POINTS, _event_period(found), len(members))
        fields = _station_fields(outside[index], found) | _trace_fields(trace)
        rows.append(schemas.NeighbourSchema(**fields, distance_km=round(distances[index])))
    return rows


def _station_fields(assessment: Assessment, found: WaveEvent) -> dict[str, Any]:
    return {
        "station": assessment.station.name,
        "latitude": assessment.station.latitude,
        "longitude": assessment.station.longitude,
        "unknown": assessment.unknown_because if found.is_open else None,
    }


def _alert_fields(alarm: Alarm) -> dict[str, Any]:
    direction = None
    if alarm.peak:
        direction = "rise" if alarm.peak > 0 else "fall"
    return {
        "event": alarm.key or None,
        "onset": alarm.onset,
        "ended": alarm.end,
        "alert": alarm.level,
        "peak": alarm.peak,
        "direction": direction,
        "alarm": alarm,
    }


def _measure_fields(measured: Wave, alarms: list[Alarm]) -> dict[str, Any]:
    at_least = measured.off_scale or any(alarm.at_least for alarm in alarms)
    return vars(measured.measures) | {"at_least": at_least}


def _trace_fields(measured: Wave) -> dict[str, Any]:
    return {
        "time": schemas.to_iso_times(measured.times.round()),
        "departure": schemas.to_json_numbers(measured.residual, 3),
    }
