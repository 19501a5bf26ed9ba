"""What both command lines share: commands that load on demand, options checked alike, errors as one sentence."""

import atexit
import copy
import gc
import importlib
import logging
import math
import os
import pkgutil
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta, tzinfo
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, TypeVar

import click

from marigraph_core import __version__
from marigraph_core.errors import InputError, MarigraphError

F = TypeVar("F", bound=Callable[..., Any])

INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT_FILE = click.Path(dir_okay=False, path_type=Path)

# The extra that brings each library; any other comes with [host].
EXTRAS = {
    "torch": "deep",
    "rasterio": "wetlands",
    "pyogrio": "wetlands",
    "shapely": "wetlands",
    "dask": "cluster",
    "distributed": "cluster",
}


class Moment(NamedTuple):
    """A time as it was written. A date alone, a month or a year lasts from `first` until `after`."""

    first: datetime  # with no zone if none was written
    after: datetime

    def start(self, zone: tzinfo = UTC) -> datetime:
        """In UTC. `zone` is that of a time that states none."""
        return self.first.replace(tzinfo=self.first.tzinfo or zone).astimezone(UTC)

    def end(self, zone: tzinfo = UTC) -> datetime:
        """As `start`, but a date is included whole."""
        return Moment(self.after, self.after).start(zone)


class MomentType(click.ParamType[Moment]):
    """ISO 8601, from a year alone to a time with its zone, or `now`."""

    name = "time"
    YEARS = range(1700, 2250)  # within what nanoseconds in 64 bits can count
    DATE = re.compile(r"(\d{4})(?:[-/](\d\d?)(?:[-/](\d\d?))?|(\d\d)(\d\d))?(?:[T ] *(\d.*))?")

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Moment:
        return value if isinstance(value, Moment) else self.read(param.opts[-1] if param else "A time", value)

    def read(self, option: str, text: str) -> Moment:
        """For a time that is only a part of an option's value."""
        with suppress(ValueError, OverflowError):
            if (moment := self._parse(text.strip().upper())).first.year in self.YEARS:
                return moment
        raise InputError(
            f"{option} cannot be {text[:40]!r}: write it like 2027-06-01 or 2027-06-01T12:00Z,"
            f" in the years {self.YEARS[0]} to {self.YEARS[-1]}."
        )

    def _parse(self, text: str) -> Moment:
        if text == "NOW":
            return Moment(now := datetime.now(UTC), now)
        if not (parts := self.DATE.fullmatch(text)):
            raise ValueError(text)
        *numbers, clock = parts.groups()
        date = [int(number) for number in numbers if number]
        year, month, day = [*date, 1, 1][:3]
        first = datetime(year, month, day)  # noqa: DTZ001 (the zone comes later)
        if len(date) < 3:
            if clock:
                raise ValueError(text)
            following = year * 12 + month - 1 + (1 if len(date) == 2 else 12)
            return Moment(first, first.replace(year=following // 12, month=following % 12 + 1))
        if not clock:
            return Moment(first, first + timedelta(days=1))
        first = datetime.combine(first, time.fromisoformat(re.sub(r"^(?=\d:)", "0", clock)))
        return Moment(first, first)


MOMENT = MomentType()


def config_option(program: str) -> Callable[[F], F]:
    """-c, which defaults to where the installer puts the file."""
    default = f"/etc/marigraph/{program}.toml"
    return click.option(
        "-c", "--config", type=INPUT_FILE, default=default, show_default=True, help="The configuration."
    )


class Commands(click.Group):
    """Each module of `package` whose name has no leading underscore holds one `command`."""

    def __init__(self, package: str, summary: str, example: str) -> None:
        super().__init__(help=summary, epilog=example, context_settings={"help_option_names": ["-h", "--help"]})
        self.package = package
        click.version_option(__version__)(self)

    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = pkgutil.iter_modules(importlib.import_module(self.package).__path__)
        return sorted(module.name.replace("_", "-") for module in modules if not module.name.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{self.package}.{cmd_name.replace('-', '_')}").command
        command.name = cmd_name
        return _checked(command)

    def run(self) -> NoReturn:
        """Run the command line. What a user can cure is told in one sentence, with no traceback."""
        atexit.register(gc.freeze)  # or the last collection walks every object that the libraries made
        try:
            sys.exit(self.main(standalone_mode=False))
        except click.exceptions.NoArgsIsHelpError as error:
            _fail(error.format_message(), 2)
        except click.ClickException as error:
            _fail(" ".join(error.format_message().split()), error.exit_code)
        except click.Abort:
            _fail("Interrupted.", 130)
        except MarigraphError as error:
            _fail(str(error))
        except ModuleNotFoundError as error:
            library = str(error.name).partition(".")[0]
            extra = EXTRAS.get(library, "host")
            _fail(f"This needs {library}: in Marigraph's folder, run pip install '.[{extra}]'.")
        except MemoryError:
            _fail("There is not enough memory for this input: give it in smaller parts.")
        except OSError as error:
            reason = os.strerror(error.errno) if error.errno else error
            _fail(f"Cannot use {error.filename}: {reason}." if error.filename else f"Stopped: {reason}.")


def _checked(command: click.Command) -> click.Command:
    """A copy that looks at all its options together before any work."""
    command, work = copy.copy(command), command.callback
    if isinstance(command, click.Group):
        command.commands = {name: _checked(inner) for name, inner in command.commands.items()}

    def run(**given: Any) -> Any:
        _refuse_harm(list(_values(command, given)))
        return work(**given) if work else None

    command.callback = run
    return command


def _values(command: click.Command, given: dict[str, Any]) -> Iterator[tuple[str, object, Any]]:
    """Each single value that was given, after its option's name and its type."""
    for option in command.params:
        whole = given.get(option.name or "")
        kinds = option.type.types if isinstance(option.type, click.Tuple) else [option.type]
        for kind, value in zip(cycle(kinds), whole if isinstance(whole, tuple) else [whole]):
            if value is not None:
                yield option.opts[-1], kind, value


def _refuse_harm(values: list[tuple[str, object, Any]]) -> None:
    """Refuse numbers that are not finite, and outputs that cannot be written or would cost the user a file."""
    for name, kind, value in values:
        if isinstance(value, float) and not math.isfinite(value) and name != "--missing":
            raise InputError(f"{name} cannot be {value}: give a number.")
        if kind is not OUTPUT_FILE:
            continue
        if not value.parent.is_dir():
            raise InputError(f"Cannot write {value} (its folder does not exist): choose another place.")
        if not os.access(value if value.exists() else value.parent, os.W_OK):
            raise InputError(f"Cannot write {value} (it is read-only for this user): choose another place.")
        for other, other_kind, path in values:
            if other_kind is OUTPUT_FILE and other != name and path.resolve() == value.resolve():
                raise InputError(f"{name} and {other} would both write {value}: give each its own name.")
            is_update = (name, other) == ("--save", "--load")
            if other_kind is INPUT_FILE and value.is_file() and value.samefile(path) and not is_update:
                raise InputError(f"{value} is one of the files to read: give {name} another name.")


def log_to_stderr() -> None:
    """For the services. The journal adds its own times."""
    stamp = "" if "JOURNAL_STREAM" in os.environ else "%(asctime)s "
    logging.basicConfig(level=logging.WARNING, format=stamp + "%(levelname)s %(message)s")
    for package in ("marigraph", "marigraph_core", "marigraph_gauge"):
        logging.getLogger(package).setLevel(logging.INFO)


def _fail(sentence: str, status: int = 1) -> NoReturn:
    click.echo(sentence, err=True)
    sys.exit(status)
