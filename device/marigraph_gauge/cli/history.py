"""marigraph-gauge history"""

import json
from contextlib import closing
from pathlib import Path

import click

from marigraph_core.commands import config_option


@click.command(epilog="Example: marigraph-gauge history --json")
@config_option("gauge")
@click.option("--json", "as_json", is_flag=True, help="Print the entries as JSON.")
def command(config: Path, as_json: bool) -> None:
    """List the station's history, as far back as the log reaches."""
    from marigraph_gauge.config import load_config
    from marigraph_gauge.control.survey import Survey
    from marigraph_gauge.operations.history import describe

    with closing(Survey(load_config(config).data_dir)) as survey:
        entries = survey.tables.history()
    if as_json:
        click.echo(json.dumps({"history": [entry.model_dump(mode="json") for entry in entries]}, indent=2))
    else:
        click.echo("\n".join(map(describe, entries)) or "The history is empty: add to it with marigraph-gauge note.")
