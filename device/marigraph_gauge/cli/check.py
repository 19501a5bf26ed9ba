import json
import logging
import os
import pwd
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from marigraph_core.commands import config_option
from marigraph_core.errors import InputError, MarigraphError
from marigraph_gauge.setup import SERVICE_USER

if TYPE_CHECKING:
    from marigraph_gauge.config import GaugeConfig
    from marigraph_gauge.setup.checks import Finding

COLOURS = {"ok": "green", "note": "yellow", "fault": "red"}
AIM_PERIOD = 1.0


@click.command(epilog="Example: sudo marigraph-gauge check --aim")
@config_option("gauge")
@click.option("--aim", is_flag=True, help="Show live ranges instead, until Ctrl-C.")
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
def command(config: Path, aim: bool, as_json: bool) -> None:
    """Test the sensors, the disk, the broker and the clock, and name the cure for each fault."""
    from marigraph_gauge.config import load_config
    from marigraph_gauge.setup import checks, ports

    if aim and as_json:
        raise InputError("--aim is for the eye: leave out --json.")
    logging.disable(logging.WARNING)  # the findings say the same
    settings = load_config(config)
    serial = {"sonar": settings.sonar.port, "weather": settings.weather and settings.weather.port}
    if running := checks.gauge_is_running(settings):
        obstacles = {"sonar": checks.RUNNING}
    else:
        obstacles = {part: fault for part, port in serial.items() if port and (fault := ports.rival(port))}
    if config.resolve().parent == Path("/etc/marigraph"):
        _become_the_service()
    if aim:
        if "sonar" in obstacles:
            raise MarigraphError(obstacles["sonar"])
        _aim(settings)
        return

    def findings() -> Iterator["Finding"]:
        for part, fault in obstacles.items():
            yield checks.Finding(part, "fault", fault)
        if not running:
            yield from (found for found in checks.check_sensors(settings) if found.part not in obstacles)
        yield checks.check_disk(settings)
        yield from checks.check_uplink(settings)

    found = []
    for finding in findings():
        found.append(finding)
        if not as_json:
            verdict = click.style(f"{finding.verdict:<6}", fg=COLOURS[finding.verdict])
            click.echo(f"{verdict}{finding.part:<9}{finding.text}")
    if as_json:
        click.echo(json.dumps({"checks": [finding._asdict() for finding in found]}, indent=2))
    if any(finding.verdict == "fault" for finding in found):
        sys.exit(1)


def _become_the_service() -> None:
    """Root may open anything, so under sudo a missing permission would go unseen."""
    with suppress(KeyError, PermissionError):
        user = pwd.getpwnam(SERVICE_USER)
        os.initgroups(user.pw_name, user.pw_gid)
        os.setgid(user.pw_gid)
        os.setuid(user.pw_uid)
        os.chdir(tempfile.gettempdir())  # lgpio makes a pipe where it starts


def _aim(settings: "GaugeConfig") -> None:
    from marigraph_gauge.sensors.readings import Ranging
    from marigraph_gauge.setup.checks import judge_ranges, listening

    click.echo("Tilt the sonar until the ranges are shortest and steady. Ctrl-C ends.", err=True)
    ranges: list[int] = []
    shown_at = None
    with suppress(KeyboardInterrupt), listening(settings.model_copy(update={"weather": None})) as (readings, _):
        for reading in readings:
            if isinstance(reading, Ranging):
                ranges += [millimetres for _, millimetres in reading.readings]
                shown_at = reading.moment.monotonic if shown_at is None else shown_at
                if reading.moment.monotonic - shown_at >= AIM_PERIOD and (ranges or reading.fault):
                    verdict = reading.fault or judge_ranges(ranges, settings.sensor_height).text
                    click.echo(f"{' '.join(f'{millimetres:4}' for millimetres in ranges[-6:]):<32}{verdict}")
                    ranges, shown_at = [], reading.moment.monotonic
