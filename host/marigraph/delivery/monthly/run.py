"""Making one month's delivery for all stations."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from marigraph.delivery.details import DeliveryDetails
from marigraph.delivery.monthly import copernicus, psmsl, uhslc
from marigraph.delivery.monthly.month import Month, StationMonth
from marigraph.delivery.monthly.report import MonthlyReport, StationOutcome
from marigraph.review import Finding
from marigraph.store import exports, records
from marigraph.store.database import Database, opened
from marigraph.store.station_review import review_station
from marigraph.store.stations import find_station, list_stations
from marigraph.text import counted
from marigraph_core.errors import InputError, MarigraphError
from marigraph_core.files import whole_file
from marigraph_core.units import SECONDS_PER_DAY

REPORT_NAME = "report.html"
REVIEW_AFTER_MONTH_S = 30 * SECONDS_PER_DAY  # Later levels help to judge the month's last days.


class MonthlyOutcome(NamedTuple):
    """The report's table of stations, and what needs a person's attention before the files are sent."""

    summary: pd.DataFrame
    warnings: list[str]


def stations_to_report(folder: Path, month: Month, is_retired: Callable[[str], bool]) -> list[str]:
    """Return the stations that have records in the month, or whose gauge had begun and should have sent some."""
    names = []
    with opened(folder) as db:
        for station in list_stations(db):
            last = records.newest_time(db, station.id, month.until)
            expects_records = station.heard is not None and not is_retired(station.name)
            if last is not None and (last >= month.since or expects_records):
                names.append(station.name)
    return sorted(names)


def deliver_month(
    folder: Path,
    month: Month,
    stations: Mapping[str, DeliveryDetails],
    output: Path,
    advance: Callable[[], None] = lambda: None,
) -> MonthlyOutcome:
    """Write the report, and each station's files in the folders psmsl, uhslc and copernicus.

    A station whose files cannot be made gets a warning, and does not stop the others.

    Args:
        folder: The host's `data_dir`.
        month: The month.
        stations: The details of each station, by name.
        output: The folder to write in. It is made if it is not there.
        advance: Called after each station.

    Raises:
        MarigraphError: A station is unknown, there is none, or `output` cannot be written.
    """
    if not stations:
        raise InputError(f"No station has records in {month} or before it: give another `month`.")
    report = MonthlyReport(month)
    warnings = []
    with exports.opened_with_fresh_means(folder, list(stations)) as db:
        ids = {name: find_station(db, name) for name in stations}
        _make_folder(output)
        for name, details in stations.items():
            outcome = _deliver_station(db, StationMonth.read(db, ids[name], month, details), output)
            report.add(outcome)
            warnings += [f"{name}: {warning}" for warning in outcome.warnings]
            advance()
    report.page().write(output / REPORT_NAME)
    return MonthlyOutcome(report.summary(), warnings)


def _deliver_station(db: Database, data: StationMonth, output: Path) -> StationOutcome:
    findings, review_notes = _review(db, data)
    obstacle = _find_obstacle(data)
    files = [] if obstacle else _write_files(data, output)
    warnings = [f"No files were made. {obstacle}"] if obstacle else _cautions(data, findings or [])
    corrections = exports.corrections_in_period(db, data.station.id, data.month.since, data.month.until)
    return StationOutcome(data, corrections, findings, review_notes, files, warnings)


def _review(db: Database, data: StationMonth) -> tuple[list[Finding] | None, list[str]]:
    month = data.month
    try:
        review = review_station(db, data.station.id, month.until + REVIEW_AFTER_MONTH_S, data.details.latitude)
    except InputError as error:
        return None, [f"No review was possible. {error}"]
    findings = [
        finding
        for finding in review.findings
        if finding.since.timestamp() < month.until and finding.until.timestamp() > month.since
    ]
    return findings, review.notes


def _find_obstacle(data: StationMonth) -> str | None:
    if not data.has_levels:
        return "The month has no levels."
    if data.changes_datum:
        return "The datum changes within the month: put all levels on one with marigraph correct."
    try:
        data.details.position(data.station)
    except InputError as error:
        return str(error)
    return None


def _cautions(data: StationMonth, findings: list[Finding]) -> list[str]:
    cautions = []
    if "datum" not in data.facts:
        cautions.append("Its datum is not known, and every centre asks for it: set datum in gauge.toml.")
    faults = [finding for finding in findings if finding.confident and finding.corrections()]
    if faults:
        cautions.append(f"The review found {counted(len(faults), 'fault')}: correct that before you send the files.")
    if data.missing_days > uhslc.MOST_MISSING_DAYS:
        centres = "the UHSLC and the PSMSL" if pd.isna(data.monthly["level"].iloc[-1]) else "the UHSLC"
        cautions.append(f"{data.missing_days} days are missing, so {centres} will give this month no mean.")
    return cautions


def _write_files(data: StationMonth, output: Path) -> list[str]:
    """Return the files' paths within `output`."""
    name = data.station.name
    texts = {
        f"psmsl/{name}_monthly.txt": psmsl.monthly_text(data),
        f"psmsl/{name}_annual.txt": psmsl.annual_text(data),
        f"psmsl/{name}_notes.txt": psmsl.notes_text(data),
        f"uhslc/{name}/{uhslc.file_name(data)}": uhslc.hourly_text(data),
    }
    files = [path for path, text in texts.items() if text]
    for path in files:
        _make_folder((output / path).parent)
        with whole_file(output / path) as scratch:
            scratch.write_text(texts[path], "utf-8")
    netcdf = f"copernicus/{copernicus.file_name(data)}"
    _make_folder((output / netcdf).parent)
    copernicus.write(data, output / netcdf)
    return [*files, netcdf]


def _make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise MarigraphError(f"Cannot make the folder {path} ({error.strerror}): choose another place.") from error
