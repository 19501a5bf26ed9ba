"""The `marigraph` command. One module to a subcommand; each imports heavy libraries only when it runs."""

from marigraph_core.commands import Commands


def main() -> None:
    Commands(
        __name__,
        "Store, show, clean, analyse and forecast sea level.",
        "Example: marigraph tides levels.csv --latitude 44.15",
    ).run()
