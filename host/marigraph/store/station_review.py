"""Running `marigraph.review` on a station in the store, with its nearest neighbours."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from marigraph.corrections import Correction, write_corrections
from marigraph.geography import Position, great_circle_km
from marigraph.review import Finding, Review, review_record
from marigraph.store import exports, means, records, time_shifts
from marigraph.store.database import Database, opened
from marigraph.store.findings import StoredFinding, list_findings
from marigraph.store.station_history import format_time
from marigraph.store.stations import StationRow, get_station, list_stations
from marigraph_core.errors import InputError
from marigraph_core.units import SECONDS_PER_DAY, SECONDS_PER_MINUTE

REVIEWED_PERIOD_S = 400 * SECONDS_PER_DAY  # A little over a year resolves the tide's main constituents.
REVIEWED_STEP_S = 10 * SECONDS_PER_MINUTE
REPORTED_FOR_S = 30 * SECONDS_PER_DAY  # The daily review is silent about a fault that ended longer ago.
MAX_NEIGHBOURS = 2
MAX_NEIGHBOUR_DISTANCE_KM = 400
FOLDER_NAME = "reviews"


def review_station(db: Database, station: int, until: float, latitude: float | None = None) -> Review:
    """Review the corrected levels of the 400 days before `until`.

    Args:
        db: The store.
        station: The station's id.
        until: In Unix seconds.
        latitude: In degrees north, if it is not to be taken from the store.

    Raises:
        InputError: The latitude is not known, or there are too few levels.
    """
    row = get_station(db, station)
    if latitude is None and row.latitude is None:
        raise InputError(f"The latitude of {row.name} is not known: give it under [stations.{row.name}] in host.toml.")
    since = until - REVIEWED_PERIOD_S
    neighbours = {}
    for other in _stations_near(db, row):
        levels = exports.hourly_table(db, other.id, since, until)
        if levels["level"].notna().any():
            neighbours[other.name] = levels
        if len(neighbours) == MAX_NEIGHBOURS:
            break
    return review_record(_levels(db, station, since, until), latitude, neighbours=neighbours)


def run_daily_review(folder: Path, station: int, latitude: float | None) -> list[StoredFinding]:
    """Return a station's recent findings, and write their report and their corrections in `folder`/reviews.

    A finding is taken up only when the review is confident of it. It then stays for as long as it is found at all, so
    that its alarm does not come and go. This only reads the store, so it can run in another process.
    """
    with opened(folder) as db:
        name = get_station(db, station).name
        report_path = folder / FOLDER_NAME / f"{name}.html"
        list_path = report_path.with_suffix(".csv")
        cure = f"Read {report_path}, and if you agree run 'marigraph correct {name} --corrections {list_path}'."
        newest = records.newest_time(db, station) or 0
        try:
            review = review_station(db, station, newest + 1, latitude)
        except InputError:
            return []  # It has too few levels as yet.
        standing = [finding for owner, _, finding in list_findings(db) if owner == station]
        findings = []
        lines = []
        for finding in review.findings:
            stored = _as_stored(finding, cure)
            is_believed = finding.confident or any(map(stored.is_same_as, standing))
            if is_believed and finding.corrections() and stored.until > newest - REPORTED_FOR_S:
                findings.append(stored)
                lines += [_in_recorded_times(db, station, line) for line in finding.corrections()]
    if findings:
        report_path.parent.mkdir(exist_ok=True)
        review.write_report(report_path)
        write_corrections(lines, list_path)
    else:
        report_path.unlink(missing_ok=True)
        list_path.unlink(missing_ok=True)
    return findings


def _as_stored(finding: Finding, cure: str) -> StoredFinding:
    since = finding.since.timestamp()
    until = finding.until.timestamp()
    end = "" if finding.ongoing else f" until {format_time(until)}"
    return StoredFinding(finding.kind, since, until, f"{finding.summary}, from {format_time(since)}{end}. {cure}")


def _levels(db: Database, station: int, since: float, until: float) -> pd.DataFrame:
    """Each mean is stamped with its levels' mean time, so that it shows no clock error of its own."""
    table = means.read(db, station, REVIEWED_STEP_S, since, until)
    table["time"] = table["time"] + np.nan_to_num(table["centre"])
    weather = [name for name in ("pressure", "wind_speed", "wind_direction") if not np.isnan(table[name]).all()]
    frame = exports.as_frame(table, ["level", "flag", "reason", *weather])
    frame.attrs = exports.attributes(db, station, since, until)
    return frame


def _stations_near(db: Database, station: StationRow) -> list[StationRow]:
    """Return the others within reach, nearest first."""
    if station.latitude is None or station.longitude is None:
        return []
    others = [other for other in list_stations(db) if other.id != station.id]
    # A station with no position gets the distance NaN, which is never within reach.
    latitudes, longitudes = np.array([(each.latitude, each.longitude) for each in others], float).reshape(-1, 2).T
    distances_km = great_circle_km(Position(station.latitude, station.longitude), latitudes, longitudes)
    return [others[index] for index in distances_km.argsort() if distances_km[index] <= MAX_NEIGHBOUR_DISTANCE_KM]


def _in_recorded_times(db: Database, station: int, line: Correction) -> Correction:
    """The review saw corrected times, but a list is in the times as they were recorded."""
    since, until = time_shifts.recorded_period(db, station, line.since, line.until)
    return replace(line, since=since, until=until) if since < until else line
