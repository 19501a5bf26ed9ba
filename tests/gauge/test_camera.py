import base64
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from marigraph_core.errors import MarigraphError
from marigraph_core.protocol.messages import MAX_PHOTO_BYTES, Alert, Photo
from marigraph_core.protocol.mqtt import Broker, Connection
from marigraph_gauge.camera import Camera, take_snapshot
from marigraph_gauge.config import CameraSettings
from support import wait_for

JPEG = b"\xff\xd8\xff\xe0" + bytes(range(256)) * 100


class Webcam(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.server.login and self.headers["Authorization"] != f"Basic {self.server.login}":
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.end_headers()
            return
        self.server.pictures_taken += 1
        self.send_response(200)
        self.end_headers()
        self.wfile.write(self.server.image)

    def log_message(self, *_):
        pass


@pytest.fixture
def webcam():
    with HTTPServer(("127.0.0.1", 0), Webcam) as server:
        server.image = JPEG
        server.login = None
        server.pictures_taken = 0
        server.url = f"http://127.0.0.1:{server.server_port}/snapshot.cgi?channel=1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def alert(event="wave", raised=True):
    return Alert(station="quay", alert=5 * raised, raised=raised, armed=True, event=event)


def test_a_camera_that_asks_for_a_login_gets_it(webcam, tmp_path):
    webcam.login = base64.b64encode(b"viewer:secret").decode()
    (tmp_path / "password").write_text("secret\n")
    assert take_snapshot(CameraSettings(url=webcam.url, username="viewer", password_file=tmp_path / "password")) == JPEG


@pytest.mark.parametrize(
    ("change", "cure"),
    [
        ({"image": b"<html>"}, "snapshot address"),
        ({"image": JPEG.ljust(MAX_PHOTO_BYTES + 1)}, "lower its resolution"),
        ({"login": "x"}, "its login"),
    ],
    ids=["a page", "too large", "no login"],
)
def test_a_picture_that_cannot_be_used_names_the_cure(webcam, change, cure):
    vars(webcam).update(change)
    with pytest.raises(MarigraphError, match=cure):
        take_snapshot(CameraSettings(url=webcam.url))


@pytest.mark.parametrize(
    ("alert_at", "seconds", "pictures"),
    [
        (lambda now: alert(raised=False), 600, 0),
        (lambda now: alert(), 300, 3),
        (lambda now: alert(), 7200, 10),
        (lambda now: alert(event=str(now // 600)), 7200, 30),
    ],
    ids=["calm", "one in two minutes", "ten an alert", "thirty a day"],
)
def test_photographs_are_limited_in_rate(webcam, mocker, alert_at, seconds, pictures):
    mocker.patch.object(Camera, "_deliver", return_value=True)
    camera = Camera(CameraSettings(url=webcam.url), Broker(url="mqtt://127.0.0.1:9"))
    for now in range(0, seconds, 10):
        camera.follow(alert_at(now))
        camera.step(now)
    assert webcam.pictures_taken == pictures


def test_a_photograph_from_an_outage_is_sent_after_it(webcam, broker):
    camera = Camera(CameraSettings(url=webcam.url), Broker(url=broker.url))
    broker.kill()
    camera.follow(alert())
    camera.step(0)
    camera.follow(alert(raised=False))
    broker.start()
    heard = []
    topics = ["marigraph/quay/photo", "ready"]
    with Connection(Broker(url=broker.url), subscriptions=topics, on_message=lambda *got: heard.append(got[1])) as host:
        wait_for(lambda: host.publish("ready", b"") and heard)
        camera.step(1000)
        photo = Photo.decode(wait_for(lambda: max(heard, key=len)))
    assert (photo.event, photo.number, photo.image) == ("wave", 1, JPEG)
