"""Exporting one station's stored levels to a file, in the format that the file's name calls for."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from marigraph.delivery import samples
from marigraph.delivery.channels import CHANNELS, MINUTES
from marigraph.delivery.details import DeliveryDetails
from marigraph.delivery.stationxml import describe_station
from marigraph.formats import write
from marigraph.store import exports, records
from marigraph.store.database import Database
from marigraph.store.records import period_bounds
from marigraph.store.stations import find_station, get_station
from marigraph.text import counted
from marigraph_core.errors import InputError
from marigraph_core.files import whole_file
from marigraph_core.units import SECONDS_PER_DAY

MINISEED_SUFFIXES = (".mseed", ".miniseed")
BUFR_SUFFIXES = (".bufr", ".bufr4")
STATIONXML_SUFFIXES = (".xml",)
NETCDF_SUFFIXES = (".nc", ".nc4")
_CENTRES_SUFFIXES = MINISEED_SUFFIXES + BUFR_SUFFIXES + STATIONXML_SUFFIXES


class ExportOutcome(NamedTuple):
    """What was written, such as "1,440 rows", and what its user should know."""

    summary: str
    notes: list[str]


class _Selection(NamedTuple):
    db: Database
    station: int
    since: float
    until: float
    every: exports.Every
    details: DeliveryDetails
    include_simulated: bool

    @property
    def source(self) -> samples.LevelSource:
        return samples.LevelSource(self.db, self.station, self.include_simulated)

    @property
    def has_simulated(self) -> bool:
        runs = records.simulated_runs(self.db, self.station)
        return any(run.first < self.until and run.last >= self.since for run in runs)


def export(
    folder: Path,
    name: str,
    path: Path,
    *,
    since: float | None = None,
    until: float | None = None,
    every: exports.Every = "record",
    undated: bool = False,
    history: bool = False,
    simulated: bool = False,
    details: DeliveryDetails | None = None,
) -> ExportOutcome:
    """Write a station's corrected levels, whole or not at all.

    Args:
        folder: The host's `data_dir`.
        name: The station.
        path: A name that ends in .csv, .nc, .mseed, .bufr, or .xml for the StationXML that goes with miniSEED.
        since: The start of the period, in Unix seconds.
        until: Its end, which is left out.
        every: Records or means. BUFR always holds minutes, and miniSEED holds minutes beside any records.
        undated: Add, at the end of a CSV, the records that no clock has dated.
        history: Write the station's history instead of its levels.
        simulated: Put a simulator's levels in miniSEED or BUFR, which cannot mark them. Tables always hold them.
        details: The station's codes and position.

    Raises:
        InputError: The station is unknown, or the format cannot hold what is asked for.
    """
    suffix = path.suffix.lower()
    is_csv = suffix not in NETCDF_SUFFIXES + _CENTRES_SUFFIXES
    if undated and (every != "record" or history or not is_csv):
        raise InputError("Undated records fit only a CSV of records: leave out `undated`.")
    if history and not is_csv:
        raise InputError(f"A station's history is a table of text: end the name of {path} in .csv.")
    if every == "hour" and suffix in _CENTRES_SUFFIXES:
        raise InputError(f"{path} would hold levels a minute or less apart: leave out `every`.")
    period = period_bounds(since, until)
    with exports.opened_with_fresh_means(folder, [] if every == "record" else [name]) as db:
        include_simulated = simulated or suffix not in MINISEED_SUFFIXES + BUFR_SUFFIXES
        station = find_station(db, name)
        selection = _Selection(db, station, *period, every, details or DeliveryDetails(), include_simulated)
        if history:
            events = write(exports.history_table(db, selection.station, *period), path)
            return ExportOutcome(counted(events, "event"), [])
        if suffix in _CENTRES_SUFFIXES:
            summary = _write_for_centres(selection, path)
        else:
            summary = _write_table(selection, path, undated)
        return ExportOutcome(summary, list(_notes(selection, undated)))


def _write_table(selection: _Selection, path: Path, undated: bool) -> str:
    db, station, since, until, every, details, _ = selection
    tables = exports.tables(db, station, since, until, every)
    if undated:
        tables = chain(tables, exports.undated(db, station, since, until))
    position = {"latitude": details.latitude, "longitude": details.longitude}
    known = {name: value for name, value in position.items() if value is not None}

    def with_position() -> Iterator[pd.DataFrame]:
        for table in tables:
            table.attrs |= known
            yield table

    return counted(write(with_position(), path, facts=exports.PLACE_FACTS), "row")


def _write_for_centres(selection: _Selection, path: Path) -> str:
    suffix = path.suffix.lower()
    if suffix in STATIONXML_SUFFIXES:
        pieces = iter([describe_station(selection.db, selection.station, selection.details)])
    else:
        pieces = _miniseed(selection) if suffix in MINISEED_SUFFIXES else _bufr(selection)
    with whole_file(path) as scratch, scratch.open("wb") as file:
        size = sum(map(file.write, pieces))
        if not size and selection.has_simulated and not selection.include_simulated:
            raise InputError(
                f"The levels are simulated, and {path} cannot say so: `simulated` writes them, for a trial."
            )
        if not size:
            raise InputError(f"The period has no levels a minute or less apart, which {path} needs: write .csv or .nc.")
    return counted(size, "byte")


def _days(selection: _Selection) -> Iterator[tuple[float, float]]:
    """Cut the period into days, so that memory stays bounded."""
    until = min(selection.until, samples.complete_until(selection.db, selection.station))
    for day in selection.source.days(selection.since, until):
        yield max(day, selection.since), min(day + SECONDS_PER_DAY, until)


def _miniseed(selection: _Selection) -> Iterator[bytes]:
    from marigraph.delivery import miniseed

    code = selection.details.station_code(get_station(selection.db, selection.station).name)
    for channel in CHANNELS if selection.every == "record" else [MINUTES]:
        stream = miniseed.StreamId(selection.details.network, code, channel)
        for day in _days(selection):
            yield miniseed.encode(stream, channel.read(selection.source, *day))


def _bufr(selection: _Selection) -> Iterator[bytes]:
    from marigraph.delivery import bufr

    sender = bufr.Sender.of(get_station(selection.db, selection.station), selection.details)
    return bufr.encode(sender, (selection.source.minute_levels(*day) for day in _days(selection)))


def _notes(selection: _Selection, undated: bool) -> Iterator[str]:
    if "datum" not in exports.attributes(selection.db, selection.station):
        yield "Its datum is not known: set datum in gauge.toml, or use correct --shift 0 --datum NAME."
    if selection.has_simulated and selection.include_simulated:
        yield "The period holds levels from a simulator: do not pass them on as real."
    elif selection.has_simulated:
        yield "The levels from a simulator are left out: `simulated` adds them."
    left_out = exports.count_undated(selection.db, selection.station)
    if left_out and not undated:
        yield f"Records with no date yet are left out ({left_out:,}): `undated` adds them."
