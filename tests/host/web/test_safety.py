import socket
import ssl

import httpx
import pytest

from marigraph_core.errors import InputError, MarigraphError
from service_support import Served, write_config
from support import make_certificate, wait_for
from web_support import Site

LOGIN = 'username = "harbour"\npassword_file = "password"\n'
PASSWORD = "höga vatten: 12"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "password").write_text(f"{PASSWORD}\n", "utf-8")
    (tmp_path / "short").write_text("tide")
    return tmp_path


def test_marigraph_serve_listens_on_loopback_and_stops_cleanly(tmp_path):
    config = write_config(tmp_path)
    with Served(config) as served:
        address = served.connected().output().split("The dashboard is at ")[1].split()[0]
        assert address.startswith("http://127.0.0.1:")
        wait_for(lambda: httpx.get(f"{address}healthz", trust_env=False, timeout=60).status_code == 200)
        # This bind would fail if the host held the port on every address.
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
def test_unsafe_or_broken_settings_are_refused(folder, web, words):
    with pytest.raises(InputError, match=words), Site(folder, web=web):
        pass


def test_a_port_that_is_taken_is_named(site):
    with pytest.raises(MarigraphError, match=f"port {site.settings.web.port} .*already in use"):
        site.serve()


def test_with_credentials_every_path_asks_for_them_and_tls_works(folder):
    certificate, key = make_certificate(folder)
    trust = ssl.create_default_context(cafile=certificate)
    with (
        Site(folder, web=f'{LOGIN}certificate_file = "{certificate}"\nkey_file = "{key}"') as site,
        httpx.Client(base_url=site.url.replace("http", "https"), verify=trust, trust_env=False, timeout=60) as client,
    ):
        for path in ("/", "/main.js", "/api/stations", "/api/openapi.json", "/metrics", "/healthz"):
            for wrong in (None, ("harbour", "wrong"), ("other", PASSWORD)):
                answer = client.get(path, auth=wrong)
                assert (answer.status_code, answer.headers["www-authenticate"][:5]) == (401, "Basic")
            assert client.get(path, auth=("harbour", PASSWORD)).status_code == 200
        assert client.get("/", headers={"Authorization": b"Basic \xff"}).status_code == 401


def test_a_name_that_was_pointed_at_loopback_is_not_answered(folder):
    with Site(folder, web='names = ["Tides.example.org"]') as site:

        def status(name):
            return site.client.get("/api/stations", headers={"Host": name}).status_code

        assert {status(name) for name in ("localhost:9000", "[::1]:8080", "127.0.0.1", "tides.example.org")} == {200}
        assert {status(name) for name in ("other.example:8080", "localhost.example", "127.0.0.1.example", "[")} == {421}


def test_another_site_may_link_to_the_page_but_not_call_it(site):
    for destination, status in [("document", 200), ("image", 403), ("empty", 403)]:
        headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": destination}
        assert site.client.get("/", headers=headers).status_code == status


def test_only_the_page_is_served_and_always_under_the_policy(site):
    for path, status in [
        ("/", 200),
        ("/api/summary", 200),
        ("/docs", 404),
        ("/%2e%2e/settings.py", 404),
        ("/%00", 404),
    ]:
        answer = site.client.get(path)
        assert answer.status_code == status, path
        policy = answer.headers["content-security-policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        assert "access-control-allow-origin" not in answer.headers
