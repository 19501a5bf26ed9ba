"""What the commands of the duty desk share."""

from __future__ import annotations

import getpass
import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from marigraph.service.alarms.desk import AlarmDesk

ALARM_ID = click.IntRange(1, 10**15)


def _login_name() -> str:
    """On an installed host the commands run under sudo, which must not hide who ran them."""
    return os.environ.get("SUDO_USER") or getpass.getuser()


by_option = click.option("--by", metavar="NAME", default=_login_name, help="Your name, if it is not your login.")


def open_desk(config: Path) -> AlarmDesk:
    """Return the desk of the host that this host.toml describes."""
    from marigraph.service.alarms.desk import AlarmDesk
    from marigraph.service.settings import Settings

    return AlarmDesk(Settings.load(config).data_dir)
