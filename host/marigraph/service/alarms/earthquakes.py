"""Naming an event's likely source, from a server with the FDSN event interface. It never changes an alarm."""

import csv
import math
import urllib.parse
import urllib.request
from collections.abc import Iterator
from concurrent.futures import Future
from datetime import UTC, datetime

from marigraph.geography import Position, great_circle_km
from marigraph.service.alarms.events import SLOWEST_WAVE_KM_PER_S, TRAVEL_ALLOWANCE_S
from marigraph.service.alarms.neighbours import gauge_positions
from marigraph.service.background import in_thread
from marigraph.service.context import Context
from marigraph.service.job import PeriodicJob, Problem
from marigraph.service.settings.alarms import EarthquakeSettings
from marigraph.store import alarms, events
from marigraph.store.alarms import WAVE, Alarm
from marigraph.store.events import Earthquake
from marigraph.text import printable
from marigraph_core.units import SECONDS_PER_DAY

QUERY_PATH = "/fdsnws/event/1/query"
POLL_PERIOD_S = 60
TIMEOUT_S = 20
REPORT_FAILURE_AFTER_S = 900
MOST_BYTES = 1_000_000  # A day has a few dozen earthquakes of magnitude 5, at some 150 bytes each.
LONGEST_NAME = 100

FASTEST_WAVE_KM_PER_S = 0.25  # The speed in the deepest ocean.
LONGEST_RUPTURE_KM = 500  # A wave can start this far from the epicentre.
DEEPEST_SOURCE_KM = 100  # A deeper earthquake hardly moves the sea floor.
# A smaller earthquake makes no wave that a gauge would see far away.
OCEAN_WIDE_MAGNITUDE = 7.5
REGIONAL_RANGE_KM = 1500


class EarthquakeFeed(PeriodicJob):
    """Polls the catalogue all the time, so that the first notification of a wave can already name its source."""

    def __init__(self, context: Context, settings: EarthquakeSettings) -> None:
        self._context = context
        self._settings = settings
        self._catalogue: list[Earthquake] = []
        self._request: Future[list[Earthquake]] | None = None
        self._asked_at = -math.inf
        self._answered_at = context.monotonic()
        self._fault = ""

    def run(self) -> None:
        now = self._context.monotonic()
        if self._request and self._request.done():
            self._take_answer(self._request)
            self._request = None
        if not self._request and now - self._asked_at >= POLL_PERIOD_S:
            self._asked_at = now
            # A simulated gauge, or one that replays a record, can be far from the host's time.
            onsets = [alarm.onset for alarm in self._open_waves()]
            self._request = in_thread(fetch_earthquakes, self._settings, max(onsets, default=self._context.clock()))

    def problems(self) -> Iterator[Problem]:
        if self._fault and self._context.monotonic() - self._answered_at > REPORT_FAILURE_AFTER_S:
            text = f"Alerts do not depend on it, but will name no source ({self._fault}): check earthquakes.url."
            yield Problem("earthquakes", "cannot read the earthquake feed", text)

    def find_sources(self, changed: list[Alarm]) -> None:
        """Give the events of these wave alarms their likely sources."""
        if not self._catalogue:
            return
        db = self._context.db
        positions = gauge_positions(self._context)
        for event in {alarm.event for alarm in changed if alarm.event and not alarm.drill}:
            placed = [alarm for alarm in alarms.of_event(db, event) if alarm.station_id in positions]
            if not placed:
                continue
            first = placed[0]
            found = [each for each in self._catalogue if could_cause(each, positions[first.station_id], first.onset)]
            if found:
                events.set_earthquake(db, event, max(found, key=lambda earthquake: earthquake.magnitude))

    def _take_answer(self, answer: Future[list[Earthquake]]) -> None:
        if error := answer.exception():
            self._fault = printable(str(error))[:LONGEST_NAME] or type(error).__name__
            return
        self._fault = ""
        self._answered_at = self._context.monotonic()
        self._catalogue = answer.result()
        self.find_sources(self._open_waves())

    def _open_waves(self) -> list[Alarm]:
        return [alarm for alarm in alarms.open_of_kind(self._context.db, WAVE) if not alarm.drill]


def could_cause(earthquake: Earthquake, gauge: Position, onset: float) -> bool:
    """Return whether the earthquake's tsunami could have reached a gauge at `onset`, in Unix seconds."""
    distance_km = float(great_circle_km(gauge, earthquake.latitude, earthquake.longitude))
    if (earthquake.depth_km or 0) > DEEPEST_SOURCE_KM:
        return False
    if earthquake.magnitude < OCEAN_WIDE_MAGNITUDE and distance_km > REGIONAL_RANGE_KM:
        return False
    earliest_s = max(distance_km - LONGEST_RUPTURE_KM, 0) / FASTEST_WAVE_KM_PER_S
    latest_s = distance_km / SLOWEST_WAVE_KM_PER_S + TRAVEL_ALLOWANCE_S
    return earliest_s <= onset - earthquake.time <= latest_s


def fetch_earthquakes(settings: EarthquakeSettings, around: float) -> list[Earthquake]:
    """Ask for the earthquakes within a day of a time, in Unix seconds. No position is sent.

    Raises:
        OSError: The server cannot be reached, or refuses.
        ValueError: Its answer is not the FDSN's text format.
    """
    query = {
        "format": "text",
        "starttime": _format_fdsn_time(around - SECONDS_PER_DAY),
        "endtime": _format_fdsn_time(around + SECONDS_PER_DAY),
        "minmagnitude": str(settings.min_magnitude),
    }
    parts = urllib.parse.urlsplit(settings.url)
    path = parts.path.rstrip("/")
    if not path.endswith("/query"):
        path = path.removesuffix(QUERY_PATH.removesuffix("/query")) + QUERY_PATH
    query |= dict(urllib.parse.parse_qsl(parts.query))
    url = parts._replace(path=path, query=urllib.parse.urlencode(query)).geturl()
    with urllib.request.urlopen(url, timeout=TIMEOUT_S) as response:
        body = response.read(MOST_BYTES + 1)
    if len(body) > MOST_BYTES:
        raise ValueError("the answer is larger than 1 MB")
    return parse_fdsn_text(body.decode("utf-8-sig", "replace"))


def parse_fdsn_text(text: str) -> list[Earthquake]:
    """Read the FDSN's text format. A row that lacks a time, a position or a magnitude is left out.

    Raises:
        ValueError: The text is not empty, and does not start with the format's header.
    """
    lines = text.strip().splitlines()
    if not lines:
        return []
    header = [name.strip(" #").lower() for name in lines[0].split("|")]
    if not {"eventid", "time", "latitude", "longitude", "magnitude"} <= set(header):
        raise ValueError("the answer is not in the FDSN's text format")
    found = []
    for row in csv.DictReader(lines[1:], header, restval="", delimiter="|", quoting=csv.QUOTE_NONE):
        try:
            found.append(_parse_row(row))
        except ValueError:
            continue
    return found


def _parse_row(row: dict[str, str]) -> Earthquake:
    time = datetime.fromisoformat(row["time"].strip())
    depth = row.get("depth/km", "").strip()
    earthquake = Earthquake(
        id=printable(row["eventid"].strip())[:LONGEST_NAME],
        time=time.replace(tzinfo=time.tzinfo or UTC).timestamp(),
        latitude=float(row["latitude"]),
        longitude=float(row["longitude"]),
        depth_km=float(depth) if depth else None,
        magnitude=float(row["magnitude"]),
        place=printable(row.get("eventlocationname", "").strip())[:LONGEST_NAME],
    )
    if not math.isfinite(earthquake.latitude + earthquake.longitude + earthquake.magnitude + float(depth or 0)):
        raise ValueError("a number is not finite")
    return earthquake


def _format_fdsn_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S")
