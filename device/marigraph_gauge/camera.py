"""A thread that takes photographs from a network camera during an alert, and sends them to the broker."""

import http.client
import math
import threading
import time
import urllib.request
from collections import deque
from typing import Self

from marigraph_core.config import read_secret
from marigraph_core.errors import MarigraphError
from marigraph_core.protocol import topics
from marigraph_core.protocol.messages import JPEG_SIGNATURE, MAX_PHOTO_BYTES, Alert, Photo
from marigraph_core.protocol.mqtt import Broker, Connection
from marigraph_core.units import SECONDS_PER_DAY
from marigraph_gauge.config import CameraSettings

PHOTO_PERIOD_S = 120.0  # as on the IDSL
RETRY_DELAY_S = 15.0
MAX_PHOTOS_PER_DAY = 30  # A run of false alerts must not use up a cellular plan.
MAX_UNSENT_PHOTOS = 3  # The earliest are kept, because they show what raised the alert.
CAMERA_TIMEOUT_S = 10.0
CONNECT_TIMEOUT_S = 30.0
DELIVERY_TIMEOUT_S = 300.0
POLL_PERIOD_S = 1.0
BYTES_PER_KB = 1000


def take_snapshot(settings: CameraSettings) -> bytes:
    """Fetch one JPEG image from the camera.

    Raises:
        MarigraphError: The camera does not give one that is small enough, soon enough.
    """
    handlers: list[urllib.request.BaseHandler] = [urllib.request.ProxyHandler({})]
    if settings.username:
        passwords = urllib.request.HTTPPasswordMgrWithDefaultRealm()
        password = read_secret(settings.password_file, "camera.password_file") or ""
        passwords.add_password(None, settings.url.partition("?")[0], settings.username, password)
        handlers += [urllib.request.HTTPDigestAuthHandler(passwords), urllib.request.HTTPBasicAuthHandler(passwords)]
    image = bytearray()
    deadline = time.monotonic() + CAMERA_TIMEOUT_S
    try:
        with urllib.request.build_opener(*handlers).open(settings.url, timeout=CAMERA_TIMEOUT_S) as reply:
            while len(image) <= MAX_PHOTO_BYTES and (part := reply.read1()):
                image += part
                if time.monotonic() > deadline:
                    raise TimeoutError("it is too slow")
    except (OSError, http.client.HTTPException, ValueError) as error:
        raise MarigraphError(f"The camera gives no picture ({error}): check camera.url and its login.") from None
    if not image.startswith(JPEG_SIGNATURE):
        raise MarigraphError("The camera's reply is not a JPEG: set camera.url to its snapshot address.")
    if len(image) > MAX_PHOTO_BYTES:
        limit_kb = MAX_PHOTO_BYTES // BYTES_PER_KB
        raise MarigraphError(f"The camera's picture is over {limit_kb} kB: lower its resolution or quality.")
    return bytes(image)


class Camera:
    """A context manager. Photographs go over a connection of their own, so that none can delay an alert.

    Attributes:
        fault: Why the last photograph could not be taken or sent.
    """

    def __init__(self, settings: CameraSettings, broker: Broker) -> None:
        self.fault: str | None = None
        self._settings = settings
        self._broker = broker
        self._alert: Alert | None = None
        self._event: str | None = None
        self._photos_of_event = 0
        self._next_photo_at = -math.inf
        self._taken_at: deque[float] = deque(maxlen=MAX_PHOTOS_PER_DAY)
        self._unsent: deque[Photo] = deque()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="camera", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()

    @property
    def alive(self) -> bool:
        """Whether the thread is running."""
        return self._thread.is_alive()

    def follow(self, alert: Alert) -> None:
        """Take the alert's present state."""
        self._alert = alert

    def step(self, now: float) -> None:
        """Take a photograph if one is due, and send any that waits. The thread calls this with monotonic time."""
        alert = self._alert
        if alert and alert.raised and self._photo_is_due(alert, now):
            self._take_photo(alert, now)
        if self._unsent and self._deliver(self._unsent[0]):
            self._unsent.popleft()

    def _run(self) -> None:
        while not self._stop.wait(RETRY_DELAY_S if self._unsent else POLL_PERIOD_S):
            self.step(time.monotonic())

    def _photo_is_due(self, alert: Alert, now: float) -> bool:
        if alert.event != self._event:
            self._event = alert.event
            self._photos_of_event = 0
            self._next_photo_at = now
        day_is_used_up = len(self._taken_at) == MAX_PHOTOS_PER_DAY and now - self._taken_at[0] < SECONDS_PER_DAY
        has_room = self._photos_of_event < self._settings.photos_per_alert and len(self._unsent) < MAX_UNSENT_PHOTOS
        return has_room and not day_is_used_up and now >= self._next_photo_at

    def _take_photo(self, alert: Alert, now: float) -> None:
        try:
            image = take_snapshot(self._settings)
        except MarigraphError as error:
            self.fault = str(error)
            self._next_photo_at = now + RETRY_DELAY_S
            return
        self.fault = None
        self._next_photo_at = now + PHOTO_PERIOD_S
        self._taken_at.append(now)
        self._photos_of_event += 1
        photo = Photo(
            station=alert.station,
            event=alert.event,
            number=self._photos_of_event,
            time=alert.time,
            simulated=alert.simulated,
            image=image,
        )
        self._unsent.append(photo)

    def _deliver(self, photo: Photo) -> bool:
        try:
            link = Connection(self._broker, keepalive=int(DELIVERY_TIMEOUT_S))
        except MarigraphError as error:  # The broker's password or certificate has become unreadable.
            self.fault = str(error)
            return False
        with link:
            topic = topics.topic(photo.station, topics.PHOTO)
            return link.wait_for_attempt(CONNECT_TIMEOUT_S) and link.deliver(topic, photo.encode(), DELIVERY_TIMEOUT_S)
