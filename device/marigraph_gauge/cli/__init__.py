"""The `marigraph-gauge` command. One module to a subcommand."""

from marigraph_core.commands import Commands


def main() -> None:
    """Run the command line."""
    Commands(__name__, "Set up and run a tide gauge.", "Example: marigraph-gauge run -c gauge.toml").run()
