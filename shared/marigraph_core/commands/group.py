"""A program's commands: finding them, running them, and reporting their errors."""

import atexit
import copy
import gc
import importlib
import logging
import os
import pkgutil
import re
import signal
import sys
from collections.abc import Mapping
from types import FrameType
from typing import Any, NoReturn

import click

from marigraph_core import __version__
from marigraph_core.commands.options import check_options
from marigraph_core.errors import MarigraphError

SIGNAL_STATUS_BASE = 128  # shells report a program that a signal ended as this plus the signal's number
_PYTHON_ARGUMENT = re.compile(r"`(?P<name>[a-z_]+)(?:=\"?(?P<value>[^`\"]+)\"?)?`")


class _Terminated(KeyboardInterrupt):
    """SIGTERM or SIGHUP, raised like Ctrl-C so that `with` and `finally` blocks remove unfinished files."""

    def __init__(self, signal_number: int) -> None:
        self.signal_number = signal_number


class Commands(click.Group):
    """The commands of one program, each imported only when it is used.

    Args:
        package: Each of its modules whose name has no leading underscore holds one `command`. The module
            `land_motion` is the command `land-motion`, and `import_` is `import`.
        summary: The first line of --help.
        example: The last line of --help.
        extras: For each optional library, the extra that installs it. Any other comes with [host].
    """

    def __init__(self, package: str, summary: str, example: str, extras: Mapping[str, str] | None = None) -> None:
        super().__init__(help=summary, epilog=example, context_settings={"help_option_names": ["-h", "--help"]})
        self._package = package
        self._extras = extras or {}
        click.version_option(__version__)(self)

    def list_commands(self, ctx: click.Context) -> list[str]:
        """Click calls this for --help."""
        return sorted(self._modules())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """Click calls this with the name that the user typed."""
        module = self._modules().get(cmd_name)
        if module is None:
            return None
        command: click.Command = importlib.import_module(f"{self._package}.{module}").command
        command.name = cmd_name
        # Click would cut the first sentence off at the end of the line.
        command.short_help = command.get_short_help_str(limit=sys.maxsize)
        return _with_checks(command)

    def run(self) -> NoReturn:
        """Run the command line. What a user can cure is reported in one sentence, with no traceback."""
        # Without this, the last garbage collection walks every object that the libraries made.
        atexit.register(gc.freeze)
        for signal_number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(signal_number) is signal.SIG_DFL:  # nohup has asked to ignore SIGHUP
                signal.signal(signal_number, _raise_terminated)
        try:
            sys.exit(self.main(standalone_mode=False))
        except click.ClickException as error:
            message = error.format_message()
            is_help = message.startswith("Usage:")
            _fail(message if is_help else " ".join(message.split()), error.exit_code)
        except click.Abort as error:
            cause = error.__cause__
            received = cause.signal_number if isinstance(cause, _Terminated) else signal.SIGINT
            _fail("Interrupted.", SIGNAL_STATUS_BASE + received)
        except MarigraphError as error:
            _fail(str(error))
        except ModuleNotFoundError as error:
            library = str(error.name).partition(".")[0]
            extra = self._extras.get(library, "host")
            _fail(f"This needs {library}: in Marigraph's folder, run pip install '.[{extra}]'.")
        except MemoryError:
            _fail("There is not enough memory for this input: give it in smaller parts.")
        except OSError as error:
            reason = os.strerror(error.errno) if error.errno else error
            _fail(f"Cannot use {error.filename}: {reason}." if error.filename else f"Stopped: {reason}.")

    def _modules(self) -> dict[str, str]:
        """Map each command's name to its module's."""
        modules = pkgutil.iter_modules(importlib.import_module(self._package).__path__)
        names = [module.name for module in modules if not module.name.startswith("_")]
        return {name.rstrip("_").replace("_", "-"): name for name in names}


def with_option_names(text: str) -> str:
    """Rewrite each Python argument in a library's message, such as `date_order`, as the running command's option."""
    context = click.get_current_context(silent=True)
    flags: dict[str, str] = {}
    for option in context.command.params if context else []:
        if isinstance(option, click.Option):
            flag = max(option.opts, key=len)
            flags.setdefault(option.name or "", flag)
            flags[flag.lstrip("-").replace("-", "_")] = flag

    def as_option(match: re.Match[str]) -> str:
        if match["name"] not in flags:
            return match[0]
        if match["value"] in (None, "True"):
            return flags[match["name"]]
        return f"{flags[match['name']]} {match['value']}"

    return _PYTHON_ARGUMENT.sub(as_option, text)


def log_to_stderr() -> None:
    """Set up logging for a service. Lines have no time if they go to the journal, which adds its own."""
    time_field = "" if "JOURNAL_STREAM" in os.environ else "%(asctime)s "
    logging.basicConfig(level=logging.WARNING, format=time_field + "%(levelname)s %(message)s")
    for package in ("marigraph", "marigraph_core", "marigraph_gauge"):
        logging.getLogger(package).setLevel(logging.INFO)


def _with_checks(original: click.Command) -> click.Command:
    """Return a copy that checks its options first, and names options in its errors."""
    command = copy.copy(original)
    if isinstance(command, click.Group):
        command.commands = {name: _with_checks(inner) for name, inner in command.commands.items()}

    def run(**given: Any) -> Any:
        check_options(command, given)
        try:
            return original.callback(**given) if original.callback else None
        except MarigraphError as error:
            error.args = (with_option_names(str(error)),)
            raise

    command.callback = run
    return command


def _raise_terminated(signal_number: int, _: FrameType | None) -> NoReturn:
    raise _Terminated(signal_number)


def _fail(sentence: str, status: int = 1) -> NoReturn:
    click.echo(sentence, err=True)
    sys.exit(status)
