"""The gauge's GPIO outputs. All are optional, and a gauge whose GPIO fails goes on measuring."""

import logging
import time
import warnings
from contextlib import suppress
from typing import Any, Self

from marigraph_gauge.sensors.settings import Output, PinSettings

log = logging.getLogger(__name__)

WATCHDOG_PERIOD, WATCHDOG_PULSE = 30.0, 1.0  # the IDSL's own firmware pulses for a second every two minutes
CURE = "install python3-lgpio (a Pi 5 has no other), run the installer again, and stop other users of the pin"


class Outputs:
    """Those of `names` that have a pin. One that fails is left alone, and `fault` says why."""

    def __init__(self, settings: PinSettings, *names: Output) -> None:
        self.fault: str | None = None
        self._devices: dict[Output, Any] = {}
        self._states: dict[Output, bool] = {}
        for name in names:
            if pin := getattr(settings, name):
                self._open(name, pin, inverted=name in settings.inverted)

    def has(self, name: Output) -> bool:
        return name in self._devices

    def set(self, name: Output, active: bool) -> None:
        if name in self._devices and active != self._states.get(name, False):
            try:
                self._devices[name].value = self._states[name] = active
            except Exception as error:
                self._fail(name, error)

    def pulse(self, name: Output) -> None:
        self.set(name, True)
        time.sleep(0.0001)  # the sonar needs 20 µs
        self.set(name, False)

    def close(self) -> None:
        for name in list(self._devices):
            self.set(name, False)  # some back ends keep the last level, and a router must not be left off
        while self._devices:
            self._devices.popitem()[1].close()

    def _open(self, name: Output, pin: int, *, inverted: bool) -> None:
        try:
            with warnings.catch_warnings(action="ignore"):  # one for each back end that it tries
                import gpiozero

                self._devices[name] = gpiozero.OutputDevice(pin, active_high=not inverted)
        except Exception as error:  # each back end has errors of its own
            self._fail(name, error)

    def _fail(self, name: Output, error: Exception) -> None:
        if device := self._devices.pop(name, None):
            with suppress(Exception):
                device.close()
        meanwhile = ", so the sonar runs free" if name == "sonar_trigger" else ""
        self.fault = f"pins.{name} cannot be driven ({str(error)[:150]}){meanwhile}: {CURE}."
        log.warning("%s", self.fault)


class PowerCycler:
    """Says when to cut the power of something that has stopped working. Each try that fails doubles the wait."""

    def __init__(self, name: str, *, patience: float, longest: float, off_for: float) -> None:
        self._name, self._patience, self._longest, self._off_for = name, patience, longest, off_for
        self._wait = patience
        self._since: float | None = None  # it last worked, or its power was last cut
        self._failed_at = -float("inf")
        self.is_off = False

    def update(self, now: float, *, working: bool) -> bool:
        if self._since is None:
            self._since = now
        if not working:
            self._failed_at = now
        if self.is_off:
            self.is_off = now - self._since < self._off_for
        elif working:
            self._since = now
            if now - self._failed_at > self._patience:  # a moment's life after each cut is no recovery
                self._wait = self._patience
        elif now - self._since >= self._wait:
            log.warning("Switching the %s off and on, after %.0f s without a sign of life.", self._name, self._wait)
            self.is_off, self._since, self._wait = True, now, min(2 * self._wait, self._longest)
        return self.is_off


class Pins:
    """A context manager for the pins that the daemon's loop drives. If the loop stops, so do the watchdog's pulses."""

    def __init__(self, settings: PinSettings) -> None:
        self._outputs = Outputs(settings, "alert_relay", "router_power", "watchdog")
        self._router = PowerCycler("router", patience=settings.router_patience, longest=86_400, off_for=10)
        self._fed_at = -float("inf")

    @property
    def fault(self) -> str | None:
        return self._outputs.fault

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._outputs.close()

    def update(self, now: float, *, alert_raised: bool, online: bool) -> None:
        """`now` is monotonic."""
        self._outputs.set("alert_relay", alert_raised)
        if self._outputs.has("router_power"):
            self._outputs.set("router_power", self._router.update(now, working=online))
        if now - self._fed_at >= WATCHDOG_PERIOD:
            self._fed_at = now
        self._outputs.set("watchdog", now - self._fed_at < WATCHDOG_PULSE)
