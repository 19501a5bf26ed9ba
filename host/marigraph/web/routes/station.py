"""The routes of one station's state, levels, forecast and history."""

import threading
from functools import lru_cache
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Query

from marigraph.store.columns import WEATHER
from marigraph.store.database import FOREVER
from marigraph.store.reader import Store
from marigraph.store.waves import predict_tide
from marigraph.web import schemas
from marigraph.web.context import Host
from marigraph.web.parameters import Limit, Points, Since, Until, resolve_period
from marigraph.web.routes.network import station_row
from marigraph_core.errors import InputError

# The columns of a series, with the decimals of each.
SERIES_COLUMNS = {
    **dict.fromkeys(("level", "low", "high", "level_filtered"), 4),
    **dict.fromkeys(("flag", "reason", "alert", "rejected", "seconds"), 0),
    **dict.fromkeys((*WEATHER, "centre"), 2),
    "level_raw": 4,
    "uncertainty": 4,
    "departure": 3,
    "range_mm": 1,
}
CACHED_TRENDS = 256

router = APIRouter(prefix="/api/stations/{name}")
ColumnNames = Annotated[str, Query(max_length=500, description="Names, with commas between; by default all")]
_trend_lock = threading.Lock()  # Pages that open together wait for one fit.


@router.get("")
def station(host: Host, name: str) -> schemas.StationSchema:
    """One station, with its newest record, alert, alarms, thresholds and health."""
    assessment = host.network.station(name)
    about = host.store.about(name)
    status = assessment.station.status
    latest = assessment.station.latest
    if latest and latest["time"] is not None:
        latest = latest | {"time": schemas.to_iso_times(np.array([latest["time"]]))[0]}
    return schemas.StationSchema(
        **station_row(assessment),
        **{field: about.get(field) for field in ("datum", "bench_mark", "first", "last")},
        **{field: getattr(status, field, None) for field in ("version", "setup", "health", "step")},
        datum_shift=assessment.station.datum_shift,
        latest=latest,
        alert_state=assessment.station.alert,
        alarms=assessment.alarms,
        thresholds=assessment.station.thresholds,
    )


@router.get("/series")
def series(
    host: Host, name: str, since: Since = None, until: Until = None, points: Points = 1000, columns: ColumnNames = ""
) -> schemas.SeriesSchema:
    """The records, if there are at most `points`; or else about that many means, whose `low` and `high` keep peaks."""
    names = _parse_column_names(columns)
    start, end = resolve_period(host.store, name, since, until)
    found = host.store.series(name, start, end, points)
    table = found.columns
    # Every column is answered for records and for means, so that a caller need not know which it will get.
    missing = np.full(len(table["time"]), np.nan)
    values = {column: schemas.to_json_numbers(table.get(column, missing), SERIES_COLUMNS[column]) for column in names}
    if "reason" in values:
        values["reason"] = [schemas.REASON_LABELS.get(code) for code in values["reason"]]
    return schemas.SeriesSchema(station=name, step=found.step, time=schemas.to_iso_times(table["time"]), columns=values)


@router.get("/tide")
def tide(
    host: Host, name: str, since: Since = None, until: Until = None, points: Points = 289
) -> schemas.TideSchema | None:
    """The predicted tide at even times from `since` to `until`, both included. Null before the first fit."""
    start, end = resolve_period(host.store, name, since, until)
    times = np.unique(np.linspace(start, end, points).round())
    levels = predict_tide(host.store, name, times)
    if levels is None:
        return None
    return schemas.TideSchema(time=schemas.to_iso_times(times), tide=schemas.to_json_numbers(levels))


@router.get("/forecast")
def forecast(host: Host, name: str) -> dict[str, Any] | None:
    """The last forecast, as it was published on MQTT. Null before the first."""
    return host.store.forecast(name)


@router.get("/scores")
def scores(host: Host, name: str, days: Annotated[float, Query(gt=0, le=366)] = 30) -> list[schemas.ScoreSchema]:
    """How the forecasts of the last `days` compared with what came, for each lead."""
    return [schemas.ScoreSchema.model_validate(score) for score in host.store.scores(name, days)]


@router.get("/trend")
def trend(host: Host, name: str) -> schemas.TrendSchema:
    """The long-term rise of the sea against the land, with the annual means."""
    with _trend_lock:
        return _fit_trend(host.store, name, host.store.edition(name))


@router.get("/notices")
def notices(host: Host, name: str, limit: Limit = 100) -> list[schemas.NotificationSchema]:
    """The notifications about this station, newest first, and whether each was delivered."""
    return [schemas.NotificationSchema.model_validate(each) for each in host.desk.notifications(name, limit)]


@router.get("/corrections")
def corrections(host: Host, name: str) -> list[schemas.CorrectionSchema]:
    """What was corrected. A period with no start or no end has null there."""
    found = []
    for correction in host.store.corrections(name):
        fields = correction._asdict()
        unbounded = {end: None for end in ("since", "until") if abs(fields[end]) >= FOREVER}
        found.append(schemas.CorrectionSchema(**fields | unbounded))
    return found


@router.get("/history")
def history(host: Host, name: str) -> list[schemas.HistorySchema]:
    """Visits, equipment, levellings, staff checks, moves and corrections, newest first."""
    return [schemas.HistorySchema.model_validate(entry) for entry in host.store.history(name)]


def _parse_column_names(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",") if name.strip() not in ("", "time")]
    for name in names:
        if name not in SERIES_COLUMNS:
            raise InputError(f"columns: there is no {name!r}; choose from {', '.join(SERIES_COLUMNS)}.")
    return names or list(SERIES_COLUMNS)


@lru_cache(CACHED_TRENDS)
def _fit_trend(store: Store, name: str, edition: int) -> schemas.TrendSchema:
    """A fit reads every hour of the record, so it is cached until the station's `edition` changes."""
    from marigraph.trends import fit_trend  # This imports SciPy, which the host need not load until now.

    try:
        fit = fit_trend(store.monthly(name))
    except InputError as error:
        return schemas.TrendSchema(notes=[str(error)])
    years = fit.annual.index.to_numpy(int)
    return schemas.TrendSchema(
        relative={"rate": round(fit.relative.rate, 2), "ci95": round(fit.relative.ci95, 2)},
        year=years.tolist(),
        level=schemas.to_json_numbers(np.asarray(fit.annual, np.float64)),
        line=schemas.to_json_numbers(fit.line(years + 0.5)),
        notes=fit.notes,
    )
