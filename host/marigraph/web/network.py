"""The whole network at one moment. One snapshot serves every browser, so more of them cost little more."""

import re
import time
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from marigraph.service.alarms.desk import AlarmDesk
from marigraph.service.messages import Crossing
from marigraph.service.settings import Settings
from marigraph.service.writer import Vitals
from marigraph.store.alarms import WAVE, Alarm
from marigraph.store.reader import StationSummary, Store
from marigraph.web.banners import make_banners
from marigraph.web.cache import BudgetedCache
from marigraph.web.conditions import CONDITIONS_WORST_FIRST, METERED_STALE_AFTER_S, Assessment, Condition
from marigraph.web.schemas import REASON_LABELS, BannerSchema
from marigraph_core.units import SECONDS_PER_DAY

SNAPSHOT_CPU_FRACTION = 0.04
MIN_SNAPSHOT_LIFETIME_S = 0.5
MAX_SNAPSHOT_LIFETIME_S = 5.0
BLIND_AFTER_S = 60  # A shorter time with no level is a bird or a spike.
MAX_LOOK_BACKS = 100  # Any further stations whose newest record has no level count as blind at once.
MAX_RECENT_WAVES = 500
# Unicode does not decompose these letters into a plain letter and an accent.
PLAIN_SPELLINGS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "æ": "ae", "œ": "oe", "\u0131": "i"}
)


@dataclass(frozen=True)
class NetworkSnapshot:
    """`time` is by the host's clock. Stations and standing alarms are listed worst first."""

    time: float
    stations: list[Assessment]
    counts: dict[Condition, int]
    standing_alarms: list[Alarm]
    ended_waves: list[Alarm]  # Those that ended within a day.
    banners: list[BannerSchema]

    @property
    def host_faults(self) -> list[Alarm]:
        """The open alarms that concern the host itself."""
        return [alarm for alarm in self.standing_alarms if alarm.station is None and alarm.is_open]

    def search(self, text: str, condition: Condition | None) -> list[Assessment]:
        """Return the stations whose names hold `text`, whatever its case, accents, spaces and punctuation."""
        found = [each for each in self.stations if condition is None or each.is_in(condition)]
        if not text:
            return found
        wanted = _search_key(text)
        return [each for each in found if wanted in _search_key(each.station.name)]


class NetworkAssessor:
    """Assesses stations. Any thread may call."""

    def __init__(self, settings: Settings, vitals: Vitals, store: Store, desk: AlarmDesk) -> None:
        self._settings = settings
        self._vitals = vitals
        self._store = store
        self._desk = desk
        self._cache = BudgetedCache[NetworkSnapshot](
            SNAPSHOT_CPU_FRACTION, MIN_SNAPSHOT_LIFETIME_S, MAX_SNAPSHOT_LIFETIME_S
        )

    def snapshot(self) -> NetworkSnapshot:
        """Return all stations and alarms, as they were at most five seconds ago."""
        return self._cache.get(None, self._take_snapshot)

    def invalidate(self) -> None:
        """Make the next snapshot a new one, so that an operator's action shows at once."""
        self._cache.clear()

    def station(self, name: str) -> Assessment:
        """Return one station as it is now, or raise UnknownStationError."""
        return self._assess([self._store.station(name)], self._desk.standing(), time.time())[0]

    def _take_snapshot(self) -> NetworkSnapshot:
        now = time.time()
        standing = self._desk.standing()
        listed = self._store.stations(expects_gauge=self._settings.expects_gauge)
        stations = sorted(self._assess(listed, standing, now), key=lambda each: each.rank)
        counts = {condition: sum(each.is_in(condition) for each in stations) for condition in CONDITIONS_WORST_FIRST}
        recent_waves = self._desk.alarms(kind=WAVE, limit=MAX_RECENT_WAVES)
        ended = [wave for wave in recent_waves if wave.state == "ended" and now - wave.changed_at < SECONDS_PER_DAY]
        return NetworkSnapshot(now, stations, counts, standing, ended, make_banners(standing, self._desk))

    def _assess(self, stations: list[StationSummary], standing: list[Alarm], now: float) -> list[Assessment]:
        open_alarms = defaultdict(list)
        for alarm in standing:
            if alarm.is_open:
                open_alarms[alarm.station].append(alarm)
        without_level = [station for station in stations if _has_just_lost_level(station)][:MAX_LOOK_BACKS]
        last_levels = {station.name: self._last_record_with_level(station) for station in without_level}
        host_can_hear = self._vitals.fault is None
        for station in stations:
            self._add_settings(station)
        return [
            Assessment(
                station=station,
                record=last_levels.get(station.name) or station.latest or {},
                alarms=open_alarms[station.name],
                now=now,
                expects_gauge=self._settings.expects_gauge(station.name, has_history=bool(station.latest)),
                host_can_hear=host_can_hear,
            )
            for station in stations
        ]

    def _add_settings(self, station: StationSummary) -> None:
        """Fill in from host.toml what the store does not hold. It holds thresholds only once one is crossed."""
        configured = self._settings.station(station.name)
        if station.latitude is None:
            station.latitude = configured.latitude
        if station.longitude is None:
            station.longitude = configured.longitude
        if not station.thresholds:
            station.thresholds = {
                name: Crossing(side=threshold.side, level=threshold.level).model_dump()
                for name, threshold in configured.thresholds.items()
            }

    def _last_record_with_level(self, station: StationSummary) -> dict[str, Any] | None:
        assert station.latest
        newest = station.latest["time"]
        recent = self._store.series(station.name, newest - BLIND_AFTER_S, newest)
        rows = np.flatnonzero(~np.isnan(recent.columns["level"]))
        if recent.step or not len(rows):
            return None
        record = {name: float(recent.columns[name][rows[-1]]) for name in ("time", "level", "flag", "reason")}
        return record | {"reason": REASON_LABELS.get(record["reason"])}


def _has_just_lost_level(station: StationSummary) -> bool:
    latest = station.latest
    if not latest or latest["level"] is not None or latest["time"] is None:
        return False
    return bool(station.now - latest["time"] < METERED_STALE_AFTER_S)


def _search_key(text: str) -> str:
    # Decomposing puts each accent in a character of its own, which is then removed with the punctuation.
    decomposed = unicodedata.normalize("NFKD", text.casefold().translate(PLAIN_SPELLINGS))
    return re.sub(r"[\W_]", "", decomposed)
