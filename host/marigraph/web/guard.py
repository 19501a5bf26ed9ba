"""Who may make a request, and what a browser may do with the response."""

import base64
import secrets
from collections.abc import Mapping
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from marigraph.service.settings.web import WebSettings
from marigraph_core.config import read_secret
from marigraph_core.errors import InputError

# Nobody is locked out for guessing, because that could shut out an operator. So the password must be long.
MIN_PASSWORD_LENGTH = 12
MAX_BODY_BYTES = 250_000  # This is enough to acknowledge 10,000 alarms at once.
READ_METHODS = ("GET", "HEAD")
PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip", "via")
CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types ticker"  # The browser then refuses to parse text as HTML.
)
SECURITY_HEADERS = {
    "Content-Security-Policy": CONTENT_SECURITY_POLICY,
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "private, no-cache",
}
PLAIN_HTTP_REFUSAL = (
    "The password would cross the network unencrypted: set web.certificate_file in host.toml and use https, "
    "or set web.private_network if the network itself is encrypted."
)
LOGIN_CHALLENGE = {"WWW-Authenticate": 'Basic realm="Marigraph", charset="UTF-8"'}


def error_response(
    request_headers: Headers, status: int, message: str, headers: Mapping[str, str] | None = None
) -> Response:
    """Return an error as JSON for a program, or as the bare sentence for a person who has opened the address."""
    if request_headers.get("accept", "").startswith("text/html"):
        return PlainTextResponse(message, status, headers)
    return JSONResponse({"error": message}, status, headers)


class Guard:
    """ASGI middleware for the login, and against DNS rebinding and cross-site request forgery.

    Raises:
        InputError: If the password file cannot be read, or the password is too short.
    """

    def __init__(self, app: ASGIApp, web: WebSettings) -> None:
        self._app = app
        self._local_names = {"localhost", "127.0.0.1", "::1", str(web.address)}
        self._proxy_names = {name.lower() for name in web.names}
        self._credentials = _read_credentials(web)
        self._is_encrypted = web.is_encrypted

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SECURITY_HEADERS)
            await send(message)

        refusal = None
        if scope["type"] == "http":
            headers = Headers(scope=scope)
            refusal = self._check_connection(scope, headers) or self._check_reader(headers)
            if not refusal and scope["method"] not in READ_METHODS:
                refusal = self._check_writer(scope, headers)
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _check_connection(self, scope: Scope, headers: Headers) -> Response | None:
        """This comes before the login's challenge, so that no browser ever sends the password unencrypted."""
        if self._is_encrypted or _is_loopback(scope["server"][0]):
            return None
        return error_response(headers, 403, PLAIN_HTTP_REFUSAL)

    def _check_reader(self, headers: Headers) -> Response | None:
        # Another site may link to the page, but its scripts and images may not make the host work.
        if headers.get("sec-fetch-site") == "cross-site" and headers.get("sec-fetch-dest") != "document":
            return error_response(headers, 403, "Pages of other sites may not ask this host for anything.")
        if self._credentials:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() == "basic" and secrets.compare_digest(given.encode(), self._credentials):
                return None
            message = "This dashboard needs the username and password from the [web] table of host.toml."
            return error_response(headers, 401, message, LOGIN_CHALLENGE)
        # In DNS rebinding, a site points its own name at 127.0.0.1. Its scripts then send that name as the host.
        if _host_name(f"//{headers.get('host', '')}") in self._local_names | self._proxy_names:
            return None
        message = "This host does not answer to that name: use localhost, or add the name to web.names."
        return error_response(headers, 421, message)

    def _check_writer(self, scope: Scope, headers: Headers) -> Response | None:
        if not self._is_same_origin(headers):
            return error_response(headers, 403, "Pages of other sites may not change anything on this host.")
        if not self._credentials and self._may_be_from_proxy(scope, headers):
            message = "Behind a proxy, changes need a login: set web.username and web.password_file in host.toml."
            return error_response(headers, 403, message)
        # A browser lets another site send this type only after a preflight request, which is never granted.
        if headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            return error_response(headers, 415, "Send a JSON body, with Content-Type: application/json.")
        length = headers.get("content-length", "")
        if "transfer-encoding" in headers or not length.isdecimal() or int(length) > MAX_BODY_BYTES:
            return error_response(headers, 413, f"Send at most {MAX_BODY_BYTES:,} bytes, with a Content-Length.")
        return None

    def _is_same_origin(self, headers: Headers) -> bool:
        if "sec-fetch-site" in headers:
            return headers["sec-fetch-site"] == "same-origin"
        # Over plain HTTP beyond loopback, browsers send only the origin. Programs send neither header.
        if "origin" not in headers:
            return True
        origin = headers["origin"]
        return origin.partition("://")[2] == headers.get("host") or _host_name(origin) in self._proxy_names

    def _may_be_from_proxy(self, scope: Scope, headers: Headers) -> bool:
        # A proxy's client chooses most headers, so a host that has a proxy cannot tell which requests are local.
        # By default nginx adds no header and needs no name, but it speaks HTTP/1.0, as no browser does.
        if self._proxy_names or scope["http_version"] == "1.0":
            return True
        host = f"//{headers.get('host', '')}"
        names = {_host_name(host), _host_name(headers.get("origin", host))}
        return not names <= self._local_names or any(name in headers for name in PROXY_HEADERS)


def _read_credentials(web: WebSettings) -> bytes | None:
    """Return the login as a browser sends it in HTTP Basic authentication, or None if there is none."""
    password = read_secret(web.password_file, "web.password_file")
    if password is None:
        return None
    if len(password) < MIN_PASSWORD_LENGTH:
        raise InputError(f"web.password_file: put {MIN_PASSWORD_LENGTH} or more characters in {web.password_file}.")
    return base64.b64encode(f"{web.username}:{password}".encode())


def _is_loopback(text: str) -> bool:
    """A socket that listens on `::` writes an IPv4 address in the form ::ffff:127.0.0.1."""
    return ip_address(text.removeprefix("::ffff:")).is_loopback


def _host_name(url: str) -> str | None:
    try:
        return urlsplit(url).hostname
    except ValueError:
        return None
