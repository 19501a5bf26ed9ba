"""The `marigraph` command. One module to a subcommand; each imports heavy libraries only when it runs."""

import os

from marigraph_core.commands import Commands

# The extra that installs each optional library.
EXTRAS = {
    "torch": "deep",
    "eccodes": "bufr",
    "rasterio": "wetlands",
    "pyogrio": "wetlands",
    "shapely": "wetlands",
    "dask": "cluster",
    "distributed": "cluster",
}


def main() -> None:
    """Run the command line."""
    # Arrow's own allocator reserves a gigabyte, and keeps what reading has used.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Pydantic would search every installed package for plugins, and none is used.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    Commands(
        __name__,
        "Store, show, clean, analyse and forecast sea level.",
        "Example: marigraph tides levels.csv --latitude 44.15",
        EXTRAS,
    ).run()
