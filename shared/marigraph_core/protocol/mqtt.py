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
from marigraph_core.errors import InputError

log = logging.getLogger(__name__)

# Faults of the link are told once, below, with their cure. Of paho's own log only a failed callback matters.
paho_log = logging.getLogger(f"{__name__}.paho")
paho_log.setLevel(logging.ERROR)
paho_log.addFilter(lambda record: "exception" in record.msg)

PORTS = {"mqtt": 1883, "mqtts": 8883}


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
        parts.hostname.encode("idna")  # a name that cannot be looked up would end paho's thread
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
        return urlsplit(self.url).scheme == "mqtts"

    @property
    def address(self) -> tuple[str, int]:
        parts = urlsplit(self.url)
        return str(parts.hostname), parts.port or PORTS[parts.scheme]


class Connection:
    """A context manager. Its callbacks run on paho's thread, so they should only enqueue."""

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
        self.fault: str | None = f"Not yet connected to {broker.url}."  # why it is down, and the cure
        self._broker, self._subscriptions, self._keepalive = broker, subscriptions, keepalive
        self._on_connect, self._on_message, self._closing = on_connect, on_message, False
        self._will, self._name = will, name or f"marigraph-{secrets.token_hex(6)}"
        self._password = read_secret(broker.password_file, "mqtt.password_file")
        try:
            self._tls = ssl.create_default_context(cafile=broker.ca_file) if broker.tls else None
        except OSError as error:
            raise InputError(f"mqtt.ca_file: cannot read {broker.ca_file}; name a PEM certificate.") from error
        self._thread: threading.Thread | None = None
        self._client = self._new_client()

    def __enter__(self) -> Self:
        self._client.connect_async(*self._broker.address, self._keepalive)
        self._client.loop_start()
        return self

    def __exit__(self, *_: object) -> None:
        """Send what is waiting and say goodbye, so that the broker drops the will."""
        self._closing = True
        self._client.disconnect()
        if self._thread and self.connected:
            self._thread.join(5)  # a dead link must not hold up a shutdown

    @property
    def alive(self) -> bool:
        """False once paho's thread has died, after which nothing would reconnect."""
        thread = self._thread
        return thread is None or thread.is_alive() or thread is not self._thread

    def publish(self, topic: str, payload: bytes, *, qos: int = 0, retain: bool = False) -> bool:
        """Send now or not at all, and say which."""
        return self.connected and self._client.publish(topic, payload, qos, retain).rc == paho.MQTT_ERR_SUCCESS

    def _new_client(self) -> paho.Client:
        # MQTT 3.1.1, because the embedded broker has no other.
        client = paho.Client(CallbackAPIVersion.VERSION2, self._name)
        client.enable_logger(paho_log)
        client.suppress_exceptions = True  # or one would end the thread while the client still looked connected
        client.reconnect_delay_set(1, 30)
        client.on_connect, client.on_disconnect = self._connected, self._disconnected
        client.on_pre_connect, client.on_connect_fail = self._connecting, self._unreachable
        client.on_message = lambda _, __, got: self._on_message(got.topic, bytes(got.payload), got.retain)
        if self._will:
            client.will_set(*self._will, qos=1, retain=True)
        if self._broker.username:
            client.username_pw_set(self._broker.username, self._password)
        if self._tls:
            client.tls_set_context(self._tls)
        return client

    def _connecting(self, *_: Any) -> None:
        self._thread = threading.current_thread()

    def _connected(self, client: paho.Client, _: Any, __: Any, reason: ReasonCode, ___: Any) -> None:
        if reason.is_failure:
            self._report(f"{self._broker.url} refused the login ({reason}): check mqtt.username and its password.")
            return
        if self._closing:
            client.disconnect()
            return
        if self._subscriptions:
            client.subscribe([(pattern, 1) for pattern in self._subscriptions])
        self.connected, self.fault = True, None
        log.info("Connected to %s.", self._broker.url)
        self._on_connect()

    def _disconnected(self, client: paho.Client, *_: Any) -> None:
        if client is not self._client:  # paho may tell of one loss twice
            return
        was_connected, self.connected = self.connected, False
        if was_connected and not self._closing:
            self._report(f"Lost the connection to {self._broker.url}.")
            self._replace_client()
        elif not self._closing and "login" not in str(self.fault):
            self._report(f"{self._broker.url} hung up: check the port, and whether it needs mqtts://.")

    def _replace_client(self) -> None:
        """The old one would send again what was never acknowledged: perhaps an alert that ended days ago."""
        self._client.loop_stop()
        time.sleep(1)
        self._client = self._new_client()
        if not self._closing:
            self._thread = None
            self.__enter__()

    def _unreachable(self, *_: Any) -> None:
        error = sys.exception()  # paho calls this while it handles the error, and does not pass it on
        if isinstance(error, ssl.SSLCertVerificationError):
            problem = f"has a certificate that fails ({error.verify_message}): check mqtt.ca_file and the clock"
        else:
            problem = f"cannot be reached ({getattr(error, 'strerror', None) or error}): check mqtt.url and the network"
        self._report(f"{self._broker.url} {problem}.")

    def _report(self, fault: str) -> None:
        if fault != self.fault:
            log.warning("%s", fault)
        self.fault = fault
