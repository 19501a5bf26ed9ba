"""The web application: the routes, the page's files, and the errors."""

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
from marigraph.store.alarms import UnknownAlarmError
from marigraph.store.stations import UnknownStationError
from marigraph.web.context import WebContext
from marigraph.web.guard import Guard, error_response
from marigraph.web.routes import alarms, downloads, monitoring, network, station, waves
from marigraph.web.schemas import ErrorSchema
from marigraph_core import __version__
from marigraph_core.errors import InputError, MarigraphError

WORKER_THREADS = 6  # They share one interpreter with the writer, which must keep its turn.
PAGE_FOLDER = Path(__file__).with_name("page")
HTTP_ERROR_MESSAGES = {
    404: "There is nothing at this path: /api/openapi.json lists the routes.",
    405: "This path does not take that method: /api/openapi.json lists the routes.",
}


def make_app(settings: Settings, vitals: Vitals) -> ASGIApp:
    """Return the whole application, behind its guard.

    Raises:
        InputError: If the password file cannot be read, or the password is too short.
    """
    app = FastAPI(
        title="Marigraph",
        version=__version__,
        openapi_url="/api/openapi.json",
        docs_url=None,  # FastAPI's two pages of documentation load their scripts from the internet.
        redoc_url=None,
        responses={"4XX": {"model": ErrorSchema}},
        lifespan=_limit_threads,
        exception_handlers={
            MarigraphError: _on_marigraph_error,
            RequestValidationError: _on_invalid_request,
            HTTPException: _on_http_error,
        },
    )
    app.state.context = WebContext(settings, vitals)
    for module in (network, station, waves, alarms, downloads, monitoring):
        app.include_router(module.router)
    app.mount("/", StaticFiles(directory=PAGE_FOLDER, html=True))
    return Guard(GZipMiddleware(app, minimum_size=2000, compresslevel=1), settings.web)


@asynccontextmanager
async def _limit_threads(_: FastAPI) -> AsyncIterator[None]:
    anyio.to_thread.current_default_thread_limiter().total_tokens = WORKER_THREADS
    yield


async def _on_marigraph_error(request: Request, error: MarigraphError) -> Response:
    if isinstance(error, UnknownStationError | UnknownAlarmError):
        status = 404
    elif isinstance(error, InputError):
        status = 400
    else:
        status = 503
    return error_response(request.headers, status, str(error))


async def _on_invalid_request(request: Request, error: RequestValidationError) -> Response:
    first = error.errors()[0]
    # The location is "query", "path" or "body", and then the field's name if it has one.
    location = first["loc"]
    name = location[1] if len(location) > 1 and isinstance(location[1], str) else location[0]
    problem = first["msg"].removeprefix("Value error, ")
    if first["type"].startswith("datetime"):
        problem = "write a time like 2026-03-01T12:00:00Z"
    return error_response(request.headers, 400, f"{name}: {problem}.")


async def _on_http_error(request: Request, error: HTTPException) -> Response:
    message = HTTP_ERROR_MESSAGES.get(error.status_code, error.detail)
    return error_response(request.headers, error.status_code, message, error.headers)
