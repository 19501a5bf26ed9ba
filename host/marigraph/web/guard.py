"""Who may ask, and what a browser may do with the answer."""

import base64
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from marigraph.service.settings.web import WebSettings
from marigraph_core.config import read_secret
from marigraph_core.errors import InputError

SHORTEST_PASSWORD = 12  # nobody is locked out for guessing, since that could blind an operator
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types ticker"  # the browser then refuses to parse text as HTML
)
HEADERS = {
    "Content-Security-Policy": POLICY,
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "private, no-cache",
}


def refusal(status: int, sentence: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"error": sentence}, status, headers)


class Guard:
    def __init__(self, app: ASGIApp, web: WebSettings) -> None:
        self._app = app
        self._names = {"localhost", "127.0.0.1", "::1", str(web.address), *map(str.lower, web.names)}
        self._credentials = None
        if (password := read_secret(web.password_file, "web.password_file")) is not None:
            if len(password) < SHORTEST_PASSWORD:
                raise InputError(
                    f"web.password_file: put {SHORTEST_PASSWORD} or more characters in {web.password_file}."
                )
            self._credentials = base64.b64encode(f"{web.username}:{password}".encode())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        refused = self._refuse(Headers(scope=scope)) if scope["type"] == "http" else None
        await (refused or self._app)(scope, receive, send_with_headers)

    def _refuse(self, headers: Headers) -> JSONResponse | None:
        # Another site may link here, but may not set the host to work behind its visitor's back.
        if headers.get("sec-fetch-site") == "cross-site" and headers.get("sec-fetch-dest") != "document":
            return refusal(403, "Pages of other sites may not ask this host for anything.")
        if self._credentials:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() == "basic" and secrets.compare_digest(given.encode(), self._credentials):
                return None
            challenge = {"WWW-Authenticate": 'Basic realm="Marigraph", charset="UTF-8"'}
            return refusal(401, "Give the username and password from the [web] table of host.toml.", challenge)
        # Any site can point its own name at 127.0.0.1, but its scripts then send that name here.
        if _host_name(headers.get("host", "")) in self._names:
            return None
        return refusal(421, "This host does not answer to that name: use localhost, or add the name to web.names.")


def _host_name(header: str) -> str | None:
    try:
        return urlsplit(f"//{header}").hostname
    except ValueError:
        return None
