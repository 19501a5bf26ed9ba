"""What the routes work with: the store, the alarms, the service's state, and the caches that browsers share."""

import time
from typing import Annotated

import anyio
from fastapi import Depends, Request

from marigraph.service.alarms.desk import AlarmDesk
from marigraph.service.settings import Settings
from marigraph.service.writer import Vitals
from marigraph.store.reader import Store
from marigraph.web.network import NetworkAssessor
from marigraph.web.traces import Traces


class WebContext:
    """One for each server."""

    def __init__(self, settings: Settings, vitals: Vitals) -> None:
        self.vitals = vitals
        self.refresh_s = settings.web.refresh_seconds
        self.store = Store(settings.data_dir)
        self.desk = AlarmDesk(settings.data_dir, clock=time.time)
        self.network = NetworkAssessor(settings, vitals, self.store, self.desk)
        self.traces = Traces(self.store, self.desk)
        # Downloads are written one at a time, because NetCDF's library is not thread-safe.
        self.download_limiter = anyio.CapacityLimiter(1)
        self.pending_downloads = 0


async def _get_context(request: Request) -> WebContext:
    context: WebContext = request.app.state.context
    return context


Host = Annotated[WebContext, Depends(_get_context)]  # A route names this type to be given the context.
