"""The gauge's GPIO outputs. All are optional, and a gauge whose GPIO fails goes on measuring."""

import logging
import math
import time
import warnings
from contextlib import suppress
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, model_validator

from marigraph_core.config import Section
from marigraph_core.units import SECONDS_PER_DAY, SECONDS_PER_HOUR

logger = logging.getLogger(__name__)

# The IDSL's own firmware pulses its watchdog board high for a second, every two minutes.
WATCHDOG_PERIOD_S = 30.0
WATCHDOG_PULSE_S = 1.0
TRIGGER_PULSE_S = 0.0001  # The sonar needs 20 µs.
ROUTER_OFF_S = 10.0
GPIO_CURE = "install python3-lgpio (a Pi 5 has no other), run the installer again, and stop other users of the pin"

OutputName = Literal["sonar_trigger", "sonar_power", "router_power", "alert_relay", "watchdog"]
GpioNumber = Annotated[int, Field(ge=2, le=27, strict=True)]  # Broadcom's numbers, not the header's


class PinSettings(Section):
    """The [pins] table.

    A pin goes high to trigger, to cut power, to close the relay or to pulse, so an idle Pi leaves everything powered.
    """

    sonar_trigger: GpioNumber | None = None
    sonar_power: GpioNumber | None = None
    router_power: GpioNumber | None = None
    alert_relay: GpioNumber | None = None
    watchdog: GpioNumber | None = None
    inverted: tuple[OutputName, ...] = ()  # These go low instead.
    router_patience: Annotated[float, Field(ge=300, le=86_400)] = 1800  # seconds; a router needs minutes to start
    router_restart_hours: Annotated[float, Field(ge=1, le=720)] | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        pins = [getattr(self, name) for name in get_args(OutputName)]
        shared = [pin for pin in pins if pin and pins.count(pin) > 1]
        if shared:
            raise ValueError(f"GPIO {shared[0]} has two jobs; give each its own pin")
        if self.router_restart_hours and not self.router_power:
            raise ValueError("router_restart_hours needs router_power, the pin that cuts the router's supply; add it")
        return self


class Outputs:
    """The outputs among `names` that have a pin. One that fails is left alone, and `fault` says why."""

    def __init__(self, settings: PinSettings, *names: OutputName) -> None:
        self.fault: str | None = None
        self._devices: dict[OutputName, Any] = {}
        self._is_active: dict[OutputName, bool] = {}
        for name in names:
            if pin := getattr(settings, name):
                self._open(name, pin, inverted=name in settings.inverted)

    def has(self, name: OutputName) -> bool:
        """Whether this output is wired and working."""
        return name in self._devices

    def set(self, name: OutputName, active: bool) -> None:
        """Switch an output, if it is wired."""
        if name not in self._devices or active == self._is_active.get(name, False):
            return
        self._is_active[name] = active
        try:
            self._devices[name].value = active
        except Exception as error:  # Each GPIO back end has errors of its own.
            self._fail(name, error)

    def pulse(self, name: OutputName) -> None:
        """Switch an output on for a moment."""
        self.set(name, True)
        time.sleep(TRIGGER_PULSE_S)
        self.set(name, False)

    def close(self) -> None:
        """Switch every output off, and release the pins."""
        # Some back ends keep the last level after closing, and a router must not be left without power.
        for name in list(self._devices):
            self.set(name, False)
        for device in self._devices.values():
            device.close()
        self._devices.clear()

    def _open(self, name: OutputName, pin: int, *, inverted: bool) -> None:
        try:
            with warnings.catch_warnings(action="ignore"):  # gpiozero warns about each back end that it tries.
                import gpiozero

                self._devices[name] = gpiozero.OutputDevice(pin, active_high=not inverted)
        except Exception as error:
            self._fail(name, error)

    def _fail(self, name: OutputName, error: Exception) -> None:
        if device := self._devices.pop(name, None):
            with suppress(Exception):
                device.close()
        consequence = ", so the sonar runs free" if name == "sonar_trigger" else ""
        self.fault = f"pins.{name} cannot be driven ({str(error)[:150]}){consequence}: {GPIO_CURE}."
        logger.warning("%s", self.fault)


class PowerCycler:
    """Says when to cut the power of a device that has stopped working, with exponential backoff.

    Args:
        name: The device, for the journal.
        timeout_s: How long it may fail before the first cut. Each cut that does not help doubles this.
        longest_timeout_s: The limit of that doubling.
        off_s: How long the power stays off.
    """

    def __init__(self, name: str, *, timeout_s: float, longest_timeout_s: float, off_s: float) -> None:
        self.is_off = False
        self._name = name
        self._first_timeout_s = timeout_s
        self._longest_timeout_s = longest_timeout_s
        self._off_s = off_s
        self._timeout_s = timeout_s
        self._timer_started_at: float | None = None  # when the device last worked, or its power was last cut
        self._failed_at = -math.inf

    def update(self, now: float, *, working: bool) -> bool:
        """Return whether the power should be off at the monotonic time `now`."""
        if self._timer_started_at is None:
            self._timer_started_at = now
        if not working:
            self._failed_at = now
        if self.is_off:
            self.is_off = now - self._timer_started_at < self._off_s
        elif working:
            self._timer_started_at = now
            # A device that works for a moment after each cut has not recovered.
            if now - self._failed_at > self._first_timeout_s:
                self._timeout_s = self._first_timeout_s
        elif now - self._timer_started_at >= self._timeout_s:
            logger.warning(
                "Switching the %s off and on, after %.0f s without a sign of life.", self._name, self._timeout_s
            )
            self.cut(now)
            self._timeout_s = min(2 * self._timeout_s, self._longest_timeout_s)
        return self.is_off

    def cut(self, now: float) -> None:
        """Start a cut now, whether or not the device works."""
        self.is_off = True
        self._timer_started_at = now


class Pins:
    """A context manager for the pins that the daemon's loop drives. If the loop stops, so do the watchdog's pulses."""

    def __init__(self, settings: PinSettings) -> None:
        self._outputs = Outputs(settings, "alert_relay", "router_power", "watchdog")
        self._router = PowerCycler(
            "router", timeout_s=settings.router_patience, longest_timeout_s=SECONDS_PER_DAY, off_s=ROUTER_OFF_S
        )
        self._restart_period_s = (settings.router_restart_hours or math.inf) * SECONDS_PER_HOUR
        self._router_started_at: float | None = None
        self._pulsed_at = -math.inf

    @property
    def fault(self) -> str | None:
        """Why a pin cannot be driven, and the cure."""
        return self._outputs.fault

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._outputs.close()

    def update(self, now: float, *, alert_raised: bool, online: bool) -> None:
        """Set the outputs for the monotonic time `now`. Call it at least once a second."""
        self._outputs.set("alert_relay", alert_raised)
        if self._outputs.has("router_power"):
            self._drive_router(now, alert_raised=alert_raised, online=online)
        if now - self._pulsed_at >= WATCHDOG_PERIOD_S:
            self._pulsed_at = now
        self._outputs.set("watchdog", now - self._pulsed_at < WATCHDOG_PULSE_S)

    def _drive_router(self, now: float, *, alert_raised: bool, online: bool) -> None:
        if self._router_started_at is None:
            self._router_started_at = now
        # A routine restart takes the link down for minutes, so it waits for an alert to end.
        if now - self._router_started_at >= self._restart_period_s and not alert_raised:
            logger.info("Restarting the router, as pins.router_restart_hours asks.")
            self._router.cut(now)
        is_off = self._router.update(now, working=online)
        if is_off:
            self._router_started_at = now
        self._outputs.set("router_power", is_off)
