import asyncio
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest
from starlette.responses import Response

from marigraph.service.settings.web import WebSettings
from marigraph.web import server
from marigraph.web.guard import Guard
from marigraph_core.errors import InputError, MarigraphError
from service_support import Served, write_config
from support import make_certificate, wait_for
from web_support import WebHost

LOGIN = 'username = "harbour"\npassword_file = "password"\n'
PASSWORD = "höga vatten: 12"
HALF_REQUESTS = {
    "nothing": b"",
    "half a header": b"GET /healthz HTTP/1.1\r\nHost: localhost",
    "half a body": (
        b"POST /api/alarms/acknowledge HTTP/1.1\r\nHost: localhost\r\n"
        b"Content-Type: application/json\r\nContent-Length: 99\r\n\r\n{"
    ),
}


def make_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    (folder / "password").write_text(f"{PASSWORD}\n", "utf-8")
    (folder / "short").write_text("tide")
    return folder


def try_to_acknowledge(site, **options):
    """Return the response's status, and whether the host's one alarm is now acknowledged."""
    [alarm] = site.desk.alarms(kind="wave")
    body = f'{{"alarms": {{"{alarm.id}": {alarm.revision}}}}}'
    request = {"content": body} | options
    request["headers"] = {"Content-Type": "application/json"} | options.get("headers", {})
    response = site.client.post("/api/alarms/acknowledge", **request)
    return response.status_code, site.desk.alarm(alarm.id).acknowledged


def test_marigraph_serve_listens_only_on_loopback(tmp_path):
    with Served(write_config(tmp_path)) as served:
        address = served.connected().output().split("The dashboard is at ")[1].split()[0]
        assert address.startswith("http://127.0.0.1:")
        wait_for(lambda: httpx.get(f"{address}healthz", trust_env=False, timeout=60).status_code == 200)
        # This would fail if the host held the port on every address.
        socket.create_server(("127.0.0.2", httpx.URL(address).port)).close()
        assert served.stop() == 0
        assert "Traceback" not in served.output()


@pytest.mark.parametrize(
    ("web", "words"),
    [
        ('address = "0.0.0.0"', "set username and password_file"),
        ('address = "::"', "set username and password_file"),
        ('address = "quay"', "web.address"),
        ('username = "harbour"', "both username and password_file"),
        ('username = "harbour"\npassword_file = "short"', "12 or more characters"),
        ('username = "harbour"\npassword_file = "absent"', "cannot read"),
        ('certificate_file = "password"', "PEM files"),
        ('names = ["https://tides.example.org"]', "bare host name"),
    ],
)
def test_unsafe_or_broken_settings_are_refused(tmp_path_factory, web, words):
    with pytest.raises(InputError, match=words), WebHost(make_folder(tmp_path_factory), web=web):
        pass


def test_a_port_that_is_taken_is_named(site):
    with pytest.raises(MarigraphError, match=f"port {site.settings.web.port} .*already in use"):
        site.serve()


@pytest.mark.parametrize("sent", HALF_REQUESTS.values(), ids=HALF_REQUESTS)
def test_half_a_request_times_out(site, monkeypatch, caplog, sent):
    monkeypatch.setattr(server, "REQUEST_TIMEOUT_S", 0.2)
    with socket.create_connection(("127.0.0.1", site.settings.web.port), timeout=60) as client:
        client.sendall(sent)
        assert client.recv(1) == b""
    site.stop_serving()
    assert "Traceback" not in caplog.text


def test_stalled_clients_do_not_shut_out_a_health_check(tmp_path, monkeypatch):
    monkeypatch.setattr(server, "MAX_CONNECTIONS", 20)
    with WebHost(tmp_path) as site, ExitStack() as clients:
        for _ in range(30):
            client = clients.enter_context(socket.create_connection(("127.0.0.1", site.settings.web.port)))
            client.sendall(HALF_REQUESTS["half a header"])
        assert site.client.get("/healthz").status_code == 200


class TestWithLogin:
    @pytest.fixture(scope="class")
    @classmethod
    def site(cls, tmp_path_factory):
        folder = make_folder(tmp_path_factory)
        certificate, key = make_certificate(folder)
        with WebHost(folder, web=f'{LOGIN}certificate_file = "{certificate}"\nkey_file = "{key}"') as site:
            trust = ssl.create_default_context(cafile=certificate)
            url = site.url.replace("http", "https")
            with httpx.Client(base_url=url, verify=trust, trust_env=False, timeout=60) as site.client:
                yield site.gauge().alert()

    @pytest.mark.parametrize("path", ["/", "/main.js", "/api/stations", "/api/cap", "/metrics", "/healthz"])
    @pytest.mark.parametrize("login", [None, ("harbour", "wrong"), ("other", PASSWORD)])
    def test_every_path_asks_for_it(self, site, path, login):
        response = site.client.get(path, auth=login)
        assert (response.status_code, response.headers["www-authenticate"][:5]) == (401, "Basic")

    def test_it_is_accepted_over_tls(self, site):
        assert site.client.get("/api/stations", auth=("harbour", PASSWORD)).status_code == 200

    def test_a_garbled_login_is_refused(self, site):
        assert site.client.get("/", headers={"Authorization": b"Basic \xff"}).status_code == 401

    def test_a_person_is_refused_in_a_plain_sentence(self, site):
        response = site.client.get("/", headers={"Accept": "text/html,*/*"})
        assert response.text.startswith("This dashboard needs the username and password")

    def test_a_write_needs_it(self, site):
        assert try_to_acknowledge(site) == (401, False)

    def test_another_site_cannot_borrow_it(self, site):
        headers = {"Origin": "http://other.example"}
        assert try_to_acknowledge(site, auth=("harbour", PASSWORD), headers=headers) == (403, False)


def test_with_the_login_a_write_may_come_through_a_proxy(tmp_path_factory):
    headers = {"Origin": "https://tides.example.org", "Sec-Fetch-Site": "same-origin", "X-Forwarded-For": "192.0.2.1"}
    with WebHost(make_folder(tmp_path_factory), web=LOGIN) as site:
        site.gauge().alert()
        assert try_to_acknowledge(site, auth=("harbour", PASSWORD), headers=headers) == (200, True)


@pytest.mark.parametrize(
    ("reached_at", "private_network", "status"),
    [
        ("192.0.2.1", False, 403),
        ("192.0.2.1", True, 401),
        ("127.0.0.1", False, 401),
        ("[::ffff:127.0.0.1]", False, 401),
    ],
)
def test_the_password_is_not_asked_for_over_an_open_network(tmp_path, reached_at, private_network, status):
    (tmp_path / "password").write_text(PASSWORD, "utf-8")
    login = {"username": "harbour", "password_file": tmp_path / "password"}
    web = WebSettings.model_construct(private_network=private_network, **login)
    # This transport calls the application directly, so the address is only a word in the request.
    client = httpx.AsyncClient(transport=httpx.ASGITransport(Guard(Response(), web)), trust_env=False)
    with ThreadPoolExecutor(1) as thread:  # The browser tests may have left an event loop running in this one.
        assert thread.submit(asyncio.run, client.get(f"http://{reached_at}/")).result().status_code == status


def test_a_host_that_has_a_proxy_takes_no_write_without_a_login(tmp_path):
    with WebHost(tmp_path, web='names = ["tides.example.org"]') as site:
        assert try_to_acknowledge(site.gauge().alert()) == (403, False)


def test_a_write_through_a_proxy_that_adds_no_header_is_refused(site):
    with socket.create_connection(("127.0.0.1", site.settings.web.port), timeout=60) as client:
        client.sendall(
            b"POST /api/alarms/acknowledge HTTP/1.0\r\nHost: 127.0.0.1\r\n"
            b'Content-Type: application/json\r\nContent-Length: 14\r\n\r\n{"alarms": {}}'
        )
        assert client.makefile("rb").readline().split()[1] == b"403"


def test_a_proxys_name_is_answered(tmp_path):
    with WebHost(tmp_path, web='names = ["Tides.example.org"]') as site:
        assert site.client.get("/api/stations", headers={"Host": "tides.example.org"}).status_code == 200


class TestWithoutLogin:
    @pytest.fixture(scope="class")
    @classmethod
    def site(cls, tmp_path_factory):
        with WebHost(tmp_path_factory.mktemp("site")) as site:
            yield site.gauge().alert()

    @pytest.mark.parametrize("name", ["localhost:9000", "[::1]:8080", "127.0.0.1"])
    def test_its_own_names_are_answered(self, site, name):
        assert site.client.get("/api/stations", headers={"Host": name}).status_code == 200

    @pytest.mark.parametrize("name", ["other.example:8080", "localhost.example", "127.0.0.1.example", "["])
    def test_a_name_that_was_pointed_at_loopback_is_not_answered(self, site, name):
        assert site.client.get("/api/stations", headers={"Host": name}).status_code == 421

    @pytest.mark.parametrize(("destination", "status"), [("document", 200), ("image", 403), ("empty", 403)])
    def test_another_site_may_only_link_to_the_page(self, site, destination, status):
        headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": destination}
        assert site.client.get("/", headers=headers).status_code == status

    @pytest.mark.parametrize(
        ("headers", "status"),
        [
            pytest.param({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 403, id="another site's form"),
            pytest.param({"Sec-Fetch-Site": "same-site"}, 403, id="another port"),
            pytest.param({"Origin": "http://localhost:9"}, 403, id="another port, old browser"),
            pytest.param({"Origin": "null"}, 403, id="sandboxed frame"),
            pytest.param({"Content-Type": "text/plain"}, 415, id="simple request"),
            pytest.param({"Host": "other.example", "Sec-Fetch-Site": "same-origin"}, 421, id="DNS rebinding"),
            pytest.param({"Host": "tides.example.org"}, 421, id="proxy that passes its name"),
            pytest.param({"X-Forwarded-For": "192.0.2.1"}, 403, id="proxy that names its client"),
            pytest.param({"Origin": "https://tides.example.org", "Sec-Fetch-Site": "same-origin"}, 403, id="proxy"),
        ],
    )
    def test_a_write_from_elsewhere_changes_nothing(self, site, headers, status):
        assert try_to_acknowledge(site, headers=headers) == (status, False)

    @pytest.mark.parametrize("content", [b" " * 250_001, iter([b"{}"])], ids=["too long", "no length"])
    def test_a_body_of_unbounded_size_is_refused(self, site, content):
        assert try_to_acknowledge(site, content=content) == (413, False)

    @pytest.mark.parametrize(
        ("path", "status"), [("/", 200), ("/api/summary", 200), ("/docs", 404), ("/%2e%2e/app.py", 404), ("/%00", 404)]
    )
    def test_every_response_is_under_the_policy(self, site, path, status):
        response = site.client.get(path)
        policy = response.headers["content-security-policy"]
        assert response.status_code == status
        assert "default-src 'none'" in policy
        assert "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
        assert "access-control-allow-origin" not in response.headers
