"""The routes that describe all stations at once."""

from typing import Annotated, Any

from fastapi import APIRouter, Query

from marigraph.store.alarms import THRESHOLD, WAVE, Alarm
from marigraph.web import schemas
from marigraph.web.conditions import Assessment, Condition, describe_fault
from marigraph.web.context import Host
from marigraph.web.parameters import MAX_LIMIT, Limit
from marigraph_core import __version__

router = APIRouter(prefix="/api")

SearchText = Annotated[str, Query(max_length=64, description="Part of a name. Case, accents and spaces are ignored.")]


@router.get("/summary")
def summary(host: Host) -> schemas.SummarySchema:
    """Whether to act: how many stations are in each condition, the alarms, and what is wrong with the host."""
    snapshot = host.network.snapshot()
    alarmed = [each for each in snapshot.stations if each.condition in ("alert", "crossed")]
    return schemas.SummarySchema(
        time=snapshot.time,
        version=__version__,
        refresh_seconds=host.refresh_s,
        fault=host.vitals.fault,
        troubles=[_trouble(alarm) for alarm in snapshot.host_faults],
        stations=len(snapshot.stations),
        counts=snapshot.counts,
        alarms=[_station_alarm(each) for each in alarmed],
        ended=[_ended_alert(alarm) for alarm in snapshot.ended_waves if not alarm.drill],
        banners=snapshot.banners,
        standing=len(snapshot.standing_alarms),
    )


@router.get("/stations")
def stations(
    host: Host,
    search: SearchText = "",
    condition: Condition | None = None,
    offset: Annotated[int, Query(ge=0)] = 0,
    limit: Limit = MAX_LIMIT,
) -> schemas.StationListSchema:
    """All stations, worst first."""
    snapshot = host.network.snapshot()
    found = snapshot.search(search, condition)
    rows = [station_row(each) for each in found[offset : offset + limit]]
    return schemas.StationListSchema(time=snapshot.time, matched=len(found), stations=rows)


@router.get("/map")
def positions(host: Host) -> list[schemas.MapStationSchema]:
    """The position and condition of each station that has a position, worst first."""
    listed = host.network.snapshot().stations
    return [schemas.MapStationSchema(**_map_fields(each)) for each in listed if each.has_position]


def station_row(assessment: Assessment) -> dict[str, Any]:
    """Return the fields of `StationRowSchema`."""
    station = assessment.station
    high_water = station.next_high_water
    return {
        **_map_fields(assessment),
        **{name: assessment.record.get(name) for name in ("time", "level", "flag", "reason")},
        "why": assessment.why,
        "unknown": bool(assessment.unknown_because),
        "now": station.now,
        "trend": _trend(assessment),
        "alert": assessment.alert_level,
        "smallest_wave": station.alert.smallest_wave if station.alert and not assessment.unknown_because else None,
        "simulated": bool(station.status and station.status.simulated),
        "age": None if assessment.age is None else round(max(assessment.age, 0), 1),
        "stale": assessment.stale,
        "next_high_water": {"time": high_water[0], "level": high_water[1]} if high_water else None,
        "troubles": [_trouble(alarm) for alarm in assessment.faults],
    }


def _map_fields(assessment: Assessment) -> dict[str, Any]:
    return {
        "station": assessment.station.name,
        "latitude": assessment.station.latitude,
        "longitude": assessment.station.longitude,
        "condition": assessment.condition,
        "wave": next(iter(assessment.waves), None),
    }


def _trend(assessment: Assessment) -> float | None:
    # A rate over twenty minutes says nothing of a wave that turns in ten.
    if assessment.stale or assessment.record.get("level") is None or assessment.condition == "alert":
        return None
    rate = assessment.station.trend
    return None if rate is None else round(rate, 3)


def _trouble(alarm: Alarm) -> schemas.TroubleSchema:
    return schemas.TroubleSchema(kind=alarm.kind, since=alarm.raised_at, text=describe_fault(alarm))


def _station_alarm(assessment: Assessment) -> schemas.StationAlarmSchema:
    kind = WAVE if assessment.condition == "alert" else THRESHOLD
    # A station stays past a threshold, with no alarm, after an operator has dismissed it.
    alarm = next((alarm for alarm in assessment.alarms if alarm.kind == kind and not alarm.drill), None)
    return schemas.StationAlarmSchema(
        id=str(alarm.id) if alarm else assessment.station.name,
        station=assessment.station.name,
        condition=assessment.condition,
        why=assessment.why,
        since=alarm.onset if alarm else None,
        alert=assessment.alert_level,
        exercise=alarm.exercise if alarm else False,
    )


def _ended_alert(alarm: Alarm) -> schemas.StationAlarmSchema:
    return schemas.StationAlarmSchema(
        id=str(alarm.id),
        station=alarm.station,
        condition="alert",
        why="The alert is over.",
        since=alarm.onset,
        alert=None,
        exercise=alarm.exercise,
    )
