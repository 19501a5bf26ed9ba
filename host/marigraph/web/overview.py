"""All stations, judged and worst first. One list serves every browser, so more of them cost little more."""

import threading
import time
from typing import Annotated, Any, NamedTuple

import numpy as np
from fastapi import Depends, Request

from marigraph.service.messages import Crossing
from marigraph.service.settings import Settings
from marigraph.service.writer import Vitals
from marigraph.store.reader import Station, Store
from marigraph.web.conditions import BLIND_AFTER, METERED_STALE_AFTER, Judged, judge
from marigraph_core.quality import Reason

SHARE_OF_A_CORE = 0.04  # that making the list may take; a longer list is kept for longer
KEPT_FOR = (0.5, 5.0)  # the least and most seconds
MOST_LOOKED_BACK = 100  # stations; any more whose newest record has no level count as blind at once


class Listing(NamedTuple):
    time: float
    stations: list[Judged]


class Overview:
    def __init__(self, settings: Settings, vitals: Vitals) -> None:
        self.settings, self.vitals, self.store = settings, vitals, Store(settings.data_dir)
        self._lock, self._listing, self._expires = threading.Lock(), Listing(0, []), -np.inf

    def listing(self) -> Listing:
        with self._lock:
            if time.monotonic() >= self._expires:
                began, now = time.thread_time(), time.time()
                judged = self._judge(self.store.stations(), now)
                self._listing = Listing(now, sorted(judged, key=lambda each: each.rank))
                self._expires = time.monotonic() + np.clip((time.thread_time() - began) / SHARE_OF_A_CORE, *KEPT_FOR)
            return self._listing

    def station(self, name: str) -> Judged:
        return self._judge([self.store.station(name)], time.time())[0]

    def _judge(self, stations: list[Station], now: float) -> list[Judged]:
        for station in stations:
            station.thresholds = station.thresholds or self._configured(station.name)
        lacking = [each for each in stations if _lacks_a_level(each)][:MOST_LOOKED_BACK]
        levels = {each.name: self._last_level(each) for each in lacking}
        return [judge(each, levels.get(each.name), now, self.vitals.fault is None) for each in stations]

    def _configured(self, name: str) -> dict[str, dict[str, Any]]:
        """The store holds a new station's thresholds only once one is crossed or forecast."""
        return {
            label: Crossing(side="above" if each.sign > 0 else "below", level=each.level).model_dump()
            for label, each in self.settings.station(name).thresholds.items()
        }

    def _last_level(self, station: Station) -> dict[str, Any] | None:
        assert station.latest
        newest = station.latest["time"]
        recent = self.store.series(station.name, newest - BLIND_AFTER, newest)
        if recent.step or not len(rows := np.flatnonzero(~np.isnan(recent.columns["level"]))):
            return None
        found = {name: float(recent.columns[name][rows[-1]]) for name in ("time", "level", "flag", "reason")}
        reason = Reason(int(found["reason"])).label if found["reason"] <= max(Reason) else None
        return found | {"reason": reason}


def _lacks_a_level(station: Station) -> bool:
    latest = station.latest
    return bool(latest and latest["level"] is None and station.now - (latest["time"] or 0) < METERED_STALE_AFTER)


async def _of_the_app(request: Request) -> Overview:
    overview: Overview = request.app.state.overview
    return overview


Host = Annotated[Overview, Depends(_of_the_app)]  # how a route asks for it
