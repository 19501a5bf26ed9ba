"""What both command lines share: commands that load on demand, and errors as one sentence."""

import atexit
import gc
import importlib
import logging
import os
import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import click

from marigraph_core import __version__
from marigraph_core.errors import MarigraphError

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
        return command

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


def log_to_stderr() -> None:
    """For the services. The journal adds its own times."""
    stamp = "" if "JOURNAL_STREAM" in os.environ else "%(asctime)s "
    logging.basicConfig(level=logging.WARNING, format=stamp + "%(levelname)s %(message)s")
    for package in ("marigraph", "marigraph_core", "marigraph_gauge"):
        logging.getLogger(package).setLevel(logging.INFO)


def _fail(sentence: str, status: int = 1) -> NoReturn:
    click.echo(sentence, err=True)
    sys.exit(status)
