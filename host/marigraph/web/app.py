"""The web application: the page, the API, and the two routes for monitoring."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import anyio.to_thread
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.gzip import GZipMiddleware
from starlette.responses import Response
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from marigraph.service.settings import Settings
from marigraph.service.writer import Vitals
from marigraph.store.database import UnknownStationError
from marigraph.web import api, downloads, monitoring
from marigraph.web.answers import Refusal
from marigraph.web.guard import Guard, refusal
from marigraph.web.overview import Overview
from marigraph_core import __version__
from marigraph_core.errors import InputError, MarigraphError

THREADS = 4  # they share one interpreter with the writer, which must keep its turn


def make_app(settings: Settings, vitals: Vitals) -> ASGIApp:
    app = FastAPI(
        title="Marigraph",
        version=__version__,
        openapi_url="/api/openapi.json",
        docs_url=None,  # these two pages load their scripts from the internet
        redoc_url=None,
        responses={"4XX": {"model": Refusal}},
        lifespan=_few_threads,
    )
    app.state.overview = Overview(settings, vitals)
    for routes in (api, downloads, monitoring):
        app.include_router(routes.router)
    for kind in (MarigraphError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _explain)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True))
    return Guard(GZipMiddleware(app, minimum_size=2000, compresslevel=1), settings.web)


@asynccontextmanager
async def _few_threads(_: FastAPI) -> AsyncIterator[None]:
    anyio.to_thread.current_default_thread_limiter().total_tokens = THREADS
    yield


async def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        name = str(first["loc"][1])
        if first["type"].startswith("datetime"):
            return refusal(400, f"{name}: write a time like 2026-03-01T12:00:00Z.")
        return refusal(400, f"{name}: {first['msg'].removeprefix('Value error, ')}.")
    if isinstance(error, HTTPException):
        usual = {404: "There is nothing at this path: /api/openapi.json lists the routes.", 405: "Only GET is served."}
        return refusal(error.status_code, usual.get(error.status_code, error.detail), dict(error.headers or {}))
    status = 404 if isinstance(error, UnknownStationError) else 400 if isinstance(error, InputError) else 503
    return refusal(status, str(error))
