"""The base class of the service's periodic jobs, and the health problems that they can report."""

from collections.abc import Iterable
from typing import NamedTuple

from marigraph.service.context import GaugeState


class Problem(NamedTuple):
    """Something that is wrong now. It is an alarm for as long as a health check goes on reporting it."""

    kind: str  # A fixed word, such as "influx".
    title: str  # What follows the name of the station or of the host, such as "cannot write to InfluxDB".
    text: str  # Whole sentences, which end with the cure.
    gauge: GaugeState | None = None  # None for a problem of the host itself.
    key: str = ""  # Tells apart several problems of one kind at one station.
    ends_at_once: bool = False  # Otherwise it must stay away for a while, so that a flapping fault is one alarm.
    sounds: bool = False  # Pages chime for it. This is for a problem that keeps alerts from reaching people.
    since: float | None = None  # When it began, in Unix seconds, if that was before now.


class PeriodicJob:
    """Work that the writer's thread does again and again. Override the methods that the job needs.

    The constructor, `run`, `problems` and `republish` are called inside a transaction. They hold up every alert, so
    they must take milliseconds: hand slow work to `background.in_thread` or a `background.Worker`, and collect its
    result in a later `run`. When the settings are reloaded, every job is closed and made again.
    """

    period_s = 0.0  # The least time between runs. With 0 the job runs in every round, about five times a second.

    def run(self) -> None:
        """Do the next piece of work."""

    def problems(self) -> Iterable[Problem]:
        """Report what is wrong now. This health check is called every two seconds."""
        return ()

    def queue_lengths(self) -> dict[str, int]:
        """Return the length of each of the job's queues, by name, for /metrics."""
        return {}

    def republish(self) -> None:
        """Publish the job's retained messages again, because the broker may have lost them."""

    def close(self) -> None:
        """Release threads, processes and connections."""
