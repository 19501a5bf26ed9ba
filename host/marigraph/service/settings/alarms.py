"""The [notify], [earthquakes] and [cap] tables of host.toml."""

from typing import Annotated

from pydantic import Field

from marigraph.service.settings.types import WebAddress
from marigraph_core.config import ConfigPath, Section


class NotifySettings(Section):
    """Who is notified, and when."""

    urls_file: ConfigPath | None = None  # The URLs hold passwords, so they have a file of their own.
    silent_after_minutes: Annotated[float, Field(gt=0)] = 5
    escalate_after_minutes: Annotated[float, Field(gt=0)] = 10
    daily_message: bool = True
    daily_hour: Annotated[int, Field(ge=0, le=23)] = 8  # in UTC


class EarthquakeSettings(Section):
    """A server with the FDSN event interface."""

    url: WebAddress
    min_magnitude: Annotated[float, Field(ge=4, le=10)] = 6.0


class CapSettings(Section):
    """What the host's messages in the Common Alerting Protocol say of their origin and audience."""

    # The standard forbids spaces, commas, < and & in a sender.
    sender: Annotated[str, Field(pattern=r"^[^\s,<&]{1,200}$")] | None = None
    public: bool = False
