"""marigraph-gauge check"""

import json
import logging
import sys
from contextlib import suppress
from pathlib import Path

import click

from marigraph_core.commands import config_option
from marigraph_core.errors import InputError

COLOURS = {"ok": "green", "note": "yellow", "fault": "red"}


@click.command(epilog="Example: sudo marigraph-gauge check --aim")
@config_option("gauge")
@click.option("--aim", is_flag=True, help="Show live ranges instead, until Ctrl-C.")
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
def command(config: Path, aim: bool, as_json: bool) -> None:
    """Test the sensors, the disk, the broker and the clock, and name the cure for each fault."""
    from marigraph_gauge.config import load_config
    from marigraph_gauge.setup import checks, sensor_checks

    if aim and as_json:
        raise InputError("--aim is for the eye: leave out --json.")
    logging.disable(logging.WARNING)  # The findings say the same.
    settings = load_config(config)
    obstacles = checks.find_obstacles(settings)  # Only root can see which programs hold a port.
    checks.become_service_user(config)
    if aim:
        if "sonar" in obstacles:
            raise InputError(obstacles["sonar"])
        click.echo("Tilt the sonar until the ranges are shortest and steady. Ctrl-C ends.", err=True)
        with suppress(KeyboardInterrupt):
            for line in sensor_checks.aiming_lines(settings):
                click.echo(line)
        return

    findings = []
    for finding in checks.check_station(settings, obstacles):
        findings.append(finding)
        if not as_json:
            verdict = click.style(finding.verdict, fg=COLOURS[finding.verdict])
            click.echo(verdict + finding.as_line().removeprefix(finding.verdict))
    if as_json:
        click.echo(json.dumps({"checks": [finding._asdict() for finding in findings]}, indent=2))
    if any(finding.verdict == "fault" for finding in findings):
        sys.exit(1)
