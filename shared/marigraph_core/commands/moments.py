"""Times in options. Only ISO 8601 is taken, because one date alone cannot show whether its day or month is first."""

import re
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta, tzinfo
from typing import Any, NamedTuple

import click

from marigraph_core.errors import InputError

# The same years as `marigraph_core.times` reads. That module needs numpy, which --help must not wait for.
YEARS = range(1700, 2250)
_ISO_DATE = re.compile(r"(\d{4})(?:[-/](\d\d?)(?:[-/](\d\d?))?|(\d\d)(\d\d))?(?:[T ] *(\d.*))?")


class Moment(NamedTuple):
    """A time as it was written. A date alone, a month or a year lasts from `first` until `after`."""

    first: datetime  # with no zone if none was written
    after: datetime

    def start(self, zone: tzinfo = UTC) -> datetime:
        """Return its start in UTC. `zone` is that of a time that states none."""
        return self.first.replace(tzinfo=self.first.tzinfo or zone).astimezone(UTC)

    def end(self, zone: tzinfo = UTC) -> datetime:
        """Return its end in UTC, so that a date is included whole."""
        return Moment(self.after, self.after).start(zone)


class MomentType(click.ParamType[Moment]):
    """ISO 8601, from a year alone to a time with its zone, or `now`."""

    name = "time"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Moment:
        """Click calls this with an option's text."""
        if isinstance(value, Moment):
            return value
        return self.read(param.opts[-1] if param else "A time", value)

    def read(self, option: str, text: str) -> Moment:
        """Read `text`, or raise an InputError that names `option`."""
        with suppress(ValueError, OverflowError):
            moment = _parse(text.strip().upper())
            if moment.first.year in YEARS:
                return moment
        raise InputError(
            f"{option} cannot be {text[:40]!r}: write it like 2027-06-01 or 2027-06-01T12:00Z,"
            f" in the years {YEARS[0]} to {YEARS[-1]}."
        )


MOMENT = MomentType()


def _parse(text: str) -> Moment:
    if text == "NOW":
        now = datetime.now(UTC)
        return Moment(now, now)
    match = _ISO_DATE.fullmatch(text)
    if not match:
        raise ValueError(text)
    *date_parts, time_of_day = match.groups()
    numbers = [int(part) for part in date_parts if part]
    year, month, day = [*numbers, 1, 1][:3]
    first = datetime(year, month, day)  # noqa: DTZ001 (the zone comes later)
    if time_of_day:
        if len(numbers) < 3:
            raise ValueError(text)
        two_digit_hour = re.sub(r"^(?=\d:)", "0", time_of_day)
        instant = datetime.combine(first, time.fromisoformat(two_digit_hour))
        return Moment(instant, instant)
    if len(numbers) == 1:
        return Moment(first, first.replace(year=year + 1))
    if len(numbers) == 2:
        return Moment(first, (first + timedelta(days=31)).replace(day=1))
    return Moment(first, first + timedelta(days=1))
