"""Write docs/reference/ from the code. Run `make reference` after changing an option, setting, message or route.

With --check it writes nothing, and fails if a page is out of date.
"""

import sys
from pathlib import Path

from reference import commands, interfaces, library

FOLDER = Path(__file__).parents[1] / "reference"
NOTICE = "<!-- Do not edit: `make reference` writes this page from the code and from docs/tools/meanings.toml. -->"


def make_pages() -> dict[Path, str]:
    """Return the text of each page."""
    blocks_by_name = {
        "marigraph.md": commands.page("marigraph", "marigraph.cli"),
        "marigraph-gauge.md": commands.page("marigraph-gauge", "marigraph_gauge.cli"),
        "gauge-toml.md": interfaces.gauge_settings_page(),
        "host-toml.md": interfaces.host_settings_page(),
        "mqtt.md": interfaces.mqtt_page(),
        "http.md": interfaces.http_page(),
        "python.md": library.page(),
    }
    return {
        FOLDER / name: "\n\n".join([NOTICE, *filter(None, blocks)]) + "\n" for name, blocks in blocks_by_name.items()
    }


if __name__ == "__main__":
    outdated = {path: text for path, text in make_pages().items() if not path.exists() or path.read_text() != text}
    if outdated and "--check" in sys.argv:
        sys.exit(f"Out of date: {', '.join(path.name for path in outdated)}. Run `make reference`.")
    for path, text in outdated.items():
        path.write_text(text)
        print(f"Wrote {path.name}.")
