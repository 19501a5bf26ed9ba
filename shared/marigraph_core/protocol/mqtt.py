"""One MQTT connection that keeps itself up, and never queues what is published while it is down."""

import logging
import secrets
import ssl
import sys
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, Self
from urllib.parse import urlsplit

import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode
from pydantic import field_validator, model_validator

from marigraph_core.config import ConfigPath, Section, read_secret
from marigraph_core.protocol import tls

logger = logging.getLogger(__name__)

# This module reports each fault of the link once, with its cure. Of paho's own log, only a failed callback matters.
paho_logger = logging.getLogger(f"{__name__}.paho")
paho_logger.setLevel(logging.ERROR)
paho_logger.addFilter(lambda record: "exception" in record.msg)

PORTS = {"mqtt": 1883, "mqtts": 8883}
MIN_RECONNECT_DELAY_S = 1
MAX_RECONNECT_DELAY_S = 30
CLOSE_TIMEOUT_S = 5  # A dead link must not hold up a shutdown.


class Broker(Section):
    """The [mqtt] table."""

    url: str
    username: str | None = None
    password_file: ConfigPath | None = None
    ca_file: ConfigPath | None = None  # for a private authority; otherwise the system's are trusted

    @field_validator("url")
    @classmethod
    def _is_a_broker(cls, url: str) -> str:
        if "@" in url:
            raise ValueError("keep the password out of the URL, and set username and password_file instead")
        parts = urlsplit(url)
        if parts.scheme not in PORTS or not parts.hostname or parts.port == 0:
            raise ValueError("write it as mqtt://host:1883, or mqtts://host:8883 for TLS")
        parts.hostname.encode("idna")  # A name that cannot be encoded would end paho's thread.
        return url

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.password_file and not self.username:
            raise ValueError("password_file needs a username beside it")
        if self.ca_file and not self.tls:
            raise ValueError("ca_file is for TLS, so start the url with mqtts://")
        return self

    @property
    def tls(self) -> bool:
        """Whether the connection is encrypted."""
        return urlsplit(self.url).scheme == "mqtts"

    @property
    def address(self) -> tuple[str, int]:
        """The host and the port."""
        parts = urlsplit(self.url)
        return str(parts.hostname), parts.port or PORTS[parts.scheme]


class Connection:
    """A context manager that connects in the background. Callbacks run on paho's thread, and should only enqueue.

    Args:
        broker: Where to connect, and as whom.
        subscriptions: Topic filters, which are subscribed to again on each connection.
        on_message: Is given the topic, the payload, and whether the message was retained.
        on_connect: Is called after each connection.
        will: The topic and payload that the broker retains if the connection is lost.
        name: The client's id. By default it is random.
        keepalive: The seconds of silence after which the link is tested.

    Attributes:
        connected: Whether the connection is up.
        fault: Why it is down, and the cure.

    Raises:
        InputError: The password or the authority's certificate cannot be read.
    """

    def __init__(
        self,
        broker: Broker,
        *,
        subscriptions: Sequence[str] = (),
        on_message: Callable[[str, bytes, bool], None] = lambda topic, payload, retained: None,
        on_connect: Callable[[], None] = lambda: None,
        will: tuple[str, bytes] | None = None,
        name: str | None = None,
        keepalive: int = 60,
    ) -> None:
        self.connected = False
        self.fault: str | None = f"Not yet connected to {broker.url}."
        self._broker = broker
        self._subscriptions = subscriptions
        self._on_message = on_message
        self._on_connect = on_connect
        self._will = will
        self._name = name or f"marigraph-{secrets.token_hex(6)}"
        self._keepalive_s = keepalive
        self._password = read_secret(broker.password_file, "mqtt.password_file")
        self._tls = tls.client_context(broker.ca_file) if broker.tls else None
        self._closing = False
        self._login_refused = False
        self._attempt_ended = threading.Event()
        self._thread: threading.Thread | None = None
        self._client = self._new_client()

    def __enter__(self) -> Self:
        self._client.connect_async(*self._broker.address, self._keepalive_s)
        self._client.loop_start()
        return self

    def __exit__(self, *_: object) -> None:
        """Send what is waiting and disconnect properly, so that the broker drops the will."""
        self._closing = True
        self._client.disconnect()
        if self._thread and self.connected:
            self._thread.join(CLOSE_TIMEOUT_S)

    @property
    def alive(self) -> bool:
        """False once paho's thread has died, after which nothing would reconnect."""
        thread = self._thread
        # The last test is for a thread that ended just now because it was replaced.
        return thread is None or thread.is_alive() or thread is not self._thread

    def wait_for_attempt(self, timeout_s: float) -> bool:
        """Wait until the first attempt to connect has ended, and return whether the connection is up."""
        if not self._attempt_ended.wait(timeout_s):
            cure = "check mqtt.url, the network, and whether it needs mqtts://"
            self.fault = f"{self._broker.url} does not answer: {cure}."
        return self.connected

    def publish(self, topic: str, payload: bytes, *, qos: int = 0, retain: bool = False) -> bool:
        """Send now or not at all, and return which."""
        return self.connected and self._client.publish(topic, payload, qos, retain).rc == paho.MQTT_ERR_SUCCESS

    def deliver(self, topic: str, payload: bytes, timeout_s: float) -> bool:
        """Publish with QoS 1, and return whether the broker acknowledged it in time."""
        message = self._client.publish(topic, payload, qos=1)
        try:
            message.wait_for_publish(timeout_s)
            return message.is_published()
        except (RuntimeError, ValueError):  # paho raises these for a message that it could not send.
            return False

    def _new_client(self) -> paho.Client:
        # This speaks MQTT 3.1.1, because the embedded broker has no other version.
        client = paho.Client(CallbackAPIVersion.VERSION2, self._name)
        client.enable_logger(paho_logger)
        client.suppress_exceptions = True  # Otherwise one would end the thread while the client looked connected.
        client.reconnect_delay_set(MIN_RECONNECT_DELAY_S, MAX_RECONNECT_DELAY_S)
        client.on_pre_connect = self._handle_attempt
        client.on_connect = self._handle_connect
        client.on_connect_fail = self._handle_failure
        client.on_disconnect = self._handle_disconnect
        client.on_message = self._handle_message
        if self._will:
            client.will_set(*self._will, qos=1, retain=True)
        if self._broker.username:
            client.username_pw_set(self._broker.username, self._password)
        if self._tls:
            client.tls_set_context(self._tls)
        return client

    def _handle_attempt(self, *_: Any) -> None:
        self._thread = threading.current_thread()

    def _handle_message(self, _client: paho.Client, _user_data: Any, message: paho.MQTTMessage) -> None:
        # The embedded broker gives each new client the retained messages of every other client's subscriptions too.
        if message.retain and not any(paho.topic_matches_sub(each, message.topic) for each in self._subscriptions):
            return
        self._on_message(message.topic, bytes(message.payload), message.retain)

    def _handle_connect(self, client: paho.Client, _user_data: Any, _flags: Any, reason: ReasonCode, *_: Any) -> None:
        self._login_refused = reason.is_failure
        if reason.is_failure:
            self._report(f"{self._broker.url} refused the login ({reason}): check mqtt.username and its password.")
            return
        if self._closing:
            client.disconnect()
            return
        if self._tls:
            tls.check_dates(self._tls)
        if self._subscriptions:
            client.subscribe([(pattern, 1) for pattern in self._subscriptions])
        self.connected = True
        self.fault = None
        self._attempt_ended.set()
        logger.info("Connected to %s.", self._broker.url)
        self._on_connect()

    def _handle_disconnect(self, client: paho.Client, *_: Any) -> None:
        if client is not self._client:  # paho may report one loss twice.
            return
        was_connected = self.connected
        self.connected = False
        if self._closing:
            return
        if was_connected:
            self._report(f"Lost the connection to {self._broker.url}.")
            self._replace_client()
        elif not self._login_refused:
            self._report(f"{self._broker.url} hung up: check the port, and whether it needs mqtts://.")

    def _replace_client(self) -> None:
        """The old client would send again what was never acknowledged, which may be an alert that ended days ago."""
        self._client.loop_stop()
        time.sleep(MIN_RECONNECT_DELAY_S)
        self._client = self._new_client()
        if not self._closing:
            self._thread = None
            self.__enter__()

    def _handle_failure(self, *_: Any) -> None:
        error = sys.exception()  # paho calls this while it handles the error, and does not pass the error on.
        if not isinstance(error, ssl.SSLCertVerificationError):
            reason = getattr(error, "strerror", None) or error
            self._report(f"{self._broker.url} cannot be reached ({reason}): check mqtt.url and the network.")
        elif self._tls and tls.is_not_yet_valid(error):
            logger.warning("The certificate of %s starts after this machine's date, which is behind.", self._broker.url)
            tls.ignore_start_date(self._tls)
        else:
            self._report(f"{self._broker.url} {tls.describe_failure(error)}.")

    def _report(self, fault: str) -> None:
        if fault != self.fault:
            logger.warning("%s", fault)
        self.fault = fault
        self._attempt_ended.set()
